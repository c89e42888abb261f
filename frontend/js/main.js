/** Entry point and hash router. */

import { createElement, getErrorMessage, onClick } from "./dom.js";
import { showExplorer, showMergedFront } from "./explorer/page.js";
import { enableFileDrop } from "./files/file-drop.js";
import { openImportDialog } from "./files/import-file.js";
import { showStudy } from "./study/page.js";
import { initTheme } from "./theme.js";
import { openNewRunDialog } from "./views/new-run.js";
import { showRunList } from "./views/run-list.js";
import { showSavedChoices } from "./views/saved-choices.js";
import { ensureSignedIn } from "./views/sign-in.js";
import { showStudyList } from "./views/study-list.js";
import { showWorkers } from "./views/workers.js";

const getElement = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
let viewController = new AbortController();

async function renderRoute() {
  viewController.abort();
  viewController = new AbortController();
  const { signal } = viewController;
  const view = getElement("view");
  const [path, search] = location.hash.slice(1).split("?");
  const query = new URLSearchParams(search);
  const [, studyId, mergedSuffix] = path.match(/^\/studies\/(\w+)(\/merged)?$/) ?? [];
  const [, runId, frontSuffix] = path.match(/^\/runs\/(\w+)(\/front)?$/) ?? [];
  document.title = "Paretoboard";
  const sectionHref = `#/${path.match(/^\/(studies|choices|workers)/)?.[1] ?? ""}`;
  for (const link of document.querySelectorAll("nav a"))
    link.ariaCurrent = String(link.getAttribute("href") === sectionHref);
  try {
    if (runId) await showExplorer(view, runId, query, signal, Boolean(frontSuffix) || query.has("picked"));
    else if (mergedSuffix) await showMergedFront(view, studyId, query, signal);
    else if (studyId) await showStudy(view, studyId, signal);
    else if (path === "/studies") await showStudyList(view, signal);
    else if (path === "/workers") await showWorkers(view, signal);
    else if (path === "/choices") await showSavedChoices(view, signal);
    else await showRunList(view, query, signal);
  } catch (error) {
    if (signal.aborted) return;
    const backLink = createElement("a", { href: "#/" }, "Back to the runs");
    view.replaceChildren(
      createElement(
        "div",
        { className: "placeholder" },
        createElement("p", { role: "alert" }, getErrorMessage(error)),
        backLink,
      ),
    );
  }
}

initTheme(getElement("theme"));
onClick(getElement("new-run"), () => openNewRunDialog());
onClick(getElement("import"), openImportDialog);
enableFileDrop(); // before any request: without a drop handler, the browser navigates to the dropped file
// If the session request fails, the view reports the connection error.
if (await ensureSignedIn(getElement("view"), getElement("sign-out")).catch(() => true)) {
  addEventListener("hashchange", renderRoute);
  renderRoute();
}
