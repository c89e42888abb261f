import { cloneTemplate, createElement } from "../dom.js";
import { managePlotElement } from "../plotting.js";

/** One of the cards below the front. @param {string} title */
export function createPanel(title) {
  const { root, refs } = cloneTemplate("panel");
  root.ariaLabel = refs.title.textContent = title;
  return { root, refs };
}

/** @param {Explorer} explorer @param {string} label */
export const createPanelPlot = (explorer, label, className = "plot") =>
  managePlotElement(createElement("div", { className, role: "img", ariaLabel: label }), explorer.signal);
