"""A plugin whose copy tests edit, through the files that `write_editable_plugin_inputs` writes beside it."""

import pathlib

import gymnasium
import numpy as np
from editable_constants import REWARD

import paretoboard


class Choice(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Discrete(1), gymnasium.spaces.Discrete(2)

    def __init__(self):
        self.scale = float(pathlib.Path(__file__).with_name("scale.txt").read_text())

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, np.eye(2)[action] * REWARD * self.scale, True, False, {}


class Noise(Choice):
    def step(self, action):
        return 0, np.array([action, -action]) + self.np_random.normal(0, 5, 2), True, False, {}


class Wear(Choice):
    wear = 0.0

    def step(self, action):
        self.wear += 1
        return 0, np.eye(2)[action] * self.wear, True, False, {}


OPTIONS = {"objectives": ["a", "b"], "gamma": 1, "max_episode_steps": 1}
paretoboard.register("choice-v0", Choice, deterministic=True, **OPTIONS)
paretoboard.register("noise-v0", Noise, evaluation_steps=6_000, **OPTIONS)
paretoboard.register("tiny-budget-v0", Noise, evaluation_steps=3, **OPTIONS)
paretoboard.register("wear-v0", Wear, evaluation_steps=1_000, **OPTIONS)
paretoboard.register("undeclared-v0", Noise, deterministic=True, **OPTIONS)
