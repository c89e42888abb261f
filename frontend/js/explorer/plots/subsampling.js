/** Subsamples a front on a pixel grid, to a number of markers that SVG can render. */

/** Up to this many visible points are all drawn, with error bars. */
export const MAX_DETAILED_POINTS = 1500;
const MAX_MARKERS = 4000;
const MIN_CELL_PIXELS = 2;
const CELL_GROWTH = 1.25;

/** @param {number} value @param {number[] | undefined} range Undefined for an axis that is not zoomed. */
export const isInRange = (value, range) => !range || (value >= Math.min(...range) && value <= Math.max(...range));

/** The points with the minimum and the maximum of each column. @param {Point[]} points @param {number[]} columns */
export function findExtremes(points, columns) {
  if (!points.length) return [];
  return columns.flatMap((column) =>
    [-1, 1].map((sign) => points.reduce((a, b) => (sign * b.value[column] > sign * a.value[column] ? b : a))),
  );
}

/**
 * The best point of each cell of a square grid, which preserves the front's outline.
 * @param {Point[]} points @param {(point: Point, axis: number) => number} toPixel Increases towards better values. @param {number} cellPixels
 */
function pickOnePerCell(points, toPixel, cellPixels) {
  /** @type {Map<number, {point: Point, score: number}>} */
  const cells = new Map();
  for (const point of points) {
    const [x, y] = [toPixel(point, 0), toPixel(point, 1)];
    const key = Math.floor(x / cellPixels) * 2 ** 16 + Math.floor(y / cellPixels);
    if (x + y > (cells.get(key)?.score ?? -Infinity)) cells.set(key, { point, score: x + y });
  }
  return [...cells.values()].map(({ point }) => point);
}

/**
 * Subsamples each group separately, so that a dense group never removes the points of a sparse one.
 * Every omitted point within `ranges` shares a grid cell with a point of its group that is kept.
 * @template {{points: Point[]}} G
 * @param {Front} front @param {G[]} groups @param {number[]} columns The x and y objectives. @param {number[][]} ranges The x and y ranges. @param {HTMLElement} plot
 * @returns {{groups: G[], isSubsampled: boolean, markerSize: number, note: string}}
 */
export function subsampleGroups(front, groups, columns, ranges, plot) {
  const countPoints = (/** @type {G[]} */ groupList) => groupList.reduce((sum, { points }) => sum + points.length, 0);
  if (countPoints(groups) <= MAX_DETAILED_POINTS)
    return { groups, isSubsampled: false, markerSize: countPoints(groups) > 150 ? 6 : 10, note: "" };

  const isVisible = (/** @type {Point} */ { value }) =>
    isInRange(value[columns[0]], ranges[0]) && isInRange(value[columns[1]], ranges[1]);
  const visibleGroups = groups.map((group) => ({ ...group, points: group.points.filter(isVisible) }));
  const visibleCount = countPoints(visibleGroups);
  if (visibleCount <= MAX_DETAILED_POINTS)
    return { groups: visibleGroups, isSubsampled: false, markerSize: 6, note: "" };

  const sizes = [plot.clientWidth, plot.clientHeight];
  const scales = columns.map((column, axis) => {
    const sign = front.objectives[column].direction === "min" ? -1 : 1;
    return (sign * sizes[axis]) / Math.abs(ranges[axis][1] - ranges[axis][0]);
  });
  /** @param {Point} point @param {number} axis */
  const toPixel = ({ value }, axis) => scales[axis] * (value[columns[axis]] - ranges[axis][0]);
  for (let cellPixels = MIN_CELL_PIXELS; ; cellPixels *= CELL_GROWTH) {
    const cells = visibleGroups.map(({ points }) => pickOnePerCell(points, toPixel, cellPixels));
    if (cells.flat().length > MAX_MARKERS && cellPixels < Math.max(...sizes)) continue;
    const subsampledGroups = visibleGroups.map((group, index) => ({
      ...group,
      points: [...new Set([...cells[index], ...findExtremes(group.points, columns)])],
    }));
    const countText = `${countPoints(subsampledGroups).toLocaleString("en")} of the ${visibleCount.toLocaleString("en")} points in view`;
    const note = `Points that overlap are drawn once: ${countText}. Drag a box to zoom in for more.`;
    return {
      groups: subsampledGroups,
      isSubsampled: true,
      markerSize: 5,
      note: countPoints(subsampledGroups) < visibleCount ? note : "",
    };
  }
}
