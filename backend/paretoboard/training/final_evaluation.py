"""The final evaluation, on held-out seeds: selecting the best of many noisy means biases those means."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from paretoboard.analysis.standard_errors import compute_correlated_stderr
from paretoboard.environments.probing import PROBE_SECONDS, PROBE_STEPS, Actor, probe_dependence
from paretoboard.environments.sampling import ChainVectorEnv, NewCopyVectorEnv
from paretoboard.environments.vector_env import VectorEnv, draw_held_out_seeds
from paretoboard.policies.agent import EpisodeActor
from paretoboard.training.archive import ArchiveEntry, stack_values
from paretoboard.training.assessment import MIN_EPISODES, PooledStatistics, assess_evaluation
from paretoboard.training.evaluation import Evaluation, Evaluator

RARE_EVENT_EPISODES = 1_000  # before a small standard error is trusted: a rare event may not have occurred yet
MAX_EPISODES = 40_000
MAX_ROUND_STEPS = 50_000  # an interrupted round is lost. Scaled up for tabular MDPs, which need large batches
TARGET_PRECISION = 0.0025  # the target standard error, as a fraction of each objective's magnitude
PROBE_FRACTION = 0.1  # of the budget
PROBED_POLICY_COUNT = 4
REFUTATION_EPISODES = 200  # of each policy of a plugin that is declared deterministic, within PROBE_STEPS in all


def count_affordable_policies(steps: float, episode_length: float, is_stochastic: bool) -> int:
    """How many policies `steps` evaluate well: on a stochastic task, about as many as each gets episodes."""
    episode_count = steps / episode_length
    return int(min(episode_count / MIN_EPISODES, math.sqrt(episode_count) if is_stochastic else math.inf))


class FinalEvaluation:
    """Spends `max_steps` before `deadline`, in one or more calls of `evaluate`."""

    def __init__(
        self,
        evaluator: Evaluator,
        rng: np.random.Generator,
        max_steps: int,
        deadline: float,
        on_step: Callable[[], bool],
        confirmed: Sequence[ArchiveEntry] = (),
    ) -> None:
        """The episodes of entries that are `confirmed` already count towards the pooled statistics."""
        self.evaluator = evaluator
        self.task = evaluator.task
        self.steps_left = max_steps
        self._rng = rng
        self._deadline = deadline
        self._on_step = on_step
        self._held_out_evaluations = [entry.evaluation for entry in confirmed]
        self._has_probed = False

    def evaluate(
        self, required: Sequence[ArchiveEntry], candidates: Sequence[ArchiveEntry] = (), budget_fraction: float = 1.0
    ) -> list[ArchiveEntry]:
        """Replaces the evaluations of all `required`, and of as many `candidates`, in order, as can be evaluated well.

        Returns the entries that it has evaluated. None is dropped for its held-out result, which would bias the rest.
        If it refutes a declared determinism, it returns none, and the caller must select its candidates again.
        """
        entries = [*required, *candidates]
        if not entries:
            return []
        was_exact = self.evaluator.is_exact
        self._probe_dependence(entries)
        if was_exact:
            return self._evaluate_exactly(entries) if self.evaluator.is_exact else []
        start_steps = self.evaluator.steps
        steps = int(self.steps_left * budget_fraction)
        if self.task.evaluation_steps is None:
            steps = max(steps, MIN_EPISODES * int(sum(map(self._estimate_episode_length, required))))
        deadline = time.monotonic() + budget_fraction * (self._deadline - time.monotonic())
        select_affordable = partial(self._select_affordable, entries, len(required), steps)
        env_indices: dict[ArchiveEntry, np.ndarray] = {}
        if self.task.dependence.on_history or (self.task.dependence.on_copy and self.task.instances):
            results, env_indices = self._sample_chains(select_affordable(), steps, deadline)
        else:
            envs = NewCopyVectorEnv(self.task, NewCopyVectorEnv.max_num_envs) if self.task.dependence.on_copy else None
            results = self._sample_episodes(select_affordable, steps, deadline, envs)
        self.steps_left -= self.evaluator.steps - start_steps
        self._held_out_evaluations += results.values()
        pooled = PooledStatistics.from_evaluations(self._held_out_evaluations)
        evaluated = []
        for entry, result in results.items():
            if (
                entry.is_permanent
                or entry.is_outdated
                or result.episode_count >= min(entry.evaluation.episode_count, MIN_EPISODES)
            ):
                result = replace(result, expected=entry.evaluation.expected)
                entry.evaluation = assess_evaluation(result, self.task, pooled, env_indices.get(entry))
                evaluated.append(entry)
        return evaluated

    def evaluate_required(self, entries: Sequence[ArchiveEntry]) -> list[ArchiveEntry]:
        """All of them, by sampling if the first attempt refutes a declared determinism."""
        was_exact = self.evaluator.is_exact
        evaluated = self.evaluate(entries)
        return self.evaluate(entries) if was_exact and not self.evaluator.is_exact else evaluated

    def _probe_dependence(self, entries: list[ArchiveEntry]) -> None:
        """Again with the finalists: their actions may reach state that the first probe's fixed actions did not."""
        if self._has_probed or not self.task.needs_probing:
            return
        self._has_probed = True
        steps = min(int(PROBE_FRACTION * self.steps_left), 5 * PROBE_STEPS)
        if steps < 4 * self._estimate_episode_length(entries[0]):  # too few for one comparison
            return

        def make_actor(entry: ArchiveEntry) -> Actor:
            return partial(EpisodeActor(entry.checkpoint.agent).select_action, conditioning=entry.conditioning)

        seconds = min(PROBE_SECONDS, PROBE_FRACTION * (self._deadline - time.monotonic()))
        actors = [partial(make_actor, entry) for entry in entries[:PROBED_POLICY_COUNT]]
        self.evaluator.steps += probe_dependence(self.task, actors, steps, seconds, self._on_step)
        self.steps_left -= steps  # not the steps taken, which depend on the clock

    def _evaluate_exactly(self, entries: list[ArchiveEntry]) -> list[ArchiveEntry]:
        """Each must repeat its earlier episode. A plugin's declaration is tested on more seeds."""
        lengths = np.cumsum([self._estimate_episode_length(entry) for entry in entries])
        episode_count = 1
        if self.task.needs_probing:
            affordable = min(PROBE_STEPS, self.steps_left) / lengths[-1]
            episode_count = int(np.clip(affordable, 1 if self.task.evaluation_steps else 2, REFUTATION_EPISODES))
        if self.task.evaluation_steps:
            entries = entries[: max(int(lengths.searchsorted(self.steps_left, "right")), 1)]
        results = self._run_episodes(entries, episode_count)
        self._record_differences(results)
        if not self.evaluator.is_exact:
            return []
        for entry, result in results.items():
            entry.evaluation = replace(result, unconfirmed_reason=None)
        return list(results)

    def _record_differences(self, results: dict[ArchiveEntry, Evaluation]) -> None:
        for entry, result in results.items():
            earlier = entry.evaluation
            if earlier.undiscounted is not None and not entry.is_outdated:
                self.evaluator.record_variation(earlier + result)

    def _select_affordable(self, entries: list[ArchiveEntry], required_count: int, steps: int) -> list[ArchiveEntry]:
        length = float(np.mean([self._estimate_episode_length(entry) for entry in entries]))
        count = count_affordable_policies(steps, length, self.evaluator.is_stochastic)
        if entries[0].evaluation.expected is not None:  # episodes only show the return distribution of a solved MDP
            count = len(entries)
        # A run's first results are kept even if they stay unconfirmed; later ones are not.
        min_count = 0 if self._held_out_evaluations else min(self.task.objective_count, max(int(steps / length), 1))
        return entries[: max(count, required_count, min_count)]

    def _sample_chains(
        self, entries: list[ArchiveEntry], steps: int, deadline: float
    ) -> tuple[dict[ArchiveEntry, Evaluation], dict[ArchiveEntry, np.ndarray]]:
        """One policy after another, so that none inherits the state that another has left in an environment."""
        results: dict[ArchiveEntry, Evaluation] = {}
        env_indices: dict[ArchiveEntry, np.ndarray] = {}
        last_step = self.evaluator.steps + steps
        for index, entry in enumerate(entries):
            remaining_count = len(entries) - index
            now = time.monotonic()
            entry_steps = (last_step - self.evaluator.steps) // remaining_count
            planned_episodes = int(entry_steps / self._estimate_episode_length(entry))
            envs = ChainVectorEnv(self.task, planned_episodes, self._rng)
            entry_deadline = now + (deadline - now) / remaining_count
            results |= self._sample_episodes(partial(list, [entry]), entry_steps, entry_deadline, envs)
            if entry in results:
                env_indices[entry] = np.array(envs.copy_indices[: results[entry].episode_count])
        return results, env_indices

    def _sample_episodes(
        self, get_entries: Callable[[], list[ArchiveEntry]], steps: int, deadline: float, envs: VectorEnv | None
    ) -> dict[ArchiveEntry, Evaluation]:
        """In rounds that double the episodes. The list shortens if a task that seemed deterministic starts to vary."""
        results: dict[ArchiveEntry, Evaluation] = {}
        evaluator = self.evaluator
        start_steps = evaluator.steps
        start_time = time.monotonic()
        entries = get_entries()
        if not entries:
            return {}
        magnitude = np.abs(stack_values(entries)).max(axis=0)
        steps_per_seed = sum(map(self._estimate_episode_length, entries))
        episode_count = int(np.clip(steps / steps_per_seed, 1, MIN_EPISODES if evaluator.is_stochastic else 1))
        while episode_count >= 1 and entries and self._on_step():
            round_results = self._run_episodes(entries, episode_count, envs)
            if not evaluator.is_stochastic:
                self._record_differences(round_results)
            results |= {
                entry: results[entry] + new if entry in results else new for entry, new in round_results.items()
            }
            results = {entry: results[entry] for entry in get_entries() if entry in results}
            for result in results.values():
                evaluator.record_variation(result)
            entries = [entry for entry, result in results.items() if self._needs_episodes(result, magnitude, envs)]
            if entries:
                steps_per_seed = sum(results[entry].steps / results[entry].episode_count for entry in entries)
                steps_taken = evaluator.steps - start_steps
                now = time.monotonic()
                steps_until_deadline = 0.9 * (deadline - now) * steps_taken / max(now - start_time, 1e-6)
                round_steps = min(
                    steps - steps_taken,
                    steps_until_deadline,
                    max(MAX_ROUND_STEPS * evaluator.relative_speed**2, steps_per_seed),
                )
                min_episode_count = min(results[entry].episode_count for entry in entries)
                episode_count = min(min_episode_count, int(round_steps / steps_per_seed))
        return results

    @staticmethod
    def _needs_episodes(result: Evaluation, magnitude: np.ndarray, envs: VectorEnv | None) -> bool:
        if result.episode_count < RARE_EVENT_EPISODES:
            return True
        stderr = result.stderr
        assert stderr is not None
        if isinstance(envs, ChainVectorEnv):
            stderr = compute_correlated_stderr(result.discounted, np.array(envs.copy_indices[: result.episode_count]))
        return result.episode_count < MAX_EPISODES and bool((stderr > TARGET_PRECISION * magnitude).any())

    def _run_episodes(
        self, entries: list[ArchiveEntry], episode_count: int, envs: VectorEnv | None = None
    ) -> dict[ArchiveEntry, Evaluation]:
        """On common seeds. Entries of one checkpoint are batched; otherwise their order is kept."""
        checkpoint_order: dict[object, int] = {}
        entries = sorted(
            entries, key=lambda entry: checkpoint_order.setdefault(entry.checkpoint, len(checkpoint_order))
        )
        seeds = draw_held_out_seeds(self._rng, episode_count)
        results = self.evaluator.evaluate_policies([entry.policy for entry in entries], seeds, self._on_step, envs=envs)
        return {entry: result for entry, result in zip(entries, results, strict=True) if result}

    def _estimate_episode_length(self, entry: ArchiveEntry) -> float:
        return entry.estimate_full_episode_length(self.task.time_limit)
