/** Imports a file that is dropped anywhere on the page. */

import { showToast } from "../toast.js";
import { openFile } from "./import-file.js";

export function enableFileDrop() {
  const hasFiles = (/** @type {DragEvent} */ event) => event.dataTransfer?.types.includes("Files");
  addEventListener("dragover", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    document.body.classList.add("drag-over");
  });
  addEventListener("dragleave", () => document.body.classList.remove("drag-over"));
  addEventListener("drop", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    document.body.classList.remove("drag-over");
    const [file, ...extraFiles] = event.dataTransfer?.files ?? [];
    if (extraFiles.length) return showToast("Drop one file at a time.");
    document.querySelector("dialog")?.close();
    if (file) openFile(file);
  });
}
