"""A task: an environment, its arguments and a discount factor."""

import warnings
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import gymnasium
import mo_gymnasium  # noqa: F401  (registers its environments)
import numpy as np
from gymnasium.wrappers import OrderEnforcing, TimeLimit

from paretoboard.environments.dependence import Dependence
from paretoboard.environments.spaces import ActionCodec, ObservationCodec, describe_space
from paretoboard.environments.tabular import Dynamics, TabularEnv
from paretoboard.environments.tabular_mdp import TabularMDP

DEFAULT_TIME_LIMIT = 1000  # for environments registered without one
AVERAGED_STEPS = 1000  # the horizon of an average-reward task


class ContinuingWrapper(gymnasium.Wrapper):
    """Turns an episodic environment into a continuing one: it resets at the end of each episode, and reports none."""

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return self.env.reset()[0] if terminated or truncated else observation, reward, False, False, info


@dataclass
class Task:
    """`environment` and `arguments` reach `gymnasium.make`, which imports modules and opens files.

    Values from a request must have been validated against the catalogue.
    """

    environment: str
    gamma: float
    arguments: dict[str, Any] = field(default_factory=dict)
    objective_names: list[str] = field(default_factory=list)
    average: bool = False  # average reward: values are the mean reward over AVERAGED_STEPS steps, across episodes
    instances: int | None = None  # the maximum number of open environments; training and evaluation share them
    evaluation_steps: int | None = None  # the step budget of the final evaluation
    mdp: TabularMDP | None = None  # an uploaded table, which is then the environment
    deterministic: bool = False  # declared: a policy's episodes are identical for every seed
    verified: bool = False  # a test checks `deterministic`, and that episodes and copies are independent
    fingerprint: str | None = None  # of a plugin's source code
    dependence: Dependence = field(default_factory=Dependence)  # what probing has found so far

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Closes every open environment."""
        while self.open_envs:
            self.open_envs.pop().close()
        vars(self).pop("reference_env", None)

    @cached_property
    def open_envs(self) -> list[gymnasium.Env]:
        return []

    @cached_property
    def episode_limit(self) -> int:
        if self.mdp:
            return self.mdp.metadata.time_limit
        return gymnasium.spec(self.environment).max_episode_steps or DEFAULT_TIME_LIMIT

    @property
    def time_limit(self) -> int:
        """The maximum number of steps in one return."""
        return AVERAGED_STEPS if self.average else self.episode_limit

    def compute_discount_factors(self, steps: np.ndarray) -> np.ndarray:
        """The coefficient in the return of a reward at each of `steps`, which count from 0."""
        return np.full(len(steps), 1 / AVERAGED_STEPS) if self.average else self.gamma**steps

    def make_env(self, **options: Any) -> gymnasium.Env:
        env: gymnasium.Env
        if self.mdp:
            env = TimeLimit(self.mdp.make_env(), self.episode_limit)
        else:
            with warnings.catch_warnings(action="ignore"):  # about bounds' precision and newer versions
                env = gymnasium.make(
                    self.environment, self.episode_limit, disable_env_checker=True, **self.arguments, **options
                )
        self.open_envs.append(TimeLimit(ContinuingWrapper(env), AVERAGED_STEPS) if self.average else env)
        return self.open_envs[-1]

    def release_envs(self, envs: list[gymnasium.Env]) -> None:
        """Closes `envs`, unless `instances` is set: then other callers share them."""
        for env in envs:
            if not self.instances and env in self.open_envs:
                self.open_envs.remove(env)
                env.close()

    def get_env(self, env_index: int) -> gymnasium.Env:
        """A new environment; or if `instances` is set, the one that all callers share for `env_index`."""
        return self.open_envs[env_index] if self.instances and env_index < len(self.open_envs) else self.make_env()

    @cached_property
    def reference_env(self) -> gymnasium.Env:
        """An instance to read spaces and metadata from."""
        return self.get_env(0)

    @cached_property
    def dynamics(self) -> Dynamics | None:
        """The transition table, if the environment is a `TabularEnv` under no wrapper that could alter it."""
        env = self.reference_env
        while isinstance(env, TimeLimit | OrderEnforcing | ContinuingWrapper):
            env = env.env
        return env.dynamics if isinstance(env, TabularEnv) else None

    @property
    def is_deterministic(self) -> bool:
        """Declared, or a deterministic tabular MDP. Never under `average`: voting's policies are stochastic."""
        dynamics = self.dynamics
        is_deterministic_mdp = dynamics is not None and not dynamics.is_stochastic and dynamics.start.max() == 1
        return (self.deterministic or is_deterministic_mdp) and not self.average

    @property
    def needs_probing(self) -> bool:
        """Whether the independence of its episodes is unverified, so that `probe_dependence` must test it."""
        return not self.verified and self.dynamics is None

    @cached_property
    def observations(self) -> ObservationCodec:
        names = {"names": self.mdp.metadata.state_names} if self.mdp else {}
        return ObservationCodec(describe_space(self.reference_env.observation_space) | names)

    @cached_property
    def actions(self) -> ActionCodec:
        description = describe_space(self.reference_env.action_space)
        if self.mdp:
            description["names"] = self.mdp.metadata.action_names
            action_remap = self.mdp.action_remap
            if (action_remap != np.arange(action_remap.shape[1]))[~self.mdp.arrays["terminal"]].any():
                description["stand_ins"] = action_remap.tolist()
        return ActionCodec(description)

    @cached_property
    def objective_count(self) -> int:
        return int(self.reference_env.get_wrapper_attr("reward_space").shape[0])
