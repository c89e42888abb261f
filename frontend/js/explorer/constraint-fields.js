import { createButton, createElement } from "../dom.js";
import { createNumberInput } from "./utility-fields.js";

/** Inputs for each objective's lower and upper bound. @param {Explorer} explorer */
export function createConstraintFields(explorer) {
  const bounds = /** @type {const} */ (["min", "max"]);
  const findConstraint = (/** @type {string} */ name) =>
    explorer.settings.constraints.find(({ objective }) => objective === name);
  const grid = createElement(
    "div",
    { className: "bounds" },
    createElement("span"),
    createElement("small", {}, "at least"),
    createElement("small", {}, "at most"),
  );

  const fields = explorer.names.flatMap((name) => {
    const boundFields = bounds.map((bound) => {
      const input = createNumberInput(undefined, `${name} at ${bound === "min" ? "least" : "most"}`, (value) => {
        const constraint = { ...findConstraint(name), objective: name, [bound]: value };
        const otherConstraints = explorer.settings.constraints.filter(({ objective }) => objective !== name);
        explorer.updateSettings({
          constraints: bounds.some((key) => constraint[key] != null)
            ? [...otherConstraints, constraint]
            : otherConstraints,
        });
      });
      return { name, bound, input };
    });
    grid.append(createElement("span", {}, name), ...boundFields.map(({ input }) => input));
    return boundFields;
  });
  const clearButton = createButton("Clear limits", () => explorer.updateSettings({ constraints: [] }), "borderless");

  /** @type {Constraint[] | undefined} */
  let renderedConstraints;
  function renderConstraints() {
    if (renderedConstraints === explorer.settings.constraints) return;
    renderedConstraints = explorer.settings.constraints;
    for (const { name, bound, input } of fields) {
      // Unparsable text stays while another field changes, so that its error is not lost.
      if (!input.validity.badInput || !renderedConstraints.length)
        input.value = String(findConstraint(name)?.[bound] ?? "");
    }
    clearButton.hidden = renderedConstraints.length === 0;
  }

  explorer.on(["settings"], renderConstraints);
  renderConstraints();
  return createElement("div", {}, grid, clearButton);
}
