/** Sign-in, for servers that require a token. */

import { getJson, postJson, requestJson } from "../api.js";
import { cloneTemplate, getErrorMessage, onClick } from "../dom.js";

/** Whether the user may see the data. Otherwise the sign-in form is shown. @param {HTMLElement} view @param {HTMLElement} signOutButton */
export async function ensureSignedIn(view, signOutButton) {
  const { role, guarded: requiresToken } = await getJson("/session");
  document.body.dataset.role = role ?? "none";
  signOutButton.hidden = !(requiresToken && role);
  signOutButton.textContent = role === "read" ? "Read only: sign out" : "Sign out";
  onClick(signOutButton, () => requestJson("DELETE", "/session").then(() => location.reload()));
  if (role) return true;
  const { root, refs } = cloneTemplate("sign-in");
  root.addEventListener("submit", async (event) => {
    event.preventDefault();
    try {
      await postJson("/session", { token: refs.token.value });
      location.reload();
    } catch (error) {
      refs.error.textContent = getErrorMessage(error);
    }
  });
  view.replaceChildren(root);
  refs.token.focus();
  return false;
}
