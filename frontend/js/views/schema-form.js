/** Form fields made from a JSON Schema, so that a new algorithm needs no change to the page. */

import { createElement, readNumber } from "../dom.js";

/** @param {any} property @param {any} value @returns {[HTMLInputElement | HTMLSelectElement, () => unknown]} */
function createControl(property, value) {
  const typeSchema = property.anyOf?.[0] ?? property;
  const options = typeSchema.enum ?? (typeSchema.const && [typeSchema.const]);
  if (options) {
    const select = createElement("select", {}, ...options.map((/** @type {string} */ option) => new Option(option)));
    select.value = value ?? property.default;
    return [select, () => select.value];
  }
  if (typeSchema.type === "boolean") {
    const checkbox = createElement("input", { type: "checkbox", checked: value ?? property.default });
    return [checkbox, () => checkbox.checked];
  }
  if (typeSchema.type === "array") {
    const listInput = createElement("input", {
      placeholder: property.default.join(", "),
      value: value?.join(", ") ?? "",
      pattern: "[0-9, ]*",
      title: "Numbers, with commas",
    });
    return [listInput, () => listInput.value.match(/\d+/g)?.map(Number)];
  }
  if (typeSchema.type === "string") {
    const textInput = createElement("input", { value: value ?? "", placeholder: property.default ?? "" });
    return [textInput, () => textInput.value.trim() || undefined];
  }
  const input = createElement("input", {
    value: value ?? "",
    type: "number",
    step: typeSchema.type === "integer" ? "1" : "any",
    min: typeSchema.minimum ?? "",
    max: typeSchema.maximum ?? "",
    placeholder: property.default ?? "automatic",
  });
  return [input, () => readNumber(input)];
}

/** Fills the container, and returns a function that reads the values. @param {HTMLElement} container @param {any} schema @param {Record<string, unknown>} initialValues */
export function renderSchemaForm(container, schema, initialValues = {}) {
  container.replaceChildren();
  const readers = Object.entries(schema.properties ?? {}).map(([name, property]) => {
    const [input, readValue] = createControl(property, initialValues[name]);
    const title = name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
    const label =
      input.type === "checkbox"
        ? createElement("label", { className: "checkbox-field" }, input, title)
        : createElement("label", {}, title, input);
    if (property.description) label.append(createElement("small", {}, property.description));
    container.append(label);
    return () => [name, readValue()];
  });
  return () => Object.fromEntries(readers.map((readValue) => readValue()));
}
