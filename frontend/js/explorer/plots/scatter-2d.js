/** A scatter plot of two objectives. */

import { formatAxisTitle } from "../../format.js";
import { createAxis } from "../../plotting.js";
import { getThemeColor } from "../../theme.js";
import { groupPoints } from "../point-sets.js";
import { subsampleGroups } from "./subsampling.js";
import { computePaddedRange, convertRangeToConstraints, createErrorBars, formatPointHoverText } from "./traces.js";
import { forceRange } from "./zoom.js";

/** @type {FrontView} */
export const scatter2dView = {
  buildFigure(explorer, zoomRanges, plot) {
    const { front, names, settings } = explorer;
    const [x, y] = settings.axes;
    const ranges = zoomRanges ?? [x, y].map((column) => computePaddedRange(front.points, column));
    const subsampled = subsampleGroups(front, groupPoints(explorer, front.points), [x, y], ranges, plot);
    const getCoordinates = (/** @type {Point[]} */ points) => ({
      type: "scatter", // scattergl needs eval, which the content security policy forbids
      x: points.map(({ value }) => value[x]),
      y: points.map(({ value }) => value[y]),
    });
    /** @type {object[]} */
    const traces = subsampled.groups.map(({ set, points, opacity, confirmed }) => {
      const color = getThemeColor(set.colorName);
      const symbol = confirmed ? set.symbol : `${set.symbol.replace("-thin", "")}-open`;
      const outline = { color, width: set.key === "dominated" || !confirmed ? 1.5 : 0 };
      return {
        ...getCoordinates(points),
        hoverinfo: "text",
        text: points.map((point) => formatPointHoverText(explorer, point)),
        mode: "markers",
        name: set.name,
        opacity,
        customdata: points.map((point) => point.policy_id),
        marker: { color, size: subsampled.markerSize, symbol, line: outline },
        error_x: createErrorBars(points, x, color, subsampled.isSubsampled),
        error_y: createErrorBars(points, y, color, subsampled.isSubsampled),
      };
    });
    if (names.length === 2) {
      const hullStyle = {
        mode: "lines",
        line: { color: getThemeColor("ccs"), width: 1 },
        opacity: 0.5,
        hoverinfo: "skip",
      };
      traces.unshift({ ...getCoordinates(front.points.filter((point) => point.ccs)), ...hullStyle });
    }
    const [xaxis, yaxis] = [x, y].map((column, index) =>
      createAxis(formatAxisTitle(front, column), { ...forceRange(ranges[index]), automargin: false }),
    );
    const projectionNote =
      names.length > 2 ? "Other objectives are hidden here, so a point that looks beaten may still be optimal." : "";
    return { traces, layout: { xaxis, yaxis }, note: `${projectionNote} ${subsampled.note}` };
  },

  markChoice({ choice, explanation, settings, points }, overlay) {
    if (!choice) return;
    const projectValue = (/** @type {number[]} */ value) => settings.axes.slice(0, 2).map((column) => value[column]);
    const curves = (explanation?.indifference ?? []).map((curve) =>
      overlay.createLine(curve.points, curve.through_choice ? "indifference-curve" : "level-curve"),
    );
    const mixtureMarks = (choice.mixture ?? []).flatMap(({ policy_id: id }) => {
      const componentPosition = projectValue(points.get(id)?.value ?? choice.value);
      return [
        overlay.createLine([componentPosition, projectValue(choice.value)], "choice-line"),
        overlay.createRing(componentPosition, 7),
      ];
    });
    overlay.setMarks([
      ...curves,
      ...mixtureMarks,
      ...overlay.createChoiceMarks(projectValue(choice.value), choice.confirmed),
    ]);
  },

  getBrushConstraints(explorer, box) {
    const [x, y] = explorer.settings.axes;
    return [
      ...convertRangeToConstraints(explorer, x, box.x),
      ...(x === y ? [] : convertRangeToConstraints(explorer, y, box.y)),
    ];
  },
};
