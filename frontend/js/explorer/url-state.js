/** The explorer's settings in the URL, so that a link reproduces the choice. */

import { UTILITY_KINDS } from "./utility-kinds.js";

/** @param {Front} front @returns {ExplorerSettings} */
export function createDefaultSettings({ objectives, points }) {
  const objectiveCount = objectives.length;
  return {
    kind: "linear",
    weights: objectives.map(() => 1 / objectiveCount),
    normalised: true,
    reference: null,
    order: null,
    thresholds: {},
    formula: objectives.map(({ variable }) => variable).join(" + "),
    constraints: [],
    mixtures: false,
    criterion: "ser",
    picked: null,
    view: objectiveCount > 3 ? "parallel" : objectiveCount === 3 && points.length <= 200 ? "3d" : "2d",
    axes: [0, 1, 2].slice(0, objectiveCount),
    slider: 0,
  };
}

/** Invalid values, as in a truncated or edited URL, keep their defaults. @param {URLSearchParams} query @param {Front} front */
export function parseSettings(query, front) {
  /** @type {Record<string, any>} */
  const settings = createDefaultSettings(front);
  const objectiveCount = front.objectives.length;
  const names = front.objectives.map(({ name }) => name);
  const isColumn = (/** @type {any} */ value) => Number.isInteger(value) && value >= 0 && value < objectiveCount;
  const isVector = (/** @type {any} */ value) => value.length === objectiveCount && value.every(Number.isFinite);
  /** @type {Record<string, (value: any) => boolean>} */
  const validators = {
    kind: (value) => Object.hasOwn(UTILITY_KINDS, value),
    weights: isVector,
    reference: isVector,
    order: (value) => value.length === objectiveCount && names.every((name) => value.includes(name)),
    constraints: (value) => value.every((/** @type {Constraint} */ limit) => names.includes(limit.objective)),
    picked: (value) => typeof value === "string",
    view: (value) => ["2d", "parallel"].includes(value) || (value === "3d" && objectiveCount > 2),
    axes: (value) => value.length === settings.axes.length && value.every(isColumn),
    slider: isColumn,
  };
  for (const [key, text] of query) {
    try {
      const value = JSON.parse(text);
      const hasSameType = value !== null && typeof value === typeof settings[key];
      if (Object.hasOwn(validators, key) ? validators[key](value) : hasSameType) settings[key] = value;
    } catch {
      // keep the default
    }
  }
  return /** @type {ExplorerSettings} */ (settings);
}

/** @param {string} path @param {ExplorerSettings} settings @param {Front} front */
export function writeSettingsToUrl(path, settings, front) {
  /** @type {Record<string, unknown>} */
  const defaults = { ...createDefaultSettings(front) };
  const changedEntries = Object.entries(settings)
    .map(([key, value]) => [key, JSON.stringify(value)])
    .filter(([key, text]) => text !== JSON.stringify(defaults[key]));
  history.replaceState(null, "", `#${path}${changedEntries.length ? `?${new URLSearchParams(changedEntries)}` : ""}`);
}
