"""The best policies of a run over all its checkpoints."""

import secrets
from dataclasses import dataclass, field, replace

import numpy as np

from paretoboard.analysis.dominance import compute_ranges, find_distinct_rows, find_pareto_coverage
from paretoboard.analysis.subsampling import rank_by_importance, subsample_front
from paretoboard.errors import ENVIRONMENT_CHANGED
from paretoboard.policies.agent import Agent, Policy
from paretoboard.training.evaluation import Evaluation


def generate_id() -> str:
    return secrets.token_hex(6)


@dataclass(eq=False)
class Checkpoint:
    agent: Agent
    steps: int
    id: str = field(default_factory=generate_id)


@dataclass(eq=False)
class ArchiveEntry:
    checkpoint: Checkpoint
    conditioning: np.ndarray
    evaluation: Evaluation
    is_permanent: bool = False  # clients may hold its id: it is saved as a choice, or has been confirmed before
    id: str = field(default_factory=generate_id)

    @property
    def is_confirmed(self) -> bool:
        return self.evaluation.unconfirmed_reason is None

    @property
    def is_outdated(self) -> bool:
        return self.evaluation.unconfirmed_reason == ENVIRONMENT_CHANGED

    @property
    def policy(self) -> Policy:
        return Policy(self.checkpoint.agent, self.conditioning)

    @property
    def episode_length(self) -> float:
        return self.evaluation.steps / self.evaluation.episode_count

    def estimate_full_episode_length(self, time_limit: int) -> float:
        return time_limit if self.evaluation.undiscounted is None else self.episode_length


def make_entries(
    checkpoint: Checkpoint, conditionings: np.ndarray, evaluations: list[Evaluation | None]
) -> list[ArchiveEntry]:
    """One for each row of `conditionings` whose evaluation finished."""
    pairs = zip(conditionings, evaluations, strict=True)
    return [ArchiveEntry(checkpoint, conditioning, evaluation) for conditioning, evaluation in pairs if evaluation]


def stack_stderrs(entries: list[ArchiveEntry]) -> np.ndarray:
    """(entries, objectives); 0 where a standard error is unknown."""
    stderrs = (entry.evaluation.stderr for entry in entries)
    return np.array([np.zeros_like(entries[0].evaluation.value) if stderr is None else stderr for stderr in stderrs])


def stack_values(entries: list[ArchiveEntry]) -> np.ndarray:
    """(entries, objectives)"""
    return np.array([entry.evaluation.value for entry in entries])


def filter_undominated(entries: list[ArchiveEntry]) -> list[ArchiveEntry]:
    """Of entries with equal values, the first."""
    return [entries[index] for index in find_pareto_coverage(stack_values(entries))] if entries else []


def subsample_entries(entries: list[ArchiveEntry], count: int) -> list[ArchiveEntry]:
    if len(entries) <= count:
        return entries
    return [entries[index] for index in subsample_front(stack_values(entries), count)]


def sort_by_importance(entries: list[ArchiveEntry], count: int) -> list[ArchiveEntry]:
    """The `count` most important, in an order of which every prefix spans the front."""
    count = min(count, len(entries))
    return [entries[index] for index in rank_by_importance(stack_values(entries), count)] if count else []


def drop_near_duplicates(entries: list[ArchiveEntry]) -> list[ArchiveEntry]:
    """Omits each entry that a kept one matches within sampling noise on every objective. Most important first."""
    values = stack_values(entries)
    margin = np.minimum(2 * np.median(stack_stderrs(entries), axis=0), 0.03 * compute_ranges(values))
    kept: list[int] = []
    for index in rank_by_importance(values, len(values)):
        if not (values[index] <= values[kept] + margin).all(axis=1).any():
            kept.append(index)
    return [entries[index] for index in kept]


class Archive:
    """`front` holds the undominated entries, and `permanent` those that are kept even if dominated.

    On a verified deterministic task, `dominated` is a sample of the latest checkpoint's other policies. On any other it
    is a reserve of entries that noisy estimates may have displaced, from which the final evaluation recovers policies.
    A baseline's `best_policies` hold one entry for each weight vector, dominated or not, until they are confirmed.
    """

    DOMINATED_SAMPLE_SIZE = 16
    RESERVE_GROUP_SIZE = 24
    DETERMINISTIC_CAPACITY = 5_000
    STOCHASTIC_CAPACITY = 64  # each needs many episodes in the final evaluation

    def __init__(self, entries: list[ArchiveEntry] | None = None, is_baseline: bool = False) -> None:
        self.is_baseline = is_baseline
        self.rebuild(entries or [])

    def rebuild(self, entries: list[ArchiveEntry]) -> None:
        """Sorts entries into their lists again, after their values have changed."""
        self.permanent = [entry for entry in entries if entry.is_permanent]
        current = [entry for entry in entries if not entry.is_outdated]
        self.front = filter_undominated(current)
        provisional = [entry for entry in current if not entry.is_permanent]
        self.best_policies = provisional if self.is_baseline else []
        on_front = set(self.front)
        self.dominated = [] if self.is_baseline else [entry for entry in provisional if entry not in on_front]

    def revoke_confirmation(self, entries: list[ArchiveEntry], reason: str) -> None:
        """Their values are no longer exact or confirmed, until they are evaluated again."""
        for entry in entries:
            entry.evaluation = replace(entry.evaluation, exact=False, unconfirmed_reason=reason)

    def get_best_policy(self, weights: np.ndarray) -> ArchiveEntry | None:
        """A later checkpoint's entry is only added if it is no worse, so the latest is the best."""
        matching = [
            entry for entry in self.permanent + self.best_policies if np.array_equal(entry.conditioning, weights)
        ]
        return max(matching, key=lambda entry: entry.checkpoint.steps, default=None)

    def set_best_policy(self, entry: ArchiveEntry) -> None:
        others = [other for other in self.best_policies if not np.array_equal(other.conditioning, entry.conditioning)]
        self.best_policies = [*others, entry]
        self.front = filter_undominated(
            [*(kept for kept in self.permanent if not kept.is_outdated), *self.best_policies]
        )

    def find_promising(self, candidates: list[ArchiveEntry]) -> list[ArchiveEntry]:
        """The candidates that would enter the front."""
        entering = set(filter_undominated(self.front + candidates))
        return [candidate for candidate in candidates if candidate in entering]

    def add_candidates(
        self, promising: list[ArchiveEntry], candidates: list[ArchiveEntry], is_stochastic: bool, keep_reserve: bool
    ) -> None:
        """`promising` are the `candidates` whose estimates are good enough to compete for the front."""
        previous = self.front
        capacity = self.STOCHASTIC_CAPACITY if is_stochastic else self.DETERMINISTIC_CAPACITY
        self.front = subsample_entries(filter_undominated(self.front + promising), capacity)
        if not keep_reserve:
            others = self._find_dominated(candidates)
            self.dominated = others[:: len(others) // self.DOMINATED_SAMPLE_SIZE + 1]
            return
        displaced = self._find_dominated([*previous, *self.dominated, *candidates])
        # Subsampled separately, or the high variance of single episodes would displace better estimates.
        single = [entry for entry in displaced if entry.evaluation.episode_count == 1]
        repeated = [entry for entry in displaced if entry.evaluation.episode_count > 1]
        self.dominated = self._subsample_reserve(repeated) + self._subsample_reserve(single)

    def _find_dominated(self, entries: list[ArchiveEntry]) -> list[ArchiveEntry]:
        """One for each distinct value."""
        on_front = set(self.front)
        others = [entry for entry in entries if entry not in on_front and not entry.is_permanent]
        if not others:
            return []
        values = stack_values(self.front + others)
        dominated_indices = set(find_distinct_rows(values).tolist()) - set(find_pareto_coverage(values).tolist())
        return [other for index, other in enumerate(others, len(self.front)) if index in dominated_indices]

    def _subsample_reserve(self, entries: list[ArchiveEntry]) -> list[ArchiveEntry]:
        """Half from the second front and the rest from all deeper ones: noise can demote a policy by many ranks."""
        next_front = subsample_entries(filter_undominated(entries), self.RESERVE_GROUP_SIZE // 2)
        deeper = [entry for entry in entries if entry not in next_front]
        return next_front + subsample_entries(deeper, self.RESERVE_GROUP_SIZE - len(next_front))

    @property
    def provisional_front(self) -> list[ArchiveEntry]:
        return self.best_policies or [entry for entry in self.front if not entry.is_permanent]

    @property
    def entries(self) -> list[ArchiveEntry]:
        return list(dict.fromkeys(self.front + self.permanent + self.best_policies + self.dominated))


@dataclass
class TrainingState:
    """A run's results so far, from which the next attempt continues."""

    archive: Archive = field(default_factory=Archive)
    latest_checkpoint: Checkpoint | None = None
    best_checkpoint: Checkpoint | None = None  # the best on the probe weights; used for new weights
    steps: int = 0  # before this attempt
    fingerprint: str | None = None  # of the plugin that the archive's values come from
