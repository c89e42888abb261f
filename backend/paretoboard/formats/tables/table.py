"""A table of text cells, and how its columns are named."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.dtypes import StringDType

from paretoboard.errors import InputError

MAX_BYTES = 256 * 2**20
MAX_ROWS = 2_000_000
MAX_COLUMNS = 1_000
MAX_CELLS = 50_000_000
TEXT_DTYPE = StringDType()
MAX_LISTED_ROWS = 10
_FORMULA = re.compile(r"'*[=+\-@\t\r]")  # how a cell begins that a spreadsheet would run


@dataclass
class Table:
    names: list[str]  # empty strings if the file has no header
    columns: list[np.ndarray]  # strings, or floats if the format has typed columns
    row_numbers: np.ndarray  # 1-based, as a spreadsheet shows them
    notes: list[str] = field(default_factory=list)  # on how the file was read
    set_numbers: np.ndarray | None = None  # by row, if the file holds several solution sets
    metadata: dict[str, Any] = field(default_factory=dict)  # how the values were measured, if the file says

    @property
    def has_header(self) -> bool:
        return any(self.names)

    def select_rows(self, kept: np.ndarray) -> "Table":
        return Table(
            self.names,
            [column[kept] for column in self.columns],
            self.row_numbers[kept],
            self.notes,
            None if self.set_numbers is None else self.set_numbers[kept],
        )


def check_size(rows: int, columns: int) -> None:
    for count, limit, what in [
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns, MAX_CELLS, "cells"),
    ]:
        if count > limit:
            raise InputError("file", f"it has more than {limit:,} {what}, which is the limit")


def normalise_name(name: str) -> str:
    """Drops case and separators, so that `Next State` equals `next_state`."""
    return re.sub(r"[\s_\-]+", "", name).casefold()


def split_names(text: str | None) -> list[str]:
    """Parses a comma-separated list; a name that contains a comma is quoted."""
    cells = next(csv.reader([" ".join((text or "").splitlines())], skipinitialspace=True), [])
    return [name.strip() for name in cells if name.strip()]


def format_row_numbers(rows: Sequence[int] | np.ndarray) -> str:
    listed_rows = ", ".join(map(str, rows[:MAX_LISTED_ROWS]))
    more = f" and {len(rows) - MAX_LISTED_ROWS:,} more" if len(rows) > MAX_LISTED_ROWS else ""
    return f"row{'s' * (len(rows) > 1)} {listed_rows}{more}"


def escape_formula(cell: str) -> str:
    """Prefixes an apostrophe if a spreadsheet would evaluate `cell` as a formula."""
    return "'" + cell if _FORMULA.match(cell) else cell


def unescape_formula(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def format_objective_header(name: str, unit: str | None, direction: str) -> str:
    """An objective's column as it is exported: `cost [EUR] (minimise)`. Not `(min)`, which people write for minutes."""
    return f"{name} [{unit}] ({direction}imise)" if unit else f"{name} ({direction}imise)"


def parse_objective_header(text: str) -> tuple[str, str | None, str | None]:
    """The reverse of `format_objective_header`. Any other text is just a name."""
    match = re.fullmatch(r"(.+?)(?: \[([^][]+)\])? ?\((min|max)imi[sz]e\)", text, re.IGNORECASE)
    return (match[1], match[2], match[3].lower()) if match else (text, None, None)
