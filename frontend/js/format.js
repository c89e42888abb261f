/** Formatting of numbers, durations and timestamps. */

const fourDigitFormat = new Intl.NumberFormat("en", { maximumSignificantDigits: 4, signDisplay: "negative" });
const twoDigitFormat = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });
const recentDateFormat = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
});
const oldDateFormat = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });

/** @param {number} value */
export function formatNumber(value) {
  const magnitude = Math.abs(value);
  return magnitude !== 0 && (magnitude < 1e-4 || magnitude >= 1e9)
    ? value.toExponential(2)
    : fourDigitFormat.format(value);
}

/** @param {number | undefined} stderr */
export const formatStderr = (stderr) =>
  stderr ? ` ± ${stderr < 1e-4 ? stderr.toExponential(0) : twoDigitFormat.format(stderr)}` : "";

/** @param {number} fraction */
export const formatPercent = (fraction) =>
  `${fraction > 0 && fraction < 0.01 ? twoDigitFormat.format(100 * fraction) : Math.round(100 * fraction)}%`;

/** @param {number} count @param {string} singular */
export const formatCount = (count, singular, plural = `${singular}s`) =>
  `${count.toLocaleString("en")} ${count === 1 ? singular : plural}`;

/** @param {number} seconds */
export function formatDuration(seconds) {
  if (seconds < 120) return `${seconds < 10 ? twoDigitFormat.format(seconds) : Math.round(seconds)} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${twoDigitFormat.format(seconds / 3600)} h`;
}

/** @param {string} timestamp */
export function formatTimestamp(timestamp) {
  const date = new Date(timestamp);
  return (Date.now() - date.getTime() < 180 * 86400e3 ? recentDateFormat : oldDateFormat).format(date);
}

/** @param {string[]} names @param {number[]} value */
export const formatVector = (names, value) =>
  names.map((name, index) => `${name}${/\d$/.test(name) ? ":" : ""} ${formatNumber(value[index])}`).join(", ");

/** @param {Front} front */
export const describeMeasure = ({ measure, gamma }) =>
  ({ average: "by average reward per step", imported: "as imported" })[measure] ?? `at gamma ${gamma}`;

/** An objective's name with its unit, and an arrow in the direction of improvement. @param {Front} front @param {number} column */
export function formatAxisTitle({ objectives, measure }, column) {
  const { name, unit, direction } = objectives[column];
  const title = `${name}${unit ? ` (${unit})` : ""}${measure === "average" ? ", per step" : ""}`;
  return direction === "min" ? `← ${title}: less is better` : `${title}: higher is better →`;
}
