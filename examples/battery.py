"""A home battery, one day in hours: buy power when it is cheap, or when it is clean, or minimise battery wear."""

import gymnasium
import numpy as np

import paretoboard

HOURS = np.arange(24)
PRICE = 0.22 + 0.20 * np.exp(-(((HOURS - 19) / 2.5) ** 2)) - 0.14 * np.exp(-(((HOURS - 3) / 3) ** 2))  # EUR per kWh
CARBON = 0.48 - 0.40 * np.exp(-(((HOURS - 13) / 3) ** 2))  # kg per kWh: the grid is cleanest under the midday sun
DEMAND = 0.5 + 1.6 * np.exp(-(((HOURS - 19) / 3) ** 2)) + 0.9 * np.exp(-(((HOURS - 7) / 1.5) ** 2))  # kWh
MAX_POWER = 3.0  # kW
CHARGE_EFFICIENCY = 0.92


class Battery(gymnasium.Env):
    """Actions: supply the house from the battery, do nothing, or charge from the grid."""

    action_space = gymnasium.spaces.Discrete(3)
    observation_space = gymnasium.spaces.Box(0, np.array([24, 1, 10], dtype=np.float32))  # hour, charge, demand

    def __init__(self, capacity: float = 10.0) -> None:
        self.capacity = capacity

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.hour = 0
        self.stored_energy = 0.0  # kWh
        return self._get_observation(), {}

    def step(self, action):
        discharged = min(self.demand, self.stored_energy, MAX_POWER) if action == 0 else 0.0
        charged = min(MAX_POWER, (self.capacity - self.stored_energy) / CHARGE_EFFICIENCY) if action == 2 else 0.0
        self.stored_energy += CHARGE_EFFICIENCY * charged - discharged
        bought = self.demand - discharged + charged
        cycles = (charged + discharged) / (2 * self.capacity)
        # Every objective is maximised, so costs are negated.
        reward = -np.array([bought * PRICE[self.hour], cycles, bought * CARBON[self.hour]])
        self.hour += 1
        return self._get_observation(), reward, self.hour == 24, False, {}

    def _get_observation(self):
        self.demand = DEMAND[self.hour % 24] * self.np_random.uniform(0.8, 1.2)
        return np.array([self.hour, np.clip(self.stored_energy / self.capacity, 0, 1), self.demand], dtype=np.float32)


paretoboard.register(
    "battery-v0",
    Battery,
    title="Home battery",
    description="Run a home battery for a day, for cost, wear and emissions.",
    objectives=["cost", "wear", "emissions"],
    units={"cost": "EUR", "wear": "cycles", "emissions": "kg"},
    gamma=1.0,
    max_episode_steps=24,
    arguments={"capacity": 10.0},
)
