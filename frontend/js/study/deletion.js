import { requestJson } from "../api.js";
import { openDialog } from "../dialog.js";
import { createElement } from "../dom.js";
import { formatCount } from "../format.js";

const MAX_LISTED_RUNS = 3;

/** @param {Run[]} runs */
function listRuns(runs) {
  const names = runs.slice(0, MAX_LISTED_RUNS).map(({ name, algorithm }) => `“${name}” (${algorithm})`);
  return names.join(", ") + (runs.length > names.length ? ` and ${runs.length - names.length} more` : "");
}

/** `with_runs` deletes only `created_run_ids`, so the dialog offers only those. @param {Study} study */
export function openStudyDeletionDialog(study) {
  const createdIds = new Set(study.created_run_ids);
  const createdRuns = study.runs.filter(({ id }) => createdIds.has(id));
  const keptRuns = study.runs.filter(({ id }) => !createdIds.has(id));
  const withRunsCheckbox = createElement("input", { type: "checkbox" });
  /** @type {Node[]} */
  const body = [createElement("p", {}, "The comparison is deleted.")];
  if (createdRuns.length) {
    const text = `Also delete, for good, the ${formatCount(createdRuns.length, "run")} that it created: ${listRuns(createdRuns)}`;
    body.push(createElement("label", { className: "checkbox-field" }, withRunsCheckbox, text));
  }
  if (keptRuns.length)
    body.push(createElement("p", {}, `${formatCount(keptRuns.length, "run")} will be kept: ${listRuns(keptRuns)}.`));

  async function submit() {
    await requestJson("DELETE", `/studies/${study.id}?with_runs=${withRunsCheckbox.checked}`);
    location.hash = "#/studies";
  }
  openDialog({ title: `Delete “${study.name}”?`, body, action: "Delete", submit });
}
