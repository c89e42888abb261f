"""Parsing numbers with locale-specific separators, currency symbols and accounting negatives."""

import math
import re
from typing import Literal

import numpy as np

from paretoboard.errors import InputError
from paretoboard.formats.tables.table import Table

Decimal = Literal["point", "comma"]
SAMPLE_ROW_COUNT = 2_000  # rows from which the decimal mark is inferred
CHUNK_ROW_COUNT = 50_000

MISSING_VALUE = re.compile(r"|[-\u2013\u2014?]|[+-]?(nan|inf|infinity|∞)|n/?a|null|none|#[\w/]+[!?]?", re.IGNORECASE)
_SYMBOL = r"[$€£¥%]"
_FORMATTED_NUMBER = re.compile(
    rf"(\()?([+-])?\s*({_SYMBOL})?\s*([+-])?((?:\d[\d.,' ]*|[.,]\d+)(?:e[+-]?\d+)?)\s*({_SYMBOL})?(-)?(?(1)\))",
    re.IGNORECASE | re.ASCII,
)
_NUMBER_PATTERNS = {
    mark: re.compile(
        rf"(\d*|[1-9]\d{{0,2}}(?:[{group}' ]\d{{2,3}})*[{group}' ]\d{{3}})(?:[{own_marks}](\d*))?(e[+-]?\d+)?",
        re.IGNORECASE,
    )
    for mark, own_marks, group in [("point", ".", ","), ("comma", ",", ".")]
}
_ASCII_TRANSLATION = str.maketrans("\u2212\u2013\u00a0\u202f\u2009\u2019", "--   '")


def parse_cell(cell: str) -> tuple[dict[str, float], str]:
    """Returns (value by each decimal mark that can parse `cell`, its currency or percent symbol)."""
    match = _FORMATTED_NUMBER.fullmatch(cell.translate(_ASCII_TRANSLATION).strip())
    if match is None:
        return {}, ""
    bracket, sign, before, inner_sign, digits, after, trailing = match.groups()
    factor = -1 if bracket or "-" in (sign, inner_sign, trailing) else 1
    forms = {mark: form.fullmatch(digits.strip()) for mark, form in _NUMBER_PATTERNS.items()}
    values = {mark: f"{re.sub(r'[^0-9]', '', m[1]) or 0}.{m[2] or 0}{m[3] or ''}" for mark, m in forms.items() if m}
    return {mark: factor * float(text) for mark, text in values.items()}, before or after or ""


def is_number(cell: str) -> bool:
    return bool(parse_cell(cell)[0])


def is_numeric(column: np.ndarray) -> bool:
    """Whether most cells are numbers. The others are then errors to report, not a reason to skip the column."""
    if column.dtype.kind == "f":
        return True
    cells = [cell for cell in column[:: len(column) // 200 + 1].tolist() if not MISSING_VALUE.fullmatch(cell.strip())]
    return 2 * sum(map(is_number, cells)) >= max(len(cells), 1)


def _find_decimal_marks(column: np.ndarray) -> set[str]:
    """The decimal marks that some cell cannot be read without."""
    if column.dtype.kind == "f":
        return set()
    sample = (parse_cell(cell)[0] for cell in column[:: len(column) // SAMPLE_ROW_COUNT + 1].tolist())
    return {next(iter(values)) for values in sample if len(values) == 1}


def parse_numbers(table: Table, column_indices: list[int], decimal: Decimal | None) -> np.ndarray:
    """Shape (rows, len(column_indices)), with NaN for each cell that is not a number."""
    marks = [_find_decimal_marks(table.columns[column_index]) for column_index in column_indices]
    values = np.empty((len(table.row_numbers), len(column_indices)))
    for index, (column_index, own_marks) in enumerate(zip(column_indices, marks, strict=True)):
        evidence = {decimal} if decimal else own_marks or set().union(*marks)
        values[:, index] = _parse_column(table, column_index, next(iter(evidence)) if len(evidence) == 1 else None)
    return values


def _parse_column(table: Table, column_index: int, mark: str | None) -> np.ndarray:
    column = table.columns[column_index]
    if column.dtype.kind == "f":
        return column
    values, symbols = np.empty(len(column)), dict[str, int]()
    for start in range(0, len(column), CHUNK_ROW_COUNT):
        cells = column[start : start + CHUNK_ROW_COUNT].tolist()
        for offset, cell in enumerate(cells):
            if "_" not in cell:
                try:
                    if mark != "comma":
                        cells[offset] = float(cell)
                        continue
                    if "." not in cell:
                        cells[offset] = float(cell.replace(",", "."))
                        continue
                except ValueError:
                    pass
            found, symbol = parse_cell(cell)
            row = table.row_numbers[start + offset]
            if mark is None and len(set(found.values())) > 1:
                cause = f"{cell!r} in row {row} is {found['point']:g} or {found['comma']:g}"
                raise InputError("decimal", f"{cause}; say whether the decimal mark is a point or a comma")
            cells[offset] = found.get(mark or next(iter(found), ""), math.nan)
            symbols.setdefault(symbol, start + offset)
        values[start : start + CHUNK_ROW_COUNT] = cells
    _check_unit_symbols(table, column_index, symbols, values)
    return values


def _check_unit_symbols(table: Table, column_index: int, symbols: dict[str, int], values: np.ndarray) -> None:
    """A currency or percent sign is dropped. A column that mixes 5% and 0.05, or two currencies, has no one unit."""
    symbols.pop("", None)
    column = table.columns[column_index]
    if len(symbols) > 1 or ("%" in symbols and (np.strings.find(column[np.isfinite(values)], "%") < 0).any()):
        first = min(symbols.values())
        raise InputError("file", f"the column of {column[first]!r}, in row {table.row_numbers[first]}, mixes units")
