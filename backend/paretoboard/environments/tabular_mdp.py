"""A finite MDP that a user has uploaded as a table."""

import hashlib
import re
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from paretoboard.environments.spaces import MAX_ACTIONS
from paretoboard.environments.tabular import Dynamics, TabularEnv
from paretoboard.errors import InputError
from paretoboard.serialization import pack_arrays, unpack_arrays
from paretoboard.validation import Input

ID_PREFIX = "table-"
MAX_OUTCOMES = 10_000_000  # after `action_remap` has given every state every action


class MDPMetadata(Input):
    state_names: list[str]
    action_names: list[str] = Field(min_length=1, max_length=MAX_ACTIONS)
    objectives: list[Annotated[str, Field(max_length=200)]] = Field(min_length=2, max_length=64)
    units: dict[str, str]
    time_limit: int = Field(ge=1, le=100_000)


class TabularMDP:
    """An MDP and its serialised form, `data`, whose hash is its id. The array names are part of that stored format.

    `states`, `actions`, `following` (next states), `chances` (probabilities) and `rewards` have one row per transition;
    `start` and `terminal` have one per state. An action that is unavailable in a state acts as the first available one.
    """

    def __init__(self, data: bytes) -> None:
        self.data = data
        header, self.arrays = unpack_arrays(data)
        self.metadata = MDPMetadata.validate_input(header, "file")

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray], **metadata: Any) -> "TabularMDP":
        mdp = cls(pack_arrays(metadata, arrays))
        mdp.dynamics  # noqa: B018  (raises if it exceeds MAX_OUTCOMES)
        return mdp

    def __reduce__(self) -> tuple:
        return TabularMDP, (self.data,)

    @cached_property
    def id(self) -> str:
        return ID_PREFIX + hashlib.sha256(self.data).hexdigest()[:16]

    @cached_property
    def action_remap(self) -> np.ndarray:
        """(states, actions): the action that is executed."""
        shape = len(self.metadata.state_names), len(self.metadata.action_names)
        self._validate_size(shape[0] * shape[1])
        is_available = np.zeros(shape, dtype=bool)
        is_available[self.arrays["states"], self.arrays["actions"]] = True
        return np.where(is_available, np.arange(shape[1]), is_available.argmax(axis=1)[:, None])

    @staticmethod
    def _validate_size(outcome_count: int) -> None:
        if outcome_count > MAX_OUTCOMES:
            raise InputError("file", f"states x actions x outcomes is {outcome_count:,}; the limit is {MAX_OUTCOMES:,}")

    @cached_property
    def dynamics(self) -> Dynamics:
        arrays = self.arrays
        state_count, action_count = self.action_remap.shape
        row_pairs = arrays["states"] * action_count + arrays["actions"]
        order = row_pairs.argsort(kind="stable")
        executed_pairs = (np.arange(state_count)[:, None] * action_count + self.action_remap).ravel()
        first_rows, end_rows = (row_pairs[order].searchsorted(executed_pairs, side) for side in ("left", "right"))
        outcome_counts = end_rows - first_rows
        self._validate_size(outcome_counts.sum())
        rows = order[np.repeat(end_rows - outcome_counts.cumsum(), outcome_counts) + np.arange(outcome_counts.sum())]
        next_states, probabilities, rewards = (arrays[name][rows] for name in ("following", "chances", "rewards"))
        start = arrays["start"] / arrays["start"].sum()
        pairs = np.repeat(np.arange(len(executed_pairs)), outcome_counts)
        observations = np.arange(state_count)
        return Dynamics(
            pairs, next_states, probabilities, rewards, start, arrays["terminal"], observations, action_count
        )

    def make_env(self) -> TabularEnv:
        env = TabularEnv(self.dynamics)
        env.observation_names, env.action_names = self.metadata.state_names, self.metadata.action_names
        return env


def is_uploaded_table(environment: str) -> bool:
    """Whether this is the id of a `TabularMDP`. A plugin's `table-tennis-v0` is not."""
    return bool(re.fullmatch(ID_PREFIX + "[0-9a-f]{16}", environment))
