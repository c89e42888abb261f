"""Simulators as users write them, whose randomness or state is outside Gymnasium's `np_random` and `reset`."""

import gymnasium
import numpy as np
from gymnasium import spaces

MODULE_RNG = np.random.default_rng(0)


class RiskyBandit(gymnasium.Env):
    """One step. Action 0 returns (5, -1), and action 1 returns (10, -`draw_loss()`)."""

    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(2)
    reward_space = spaces.Box(-np.inf, np.inf, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, np.array((10.0, -self.draw_loss()) if action else (5.0, -1.0)), True, False, {}


class InnerGenerator(RiskyBandit):
    """Mean loss 5."""

    def reset(self, *, seed=None, options=None):
        if seed is not None or not hasattr(self, "parts"):
            self.parts = {"rng": np.random.default_rng(seed)}
        return super().reset(seed=seed)

    def draw_loss(self):
        return 100.0 * (self.parts["rng"].random() < 0.05)


class ModuleGenerator(RiskyBandit):
    """Mean loss 20."""

    def draw_loss(self):
        return 100.0 * (MODULE_RNG.random() < 0.2)


class FixedSeedGenerator(RiskyBandit):
    """Every copy draws the same sequence. Mean loss 10."""

    def __init__(self):
        self.rng = np.random.default_rng(123)

    def draw_loss(self):
        return 100.0 * (self.rng.random() < 0.1)


class LegacyGenerator(RiskyBandit):
    """Mean loss 10."""

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.np_random = np.random.RandomState(seed)
        return 0, {}

    def draw_loss(self):
        return 100.0 * (self.np_random.rand() < 0.1)


class LayoutInConstructor(RiskyBandit):
    """Mean loss 10."""

    def __init__(self):
        self.loss = 20 * np.random.random()

    def draw_loss(self):
        return self.loss


class WeeklyCycle(RiskyBandit):
    """Each reset takes the next day. Mean loss 4."""

    day_index = -1

    def reset(self, *, seed=None, options=None):
        self.day_index += 1
        return super().reset(seed=seed)

    def draw_loss(self):
        return 14.0 * (self.day_index % 7 >= 5)


class LateSeason(WeeklyCycle):
    """The first 200 days of each year are all alike. Mean loss 16.5."""

    def draw_loss(self):
        return 36.5 * (self.day_index % 365 >= 200)


class Wear(RiskyBandit):
    """The loss grows without bound, so action 1 has no mean."""

    wear = 2.0

    def draw_loss(self):
        self.wear += 0.01
        return self.wear


class YearOfPrices(gymnasium.Env):
    """Resets walk through 365 days of rising prices, so over 24 steps a + b is 132 for every policy."""

    observation_space, action_space, reward_space = (
        spaces.Box(0, 1, (1,)),
        RiskyBandit.action_space,
        RiskyBandit.reward_space,
    )
    day_index = -1

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.day_index = (self.day_index + 1) % 365
        return np.zeros(1, dtype=np.float32), {}

    def step(self, action):
        return np.zeros(1, dtype=np.float32), np.eye(2)[action] * (1 + 9 * self.day_index / 364), False, False, {}


class NoisyYearOfPrices(YearOfPrices):
    """With noise of mean 0 from a generator that `reset` does not seed."""

    noise_rng = np.random.default_rng(0)

    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, reward * self.noise_rng.uniform(0.5, 1.5), *rest


class TenSteps(RiskyBandit):
    """Each of ten steps returns 1 on one objective. The clock lives in `self.clock`, which copies may share."""

    def __init__(self, clock=None):
        self.clock = {} if clock is None else clock

    def reset(self, *, seed=None, options=None):
        self.clock["step"] = 0
        return super().reset(seed=seed)

    def step(self, action):
        self.clock["step"] += 1
        return 0, np.eye(2)[action], self.clock["step"] >= 10, False, {}


SHARED_ENV, SHARED_CLOCK = TenSteps(), {}


def get_shared_env():
    return SHARED_ENV


def make_env_with_shared_clock():
    return TenSteps(SHARED_CLOCK)


class RareCatastrophe(RiskyBandit):
    """Each step of action 1 returns 1 on the first objective, and risks -1,000 on the second with probability 1e-4."""

    def step(self, action):
        reward = (1.0, -1000.0 * (self.np_random.random() < 1e-4)) if action else (0.0, 0.01)
        return 0, np.array(reward), False, False, {}


class EarlyTruncation(RiskyBandit):
    """The action `exit_action` truncates. The front is (1, -1), (5, -2), (6, -3) and (12, -4)."""

    observation_space, action_space = spaces.Discrete(8), spaces.Discrete(3)

    def __init__(self, exit_action):
        self.exit_action = exit_action

    def reset(self, *, seed=None, options=None):
        self.position = 0
        return super().reset(seed=seed)

    def step(self, action):
        relative_action = (action - self.exit_action) % 3
        if relative_action == 0:
            return self.position, np.array([0.0, -5.0]), False, True, {}
        if relative_action == 1 or self.position == 3:
            return self.position, np.array([(1, 5, 6, 12)[self.position], -1.0]), True, False, {}
        self.position += 1
        return self.position, np.array([0.0, -1.0]), False, False, {}


class OwnTimeLimit(TenSteps):
    """Truncates after ten steps, though it is registered without a time limit."""

    def step(self, action):
        observation, reward, terminated, _, info = super().step(action)
        return observation, reward, False, terminated, info
