/** Histograms of the chosen policy's episode returns. */

import { getJson } from "../api.js";
import { createElement, getErrorMessage } from "../dom.js";
import { describeUnconfirmed } from "../evidence.js";
import { formatCount, formatNumber } from "../format.js";
import { createTerm } from "../glossary.js";
import { createAxis, drawPlot } from "../plotting.js";
import { coalesceCalls, debounce } from "../scheduling.js";
import { getThemeColor } from "../theme.js";
import { createPanel, createPanelPlot } from "./panel.js";

/** @param {Explorer} explorer */
export function createReturnDistributionPanel(explorer) {
  const { root, refs } = createPanel("Spread of returns");
  const plot = createPanelPlot(explorer, "Histograms of single episodes' returns");
  const utilityGrid = createElement("div", { className: "metrics" });
  refs.content.append(utilityGrid, plot);
  let renderedKey = "";

  const renderDistribution = coalesceCalls(async () => {
    const { choice, names, front } = explorer;
    const key = `${choice?.policy_id} ${front.revision} ${getThemeColor("card")}`;
    root.hidden = !explorer.isRunnable(choice);
    if (!choice || root.hidden || key === renderedKey) return;
    try {
      const policy = await getJson(`/policies/${choice.policy_id}`);
      const { returns } = policy;
      const undiscountedMeans = policy.undiscounted_value?.map(
        (mean, index) => `${names[index]} ${formatNumber(mean)}`,
      );
      const isDiscounted = !explorer.isAverageReward && (front.gamma ?? 1) < 1;
      // A solved table's mean can be exact although its episodes differ.
      const isDeterministic = policy.exact && returns.every((episode) => String(episode) === String(returns[0]));
      const description = isDeterministic
        ? "Nothing is left to chance: every episode earns the same."
        : `${explorer.isAverageReward ? "Average rewards per step" : isDiscounted ? "Discounted returns" : "Returns"} of ${formatCount(returns.length, "episode")}.`;
      refs.hint.textContent =
        undiscountedMeans && isDiscounted
          ? `${description} Without the discount, the mean is ${undiscountedMeans.join(", ")}.`
          : description;
      refs.hint.append(" ", describeUnconfirmed(policy));
      plot.hidden = isDeterministic;
      renderedKey = key;
      if (isDeterministic || explorer.signal.aborted) return;
      const columnCount = Math.min(names.length, 3);
      /** @type {Record<string, object>} */
      const layout = {
        grid: { columns: columnCount, rows: Math.ceil(names.length / columnCount), pattern: "independent", ygap: 0.5 },
        margin: { l: 10, r: 10, t: 6, b: 42 },
      };
      const traces = names.map((name, index) => {
        const axisSuffix = index ? index + 1 : "";
        const [firstReturn] = returns;
        const padding = 0.1 * Math.abs(firstReturn[index]) || 1;
        const isConstant = returns.every((episode) => Math.abs(episode[index] - firstReturn[index]) <= 1e-9 * padding);
        const range = isConstant && { range: [firstReturn[index] - padding, firstReturn[index] + padding] };
        layout[`xaxis${axisSuffix}`] = createAxis(name, { fixedrange: true, nticks: 5, ...range });
        layout[`yaxis${axisSuffix}`] = { visible: false, fixedrange: true };
        const traceStyle = {
          histnorm: "percent",
          ...(isConstant
            ? { xbins: { start: firstReturn[index] - padding / 20, size: padding / 10 } }
            : { nbinsx: 20 }),
          marker: { color: getThemeColor("ccs") },
          hovertemplate: "%{x}: %{y:.1f}%<extra></extra>",
        };
        return {
          type: "histogram",
          x: returns.map((episode) => episode[index]),
          xaxis: `x${axisSuffix}`,
          yaxis: `y${axisSuffix}`,
          ...traceStyle,
        };
      });
      await drawPlot(plot, traces, layout);
    } catch (error) {
      refs.hint.textContent = getErrorMessage(error);
    }
  });

  explorer.on(["choice", "theme"], debounce(300, explorer.signal, renderDistribution));
  explorer.on(["explanation"], () => {
    const createMetricCell = (/** @type {"ser" | "esr"} */ key, /** @type {string} */ name) => {
      const value = explorer.explanation?.[key] ?? null;
      return createElement(
        "div",
        {},
        createElement("small", {}, createTerm(key, name)),
        createElement("b", {}, value === null ? "–" : formatNumber(value)),
      );
    };
    utilityGrid.replaceChildren(
      createMetricCell("ser", "Utility of the mean (SER)"),
      createMetricCell("esr", "Mean utility (ESR)"),
    );
  });
  return root;
}
