/** A study's three plots. Each returns its card, and a function that redraws it. */

import { createElement, createSelect } from "../dom.js";
import { createPanel } from "../explorer/panel.js";
import { subsampleGroups } from "../explorer/plots/subsampling.js";
import { computePaddedRange, createErrorBars, formatHoverText } from "../explorer/plots/traces.js";
import { forceRange, Zoom } from "../explorer/plots/zoom.js";
import { formatAxisTitle } from "../format.js";
import { createTerm } from "../glossary.js";
import { createAxis, drawPlot, escapePlotlyText, managePlotElement } from "../plotting.js";
import { createBandTraces, createGroupLabel, getGroupPoints, getGroupStyle } from "./series.js";

const UNCONFIRMED_OPACITY = 0.35; // the groups' symbols are already open markers

/** @param {StudyState} state @param {string} title @param {(Node | string)[]} hint */
function createPlotCard(state, title, ...hint) {
  const { root, refs } = createPanel(title);
  const plot = managePlotElement(
    createElement("div", { className: "plot", role: "group", ariaLabel: title }),
    state.signal,
  );
  const legend = createElement("p", { className: "legend" });
  refs.hint.append(...hint);
  refs.content.append(plot, legend);
  /** @param {object[]} traces @param {object} layout */
  const drawTraces = (traces, layout) => {
    legend.replaceChildren(...state.comparison.groups.map(createGroupLabel));
    return drawPlot(plot, traces, layout, true);
  };
  return { root, tools: refs.tools, plot, drawTraces };
}

/** @param {StudyState} state */
export function createFrontsPlot(state) {
  const { root, tools, plot, drawTraces } = createPlotCard(
    state,
    "Fronts",
    "Every policy of every seed. Click one to open it in the merged front.",
  );
  const names = state.front.objectives.map(({ name }) => name);
  const zoom = new Zoom(render);
  const changeAxis = () => {
    zoom.clear();
    render();
  };
  const selects = [0, 1].map((index) => createSelect(names, index, `${"xy"[index]} axis`, changeAxis));
  const note = createElement("p", { className: "hint" });
  root.append(note);
  tools.append(zoom.resetButton);
  if (names.length > 2) tools.append(...selects);
  root.classList.add("full-width", "tall");

  async function render() {
    const [x, y] = selects.map((select) => select.selectedIndex);
    const seedsByRunId = new Map(state.study.runs.map((run) => [run.id, run.seed]));
    const { front, comparison } = state;
    const ranges = zoom.ranges ?? [x, y].map((column) => computePaddedRange(front.points, column));
    const groups = comparison.groups.flatMap((group, index) => {
      const points = getGroupPoints(front, group);
      return [false, true]
        .map((confirmed) => ({
          group,
          index,
          confirmed,
          points: points.filter((point) => point.confirmed === confirmed),
        }))
        .filter(({ points }) => points.length);
    });
    const subsampled = subsampleGroups(front, groups, [x, y], ranges, plot);
    const traces = subsampled.groups.map(({ group, index, confirmed, points }) => {
      const { color, symbol } = getGroupStyle(index);
      const describeOrigin = (/** @type {Point} */ point) =>
        group.label + (point.runnable ? `, seed ${seedsByRunId.get(point.run_id)}` : "");
      return {
        type: "scatter",
        mode: "markers",
        name: escapePlotlyText(group.label),
        x: points.map(({ value }) => value[x]),
        y: points.map(({ value }) => value[y]),
        customdata: points.map((point) => point.policy_id),
        hoverinfo: "text",
        text: points.map((point) => formatHoverText(front, point, describeOrigin(point))),
        opacity: confirmed ? 1 : UNCONFIRMED_OPACITY,
        marker: {
          symbol,
          color: color,
          size: subsampled.markerSize + 2,
          line: { color, width: subsampled.isSubsampled ? 1 : 2 },
        },
        error_x: createErrorBars(points, x, color, subsampled.isSubsampled),
        error_y: createErrorBars(points, y, color, subsampled.isSubsampled),
      };
    });
    const [xaxis, yaxis] = [x, y].map((column, index) =>
      createAxis(formatAxisTitle(front, column), forceRange(ranges[index])),
    );
    const unconfirmedNote = groups.some(({ confirmed }) => !confirmed) ? "Pale points are unconfirmed." : "";
    note.textContent = `${unconfirmedNote} ${subsampled.note}`.trim();
    await drawTraces(traces, { xaxis, yaxis, uirevision: `${x} ${y}` });
    if (state.signal.aborted) return;
    zoom.observe(plot, (id) => {
      location.hash = `#/studies/${state.study.id}/merged?${new URLSearchParams({ picked: JSON.stringify(id) })}`;
    });
  }
  return { root, render };
}

/** @param {StudyState} state */
export function createRegretPlot(state) {
  const { root, tools, drawTraces } = createPlotCard(
    state,
    "Regret against weight",
    createTerm("regret", "Regret"),
    " is against the merged front, so lower is better. Bands run from the worst seed to the best.",
  );
  const names = state.front.objectives.map(({ name }) => name);
  const select = createSelect(names, 0, "Weight to vary", render);
  tools.append(select);

  function render() {
    const remainderNote = names.length > 2 ? "; the others share the rest" : "";
    drawTraces(
      createBandTraces(state.comparison.groups, (group) => group.regret[select.selectedIndex]),
      {
        xaxis: createAxis(`raw weight of ${select.value}${remainderNote}`, { tickformat: ".0%" }),
        yaxis: createAxis("regret", { rangemode: "tozero" }),
      },
    );
  }
  return { root, render };
}

/** @param {StudyState} state */
export function createLearningCurvesPlot(state) {
  const { root, tools, drawTraces } = createPlotCard(
    state,
    "Learning curves",
    "Higher is better. Until a curve's end, values are provisional and may be flattered by luck.",
  );
  const indicatorSelect = createSelect(["Expected utility", "Hypervolume"], 0, "Indicator", render);
  const costSelect = createSelect(["CPU seconds", "Steps"], 0, "Cost", render);
  tools.append(indicatorSelect, costSelect);

  function render() {
    const [costKey, indicatorKey] = [costSelect, indicatorSelect].map((select) =>
      select.value.toLowerCase().replace(" ", "_"),
    );
    drawTraces(
      createBandTraces(state.comparison.groups, (group) => group.curves[costKey]?.[indicatorKey], "hv"),
      {
        xaxis: createAxis(costSelect.value, { type: "log", tickformat: ",~r", nticks: 6, minorloglabels: "complete" }),
        yaxis: createAxis(indicatorSelect.value),
      },
    );
  }
  return { root, render };
}
