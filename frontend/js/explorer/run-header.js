import { getJson, postJson, requestJson } from "../api.js";
import { openDialog } from "../dialog.js";
import { cloneTemplate, createElement, onClick } from "../dom.js";
import { formatCount, formatDuration } from "../format.js";
import { createTerm } from "../glossary.js";
import { openNewRunDialog } from "../views/new-run.js";
import { createRunStatus, isActive } from "../views/run-status.js";
import { parseTags } from "../views/task-form.js";
import { openContinueTrainingDialog } from "./continue-training.js";
import { onClickAfterCommit } from "./decision.js";

/** @param {Explorer} explorer */
export function createRunHeader(explorer) {
  const { root, refs } = cloneTemplate("run-header");

  /** @param {Run} run */
  function setRun(run) {
    explorer.run = run;
    explorer.emit("run");
  }

  explorer.on(["run"], () => {
    const { run } = explorer;
    refs.name.textContent = run.name;
    const costText = `seed ${run.seed} · ${formatCount(run.steps, "step")} · ${formatDuration(run.cpu_seconds)} of CPU`;
    const reason = run.algorithm_reason;
    // For a tabular MDP, algorithm_reason states whether its front is complete.
    const reasonNodes = !reason
      ? []
      : run.on_table
        ? [`. ${reason}`]
        : [", ", createTerm("", run.requested_algorithm === "auto" ? "picked automatically" : "with notes", reason)];
    refs.metadata.replaceChildren(
      `${run.environment} · `,
      ...(explorer.isAverageReward ? ["average reward per step"] : [createTerm("gamma", "gamma"), ` ${run.gamma}`]),
      ` · ${costText} · ${run.algorithm}`,
      ...reasonNodes,
      ...(run.algorithm === "voting" && location.hash.includes("/front")
        ? [" · ", createElement("a", { href: `#${explorer.runPath}` }, "Back to the votes")]
        : []),
    );
    if (run.origin)
      refs.metadata.textContent = [
        `${formatCount(run.policy_count, "row")} imported from ${run.origin.file}.`,
        ...run.origin.notes,
      ].join(" ");
    refs.clone.hidden = Boolean(run.origin);
    refs.status.replaceChildren(createRunStatus(run));
    refs.error.textContent = run.error && `Why it failed: ${run.error}`;
    refs.cancel.hidden = !isActive(run);
    refs.continueTraining.hidden =
      isActive(run) || (["pareto-planner", "voting", "imported"].includes(run.algorithm) && run.status === "succeeded");
  });

  refs.description.hidden = Boolean(explorer.run.origin);
  getJson(`/environments?${new URLSearchParams({ id: explorer.run.environment })}`).then(
    ({ items }) => {
      refs.description.textContent = items[0]?.description;
    },
    () => {}, // the description is optional
  );
  onClick(refs.cancel, () => postJson(`${explorer.runPath}/cancel`));
  onClickAfterCommit(refs.continueTraining, () => openContinueTrainingDialog(explorer, setRun));
  onClick(refs.clone, () => openNewRunDialog(explorer.run));
  onClick(refs.rename, () => {
    const nameInput = createElement("input", { value: explorer.run.name, required: true, maxLength: 200 });
    const tagsInput = createElement("input", { value: explorer.run.tags.join(", ") });
    const submit = async () =>
      setRun(await requestJson("PATCH", explorer.runPath, { name: nameInput.value, tags: parseTags(tagsInput.value) }));
    const body = [
      createElement("label", {}, "Name", nameInput),
      createElement("label", {}, "Tags, with commas", tagsInput),
    ];
    openDialog({ title: "Rename the run", body, action: "Rename", submit });
  });
  onClick(refs.delete, () =>
    openDialog({
      title: `Delete “${explorer.run.name}”?`,
      body: [
        createElement(
          "p",
          {},
          `Its ${formatCount(explorer.run.policy_count, "policy", "policies")} will be lost for good.`,
        ),
      ],
      action: "Delete",
      submit: async () => {
        await requestJson("DELETE", explorer.runPath);
        location.hash = "#/";
      },
    }),
  );
  return root;
}
