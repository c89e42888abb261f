/** The card that plots the front, with its view, axis and brush controls. */

import { cloneTemplate, createSelect } from "../dom.js";
import { drawPlot, managePlotElement } from "../plotting.js";
import { coalesceCalls } from "../scheduling.js";
import { renderLegend } from "./front-legend.js";
import { Overlay } from "./plots/overlay.js";
import { parallelCoordinatesView } from "./plots/parallel-coordinates.js";
import { scatter2dView } from "./plots/scatter-2d.js";
import { scatter3dView } from "./plots/scatter-3d.js";
import { Zoom } from "./plots/zoom.js";

/** @type {Record<string, FrontView>} */
const VIEWS = { "2d": scatter2dView, "3d": scatter3dView, parallel: parallelCoordinatesView };

/** @param {Explorer} explorer */
export function createFrontPlotCard(explorer) {
  const { root, refs } = cloneTemplate("front");
  const plot = managePlotElement(refs.plot, explorer.signal);
  const overlay = new Overlay(refs.plotWrapper, explorer.signal, () => renderPlot());
  const zoom = new Zoom(redrawPoints);
  let isBrushing = false;
  let needsRedraw = true; // the points must be drawn again, and not only the choice
  let layoutKey = "";

  /** @param {any} event */
  function applyBrush(event) {
    /** @type {Constraint[] | undefined} */
    const brushedConstraints =
      event?.range && VIEWS[explorer.settings.view].getBrushConstraints?.(explorer, event.range);
    if (!brushedConstraints) return;
    const otherConstraints = explorer.settings.constraints.filter((existing) =>
      brushedConstraints.every((constraint) => constraint.objective !== existing.objective),
    );
    explorer.updateSettings({ constraints: [...otherConstraints, ...brushedConstraints] });
    setBrushing(false);
  }

  const renderPlot = coalesceCalls(async () => {
    const view = VIEWS[explorer.settings.view];
    if (explorer.signal.aborted) return;
    if (needsRedraw) {
      needsRedraw = false;
      const { traces, layout, note = "" } = view.buildFigure(explorer, zoom.ranges, plot);
      renderLegend(explorer, refs, note, isBrushing); // first, because its height changes that of the plot
      const dragLayout = view.getBrushConstraints && { dragmode: isBrushing ? "select" : "zoom", selections: [] };
      const uirevision = `${layoutKey} ${isBrushing}`;
      const plotElement = await drawPlot(
        plot,
        traces,
        { ...layout, ...dragLayout, uirevision, selectionrevision: Math.random() },
        true,
      );
      if (explorer.signal.aborted) return;
      plotElement.removeAllListeners("plotly_selected");
      plotElement.on("plotly_selected", applyBrush);
      zoom.observe(plotElement, (id) => explorer.pickPolicy(id));
      plotElement.on("plotly_relayout", realignOverlay);
      overlay.alignWithPlot(plot);
    }
    if (needsRedraw) return; // the view may have changed during the draw; the next run marks the choice
    view.markChoice(explorer, overlay);
    plot.dataset.chosen = explorer.choice?.policy_id ?? "";
  });

  /** After a zoom, a pan or a change of size. */
  function realignOverlay() {
    overlay.alignWithPlot(plot);
    renderPlot();
  }

  function redrawPoints() {
    needsRedraw = true;
    renderPlot();
  }

  /** @param {boolean} isEnabled */
  function setBrushing(isEnabled) {
    isBrushing = isEnabled;
    refs.brush.ariaPressed = String(isEnabled);
    redrawPoints();
  }

  function renderControls() {
    const { view, axes } = explorer.settings;
    if (layoutKey === `${view} ${axes}`) return;
    layoutKey = `${view} ${axes}`;
    zoom.clear();
    refs.view.value = view;
    refs.brush.hidden = !VIEWS[view].getBrushConstraints;
    const axisCount = { "2d": 2, "3d": 3 }[view] ?? 0;
    const createAxisSelect = (/** @type {number} */ axisIndex) =>
      createSelect(explorer.names, axes[axisIndex], `${"xyz"[axisIndex]} axis`, (column) => {
        explorer.updateSettings({
          axes: axes.map((otherColumn, index) =>
            index === axisIndex ? column : otherColumn === column ? axes[axisIndex] : otherColumn,
          ),
        });
      });
    refs.axes.replaceChildren(
      ...(explorer.names.length > axisCount ? [0, 1, 2].slice(0, axisCount).map(createAxisSelect) : []),
    );
    if (explorer.points.size) redrawPoints();
  }

  if (explorer.names.length < 3) refs.view.querySelector('[value="3d"]')?.remove();
  refs.view.addEventListener("change", () => explorer.updateSettings({ view: refs.view.value }));
  refs.axes.before(zoom.resetButton);
  refs.brush.addEventListener("click", () => setBrushing(!isBrushing));
  explorer.on(["front", "dimming", "theme"], redrawPoints);
  explorer.on(["choice"], renderPlot);
  explorer.on(["explanation"], () => explorer.settings.view === "2d" && renderPlot());
  explorer.on(["settings"], renderControls);
  renderControls();
  return root;
}
