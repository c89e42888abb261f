/** Derives a utility family from three questions, and highlights its solution set. */

import { postJson } from "../api.js";
import { cloneTemplate, createElement, getErrorMessage } from "../dom.js";
import { formatCount } from "../format.js";
import { coalesceCalls, debounce } from "../scheduling.js";

const WEIGHT_TOLERANCE = 0.1;

/** @param {Explorer} explorer @param {HTMLDetailsElement} details */
export function mountSolutionSetGuide(explorer, details) {
  const { root, refs } = cloneTemplate("guide");

  /** @returns {UtilityFamily} */
  function getUtilityFamily() {
    const { weights, normalised } = explorer.settings;
    if (refs.isKnown.value === "yes") return { kind: "listed", utilities: [explorer.preference.utility] };
    if (refs.isLinear.value === "no") return { kind: "monotonic" };
    if (refs.isKnown.value === "no") return { kind: "linear" };
    const shiftWeights = (/** @type {number} */ offset) =>
      weights.map((weight) => Math.min(1, Math.max(0, weight + offset)));
    return {
      kind: "linear",
      normalised,
      min_weights: shiftWeights(-WEIGHT_TOLERANCE),
      max_weights: shiftWeights(WEIGHT_TOLERANCE),
    };
  }

  const updateSolutionSet = coalesceCalls(async () => {
    const previousIds = explorer.solutionSetIds;
    explorer.solutionSetIds = null;
    if (details.open) {
      try {
        const solutionSet = await postJson(`${explorer.path}/solution-set`, {
          family: getUtilityFamily(),
          mixtures: refs.allowsMixtures.value === "yes",
        });
        explorer.solutionSetIds = new Set(solutionSet.coverage);
        const tieCount = solutionSet.undominated.length - solutionSet.coverage.length;
        const sizeText =
          formatCount(solutionSet.coverage.length, "policy", "policies") +
          (tieCount ? `, and ${tieCount} more that only tie` : "");
        refs.result.replaceChildren(
          createElement("b", {}, `${solutionSet.name}: ${sizeText}. `),
          `${solutionSet.explanation} The others fade.`,
        );
      } catch (error) {
        refs.result.textContent = getErrorMessage(error);
      }
    }
    if (previousIds || explorer.solutionSetIds) explorer.emit("dimming");
  });

  root.addEventListener("change", updateSolutionSet);
  details.addEventListener("toggle", updateSolutionSet);
  explorer.on(["front"], updateSolutionSet);
  explorer.on(
    ["settings"],
    debounce(200, explorer.signal, () => refs.isKnown.value === "no" || updateSolutionSet()),
  );
  details.append(root);
}
