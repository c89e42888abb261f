/** Downloads of the chosen policy, the report, the front and the run's archive. */

import { downloadFile } from "../api.js";
import { openDialog } from "../dialog.js";
import { createButton, createElement } from "../dom.js";
import { createDecisionSummary } from "./decision.js";

const TABULAR_ALGORITHMS = ["pareto-planner", "voting", "q-learning", "dyna-q"];

/** @param {Explorer} explorer @param {Decision} decision */
export function openExportDialog(explorer, decision) {
  const { path, settings, names } = explorer;
  const { choice, preference } = decision;
  const policyId = choice.policy_id;
  /** @type {Record<string, string>} */
  const axes = settings.view === "2d" ? { x: names[settings.axes[0]], y: names[settings.axes[1]] } : {};
  const plotQuery = new URLSearchParams({ policy_id: policyId, ...axes });
  const noteInput = createElement("textarea", {
    rows: 2,
    maxLength: 10000,
    className: "grow",
    ariaLabel: "A note for the report",
    placeholder: "Why this one? (optional)",
  });

  /** @param {string} text @param {string} route @param {() => object} [getRequestBody] */
  const createDownloadButton = (text, route, getRequestBody) =>
    createButton(text, async () => {
      errorElement.textContent = "";
      await downloadFile(route, getRequestBody?.()).catch((error) => {
        errorElement.textContent = error.message;
      });
    });
  /** @param {string} title @param {string} description @param {Node[]} buttons */
  const createSection = (title, description, ...buttons) =>
    createElement(
      "div",
      { className: "stack group" },
      createElement("h3", {}, title),
      createElement("p", { className: "hint" }, description),
      createElement("div", { className: "row" }, ...buttons),
    );

  const hasNetwork = !choice.mixture && !TABULAR_ALGORITHMS.includes(explorer.getPolicyRun(policyId).algorithm);
  const policyButtons = [
    createDownloadButton("Policy file", `/policies/${policyId}/file`),
    ...(hasNetwork ? [createDownloadButton("ONNX", `/policies/${policyId}/onnx`)] : []),
  ];
  const reportButton = createDownloadButton("Report", `${path}/report`, () => ({
    ...preference,
    policy_id: policyId,
    note: noteInput.value,
  }));
  const body = [
    createDecisionSummary(explorer, decision),
    createSection(
      "The decision",
      "One page for people: the choice, the preference and the alternatives.",
      noteInput,
      reportButton,
    ),
    ...(explorer.isRunnable(choice)
      ? [createSection("The chosen policy", "paretoboard.load_policy(path) runs it with no server.", ...policyButtons)]
      : []),
    createSection(
      "The front",
      "Its values, which import back, or its picture.",
      ...["csv", "json"].map((extension) =>
        createDownloadButton(extension.toUpperCase(), `${path}/front.${extension}`),
      ),
      ...["svg", "png"].map((extension) =>
        createDownloadButton(extension.toUpperCase(), `${path}/plot.${extension}?${plotQuery}`),
      ),
    ),
    ...(explorer.study
      ? []
      : [
          createSection(
            "The whole run",
            "It opens on another installation.",
            createDownloadButton("Archive", `${path}/archive`),
          ),
        ]),
  ];
  const { errorElement } = openDialog({ title: "Export", body });
}
