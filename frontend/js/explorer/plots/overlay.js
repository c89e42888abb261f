/** Marks drawn over a plot. Asking Plotly to move one would redraw all points at each move of a slider. */

import { createSvgElement } from "../../dom.js";

const POINTER_INSET = 12; // pixels from the edge

/** A column-major 4 x 4 matrix times a vector. @param {ArrayLike<number>} matrix @param {number[]} vector */
const transformVector = (matrix, vector) =>
  vector.map((_, row) => vector.reduce((sum, entry, column) => sum + matrix[4 * column + row] * entry, 0));

export class Overlay {
  #layer = createSvgElement("svg", { class: "overlay", "aria-hidden": "true" });
  #toPixels = (/** @type {number[]} */ point) => point;
  #size = [0, 0];
  #animationFrame = 0;
  #redrawMarks;

  /** @param {HTMLElement} container The plot's positioned parent. @param {AbortSignal} signal @param {() => unknown} redrawMarks Called when a 3-D camera has moved. */
  constructor(container, signal, redrawMarks) {
    this.#redrawMarks = redrawMarks;
    container.append(this.#layer);
    signal.addEventListener("abort", () => cancelAnimationFrame(this.#animationFrame));
  }

  /** Aligns the layer with the plot's axes. Plotly keeps `layout`'s ranges current as the user zooms. @param {any} plot */
  alignWithPlot(plot) {
    const { xaxis, yaxis, scene, margin } = plot.layout;
    const [width, height] = [plot.clientWidth - margin.l - margin.r, plot.clientHeight - margin.t - margin.b];
    this.#size = [width, height];
    this.#layer.setAttribute(
      "style",
      `left: ${margin.l}px; top: ${margin.t}px; width: ${width}px; height: ${height}px`,
    );
    cancelAnimationFrame(this.#animationFrame);
    if (scene) return this.#followCamera(plot);
    const [[left, right], [bottom, top]] = [xaxis.range, yaxis.range];
    this.#toPixels = ([x, y]) => [(width * (x - left)) / (right - left), (height * (top - y)) / (top - bottom)];
  }

  /** Plotly has no public projection, and no event for a camera that is easing or moved by touch. @param {any} plot */
  #followCamera(plot) {
    let previousMatrices = "";
    const updateProjection = () => {
      const scene = plot._fullLayout.scene?._scene;
      if (!scene?.glplot) return; // another kind of plot has replaced it, or the browser has no WebGL
      const { model, view, projection } = scene.glplot.cameraParams;
      this.#toPixels = (point) => {
        const scaled = [...point.map((entry, axis) => entry * scene.dataScale[axis]), 1];
        const [x, y, , w] = [model, view, projection].reduce(
          (vector, matrix) => transformVector(matrix, vector),
          scaled,
        );
        // w is negative behind the camera, where dividing by it would mirror the point into view.
        const depth = Math.max(w, 1e-6);
        return [(this.#size[0] * (1 + x / depth)) / 2, (this.#size[1] * (1 - y / depth)) / 2];
      };
      const matrices = `${model} ${view} ${projection}`;
      if (matrices !== previousMatrices) this.#redrawMarks();
      previousMatrices = matrices;
      this.#animationFrame = requestAnimationFrame(updateProjection);
    };
    updateProjection();
  }

  /** @param {number[][]} points @param {string} className A CSS class. */
  createLine(points, className) {
    return createSvgElement("polyline", { points: points.map(this.#toPixels).join(" "), class: className });
  }

  /** @param {number[]} point */
  createRing(point, radius = 11) {
    const [cx, cy] = this.#toPixels(point);
    return createSvgElement("circle", { cx, cy, r: radius });
  }

  /** A ring with its own dot, since subsampling may have omitted the point; or a pointer, if it is out of view. @param {number[]} point @param {boolean} confirmed */
  createChoiceMarks(point, confirmed) {
    const [cx, cy] = this.#toPixels(point);
    if (!this.#containsPixel([cx, cy])) return [this.#createPointer([cx, cy])];
    return [
      this.createRing(point),
      createSvgElement("circle", { cx, cy, r: 4, class: confirmed ? "dot" : "dot hollow" }),
    ];
  }

  /** A pointer to the nearest vertex if no vertex of the line is in view. @param {number[][]} points */
  createLinePointer(points) {
    const vertices = points.map(this.#toPixels);
    if (!vertices.length || vertices.some((vertex) => this.#containsPixel(vertex))) return [];
    const getDistance = (/** @type {number[]} */ [x, y]) => Math.hypot(x - this.#size[0] / 2, y - this.#size[1] / 2);
    return [this.#createPointer(vertices.reduce((a, b) => (getDistance(b) < getDistance(a) ? b : a)))];
  }

  /** @param {number[]} pixel */
  #containsPixel(pixel) {
    return pixel.every((offset, axis) => offset >= 0 && offset <= this.#size[axis]);
  }

  /** An arrowhead at the layer's edge. @param {number[]} target In pixels. */
  #createPointer(target) {
    const [x, y] = target.map((offset, axis) =>
      Math.max(POINTER_INSET, Math.min(offset, this.#size[axis] - POINTER_INSET)),
    );
    const degrees = (Math.atan2(target[1] - y, target[0] - x) * 180) / Math.PI;
    const transform = `translate(${x} ${y}) rotate(${degrees})`;
    return createSvgElement("polygon", { points: "10,0 -8,9 -3,0 -8,-9", class: "pointer", transform });
  }

  /** @param {Element[]} marks */
  setMarks(marks) {
    this.#layer.replaceChildren(...marks);
  }
}
