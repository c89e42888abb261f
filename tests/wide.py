"""A plugin with the maximum objective count."""

import gymnasium
import numpy as np

import paretoboard
from paretoboard.environments.plugins import MAX_OBJECTIVES

REWARDS = np.random.default_rng(0).random((4, MAX_OBJECTIVES))


class Wide(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Discrete(1), gymnasium.spaces.Discrete(len(REWARDS))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, REWARDS[action], True, False, {}


OBJECTIVE_NAMES = [f"f{index}" for index in range(MAX_OBJECTIVES)]
paretoboard.register("wide-v0", Wide, objectives=OBJECTIVE_NAMES, max_episode_steps=1, deterministic=True)
