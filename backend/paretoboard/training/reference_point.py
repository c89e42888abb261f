"""A reference point for the hypervolume, for a task that states none."""

from collections.abc import Callable

import numpy as np

from paretoboard.environments.vector_env import SEED_RANGE
from paretoboard.policies.agent import Agent, Policy
from paretoboard.training.evaluation import Evaluator

MAX_EPISODES = 16
MAX_STEPS = 2_000  # approximate


class RandomAgent(Agent):
    """Acts at random; if its conditioning is an even number, it repeats one action for the full episode."""

    min_episodes_per_env = MAX_EPISODES

    def compute_raw_actions(self, observations: np.ndarray, conditionings: np.ndarray, steps: np.ndarray) -> np.ndarray:
        seeds = zip(conditionings[:, 0].tolist(), (steps * (conditionings[:, 0] % 2)).tolist(), strict=True)
        return np.concatenate(
            [self.actions.sample_raw_actions(1, np.random.default_rng([int(seed), int(step)])) for seed, step in seeds]
        )


def estimate_reference_point(evaluator: Evaluator, on_step: Callable[[], bool]) -> list[float]:
    """Slightly below the minimum return of random policies, or empty if `on_step` interrupted them.

    Seeds are fixed, so all runs of a task share it.
    """
    task = evaluator.task
    policy_count = int(np.clip(min(MAX_STEPS, task.evaluation_steps or MAX_STEPS) // task.time_limit, 2, MAX_EPISODES))
    agent = RandomAgent(task.observations, task.actions, {}, {})
    policies = [Policy(agent, np.array([index])) for index in range(policy_count)]
    results = evaluator.evaluate_policies(policies, np.array([SEED_RANGE]), on_step, full_episodes=False)
    values = np.array([result.value for result in results if result])
    if len(values) < policy_count:
        return []
    lower_bound = np.minimum(values.min(axis=0), 0)
    margin = 0.1 * np.abs(values).max(axis=0)
    return [float(f"{bound:.2g}") for bound in lower_bound - np.where(margin > 0, margin, 0.1)]
