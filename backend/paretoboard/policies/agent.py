"""An agent is one checkpoint of a learner. With a conditioning, it is a policy."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from paretoboard.environments.spaces import ActionCodec, ObservationCodec

MAX_SIMULATIONS = 128  # tree search simulations per action


class Agent(ABC):
    """Defined entirely by a JSON-serializable `config` and named `arrays`, which are what a checkpoint stores."""

    kind: ClassVar[str]
    reads_return = False  # whether its conditioning is the episode's return so far, discounted by `config["gamma"]`
    min_episodes_per_env = 1  # below this, constructing another environment costs more than batching saves

    def __init__(
        self,
        observations: ObservationCodec,
        actions: ActionCodec,
        config: dict[str, Any],
        arrays: dict[str, np.ndarray],
    ) -> None:
        self.observations = observations
        self.actions = actions
        self.config = config
        self.arrays = arrays

    @property
    def takes_weights(self) -> bool:
        """Whether any weight vector is a valid conditioning."""
        return False

    @property
    def memory_size(self) -> int:
        """The size of the recurrent state that is carried between the steps of an episode."""
        return 0

    @abstractmethod
    def compute_raw_actions(self, observations: np.ndarray, conditionings: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """Returns the input of `ActionCodec.decode` for a batch of flat observations and their step indices."""

    def compute_step(
        self, observations: np.ndarray, conditionings: np.ndarray, steps: np.ndarray, memory: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns (raw_actions, next_memory). `memory` is (batch, memory_size), and zero at the start of an episode."""
        return self.compute_raw_actions(observations, conditionings, steps), memory

    def select_actions(
        self, observations: np.ndarray, conditionings: np.ndarray, steps: np.ndarray, memory: np.ndarray
    ) -> tuple[list[Any], np.ndarray]:
        """Like `compute_step`, but returns actions for `env.step`."""
        cast_observations = observations.astype(self.observations.dtype)
        raw_actions, memory = self.compute_step(cast_observations, conditionings, steps, memory)
        return self.actions.decode(self.actions.remap_unavailable(raw_actions, observations)), memory


@dataclass(frozen=True, eq=False)
class Policy:
    agent: Agent
    conditioning: np.ndarray


class EpisodeActor:
    """Keeps the step index and the memory of one episode. The conditioning may change between steps."""

    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self._steps = np.zeros(1, dtype=np.int64)
        self._memory = np.zeros((1, agent.memory_size))

    def select_action(self, observation: np.ndarray, conditioning: np.ndarray) -> Any:
        """Returns the action for `env.step`, given a flat observation."""
        (action,), self._memory = self.agent.select_actions(
            observation[None], conditioning[None], self._steps, self._memory
        )
        self._steps += 1
        return action
