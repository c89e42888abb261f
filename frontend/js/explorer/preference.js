import { getJson, postJson } from "../api.js";
import { cloneTemplate } from "../dom.js";
import { formatVector } from "../format.js";
import { showToast } from "../toast.js";
import { createConstraintFields } from "./constraint-fields.js";
import { onDecision } from "./decision.js";
import { openElicitationDialog } from "./elicitation.js";
import { createWeightSliders } from "./sliders.js";
import { mountSolutionSetGuide } from "./solution-set-guide.js";
import { createUtilityFields } from "./utility-fields.js";
import { UTILITY_KINDS } from "./utility-kinds.js";

/** @param {Explorer} explorer */
export function createPreferenceCard(explorer) {
  const { root, refs } = cloneTemplate("preference");
  const getDetails = (/** @type {string} */ name) =>
    /** @type {HTMLDetailsElement} */ (/** @type {unknown} */ (refs[name]));
  refs.sliders.append(createWeightSliders(explorer));
  refs.constraints.append(createConstraintFields(explorer));
  refs.kind.append(...Object.entries(UTILITY_KINDS).map(([kind, { title }]) => new Option(title, kind)));
  mountSolutionSetGuide(explorer, getDetails("guide"));

  refs.kind.addEventListener("change", () => {
    const reference = explorer.settings.reference ?? explorer.bestValues.map((best) => Number(best.toPrecision(3)));
    const kind = /** @type {Utility["kind"]} */ (refs.kind.value);
    explorer.updateSettings({ kind, ...(kind === "reference-point" && { reference }) });
  });
  refs.normalised.addEventListener("change", () =>
    explorer.updateSettings({ normalised: refs.normalised.value === "true" }),
  );
  refs.criterion.addEventListener("change", () =>
    explorer.updateSettings({ criterion: /** @type {Preference["criterion"]} */ (refs.criterion.value) }),
  );
  refs.mixtures.addEventListener("change", () => explorer.updateSettings({ mixtures: refs.mixtures.checked }));
  onDecision(refs.startElicitation, explorer, () => openElicitationDialog(explorer));
  onDecision(refs.suggestKnee, explorer, async ({ choice, preference: { constraints } }) => {
    if (choice.unmet) return showToast(`There is no compromise within your limits: ${choice.unmet}.`);
    const path = /** @type {const} */ (`${explorer.path}/knees`);
    const { items: kneeIds } = await (constraints.length ? postJson(path, { constraints }) : getJson(path));
    if (!kneeIds.length) return showToast("This front has no knee: no point between its ends stands out.");
    const nextIndex = (kneeIds.indexOf(choice.policy_id) + 1) % kneeIds.length;
    await explorer.pickPolicy(kneeIds[nextIndex]);
    const position = `${nextIndex + 1} of ${kneeIds.length}`;
    showToast(
      constraints.length
        ? `Compromise ${position} among the policies within your limits.`
        : `Knee ${position}: moving away from here gains little and costs much.`,
    );
  });

  explorer.getInputError = () => {
    const invalidInput = [...root.querySelectorAll("input")].find((input) => input.validity.badInput);
    return invalidInput ? `“${invalidInput.ariaLabel}” is not a number.` : "";
  };
  function renderError() {
    refs.error.textContent = explorer.getInputError() || explorer.preferenceError;
  }
  root.addEventListener("focusout", renderError); // unparsable text in an empty number field fires no `change`

  let renderedOptionsKey = "";
  function renderSettings() {
    const { kind, normalised, criterion, mixtures, order, constraints } = explorer.settings;
    refs.kind.value = kind;
    refs.normalised.value = String(normalised);
    refs.criterion.value = criterion;
    refs.mixtures.checked = mixtures;
    if (constraints.length) getDetails("limits").open = true;
    const optionsKey = JSON.stringify([kind, order, normalised]); // rebuilding at other times would take the focus away
    if (optionsKey !== renderedOptionsKey) refs.options.replaceChildren(...createUtilityFields(explorer));
    refs.options.hidden = !refs.options.childElementCount;
    renderedOptionsKey = optionsKey;
  }

  explorer.on(["front", "settings"], renderSettings);
  explorer.on(["choice"], () => {
    const origin = explorer.choice?.origin;
    const originText = origin ? ` Measured from ${formatVector(explorer.names, origin)}.` : "";
    refs.kindDescription.textContent = UTILITY_KINDS[explorer.settings.kind].description + originText;
    renderError();
    refs.warning.textContent = explorer.choice?.warning ?? "";
  });
  const { kind, mixtures, criterion } = explorer.settings;
  getDetails("advanced").open = kind !== "linear" || mixtures || criterion !== "ser";
  return root;
}
