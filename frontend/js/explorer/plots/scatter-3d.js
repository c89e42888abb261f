/** A rotatable scatter plot of three objectives. */

import { createAxis } from "../../plotting.js";
import { getThemeColor } from "../../theme.js";
import { groupPoints } from "../point-sets.js";
import { MAX_DETAILED_POINTS } from "./subsampling.js";
import { computePaddedRange, createErrorBars, formatPointHoverText } from "./traces.js";

/** @type {FrontView} */
export const scatter3dView = {
  buildFigure(explorer) {
    const { front, names, settings } = explorer;
    const isDense = front.points.length > MAX_DETAILED_POINTS;
    const traces = groupPoints(explorer, front.points).map(({ set, points, opacity, confirmed }) => {
      const color = getThemeColor(set.colorName);
      const [x, y, z] = settings.axes.map((column) => points.map(({ value }) => value[column]));
      const [error_x, error_y, error_z] = settings.axes.map((column) =>
        createErrorBars(points, column, color, isDense),
      );
      const isCross = set.key === "dominated" && confirmed; // a scene has no open cross
      const shape = set.key === "dominated" ? "circle" : set.symbol;
      return {
        type: "scatter3d",
        mode: "markers",
        name: set.name,
        ...{ x, y, z, error_x, error_y, error_z, opacity },
        customdata: points.map((point) => point.policy_id),
        hoverinfo: "text",
        text: points.map((point) => formatPointHoverText(explorer, point)),
        marker: {
          color: color,
          size: isDense ? 1.5 : isCross ? 2 : 5,
          symbol: isCross ? "x" : confirmed ? shape : `${shape}-open`,
        },
      };
    });
    const [xaxis, yaxis, zaxis] = settings.axes.map((column) =>
      createAxis(names[column] + (front.objectives[column].direction === "min" ? " (less is better)" : ""), {
        range: computePaddedRange(front.points, column),
        showspikes: false,
        nticks: 6,
        gridcolor: getThemeColor("dominated"),
      }),
    );
    const cameraDistanceScale = innerWidth < 900 ? 1.35 : 1; // a narrow plot would otherwise clip the axis titles
    const camera = {
      eye: { x: 1.75 * cameraDistanceScale, y: 1.25 * cameraDistanceScale, z: 0.85 * cameraDistanceScale },
      center: { x: 0, y: 0, z: -0.15 },
    };
    const layout = { scene: { xaxis, yaxis, zaxis, camera, aspectmode: "cube" }, margin: { l: 0, r: 0, t: 0, b: 0 } };
    return { traces, layout, note: "Drag to turn the plot, and scroll to zoom." };
  },

  markChoice({ choice, settings }, overlay) {
    if (!choice) return;
    const position = settings.axes.map((column) => choice.value[column]);
    overlay.setMarks(overlay.createChoiceMarks(position, choice.confirmed));
  },
};
