/** Hover text, error bars and axis ranges shared by the plots of a front. */

import { describeSampling, describeUnconfirmed } from "../../evidence.js";
import { formatNumber, formatStderr } from "../../format.js";
import { escapePlotlyText } from "../../plotting.js";
import { findExtremes } from "./subsampling.js";

const HOVER_LINE = /.{1,50}(?:\s|$)|\S+/g; // Plotly does not wrap hover labels

/** The value, its evidence and its origin, as Plotly markup. @param {Front} front @param {Point} point @param {string} origin */
export function formatHoverText(front, point, origin) {
  const values = front.objectives.map(
    ({ name }, index) => `${name}: ${formatNumber(point.value[index])}${formatStderr(point.stderr?.[index])}`,
  );
  const unconfirmed = describeUnconfirmed(point).match(HOVER_LINE) ?? [];
  return [...values, describeSampling(point, front.solved), ...unconfirmed, origin]
    .filter(Boolean)
    .map(escapePlotlyText)
    .join("<br>");
}

/** @param {Explorer} explorer @param {Point} point */
export const formatPointHoverText = (explorer, point) =>
  formatHoverText(explorer.front, point, explorer.describeOrigin(point));

/** @param {Point[]} points @param {number} column @param {string} color @param {boolean} isDense Whether bars would hide the points. */
export function createErrorBars(points, column, color, isDense) {
  const array = isDense ? [] : points.map(({ stderr }) => stderr?.[column] ?? 0);
  return { array, visible: array.some(Boolean), color, thickness: 1, width: 3 };
}

/** The range of a column's values, with a margin. @param {Point[]} points @param {number} column */
export function computePaddedRange(points, column) {
  const [low, high] = findExtremes(points, [column]).map(({ value }) => value[column]);
  const margin = 0.07 * (high - low || Math.abs(high) || 1);
  return [low - margin, high + margin];
}

/** A brushed range as a constraint, omitting a bound that excludes no point. @param {Explorer} explorer @param {number} column @param {number[]} range @returns {Constraint[]} */
export function convertRangeToConstraints(explorer, column, range) {
  const digits = Math.max(0, 2 - Math.floor(Math.log10(explorer.maxValues[column] - explorer.minValues[column] || 1)));
  const [lowerBound, upperBound] = [Math.min(...range), Math.max(...range)].map((bound) =>
    Number(bound.toFixed(Math.min(digits, 100))),
  );
  const limit = {
    ...(lowerBound > explorer.minValues[column] && { min: lowerBound }),
    ...(upperBound < explorer.maxValues[column] && { max: upperBound }),
  };
  return Object.keys(limit).length ? [{ objective: explorer.names[column], ...limit }] : [];
}
