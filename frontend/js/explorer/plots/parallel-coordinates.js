/** One vertical axis per objective and one line per policy. Plotly's own `parcoords` cannot be hovered or clicked. */

import { formatNumber } from "../../format.js";
import { escapePlotlyText } from "../../plotting.js";
import { getThemeColor } from "../../theme.js";
import { groupPoints } from "../point-sets.js";
import { findExtremes, isInRange } from "./subsampling.js";
import { convertRangeToConstraints, formatPointHoverText } from "./traces.js";
import { forceRange } from "./zoom.js";

const MAX_LINES = 300;
const MIN_LINES_PER_GROUP = 30;

/**
 * Whether a point's line enters the zoomed region.
 * @param {Explorer} explorer @param {Point} point @param {number[][]} ranges
 */
function isLineVisible(explorer, { value }, [xRange, yRange]) {
  const left = Math.max(0, Math.min(...xRange));
  const right = Math.min(value.length - 1, Math.max(...xRange));
  if (left > right) return false;
  const getHeight = (/** @type {number} */ x) => {
    const [leftHeight, rightHeight] = [Math.floor(x), Math.ceil(x)].map((column) =>
      explorer.normaliseValue(value[column], column),
    );
    return leftHeight + (x % 1) * (rightHeight - leftHeight);
  };
  const heights = [left, right, ...[...value.keys()].filter((column) => isInRange(column, xRange))].map(getHeight);
  return Math.max(...heights) >= Math.min(...yRange) && Math.min(...heights) <= Math.max(...yRange);
}

/** Up to MAX_LINES in all, plus each group's minimum and extremes. @param {Point[]} points One group. @param {number} totalCount Of all groups. @param {number[]} columns */
function sampleLines(points, totalCount, columns) {
  const quota = Math.max(MIN_LINES_PER_GROUP, (MAX_LINES * points.length) / totalCount);
  const stride = Math.ceil(points.length / quota);
  return [...new Set([...points.filter((_, row) => row % stride === 0), ...findExtremes(points, columns)])];
}

/** @type {FrontView} */
export const parallelCoordinatesView = {
  buildFigure(explorer, zoomRanges) {
    const { front, names, worstValues: worst, bestValues: best } = explorer;
    const columns = names.map((_, index) => index);
    const visiblePoints = zoomRanges
      ? front.points.filter((point) => isLineVisible(explorer, point, zoomRanges))
      : front.points;
    const drawnGroups = groupPoints(explorer, visiblePoints).map((group) => ({
      ...group,
      points:
        visiblePoints.length > MAX_LINES ? sampleLines(group.points, visiblePoints.length, columns) : group.points,
    }));
    const lineCount = drawnGroups.reduce((sum, { points }) => sum + points.length, 0);
    const traces = drawnGroups.map(({ set, points, opacity, confirmed }) => {
      /** One entry per axis of each line, then a gap. @param {(point: Point, column: number) => unknown} getEntry */
      const mapVertices = (getEntry) =>
        points.flatMap((point) => [...columns.map((index) => getEntry(point, index)), null]);
      const texts = new Map(points.map((point) => [point, formatPointHoverText(explorer, point)]));
      return {
        type: "scatter",
        mode: lineCount > 150 && confirmed ? "lines" : "lines+markers",
        name: set.name,
        x: mapVertices((_, index) => index),
        y: mapVertices((point, index) => explorer.normaliseValue(point.value[index], index)),
        customdata: mapVertices((point) => point.policy_id),
        text: mapVertices((point) => texts.get(point)),
        hoverinfo: "text",
        opacity: opacity * (lineCount > 20 ? 0.45 : 0.8),
        line: { color: getThemeColor(set.colorName), width: 1, dash: set.dash },
        marker: confirmed ? { size: 5 } : { size: 8, symbol: "circle-open" },
      };
    });
    const createEndLabel = (/** @type {number} */ x, /** @type {number} */ y, /** @type {number} */ value) => {
      return {
        x,
        y,
        text: formatNumber(value),
        showarrow: false,
        yshift: y ? 14 : -14,
        font: { color: getThemeColor("muted") },
      };
    };
    const layout = {
      xaxis: {
        tickvals: columns,
        ticktext: names.map(escapePlotlyText),
        ...forceRange(zoomRanges?.[0] ?? [-0.3, names.length - 0.7]),
        gridcolor: getThemeColor("dominated"),
        zeroline: false,
        ticklabelstandoff: 10, // below the labels of the worst values
      },
      yaxis: { visible: false, ...forceRange(zoomRanges?.[1] ?? [-0.08, 1.08]) },
      annotations: columns.flatMap((index) => [
        createEndLabel(index, 0, worst[index]),
        createEndLabel(index, 1, best[index]),
      ]),
      margin: { l: 10, r: 10, t: 24, b: names.length > 4 ? 56 : 38 },
    };
    const sampleNote =
      lineCount < visiblePoints.length
        ? ` ${lineCount} of the ${visiblePoints.length.toLocaleString("en")} lines in view are drawn. Drag a box to zoom in for more.`
        : "";
    return {
      traces,
      layout,
      note: `Each line is a policy, and higher is better. Click where it crosses an axis.${sampleNote}`,
    };
  },

  markChoice(explorer, overlay) {
    const vertices = explorer.choice?.value.map((value, index) => [index, explorer.normaliseValue(value, index)]) ?? [];
    const rings = vertices.map((vertex) => overlay.createRing(vertex, 5));
    overlay.setMarks([overlay.createLine(vertices, "choice-line"), ...rings, ...overlay.createLinePointer(vertices)]);
  },

  getBrushConstraints(explorer, box) {
    const { names, worstValues: worst, bestValues: best } = explorer;
    return names.flatMap((_, index) => {
      const range = box.y.map((fraction) => worst[index] + fraction * (best[index] - worst[index]));
      return index >= Math.min(...box.x) && index <= Math.max(...box.x)
        ? convertRangeToConstraints(explorer, index, range)
        : [];
    });
  },
};
