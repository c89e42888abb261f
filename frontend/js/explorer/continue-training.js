import { postJson } from "../api.js";
import { openDialog } from "../dialog.js";
import { createElement, getErrorMessage, readNumber } from "../dom.js";
import { createDecisionSummary, describeWeights } from "./decision.js";

/** An invalid preference disables only the option that depends on it. @param {Explorer} explorer @param {(run: Run) => void} onQueued */
export async function openContinueTrainingDialog(explorer, onQueued) {
  const secondsInput = createElement("input", { type: "number", min: 1, step: "any", value: 60, required: true });
  const focusCheckbox = createElement("input", { type: "checkbox" });
  const focusField = createElement(
    "label",
    { className: "checkbox-field" },
    focusCheckbox,
    "Concentrate on preferences near mine",
  );
  /** @type {Node[]} */
  const body = [createElement("label", {}, "For how many seconds?", secondsInput)];
  /** @type {number[] | null | undefined} */
  let weights;
  if (explorer.run.takes_weights && explorer.points.size) {
    try {
      const decision = await explorer.resolveDecision();
      weights = decision.choice.raw_weights;
      if (weights) {
        const description = `Your weights are ${describeWeights(explorer, decision)}, and your policy is:`;
        body.push(
          focusField,
          createElement("p", { className: "hint" }, description),
          createDecisionSummary(explorer, decision),
        );
      }
    } catch (error) {
      focusCheckbox.disabled = true;
      body.push(focusField, createElement("p", { className: "error" }, getErrorMessage(error)));
    }
  }

  async function submit() {
    const request = { max_seconds: readNumber(secondsInput), focus: focusCheckbox.checked ? weights : undefined };
    onQueued(await postJson(`${explorer.runPath}/continue`, request));
  }
  openDialog({ title: "Train more", body, action: "Train", submit });
}
