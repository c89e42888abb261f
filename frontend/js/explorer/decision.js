/** Buttons that act on the shown policy, and the summary of that policy in their dialogs. */

import { createElement, onClick } from "../dom.js";
import { formatPercent } from "../format.js";
import { describeConstraints, describeUnmetConstraints } from "./constraint-text.js";
import { createValueCells, describeEvidence } from "./values.js";

/** Like `onClick`, but first commits the text of the field that has the focus. @param {HTMLElement} element @param {() => unknown} action */
export function onClickAfterCommit(element, action) {
  // A commit at mousedown could redraw the card and move the button away before mouseup.
  element.addEventListener("mousedown", (event) => event.preventDefault());
  onClick(element, () => {
    element.focus({ preventScroll: true }); // the field fires `change` as it loses the focus
    return action();
  });
}

/**
 * Calls `action` once all pending input has been applied. Invalid input gives a toast instead.
 * @param {HTMLElement} element @param {Explorer} explorer @param {(decision: Decision) => unknown} action
 */
export function onDecision(element, explorer, action) {
  onClickAfterCommit(element, async () => action(await explorer.resolveDecision()));
}

/** The policy that a dialog acts on, with the limits in force. @param {Explorer} explorer @param {Decision} decision */
export function createDecisionSummary(explorer, { choice, preference: { constraints } }) {
  // As plain text: a glossary term would take the dialog's first focus, and open its explanation.
  const evidence = createElement("p", {}, ...describeEvidence(explorer, choice)).textContent ?? "";
  const root = createElement(
    "section",
    { className: "stack decision", ariaLabel: "The policy that this applies to" },
    createElement("div", { className: "values" }, ...createValueCells(explorer, choice)),
    createElement("p", { className: "hint" }, evidence),
    createElement(
      "p",
      { className: "hint" },
      constraints.length ? `Your limits: ${describeConstraints(constraints)}.` : "",
    ),
    createElement("p", { className: "notice" }, describeUnmetConstraints(explorer.names, choice, constraints)),
  );
  root.dataset.policy = choice.policy_id;
  return root;
}

/** The weights of a weighted sum, as the sliders show them. @param {Explorer} explorer @param {Decision} decision */
export function describeWeights({ names }, { preference }) {
  const weights = ("weights" in preference.utility && preference.utility.weights) || [];
  const total = weights.reduce((sum, weight) => sum + weight, 0);
  return names.map((name, column) => `${name} ${formatPercent(weights[column] / total)}`).join(", ");
}
