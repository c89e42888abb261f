"""A probability distribution over stored policies. Its id encodes it, so it is immutable and needs no database row."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from paretoboard.errors import NotFoundError

ID_PREFIX = "mix-"
PROBABILITY_SCALE = 10**9
MAX_POLICIES = 64
COMPONENT_PATTERN = re.compile(r"[0-9a-f]+_[1-9][0-9]{0,9}")  # policy id, integer weight


@dataclass(frozen=True)
class Mixture:
    """A single policy is a mixture of one."""

    policy_ids: tuple[str, ...]
    integer_weights: tuple[int, ...]  # probabilities in units of 1 / PROBABILITY_SCALE

    @classmethod
    def from_probabilities(cls, policy_ids: Sequence[str], probabilities: np.ndarray) -> "Mixture":
        weights = (max(round(probability * PROBABILITY_SCALE), 1) for probability in probabilities.tolist())
        return cls(tuple(policy_ids), tuple(weights))

    @classmethod
    def parse(cls, identifier: str) -> "Mixture":
        if not identifier.startswith(ID_PREFIX):
            return cls((identifier,), (PROBABILITY_SCALE,))
        components = identifier.removeprefix(ID_PREFIX).split("-")
        if len(components) > MAX_POLICIES or not all(map(COMPONENT_PATTERN.fullmatch, components)):
            raise NotFoundError("policy_id", "this is not the id of a mixture")
        ids, integer_weights = zip(*(component.split("_") for component in components), strict=True)
        return cls(ids, tuple(map(int, integer_weights)))

    @property
    def id(self) -> str:
        if len(self.policy_ids) == 1:
            return self.policy_ids[0]
        components = zip(self.policy_ids, self.integer_weights, strict=True)
        return ID_PREFIX + "-".join(f"{policy_id}_{weight}" for policy_id, weight in components)

    @property
    def probabilities(self) -> np.ndarray:
        return np.array(self.integer_weights) / sum(self.integer_weights)

    def sample_policy_id(self, seed: int | None = None) -> str:
        if len(self.policy_ids) == 1:
            return self.policy_ids[0]
        # A separate stream: an environment that is reset with the same `seed` would sample the same number.
        rng = np.random.default_rng(None if seed is None else [seed, 1])
        return self.policy_ids[rng.choice(len(self.integer_weights), p=self.probabilities)]
