import { getJson, requestJson } from "../api.js";
import { openDialog } from "../dialog.js";
import { createButton, createElement } from "../dom.js";
import { createUnconfirmedNotices, describeValue } from "../evidence.js";
import { formatCount, formatTimestamp, formatVector } from "../format.js";

/** The explorer as it was when the choice was made. @param {SavedChoice["history"][number]} version */
function buildExplorerUrl({ run_id: runId, policy_id: picked, preference }) {
  const { utility, ...otherFields } = /** @type {Partial<Preference>} */ (preference ?? {});
  const settings = Object.entries({ ...utility, ...otherFields, picked }).map(([key, value]) => [
    key,
    JSON.stringify(value),
  ]);
  return `#/runs/${runId}?${new URLSearchParams(settings)}`;
}

/** @param {HTMLElement} view @param {AbortSignal} signal */
export async function showSavedChoices(view, signal) {
  view.replaceChildren(createElement("p", { className: "placeholder" }, "Loading saved choices…"));
  const { items } = await getJson("/choices");
  if (signal.aborted) return;

  /** @param {SavedChoice} choice */
  function createChoiceCard(choice) {
    const confirmDeletion = () =>
      openDialog({
        title: `Delete “${choice.name}”?`,
        body: [createElement("p", {}, "Its URL stops working and its history is lost. The policies stay.")],
        action: "Delete",
        submit: () => requestJson("DELETE", `/choices/${choice.id}`).then(() => showSavedChoices(view, signal)),
      });
    const versions = choice.history.map((version) => {
      const link = createElement("a", { href: buildExplorerUrl(version) }, describeValue(choice.objectives, version));
      return createElement(
        "li",
        {},
        `${formatTimestamp(version.created_at)}: `,
        link,
        version.note && ` — ${version.note}`,
      );
    });
    return createElement(
      "section",
      { className: "card stack" },
      createElement(
        "div",
        { className: "row space-between" },
        createElement("h2", {}, choice.name),
        createButton("Delete", confirmDeletion, "borderless requires-write"),
      ),
      createElement(
        "p",
        {},
        `${choice.environment}: `,
        createElement("a", { href: buildExplorerUrl(choice) }, formatVector(choice.objectives, choice.value)),
      ),
      ...createUnconfirmedNotices(choice),
      createElement("p", { className: "hint" }, choice.note),
      createElement("pre", { hidden: choice.environment === "imported" }, `POST ${location.origin}${choice.act_url}`),
      createElement(
        "details",
        {},
        createElement("summary", {}, `History: ${formatCount(versions.length, "version")}`),
        createElement("ol", {}, ...versions),
      ),
    );
  }

  const description = "Each has a URL that stays the same when you point it at another policy.";
  const emptyMessage = "Nothing is saved yet. Open a run, choose a policy and press “Save choice”.";
  const intro = createElement(
    "p",
    { className: items.length ? "hint" : "card placeholder" },
    items.length ? description : emptyMessage,
  );
  view.replaceChildren(
    createElement(
      "div",
      { className: "page" },
      createElement("h1", {}, "Saved choices"),
      intro,
      ...items.map(createChoiceCard),
    ),
  );
}
