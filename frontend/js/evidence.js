/** Text on how a value was measured and on whether it is confirmed, for every view that shows values. */

import { createElement } from "./dom.js";
import { formatCount, formatVector } from "./format.js";

const MAX_LISTED_REASONS = 2;

/** A phrase such as "exact" or "200 episodes"; "" for an imported row. @param {Point} point @param {boolean} isSolved Whether the value was computed from a table, in which case stderr is 0 however episodes vary. */
export function describeSampling({ exact, stderr, episodes }, isSolved = false) {
  if (exact) return "exact";
  if (isSolved) return "worked out from the table";
  if (!episodes) return "";
  const isConstant = episodes > 1 && stderr?.every((error) => error === 0);
  return `${isConstant ? "no variation in " : ""}${formatCount(episodes, "episode")}`;
}

/** A sentence with the reason; "" for a confirmed value. @param {Confirmation} evaluation */
export const describeUnconfirmed = ({ confirmed, unconfirmed_reason: reason }) =>
  confirmed ? "" : `Unconfirmed: ${reason}.`;

/** The value on one line, followed by the reason if it is unconfirmed. @param {string[]} names @param {Confirmation & {value: number[]}} policy */
export const describeValue = (names, policy) =>
  formatVector(names, policy.value) + (policy.confirmed ? "" : ` (unconfirmed: ${policy.unconfirmed_reason})`);

/** One notice, or none for a confirmed value. @param {Confirmation} evaluation */
export const createUnconfirmedNotices = (evaluation) =>
  evaluation.confirmed
    ? []
    : [createElement("p", { className: "notice unconfirmed" }, describeUnconfirmed(evaluation))];

/** The number of unconfirmed points and their reasons; "" if all are confirmed. @param {Point[]} points */
export function summariseUnconfirmed(points) {
  const unconfirmed = points.filter(({ confirmed }) => !confirmed);
  if (!unconfirmed.length) return "";
  const reasons = [...new Set(unconfirmed.map((point) => point.unconfirmed_reason))];
  const heading = reasons.length === 1 ? "Reason" : reasons.length > MAX_LISTED_REASONS ? "Reasons include" : "Reasons";
  const countText = `${unconfirmed.length.toLocaleString("en")} of ${formatCount(points.length, "value")}`;
  return `Unconfirmed, and so provisional: ${countText}. ${heading}: ${reasons.slice(0, MAX_LISTED_REASONS).join("; ")}.`;
}
