/** The legend and the notes below the plot of the front. */

import { createElement } from "../dom.js";
import { summariseUnconfirmed } from "../evidence.js";
import { createTerm } from "../glossary.js";
import { createGlyph, getPointSet, POINT_SETS } from "./point-sets.js";

/** @param {Explorer} explorer @param {TemplateRefs} refs Of the `front` template. @param {string} note From the current view. @param {boolean} isBrushing */
export function renderLegend(explorer, refs, note, isBrushing) {
  const { points } = explorer.front;
  const entries = POINT_SETS.toReversed().flatMap((pointSet) => {
    const pointCount = points.filter((point) => getPointSet(point) === pointSet).length;
    return pointCount
      ? [
          createElement(
            "span",
            {},
            createGlyph(pointSet),
            createTerm(pointSet.key, pointSet.name),
            ` ${pointCount.toLocaleString("en")}`,
          ),
        ]
      : [];
  });
  entries.push(createElement("span", {}, createGlyph({ key: "chosen", glyph: "◯" }), "Chosen"));
  if (explorer.settings.view === "2d")
    entries.push(
      createElement("span", {}, createGlyph({ key: "chosen", glyph: "┄" }), createTerm("indifference", "Equally good")),
    );
  refs.unconfirmed.textContent = summariseUnconfirmed(points);
  if (refs.unconfirmed.textContent)
    entries.push(
      createElement(
        "span",
        {},
        createGlyph({ key: "ccs", glyph: "○" }),
        createTerm("unconfirmed", "Hollow: unconfirmed"),
      ),
    );
  refs.legend.replaceChildren(...entries);
  const discountText =
    (explorer.front.gamma ?? 1) < 1 ? [", placed by its ", createTerm("discounted", "discounted return")] : [];
  const measureText = explorer.isAverageReward ? [", placed by its average reward per step"] : discountText;
  const introText = isBrushing
    ? ["Drag a box around what is acceptable."]
    : points.every(({ runnable }) => runnable)
      ? ["Every point is a ", createTerm("policy", "policy"), " that you can run", ...measureText, "."]
      : ["Imported points have values, but no policy to run."];
  const { total, metrics } = explorer.front;
  const sampleNote =
    total > points.length
      ? `The page shows ${points.length.toLocaleString("en")} of ${total.toLocaleString("en")} points; choosing considers them all.`
      : "";
  const approximationNote = metrics.ccs_exact ? "" : "Only the winners of sampled weights are marked as best for some.";
  refs.note.replaceChildren(...introText, ["", note, sampleNote, approximationNote].join(" "));
}
