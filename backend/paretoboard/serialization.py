"""The container format of all binary files: safetensors, whose `header` array is JSON. Nothing in it is executed."""

import json
from typing import Any

import numpy as np
import safetensors.numpy
from pydantic_core import from_json

from paretoboard.errors import InputError


def to_byte_array(data: bytes) -> np.ndarray:
    return np.frombuffer(data, dtype=np.uint8)


def pack_arrays(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> bytes:
    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    return safetensors.numpy.save(contiguous | {"header": to_byte_array(json.dumps(header).encode())})


def unpack_arrays(data: bytes) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    try:
        arrays = safetensors.numpy.load(data)
        return dict(from_json(arrays.pop("header").tobytes())), arrays
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError):
        raise InputError("file", "it was not written by Paretoboard, or it is cut short") from None
