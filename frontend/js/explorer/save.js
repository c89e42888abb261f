import { getJson, postJson, requestJson } from "../api.js";
import { openDialog } from "../dialog.js";
import { createElement, createSelect } from "../dom.js";
import { showToast } from "../toast.js";
import { createDecisionSummary } from "./decision.js";

/** Saves the chosen policy under a new name, or points an existing name at it. @param {Explorer} explorer @param {Decision} decision */
export async function openSaveDialog(explorer, decision) {
  const { run } = explorer;
  const { choice, preference } = decision;
  const summary = createDecisionSummary(explorer, decision);
  const isSameTask = (/** @type {SavedChoice} */ savedChoice) =>
    savedChoice.environment === run.environment &&
    JSON.stringify(savedChoice.environment_args) === JSON.stringify(run.environment_args);
  const existingChoices = (await getJson("/choices")).items.filter(isSameTask);
  if (explorer.signal.aborted) return;
  const nameInput = createElement("input", { required: true, autofocus: true, maxLength: 200 });
  const nameField = createElement("label", {}, "Name", nameInput);
  const noteInput = createElement("textarea", { rows: 3, maxLength: 10000 });
  const targetSelect = createSelect(
    ["A new choice", ...existingChoices.map((savedChoice) => `Re-point “${savedChoice.name}”`)],
    0,
    "Save as",
    (index) => {
      nameField.hidden = nameInput.disabled = index > 0;
    },
  );
  targetSelect.hidden = existingChoices.length === 0;
  const description = createElement(
    "p",
    { className: "hint" },
    "A saved choice has a URL that clients keep calling, even after you re-point it.",
  );

  async function submit() {
    const request = { policy_id: choice.policy_id, note: noteInput.value, preference };
    const targetChoice = existingChoices[targetSelect.selectedIndex - 1];
    const savedChoice = await (targetChoice
      ? requestJson("PATCH", `/choices/${targetChoice.id}`, request)
      : postJson("/choices", { ...request, name: nameInput.value }));
    showToast(`Saved as “${savedChoice.name}”. Its URL is under Saved choices.`);
  }

  openDialog({
    title: "Save this choice",
    body: [summary, description, targetSelect, nameField, createElement("label", {}, "Why this one?", noteInput)],
    action: "Save",
    submit,
  });
}
