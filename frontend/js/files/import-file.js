/** Imports a file by its kind: a front, a tabular MDP, or a run's archive. */

import { uploadForm } from "../api.js";
import { openDialog } from "../dialog.js";
import { createButton, createElement, getErrorMessage } from "../dom.js";
import { showToast } from "../toast.js";
import { openFrontImportDialog } from "./import-front.js";
import { openMdpUploadDialog } from "./upload-mdp.js";

/** @param {File} file */
async function importArchive(file) {
  showToast("Opening the archive…");
  try {
    location.hash = `#/runs/${(await uploadForm("/archives", { file })).id}`;
    showToast("The run is here.");
  } catch (error) {
    showToast(getErrorMessage(error));
  }
}

/** @param {File} file */
export const openFile = (file) =>
  file.name.endsWith(".paretoboard")
    ? importArchive(file)
    : openFrontImportDialog(file, () => openMdpUploadDialog(file));

export function openImportDialog() {
  /** @type {[string, string, (file: File) => unknown][]} */
  const kinds = [
    [
      "A front from another tool",
      "CSV, TSV, Optuna's trials, a Weights & Biases table, pymoo or moocore text, or .npy.",
      openFile,
    ],
    [
      "A decision problem",
      "A table of state, action, next state, probability and rewards. It is solved exactly.",
      openMdpUploadDialog,
    ],
    ["A run's archive", "A .paretoboard file from any installation.", importArchive],
  ];
  const options = kinds.map(([title, description, openSelectedFile]) => {
    const input = createElement("input", { type: "file", hidden: true });
    input.addEventListener("change", () => {
      close();
      if (input.files?.length) openSelectedFile(input.files[0]);
    });
    return createElement(
      "div",
      {},
      createButton(title, () => input.click()),
      createElement("p", { className: "hint" }, description),
      input,
    );
  });
  const { close } = openDialog({
    title: "Import",
    body: [...options, createElement("p", {}, "Or drop a file anywhere on the page.")],
  });
}
