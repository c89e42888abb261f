"""Detects non-Markovian observations: the plans' returns then differ from the model's predicted values."""

import math

import numpy as np

from paretoboard.algorithms.common.context import LearnerContext
from paretoboard.algorithms.planning.model import ModelEstimator
from paretoboard.analysis.discounting import compute_effective_horizon
from paretoboard.analysis.subsampling import subsample_front
from paretoboard.environments.vector_env import AutoResetVectorEnv
from paretoboard.policies.agent import Agent

VALIDATED_PLAN_COUNT = 3
STOCHASTIC_EPISODE_COUNT = 64  # per plan
DETERMINISTIC_EPISODE_COUNT = 8
MAX_NUM_ENVS = 8
NEGLIGIBLE_DISCOUNT = 0.01
RELATIVE_TOLERANCE = 0.1  # of the largest absolute predicted value of each objective
MAX_STANDARD_ERRORS = 4


class HiddenStateError(Exception):
    def __init__(self, is_stochastic: bool) -> None:
        self.is_stochastic = is_stochastic  # whether the returns of one plan also varied


def validate_model(estimator: ModelEstimator, agent: Agent, predicted_values: np.ndarray) -> None:
    """`predicted_values` has a row for each plan of `agent`. Raises nothing if the budget ends first."""
    context = estimator.context
    is_stochastic = not context.task.is_deterministic
    episode_count = STOCHASTIC_EPISODE_COUNT if is_stochastic else DETERMINISTIC_EPISODE_COUNT
    envs = AutoResetVectorEnv(context.task, min(context.task.instances or MAX_NUM_ENVS, MAX_NUM_ENVS), context.rng)
    for plan_index in subsample_front(predicted_values, VALIDATED_PLAN_COUNT):
        returns = _sample_returns(context, envs, agent, plan_index, episode_count)
        if returns is None:
            return
        # The sample variance does not reflect a rare reward that none of these episodes received.
        rare_reward_error = is_stochastic * estimator.max_abs_rewards / len(returns)
        stderr = returns.std(axis=0) / np.sqrt(len(returns)) + rare_reward_error
        tolerance = MAX_STANDARD_ERRORS * stderr + RELATIVE_TOLERANCE * np.abs(predicted_values).max(axis=0) + 1e-9
        if (np.abs(returns.mean(axis=0) - predicted_values[plan_index]) > tolerance).any():
            raise HiddenStateError(bool(np.ptp(returns, axis=0).any()))


def _sample_returns(
    context: LearnerContext, envs: AutoResetVectorEnv, agent: Agent, plan_index: int, episode_count: int
) -> np.ndarray | None:
    """Returns (episodes, objectives), or None if the budget ends."""
    task = context.task
    horizon = compute_effective_horizon(task.gamma, NEGLIGIBLE_DISCOUNT, task.time_limit)
    returns = np.zeros((math.ceil(episode_count / envs.num_envs), envs.num_envs, task.objective_count))
    for batch_returns in returns:
        env_indices = np.arange(envs.num_envs)
        step = 0
        while active_count := len(env_indices):
            if context.budget.steps_left < active_count or not context.on_step():
                return None
            raw_actions = agent.compute_raw_actions(
                envs.observations[env_indices], np.full((active_count, 1), plan_index), np.full(active_count, step)
            )
            result = envs.step(raw_actions, env_indices, step + 1 >= horizon)
            batch_returns[env_indices] += task.gamma**step * result.rewards
            env_indices = env_indices[~result.done]
            step += 1
            context.budget.steps += active_count
    return returns.reshape(-1, task.objective_count)
