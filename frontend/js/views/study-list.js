import { getJson } from "../api.js";
import { createButton, createElement, createTable } from "../dom.js";
import { formatCount, formatTimestamp } from "../format.js";
import { openNewStudyDialog } from "./new-study.js";

/** @param {HTMLElement} view @param {AbortSignal} signal */
export async function showStudyList(view, signal) {
  view.replaceChildren(createElement("p", { className: "placeholder" }, "Loading studies…"));
  const { items } = await getJson("/studies?limit=1000");
  if (signal.aborted) return;
  const rows = items.map((study) => [
    createElement("a", { href: `#/studies/${study.id}` }, study.name),
    study.environment,
    formatCount(study.run_count, "run") + (study.active_count ? `, ${study.active_count} to go` : ""),
    formatTimestamp(study.created_at),
  ]);
  const description =
    "A study compares algorithms over several seeds. To compare runs that exist, tick them under Runs.";
  view.replaceChildren(
    createElement(
      "div",
      { className: "page" },
      createElement(
        "div",
        { className: "row space-between" },
        createElement("h1", {}, "Studies"),
        createButton("New study", openNewStudyDialog, "requires-write"),
      ),
      createElement("p", { className: items.length ? "hint" : "card placeholder" }, description),
      createElement(
        "div",
        { className: "card scroll", hidden: !items.length },
        createTable(["Name", "Environment", "Runs", "Started"], rows),
      ),
    ),
  );
}
