import { postJson } from "../api.js";
import { openDialog } from "../dialog.js";
import { createElement } from "../dom.js";
import { createDecisionSummary, describeWeights } from "./decision.js";

/** Starts a study that evaluates the decision's policy against a baseline. @param {Explorer} explorer @param {Decision} decision */
export function openBaselineCheckDialog(explorer, decision) {
  const { choice, preference } = decision;
  if (!choice.raw_weights) throw new Error("A baseline needs a weighted sum as the utility.");
  const request = { weights: choice.raw_weights, policy_id: choice.policy_id, constraints: preference.constraints };
  const description = `A baseline is trained for your weights alone (${describeWeights(explorer, decision)}), with as much training as this run had. This policy is then compared with it.`;
  openDialog({
    title: "Check this choice",
    body: [createDecisionSummary(explorer, decision), createElement("p", {}, description)],
    action: "Start the check",
    submit: async () => {
      location.hash = `#/studies/${(await postJson(`${explorer.runPath}/check`, request)).id}`;
    },
  });
}
