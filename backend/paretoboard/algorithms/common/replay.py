"""Replay buffers with stratified and prioritised sampling."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from paretoboard.algorithms.common.returns import compute_n_step_returns
from paretoboard.algorithms.common.rollouts import Rollout
from paretoboard.algorithms.common.training_state import State

MAX_OBSERVATION_ELEMENTS = 40_000_000  # over the entire buffer
MAX_STRATUM_SIZE = 64  # rows per state-action pair
PRIORITY_EXPONENT = 0.5
PRIORITY_EPSILON = 1e-3


class Transitions(NamedTuple):
    """`observations` is (batch, observation_size). The rest are (batch, n_step, ...), for 1 to n steps ahead."""

    observations: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray  # discounted sums
    next_observations: np.ndarray
    discounts: np.ndarray  # of the bootstrap value; 0 if the episode terminated


class SequenceSample(NamedTuple):
    """Consecutive steps, as (time, sequences, ...). Entries where `valid_mask` is False are padding."""

    observations: np.ndarray
    raw_actions: np.ndarray
    rewards: np.ndarray
    next_observations: np.ndarray
    terminated: np.ndarray
    valid_mask: np.ndarray  # False after the end


def hash_rows(*columns: np.ndarray) -> list[int]:
    """Returns a 64-bit hash per row. Python's `hash` of bytes would differ between processes."""
    dtype = np.promote_types(columns[0].dtype, np.float32)
    bits = np.column_stack(columns).astype(dtype, order="C").view(np.uint32).astype(np.uint64)
    multipliers = np.random.PCG64(0).random_raw(bits.shape[1]) | np.uint64(1)
    return ((bits ^ (bits >> np.uint64(16))) * multipliers).sum(axis=1).tolist()


class StratifiedReplayBuffer:
    """Samples a state-action pair (a stratum) uniformly, then one of its most recent transitions.

    In a uniform buffer, transitions near the initial state far outnumber those of rarely visited states. If
    observations never repeat, this is a uniform FIFO buffer.
    """

    def __init__(self, capacity: int, elements_per_row: int, stratified: bool = True) -> None:
        """`elements_per_row` counts one row's observation elements, and limits the capacity."""
        self.capacity = size = max(100, min(capacity, MAX_OBSERVATION_ELEMENTS // elements_per_row))
        self._stratified = stratified
        self._keys = [0] * size  # each row's stratum key
        self._indices_by_key: dict[int, list[int]] = {}  # each stratum's rows, oldest first
        self._priorities = np.ones(size)
        self._max_priority = 1.0
        self._added_count = 0
        self._stratum_fractions = np.zeros(0)  # per row: 1 / the size of its stratum
        self._cumulative_weights = np.zeros(0)
        self._new_row_count = self._new_priority_count = 0  # since those two arrays were computed

    def __len__(self) -> int:
        return min(self._added_count, self.capacity)

    def _allocate_rows(self, observations: np.ndarray, raw_actions: np.ndarray) -> np.ndarray:
        # Unique keys make each row its own stratum: a uniform FIFO buffer.
        keys = (
            hash_rows(observations, raw_actions)
            if self._stratified
            else range(self._added_count, self._added_count + len(raw_actions))
        )
        indices = np.array([self._allocate_row(key) for key in keys])
        self._priorities[indices] = self._max_priority
        return indices

    def _count_rows_within(self, max_bytes: int, columns: Sequence[np.ndarray]) -> int:
        return min(len(self), max_bytes // sum(column[:1].nbytes for column in columns))

    def _allocate_row(self, key: int) -> int:
        """Returns the row to overwrite: the stratum's oldest if the stratum is full, else the buffer's."""
        if len(self._indices_by_key.get(key, ())) == MAX_STRATUM_SIZE:
            index = self._indices_by_key[key].pop(0)
        else:
            index = self._added_count % self.capacity
            if self._added_count >= self.capacity:
                self._indices_by_key[self._keys[index]].remove(index)
                if not self._indices_by_key[self._keys[index]]:
                    del self._indices_by_key[self._keys[index]]
            self._keys[index] = key
            self._added_count += 1
            self._new_row_count += 1
        self._indices_by_key.setdefault(key, []).append(index)
        return index

    def sample_indices(self, count: int, rng: np.random.Generator) -> np.ndarray:
        refresh_threshold = len(self) // 50
        if self._new_row_count + self._new_priority_count > refresh_threshold:
            if self._new_row_count > refresh_threshold:
                strata = map(self._indices_by_key.__getitem__, self._keys[: len(self)])
                self._stratum_fractions = 1 / np.fromiter(map(len, strata), float)
                self._new_row_count = 0
            priorities = self._priorities[: len(self._stratum_fractions)]
            self._cumulative_weights = np.cumsum(self._stratum_fractions * priorities)
            self._new_priority_count = 0
        return np.searchsorted(self._cumulative_weights, rng.random(count) * self._cumulative_weights[-1])

    def update_priorities(self, indices: np.ndarray, errors: np.ndarray, progress: float) -> np.ndarray:
        """Sets priorities from TD `errors`, and returns importance-sampling weights (Schaul et al. 2016)."""
        importance_weights = self._priorities[indices] ** -(0.4 + 0.6 * progress)
        self._priorities[indices] = (errors + PRIORITY_EPSILON) ** PRIORITY_EXPONENT
        self._max_priority = float(self._priorities[indices].max())
        self._new_priority_count += len(indices)
        return importance_weights / importance_weights.mean()


class NStepReplayBuffer(StratifiedReplayBuffer):
    """Transitions, each with the n steps that followed it."""

    def __init__(
        self,
        capacity: int,
        observation_size: int,
        objective_count: int,
        gamma: float,
        n_step: int,
        observation_dtype: DTypeLike = np.float32,
        stratified: bool = True,
    ) -> None:
        super().__init__(capacity, (1 + n_step) * observation_size, stratified)
        self.gamma, self.n_step = gamma, n_step
        size = self.capacity
        self._rows = Transitions(
            np.zeros((size, observation_size), dtype=observation_dtype),
            np.zeros((size, n_step), dtype=np.int64),
            np.zeros((size, n_step, objective_count), dtype=np.float32),
            np.zeros((size, n_step, observation_size), dtype=observation_dtype),
            np.zeros((size, n_step), dtype=np.float32),
        )

    def add(self, rollout: Rollout) -> None:
        reward_sums, last_times, discounts = compute_n_step_returns(
            rollout.rewards, rollout.terminated, rollout.done, self.gamma, self.n_step
        )
        lookahead_index = last_times, np.arange(last_times.shape[1])[:, None]
        fields = (
            rollout.observations,
            rollout.raw_actions[lookahead_index],
            reward_sums,
            rollout.next_observations[lookahead_index],
            discounts,
        )
        self._insert(Transitions(*(field.reshape(-1, *field.shape[2:]) for field in fields)))

    def _insert(self, transitions: Transitions) -> np.ndarray:
        indices = self._allocate_rows(transitions.observations, transitions.actions[:, 0])
        for column, values in zip(self._rows, transitions, strict=True):
            column[indices] = values
        return indices

    def get_state(self, max_bytes: int) -> State:
        """Evenly spaced rows, oldest first."""
        row_count = self._count_rows_within(max_bytes, [*self._rows, self._priorities])
        indices = (self._added_count + np.arange(row_count) * len(self) // max(row_count, 1)) % max(len(self), 1)
        return {"columns": list(self.get_transitions(indices)), "priorities": self._priorities[indices]}

    def set_state(self, state: State) -> None:
        if len(state["priorities"]):
            self._priorities[self._insert(Transitions(*state["columns"]))] = state["priorities"]
            self._max_priority = float(state["priorities"].max())

    def get_transitions(self, indices: np.ndarray) -> Transitions:
        return Transitions(*(column[indices] for column in self._rows))


class SequenceReplayBuffer(StratifiedReplayBuffer):
    """Single steps, each linked to its successor, so that a sequence may be longer than a rollout."""

    def __init__(self, capacity: int, first_rollout: Rollout) -> None:
        super().__init__(capacity, 2 * first_rollout.observations.shape[2])
        self._columns = [
            np.zeros((self.capacity, *field.shape[2:]), field.dtype) for field in self._get_stored_fields(first_rollout)
        ]
        self._num_envs = first_rollout.done.shape[1]
        self._time = 0
        self._serial_numbers = np.zeros(self.capacity, dtype=np.int64)  # detect overwritten successors
        self._successor_indices = np.arange(self.capacity)
        self._previous_indices = np.zeros(self._num_envs, dtype=np.int64)

    @staticmethod
    def _get_stored_fields(rollout: Rollout) -> tuple[np.ndarray, ...]:
        return rollout.observations, rollout.raw_actions, rollout.rewards, rollout.next_observations, rollout.terminated

    def add(self, rollout: Rollout) -> None:
        for steps, *fields in zip(rollout.steps, *self._get_stored_fields(rollout), strict=True):
            indices = self._allocate_rows(*fields[:2])
            for column, values in zip(self._columns, fields, strict=True):
                column[indices] = values
            self._time += 1
            self._serial_numbers[indices] = self._time * self._num_envs + np.arange(self._num_envs)
            self._successor_indices[self._previous_indices[steps > 0]] = indices[steps > 0]
            self._previous_indices = indices

    def get_state(self, max_bytes: int) -> State:
        """The newest rows, ordered so that each is followed by its successor, if it has one."""
        row_count = self._count_rows_within(max_bytes, self._columns)
        indices = self._serial_numbers[: len(self)].argsort()[len(self) - row_count :]
        indices = indices[(self._serial_numbers[indices] % self._num_envs).argsort(kind="stable")]
        is_linked = (self._successor_indices[indices[:-1]] == indices[1:]) & (
            np.diff(self._serial_numbers[indices]) == self._num_envs
        )
        return {"columns": [column[indices] for column in self._columns], "is_linked": is_linked}

    def set_state(self, state: State) -> None:
        columns, is_linked = state["columns"], state["is_linked"]
        if not len(columns[0]):
            return
        indices = self._allocate_rows(*columns[:2])
        for column, values in zip(self._columns, columns, strict=True):
            column[indices] = values
        self._time = len(indices)
        self._serial_numbers[indices] = np.arange(len(indices)) * self._num_envs
        self._successor_indices[indices[:-1][is_linked]] = indices[1:][is_linked]

    def sample_sequences(self, count: int, length: int, rng: np.random.Generator) -> SequenceSample:
        """Samples `count` sequences of up to `length` steps, each within one episode, padded to the longest."""
        indices, valid_masks = [self.sample_indices(count, rng)], [np.ones(count, dtype=bool)]
        while len(indices) < length:
            next_indices = self._successor_indices[indices[-1]]
            continues = valid_masks[-1] & (
                self._serial_numbers[next_indices] == self._serial_numbers[indices[-1]] + self._num_envs
            )
            if not continues.any():
                break
            indices.append(next_indices)
            valid_masks.append(continues)
        fields = [column[np.array(indices)] for column in self._columns]
        return SequenceSample._make([*fields, np.array(valid_masks)])
