"""Measures an environment's speed, from which a time budget's batch sizes follow."""

import time

from paretoboard.algorithms.common.context import LearnerContext
from paretoboard.environments.vector_env import AutoResetVectorEnv

MIN_STEPS = 3
MAX_STEPS = 100
MAX_SECONDS = 0.05


def estimate_step_rate(context: LearnerContext) -> float:
    """Steps per second under random actions; the steps are charged to the budget.

    Call it before the learner starts its own episodes, since it may reset an environment instance that they use.
    """
    envs = AutoResetVectorEnv(context.task, 1, context.rng)
    start_time = time.monotonic()
    step_count = 0
    while step_count < MIN_STEPS or (step_count < MAX_STEPS and time.monotonic() - start_time < MAX_SECONDS):
        envs.step(context.task.actions.sample_raw_actions(1, context.rng))
        step_count += 1
    context.budget.steps += step_count
    return step_count / max(time.monotonic() - start_time, 1e-9)
