"""`paretoboard check`: random rollouts of an environment, which report what would fail in training."""

import time
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import gymnasium
import numpy as np

from paretoboard.environments.probing import probe_with_fixed_actions
from paretoboard.environments.randomness import seed_global_rngs
from paretoboard.environments.specs import EnvironmentSpec
from paretoboard.environments.task import DEFAULT_TIME_LIMIT, Task
from paretoboard.environments.vector_env import describe_step, validate_rewards
from paretoboard.errors import ParetoboardError, describe_error

MAX_ROLLOUT_SECONDS = 3.0  # for each of the three rollouts
MAX_ROLLOUT_STEPS = 3_000
MIN_STEPS_PER_SECOND = 500  # a slower environment gets a warning
BOUND_TOLERANCE = 1e-6
RESET_FIELDS = ("observation", "info")
STEP_FIELDS = ("observation", "reward", "terminated", "truncated", "info")


class Finding(NamedTuple):
    level: Literal["error", "warning", "ok"]
    text: str


class RandomRollout(NamedTuple):
    observations: np.ndarray  # (steps, observation size)
    rewards: np.ndarray  # (steps, objectives)
    episode_count: int  # of those that ended
    seconds: float

    def matches_prefix(self, other: "RandomRollout") -> bool:
        """Whether the steps that both have are equal. MAX_ROLLOUT_SECONDS can give them different lengths."""
        length = min(len(self.rewards), len(other.rewards))
        has_equal_rewards = np.array_equal(self.rewards[:length], other.rewards[:length])
        return has_equal_rewards and np.array_equal(self.observations[:length], other.observations[:length])


def run_checks(spec: EnvironmentSpec) -> list[Finding]:
    if spec.fault:
        return [Finding("error", spec.fault)]
    try:
        with spec.make_task(spec.resolve_arguments({})) as task:
            if task.objective_count != len(task.objective_names):
                raise ParetoboardError(
                    f"its reward_space has {task.objective_count} objectives, but {len(task.objective_names)} are named"
                )
            return list(_generate_findings(spec, task))
    except Exception as error:
        return [Finding("error", describe_error(error, with_location=True))]


def _validate_tuple(result: Any, method: str, fields: tuple[str, ...]) -> Any:
    if not isinstance(result, tuple) or len(result) != len(fields):
        received = f"a tuple of {len(result)}" if isinstance(result, tuple) else type(result).__name__
        raise ParetoboardError(
            f"{method}() must return ({', '.join(fields)}), as Gymnasium's environments do, but returned {received}"
        )
    return result


def _run_random_rollout(task: Task, global_seed: int, reset_seed: int) -> RandomRollout:
    """Every call takes the same actions. `global_seed` seeds the global generators, `reset_seed` the first episode."""
    env = task.reference_env
    actions = task.actions.decode(task.actions.sample_raw_actions(MAX_ROLLOUT_STEPS, np.random.default_rng(0)))
    observations, rewards = [], []
    episode_count = step_number = 0

    def describe_location(_row: int = 0) -> str:
        return describe_step(step_number, None if episode_count else reset_seed)

    start_time = time.monotonic()
    with seed_global_rngs(global_seed):
        _validate_tuple(env.reset(seed=reset_seed), "reset", RESET_FIELDS)
        for action in actions:
            observation, reward, terminated, truncated, _ = _validate_tuple(env.step(action), "step", STEP_FIELDS)
            step_number += 1
            rewards.append(validate_rewards([reward], task.objective_count, task.objective_names, describe_location)[0])
            field = f"the observation that step() returned{describe_location()}"
            observations.append(np.array(task.observations.parse(observation, field)))
            if terminated or truncated:
                episode_count += 1
                step_number = 0
                env.reset()
            if time.monotonic() - start_time > MAX_ROLLOUT_SECONDS:
                break
    return RandomRollout(np.array(observations), np.array(rewards), episode_count, time.monotonic() - start_time)


def _generate_findings(spec: EnvironmentSpec, task: Task) -> Iterator[Finding]:
    rollout = _run_random_rollout(task, global_seed=1, reset_seed=1)
    step_count, names = len(rollout.rewards), task.objective_names
    yield Finding("ok", f"{step_count:,} random steps gave finite observations and rewards for {', '.join(names)}")

    if gymnasium.spec(spec.id).max_episode_steps is None:
        consequence = "its episodes may not always end" if rollout.episode_count else "no episode ended"
        advice = f"set max_episode_steps, or they are truncated at {DEFAULT_TIME_LIMIT:,} steps"
        yield Finding("warning", f"no time limit, and {consequence}; {advice}")

    yield from _check_reproducibility(spec, task, rollout)

    low, high = task.observations.low - BOUND_TOLERANCE, task.observations.high + BOUND_TOLERANCE
    if outside_count := int(((rollout.observations < low) | (rollout.observations > high)).any(axis=1).sum()):
        yield Finding("warning", f"{outside_count:,} of {step_count:,} observations were outside observation_space")

    if zero_names := [name for name, rewards in zip(names, rollout.rewards.T, strict=True) if not rewards.any()]:
        text = f"the reward for {', '.join(zero_names)} was always 0 under random actions, so it may be hard to learn"
        yield Finding("warning", text)

    steps_per_second = step_count / rollout.seconds
    text = f"it takes about {steps_per_second:,.0f} steps a second here"
    if steps_per_second < MIN_STEPS_PER_SECOND:
        yield Finding(
            "warning", f"{text}; raise max_seconds, and register it with lower instances and evaluation_steps"
        )
    else:
        yield Finding("ok", text)


def _check_reproducibility(spec: EnvironmentSpec, task: Task, rollout: RandomRollout) -> Iterator[Finding]:
    """Reports an ignored seed, state carried across resets or shared by copies, and a wrong `deterministic`."""
    with_other_global_seed = _run_random_rollout(task, global_seed=2, reset_seed=1)
    with_other_reset_seed = _run_random_rollout(task, global_seed=2, reset_seed=2)
    probe_with_fixed_actions(task, lambda: True)
    if dependence_findings := task.dependence.describe():
        yield from (Finding("warning", text) for text in dependence_findings)
    elif not rollout.matches_prefix(with_other_global_seed):
        text = "it ignores the seed of reset, and draws from a global generator; draw from self.np_random"
        yield Finding("warning", text)
    else:
        yield Finding("ok", "the same seed repeats an episode: no state is carried across resets or shared by copies")

    dependence = task.dependence
    is_stochastic = dependence.on_history or dependence.on_copy or not rollout.matches_prefix(with_other_reset_seed)
    if spec.deterministic and is_stochastic:
        yield Finding("warning", "it is declared deterministic, but the same actions gave different episodes")
    elif not (spec.deterministic or is_stochastic):
        advice = "if it has no randomness at all, register it with deterministic=True to get exact values sooner"
        yield Finding("ok", f"another seed gave the same {len(rollout.rewards):,} steps; {advice}")
