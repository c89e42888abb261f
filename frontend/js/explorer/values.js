import { createElement } from "../dom.js";
import { createUnconfirmedNotices, describeSampling } from "../evidence.js";
import { formatCount, formatNumber, formatPercent, formatStderr, formatVector } from "../format.js";
import { createTerm } from "../glossary.js";

/** The cells of a `.values` grid: each objective's name, its normalised value as a gauge, and its value; then whether it is unconfirmed. @param {Explorer} explorer @param {Choice} choice */
export function createValueCells(explorer, choice) {
  const { policy_id: id, value } = choice;
  const stderr = explorer.points.get(id)?.stderr;
  const cells = explorer.names.flatMap((name, index) => {
    const { unit } = explorer.front.objectives[index];
    const bar = createElement("i");
    bar.style.width = `${100 * Math.min(1, Math.max(0, explorer.normaliseValue(value[index], index)))}%`;
    const title = `From the worst, ${formatNumber(explorer.worstValues[index])}, to the best, ${formatNumber(explorer.bestValues[index])}`;
    const valueLabel = createElement(
      "b",
      {},
      formatNumber(value[index]),
      createElement("small", {}, formatStderr(stderr?.[index]), unit ? ` ${unit}` : ""),
    );
    return [createElement("span", {}, name), createElement("span", { className: "gauge", title }, bar), valueLabel];
  });
  return [...cells, ...createUnconfirmedNotices(choice)];
}

/** How the value of `choice` was obtained. @param {Explorer} explorer @param {Choice} choice @returns {(Node | string)[]} */
export function describeEvidence({ points, names, front }, choice) {
  if (choice.mixture) {
    const components = choice.mixture.map(({ policy_id: id, probability }) => {
      const component = points.get(id);
      return `${formatPercent(probability)} (${component ? formatVector(names, component.value) : id})`;
    });
    return ["A ", createTerm("mixture", "mixture"), `: ${components.join(", ")}.`];
  }
  const point = points.get(choice.policy_id);
  if (!point) return [];
  if (!point.runnable)
    return [`Imported: there is no policy to run.${point.pareto ? "" : " Another row dominates this one."}`];
  const dominanceNote = point.pareto ? "" : " Another policy dominates this one.";
  if (front.solved) return [`The ${point.exact ? "exact " : ""}mean, worked out from the table.${dominanceNote}`];
  if (point.exact) return [`Exact: every episode earns the same.${dominanceNote}`];
  const episodes = formatCount(point.episodes, "episode");
  if (!point.stderr || point.episodes < 2) return [`From ${episodes}, so its error is unknown.${dominanceNote}`];
  const constantNames = names.filter((_, column) => point.stderr?.[column] === 0);
  if (constantNames.length === names.length) return [`Measured, with ${describeSampling(point)}.${dominanceNote}`];
  const constantNote = constantNames.length ? ` For ${constantNames.join(" and ")}, no variation in ${episodes}.` : "";
  return [`Mean of ${episodes}, ± its `, createTerm("stderr", "standard error"), `.${constantNote}${dominanceNote}`];
}
