import { createElement } from "../dom.js";
import { Player } from "./player.js";
import { createValueCells } from "./values.js";

/** A policy's values above its rollout, for side-by-side comparison. @param {Explorer} explorer @param {Node} heading @param {AbortSignal} signal */
export function createPolicyCard(explorer, heading, signal) {
  const valueGrid = createElement("div", { className: "values" });
  const player = new Player(explorer.names, signal, explorer.isAverageReward);
  return {
    root: createElement("div", { className: "card stack" }, heading, valueGrid, player.root),
    /** @param {Choice | undefined} policy */
    render(policy) {
      if (!policy) return;
      valueGrid.replaceChildren(...createValueCells(explorer, policy));
      player.root.hidden = !explorer.isRunnable(policy);
      if (!player.root.hidden) player.loadPolicy(policy.policy_id);
    },
  };
}
