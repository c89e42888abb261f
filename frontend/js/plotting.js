/** Loading, configuration and layout shared by all Plotly plots. */

import { getThemeColor } from "./theme.js";

const PLOTLY_CONFIG = {
  showSendToCloud: false,
  displaylogo: false,
  doubleClick: "autosize", // "reset" would restore the first ranges drawn, which may be those of other objectives
  showTips: false,
  modeBarButtonsToRemove: ["select2d", "lasso2d", "resetScale2d", "zoomIn2d", "zoomOut2d"],
};

/** @type {Promise<unknown> | undefined} */
let plotlyPromise;

/** Plotly is several megabytes, so the rest of the page does not wait for it. */
export function loadPlotly() {
  plotlyPromise ??= new Promise((resolve, reject) => {
    const onError = () => reject(new Error("The plotting library did not load. Reload the page."));
    const script = Object.assign(document.createElement("script"), {
      src: "/plotly.min.js",
      onload: resolve,
      onerror: onError,
    });
    document.head.append(script);
  });
  return plotlyPromise;
}

/** Plotly reads labels as markup, and hover templates as `%{...}` too. @param {string} text */
export const escapePlotlyText = (text) => text.replace(/[&<>%]/g, (character) => `&#${character.charCodeAt(0)};`);

/** @param {string} title @param {object} [overrides] */
export const createAxis = (title, overrides = {}) => ({
  title: { text: escapePlotlyText(title), standoff: 8 },
  gridcolor: getThemeColor("line"),
  zeroline: false,
  ...overrides,
});

/** Resizes the element's plot with the element, and purges it when `signal` is aborted. @param {HTMLElement} element @param {AbortSignal} signal */
export function managePlotElement(element, signal) {
  const observer = new ResizeObserver(() => {
    if (element.classList.contains("js-plotly-plot") && element.offsetWidth)
      Plotly.Plots.resize(element).catch(() => {});
  });
  observer.observe(element);
  signal.addEventListener("abort", () => {
    observer.disconnect();
    if (element.classList.contains("js-plotly-plot")) Plotly.purge(element);
  });
  return element;
}

/** @param {HTMLElement} element @param {object[]} traces @param {object} layout @returns {Promise<any>} */
export function drawPlot(element, traces, layout, hasModeBar = false) {
  const baseLayout = {
    paper_bgcolor: getThemeColor("card"),
    plot_bgcolor: getThemeColor("card"),
    font: { color: getThemeColor("text"), family: "system-ui, sans-serif", size: 12 },
    margin: { l: 58, r: 14, t: 10, b: 42 },
    showlegend: false,
    hovermode: "closest",
    hoverlabel: { bgcolor: getThemeColor("card"), font: { color: getThemeColor("text") } },
  };
  return Plotly.react(
    element,
    traces,
    { ...baseLayout, ...layout },
    { ...PLOTLY_CONFIG, displayModeBar: hasModeBar && "hover" },
  );
}

/** Calls `onClick` with the policy id that a trace holds as `customdata`. @param {any} plot @param {(id: string) => void} onClick */
export function onPolicyClick(plot, onClick) {
  plot.removeAllListeners("plotly_click");
  plot.on("plotly_click", (/** @type {any} */ event) => {
    const id = event.points[0]?.customdata;
    if (id) setTimeout(() => onClick(id)); // redrawing inside a 3-D click fires the click again
  });
}
