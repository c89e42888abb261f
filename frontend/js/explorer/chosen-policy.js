/** The card with the chosen policy's value, rollout and actions. */

import { postJson } from "../api.js";
import { cloneTemplate, createElement, getErrorMessage } from "../dom.js";
import { debounce } from "../scheduling.js";
import { showToast } from "../toast.js";
import { openBaselineCheckDialog } from "./baseline-check.js";
import { openComparisonDialog } from "./compare.js";
import { describeUnmetConstraints } from "./constraint-text.js";
import { onDecision } from "./decision.js";
import { openExportDialog } from "./export.js";
import { Player } from "./player.js";
import { openSaveDialog } from "./save.js";
import { createValueCells, describeEvidence } from "./values.js";

/** @param {Explorer} explorer @param {Choice} choice */
function describeSource(explorer, choice) {
  const point = explorer.points.get(choice.policy_id);
  const origin = point && explorer.describeOrigin(point);
  if (!origin || !(point.runnable || explorer.study)) return [];
  return explorer.study
    ? [" From ", createElement("a", { href: `#/runs/${point.run_id}` }, origin), "."]
    : [` ${origin[0].toUpperCase()}${origin.slice(1)}.`];
}

/** @param {Explorer} explorer */
export function createChosenPolicyCard(explorer) {
  const { root, refs } = cloneTemplate("chosen");
  const player = new Player(explorer.names, explorer.signal, explorer.isAverageReward);
  player.onRolloutLoaded = () => explorer.setExampleObservation(player.rollout?.first_observation);
  refs.player.append(player.root);

  const updatePlayer = debounce(120, explorer.signal, () => {
    const { choice } = explorer;
    if (!explorer.isRunnable(choice)) return;
    if (refs.liveWeights.checked && choice?.raw_weights) player.changeWeights(choice.raw_weights);
    else if (choice) player.loadPolicy(choice.policy_id);
  });

  /** @param {Decision} decision */
  async function evaluateWeights({ choice }) {
    if (!choice.raw_weights) throw new Error("The network needs a weighted sum as the utility.");
    const policy = await postJson(`${explorer.runPath}/ask`, { weights: choice.raw_weights });
    await explorer.reloadFront();
    return policy.id;
  }

  explorer.on(["choice"], () => {
    const { choice, run } = explorer;
    refs.staleError.textContent =
      explorer.preferenceError && "Your preference cannot be applied, so this is not up to date.";
    if (!choice || explorer.preferenceError) return;
    root.dataset.policy = choice.policy_id;
    refs.unmetConstraints.textContent = describeUnmetConstraints(explorer.names, choice, explorer.settings.constraints);
    refs.values.replaceChildren(...createValueCells(explorer, choice));
    refs.evidence.replaceChildren(...describeEvidence(explorer, choice), ...describeSource(explorer, choice));
    refs.player.hidden = !explorer.isRunnable(choice);
    refs.title.textContent = refs.player.hidden ? "Your choice" : "Your policy";
    const labels = Object.entries(choice.labels ?? {});
    refs.labels.replaceChildren(
      ...labels.flatMap(([name, text]) => [createElement("dt", {}, name), createElement("dd", {}, text)]),
    );
    refs.baselineCheck.hidden =
      Boolean(explorer.study || run.origin) || run.baseline || explorer.isAverageReward || !choice.raw_weights;
    refs.networkControls.hidden = Boolean(explorer.study) || !run.takes_weights || !choice.raw_weights;
    refs.liveWeights.checked &&= !refs.networkControls.hidden;
    updatePlayer();
  });
  explorer.on(["explanation"], () => {
    const { explanation, front, run } = explorer;
    const hasSinglePoint = front?.metrics.cardinality === 1 && run.takes_weights && !run.baseline && !explorer.study;
    refs.explanation.textContent = hasSinglePoint
      ? "This run has found no trade-off so far. Training more may find one."
      : (explanation?.sentence ?? "");
  });

  onDecision(refs.save, explorer, (decision) => openSaveDialog(explorer, decision));
  onDecision(refs.export, explorer, (decision) => openExportDialog(explorer, decision));
  onDecision(refs.compare, explorer, (decision) => openComparisonDialog(explorer, decision));
  onDecision(refs.baselineCheck, explorer, (decision) => openBaselineCheckDialog(explorer, decision));
  onDecision(refs.evaluateWeights, explorer, async (decision) => {
    showToast("Measuring the network under these weights…");
    explorer.updateSettings({ picked: await evaluateWeights(decision) });
    showToast("The result is on the plot, and chosen.");
  });
  refs.liveWeights.addEventListener("change", async () => {
    try {
      if (refs.liveWeights.checked) {
        // An archived policy's checkpoint may not generalise to other weights.
        player.loadPolicy(await evaluateWeights(await explorer.resolveDecision()));
        showToast("Move a slider while the episode plays: the network gets the new weights at that step.");
      }
    } catch (error) {
      refs.liveWeights.checked = false;
      showToast(getErrorMessage(error));
    }
    updatePlayer();
  });
  refs.networkControls.hidden = true;
  return root;
}
