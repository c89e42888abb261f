/** Quality indicators of the front, current and over training time. */

import { getJson } from "../api.js";
import { createElement, createSelect, getErrorMessage } from "../dom.js";
import { summariseUnconfirmed } from "../evidence.js";
import { describeMeasure, formatCount, formatNumber, formatVector } from "../format.js";
import { createTerm } from "../glossary.js";
import { createAxis, drawPlot } from "../plotting.js";
import { coalesceCalls } from "../scheduling.js";
import { getThemeColor } from "../theme.js";
import { createPanel, createPanelPlot } from "./panel.js";

const INDICATORS = /** @type {const} */ ([
  ["hypervolume", "Hypervolume"],
  ["expected_utility", "Expected utility"],
  ["maximum_utility_loss", "Maximum utility loss"],
  ["igd", "IGD"],
  ["sparsity", "Sparsity"],
  ["cardinality", "Cardinality"],
]);

/** @param {Explorer} explorer */
export function createIndicatorsPanel(explorer) {
  const { root, refs } = createPanel("Quality of the front");
  const metricGrid = createElement("div", { className: "metrics" });
  const plot = createPanelPlot(explorer, "The indicator over training time", "plot short");
  const select = createSelect(
    INDICATORS.map(([, name]) => name),
    0,
    "Indicator over time",
    renderIndicators,
  );
  refs.tools.append(select);
  refs.content.append(metricGrid, plot);
  refs.hint.textContent = "Loading…";
  /** @type {Indicators | null} */
  let indicators = null;
  let isVisible = false;
  let loadedRevision = -1;

  function renderIndicators() {
    if (!indicators || explorer.signal.aborted) return;
    const { current, history, reference_runs: referenceRuns } = indicators;
    const createMetricCell = (/** @type {(typeof INDICATORS)[number]} */ [key, name]) => {
      const isEstimate = (key === "hypervolume" || key === "maximum_utility_loss") && !current[`${key}_exact`];
      const approximationPrefix = isEstimate ? "≈ " : "";
      return createElement(
        "div",
        {},
        createElement("small", {}, createTerm(key, name)),
        createElement("b", {}, approximationPrefix + formatNumber(current[key])),
      );
    };
    metricGrid.replaceChildren(...INDICATORS.map(createMetricCell));
    const referenceText =
      referenceRuns.length > 1
        ? `the merged front of ${formatCount(referenceRuns.length, "run")} of this task`
        : "this run's present front";
    refs.hint.textContent = `Raw values, ${describeMeasure(explorer.front)}. Reference point: ${formatVector(explorer.names, indicators.reference_point)}.
      ${indicators.weights.toLocaleString("en")} uniform weights. Loss and IGD are against ${referenceText}.
      ${summariseUnconfirmed(explorer.front.points)}`;
    const lossBound = explorer.front.metrics.loss_bound;
    if (lossBound !== null)
      refs.hint.append(
        ` If each training found its optimum, no weights lose more than ${formatNumber(lossBound)} against the true front.`,
      );
    plot.hidden = select.hidden = !history.length;
    if (!history.length) return;
    const [key, name] = INDICATORS[select.selectedIndex];
    const getSeries = (/** @type {keyof Indicators["current"]} */ field) => history.map((snapshot) => snapshot[field]);
    const trace = {
      x: getSeries("cpu_seconds"),
      y: getSeries(key),
      mode: "lines+markers",
      line: { color: getThemeColor("ccs"), shape: "hv" },
    };
    drawPlot(plot, [trace], {
      xaxis: createAxis("CPU seconds", { rangemode: "tozero", fixedrange: true }),
      yaxis: createAxis(name, { fixedrange: true }),
    });
  }

  // Indicators are expensive on a large front, so they load only while the panel is in the viewport.
  const loadIndicators = coalesceCalls(async () => {
    if (!isVisible || loadedRevision === explorer.front.revision) return;
    loadedRevision = explorer.front.revision;
    try {
      indicators = await getJson(`${explorer.runPath}/indicators`);
      renderIndicators();
    } catch (error) {
      refs.hint.textContent = getErrorMessage(error);
    }
  });
  const observer = new IntersectionObserver((entries) => {
    isVisible = entries[entries.length - 1].isIntersecting;
    loadIndicators();
  });
  observer.observe(root);
  explorer.signal.addEventListener("abort", () => observer.disconnect());
  explorer.on(["front"], loadIndicators);
  explorer.on(["theme"], renderIndicators);
  return root;
}
