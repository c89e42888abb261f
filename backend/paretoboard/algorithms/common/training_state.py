"""What a learner saves so that a later attempt continues where it stopped."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from paretoboard.serialization import pack_arrays, unpack_arrays

State = dict[str, Any]  # nested in dicts and lists; the leaves are NumPy arrays and JSON values

FORMAT = 1
MIN_SAVE_INTERVAL_SECONDS = 0.5
MAX_SAVE_TIME_FRACTION = 0.015
MAX_BUFFER_BYTES = 16 * 2**20  # of a replay buffer or of stored episodes
MAX_STATE_BYTES = 96 * 2**20  # above this, the learner's part is omitted and the run resumes from its checkpoint
_ARRAY_KEY = "$array"


class Stateful(Protocol):
    def get_state(self, max_bytes: int) -> State:
        """A buffer of experience returns a subset of at most `max_bytes`. Must not draw random numbers."""

    def set_state(self, state: State) -> None: ...


@dataclass(frozen=True)
class ResumePoint:
    """Where an attempt starts. A segment is the first training, or one "Train more"."""

    steps: int = 0  # charged so far, over all segments
    seconds: float = 0.0
    segment_start_steps: int = 0
    segment_start_seconds: float = 0.0
    state: State = field(default_factory=dict)  # empty if none was saved

    @property
    def segment_steps(self) -> int:
        return self.steps - self.segment_start_steps

    @property
    def segment_seconds(self) -> float:
        return self.seconds - self.segment_start_seconds


class StateSaver:
    """Sets the interval between saves by their cost, and holds the latest serialised state until it is stored."""

    def __init__(self) -> None:
        self.pending: bytes | None = None
        self._cost_seconds = 0.0
        self._saved_at = time.monotonic()

    def is_due(self) -> bool:
        interval = max(MIN_SAVE_INTERVAL_SECONDS, self._cost_seconds / MAX_SAVE_TIME_FRACTION)
        return time.monotonic() - self._saved_at >= interval

    def save(self, get_state: Callable[[], State]) -> None:
        start_time = time.monotonic()
        state = get_state()
        if count_bytes(state) > MAX_STATE_BYTES:
            state["learner"] = {}
        self.pending = serialize_state(state)
        self._saved_at = time.monotonic()
        self._cost_seconds = self._saved_at - start_time

    def mark_stored(self, write_seconds: float) -> None:
        self.pending = None
        self._cost_seconds += write_seconds


class LearnerState:
    """The components of a learner that are restored at the start of an attempt and saved during it."""

    def __init__(self, run_state: State) -> None:
        self.run_state = run_state  # as the previous attempt saved it
        self.saver = StateSaver()
        self.get_baseline_state: Callable[[], State] | None = None  # set by `train_each_weight`
        self.begin_part()

    def begin_part(self, part_state: State | None = None) -> None:
        """Stops tracking all components. Later ones are restored from `part_state`, by default from `run_state`."""
        source = self.run_state if part_state is None else part_state
        self.saved: State = dict(source.get("learner", {}))  # by component name
        self._components: dict[str, Stateful] = {}

    def discard(self) -> None:
        """Forgets what the previous attempt saved."""
        self.run_state = {}
        self.begin_part()

    def track(self, **components: Stateful) -> None:
        """Restores each component that was saved under its name, and includes it in later saves."""
        for name, component in components.items():
            if name in self.saved:
                component.set_state(self.saved[name])
        self._components |= components

    def get_component_states(self, max_buffer_bytes: int) -> State:
        states = {name: component.get_state(max_buffer_bytes) for name, component in self._components.items()}
        return self.saved | states

    def save(self, steps: int, seconds: float) -> None:
        """Serialises the state into `saver.pending`, with the run's total `steps` and `seconds`."""

        def get_state() -> State:
            position = {"steps": steps, "seconds": seconds}
            if self.get_baseline_state:
                return position | self.get_baseline_state()
            return position | {"learner": self.get_component_states(MAX_BUFFER_BYTES)}

        self.saver.save(get_state)


def count_bytes(node: Any) -> int:
    """Of all arrays in a state."""
    if isinstance(node, dict | list):
        return sum(map(count_bytes, node.values() if isinstance(node, dict) else node))
    return node.nbytes if isinstance(node, np.ndarray) else 0


def serialize_state(state: State) -> bytes:
    arrays: dict[str, np.ndarray] = {}

    def extract_arrays(node: Any) -> Any:
        if isinstance(node, np.ndarray):
            name = str(len(arrays))
            arrays[name] = node
            return {_ARRAY_KEY: name}
        if isinstance(node, dict):
            return {key: extract_arrays(child) for key, child in node.items()}
        return [extract_arrays(child) for child in node] if isinstance(node, list) else node

    return pack_arrays({"format": FORMAT, "state": extract_arrays(state)}, arrays)


def deserialize_state(data: bytes) -> State:
    """Empty for another format: the run then resumes from its checkpoint."""
    header, arrays = unpack_arrays(data)

    def insert_arrays(node: Any) -> Any:
        if isinstance(node, dict):
            if _ARRAY_KEY in node:
                return arrays[node[_ARRAY_KEY]]
            return {key: insert_arrays(child) for key, child in node.items()}
        return [insert_arrays(child) for child in node] if isinstance(node, list) else node

    return insert_arrays(header["state"]) if header["format"] == FORMAT else {}
