"""Vector environments: many copies of an environment, stepped by one call.

Gymnasium's vector environments fail on vector rewards, and MO-Gymnasium's auto-reset one step late.
"""

import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from paretoboard.environments.task import Task
from paretoboard.errors import ParetoboardError, describe_error

# Three disjoint ranges of seeds: for training, for selecting policies, and held out for the final evaluation.
SEED_RANGE = 2**29


def draw_training_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(SEED_RANGE))


def draw_selection_seeds(rng: np.random.Generator, count: int) -> np.ndarray:
    return rng.integers(SEED_RANGE, 2 * SEED_RANGE, count)


def draw_held_out_seeds(rng: np.random.Generator, count: int) -> np.ndarray:
    return rng.integers(2 * SEED_RANGE, 4 * SEED_RANGE, count)


class VectorStep(NamedTuple):
    observations: np.ndarray  # (envs, observation size): the next observation, before any auto-reset
    rewards: np.ndarray  # (envs, objectives), unscaled
    terminated: np.ndarray  # (envs,)
    done: np.ndarray  # (envs,): terminated or truncated


def describe_step(step_number: int, seed: int | None) -> str:
    """The location for an error message. `step_number` counts from 1, and `seed` is what `reset` was given."""
    return f" at step {step_number} of " + ("an unseeded episode" if seed is None else f"the episode with seed {seed}")


def validate_rewards(
    rewards: Sequence | np.ndarray,
    objective_count: int,
    objective_names: Sequence[str] = (),
    describe_row: Callable[[int], str] = lambda row: "",
) -> np.ndarray:
    """Returns `rewards` as floats of shape (steps, objectives), or raises an error about the first invalid one.

    `describe_row` gives a row's location, as `describe_step` does. It is called only for the error.
    """
    try:
        array = np.array(rewards, dtype=float)
        if array.shape[1:] == (objective_count,) and _is_finite(array):
            return array
    except (TypeError, ValueError):
        pass  # ragged or not numeric: the loop finds the row
    for row, reward in enumerate(rewards):
        _validate_reward(reward, objective_count, objective_names, describe_row(row))
    raise ParetoboardError("expected at least one reward, but step() was never called")


def _validate_reward(reward: Any, objective_count: int, objective_names: Sequence[str], location: str) -> None:
    expected = f"expected shape ({objective_count},), one number for each of the {objective_count} objectives"
    try:
        vector = np.array(reward, dtype=float)
    except (TypeError, ValueError):
        raise ParetoboardError(f"step() returned reward={reward!r:.100}{location}; {expected}") from None
    if vector.shape != (objective_count,):
        raise ParetoboardError(f"step() returned a reward of shape {vector.shape}{location}; {expected}")
    if not _is_finite(vector):
        index = int(np.isfinite(vector).argmin())
        objective = f" for objective {objective_names[index]!r}" if index < len(objective_names) else ""
        raise ParetoboardError(
            f"step() returned reward[{index}]={vector[index]}{objective}{location}; rewards must not be NaN or infinite"
        )


def _is_finite(array: np.ndarray) -> bool:
    return np.count_nonzero(np.isfinite(array)) == array.size  # on small arrays, faster than `.all()`


class VectorEnv:
    """Steps any subset of its environments in turn. Each is constructed at its first `reset`.

    `observations`, of shape (num_envs, observation size), holds the current observation of each.
    """

    relative_speed = 1  # steps per second, relative to a typical Gymnasium environment
    max_num_envs = 32  # more add little throughput

    def __init__(self, task: Task, num_envs: int) -> None:
        self.task = task
        self.envs: list[gymnasium.Env] = []
        weakref.finalize(self, task.release_envs, self.envs)  # a baseline creates a VectorEnv for each of its weights
        self.observations = np.zeros((num_envs, task.observations.size), dtype=task.observations.dtype)
        self._episode_seeds: dict[int, int | None] = {}  # by env index, for error messages

    def count_useful_envs(self, requested_count: int) -> int:
        """How many environments to step, if `requested_count` justify their construction. Existing ones are free."""
        return min(max(len(self.envs), requested_count, 1), self.task.instances or len(self.observations))

    def reset(self, env_index: int, seed: int | None = None) -> None:
        while len(self.envs) <= env_index:
            self.envs.append(self.task.get_env(len(self.envs)))
        self._episode_seeds[env_index] = seed
        self.observations[env_index] = self.task.observations.flatten(self.envs[env_index].reset(seed=seed)[0])

    def step(self, env_indices: np.ndarray, raw_actions: np.ndarray) -> VectorStep:
        """Row i of `raw_actions`, and of the result, belongs to environment `env_indices[i]`."""
        task, envs, indices = self.task, self.envs, env_indices.tolist()
        flatten, objective_count = task.observations.flatten, task.objective_count
        observations = np.empty((len(indices), self.observations.shape[1]), self.observations.dtype)
        rewards = np.empty((len(indices), objective_count))
        terminated, done = np.zeros(len(indices), bool), np.zeros(len(indices), bool)
        for row, (env_index, action) in enumerate(zip(indices, task.actions.decode(raw_actions), strict=True)):
            observation, reward, is_terminated, is_truncated, _ = envs[env_index].step(action)
            # Both are copied before the next environment steps, because environments may share a buffer.
            try:
                if len(reward) != objective_count:
                    raise ValueError  # the assignment would broadcast a single number
                rewards[row] = reward
                observations[row] = flatten(observation)
            except (LookupError, TypeError, ValueError) as error:
                location = self._describe_step(env_index)
                _validate_reward(reward, objective_count, task.objective_names, location)
                raise ParetoboardError(
                    f"step() returned an observation that does not match observation_space{location}: "
                    f"{describe_error(error)}"
                ) from error
            if is_terminated or is_truncated:
                terminated[row], done[row] = is_terminated, True
        if not (_is_finite(observations) and _is_finite(rewards)):
            self._raise_non_finite_error(indices, observations, rewards)
        self.observations[env_indices] = observations
        return VectorStep(observations, rewards, terminated, done)

    def _describe_step(self, env_index: int) -> str:
        # `Task.make_env` always adds a TimeLimit, whose counter saves `step` from keeping its own.
        return describe_step(self.envs[env_index].get_wrapper_attr("_elapsed_steps"), self._episode_seeds[env_index])

    def _raise_non_finite_error(self, env_indices: list[int], observations: np.ndarray, rewards: np.ndarray) -> None:
        if not _is_finite(observations):
            row, column = np.argwhere(~np.isfinite(observations))[0]
            raise ParetoboardError(
                f"step() returned observation[{column}]={observations[row, column]}"
                f"{self._describe_step(env_indices[row])}; observations must not be NaN or infinite"
            )
        task = self.task
        validate_rewards(
            rewards, task.objective_count, task.objective_names, lambda row: self._describe_step(env_indices[row])
        )


class TabularVectorEnv(VectorEnv):
    """Steps copies of a tabular MDP as arrays. It samples from NumPy's global generator, which callers seed."""

    relative_speed = 20
    max_num_envs = 4096

    def __init__(self, task: Task, num_envs: int) -> None:
        super().__init__(task, num_envs)
        assert task.dynamics is not None
        self._dynamics = task.dynamics
        self._states = np.zeros(num_envs, dtype=np.int64)
        self._step_counts = np.zeros(num_envs, dtype=np.int64)  # since `reset`
        self._inner_step_counts = np.zeros(num_envs, dtype=np.int64)  # since the last start state, if `task.average`

    def count_useful_envs(self, requested_count: int) -> int:
        return len(self._states)

    def reset(self, env_index: int, seed: int | None = None) -> None:
        self._step_counts[env_index] = 0
        self._sample_start_state(env_index)

    def _sample_start_state(self, env_index: int) -> None:
        self._states[env_index] = state = self._dynamics.sample_start_state(np.random.random)
        self.observations[env_index] = self._dynamics.observations[state]
        self._inner_step_counts[env_index] = 0

    def step(self, env_indices: np.ndarray, raw_actions: np.ndarray) -> VectorStep:
        dynamics, task = self._dynamics, self.task
        outcomes = dynamics.sample_transition(
            self._states[env_indices], raw_actions, lambda: np.random.random(len(env_indices))
        )
        self._states[env_indices] = states = dynamics.next_states[outcomes]
        self._step_counts[env_indices] = step_counts = self._step_counts[env_indices] + 1
        self.observations[env_indices, 0] = dynamics.observations[states]
        terminated = dynamics.terminal[states]
        if task.average:  # as `ContinuingWrapper` does
            self._inner_step_counts[env_indices] = inner_step_counts = self._inner_step_counts[env_indices] + 1
            for env_index in env_indices[terminated | (inner_step_counts >= task.episode_limit)].tolist():
                self._sample_start_state(env_index)
            terminated[:] = False
        done = terminated | (step_counts >= task.time_limit)
        return VectorStep(self.observations[env_indices], dynamics.rewards[outcomes], terminated, done)


def get_vector_env_class(task: Task) -> type[VectorEnv]:
    return VectorEnv if task.dynamics is None else TabularVectorEnv


class AutoResetVectorEnv:
    """Resets each environment in the same step in which its episode ends."""

    def __init__(self, task: Task, num_envs: int, rng: np.random.Generator) -> None:
        self.num_envs = num_envs
        self._vector_env = get_vector_env_class(task)(task, num_envs)
        self._all_env_indices = np.arange(num_envs)
        self.observations = self._vector_env.observations
        self.reset = self._vector_env.reset
        for env_index in range(num_envs):
            self.reset(env_index, draw_training_seed(rng))

    def step(
        self, raw_actions: np.ndarray, env_indices: np.ndarray | None = None, truncate: np.ndarray | bool = False
    ) -> VectorStep:
        """Steps `env_indices`, or all. `truncate` marks episodes to end at this step, as a time limit would."""
        env_indices = self._all_env_indices if env_indices is None else env_indices
        step = self._vector_env.step(env_indices, raw_actions)
        if truncate is not False:
            step.done[...] |= truncate
        for env_index in env_indices[step.done].tolist():
            self.reset(env_index)
        return step
