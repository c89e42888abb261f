/** Importing a front: a preview of the file, in which the user assigns each column a role. */

import { ApiError, uploadForm } from "../api.js";
import { openDialog } from "../dialog.js";
import { createElement, createSelect, createTable, getErrorMessage } from "../dom.js";
import { formatCount } from "../format.js";
import { coalesceCalls } from "../scheduling.js";

const ROLES = ["label", "maximise", "minimise"];
const MAX_COLUMNS = 100;

/** A select that stays hidden until the server reports its field as ambiguous. @param {string} label @param {Record<string, string>} options */
function createHiddenSelect(label, options) {
  const select = createElement(
    "select",
    {},
    new Option("", ""),
    ...Object.entries(options).map(([value, text]) => new Option(text, value)),
  );
  return { select, root: createElement("label", { hidden: true }, label, select) };
}

/** @param {File} file @param {() => void} openAsMdp Opens the same file as a table of transitions instead. */
export function openFrontImportDialog(file, openAsMdp) {
  /** @type {{name: string, select: HTMLSelectElement}[]} */
  let columns = [];
  let hasEditedRoles = false;
  const nameInput = createElement("input", { value: file.name, maxLength: 200 });
  const skipCheckbox = createElement("input", { type: "checkbox" });
  const skipField = createElement(
    "label",
    { className: "checkbox-field", hidden: true },
    skipCheckbox,
    "Skip bad rows",
  );
  const formatFields = {
    header: createHiddenSelect("The first row holds", { true: "names", false: "values" }),
    decimal: createHiddenSelect("The decimal mark is", { point: "a point", comma: "a comma" }),
  };
  const [previewTable, notesElement] = [
    createElement("div", { className: "scroll" }, "Reading the file…"),
    createElement("p", { className: "hint" }),
  ];

  function getFormFields() {
    const joinColumnNames = (/** @type {number[]} */ ...roles) =>
      columns
        .flatMap((column) =>
          roles.includes(column.select.selectedIndex) ? `"${column.name.replaceAll('"', '""')}"` : [],
        )
        .join(",");
    if (hasEditedRoles && !joinColumnNames(1, 2))
      throw new Error("Choose two or more columns to maximise or minimise.");
    const roles = hasEditedRoles ? { objectives: joinColumnNames(1, 2), minimize: joinColumnNames(2) || " " } : {};
    return {
      file,
      ...roles,
      header: formatFields.header.select.value,
      decimal: formatFields.decimal.select.value,
      skip_bad_rows: String(skipCheckbox.checked),
    };
  }

  /** @param {ImportPreview} preview */
  function renderColumns(preview) {
    const visibleColumns = preview.columns.filter((column, index) => index < MAX_COLUMNS || column.objective);
    const onChange = () => {
      hasEditedRoles = true;
      refreshPreview();
    };
    columns = visibleColumns.map(({ name, objective, minimize }) => ({
      name,
      select: createSelect(ROLES, objective ? 1 + Number(minimize) : 0, `Role of ${name}`, onChange),
    }));
    const cells = visibleColumns[0].cells.map((_, row) => visibleColumns.map((column) => column.cells[row]));
    previewTable.replaceChildren(
      createTable(
        columns.map(({ name, select }) => createElement("div", { className: "stack" }, name, select)),
        cells,
      ),
    );
  }

  /** @param {string | null} field */
  function revealFormatField(field) {
    if (field === "header" || field === "decimal") formatFields[field].root.hidden = false;
  }

  const refreshPreview = coalesceCalls(async () => {
    try {
      const preview = await uploadForm("/imports/preview", getFormFields());
      const names = preview.columns.map((column) => column.name.toLowerCase().replace(/[\s_]/g, ""));
      if (names.includes("action") && names.includes("nextstate")) {
        close();
        return openAsMdp();
      }
      if (!hasEditedRoles) renderColumns(preview);
      notesElement.textContent = [`${formatCount(preview.rows, "row")}.`, ...preview.notes].join(" ");
      errorElement.textContent = preview.problem ? `It cannot be imported like this: ${preview.problem}.` : "";
      skipField.hidden &&= !preview.problem?.includes("skip bad rows");
      revealFormatField(preview.problem_field);
    } catch (error) {
      if (!columns.length) previewTable.replaceChildren();
      errorElement.textContent = getErrorMessage(error);
      if (error instanceof ApiError) revealFormatField(error.field);
    }
  });

  async function submit() {
    location.hash = `#/runs/${(await uploadForm("/imports", { ...getFormFields(), name: nameInput.value.trim() })).id}`;
  }

  const intro = createElement(
    "p",
    {},
    "Say which columns are objectives, and which way each is better. The others stay as labels.",
  );
  const body = [
    intro,
    previewTable,
    notesElement,
    formatFields.header.root,
    formatFields.decimal.root,
    createElement("label", {}, "Name", nameInput),
    skipField,
  ];
  const { errorElement, close } = openDialog({ title: "Import a front", body, action: "Import", submit, wide: true });
  formatFields.header.select.addEventListener("change", () => {
    hasEditedRoles = false;
  });
  for (const control of [skipCheckbox, formatFields.header.select, formatFields.decimal.select])
    control.addEventListener("change", refreshPreview);
  refreshPreview();
}
