import { cloneTemplate, getErrorMessage } from "./dom.js";

/**
 * A modal form. It closes when `submit` succeeds, and shows the error if that fails.
 * @param {{title: string, body: Node[], action?: string, submit?: () => unknown, wide?: boolean}} options
 */
export function openDialog({ title, body, action, submit, wide = false }) {
  const { root, refs } = cloneTemplate("dialog");
  const dialog = /** @type {HTMLDialogElement} */ (root);
  const closeController = new AbortController();
  dialog.ariaLabel = refs.title.textContent = title;
  dialog.classList.toggle("wide", wide);
  refs.body.append(...body);
  refs.submit.textContent = action ?? "";
  refs.submit.hidden = !action;
  refs.close.addEventListener("click", () => dialog.close());
  addEventListener("hashchange", () => dialog.close(), { signal: closeController.signal });
  dialog.addEventListener("close", () => {
    closeController.abort();
    dialog.remove();
  });
  refs.form.addEventListener("submit", async (event) => {
    event.preventDefault();
    refs.submit.disabled = true;
    try {
      await submit?.();
      dialog.close();
    } catch (error) {
      refs.error.textContent = getErrorMessage(error);
    }
    refs.submit.disabled = false;
  });
  document.body.append(dialog);
  dialog.showModal();
  return { signal: closeController.signal, errorElement: refs.error, close: () => dialog.close() };
}
