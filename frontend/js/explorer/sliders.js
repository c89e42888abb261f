import { createElement } from "../dom.js";
import { formatPercent } from "../format.js";
import { UTILITY_KINDS } from "./utility-kinds.js";

/** One slider per objective. Moving one rescales the others, so that they always sum to 100%. @param {Explorer} explorer */
export function createWeightSliders(explorer) {
  const hint = createElement("p", { className: "hint" });
  // The last weights with two or more non-zero entries, so that moving a slider to 100% and back restores the ratios.
  let proportions = explorer.settings.weights;

  const rows = explorer.names.map((name, index) => {
    const input = createElement("input", {
      type: "range",
      min: 0,
      max: 100,
      step: 0.1,
      ariaLabel: `Weight of ${name}`,
    });
    const row = { input, output: createElement("output"), stabilityRange: createElement("i") };
    const setWeight = (/** @type {number} */ weight) => {
      const otherWeights = proportions.map((otherWeight, otherIndex) => (otherIndex === index ? 0 : otherWeight));
      const sum = otherWeights.reduce((a, b) => a + b);
      const getFraction = (/** @type {number} */ otherWeight) =>
        sum > 0 ? otherWeight / sum : 1 / (otherWeights.length - 1);
      explorer.updateSettings({
        weights: otherWeights.map((otherWeight, otherIndex) =>
          otherIndex === index ? weight : (1 - weight) * getFraction(otherWeight),
        ),
        slider: index,
      });
    };
    input.addEventListener("input", () => setWeight(input.valueAsNumber / 100));
    input.addEventListener("keydown", (event) => {
      const direction = { ArrowRight: 1, ArrowUp: 1, ArrowLeft: -1, ArrowDown: -1 }[event.key];
      if (!direction || event.shiftKey) return; // with Shift, the slider's own fine step
      event.preventDefault();
      setWeight(Math.min(100, Math.max(0, Math.round(input.valueAsNumber) + direction)) / 100);
    });
    const stabilityTrack = createElement("div", { className: "stability-range" }, row.stabilityRange);
    return {
      ...row,
      stabilityTrack,
      element: createElement(
        "div",
        { className: "slider" },
        createElement("span", {}, name, row.output),
        input,
        stabilityTrack,
      ),
    };
  });
  const root = createElement("div", {}, ...rows.map(({ element }) => element), hint);

  function renderWeights() {
    const { weights, kind, normalised } = explorer.settings;
    if (weights.filter((weight) => weight > 0).length > 1) proportions = weights;
    root.hidden = !UTILITY_KINDS[kind].isWeighted;
    for (const [index, { input, output }] of rows.entries()) {
      input.value = String(100 * weights[index]);
      input.ariaValueText = output.textContent = formatPercent(weights[index]);
    }
    const units = normalised ? "normalised objectives (worst 0, best 1)" : "raw objectives";
    hint.textContent = `${UTILITY_KINDS[kind].title} of ${units}. Along an orange bar, the choice stays the same.`;
  }

  explorer.on(["settings"], renderWeights);
  explorer.on(["explanation"], () => {
    for (const [index, { stabilityRange, stabilityTrack }] of rows.entries()) {
      const range = explorer.explanation?.slider_ranges?.[index];
      stabilityRange.hidden = !range;
      stabilityTrack.title = range
        ? `The same choice from ${formatPercent(range[0])} to ${formatPercent(range[1])}`
        : "";
      if (range)
        Object.assign(stabilityRange.style, { left: `${100 * range[0]}%`, width: `${100 * (range[1] - range[0])}%` });
    }
  });
  renderWeights();
  return root;
}
