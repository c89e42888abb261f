"""The final evaluation of given policies, outside any training run."""

import time

import numpy as np

from paretoboard.environments.probing import probe_with_fixed_actions
from paretoboard.environments.task import Task
from paretoboard.environments.vector_env import draw_selection_seeds
from paretoboard.policies.agent import Policy
from paretoboard.training.archive import ArchiveEntry, Checkpoint, make_entries
from paretoboard.training.evaluation import Evaluator
from paretoboard.training.final_evaluation import FinalEvaluation

STEPS_PER_POLICY = 15_000


def evaluate_checkpoint(
    task: Task, checkpoint: Checkpoint, conditionings: np.ndarray, rng: np.random.Generator, timeout_seconds: float
) -> list[ArchiveEntry]:
    """An entry for each row of `conditionings` that was evaluated on held-out seeds within `timeout_seconds`."""
    deadline = time.monotonic() + timeout_seconds

    def is_before_deadline() -> bool:
        return time.monotonic() < deadline

    evaluator = Evaluator(task)
    probe_with_fixed_actions(task, is_before_deadline)
    policies = [Policy(checkpoint.agent, conditioning) for conditioning in conditionings]
    # The final evaluation plans its rounds from one episode of each policy.
    first_episodes = evaluator.evaluate_policies(policies, draw_selection_seeds(rng, 1), is_before_deadline)
    entries = make_entries(checkpoint, conditionings, first_episodes)
    max_steps = STEPS_PER_POLICY * len(entries)
    max_steps = min(max_steps, task.evaluation_steps or max_steps) * evaluator.relative_speed
    return FinalEvaluation(evaluator, rng, max_steps, deadline, is_before_deadline).evaluate_required(entries)
