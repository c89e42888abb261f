/** Utility against one objective's weight, with the upper envelope. */

import { createSelect } from "../dom.js";
import { describeValue } from "../evidence.js";
import { createAxis, drawPlot, escapePlotlyText, onPolicyClick } from "../plotting.js";
import { debounce } from "../scheduling.js";
import { getThemeColor } from "../theme.js";
import { createPanel, createPanelPlot } from "./panel.js";

/** @param {Explorer} explorer */
export function createSweepPanel(explorer) {
  const { root, refs } = createPanel("Utility against weight");
  const plot = createPanelPlot(explorer, "Each policy's utility as one weight moves");
  const select = createSelect(explorer.names, explorer.settings.slider, "Weight to vary", (slider) =>
    explorer.updateSettings({ slider }),
  );
  refs.tools.append(select);
  refs.content.append(plot);

  async function renderSweep() {
    const { explanation, settings, names, points, choice } = explorer;
    const sweep = explanation?.sweep;
    select.selectedIndex = settings.slider;
    plot.hidden = select.hidden = !sweep;
    refs.hint.textContent = sweep
      ? "Each line is a policy, and yours is orange. The broad band is the upper envelope: the best that each weight can get."
      : "This plot needs a utility with weights, and a policy within the limits.";
    if (!sweep) return;
    const chosenIds = choice?.mixture?.map((component) => component.policy_id) ?? [choice?.policy_id];
    const describePolicy = (/** @type {string} */ id) => {
      const point = points.get(id);
      return point ? describeValue(names, point) : id;
    };
    const policyTraces = sweep.curves.map(({ policy_id: id, utilities }) => ({
      x: sweep.weights,
      y: utilities,
      mode: "lines",
      customdata: utilities.map(() => id),
      hoverinfo: "text",
      text: escapePlotlyText(describePolicy(id)),
      line: chosenIds.includes(id)
        ? { color: getThemeColor("chosen"), width: 3 }
        : { color: getThemeColor("dominated"), width: 1 },
    }));
    const envelopeTrace = { x: sweep.weights, y: sweep.envelope, mode: "lines", hoverinfo: "skip", opacity: 0.35 };
    const currentWeight = settings.weights[settings.slider];
    const layout = {
      xaxis: createAxis(`weight of ${names[settings.slider]}`, { tickformat: ".0%", range: [0, 1], fixedrange: true }),
      yaxis: createAxis(settings.normalised ? "utility, normalised" : "utility, raw", { fixedrange: true }),
      shapes: [
        {
          type: "line",
          x0: currentWeight,
          x1: currentWeight,
          yref: "paper",
          y0: 0,
          y1: 1,
          line: { color: getThemeColor("text"), width: 1, dash: "dot" },
        },
      ],
    };
    const plotElement = await drawPlot(
      plot,
      [{ ...envelopeTrace, line: { color: getThemeColor("ccs"), width: 9 } }, ...policyTraces],
      layout,
    );
    if (!explorer.signal.aborted) onPolicyClick(plotElement, (id) => explorer.pickPolicy(id));
  }

  explorer.on(["explanation", "theme"], debounce(150, explorer.signal, renderSweep));
  return root;
}
