"""Detects that an environment differs from the one that a run's stored values came from, and updates those values."""

from collections.abc import Callable

import numpy as np

from paretoboard.environments.task import Task
from paretoboard.environments.vector_env import draw_selection_seeds
from paretoboard.errors import ENVIRONMENT_CHANGED, ConflictError
from paretoboard.policies.agent import Agent
from paretoboard.training.archive import Archive, ArchiveEntry, TrainingState, subsample_entries
from paretoboard.training.budget_allocation import MAX_EVALUATION_STEPS, MIN_EVALUATION_STEPS
from paretoboard.training.evaluation import Evaluator
from paretoboard.training.final_evaluation import FinalEvaluation

REPLAYED_POLICY_COUNT = 4
MAX_REPLAYED_EPISODES = 50  # per policy
MAX_STANDARD_ERRORS = 5


def check_spaces(agent: Agent, task: Task) -> None:
    """The sizes must be unchanged. Bounds may change, since observations can exceed them anyway."""
    for space in ("observations", "actions"):
        stored_size, size = (getattr(owner, space).size for owner in (agent, task))
        if stored_size != size:
            raise ConflictError(
                "environment",
                f"the {space} of {task.environment} have size {size} now, but had {stored_size} when this run began; "
                "start a new run",
            )


def mark_outdated_entries(
    state: TrainingState, evaluator: Evaluator, rng: np.random.Generator, on_step: Callable[[], bool]
) -> None:
    """Marks every entry as outdated if the task's fingerprint or replayed returns differ from the stored ones."""
    archive, task = state.archive, evaluator.task
    has_changed = state.fingerprint != task.fingerprint or (
        task.needs_probing and _detect_return_change(archive.front, evaluator, rng, on_step)
    )
    state.fingerprint = task.fingerprint
    if has_changed:
        archive.dominated = []
        archive.revoke_confirmation(archive.entries, ENVIRONMENT_CHANGED)


def reevaluate_outdated_entries(archive: Archive, final_evaluation: FinalEvaluation) -> None:
    """With as many steps as their old values took, unless the task limits `evaluation_steps`."""
    entries = archive.entries
    outdated = [entry for entry in entries if entry.is_outdated]
    if not final_evaluation.task.evaluation_steps:
        previous_steps = min(sum(entry.evaluation.steps for entry in outdated), MAX_EVALUATION_STEPS)
        final_evaluation.steps_left = max(final_evaluation.steps_left, previous_steps)
    final_evaluation.evaluate_required(outdated)
    for entry in outdated:
        entry.is_permanent |= entry.is_confirmed and not archive.is_baseline
    archive.rebuild(entries)


def _detect_return_change(
    entries: list[ArchiveEntry], evaluator: Evaluator, rng: np.random.Generator, on_step: Callable[[], bool]
) -> bool:
    """Whether replays differ from stored values by more than sampling noise. A fingerprint misses new data files."""
    entries = subsample_entries([entry for entry in entries if entry.is_confirmed], REPLAYED_POLICY_COUNT)
    if not entries:
        return False
    steps = min(MIN_EVALUATION_STEPS, evaluator.task.evaluation_steps or MIN_EVALUATION_STEPS) // 10
    episode_count = int(np.clip(steps / sum(entry.episode_length for entry in entries), 1, MAX_REPLAYED_EPISODES))
    seeds = draw_selection_seeds(rng, episode_count)
    results = evaluator.evaluate_policies([entry.policy for entry in entries], seeds, on_step)
    for entry, result in zip(entries, results, strict=True):
        stored = entry.evaluation
        if result and stored.stderr is not None:
            stderr = stored.stderr * np.sqrt(1 + stored.episode_count / episode_count)
            if (np.abs(result.value - stored.value) > MAX_STANDARD_ERRORS * stderr + 1e-9 * np.abs(stored.value)).any():
                return True
    return False
