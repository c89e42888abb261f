/** Each group of a study keeps one color, shape and dash in all its plots. */

import { createElement } from "../dom.js";
import { escapePlotlyText } from "../plotting.js";
import { getThemeColor } from "../theme.js";

const COLOR_NAMES = ["ccs", "chosen", "pareto", "violet", "ochre", "muted"];
const SHAPES = [
  ["circle-open", "○"],
  ["x-thin", "✕"],
  ["square-open", "□"],
  ["cross-thin", "＋"],
  ["diamond-open", "◇"],
  ["triangle-up-open", "△"],
  ["triangle-down-open", "▽"],
];
const DASHES = ["solid", "dash", "dot", "dashdot", "longdash"];

/** @param {number} index */
export const getGroupStyle = (index) => ({
  color: getThemeColor(COLOR_NAMES[index % COLOR_NAMES.length]),
  symbol: SHAPES[index % SHAPES.length][0],
  dash: DASHES[index % DASHES.length],
});

/** @param {StudyGroup} group @param {number} index */
export function createGroupLabel(group, index) {
  const glyph = createElement("b", { className: "glyph", ariaHidden: "true" }, SHAPES[index % SHAPES.length][1]);
  glyph.style.color = `var(--${COLOR_NAMES[index % COLOR_NAMES.length]})`;
  return createElement("span", {}, glyph, group.label);
}

/** @param {Front} front @param {StudyGroup} group */
export function getGroupPoints(front, group) {
  const runIds = new Set(group.run_ids);
  return front.points.filter((point) => runIds.has(point.run_id));
}

/** The mean as a line, and from the worst seed to the best as a band. @param {StudyGroup[]} groups @param {(group: StudyGroup) => Band | undefined} getBand */
export function createBandTraces(groups, getBand, shape = "linear") {
  return groups.flatMap((group, index) => {
    const band = getBand(group);
    if (!band) return [];
    const { color, dash, symbol } = getGroupStyle(index);
    const edgeTrace = { x: band.x, mode: "lines", line: { width: 0, shape }, hoverinfo: "skip" };
    const marker = {
      symbol,
      color: color,
      line: { color, width: 2 },
      size: band.x.map((_, index) => (index === band.x.length - 1 ? 10 : 0)),
    };
    return [
      { ...edgeTrace, y: band.low },
      { ...edgeTrace, y: band.high, fill: "tonexty", fillcolor: `${color}33` },
      {
        x: band.x,
        y: band.mean,
        mode: "lines+markers",
        name: escapePlotlyText(group.label),
        line: { color, dash, shape },
        marker,
      },
    ];
  });
}
