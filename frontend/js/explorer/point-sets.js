/** The solution sets that a point can belong to, with their styles, in drawing order. */

import { createElement } from "../dom.js";

export const POINT_SETS = [
  { key: "dominated", colorName: "dominated", symbol: "x-thin", glyph: "✕", dash: "dot", name: "Dominated" },
  {
    key: "pareto",
    colorName: "pareto",
    symbol: "diamond",
    glyph: "◆",
    dash: "dash",
    name: "Pareto-optimal, beyond any weights",
  },
  { key: "hull", colorName: "pareto", symbol: "square", glyph: "■", dash: "dash", name: "Pareto-optimal, tied" },
  { key: "ccs", colorName: "ccs", symbol: "circle", glyph: "●", dash: "solid", name: "Best for some weights (CCS)" },
];

/** @param {Point} point */
export const getPointSet = (point) => POINT_SETS[point.ccs ? 3 : point.hull ? 2 : point.pareto ? 1 : 0];

/** @param {{key: string, glyph: string}} set */
export const createGlyph = (set) =>
  createElement("i", { className: `glyph ${set.key}`, ariaHidden: "true" }, set.glyph);

/** The points by set, opacity and confirmation; dimmed ones first. Empty groups are left out. @param {Explorer} explorer @param {Point[]} points */
export function groupPoints(explorer, points) {
  const groups = [0.18, 1].flatMap((opacity) =>
    POINT_SETS.flatMap((set) =>
      [false, true].map((confirmed) => ({ set, opacity, confirmed, points: /** @type {Point[]} */ ([]) })),
    ),
  );
  for (const point of points) {
    const opacityOffset = explorer.isDimmed(point.policy_id) ? 0 : POINT_SETS.length;
    groups[2 * (opacityOffset + POINT_SETS.indexOf(getPointSet(point))) + Number(point.confirmed)].points.push(point);
  }
  return groups.filter((group) => group.points.length);
}
