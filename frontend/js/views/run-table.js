/** A table of runs. Rows are reused between refreshes, which preserves focus and clicks in progress. */

import { createElement } from "../dom.js";
import { formatTimestamp } from "../format.js";
import { createRunStatus } from "./run-status.js";

export class RunTable {
  /** @type {Map<string, HTMLTableRowElement>} */ #rows = new Map();
  #body = createElement("tbody");
  #selectAllCheckbox = createElement("input", { type: "checkbox", ariaLabel: "Select all runs shown" });
  #onSelectionChange;

  /** @param {() => void} [onSelectionChange] If given, rows have checkboxes. */
  constructor(onSelectionChange) {
    this.#onSelectionChange = onSelectionChange;
    const headers = ["Name", "Status", "Algorithm", "Seed", "Policies", "Steps", "Created"].map((title, index) =>
      createElement("th", { className: index > 2 && index < 6 ? "number" : "" }, title),
    );
    const headerRow = createElement(
      "tr",
      {},
      createElement("th", { hidden: !onSelectionChange }, this.#selectAllCheckbox),
      ...headers,
    );
    this.root = createElement(
      "div",
      { className: "card scroll" },
      createElement("table", { className: "runs" }, createElement("thead", {}, headerRow), this.#body),
    );
    this.#selectAllCheckbox.addEventListener("change", () => this.setAllSelected(this.#selectAllCheckbox.checked));
    this.#body.addEventListener("change", () => onSelectionChange?.());
  }

  get selectedIds() {
    return [...this.#body.querySelectorAll("input")]
      .filter((checkbox) => checkbox.checked)
      .map((checkbox) => checkbox.value);
  }

  /** @param {boolean} checked */
  setAllSelected(checked) {
    for (const checkbox of this.root.querySelectorAll("input")) checkbox.checked = checked;
    this.#onSelectionChange?.();
  }

  /** @param {Run[]} runs */
  renderRuns(runs) {
    this.#rows = new Map(runs.map((run) => [run.id, this.#updateRow(run)]));
    const [rows, renderedRows] = [[...this.#rows.values()], this.#body.children];
    if (rows.length === renderedRows.length && rows.every((row, index) => row === renderedRows[index])) return;
    this.#body.replaceChildren(...rows);
    this.#onSelectionChange?.();
  }

  /** @param {Run} run */
  #updateRow(run) {
    const row = this.#rows.get(run.id) ?? this.#createRow(run);
    const content = JSON.stringify(run);
    if (row.dataset.renderedJson === content) return row;
    row.dataset.renderedJson = content;
    const [link, details] = row.cells[1].children;
    if (link.textContent !== run.name) link.textContent = run.name;
    details.replaceChildren(
      ` ${run.environment} `,
      ...run.tags.map((tag) => createElement("span", { className: "tag" }, tag)),
    );
    const counts = [run.policy_count, run.steps].map((count) => count.toLocaleString("en"));
    for (const [index, cellContent] of [createRunStatus(run), run.algorithm, String(run.seed), ...counts].entries()) {
      row.cells[index + 2].replaceChildren(cellContent);
    }
    return row;
  }

  /** @param {Run} run */
  #createRow(run) {
    const checkbox = createElement("input", { type: "checkbox", value: run.id, ariaLabel: `Select run ${run.id}` });
    return createElement(
      "tr",
      {},
      createElement("td", { hidden: !this.#onSelectionChange }, checkbox),
      createElement("td", {}, createElement("a", { href: `#/runs/${run.id}` }), createElement("small")),
      ...["", "", "number", "number", "number"].map((className) => createElement("td", { className })),
      createElement("td", {}, formatTimestamp(run.created_at)),
    );
  }
}
