/** The explorer's state. Views change it through `updateSettings` and `pickPolicy`, and subscribe through `on`. */

import { getFront, getJson, postJson } from "../api.js";
import { getErrorMessage } from "../dom.js";
import { formatNumber } from "../format.js";
import { coalesceCalls, debounce } from "../scheduling.js";
import { showToast } from "../toast.js";
import { parseSettings, writeSettingsToUrl } from "./url-state.js";
import { buildPreference, convertUtilityToSettings } from "./utility-kinds.js";

/** @typedef {"run" | "front" | "settings" | "choice" | "explanation" | "dimming" | "regions" | "example" | "theme"} Topic */

const MAX_POINTS_FOR_EAGER_EXPLANATION = 5000; // above this, /explain is debounced, since it would delay the next /select
const DISPLAY_SETTINGS = ["view", "axes", "slider"];

export class Explorer {
  /** @type {Choice | null} */ choice = null;
  /** @type {Explanation | null} */ explanation = null;
  /** @type {Region[]} */ regions = [];
  /** @type {Set<string> | null} Policies that satisfy the constraints; null without constraints. */ feasibleIds = null;
  /** @type {Set<string> | null} The guide's solution set, while it is open. */ solutionSetIds = null;
  /** @type {Map<string, Point>} */ points = new Map();
  /** @type {number[]} */ minValues = [];
  /** @type {number[]} */ maxValues = [];
  /** @type {number[]} */ worstValues = [];
  /** @type {number[]} */ bestValues = [];
  /** @type {unknown} The first observation of a rollout, for the snippet. */ exampleObservation = null;
  /** Why the preference cannot be used. */ preferenceError = "";
  /** Returns the error of a field whose text could not be applied, or "". The preference panel replaces it. */
  getInputError = () => "";
  #preferenceVersion = 0; // incremented at each change that can alter the choice
  #selectedVersion = -1; // the #preferenceVersion that `choice` and `preferenceError` belong to
  #pickCount = 0;
  /** @type {Promise<void> | null} */ #pendingPick = null;
  #events = new EventTarget();
  #loadExplanationDebounced;

  /** @param {Run} run @param {Front} front @param {URLSearchParams} query @param {AbortSignal} signal @param {Study} [study] If given, `front` is the study's merged front, and `run` is any of its runs. */
  constructor(run, front, query, signal, study) {
    this.study = study;
    this.run = run;
    this.front = front;
    this.signal = signal;
    this.runPath = /** @type {const} */ (`/runs/${run.id}`);
    /** @type {FrontPath} */
    this.path = study ? `/studies/${study.id}` : this.runPath;
    this.names = front.objectives.map(({ name }) => name);
    this.settings = parseSettings(query, front);
    const saveSettings = debounce(200, signal, () =>
      writeSettingsToUrl(
        this.path + (study ? "/merged" : run.algorithm === "voting" ? "/front" : ""),
        this.settings,
        this.front,
      ),
    );
    this.on(["settings"], saveSettings);
    this.#loadExplanationDebounced = debounce(120, signal, () => this.#loadExplanation());
    addEventListener("themechange", () => this.emit("theme"), { signal });
  }

  /** @param {Topic[]} topics @param {() => unknown} listener */
  on(topics, listener) {
    for (const topic of topics) this.#events.addEventListener(topic, listener, { signal: this.signal });
  }

  /** @param {Topic} topic */
  emit(topic) {
    this.#events.dispatchEvent(new Event(topic));
  }

  /** Never resolves once `signal` has been aborted. @param {Topic} topic @returns {Promise<unknown>} */
  #waitForEvent(topic) {
    return new Promise((resolve) => this.#events.addEventListener(topic, resolve, { once: true, signal: this.signal }));
  }

  get preference() {
    return buildPreference(this.settings);
  }

  get isAverageReward() {
    return this.front.measure === "average";
  }

  /** False for a row of an imported front. @param {Choice | null | undefined} choice */
  isRunnable(choice) {
    const ids = choice?.mixture?.map((component) => component.policy_id) ?? [choice?.policy_id ?? ""];
    return ids.every((id) => this.points.get(id)?.runnable ?? Boolean(choice && !this.run.origin));
  }

  /** @param {string | undefined} policyId */
  getPolicyRun(policyId) {
    const runId = this.points.get(policyId ?? "")?.run_id;
    return this.study?.runs.find(({ id }) => id === runId) ?? this.run;
  }

  /** A point's run, labels or training weights; "" if it has none that distinguish it. @param {Point} point */
  describeOrigin(point) {
    const { algorithm, seed, name } = this.getPolicyRun(point.policy_id);
    if (!point.runnable) {
      const labels = Object.entries(point.labels)
        .slice(0, 3)
        .map(([label, text]) => `${label} ${text.slice(0, 30)}`);
      return [...(this.study ? [name] : []), ...labels].join(", ");
    }
    const weights = point.trained_for ? [`trained for ${point.trained_for.map(formatNumber).join(" : ")}`] : [];
    return [...(this.study ? [algorithm, `seed ${seed}`] : []), ...weights, ...(point.title ? [point.title] : [])].join(
      ", ",
    );
  }

  /** Whether a policy is infeasible or outside the guide's solution set. @param {string} id */
  isDimmed(id) {
    return this.feasibleIds?.has(id) === false || this.solutionSetIds?.has(id) === false;
  }

  /** Maps the objective's worst value to 0 and its best to 1. @param {number} value @param {number} column */
  normaliseValue(value, column) {
    const valueRange = this.bestValues[column] - this.worstValues[column];
    return valueRange ? (value - this.worstValues[column]) / valueRange : 0.5;
  }

  /** @param {Front} front */
  setFront(front) {
    this.front = front;
    this.points = new Map(front.points.map((point) => [point.policy_id, point]));
    this.minValues = this.names.map((_, index) =>
      front.points.reduce((min, { value }) => Math.min(min, value[index]), Infinity),
    );
    this.maxValues = this.names.map((_, index) =>
      front.points.reduce((max, { value }) => Math.max(max, value[index]), -Infinity),
    );
    const maximisedMask = front.objectives.map(({ direction }) => direction === "max");
    this.bestValues = maximisedMask.map((isMaximised, index) => (isMaximised ? this.maxValues : this.minValues)[index]);
    this.worstValues = maximisedMask.map(
      (isMaximised, index) => (isMaximised ? this.minValues : this.maxValues)[index],
    );
    this.emit("front");
    this.#loadChoice();
    this.#loadFeasibleIds();
    this.#loadRegions();
  }

  /** @param {unknown} observation */
  setExampleObservation(observation) {
    this.exampleObservation = observation ?? null;
    this.emit("example");
  }

  reloadFront = coalesceCalls(async () => this.setFront(await getFront(this.path)));

  /** @param {Partial<ExplorerSettings>} changes */
  updateSettings(changes) {
    const previousSettings = this.settings;
    const preferenceChanged = Object.keys(changes).some((key) => !DISPLAY_SETTINGS.includes(key));
    this.settings = { ...previousSettings, ...(preferenceChanged && { picked: null }), ...changes };
    if (preferenceChanged) {
      this.#preferenceVersion += 1;
      this.#loadChoice();
    } else this.#loadExplanation();
    if (this.settings.constraints !== previousSettings.constraints) this.#loadFeasibleIds();
    if (this.settings.normalised !== previousSettings.normalised) this.#loadRegions();
    this.emit("settings");
  }

  /** Chooses a policy, and sets a preference that would choose it if there is one. @param {string} id */
  pickPolicy(id) {
    const pendingPick = this.#applyPick(id).finally(() => {
      if (this.#pendingPick === pendingPick) this.#pendingPick = null;
    });
    this.#pendingPick = pendingPick;
    return pendingPick;
  }

  /** @param {string} id */
  async #applyPick(id) {
    const version = this.#preferenceVersion;
    const pickNumber = ++this.#pickCount;
    if (this.points.get(id)?.pareto === false || this.feasibleIds?.has(id) === false)
      return this.updateSettings({ picked: id });
    try {
      const utility = await getJson(`${this.path}/policies/${id}/utility?normalised=${this.settings.normalised}`);
      const isSuperseded = version !== this.#preferenceVersion || pickNumber !== this.#pickCount;
      if (!isSuperseded) this.updateSettings({ ...convertUtilityToSettings(utility), criterion: "ser", picked: id });
    } catch (error) {
      showToast(getErrorMessage(error));
    }
  }

  /**
   * Waits until the page shows the answer to all committed input, and returns what it shows.
   * Throws if a field or the preference is invalid, since `choice` then answers earlier input.
   * @returns {Promise<Decision>}
   */
  async resolveDecision() {
    if (this.preferenceError) this.updateSettings({ picked: this.settings.picked }); // retries: the cause may have been a network error
    while (this.#pendingPick || this.#selectedVersion !== this.#preferenceVersion)
      await (this.#pendingPick ?? this.#waitForEvent("choice"));
    const error = this.getInputError() || this.preferenceError;
    if (error || !this.choice) throw new Error(`Correct your preference first. ${error}`);
    return { choice: this.choice, preference: this.preference };
  }

  /** The fields of `settings.picked` that replace those of the preference's own choice. @returns {Promise<Choice | null>} */
  async #getPickedChoice() {
    const { picked } = this.settings;
    if (!picked) return null;
    /** @type {Omit<Choice, "policy_id"> | null | undefined} */
    const policy =
      picked.startsWith("mix-") && !this.run.origin
        ? await getJson(`/policies/${encodeURIComponent(picked)}`).catch(() => null)
        : this.points.get(picked);
    if (!policy) return null;
    const { value, labels, mixture, confirmed, unconfirmed_reason } = policy;
    return { policy_id: picked, value, labels, mixture, confirmed, unconfirmed_reason };
  }

  #loadChoice = coalesceCalls(async () => {
    const version = this.#preferenceVersion;
    try {
      const [selection, picked] = await Promise.all([
        postJson(`${this.path}/select`, { ...this.preference, nearest: true }),
        this.#getPickedChoice(),
      ]);
      const overridesPreference = picked !== null && picked.policy_id !== selection.policy_id;
      this.choice = overridesPreference ? { ...selection, ...picked, overridesPreference } : selection;
      this.preferenceError = "";
      if (this.points.size > MAX_POINTS_FOR_EAGER_EXPLANATION) this.#loadExplanationDebounced();
      else this.#loadExplanation();
    } catch (error) {
      this.preferenceError = getErrorMessage(error);
    }
    this.#selectedVersion = version;
    this.emit("choice");
  });

  #loadExplanation = coalesceCalls(async () => {
    if (!this.choice) return;
    const { slider, axes } = this.settings;
    const request = {
      ...this.preference,
      policy_id: this.choice.policy_id,
      slider,
      axes: /** @type {[number, number]} */ (axes.slice(0, 2)),
    };
    this.explanation = await postJson(`${this.path}/explain`, request).catch(() => null); // #loadChoice reports the cause
    this.emit("explanation");
  });

  #loadFeasibleIds = coalesceCalls(async () => {
    const { constraints } = this.settings;
    if (!constraints.length && !this.feasibleIds) return;
    const response = constraints.length
      ? await postJson(`${this.path}/feasible`, { constraints }).catch(() => null)
      : null;
    this.feasibleIds = response && new Set(response.items);
    this.emit("dimming");
  });

  #loadRegions = coalesceCalls(async () => {
    const response = await getJson(`${this.path}/regions?normalised=${this.settings.normalised}`).catch(() => null);
    this.regions = response?.items ?? [];
    this.emit("regions");
  });
}
