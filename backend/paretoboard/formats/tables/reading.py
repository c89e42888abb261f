"""From a file's bytes to a table, whichever of the known formats it has."""

import io
import itertools
import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from paretoboard.errors import InputError
from paretoboard.formats.tables.delimited import read_delimited
from paretoboard.formats.tables.json_chunks import iterate_chunks
from paretoboard.formats.tables.table import MAX_BYTES, TEXT_DTYPE, Table, check_size, format_objective_header

ColumnKey = tuple[str, int]  # a name, and how many columns before it have the same
JSON_SHAPES = 'expected {"columns": [...], "data": [[...], ...]}, a list of rows, or a front exported as JSON'


def read_table(data: bytes, header: bool | None = None) -> Table:
    """`header` says whether delimited text has a header row, where that cannot be detected."""
    if len(data) > MAX_BYTES:
        raise InputError("file", f"it is larger than {MAX_BYTES // 2**20} MiB, which is the limit")
    if data.startswith(np.lib.format.MAGIC_PREFIX):
        return _read_array(data)
    if data.startswith(b"PK\x03\x04"):
        raise InputError("file", "it is a workbook or a zip file; save the table as CSV UTF-8, or one array as .npy")
    text = data.removeprefix(b"\xef\xbb\xbf")
    opening = b"".join(text[:1000].split())[:2]
    return _read_json(text) if opening[:1] == b"{" or opening in (b"[[", b"[{") else read_delimited(data, header)


def _read_array(data: bytes) -> Table:
    try:
        array = np.load(io.BytesIO(data), allow_pickle=False)
    except Exception as error:  # NumPy reads the header with Python's own parser, which fails in many ways
        raise InputError(
            "file", f"this .npy file is damaged, or holds pickled objects, which are never loaded ({error!s:.80})"
        ) from None
    names = list(array.dtype.names or [])
    if array.ndim != (1 if names else 2) or array.size == 0:
        raise InputError("file", f"expected one row for each solution, but the array's shape is {array.shape}")
    check_size(len(array), len(names) or array.shape[1])
    columns = [array[name] for name in names] or list(array.T)
    if any(column.dtype.kind not in "fiuU" or column.ndim != 1 for column in columns):
        raise InputError("file", f"expected real numbers, but the array holds {array.dtype}")
    columns = [column.astype(TEXT_DTYPE if column.dtype.kind == "U" else float) for column in columns]
    return Table(names or [""] * len(columns), columns, np.arange(1, len(array) + 1))


def _read_json(text: bytes) -> Table:
    chunks: list[tuple[int, dict[ColumnKey, np.ndarray]]] = []  # each one's row count and columns
    keys: dict[ColumnKey, None] = {}  # records need not all have the same
    row_count, unnamed_column_count = 0, 0
    for document, remaining_count in iterate_chunks(text):
        try:
            names, rows = _extract_rows(document)
            column_count = unnamed_column_count or len(names) or len(rows[0])
        except (KeyError, IndexError, TypeError, AttributeError):
            raise InputError("file", JSON_SHAPES) from None
        if not rows or not isinstance(rows, list):
            raise InputError("file", "it has no rows of data")
        if chunks and bool(names) == bool(unnamed_column_count):  # both arrays and records
            raise InputError("file", JSON_SHAPES)
        check_size(0, column_count)
        unnamed_column_count, chunk_keys = 0 if names else column_count, _get_column_keys(names or [""] * column_count)
        keys |= dict.fromkeys(chunk_keys)
        check_size(row_count + len(rows) + remaining_count, len(keys))
        for number, row in enumerate(rows, row_count + 1):
            if not isinstance(row, list) or len(row) != column_count:
                raise InputError("file", f"row {number} is not a list of {column_count} cells")
        cells = {
            key: np.array([_format_cell(row[index]) for row in rows], dtype=TEXT_DTYPE)
            for index, key in enumerate(chunk_keys)
        }
        chunks.append((len(rows), cells))
        row_count += len(rows)
    columns = [
        np.concatenate(
            [cells.pop(key) if key in cells else np.zeros(count, dtype=TEXT_DTYPE) for count, cells in chunks]
        )
        for key in keys
    ]
    table = Table([" ".join(name.split()) for name, _ in keys], columns, np.arange(1, row_count + 1))
    if isinstance(document, dict) and "points" in document:
        table.metadata = {"gamma": document.get("gamma"), "average": document.get("measure") == "average"}
    return table


def _get_column_keys(names: list) -> list[ColumnKey]:
    occurrences: dict[str, Iterator[int]] = defaultdict(itertools.count)
    return [(name, next(occurrences[name])) for name in map(str, names)]


def _extract_rows(document: Any) -> tuple[list, list]:
    if isinstance(document, list):
        if not isinstance(document[0], dict):
            return [], document
        names = list(dict.fromkeys(name for record in document for name in record))
        check_size(len(document), len(names))
        return names, [[record.get(name) for name in names] for record in document]
    if "points" not in document:
        return list(document["columns"]), document["data"]
    points = document["points"]
    names = [
        format_objective_header(objective["name"], objective.get("unit"), objective["direction"])
        for objective in document["objectives"]
    ]
    labels = list(dict.fromkeys(name for point in points for name in point.get("labels", {})))
    check_size(len(points), len(labels))
    ids = [] if document.get("measure") == "imported" else ["policy_id"]
    rows = [
        [*p["value"], *(p.get(name) for name in ids), *(p.get("labels", {}).get(name) for name in labels)]
        for p in points
    ]
    return names + ids + labels, rows


def _format_cell(value: Any) -> str:
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    return repr(value) if type(value) in (float, int) else json.dumps(value)
