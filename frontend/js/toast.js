/** A transient status message. */

const TOAST_DURATION_MS = 6000;
let toastTimer = 0;

/** @param {string} text */
export function showToast(text) {
  const element = /** @type {HTMLElement} */ (document.getElementById("toast"));
  element.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => element.replaceChildren(), TOAST_DURATION_MS);
}
