"""A plugin with a task on which Q-learning never converges. It mostly sleeps, which leaves the cores to other tests."""

import time

import gymnasium

import paretoboard


class EndlessEnv(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Discrete(1), gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        time.sleep(0.002)
        return 0, self.np_random.normal([action, -action]), True, False, {}


paretoboard.register("endless-v0", EndlessEnv, objectives=["up", "down"], reference_point=[-9, -9], evaluation_steps=20)
