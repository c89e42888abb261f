/** Plays an episode of a policy, with its running return. */

import { postJson } from "../api.js";
import { cloneTemplate, createElement, createSvgElement, getErrorMessage } from "../dom.js";
import { formatVector } from "../format.js";
import { coalesceCalls } from "../scheduling.js";

const MIN_PLAYBACK_SECONDS = 2.5;
const MAX_PLAYBACK_SECONDS = 12;
const REPLAY_DELAY_SECONDS = 1.5;
const MAX_CACHED_ROLLOUTS = 24;
const LINE_STYLES = [
  ["ccs", "", "solid"],
  ["chosen", "6 3", "dashed"],
  ["pareto", "2 2", "dotted"],
  ["text", "8 3 2 3", "wavy"],
];

export class Player {
  /** @type {Rollout | null} */ rollout = null;
  /** Called when an episode has been loaded. */ onRolloutLoaded = () => {};
  #policyId = "";
  #seed = 0;
  /** @type {{step: number, weights: number[]}[]} */ #weightChanges = [];
  /** @type {Map<string, Rollout>} */ #rolloutCache = new Map();
  #position = 0; // in steps; exceeds #playableSteps during the replay delay
  #renderedStep = -1;
  #playableSteps = 0;
  #isPlaying = !matchMedia("(prefers-reduced-motion: reduce)").matches;
  #stepsPerSecond = 1;

  /** @param {string[]} names @param {AbortSignal} signal @param {boolean} isAverageReward Whether the running return is a reward per step. */
  constructor(names, signal, isAverageReward) {
    this.returnLabel = isAverageReward ? "Average reward" : "Return";
    this.names = names;
    const { root, refs } = cloneTemplate("player");
    this.root = root;
    this.refs = refs;
    refs.message.textContent = "Loading an episode…";
    refs.playPause.addEventListener("click", () => this.#setPlaying(!this.#isPlaying));
    refs.nextEpisode.addEventListener("click", () => this.loadPolicy(this.#policyId, this.#seed + 1));
    refs.position.addEventListener("input", () => {
      this.#setPlaying(false);
      this.#position = refs.position.valueAsNumber;
    });
    this.#setPlaying(this.#isPlaying);
    let lastTickTime = performance.now();
    const timer = setInterval(() => {
      this.#advancePlayback(Math.min(performance.now() - lastTickTime, 200) / 1000);
      lastTickTime = performance.now();
    }, 33);
    signal.addEventListener("abort", () => clearInterval(timer));
  }

  /** @param {string} policyId */
  loadPolicy(policyId, seed = this.#seed) {
    if (policyId === this.#policyId && seed === this.#seed && !this.#weightChanges.length) return;
    [this.#policyId, this.#seed, this.#weightChanges] = [policyId, seed, []];
    this.#loadRollout();
  }

  /** Conditions the network on `weights` from the displayed step onwards. @param {number[]} weights */
  changeWeights(weights) {
    const step = this.#position < this.#playableSteps ? Math.floor(this.#position) : 0;
    this.#position = step;
    this.#weightChanges = [
      ...this.#weightChanges.filter((change) => change.step < step).slice(-150),
      { step, weights },
    ];
    this.#loadRollout();
  }

  #loadRollout = coalesceCalls(async () => {
    const firstFrame = this.#weightChanges.at(-1)?.step ?? 0;
    const request = { seed: this.#seed, steering: this.#weightChanges, first_frame: firstFrame };
    const cacheKey = JSON.stringify([this.#policyId, request]);
    this.root.ariaBusy = "true";
    try {
      const rollout =
        this.#rolloutCache.get(cacheKey) ?? (await postJson(`/policies/${this.#policyId}/rollout`, request));
      this.#rolloutCache = new Map(
        [...this.#rolloutCache, /** @type {const} */ ([cacheKey, rollout])].slice(-MAX_CACHED_ROLLOUTS),
      );
      const earlierFrames = this.rollout?.frames.filter(({ step }) => step < firstFrame) ?? [];
      this.rollout = { ...rollout, frames: [...earlierFrames, ...rollout.frames] };
      const playableSteps = rollout.frames.at(-1)?.step ?? rollout.steps; // a continuing task has frames only for its first steps
      this.#playableSteps = playableSteps;
      const realTimeSeconds = playableSteps / rollout.steps_per_second;
      const seconds =
        playableSteps < rollout.steps
          ? realTimeSeconds
          : Math.min(MAX_PLAYBACK_SECONDS, Math.max(MIN_PLAYBACK_SECONDS, realTimeSeconds));
      if (firstFrame === 0)
        this.#stepsPerSecond = playableSteps / (request.steering.length ? Math.max(seconds, 8) : seconds);
      [this.#position, this.#renderedStep] = [firstFrame, -1];
      this.refs.position.max = String(playableSteps);
      const legend = [`${rollout.frames_note} ${this.returnLabel} so far: `, ...this.names.map(createLineLabel)];
      this.refs.message.replaceChildren(...(rollout.frames_note ? legend : []));
      this.onRolloutLoaded();
    } catch (error) {
      this.rollout = null;
      this.refs.image.hidden = true;
      this.refs.message.textContent = getErrorMessage(error);
    }
    this.root.ariaBusy = "false";
  });

  /** @param {boolean} isPlaying */
  #setPlaying(isPlaying) {
    this.#isPlaying = isPlaying;
    this.refs.playPause.textContent = isPlaying ? "Pause" : "Play";
  }

  /** @param {number} seconds */
  #advancePlayback(seconds) {
    const { rollout, refs } = this;
    if (!rollout || this.root.ariaBusy === "true") return;
    if (this.#isPlaying) this.#position += seconds * this.#stepsPerSecond;
    if (this.#position > this.#playableSteps + REPLAY_DELAY_SECONDS * this.#stepsPerSecond) this.#position = 0;
    const step = Math.min(Math.floor(this.#position), this.#playableSteps);
    if (step === this.#renderedStep) return;
    this.#renderedStep = step;
    const frame = rollout.frames.findLast((candidate) => candidate.step <= step);
    refs.image.hidden = !frame;
    refs.chart.toggleAttribute("hidden", Boolean(frame));
    if (!frame) refs.chart.replaceChildren(...createReturnLines(rollout.running_return, step));
    else if (refs.image.src !== frame.image) refs.image.src = frame.image;
    refs.position.value = String(step);
    refs.runningReturn.textContent = `Step ${step} of ${rollout.steps}. ${this.returnLabel} so far: ${formatVector(this.names, rollout.running_return[step])}`;
  }
}

/** One line per objective, each on its own scale. @param {number[][]} returns @param {number} step */
function createReturnLines(returns, step) {
  return returns[0].map((_, index) => {
    const series = returns.map((row) => row[index]);
    const [low, high] = [Math.min(...series), Math.max(...series)];
    const points = series
      .slice(0, step + 1)
      .map((y, x) => `${2 + (96 * x) / (series.length - 1)},${58 - (34 * (y - low)) / (high - low || 1)}`);
    const [color, dashes] = LINE_STYLES[index % LINE_STYLES.length];
    return createSvgElement("polyline", {
      points: points.join(" "),
      stroke: `var(--${color})`,
      "stroke-dasharray": dashes,
    });
  });
}

/** An objective's name, underlined like its line. @param {string} name @param {number} index */
function createLineLabel(name, index) {
  const [color, , style] = LINE_STYLES[index % LINE_STYLES.length];
  const label = createElement("span", {}, name);
  label.style.textDecoration = `underline ${style} 2px var(--${color})`;
  return label;
}
