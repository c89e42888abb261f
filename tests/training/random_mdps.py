"""Small random MDPs whose true values can be computed, with different sources of randomness."""

import random
from itertools import count
from types import SimpleNamespace

import gymnasium
import numpy as np
import torch
from gymnasium import spaces

RNG_SOURCES = ("np_random", "inner object", "module", "numpy global", "python global", "torch", "fixed seed", "copy")


class RandomMDP(gymnasium.Env):
    """Each transition has a reward of its own, and the last next state is a rare one with a large loss."""

    STATE_COUNT, TIME_LIMIT = 4, 5
    observation_space, action_space = spaces.Discrete(STATE_COUNT), spaces.Discrete(2)
    reward_space = spaces.Box(-np.inf, np.inf, (2,))

    @classmethod
    def reseed_hidden_generators(cls, seed):
        cls.module_rng, cls.torch_rng = np.random.default_rng([seed, 1]), torch.Generator().manual_seed(seed)
        cls.copy_indices = count()

    def __init__(self, mdp_seed, rng_source):
        rng, shape = np.random.default_rng(mdp_seed), (self.STATE_COUNT, 2)
        self.probabilities = rng.dirichlet([2, 2, 2, 0.2], shape)
        self.rewards = np.eye(2)[None, :, None] + rng.normal(0, 0.5, (*shape, self.STATE_COUNT, 2))
        self.rewards[:, :, -1, 1] -= 10
        self.inner = SimpleNamespace(rng=np.random.default_rng(0))
        self.draw_uniform = {
            "np_random": lambda: self.np_random.random(),
            "inner object": lambda: self.inner.rng.random(),
            "module": self.module_rng.random,
            "numpy global": np.random.random,
            "python global": random.random,
            "torch": lambda: torch.rand(1, generator=self.torch_rng).item(),
            "fixed seed": np.random.default_rng([mdp_seed, 2]).random,
            "copy": np.random.default_rng([mdp_seed, 3, next(self.copy_indices)]).random,
        }[rng_source]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if seed is not None:
            self.inner.rng = np.random.default_rng([seed, 4])
        self.state = 0
        return 0, {}

    def step(self, action):
        state = self.state
        self.state = int(self.probabilities[state, action].cumsum()[:-1].searchsorted(self.draw_uniform()))
        return self.state, self.rewards[state, action, self.state], False, False, {}


def compute_true_value(task, policy):
    """By forward propagation of the state distribution."""
    mdp, states = task.reference_env.unwrapped, np.arange(RandomMDP.STATE_COUNT)
    distribution, value = np.eye(len(states))[0], np.zeros(2)
    observations, conditionings = states[:, None].astype(np.float32), np.tile(policy.conditioning, (len(states), 1))
    for step in range(RandomMDP.TIME_LIMIT):
        actions = policy.agent.compute_raw_actions(observations, conditionings, np.full(len(states), step))
        transition_mass = distribution[:, None] * mdp.probabilities[states, actions]
        value += task.gamma**step * np.einsum("ij,ijk->k", transition_mass, mdp.rewards[states, actions])
        distribution = transition_mass.sum(axis=0)
    return value
