/** DOM construction. Strings are inserted as text nodes, never parsed as HTML. */

import { annotateTerms } from "./glossary.js";
import { showToast } from "./toast.js";

/** A copy of a template, and its `data-ref` elements by name. @param {string} id */
export function cloneTemplate(id) {
  const template = /** @type {HTMLTemplateElement} */ (document.getElementById(id));
  const root = /** @type {HTMLElement} */ (template.content.firstElementChild?.cloneNode(true));
  /** @type {TemplateRefs} */
  const refs = {};
  for (const element of root.querySelectorAll("[data-ref]")) {
    refs[element.getAttribute("data-ref") ?? ""] = /** @type {HTMLInputElement} */ (element);
  }
  annotateTerms(root);
  return { root, refs };
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag @param {Record<string, unknown>} [properties] @param {(Node | string)[]} children
 */
export function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return /** @type {HTMLElementTagNameMap[K]} */ (element);
}

/** @param {string} tag @param {Record<string, string | number>} attributes @param {(Node | string)[]} children */
export function createSvgElement(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/** @param {string} text @param {() => unknown} action Its failure is shown as a toast. */
export function createButton(text, action, className = "") {
  const element = createElement("button", { type: "button", className }, text);
  onClick(element, action);
  return element;
}

/** Ignores further clicks while the action runs. @param {HTMLElement} element @param {() => unknown} action */
export function onClick(element, action) {
  element.addEventListener("click", async () => {
    if (element.ariaBusy === "true") return;
    element.ariaBusy = "true";
    try {
      await action();
    } catch (error) {
      showToast(getErrorMessage(error));
    }
    element.ariaBusy = "false";
  });
}

/** @param {string[]} optionLabels @param {number} selectedIndex @param {string} label @param {(index: number) => void} onChange */
export function createSelect(optionLabels, selectedIndex, label, onChange) {
  const element = createElement("select", { ariaLabel: label }, ...optionLabels.map((name) => new Option(name)));
  element.selectedIndex = selectedIndex;
  element.addEventListener("change", () => onChange(element.selectedIndex));
  return element;
}

/** @param {(Node | string)[]} headers @param {(Node | string)[][]} rows @param {number} firstNumericColumn The first column of numbers. */
export function createTable(headers, rows, firstNumericColumn = Infinity) {
  const createRow = (/** @type {"th" | "td"} */ tag, /** @type {(Node | string)[]} */ cells) =>
    createElement(
      "tr",
      {},
      ...cells.map((cell, index) =>
        createElement(tag, { className: index < firstNumericColumn ? "" : "number" }, cell),
      ),
    );
  return createElement(
    "table",
    {},
    createElement("thead", {}, createRow("th", headers)),
    createElement("tbody", {}, ...rows.map((cells) => createRow("td", cells))),
  );
}

/** @param {HTMLInputElement} input @returns {number | undefined} */
export const readNumber = (input) => (input.value === "" ? undefined : Number(input.value));

/** @param {unknown} error */
export const getErrorMessage = (error) => (error instanceof Error ? error.message : String(error));
