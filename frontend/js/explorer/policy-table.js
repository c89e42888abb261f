import { createButton, createElement } from "../dom.js";
import { describeSampling, describeUnconfirmed } from "../evidence.js";
import { formatNumber, formatPercent, formatStderr } from "../format.js";
import { createTerm } from "../glossary.js";
import { debounce } from "../scheduling.js";
import { createPanel } from "./panel.js";
import { createGlyph, getPointSet } from "./point-sets.js";

const PAGE_SIZE = 10;

/** A paginated table of all policies, which shows the page that contains the choice. @param {Explorer} explorer */
export function createPolicyTablePanel(explorer) {
  const { root, refs } = createPanel("All policies");
  const [headerRow, body] = [createElement("tr"), createElement("tbody")];
  const rangeLabel = createElement("span", { className: "hint" });
  const [previousButton, nextButton] = [
    createButton("Previous", () => renderPage(pageIndex - 1)),
    createButton("Next", () => renderPage(pageIndex + 1)),
  ];
  let pageIndex = 0;
  let sortOrder = { column: 0, sign: -1 };
  /** @type {Point[]} */ let sortedPoints = [];
  /** @type {Map<string, number>} */ let weightFractions = new Map();

  const sortableHeaders = explorer.names.map((name, column) => {
    const sortByColumn = () => {
      sortOrder = { column, sign: sortOrder.column === column ? -sortOrder.sign : -1 };
      sortPoints();
      renderPage(0);
    };
    return createElement("th", { className: "number" }, createButton(name, sortByColumn, "borderless"));
  });
  const createNumericCell = (/** @type {(Node | string)[]} */ ...content) =>
    createElement("td", { className: "number" }, ...content);
  headerRow.append(
    createElement("th", {}, "Policy"),
    ...sortableHeaders,
    createElement("th", { className: "number" }, createTerm("share", "Share of weights")),
  );
  headerRow.append(createElement("th", {}, "Measured"), createElement("th", {}, "Kind"));
  const hasOriginColumn =
    Boolean(explorer.study) || explorer.front.points.some((point) => explorer.describeOrigin(point));
  if (hasOriginColumn) headerRow.append(createElement("th", {}, explorer.run.origin ? "Labels" : "From"));

  function sortPoints() {
    const { column, sign } = sortOrder;
    sortedPoints = explorer.front.points.toSorted((a, b) => sign * (a.value[column] - b.value[column]));
    for (const [index, cell] of sortableHeaders.entries()) {
      cell.ariaSort = index !== column ? null : sign > 0 ? "ascending" : "descending";
      /** @type {Element} */ (cell.firstChild).textContent =
        explorer.names[index] + (index !== column ? "" : sign > 0 ? " ↑" : " ↓");
    }
  }

  /** @param {Point} point */
  function createRow(point) {
    const { policy_id: id, value, stderr } = point;
    const fraction = weightFractions.get(id);
    const row = createElement(
      "tr",
      { className: explorer.isDimmed(id) ? "dimmed" : "", ariaCurrent: String(id === explorer.choice?.policy_id) },
      createElement(
        "td",
        {},
        createElement(
          "button",
          { type: "button", className: "borderless", name: id, ariaLabel: `Choose policy ${id}` },
          id,
        ),
      ),
      ...value.map((mean, index) =>
        createNumericCell(formatNumber(mean), createElement("small", {}, formatStderr(stderr?.[index]))),
      ),
      createNumericCell(fraction === undefined ? "–" : formatPercent(fraction)),
      createElement(
        "td",
        { className: "evidence" },
        describeSampling(point, explorer.front.solved) || "–",
        ...(point.confirmed
          ? []
          : [" ", createElement("span", { className: "unconfirmed" }, describeUnconfirmed(point))]),
      ),
      createElement("td", {}, createGlyph(getPointSet(point)), getPointSet(point).name),
    );
    if (hasOriginColumn) row.append(createElement("td", {}, explorer.describeOrigin(point)));
    row.addEventListener("click", () => explorer.pickPolicy(id));
    return row;
  }

  /** @param {number} targetIndex */
  function renderPage(targetIndex) {
    const lastPageIndex = Math.ceil(sortedPoints.length / PAGE_SIZE) - 1;
    const focusedPolicyId = body.contains(document.activeElement) ? document.activeElement?.getAttribute("name") : null;
    pageIndex = Math.max(0, Math.min(targetIndex, lastPageIndex));
    body.replaceChildren(...sortedPoints.slice(pageIndex * PAGE_SIZE, (pageIndex + 1) * PAGE_SIZE).map(createRow));
    if (focusedPolicyId) [...body.querySelectorAll("button")].find(({ name }) => name === focusedPolicyId)?.focus();
    rangeLabel.textContent = `${pageIndex * PAGE_SIZE + 1}–${pageIndex * PAGE_SIZE + body.rows.length} of ${sortedPoints.length.toLocaleString("en")}`;
    previousButton.disabled = pageIndex === 0;
    nextButton.disabled = pageIndex === lastPageIndex;
    refs.tools.hidden = lastPageIndex === 0;
  }

  explorer.on(["front"], sortPoints);
  explorer.on(["regions"], () => {
    weightFractions = new Map(explorer.regions.map(({ policy_id: id, share: fraction }) => [id, fraction]));
  });
  explorer.on(["front", "regions", "dimming"], () => renderPage(pageIndex));
  explorer.on(
    ["choice"],
    debounce(100, explorer.signal, () => {
      const rowIndex = sortedPoints.findIndex(({ policy_id: id }) => id === explorer.choice?.policy_id);
      renderPage(rowIndex < 0 ? pageIndex : Math.floor(rowIndex / PAGE_SIZE));
    }),
  );
  root.classList.add("full-width");
  refs.tools.append(rangeLabel, previousButton, nextButton);
  refs.content.className = "scroll";
  refs.content.append(createElement("table", { className: "policies" }, createElement("thead", {}, headerRow), body));
  return root;
}
