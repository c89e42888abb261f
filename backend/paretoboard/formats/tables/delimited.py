"""CSV, TSV and columns of text: finding the separator, the header and the rows."""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import numpy as np

from paretoboard.errors import InputError
from paretoboard.formats.tables.numbers import MISSING_VALUE, is_number
from paretoboard.formats.tables.table import TEXT_DTYPE, Table, check_size, unescape_formula

SEPARATORS = "\t;|, "  # ties go to the first; a space matches any run of whitespace
SAMPLE_LINES = 300
SAMPLE_CHARACTERS = 400_000
CHUNK_CELLS = 200_000

Row = tuple[int, list[str]]  # (row number, cells)


def _split_lines(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    if separator == " ":
        lines = (" ".join(line.split(" #")[0].split()) if not line.lstrip().startswith("#") else "#" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _count_filled_cells(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _score_separator(sample: list[str], separator: str) -> float:
    """Higher if `separator` splits the lines into equally many cells, and more of those are numbers."""
    try:
        rows = [
            cells
            for cells in _split_lines(sample, separator)
            if _count_filled_cells(cells) and not cells[0].startswith("#")
        ]
    except csv.Error:
        return 0
    rows = [cells for cells in rows if any(map(str.isdigit, "".join(cells)))]
    column_count_frequencies = Counter(map(len, rows))
    column_count = max(column_count_frequencies, key=lambda count: (column_count_frequencies[count], count), default=0)
    if column_count < 2:
        return 0
    regular_rows = [cell for cells in rows[-30:] if len(cells) == column_count for cell in cells[:100] if cell.strip()]
    return (
        column_count_frequencies[column_count]
        / len(rows)
        * (0.2 + sum(map(is_number, regular_rows)) / max(len(regular_rows), 1))
    )


def _is_data_row(cells: list[str], numeric: list[int]) -> bool:
    found = [cells[column_index].strip() for column_index in numeric if column_index < len(cells)]
    numbers = sum(map(is_number, found))
    return 2 * numbers >= len(numeric) or 2 * (
        numbers + sum(bool(cell and MISSING_VALUE.fullmatch(cell)) for cell in found)
    ) > len(numeric)


def _find_header(head: list[Row], header: bool | None) -> tuple[list[str], int, int]:
    """Returns (column names or [], the row number before the first data row, column count)."""
    rows = [row for row in head if _count_filled_cells(row[1])]
    with_numbers = [cells for _, cells in rows if any(map(is_number, cells[:100]))]
    if not with_numbers:
        raise InputError("file", "it holds no table of numbers")
    column_count = max(Counter(map(len, with_numbers)).items(), key=lambda pair: pair[::-1])[0]
    check_size(0, column_count)
    regular_rows = [cells for cells in with_numbers if len(cells) == column_count][-20:]
    numeric = [
        column_index
        for column_index in range(column_count)
        if 2 * sum(is_number(cells[column_index]) for cells in regular_rows) >= len(regular_rows)
    ]
    used = sum(any(cells[column_index].strip() for cells in regular_rows) for column_index in range(column_count))
    full_rows = [
        row
        for row in rows
        if _count_filled_cells(row[1]) >= max(used - 1, 2)
        and (not row[1][0].startswith("#") or len(row[1]) == column_count)
    ]
    start = next(
        (
            row
            for row in rows
            if len(row[1]) > 1
            and _is_data_row(row[1], numeric)
            and (
                row in full_rows
                or _count_filled_cells(row[1]) == sum(map(is_number, row[1]))
                or not full_rows
                or row[0] > full_rows[0][0]
            )
        ),
        rows[-1],
    )
    above = [row for row in full_rows if row[0] < start[0]]
    if above and header is not False:
        # The first of the rows that stand together above the data: one beneath it may hold units.
        first = next(
            row
            for column_index, row in enumerate(above)
            if above[-1][0] - row[0] == len(above) - 1 - column_index
            and _count_filled_cells(row[1]) >= _count_filled_cells(above[-1][1])
        )
        return [first[1][0].lstrip("# ") or first[1][0], *first[1][1:]], first[0], column_count
    is_index_sequence = [cell.strip() for cell in start[1] if cell.strip()] == [
        str(column_index) for column_index in range(_count_filled_cells(start[1]))
    ]
    if header is None and is_index_sequence and not start[1][0].strip():  # how pandas saves an array with its index
        header = True
    elif (
        header is None
        and is_index_sequence
        and column_count > 2
        and not all(cell.strip().isdigit() for cell in regular_rows[-1])
    ):
        raise InputError(
            "header", f"row {start[0]} counts from 0, so it may hold names or values; say whether there is a header"
        )
    return (start[1], start[0], column_count) if header else ([], start[0] - 1, column_count)


def read_delimited(data: bytes, header: bool | None) -> Table:
    try:
        return _read_text(io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", newline=""), header)
    except UnicodeDecodeError:
        raise InputError("file", "it is not text in UTF-8; in a spreadsheet, save it as CSV UTF-8") from None
    except csv.Error as error:
        raise InputError("file", f"a quotation mark is not closed, or a cell is huge ({error})") from None


def _read_text(lines: io.TextIOWrapper, header: bool | None) -> Table:
    sample: list[str] = []
    while (
        len(sample) < SAMPLE_LINES
        and sum(map(len, sample)) < SAMPLE_CHARACTERS
        and (line := lines.readline(SAMPLE_CHARACTERS))
    ):
        if len(line) == SAMPLE_CHARACTERS or "\0" in line:
            raise InputError("file", "it is not a table in UTF-8 text; in a spreadsheet, save it as CSV UTF-8")
        sample.append(line)
    separator = max(SEPARATORS, key=lambda candidate: round(_score_separator(sample, candidate), 6))
    rows = enumerate(_split_lines(chain(sample, lines), separator), 1)
    head = list(islice(rows, len(sample)))
    names, before, column_count = _find_header(head, header)
    if len(names) == column_count - 1:  # R leaves the column of row names out of the header
        names = ["", *names]
    column_count = len(names) or column_count
    check_size(0, column_count)
    table = _build_table(chain(head[before:], rows), names, column_count, separator)
    if title_count := sum(
        bool(_count_filled_cells(cells)) and not cells[0].startswith("#") for _, cells in head[: before - bool(names)]
    ):
        table.notes.append(f"Left out {title_count} line{'s' * (title_count > 1)} above the table.")
    return table


def _build_table(rows: Iterator[Row], names: list[str], column_count: int, separator: str) -> Table:
    parts, numbers, sets, count = [], [], [], 0
    set_number, starts_new_set = 1, False  # blank lines separate the sets of pymoo and moocore
    while chunk := list(islice(rows, CHUNK_CELLS // column_count)):
        kept: list[list[str]] = []
        for number, cells in chunk:
            if len(cells) != column_count or not cells[0].strip() or cells == names:
                comment = cells and cells[0].startswith("#")
                if comment or cells == names or not _count_filled_cells(cells):
                    starts_new_set = bool(count or kept)
                    continue
                if _count_filled_cells(cells[column_count:]):
                    raise InputError(
                        "file", f"row {number} has {len(cells)} cells, and the table has {column_count} columns"
                    )
                cells = cells[:column_count] + [""] * (column_count - len(cells))
            set_number, starts_new_set = set_number + starts_new_set, False
            kept.append(cells)
            numbers.append(number)
            sets.append(set_number)
        count += len(kept)
        check_size(count, column_count)
        parts.append(np.array(kept, dtype=TEXT_DTYPE).reshape(-1, column_count))
    if count == 0:
        raise InputError("file", "it has no rows of data")
    columns = [np.concatenate([part[:, column_index] for part in parts]) for column_index in range(column_count)]
    column_names = [unescape_formula(" ".join(name.split())) for name in names] or [""] * column_count
    used = [
        column_index
        for column_index in range(column_count)
        if column_names[column_index] or (columns[column_index] != "").any()
    ]
    table = Table(
        [column_names[column_index] for column_index in used],
        [columns[column_index] for column_index in used],
        np.array(numbers),
    )
    if separator == " " and set_number > 1:
        table.set_numbers = np.array(sets)
    return table
