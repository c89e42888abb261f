/** The fields that only some kinds of utility have. */

import { createButton, createElement, readNumber } from "../dom.js";

/** @param {number | undefined} value @param {string} label @param {(value: number | undefined) => void} onChange */
export function createNumberInput(value, label, onChange, placeholder = "") {
  const input = createElement("input", {
    type: "number",
    step: "any",
    value: value ?? "",
    ariaLabel: label,
    placeholder,
  });
  input.addEventListener("change", () => input.validity.badInput || onChange(readNumber(input)));
  return input;
}

/** @param {Explorer} explorer */
function createReferencePointFields(explorer) {
  const fields = explorer.names.map((name, index) => {
    const getReference = () => explorer.settings.reference ?? explorer.bestValues;
    const onChange = (value = explorer.bestValues[index]) =>
      explorer.updateSettings({ reference: getReference().with(index, value) });
    return createElement(
      "label",
      {},
      `Aim for ${name}`,
      createNumberInput(getReference()[index], `Aim for ${name}`, onChange),
    );
  });
  return [createElement("div", { className: "fields" }, ...fields)];
}

/** @param {Explorer} explorer */
function createLexicographicFields(explorer) {
  const order = explorer.settings.order ?? explorer.names;
  const rows = order.map((name, index) => {
    const moveUpButton = createButton("↑", () =>
      explorer.updateSettings({ order: order.with(index, order[index - 1]).with(index - 1, name) }),
    );
    Object.assign(moveUpButton, { disabled: index === 0, ariaLabel: `Put ${name} earlier` });
    const onChange = (/** @type {number | undefined} */ threshold) => {
      const { [name]: _, ...otherThresholds } = explorer.settings.thresholds;
      explorer.updateSettings({
        thresholds: threshold === undefined ? otherThresholds : { ...otherThresholds, [name]: threshold },
      });
    };
    const thresholdInput = createNumberInput(explorer.settings.thresholds[name], `Enough ${name}`, onChange, "enough");
    return createElement("div", { className: "bounds" }, `${index + 1}. ${name}`, thresholdInput, moveUpButton);
  });
  return [
    createElement("div", {}, ...rows),
    createElement("p", { className: "hint" }, "Once an objective has enough, the next one decides."),
  ];
}

/** @param {Explorer} explorer */
function createFormulaFields(explorer) {
  const input = createElement("input", { value: explorer.settings.formula, maxLength: 300, spellcheck: false });
  input.addEventListener("change", () => explorer.updateSettings({ formula: input.value }));
  const variables = explorer.front.objectives.map(({ variable }) => variable).join(", ");
  const units = explorer.settings.normalised ? "normalised, from 0 to 1" : "raw";
  const helpText = `Use ${variables} (${units}), + - * / ^, min, max, abs, sqrt, log, exp, tanh. Enter applies it.`;
  return [createElement("label", {}, "Formula", input), createElement("p", { className: "hint" }, helpText)];
}

/** @param {Explorer} explorer @returns {Node[]} */
export function createUtilityFields(explorer) {
  /** @type {Partial<Record<Utility["kind"], (explorer: Explorer) => Node[]>>} */
  const factories = {
    "reference-point": createReferencePointFields,
    lexicographic: createLexicographicFields,
    formula: createFormulaFields,
  };
  return factories[explorer.settings.kind]?.(explorer) ?? [];
}
