"""Tiny environments with known answers, which are not in the catalogue."""

from itertools import accumulate, count

import gymnasium
import numpy as np
from gymnasium import spaces

from paretoboard.algorithms.common.config import TrainingConfig
from paretoboard.algorithms.common.rollouts import Rollout
from paretoboard.environments.catalogue import get_catalogue
from paretoboard.environments.task import Task
from paretoboard.policies.agent import Agent, Policy
from paretoboard.policies.checkpoints import dump_agent
from paretoboard.policies.mixture import Mixture
from paretoboard.policies.saved import SavedPolicy, dump_policy
from paretoboard.training.archive import stack_values
from paretoboard.training.trainer import Trainer


class Toy(gymnasium.Env):
    observation_space = spaces.Discrete(8)
    action_space = spaces.Discrete(2)
    reward_space = spaces.Box(-np.inf, np.inf, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = self.position = 0
        return self.get_observation(), {}

    def get_observation(self):
        return self.position

    def step(self, action):
        reward, terminated = self.apply_action(action)
        self.time += 1
        return self.get_observation(), np.array(reward, dtype=float), terminated, False, {}


class ScriptedRewards(Toy):
    """Returns `rewards` in order, whatever the actions."""

    def __init__(self, rewards):
        self.rewards = rewards

    def apply_action(self, action):
        return self.rewards[self.time], self.time == len(self.rewards) - 1


class Bandit(Toy):
    def __init__(self, mean_rewards, noise=0.0):
        self.pays, self.noise, self.action_space = mean_rewards, noise, spaces.Discrete(len(mean_rewards))

    def apply_action(self, action):
        noise = self.np_random.normal(0, self.noise, (len(self.pays), 2))[action] if self.noise else np.zeros(2)
        return self.pays[action] + noise, True


class Corridor(Toy):
    """Action 1 advances; action 0 terminates with the position's reward. The third lies in a concave region."""

    TERMINAL_REWARDS = (1, 5, 6, 12)

    def apply_action(self, action):
        if action == 0 or self.position == 3:
            return (self.TERMINAL_REWARDS[self.position], -1), True
        self.position += 1
        return (0, -1), False


class DictCorridor(Corridor):
    observation_space = spaces.Dict({"position": spaces.Discrete(4), "bits": spaces.MultiBinary(2)})

    def get_observation(self):
        return {"position": self.position, "bits": np.array(divmod(self.position, 2), dtype=np.int8)}


class ContinuousBandit(Toy):
    """One continuous action x in [0, 2] returns (x, 1 - x^2 / 2): the best for weights w is x = w0 / w1."""

    observation_space = spaces.Box(-1, 1, (1,))
    action_space = spaces.Box(0, 2, (1,))

    def get_observation(self):
        return np.array([0.5], dtype=np.float32)

    def apply_action(self, action):
        return (action[0], 1 - action[0] ** 2 / 2), True


class ImageBandit(Toy):
    """One half of the image is white. Choosing that half rewards the first objective, the other half the second."""

    observation_space = spaces.Box(0, 255, (32, 32, 3), np.uint8)

    def get_observation(self):
        if self.time == 0:
            self.target = int(self.np_random.integers(2))
        image = np.zeros((32, 32, 3), dtype=np.uint8)
        image[:, 16 * self.target : 16 * self.target + 16] = 255
        return image

    def apply_action(self, action):
        return (action == self.target, action != self.target), True


class EndlessChoice(Toy):
    """One non-terminal state: each step rewards one objective. Its front needs policies that count steps."""

    def apply_action(self, action):
        return (action == 0, action == 1), False


class RandomFirstReward(Toy):
    """The first step rewards a random objective, the second the chosen one. Only the reward reveals the first."""

    def apply_action(self, action):
        return np.eye(2)[action if self.time else self.np_random.integers(2)], self.time == 1


class DelayedCue(Toy):
    """A binary cue appears two steps before the choice. A match rewards the first objective, else the second."""

    def get_observation(self):
        if self.position == 0:
            self.target = int(self.np_random.integers(2))
        return self.target if self.position == 0 else 1 + self.position

    def apply_action(self, action):
        self.position += 1
        return ((action == self.target, action != self.target), True) if self.position == 3 else ((0, 0), False)


class RareLoss(Toy):
    """The second arm returns more, but risks a loss of probability 0.02, by a generator that `reset` does not seed."""

    instance_indices = count()

    def __init__(self):
        self.private_rng = np.random.default_rng(next(self.instance_indices))

    def apply_action(self, action):
        return ((2, -(self.private_rng.random() < 0.02)) if action else (1, 0)), True


class HiddenTimeLimit(Toy):
    """Action 0 accumulates a reward that action 1 must collect before the time limit. The time is not observed."""

    def apply_action(self, action):
        if action == 1:
            return (self.position, -1), True
        self.position = min(self.position + (self.np_random.random() < 0.5), 7)
        return (0, -1), False


class HiddenLastAction(Toy):
    """Action 0 rewards the first objective, and a change of action the second. The last action is not observed."""

    last_action = 0

    def apply_action(self, action):
        has_changed, self.last_action = self.time > 0 and action != self.last_action, action
        return (action == 0, has_changed), self.time == 5


class RareJackpot(Toy):
    """The second arm returns 500 with probability 0.002, and otherwise 0."""

    def apply_action(self, action):
        return ((0, 500 * (self.np_random.random() < 0.002)) if action else (1, 0)), True


class UniqueObservations(Toy):
    """Integer observations that never repeat."""

    observation_space = spaces.Box(0, 10**6, (1,), np.int64)

    def get_observation(self):
        return self.np_random.integers(10**6, size=1)

    def apply_action(self, action):
        return (action == 0, action == 1), True


class ConstantActionAgent(Agent):
    """Always takes the action that its conditioning holds."""

    def compute_raw_actions(self, observations, conditionings, steps):
        return conditionings[:, 0].astype(int)


def make_toy_task(env_class, gamma=1.0, limit=None, deterministic=False, **arguments):
    name = f"toy-{env_class.__name__}-{limit}-v0"
    if name not in gymnasium.registry:
        gymnasium.register(name, env_class, max_episode_steps=limit)
    return Task(name, gamma, arguments, ["a", "b"], deterministic=deterministic)


def make_catalogue_task(environment, gamma=None, **arguments):
    spec = get_catalogue()[environment]
    return spec.make_task(spec.resolve_arguments(arguments), gamma)


def train_on_task(task, algorithm="auto", steps=100_000, seed=0, weights=None, **settings):
    trainer = Trainer(TrainingConfig(task, algorithm, settings, seed, max_steps=steps, weights=weights))
    trainer.run()
    return trainer


def get_front_values(trainer):
    return np.array(sorted(stack_values(trainer.archive.front).tolist()))


def evaluate_under_weights(trainer, weights, episodes=1):
    """The mean return of the run's best checkpoint, conditioned on `weights`."""
    policy = Policy(trainer.state.best_checkpoint.agent, np.array(weights))
    return trainer.evaluator.evaluate_policies([policy], np.arange(episodes))[0].value


def make_rollout(observations, rewards, ended, terminated=None):
    """Of one environment. Each step leads to the observation 10 higher."""
    column = np.array(observations, dtype=np.float32)[:, None, None]
    done = np.array(ended, dtype=bool)[:, None]
    steps = np.array(list(accumulate(ended[:-1], lambda step, end: 0 if end else step + 1, initial=0)))[:, None]
    is_terminal = done if terminated is None else np.array(terminated)[:, None]
    reward_array = np.array(rewards, dtype=float)[:, None]
    return Rollout(column, np.ones_like(column), steps, 0 * steps, column + 10, reward_array, is_terminal, done)


def dump_entry(entry):
    metadata = {
        "environment": "toy",
        "environment_args": {},
        "objectives": ["a", "b"],
        "gamma": 1,
        "measure": "discounted",
    }
    components = [(dump_agent(entry.checkpoint.agent), entry.conditioning.tolist())]
    return dump_policy(Mixture.parse(entry.id), components, metadata | {"value": entry.evaluation.value.tolist()})


def load_entry_as_policy(entry):
    return SavedPolicy(dump_entry(entry))
