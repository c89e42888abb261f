/** The weight simplex partitioned by optimal policy: a strip for two objectives, a triangle for three, bars beyond. */

import { createSvgElement } from "../dom.js";
import { describeValue } from "../evidence.js";
import { formatPercent } from "../format.js";
import { debounce } from "../scheduling.js";
import { createPanel } from "./panel.js";

const [WIDTH, HEIGHT] = [520, 280];
const TRIANGLE = [
  [125, 255],
  [395, 255],
  [260, 22],
];
const STRIP = { left: 20, width: 480, top: 70, height: 110 };
const MAX_SHAPES = 1000;
const MAX_BARS = 12;

/** @param {number[]} weights */
const projectToTriangle = (weights) =>
  [0, 1].map((axis) => weights.reduce((sum, weight, index) => sum + weight * TRIANGLE[index][axis], 0));
/** @param {number[]} weights */
const projectToStrip = (weights) => STRIP.left + STRIP.width * weights[0];
/** @param {number} x @param {number} y @param {string} anchor @param {string} content */
const createText = (x, y, anchor, content) => createSvgElement("text", { x, y, "text-anchor": anchor }, content);

/** @param {Explorer} explorer */
export function createRegionsPanel(explorer) {
  const { root, refs } = createPanel("Which weights pick which policy");
  const { names } = explorer;
  const diagram = createSvgElement("svg", {
    class: "weight-regions",
    viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
    role: "img",
    "aria-label": "Weights by winning policy",
  });
  const weightMarker = createSvgElement("circle", { r: 6 });
  refs.content.append(diagram);

  /** @param {Region} region @param {number} index */
  function createRegionShapes({ policy_id: id, share: fraction, vertices }, index) {
    const point = explorer.points.get(id);
    const title = createSvgElement(
      "title",
      {},
      `${formatPercent(fraction)} of weights: ${point ? describeValue(names, point) : id}`,
    );
    const attributes = { "data-policy": id, "fill-opacity": [0.3, 0.6, 0.45, 0.75][index % 4] };
    if (!vertices) {
      const width = (400 * fraction) / Math.max(...getLargestRegions(1).map((region) => region.share));
      return [
        createSvgElement("rect", { ...attributes, x: 60, y: 23 * index, width, height: 20 }, title),
        createText(52, 23 * index + 15, "end", formatPercent(fraction)),
      ];
    }
    if (names.length === 3)
      return [createSvgElement("polygon", { ...attributes, points: vertices.map(projectToTriangle).join(" ") }, title)];
    const [x, width] = [projectToStrip(vertices[0]), STRIP.width * fraction];
    const label = width > 34 ? [createText(x + width / 2, STRIP.top - 8, "middle", formatPercent(fraction))] : [];
    return [createSvgElement("rect", { ...attributes, x, width, y: STRIP.top, height: STRIP.height }, title), ...label];
  }

  /** @param {number} count */
  function getLargestRegions(count) {
    return explorer.regions.toSorted((a, b) => b.share - a.share).slice(0, count);
  }

  function createCaptions() {
    const captionY = STRIP.top + STRIP.height + 20;
    if (names.length === 2)
      return [
        createText(20, captionY, "start", `← only ${names[1]}`),
        createText(500, captionY, "end", `only ${names[0]} →`),
      ];
    if (names.length > 3) return [];
    return [
      createText(125, 272, "middle", `only ${names[0]}`),
      createText(395, 272, "middle", `only ${names[1]}`),
      createText(260, 14, "middle", `only ${names[2]}`),
    ];
  }

  function renderRegions() {
    const { regions, settings } = explorer;
    const drawnRegions =
      names.length > 3
        ? getLargestRegions(MAX_BARS)
        : regions.length > MAX_SHAPES
          ? getLargestRegions(MAX_SHAPES)
          : regions;
    diagram.replaceChildren(...drawnRegions.flatMap(createRegionShapes), ...createCaptions(), weightMarker);
    const truncationNote =
      drawnRegions.length < regions.length ? ` These are the largest ${drawnRegions.length} of ${regions.length}.` : "";
    const description =
      names.length > 3
        ? "Each bar is a policy's share of all weights"
        : "Each area is one policy's weights, and the dot is yours";
    refs.hint.textContent = `${description}, for a weighted sum of ${settings.normalised ? "normalised" : "raw"} objectives. Click to choose.${truncationNote}`;
    renderChoice();
  }

  function renderChoice() {
    const { weights, kind } = explorer.settings;
    const [cx, cy] =
      names.length === 3 ? projectToTriangle(weights) : [projectToStrip(weights), STRIP.top + STRIP.height / 2];
    weightMarker.setAttribute("transform", `translate(${cx} ${cy})`);
    weightMarker.toggleAttribute("hidden", names.length > 3 || kind !== "linear");
    diagram.querySelector(".current")?.classList.remove("current");
    diagram.querySelector(`[data-policy="${CSS.escape(explorer.choice?.policy_id ?? "")}"]`)?.classList.add("current");
  }

  diagram.addEventListener("click", (event) => {
    const id = /** @type {Element} */ (event.target).getAttribute("data-policy");
    if (id) explorer.pickPolicy(id);
  });
  explorer.on(["regions"], renderRegions);
  explorer.on(["choice"], debounce(80, explorer.signal, renderChoice));
  return root;
}
