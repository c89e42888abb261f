"""A plugin with environments as users write them, including faulty ones."""

import ctypes
import os
import random
import subprocess
import time
from pathlib import Path

import gymnasium
import numpy as np

import paretoboard


class Walk(gymnasium.Env):
    """Each step forward costs effort, and position 3 gives a prize. It declares no reward space."""

    observation_space, action_space = gymnasium.spaces.Discrete(4), gymnasium.spaces.Discrete(2)
    objective_names, objective_units = ["prize", "effort"], {"effort": "J"}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = 0
        return 0, {}

    def step(self, action):
        self.position += action
        reward = self.compute_reward(5.0 * (self.position == 3), -float(action))
        return self.position, reward, self.position == 3 or not action, False, self.info

    def compute_reward(self, prize, effort):
        self.info = {"prize": prize, "joules": -effort}
        return [prize, effort]


class Scalar(Walk):
    def compute_reward(self, prize, effort):
        return sum(super().compute_reward(prize, effort))


class Licensed(Walk):
    """One instance on the whole machine, and no step after an episode's end."""

    def __init__(self):
        self.licence_path = Path(os.environ["LAB_LICENCE"])
        self.licence_path.touch(exist_ok=False)

    def step(self, action):
        assert self.position < 3
        return super().step(action)

    def close(self):
        self.licence_path.unlink()


class Faulty(Walk):
    def __init__(self, fault):
        self.fault = fault

    def compute_reward(self, prize, effort):
        return self.fault(super().compute_reward(prize, effort))


class ScalarWithoutTerms(gymnasium.Env):
    observation_space, action_space = Walk.observation_space, Walk.action_space

    def reset(self, **_):
        return 0, {}

    def step(self, action):
        return 0, 1.0, False, False, {"speed": 1.0}


def register(name, env, register_function=paretoboard.register, **options):
    """LAB_ENVIRONMENTS, if set, is the comma-separated list of those to register."""
    if name in os.environ.get("LAB_ENVIRONMENTS", name).split(","):
        register_function(name, env, **options)


register("walk-v0", Walk, gymnasium.register, max_episode_steps=10)
register("mute-v0", ScalarWithoutTerms, gymnasium.register)
register("scalar-v0", Scalar, reward_terms={"prize": "prize", "effort": lambda info: -info["joules"]})
register(
    "licensed-v0", Licensed, objectives=["prize", "effort"], instances=1, evaluation_steps=200, max_episode_steps=10
)
register(
    "slow-v0",
    lambda: Faulty(lambda reward: time.sleep(0.8) or reward),
    max_episode_steps=1,
    evaluation_steps=1,
    reference_point=[-1, -1],
)
register(  # slow for as many steps as it takes to find a reference point
    "slow-at-first-v0",
    lambda: Faulty(lambda reward: time.sleep(next(STEP_DELAYS, 0)) or reward),
    max_episode_steps=1,
)
STEP_DELAYS = iter([0.7] * 16)


def hang_with_child_process():
    subprocess.Popen(["sleep", "3600"])
    ctypes.PyDLL(None).sleep(3600)  # PyDLL holds the GIL during the call


def raise_with_secrets(_):
    raise RuntimeError(f"no answer from postgresql://lab:hunter2@host with {os.environ['PARETOBOARD_TOKEN']}")


FAULTS = {
    "shape": lambda reward: [*reward, 0],
    "nan": lambda reward: [reward[0], np.nan],
    "raises": lambda reward: reward[7],
    "unseeded": lambda reward: [reward[0], random.SystemRandom().random()],
    "hangs": lambda reward: hang_with_child_process() if reward[0] else reward,
    "leaks": raise_with_secrets,
    "greedy": lambda reward: [LEAKED_ARRAYS.append(np.ones(2**22)), reward][1],
}
LEAKED_ARRAYS = []
for name, fault in FAULTS.items():
    register(f"{name}-v0", lambda fault=fault: Faulty(fault), max_episode_steps=10)
