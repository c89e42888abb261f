/** The user's zoom on a 2-D plot. The page holds it, not Plotly, because the points to draw depend on it. */

import { createButton } from "../../dom.js";
import { onPolicyClick } from "../../plotting.js";

const DOUBLE_CLICK_MS = 350; // just above Plotly's doubleClickDelay

export class Zoom {
  /** @type {number[][] | null} The x and y ranges; null while the whole front is shown. */ ranges = null;
  resetButton = createButton("Show all", () => this.#setRanges(null));
  #redraw;
  #drawnWidth = 0;
  #clickTimer = 0;
  #isDoubleClick = false;

  /** @param {() => unknown} redraw Called when the visible region or the plot's width has changed. */
  constructor(redraw) {
    this.#redraw = redraw;
    this.clear();
  }

  clear() {
    clearTimeout(this.#clickTimer);
    this.ranges = null;
    this.resetButton.hidden = true;
  }

  /** @param {number[][] | null} ranges */
  #setRanges(ranges) {
    clearTimeout(this.#clickTimer);
    this.ranges = ranges;
    this.resetButton.hidden = !ranges;
    this.#redraw();
  }

  /** Call after each draw. @param {any} plot @param {(id: string) => unknown} onPick Called with a clicked point's policy id. */
  observe(plot, onPick) {
    // A double click resets the zoom, and neither of its clicks may choose the point under it.
    plot.onpointerdown = () => {
      this.#isDoubleClick = false;
    };
    plot.removeAllListeners("plotly_doubleclick");
    plot.on("plotly_doubleclick", () => {
      this.#isDoubleClick = true;
    });
    onPolicyClick(plot, (id) => {
      if (this.#isDoubleClick) return;
      if (this.ranges) this.#clickTimer = setTimeout(() => onPick(id), DOUBLE_CLICK_MS);
      else onPick(id);
    });
    this.#drawnWidth = plot.clientWidth;
    plot.removeAllListeners("plotly_relayout");
    plot.on("plotly_relayout", (/** @type {object} */ changes) => {
      const keys = Object.keys(changes).join(" ");
      if (/[xy]axis\.autorange/.test(keys)) this.#setRanges(null);
      else if (/[xy]axis\.range/.test(keys))
        this.#setRanges([[...plot.layout.xaxis.range], [...plot.layout.yaxis.range]]);
      else if (plot.clientWidth !== this.#drawnWidth) this.#redraw();
    });
  }
}

/** Axis attributes under which `range` replaces any range that Plotly remembers from the user. @param {number[]} range */
export const forceRange = (range) => ({ range: [...range], autorange: false, uirevision: Math.random() });
