/** An equilibrium as tables. */

import { createElement, createTable } from "../dom.js";
import { describeSampling, describeUnconfirmed } from "../evidence.js";
import { formatNumber, formatPercent, formatStderr } from "../format.js";
import { createTerm } from "../glossary.js";

const MIN_INFLUENCE = 0.005; // fraction of a source's influence below which its vote is hidden
const MAX_ROWS = 60;

/** A cell whose background opacity is proportional to `fraction`. @param {number} fraction */
function createHeatmapCell(fraction, color = "ccs") {
  const cell = createElement("td", { className: "number" }, formatPercent(fraction < MIN_INFLUENCE ? 0 : fraction));
  cell.style.background = `color-mix(in srgb, var(--${color}) ${Math.round(45 * fraction)}%, transparent)`;
  return cell;
}

/** The observations to list: up to MAX_ROWS, by total influence. @param {Equilibrium} solved */
function selectObservationRows({ policy, influence }) {
  const getTotalInfluence = (/** @type {number} */ row) =>
    Object.values(influence).reduce((sum, fractions) => sum + fractions[row], 0);
  const rowsByInfluence = policy.map((_, row) => row).sort((a, b) => getTotalInfluence(b) - getTotalInfluence(a));
  return rowsByInfluence.slice(0, MAX_ROWS).sort((a, b) => a - b);
}

/** The policy, or with a source's name, its influence and its votes. @param {Equilibrium} equilibrium @param {string} [source] */
export function createProbabilityTable(equilibrium, source) {
  const { observation_names: observations, action_names: actions } = equilibrium;
  const influence = source === undefined ? null : equilibrium.influence[source];
  const probabilities = source === undefined ? equilibrium.policy : equilibrium.votes[source];
  const table = createTable(
    ["Observation", ...(influence ? [createTerm("influence", "Influence")] : []), ...actions],
    [],
    1,
  );
  for (const row of selectObservationRows(equilibrium)) {
    const isNegligible = influence && influence[row] < MIN_INFLUENCE;
    const voteCells = isNegligible
      ? [createElement("td", { colSpan: actions.length, className: "hint number" }, "no vote")]
      : probabilities[row].map((fraction) => createHeatmapCell(fraction));
    const influenceCells = influence ? [createHeatmapCell(influence[row], "chosen")] : [];
    table.tBodies[0].append(
      createElement("tr", {}, createElement("td", {}, observations[row]), ...influenceCells, ...voteCells),
    );
  }
  if (observations.length > MAX_ROWS)
    table.createCaption().textContent = `The ${MAX_ROWS} most contested of ${observations.length} observations.`;
  return table;
}

/** @param {Equilibrium} equilibrium @param {string[]} names @param {Map<string, Point>} points By policy id. */
export function createRewardsTable(equilibrium, names, points) {
  /** @param {Point | undefined} point */
  const createEvidence = (point) =>
    point
      ? createElement(
          "small",
          {},
          describeSampling(point),
          " ",
          createElement("span", { className: "unconfirmed" }, describeUnconfirmed(point)),
        )
      : "";
  /** @param {Pick<Equilibrium, "rewards" | "stderr">} outcome @param {string} name */
  const createRewardCell = ({ rewards, stderr }, name) =>
    createElement(
      "span",
      { className: equilibrium.sources.includes(name) ? "" : "hint" },
      formatNumber(rewards[name]),
      createElement("small", {}, formatStderr(stderr?.[name])),
    );
  const rows = [equilibrium, ...equilibrium.alternatives].map((outcome, index) => [
    createElement(
      "div",
      {},
      index ? outcome.title : createElement("b", {}, outcome.title),
      "dominates" in outcome && outcome.dominates ? createElement("small", { className: "tag" }, "dominates") : "",
      createElement("div", {}, createEvidence(points.get(outcome.policy_id))),
    ),
    ...names.map((name) => createRewardCell(outcome, name)),
  ]);
  return createTable(
    ["Policy", ...names.map((name) => (equilibrium.sources.includes(name) ? name : `${name} (away)`))],
    rows,
    1,
  );
}

/** @param {Equilibrium} solved */
export function describeOptimality({ sources, alternatives }) {
  if (!sources.length) return "Nobody is present, so every action is equally likely.";
  const dominatingTitles = alternatives.filter(({ dominates }) => dominates).map(({ title }) => title);
  return dominatingTitles.length
    ? `The equilibrium is not Pareto-optimal: ${dominatingTitles.join(" and ")} pays someone more and nobody less. Each source spends its influence on its own gain, and leaves common needs to the others.`
    : "None of these Pareto-dominates the equilibrium, beyond the noise of measuring.";
}
