"""Candidate selection: decides from few episodes which policies to keep and to evaluate on held-out seeds."""

import time
from collections.abc import Callable
from dataclasses import replace
from itertools import chain, zip_longest

import numpy as np

from paretoboard.algorithms.common.context import Snapshot, Utility
from paretoboard.analysis.dominance import find_distinct_rows, is_weakly_dominated
from paretoboard.analysis.subsampling import rank_by_importance
from paretoboard.environments.vector_env import draw_selection_seeds
from paretoboard.policies.agent import Policy
from paretoboard.training.archive import (
    ArchiveEntry,
    Checkpoint,
    TrainingState,
    drop_near_duplicates,
    filter_undominated,
    make_entries,
    sort_by_importance,
    stack_stderrs,
    stack_values,
    subsample_entries,
)
from paretoboard.training.assessment import MIN_EPISODES
from paretoboard.training.evaluation import Evaluation, Evaluator
from paretoboard.training.final_evaluation import count_affordable_policies

REEVALUATION_STEPS = 1_000  # per snapshot, for noisy candidates that would enter the front
COMMON_SEED_COUNT = 32
FINALIST_SELECTION_FRACTION = 0.3  # of the final evaluation's steps, spent on a last round of selection
REPLAYED_FRACTION = 0.125  # of a snapshot's policies, while no variation has been seen


class CandidateSelector:
    def __init__(
        self, state: TrainingState, evaluator: Evaluator, rng: np.random.Generator, on_step: Callable[[], bool]
    ) -> None:
        self.state = state
        self.archive = state.archive
        self.evaluator = evaluator
        self._steps = 0  # of all its episodes
        self._seconds = 0.0
        self.episode_length = 0.0  # of the last snapshot
        self._is_model_based = False  # likewise
        self._requires_all_policies = False  # likewise: none may be omitted from the final evaluation
        self._rng = rng
        self._on_step = on_step
        self._probe_entries: list[ArchiveEntry] = []  # the best checkpoint under the probe weights
        # Common to all checkpoints, so that none has easier initial states.
        self._common_seeds = draw_selection_seeds(rng, COMMON_SEED_COUNT)

    @property
    def steps_per_second(self) -> float | None:
        """Of the episodes that it has run; None before the first."""
        return self._steps / max(self._seconds, 1e-3) if self._steps else None

    def evaluate_snapshot(
        self, snapshot: Snapshot, checkpoint: Checkpoint, get_final_budget: Callable[[], int]
    ) -> bool:
        """One episode for each policy, then a few more for those that noise may have put on the front.

        Returns False if no episode finished in time.
        """
        evaluator = self.evaluator
        if snapshot.predicted_values is not None and snapshot.values is None and not evaluator.is_exact:
            candidates = self._evaluate_affordable_plans(snapshot, checkpoint, get_final_budget)
        else:
            candidates = self._evaluate_once(checkpoint, snapshot.conditionings)
        if not candidates:
            return False
        length = self.episode_length = sum(entry.episode_length for entry in candidates) / len(candidates)
        self._is_model_based = snapshot.is_model_based
        self._requires_all_policies = snapshot.is_model_based and snapshot.predicted_values is None
        if not evaluator.is_stochastic and evaluator.task.needs_probing:
            self._detect_variation(candidates)
        if snapshot.utility is not None:
            self._update_best_policy(candidates[0], snapshot.utility)
            return True
        promising = candidates
        if evaluator.is_stochastic and not snapshot.is_model_based:
            promising = subsample_entries(
                self.archive.find_promising(candidates), int(np.clip(REEVALUATION_STEPS / length, 3, 16))
            )
        if evaluator.is_stochastic and promising:
            min_episodes = 0 if snapshot.is_model_based else 2 if length > 400 else 3  # the model has ranked its plans
            episode_count = max(int(REEVALUATION_STEPS / (length * len(promising))), min_episodes)
            if episode_count > 1:
                self._reevaluate_entries(promising, self._common_seeds[:episode_count])
        if snapshot.values is not None and not evaluator.is_exact:
            for entry in candidates:
                entry.evaluation = replace(entry.evaluation, expected=snapshot.values[int(entry.conditioning[0])])
        if snapshot.is_model_based and not evaluator.is_exact:  # the model rests on more evidence than a few episodes
            self.archive.front = [entry for entry in self.archive.permanent if not entry.is_outdated] + candidates
            self.archive.dominated = []
        else:
            keep_reserve = evaluator.task.needs_probing or not evaluator.is_exact  # a declaration may yet be refuted
            self.archive.add_candidates(promising, candidates, evaluator.is_stochastic, keep_reserve)
        if snapshot.probe_count and len(candidates) == len(snapshot.conditionings):
            self._update_best_checkpoint(checkpoint, candidates[: snapshot.probe_count])
        return True

    def select_finalists(self, steps: int, is_cancelled: bool) -> tuple[list[ArchiveEntry], list[ArchiveEntry]]:
        """The entries that the final evaluation must include, and its other candidates, most important first."""
        archive, front = self.archive, self.archive.provisional_front
        if self._requires_all_policies or archive.best_policies:
            return front, []
        if self._is_model_based and not self.evaluator.is_exact:  # in order already
            return [], front
        if self.evaluator.is_exact:
            others = [entry for entry in archive.dominated if entry.checkpoint is self.state.latest_checkpoint]
            others = [] if is_cancelled or self._is_model_based else others[: archive.DOMINATED_SAMPLE_SIZE]
            has_step_limit = self.evaluator.task.evaluation_steps
            front = sort_by_importance(front, len(front)) if has_step_limit else front
            return [], front + others[:: int(4 * self._sum_episode_lengths(others) / max(steps, 1)) + 1]
        if is_cancelled or not self.evaluator.is_stochastic:
            return [], sort_by_importance(front, len(front))
        return [], self._select_stochastic_finalists(front, steps)

    def recover_candidates(self, evaluated: list[ArchiveEntry]) -> list[ArchiveEntry]:
        """Entries of the reserve that noise had displaced: no evaluated policy matches them within two errors."""
        reserve = [entry for entry in self.archive.dominated if entry not in evaluated]
        if self.evaluator.is_exact or not reserve or not evaluated:
            return []
        upper_bounds = stack_values(evaluated) + 2 * stack_stderrs(evaluated)
        matched = is_weakly_dominated(stack_values(reserve) - 2 * stack_stderrs(reserve), by=upper_bounds)
        recovered = filter_undominated(
            [entry for entry, is_matched in zip(reserve, matched, strict=True) if not is_matched]
        )
        return sort_by_importance(recovered, len(recovered))

    def drop_duplicates(self, entries: list[ArchiveEntry]) -> list[ArchiveEntry]:
        """Keeps one of the entries with equal values on common seeds, unless each stands for weights or a vote."""
        if self._requires_all_policies or self.archive.best_policies or not entries:
            return entries
        return [entries[index] for index in find_distinct_rows(stack_values(entries))]

    def _select_stochastic_finalists(self, front: list[ArchiveEntry], steps: int) -> list[ArchiveEntry]:
        """With very noisy episodes the front is unreliable, so the best checkpoint's probe entries compete too."""
        probe_entries = [entry for entry in self._probe_entries if entry not in front and not entry.is_permanent]
        if not front + probe_entries:
            return []
        mean_length = self._sum_episode_lengths(front + probe_entries) / len(front + probe_entries)
        count = max(count_affordable_policies(steps, mean_length, is_stochastic=True), 2)
        pool = sorted(
            subsample_entries(front, count) + subsample_entries(probe_entries, count),
            key=lambda entry: entry.checkpoint.steps,
        )
        episode_count = int(FINALIST_SELECTION_FRACTION * steps / sum(entry.episode_length for entry in pool))
        if episode_count < MIN_EPISODES:
            pairs = zip_longest(sort_by_importance(front, count), sort_by_importance(probe_entries, count))
            return list(filter(None, chain.from_iterable(pairs)))
        self._reevaluate_entries(pool, draw_selection_seeds(self._rng, min(episode_count, 64)))
        undominated = filter_undominated(pool)
        dominated = [entry for entry in pool if entry not in undominated]
        self.archive.dominated = list(dict.fromkeys(self.archive.dominated + dominated))
        return drop_near_duplicates(undominated) + [entry for entry in dominated if entry in probe_entries][::2]

    def _evaluate_affordable_plans(
        self, snapshot: Snapshot, checkpoint: Checkpoint, get_final_budget: Callable[[], int]
    ) -> list[ArchiveEntry]:
        """The plans that the final evaluation can afford, by the importance of their predicted values."""
        assert snapshot.predicted_values is not None
        task = self.evaluator.task
        rows = snapshot.conditionings[rank_by_importance(snapshot.predicted_values, len(snapshot.predicted_values))]
        first = self._evaluate_once(checkpoint, rows[: task.objective_count])
        if not first:
            return []
        mean_length = self._sum_episode_lengths(first) / len(first)
        count = count_affordable_policies(get_final_budget(), mean_length, self.evaluator.is_stochastic)
        return first + self._evaluate_once(checkpoint, rows[task.objective_count : count])

    def _evaluate_once(self, checkpoint: Checkpoint, conditionings: np.ndarray) -> list[ArchiveEntry]:
        results = self._evaluate_policies(
            [Policy(checkpoint.agent, row) for row in conditionings], draw_selection_seeds(self._rng, 1)
        )
        return make_entries(checkpoint, conditionings, results)

    def _detect_variation(self, candidates: list[ArchiveEntry]) -> None:
        """Replays a subsample of `candidates` under another seed."""
        replayed = subsample_entries(candidates, max(int(REPLAYED_FRACTION * len(candidates)), 2))
        results = self._evaluate_policies([entry.policy for entry in replayed], draw_selection_seeds(self._rng, 1))
        for entry, result in zip(replayed, results, strict=True):
            if result:
                self.evaluator.record_variation(entry.evaluation + result)
        if self.evaluator.is_stochastic:
            for entry in candidates:
                entry.evaluation = replace(entry.evaluation, exact=False)

    def _evaluate_policies(self, policies: list[Policy], seeds: np.ndarray) -> list[Evaluation | None]:
        start_time = time.monotonic()
        start_steps = self.evaluator.steps
        results = self.evaluator.evaluate_policies(policies, seeds, self._on_step, full_episodes=False)
        self._steps += self.evaluator.steps - start_steps
        self._seconds += time.monotonic() - start_time
        return results

    def _reevaluate_entries(self, entries: list[ArchiveEntry], seeds: np.ndarray) -> None:
        """Discards the episodes that selected them, whose returns are biased upwards."""
        results = self._evaluate_policies([entry.policy for entry in entries], seeds)
        for entry, result in zip(entries, results, strict=True):
            entry.evaluation = result or entry.evaluation

    def _update_best_policy(self, candidate: ArchiveEntry, utility: Utility) -> None:
        """On a stochastic task, the later checkpoint is kept unless it is worse by two standard errors."""
        is_stochastic = self.evaluator.is_stochastic
        if is_stochastic:
            self._reevaluate_entries(
                [candidate], self._common_seeds[: max(int(REEVALUATION_STEPS / self.episode_length), 3)]
            )
        incumbent = self.archive.get_best_policy(candidate.conditioning)
        if incumbent is not None and not incumbent.is_outdated:
            if self._is_worse(candidate, incumbent, utility) and is_stochastic and not incumbent.is_confirmed:
                # The incumbent's few episodes may have missed a rare loss, and it would then never be replaced.
                (extra,) = self._evaluate_policies(
                    [incumbent.policy], draw_selection_seeds(self._rng, candidate.evaluation.episode_count)
                )
                incumbent.evaluation = incumbent.evaluation + extra if extra else incumbent.evaluation
            if self._is_worse(candidate, incumbent, utility):
                return
        self.archive.set_best_policy(candidate)

    def _is_worse(self, candidate: ArchiveEntry, incumbent: ArchiveEntry, utility: Utility) -> bool:
        new, old = (utility(entry.evaluation.discounted).clip(-1e100) for entry in (candidate, incumbent))
        difference = new.mean() - old.mean()
        stderr = np.sqrt(new.var() / len(new) + old.var() / len(old))
        is_no_better = candidate.evaluation.value.sum() <= incumbent.evaluation.value.sum()
        return bool(difference < -2 * stderr or (not self.evaluator.is_stochastic and difference == 0 and is_no_better))

    def _update_best_checkpoint(self, checkpoint: Checkpoint, probe_entries: list[ArchiveEntry]) -> None:
        """The latest checkpoint is the best unless it is certainly worse, which noisy episodes cannot show."""

        def sum_utilities(entries: list[ArchiveEntry]) -> float:
            return sum(float(entry.conditioning @ entry.evaluation.value) for entry in entries)

        if (
            self.evaluator.is_stochastic
            or not self._probe_entries
            or sum_utilities(probe_entries) >= sum_utilities(self._probe_entries)
        ):
            self._probe_entries = probe_entries
            self.state.best_checkpoint = checkpoint

    def _sum_episode_lengths(self, entries: list[ArchiveEntry]) -> float:
        return sum(entry.estimate_full_episode_length(self.evaluator.task.time_limit) for entry in entries)
