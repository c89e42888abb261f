"""Maps observations to state indices, for the tabular learners."""

from typing import Any

import numpy as np

from paretoboard.environments.spaces import ObservationCodec
from paretoboard.errors import ParetoboardError

TERMINAL = -1  # the next state after the end of an episode


class TooManyStatesError(ParetoboardError):
    pass


class StateIndex:
    """Each distinct observation is a state, indexed in order of first occurrence."""

    def __init__(self, codec: ObservationCodec, max_states: int) -> None:
        self.observations: list[np.ndarray] = []  # flat, by state index
        self._codec = codec
        self._max_states = max_states
        self._indices: dict[bytes, int] = {}

    def add_observation(self, observation: Any) -> int:
        """Returns the state index of an observation from the environment, which is added if it is new."""
        return self.add_flat_observation(np.array(self._codec.flatten(observation), dtype=self._codec.dtype))

    def add_flat_observation(self, observation: np.ndarray) -> int:
        observation = observation.astype(self._codec.dtype, copy=False)
        index = self._indices.setdefault(observation.tobytes(), len(self.observations))
        if index == len(self.observations):
            if index == self._max_states:
                raise TooManyStatesError(
                    f"the task has more than {self._max_states:,} distinct observations, too many for a table; "
                    "raise max_states, or use an algorithm with a network"
                )
            self.observations.append(observation)
        return index
