/** A study's tables. Each factory returns its card and a render function. */

import { createElement, createTable } from "../dom.js";
import { summariseUnconfirmed } from "../evidence.js";
import { createPanel } from "../explorer/panel.js";
import { describeMeasure, formatNumber, formatStderr, formatVector } from "../format.js";
import { createTerm } from "../glossary.js";
import { createGroupLabel, getGroupPoints } from "./series.js";

const INDICATORS = {
  expected_utility: "Expected utility",
  hypervolume: "Hypervolume",
  maximum_utility_loss: "Maximum utility loss",
  igd: "IGD",
  cardinality: "Cardinality",
};
const COSTS = { steps: "Steps", cpu_seconds: "CPU seconds" };

/** @param {Interval | null | undefined} interval */
const createIntervalCell = (interval) =>
  interval
    ? createElement(
        "span",
        {},
        formatNumber(interval.mean),
        createElement("small", {}, formatStderr(interval.margin ?? 0)),
      )
    : "–";

/** The group's label, marked if its metrics depend on unconfirmed values. @param {StudyState} state @param {StudyGroup} group @param {number} index */
function createMarkedLabel({ front }, group, index) {
  const label = createGroupLabel(group, index);
  const summary = summariseUnconfirmed(getGroupPoints(front, group));
  if (summary) label.append(" ", createElement("small", { className: "unconfirmed", title: summary }, "unconfirmed"));
  return label;
}

/** @param {StudyState} state */
export function createMetricsTable(state) {
  const { root, refs } = createPanel("Quality and cost");
  root.classList.add("full-width");
  refs.content.className = "scroll";

  function render() {
    const {
      groups,
      reference_point: referencePoint,
      weights: weightCount,
      hypervolume_exact: isHypervolumeExact,
    } = state.comparison;
    const names = state.front.objectives.map(({ name }) => name);
    const headers = [
      ...Object.entries(INDICATORS).map(([key, name]) => createTerm(key, name)),
      ...Object.values(COSTS),
    ];
    const rows = groups.map((group, index) => [
      createMarkedLabel(state, group, index),
      group.counted === group.run_ids.length ? String(group.counted) : `${group.counted} of ${group.run_ids.length}`,
      ...Object.keys({ ...INDICATORS, ...COSTS }).map((key) => createIntervalCell(group.figures[key])),
    ]);
    refs.content.replaceChildren(createTable(["Algorithm", "Runs", ...headers], rows, 1));
    refs.hint.textContent = `Means over the runs that have ended, ± their 95% confidence interval. All are ${describeMeasure(state.front)},
      over ${weightCount.toLocaleString("en")} uniform weights, from the reference point ${formatVector(names, referencePoint)}.
      Loss and IGD are against the merged front.${isHypervolumeExact ? "" : " Hypervolume is approximate."}`;
  }
  return { root, render };
}

/** @param {StudyState} state */
export function createWeightComparisonTable(state) {
  const { root, refs } = createPanel("Under the baselines' own weights");
  root.classList.add("full-width");
  refs.content.className = "scroll";
  refs.hint.textContent = "The weighted sum that each algorithm's best policy earns. Higher is better.";

  function render() {
    const { groups, duels: weightComparisons } = state.comparison;
    const names = state.front.objectives.map(({ name }) => name);
    const rows = weightComparisons.map(({ weights, utilities }) => [
      formatVector(names, weights),
      ...utilities.map(createIntervalCell),
    ]);
    refs.content.replaceChildren(
      createTable(["Raw weights", ...groups.map((group, index) => createMarkedLabel(state, group, index))], rows, 1),
    );
    root.hidden = !weightComparisons.length;
  }
  return { root, render };
}
