"""Gymnasium spaces as plain data, and codecs between their samples and flat arrays.

A saved policy carries these descriptions, so it reads observations and writes actions without its environment.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import DTypeLike
from PIL import Image

from paretoboard.errors import InputError, ParetoboardError

Description = dict[str, Any]
IMAGE_SIDE = 48  # pixels; image observations are downscaled to this height and width
MAX_ACTIONS = 4096
MAX_MAGNITUDE = 1e30  # replaces an infinite bound, which JSON cannot represent
MAX_FLOAT32_INTEGER = 2**24
MAX_MAGNITUDE_PER_RANGE = 2**8  # above this ratio, float32 resolves a column's range into fewer than 2**16 values


def describe_space(space: spaces.Space) -> Description:
    match space:
        case spaces.Dict():
            return {"kind": "dict", "parts": [[key, describe_space(part)] for key, part in space.items()]}
        case spaces.Tuple():
            return {"kind": "tuple", "parts": [[index, describe_space(part)] for index, part in enumerate(space)]}
        case spaces.Box() if space.dtype == np.uint8 and len(space.shape) == 3 and min(space.shape[:2]) >= 16:
            return {"kind": "image", "shape": list(space.shape)}
        case spaces.Box():
            low, high = space.low, space.high
        case spaces.Discrete():
            low, high = np.asarray(space.start), np.asarray(space.start + space.n - 1)
        case spaces.MultiDiscrete():
            low, high = space.start, space.start + space.nvec - 1
        case spaces.MultiBinary():
            low, high = np.zeros(space.shape), np.ones(space.shape)
        case _:
            raise ParetoboardError(
                f"{type(space).__name__} spaces are not supported; "
                "expected Box, Discrete, MultiDiscrete, MultiBinary, Dict or Tuple"
            )
    low, high = (bound.astype(float).clip(-MAX_MAGNITUDE, MAX_MAGNITUDE).ravel().tolist() for bound in (low, high))
    return {"kind": "array", "shape": list(space.shape or ()), "dtype": str(space.dtype), "low": low, "high": high}


def _list_leaf_spaces(description: Description) -> list[Description]:
    if "parts" in description:
        return [leaf for _, part in description["parts"] for leaf in _list_leaf_spaces(part)]
    return [description]


def _downscale_image(image: Any) -> np.ndarray:
    image = np.asarray(image, dtype=np.uint8)
    planes = [image] if image.shape[2] == 3 else list(image.transpose(2, 0, 1))
    resized = [Image.fromarray(plane).resize((IMAGE_SIDE, IMAGE_SIDE), Image.Resampling.BOX) for plane in planes]
    return np.dstack([np.asarray(plane) for plane in resized]).ravel()


def _make_flatten_function(description: Description) -> Callable[[Any], np.ndarray]:
    if "parts" in description:
        parts = [(key, _make_flatten_function(part)) for key, part in description["parts"]]
        return lambda observation: np.concatenate([flatten(observation[key]) for key, flatten in parts])
    if description["kind"] == "image":
        return _downscale_image
    return np.asarray if len(description["shape"]) == 1 else np.ravel


def _contains_text(value: Any) -> bool:
    pending = [[value]]
    while pending:
        items = pending.pop()
        if str in (types := set(map(type, items))):
            return True
        pending += [item for item in items if isinstance(item, list)] if list in types else []
    return False


def _validate_sample(description: Description, value: Any, field: str) -> None:
    """Checks structure, shape and finiteness. Not bounds: real observations often violate the declared ones."""
    if "parts" in description:
        keys = [key for key, _ in description["parts"]]
        if description["kind"] == "dict" and not (isinstance(value, dict) and set(value) == set(keys)):
            raise InputError(field, f"expected an object with the keys {', '.join(keys)}")
        if description["kind"] == "tuple" and not (isinstance(value, list | tuple) and len(value) == len(keys)):
            raise InputError(field, f"expected a list of {len(keys)} parts")
        for key, part in description["parts"]:
            _validate_sample(part, value[key], f"{field}.{key}")
        return
    shape = tuple(description["shape"])
    expected = f"expected numbers of shape {list(shape)}" if shape else "expected one number"
    if _contains_text(value):  # as an array, one long string would give every element its size
        raise InputError(field, f"{expected}, but got a non-numeric value")
    try:
        array = np.asarray(value)
    except ValueError:
        raise InputError(field, f"{expected}, but the rows differ in length") from None
    if array.dtype.kind not in "biuf":
        raise InputError(field, f"{expected}, but got a non-numeric value")
    if array.shape != shape:
        raise InputError(field, f"{expected}, but got shape {list(array.shape)}")
    if not (np.abs(array.astype(float)) <= MAX_MAGNITUDE).all():
        extreme = array.flat[np.abs(array.astype(float)).argmax()]  # the first NaN, if there is one
        raise InputError(field, f"every number must be finite and within ±{MAX_MAGNITUDE:g}, but got {extreme}")
    if description["kind"] == "image" and not ((array >= 0) & (array <= 255)).all():
        raise InputError(field, f"expected pixel values from 0 to 255, but got {array.min()} to {array.max()}")


def _needs_float64(leaf: Description) -> bool:
    """Whether float32 would merge values that the leaf's dtype and bounds allow, such as consecutive Unix times."""
    if leaf["kind"] == "image" or np.can_cast(leaf["dtype"], np.float32):
        return False
    low, high = np.array(leaf["low"]), np.array(leaf["high"])
    magnitude = np.maximum(np.abs(low), np.abs(high))
    if (magnitude > MAX_FLOAT32_INTEGER).any():
        return True
    is_narrow = (high > low) & (magnitude > MAX_MAGNITUDE_PER_RANGE * (high - low))
    return np.dtype(leaf["dtype"]).kind == "f" and bool(is_narrow.any())


class ObservationCodec:
    """Turns observations into rows of `dtype`: float32, or float64 where that would lose information."""

    def __init__(self, description: Description, dtype: DTypeLike | None = None) -> None:
        self.description = description
        self.flatten = _make_flatten_function(description)
        leaves = _list_leaf_spaces(description)
        self.channels = description["shape"][2] if description["kind"] == "image" else 0
        low: list[float] = []
        high: list[float] = []
        is_integer: list[bool] = []
        for leaf in leaves:
            pixel_count = IMAGE_SIDE**2 * leaf["shape"][2] if leaf["kind"] == "image" else 0
            low += leaf.get("low", [0] * pixel_count)
            high += leaf.get("high", [255] * pixel_count)
            is_integer += [np.dtype(leaf.get("dtype", float)).kind != "f"] * (len(low) - len(is_integer))
        self.low, self.high = np.array(low), np.array(high)
        self.is_integer = np.array(is_integer)
        self.size = len(low)
        if dtype is None:
            dtype = np.float64 if any(map(_needs_float64, leaves)) else np.float32
        self.dtype = np.dtype(dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        """For the arguments of a spawned process: `flatten` may be a closure."""
        return ObservationCodec, (self.description, self.dtype)

    def parse(self, observation: Any, field: str = "observation") -> np.ndarray:
        """`flatten` for untrusted input. Raises `InputError` for `field`."""
        if "names" in self.description:
            state_index = self._state_indices.get(observation) if isinstance(observation, str) else observation
            if not isinstance(state_index, int | np.integer) or not 0 <= state_index < len(self._state_indices):
                raise InputError(
                    field, f"expected the name of a state, or its number from 0 to {len(self._state_indices) - 1}"
                )
            observation = state_index
        _validate_sample(self.description, observation, field)
        return self.flatten(observation)

    @cached_property
    def _state_indices(self) -> dict[str, int]:
        return {name: state_index for state_index, name in enumerate(self.description["names"])}


class CopiedRows(Sequence):
    """The rows of an array. Each access returns a new copy."""

    def __init__(self, rows: np.ndarray) -> None:
        self._rows = rows

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: Any) -> Any:
        return self._rows[index].copy()


class ActionCodec:
    """Decodes raw actions, the outputs of a policy: an index if the space is discrete, else a row in [-1, 1]."""

    def __init__(self, description: Description) -> None:
        if description["kind"] != "array":
            raise ParetoboardError(
                f"action_space must be Discrete, MultiDiscrete, MultiBinary or Box, not {description['kind']}"
            )
        self.description = description
        self.shape = tuple(description["shape"])
        self.dtype = np.dtype(description["dtype"])
        self.low, self.high = np.array(description["low"]), np.array(description["high"])
        self.discrete = self.dtype.kind != "f"
        size = np.prod(self.high - self.low + 1) if self.discrete else len(self.low)
        if size > MAX_ACTIONS:
            raise ParetoboardError(f"action_space has {size:.0f} actions; the limit is {MAX_ACTIONS}")
        self.size = int(size)
        bounded = (self.low > -MAX_MAGNITUDE) & (self.high < MAX_MAGNITUDE)
        self.midpoint = np.where(bounded, (self.low + self.high) / 2, np.clip(0, self.low, self.high))
        self.half_range = np.where(bounded, (self.high - self.low) / 2, 1.0)

    @cached_property
    def discrete_actions(self) -> Sequence[Any]:
        """The discrete actions by index. An array is a copy, since `step` may modify its action in place."""
        counts = (self.high - self.low + 1).astype(int)
        grid = (np.indices(tuple(counts)).reshape(len(counts), -1).T + self.low).astype(self.dtype)
        return CopiedRows(grid.reshape(-1, *self.shape)) if self.shape else grid.ravel().tolist()

    def decode(self, raw_actions: np.ndarray) -> list[Any]:
        if self.discrete:
            discrete_actions = self.discrete_actions
            return [discrete_actions[index] for index in raw_actions.tolist()]
        scaled = (self.midpoint + self.half_range * raw_actions).clip(self.low, self.high)
        return list(scaled.astype(self.dtype).reshape(-1, *self.shape))

    def remap_unavailable(self, raw_actions: np.ndarray, observations: np.ndarray) -> np.ndarray:
        """For a tabular MDP whose states lack some actions: replaces each of those by the action that is executed."""
        action_remap = self.description.get("stand_ins")  # the key in stored policies
        if action_remap is None:
            return raw_actions
        pairs = zip(observations, raw_actions.tolist(), strict=True)
        return np.array([action_remap[int(observation[0])][raw_action] for observation, raw_action in pairs])

    def get_action_name(self, action: Any) -> str | None:
        return self.description["names"][action] if "names" in self.description else None

    def sample_raw_actions(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return rng.integers(self.size, size=count) if self.discrete else rng.uniform(-1, 1, (count, self.size))


def to_json(sample: Any) -> Any:
    """An observation or an action as lists, objects and numbers."""
    if isinstance(sample, dict):
        return {key: to_json(part) for key, part in sample.items()}
    if isinstance(sample, tuple):
        return [to_json(part) for part in sample]
    return np.asarray(sample).tolist()
