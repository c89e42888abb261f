import re

import gymnasium
import numpy as np
import pytest

from paretoboard.environments.task import Task
from paretoboard.environments.vector_env import AutoResetVectorEnv, VectorEnv, validate_rewards
from paretoboard.errors import ParetoboardError
from tests.toys import make_catalogue_task

DOWN = 1
SHARED_OBSERVATION, SHARED_REWARD = np.zeros(2, dtype=np.float32), np.zeros(2)


class SharedBuffers(gymnasium.Env):
    """Every copy returns the same two arrays, filled with its action. At step 3, action 1 returns `overrides`."""

    observation_space, action_space = gymnasium.spaces.Box(0, 1, (2,)), gymnasium.spaces.Discrete(2)
    reward_space = gymnasium.spaces.Box(0, 1, (2,))

    def __init__(self, **overrides):
        self.overrides = overrides

    def reset(self, *, seed=None, options=None):
        self.step_count = 0
        return SHARED_OBSERVATION, {}

    def step(self, action):
        self.step_count += 1
        SHARED_OBSERVATION[:] = SHARED_REWARD[:] = action
        result = self.overrides if action == 1 and self.step_count == 3 else {}
        observation, reward = result.get("observation", SHARED_OBSERVATION), result.get("reward", SHARED_REWARD)
        return observation, reward, result.get("terminated", False), False, {}


gymnasium.register("shared-buffers-v0", SharedBuffers, max_episode_steps=3)


def run_three_steps(seed=42, **overrides):
    """The last step of two environments. The one with `seed` has index 1, but is stepped in row 0."""
    vector_env = VectorEnv(Task("shared-buffers-v0", 1.0, overrides, ["cost", "wear"]), 2)
    vector_env.reset(0, 7)
    vector_env.reset(1, seed)
    return [vector_env.step(np.array([1, 0]), np.array([1, 0])) for _ in range(3)][-1]


def test_results_are_copied_before_the_next_environment_overwrites_them():
    step = run_three_steps()
    assert step.observations.tolist() == step.rewards.tolist() == [[1, 1], [0, 0]]


def test_truncation_is_done_but_not_terminated():
    step = run_three_steps(terminated=True)
    assert (step.terminated.tolist(), step.done.tolist()) == ([True, False], [True, True])


def test_auto_reset_happens_in_the_step_that_ends_the_episode():
    vector_env = AutoResetVectorEnv(make_catalogue_task("deep-sea-treasure-v0", 0.99), 2, np.random.default_rng(0))
    for _ in range(3):
        step = vector_env.step(np.array([DOWN, DOWN]))
        assert step.rewards == pytest.approx(np.array([(0.7, -1)] * 2))
        assert (step.observations.tolist(), vector_env.observations.tolist()) == ([[1, 0]] * 2, [[0, 0]] * 2)


@pytest.mark.parametrize(
    ("overrides", "value", "expectation"),
    [
        ({"reward": (1, np.nan)}, "reward[1]=nan for objective 'wear'", "NaN"),
        ({"reward": (-np.inf, 0)}, "reward[0]=-inf for objective 'cost'", "infinite"),
        ({"reward": (1, 2, 3)}, "a reward of shape (3,)", "expected shape (2,)"),
        ({"reward": [1]}, "a reward of shape (1,)", "expected shape (2,)"),
        ({"reward": 1.0}, "a reward of shape ()", "expected shape (2,)"),
        ({"reward": [[1], [2]]}, "a reward of shape (2, 1)", "expected shape (2,)"),
        ({"reward": {"cost": 1, "wear": 2}}, "reward={'cost': 1, 'wear': 2}", "expected shape (2,)"),
        ({"observation": (0, np.nan)}, "observation[1]=nan", "NaN"),
        ({"observation": (0, 0, 0)}, "an observation that does not match observation_space", "shape (3,)"),
    ],
)
def test_an_invalid_step_error_names_the_value_and_its_location(overrides, value, expectation):
    prefix = f"step() returned {value} at step 3 of the episode with seed 42"
    with pytest.raises(ParetoboardError, match=f"^{re.escape(prefix)}.*{re.escape(expectation)}"):
        run_three_steps(**overrides)


def test_an_error_in_an_unseeded_episode_names_no_seed():
    with pytest.raises(ParetoboardError, match="at step 3 of an unseeded episode"):
        run_three_steps(seed=None, reward=(0, np.nan))


def test_validate_rewards_locates_the_first_invalid_row():
    assert validate_rewards([(1, 2), (3, 4)], 2).tolist() == [[1, 2], [3, 4]]
    with pytest.raises(ParetoboardError, match=r"shape \(1,\) in row 1; expected"):
        validate_rewards([(1, 2), (3,), (np.nan, 4)], 2, describe_row=lambda row: f" in row {row}")
    with pytest.raises(ParetoboardError, match=r"reward\[0\]=nan; rewards must not be NaN"):
        validate_rewards([(np.nan, 4)], 2)
