/** Starts Swagger UI on /docs. */

import { initTheme } from "./theme.js";

const { documentElement: htmlElement } = document;
addEventListener("themechange", () => htmlElement.classList.toggle("dark-mode", htmlElement.dataset.theme === "dark"));
initTheme(/** @type {HTMLElement} */ (document.getElementById("theme")));

// Swagger UI leaves these without an accessible name, or not focusable.
const ARIA_LABELS = {
  ".copy-to-clipboard button": "Copy",
  ".body-param__text": "Request body",
  ".examples-select-element": "Example",
  ".parameters-col_description :is(input, select)": "Value",
};
new MutationObserver(() => {
  for (const [selector, label] of Object.entries(ARIA_LABELS))
    for (const element of document.querySelectorAll(`${selector}:not([aria-label])`))
      element.ariaLabel = element.closest("tr")?.querySelector(".parameter__name")?.textContent ?? label;
  for (const element of document.querySelectorAll("pre.microlight:not([tabindex])"))
    element.setAttribute("tabindex", "0");
}).observe(document.body, { childList: true, subtree: true });

SwaggerUIBundle({
  url: "/openapi.json",
  dom_id: "#reference",
  tryItOutEnabled: true,
  displayRequestDuration: true,
  defaultModelsExpandDepth: -1,
  syntaxHighlight: false, // it freezes the page on a large front
  validatorUrl: null,
});
