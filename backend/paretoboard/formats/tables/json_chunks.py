"""Parses a large JSON table a few rows at a time: as Python objects, JSON takes up to 30 times its size."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from pydantic_core import from_json

from paretoboard.errors import InputError
from paretoboard.formats.tables.table import MAX_COLUMNS, MAX_ROWS, check_size

CHUNK_BYTES = 2**20
MAX_VALUE_BYTES = 4 * 2**20  # of one row, or of a member such as "columns"
ROW_KEYS = ("points", "data")
HEADER_KEYS = ("columns", "objectives", "gamma", "measure")
DEPTH_CHANGES = np.array([(byte in b"[{") - (byte in b"]}") for byte in range(256)], dtype=np.int8)


def iterate_chunks(text: bytes) -> Iterator[tuple[Any, int]]:
    """Yields documents of the same shape as `text`, each with some of its rows, and how many rows are yet to come."""
    if len(text) <= CHUNK_BYTES:
        yield _parse_json(text), 0
        return
    header, row_key, text = {}, None, text.strip()
    if text.startswith(b"{"):
        members = _split_members(text)
        header = {key: _parse_bounded(members[key], f"the member {key!r}") for key in HEADER_KEYS if key in members}
        if (row_key := next((key for key in ROW_KEYS if key in members), None)) is None:
            yield header, 0
            return
        text = members.pop(row_key).strip()
    if not text.startswith(b"["):
        raise InputError("file", f"expected an array of rows in the member {row_key!r}")
    offsets = _find_separators(text, MAX_ROWS)
    row_count = len(offsets) - 1
    check_size(row_count, 0)
    if (sizes := np.diff(offsets)).max() > MAX_VALUE_BYTES:
        raise InputError("file", f"row {sizes.argmax() + 1} is larger than {MAX_VALUE_BYTES // 2**20} MiB")
    starts = np.unique(offsets[:-1] // CHUNK_BYTES, return_index=True)[1].tolist()
    for start, end in pairwise([*starts, row_count]):
        rows = _parse_json(b"[%s]" % text[offsets[start] + 1 : offsets[end]], f" in rows {start + 1:,} to {end:,}")
        yield header | {row_key: rows} if row_key else rows, row_count - end


def _parse_json(text: bytes, location: str = "") -> Any:
    try:
        return from_json(text)
    except ValueError as error:
        raise InputError("file", f"it begins like JSON, but{location}: {error}") from None


def _parse_bounded(text: bytes, description: str) -> Any:
    if len(text) > MAX_VALUE_BYTES:
        raise InputError("file", f"{description} is larger than {MAX_VALUE_BYTES // 2**20} MiB")
    return _parse_json(text, f" in {description}")


def _split_members(text: bytes) -> dict[str, bytes]:
    """The unparsed values of an object, for the keys that a table needs."""
    offsets = _find_separators(text, MAX_COLUMNS)
    if len(offsets) - 1 > MAX_COLUMNS:
        raise InputError("file", f"its top-level object has more than {MAX_COLUMNS:,} members")
    keys = {f'"{key}"'.encode(): key for key in (*ROW_KEYS, *HEADER_KEYS)}
    members = {}
    for start, end in pairwise(offsets.tolist()):
        colon = text.find(b":", start, end)
        if colon > 0 and (key := keys.get(text[start + 1 : colon].strip())):
            members[key] = text[colon + 1 : end]
    return members


def _find_separators(text: bytes, max_count: int) -> np.ndarray:
    """Offsets of an array's or object's two brackets and its own commas. Stops early past `max_count` elements."""
    unescaped = np.frombuffer(text.replace(b"\\\\", b"__").replace(b'\\"', b"__"), dtype=np.uint8)
    offsets, depth, in_string = [np.array([0])], 0, False
    for start in range(0, len(text), CHUNK_BYTES):
        block = unescaped[start : start + CHUNK_BYTES]
        is_quoted = np.logical_xor.accumulate(block == ord('"')) ^ in_string
        depths = depth + np.where(is_quoted, 0, DEPTH_CHANGES[block]).cumsum(dtype=np.int32)
        offsets.append(start + np.flatnonzero((block == ord(",")) & ~is_quoted & (depths == 1)))
        depth, in_string = int(depths[-1]), bool(is_quoted[-1])
        if sum(map(len, offsets)) > max_count:
            break
    else:
        if depth or in_string or text[-1:] not in b"]}":
            raise InputError("file", "it begins like JSON, but a bracket or a quotation mark is not closed")
    return np.concatenate([*offsets, [len(text) - 1]])
