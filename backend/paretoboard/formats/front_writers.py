"""Streams a front as CSV or JSON, one chunk of points at a time. `tables/` reads both back."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from pydantic import BaseModel

from paretoboard.formats.tables.numbers import is_number
from paretoboard.formats.tables.table import escape_formula, format_objective_header

BYTE_ORDER_MARK = "\ufeff"  # without it, spreadsheets do not decode the file as UTF-8


class StoredPoint(NamedTuple):
    """A policy with its evaluation, or an imported row."""

    policy_id: str
    run_id: str
    value: list[float]  # in the objectives' own signs
    stderr: list[float] | None = None
    episodes: int = 0
    confirmed: bool = True
    unconfirmed_reason: str | None = None
    exact: bool = False
    runnable: bool = False
    title: str | None = None
    trained_for: list[float] | None = None
    labels: dict[str, str] = {}


class ObjectiveColumn(NamedTuple):
    name: str
    unit: str | None
    direction: str  # "max" or "min"


class PointChunk(NamedTuple):
    points: list[StoredPoint]
    set_flags: dict[str, list[bool]]  # by "pareto" and "ccs": whether each point is in that solution set


def write_front_csv(
    objectives: Sequence[ObjectiveColumn],
    label_names: list[str],
    chunks: Iterable[PointChunk],
    *,
    has_policies: bool,
    is_merged: bool,
) -> Iterator[bytes]:
    """`has_policies` adds the id and evaluation columns, and `is_merged` adds `run_id` to those."""
    metadata_columns = ["policy_id", *["run_id"] * is_merged, "episodes"] * has_policies
    set_columns = [name for name in ("pareto", "ccs") if name not in label_names]
    stderr_columns = [f"stderr of {objective.name}" for objective in objectives] * has_policies
    reliability_columns = ["exact", "confirmed", "unconfirmed_reason"] * has_policies
    header = [format_objective_header(*objective) for objective in objectives]
    header += metadata_columns + set_columns + stderr_columns + reliability_columns + label_names
    blank_stderr: list = [""] * len(stderr_columns)
    buffer = io.StringIO()
    buffer.write(BYTE_ORDER_MARK)
    writer = csv.writer(buffer)
    writer.writerow(map(escape_formula, header))
    for chunk in chunks:
        for point, *set_flags in zip(chunk.points, *(chunk.set_flags[name] for name in set_columns), strict=True):
            row = [
                *point.value,
                *(getattr(point, column) for column in metadata_columns),
                *set_flags,
                *(point.stderr or blank_stderr),
            ]
            if has_policies:
                row += [point.exact, point.confirmed, escape_formula(point.unconfirmed_reason or "")]
            row += [_escape_label(point.labels.get(name, "")) for name in label_names]
            writer.writerow(row)
        yield buffer.getvalue().encode()
        buffer.seek(0)
        buffer.truncate()


def _escape_label(cell: str) -> str:
    """Escapes spreadsheet formulas, but not signed numbers, which begin like one."""
    escaped = escape_formula(cell)
    return cell if escaped == cell or is_number(cell) else escaped


def write_front_json(summary: BaseModel, point_chunks: Iterable[Iterable[BaseModel]]) -> Iterator[bytes]:
    """Writes `summary` as a JSON object whose `points` field is the concatenation of `point_chunks`."""
    yield summary.model_dump_json(exclude={"points"}).removesuffix("}").encode() + b',"points":['
    for index, points in enumerate(point_chunks):
        separator = "," if index else ""
        yield (separator + ",".join(point.model_dump_json() for point in points)).encode()
    yield b"]}"
