"""Policy evaluation by real episodes on raw rewards."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np

from paretoboard.analysis.discounting import compute_effective_horizon
from paretoboard.analysis.standard_errors import compute_deviations, compute_iid_stderr, compute_mean
from paretoboard.environments.randomness import seed_global_rngs
from paretoboard.environments.task import Task
from paretoboard.environments.vector_env import VectorEnv, get_vector_env_class
from paretoboard.errors import NOT_YET_EVALUATED
from paretoboard.policies.agent import Policy

NEGLIGIBLE_DISCOUNT = 5e-3  # at which episodes are truncated during candidate selection


@dataclass(frozen=True, eq=False)
class Evaluation:
    """One policy's episodes."""

    discounted: np.ndarray  # (episodes, objectives)
    undiscounted: np.ndarray | None  # None if episodes were truncated once the discount had become negligible
    steps: int  # over all episodes
    exact: bool  # the environment is declared deterministic, and nothing has refuted that
    expected: np.ndarray | None = None  # the true value, where the environment is an uploaded table
    unconfirmed_reason: str | None = NOT_YET_EVALUATED
    final_stderr: np.ndarray | None = None  # from the final evaluation, which allows for rare events and correlation
    final_undiscounted_stderr: np.ndarray | None = None

    @property
    def episode_count(self) -> int:
        return len(self.discounted)

    @cached_property
    def value(self) -> np.ndarray:
        return compute_mean(self.discounted) if self.expected is None else self.expected

    @cached_property
    def has_variation(self) -> bool:
        return self.episode_count > 1 and bool(compute_deviations(self.discounted).any())

    @property
    def stderr(self) -> np.ndarray | None:
        if self.expected is not None:
            return np.zeros_like(self.expected)
        return self._estimate_stderr(self.discounted) if self.final_stderr is None else self.final_stderr

    @property
    def undiscounted_stderr(self) -> np.ndarray | None:
        if self.undiscounted is None or self.final_undiscounted_stderr is not None:
            return self.final_undiscounted_stderr
        return self._estimate_stderr(self.undiscounted)

    def _estimate_stderr(self, returns: np.ndarray) -> np.ndarray | None:
        if len(returns) == 1:
            return np.zeros(returns.shape[1]) if self.exact else None
        return compute_iid_stderr(returns)

    def __add__(self, other: "Evaluation") -> "Evaluation":
        undiscounted = None
        if self.undiscounted is not None and other.undiscounted is not None:
            undiscounted = np.vstack([self.undiscounted, other.undiscounted])
        discounted = np.vstack([self.discounted, other.discounted])
        return Evaluation(discounted, undiscounted, self.steps + other.steps, self.exact and other.exact)


class Evaluator:
    def __init__(self, task: Task) -> None:
        self.task = task
        self.steps = 0
        self.cpu_seconds = 0.0
        self._has_seen_variation = False
        env_class = get_vector_env_class(task)
        self._envs = env_class(task, env_class.max_num_envs)
        self.relative_speed = env_class.relative_speed  # multiplies step budgets

    @property
    def is_stochastic(self) -> bool:
        """Whether one policy's episodes are known to differ. Until they are, one episode ranks a candidate."""
        task = self.task
        is_known_stochastic = not task.needs_probing and not task.is_deterministic
        return self._has_seen_variation or is_known_stochastic or task.dependence.on_history or task.dependence.on_copy

    @property
    def is_exact(self) -> bool:
        """Declared deterministic, and not refuted."""
        return self.task.is_deterministic and not self.is_stochastic

    def record_variation(self, evaluation: Evaluation) -> None:
        self._has_seen_variation |= evaluation.has_variation

    def evaluate_policies(
        self,
        policies: Sequence[Policy],
        seeds: np.ndarray,
        on_step: Callable[[], bool] = lambda: True,
        full_episodes: bool = True,
        envs: VectorEnv | None = None,
    ) -> list[Evaluation | None]:
        """Runs one episode per policy and seed, until `on_step` returns False; an unfinished policy gets None.

        Without `full_episodes`, an episode is truncated once its discount factor is below NEGLIGIBLE_DISCOUNT.
        """
        step_limit = self.task.time_limit
        if not full_episodes:
            step_limit = compute_effective_horizon(self.task.gamma, NEGLIGIBLE_DISCOUNT, step_limit)
        results: list[Evaluation | None] = []
        start_cpu_time = time.process_time()
        with seed_global_rngs(int(seeds[0])):
            for _, group in groupby(policies, lambda policy: policy.agent):
                results += self._run_episodes(list(group), seeds.tolist(), step_limit, on_step, envs or self._envs)
        self.cpu_seconds += time.process_time() - start_cpu_time
        return results

    def _run_episodes(
        self, policies: list[Policy], seeds: list[int], step_limit: int, on_step: Callable[[], bool], envs: VectorEnv
    ) -> list[Evaluation | None]:
        """Policies of one agent. Each environment starts the next pending episode when its own ends."""
        agent = policies[0].agent
        episode_count = len(policies) * len(seeds)
        # Indexed by episode:
        conditionings = np.repeat([policy.conditioning for policy in policies], len(seeds), axis=0)
        discounted, undiscounted = np.zeros((2, episode_count, self.task.objective_count))
        lengths = np.zeros(episode_count, dtype=np.int64)
        is_finished = np.zeros(episode_count, dtype=bool)
        is_full_episode = np.zeros(episode_count, dtype=bool)  # ended by the environment, not by `step_limit`

        useful_env_count = envs.count_useful_envs(episode_count // agent.min_episodes_per_env)
        started_count = min(episode_count, envs.max_num_envs, useful_env_count)
        # A row for each active environment:
        env_indices = np.arange(started_count)
        episode_indices = np.arange(started_count)
        memory = np.zeros((started_count, agent.memory_size))
        for env_index in range(started_count):
            envs.reset(env_index, seeds[env_index % len(seeds)])

        while len(env_indices) and on_step():
            steps = lengths[episode_indices]
            inputs = (discounted if agent.reads_return else conditionings)[episode_indices]
            raw_actions, memory = agent.compute_step(envs.observations[env_indices], inputs, steps, memory)
            step = envs.step(env_indices, raw_actions)
            discounted[episode_indices] += self.task.compute_discount_factors(steps)[:, None] * step.rewards
            undiscounted[episode_indices] += step.rewards
            lengths[episode_indices] = steps + 1
            finished_rows = (step.done | (steps + 1 >= step_limit)).nonzero()[0].tolist()
            for row in finished_rows:
                episode_index = episode_indices.item(row)
                is_finished[episode_index] = True
                is_full_episode[episode_index] = step.done[row]
                if started_count < episode_count:
                    envs.reset(env_indices.item(row), seeds[started_count % len(seeds)])
                    episode_indices[row] = started_count
                    started_count += 1
            if finished_rows:
                memory[finished_rows] = 0
                active = ~is_finished[episode_indices]
                env_indices, episode_indices, memory = env_indices[active], episode_indices[active], memory[active]
        self.steps += int(lengths.sum())

        def group_by_policy(array: np.ndarray) -> Any:
            return array.reshape(len(policies), len(seeds), *array.shape[1:])

        discounted, undiscounted = group_by_policy(discounted), group_by_policy(undiscounted)
        has_full_episodes = group_by_policy(is_full_episode).all(axis=1)
        is_complete = group_by_policy(is_finished).all(axis=1)
        step_counts = group_by_policy(lengths).sum(axis=1).tolist()
        if len(seeds) > 1 and not self.is_stochastic:
            self._has_seen_variation = any(compute_deviations(returns).any() for returns in discounted[is_complete])
        is_exact = self.is_exact
        return [
            Evaluation(discounted[index], undiscounted[index] if has_full_episodes[index] else None, steps, is_exact)
            if is_complete[index]
            else None
            for index, steps in enumerate(step_counts)
        ]
