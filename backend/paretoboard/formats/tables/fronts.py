"""A table as a front: which columns are objectives, their directions, and which rows are kept."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
from pydantic import Field

from paretoboard.errors import InputError
from paretoboard.formats.tables.numbers import Decimal, is_numeric, parse_numbers
from paretoboard.formats.tables.table import (
    TEXT_DTYPE,
    Table,
    format_row_numbers,
    normalise_name,
    parse_objective_header,
    split_names,
    unescape_formula,
)
from paretoboard.validation import Input

MAX_OBJECTIVES = 32
MAX_ABSOLUTE_VALUE = 1e100
TRIAL_STATES = ("COMPLETE", "FAIL", "PRUNED", "RUNNING", "WAITING")
SUMMARY_LABELS = {"total", "totals", "grand total", "sum", "mean", "average", "avg"}
# Columns that identify a row: numeric, but not objectives unless the user names them.
METADATA_COLUMN = re.compile(
    r"|#|unnamed.*|(random|rng)?(run|seed|trial|set|policy|solution|row|point|fold|rep|repeat|replicate|experiment|"
    r"episode|epoch|iter|iteration|gen|generation|globalstep|step|timestamp)(id|no|nr|num|number|index|idx|#|\.)*|"
    r"id|idx|index|no\.?|nr\.?|number|rank|pareto|ccs|date|datetime.*|created(at)?"
)


class FrontOptions(Input):
    objectives: str | None = Field(None, max_length=20_000)
    """Comma-separated names, or positions from 1. By default, each numeric column but the likes of run and seed."""
    minimize: str | None = Field(None, max_length=20_000)
    """The objectives of which less is better, or `all`."""
    header: bool | None = None
    """Whether the first row holds names. Needed only if that cannot be seen."""
    decimal: Decimal | None = None
    """The decimal mark. Needed only if a number such as 1,234 leaves it open."""
    skip_bad_rows: bool = False
    """Leave out rows with a blank, NaN, infinity or text for an objective, instead of refusing the file."""


@dataclass
class Layout:
    """The role of each column of a table."""

    names: list[str]  # unique and non-empty
    units: list[str | None]
    numeric: list[bool]
    objectives: list[int]
    minimised: list[int]
    unfinished: np.ndarray  # mask of rows


@dataclass
class ImportedFront:
    names: list[str]
    units: dict[str, str]
    minimised: list[str]
    values: np.ndarray  # in their own sign
    labels: dict[str, np.ndarray]
    notes: list[str]
    unfinished: int
    skipped: list[int]


def _make_unique_names(table: Table) -> list[str]:
    stem = "column" if table.has_header else "objective"
    names = [
        re.sub(r"[\x00-\x1f]", " ", parse_objective_header(name)[0])[:200] or f"{stem} {column_index}"
        for column_index, name in enumerate(table.names, 1)
    ]
    counts = Counter(names)
    return [f"{name} ({column_index})" if counts[name] > 1 else name for column_index, name in enumerate(names, 1)]


def _find_column(requested: str, names: list[str], field: str) -> int:
    matches = [column_index for column_index, name in enumerate(names) if name == requested]
    matches = matches or [
        column_index
        for column_index, name in enumerate(names)
        if normalise_name(requested) in (normalise_name(name), normalise_name(name).removeprefix("values"))
    ]
    if (
        not matches
        and requested.isascii()
        and requested.isdigit()
        and len(requested) < 6
        and 1 <= int(requested) <= len(names)
    ):
        matches = [int(requested) - 1]
    if len(matches) != 1:
        raise InputError(field, f"{requested!r} is not one column; the columns are: {', '.join(names[:60])}")
    return matches[0]


def detect_layout(table: Table, options: FrontOptions) -> Layout:
    names, keys = _make_unique_names(table), [normalise_name(name) for name in table.names]
    _, units, directions = zip(*map(parse_objective_header, table.names), strict=True)
    optuna = [
        column_index for column_index, name in enumerate(table.names) if re.match(r"values[_ ]", name, re.IGNORECASE)
    ]
    unfinished = np.zeros(len(table.row_numbers), dtype=bool)
    if optuna and "state" in keys:
        unfinished = _find_unfinished_trials(table, keys.index("state"))
    numeric = [is_numeric(column) for column in table.columns]

    def resolve_columns(text: str | None, field: str) -> list[int] | None:
        """None for `all`."""
        requested = split_names(text)
        if [normalise_name(name) for name in requested] == ["all"] and "all" not in keys:
            return None
        return list(dict.fromkeys(_find_column(name, names, field) for name in requested))

    metric_columns = [
        column_index
        for column_index in range(len(names))
        if numeric[column_index] and not (table.has_header and _is_metadata_column(table.names[column_index]))
    ]
    directed = [column_index for column_index, direction in enumerate(directions) if direction]
    objectives = resolve_columns(options.objectives, "objectives") or (
        directed if len(directed) > 1 else optuna or metric_columns
    )
    minimised = resolve_columns(options.minimize, "minimize")
    if options.minimize is None:
        minimised = [column_index for column_index in objectives if directions[column_index] == "min"]
    return Layout(names, list(units), numeric, objectives, objectives if minimised is None else minimised, unfinished)


def _find_unfinished_trials(table: Table, column_index: int) -> np.ndarray:
    states = [
        cell.strip().upper().removeprefix("TRIALSTATE.")
        for cell in table.columns[column_index].astype(TEXT_DTYPE).tolist()
    ]
    if unknown_state_rows := [
        row for row, state in zip(table.row_numbers.tolist(), states, strict=True) if state not in TRIAL_STATES
    ]:
        raise InputError(
            "file",
            f"the state in {format_row_numbers(unknown_state_rows)} is none of Optuna's: {', '.join(TRIAL_STATES)}",
        )
    return np.array(states) != "COMPLETE"


def _count_summary_rows(table: Table, values: np.ndarray) -> int:
    """How many rows at the end a spreadsheet has added: each is called a total or a mean, and is one."""
    words = [
        {str(column[row]).strip(" :").casefold() for column in table.columns}
        for row in range(max(len(values) - 2, 2), len(values))
    ]
    for count in range(len(words), 0, -1):
        summaries = values[:-count].sum(axis=0), values[:-count].mean(axis=0)
        match_summaries = (np.isclose(row, summaries, rtol=0.01).all(axis=1).any() for row in values[-count:])
        if all(SUMMARY_LABELS & cells for cells in words[-count:]) and all(match_summaries):
            return count
    return 0


def _is_metadata_column(name: str) -> bool:
    return bool(
        METADATA_COLUMN.fullmatch(normalise_name(name.rpartition("/")[2]))
        or re.search(r"[\W_](id|seed)$", name, re.IGNORECASE)
    )


def build_front(table: Table, options: FrontOptions) -> ImportedFront:
    layout = detect_layout(table, options)
    names, objectives, notes = layout.names, layout.objectives, list(table.notes)
    if not 2 <= len(objectives) <= MAX_OBJECTIVES:
        found = ", ".join(names[column_index] for column_index in objectives[:40]) or "none"
        raise InputError("objectives", f"a front has 2 to {MAX_OBJECTIVES} objectives, but these were found: {found}")
    if non_objectives := [column_index for column_index in layout.minimised if column_index not in objectives]:
        raise InputError("minimize", f"{names[non_objectives[0]]} is not among the objectives")
    if unfinished := int(layout.unfinished.sum()):
        table = table.select_rows(~layout.unfinished)
        notes.append(f"Set aside {unfinished:,} unfinished trial{'s' * (unfinished > 1)}.")
    values = parse_numbers(table, objectives, options.decimal)
    if count := _count_summary_rows(table, values):
        notes.append(f"Left out {format_row_numbers(table.row_numbers[-count:])}: a total or a mean of the others.")
        table, values = table.select_rows(np.arange(len(values) - count)), values[:-count]
    is_invalid = ~(np.abs(values) <= MAX_ABSOLUTE_VALUE)
    is_bad_row = is_invalid.any(axis=1)
    skipped = table.row_numbers[is_bad_row].tolist()
    if skipped and (is_bad_row.all() or not options.skip_bad_rows):
        row, column_index = np.argwhere(is_invalid)[0]
        cell = str(table.columns[objectives[column_index]][row])[:60]
        example = f"in row {skipped[0]}, {names[objectives[column_index]]} is {repr(cell) if cell.strip() else 'blank'}"
        advice = "" if is_bad_row.all() else ". Mend them, or skip bad rows"
        raise InputError(
            "file", f"an objective has no finite number in {format_row_numbers(skipped)}: {example}{advice}"
        )
    if len(values) == 0:
        raise InputError("file", "none of its trials is complete")
    if skipped:
        table, values = table.select_rows(~is_bad_row), values[~is_bad_row]
        notes.append(f"Skipped {format_row_numbers(skipped)}, in which an objective has no finite number.")
    others = [column_index for column_index in range(len(names)) if column_index not in objectives]
    if not options.objectives and (
        numeric_labels := [names[column_index] for column_index in others if layout.numeric[column_index]]
    ):
        notes.append(f"Kept as labels, though numeric: {', '.join(numeric_labels[:20])}.")
    labels = {names[column_index]: _convert_to_text(table.columns[column_index]) for column_index in others}
    if table.set_numbers is not None:
        labels.setdefault("set", table.set_numbers.astype(TEXT_DTYPE))
    return ImportedFront(
        [names[column_index] for column_index in objectives],
        {names[column_index]: unit for column_index in objectives if (unit := layout.units[column_index])},
        [names[column_index] for column_index in objectives if column_index in layout.minimised],
        values,
        labels,
        notes,
        unfinished,
        skipped,
    )


def _convert_to_text(column: np.ndarray) -> np.ndarray:
    if column.dtype.kind == "f":
        return (
            column.astype(np.int64) if (np.abs(column) < 2**53).all() and (column % 1 == 0).all() else column
        ).astype(TEXT_DTYPE)
    column = np.strings.strip(column)
    for row in np.flatnonzero(np.strings.startswith(column, "'")).tolist():
        column[row] = unescape_formula(column[row])
    return column
