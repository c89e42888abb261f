"""A table of transitions as a finite multi-objective decision process."""

import re
from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np
from pydantic import Field

from paretoboard.environments.tabular_mdp import TabularMDP
from paretoboard.errors import InputError
from paretoboard.formats.tables.fronts import MAX_ABSOLUTE_VALUE, MAX_OBJECTIVES
from paretoboard.formats.tables.numbers import Decimal, parse_cell, parse_numbers
from paretoboard.formats.tables.table import TEXT_DTYPE, Table, format_row_numbers, normalise_name, split_names
from paretoboard.validation import Input

MAX_TRANSITIONS = 1_000_000
PROBABILITY_SUM_TOLERANCE = 0.011  # in a sum of probabilities: three times 0.33 is meant as 1
ROLES = {
    "state": ("state", "s", "from", "fromstate", "currentstate"),
    "action": ("action", "a"),
    "next state": ("nextstate", "next", "to", "tostate", "s'", "snext", "sprime", "newstate"),
    "probability": ("probability", "prob", "p", "chance"),
    "start": ("start", "isstart", "initial"),
    "terminal": ("terminal", "isterminal", "done", "terminated"),
}
REQUIRED_ROLES = ("state", "action", "next state", "probability")
BOOLEAN_CELLS = dict.fromkeys(("", "0", "0.0", "no", "n", "false"), False) | dict.fromkeys(
    ("1", "1.0", "yes", "y", "true", "x"), True
)


class TransitionOptions(Input):
    start: str | None = Field(None, max_length=1_000_000)
    """Comma-separated states, each as likely. Left out: those marked in a `start` column, or the first row's."""
    terminal: str | None = Field(None, max_length=1_000_000)
    """Comma-separated states that end an episode, beside any next state that a `terminal` column marks."""
    objectives: str | None = Field(None, max_length=20_000)
    """The reward columns. Left out, all the others that hold numbers."""
    time_limit: int = Field(1_000, ge=1, le=100_000)
    """Steps after which an episode is cut off."""
    decimal: Decimal | None = None


def _find_role_columns(table: Table) -> dict[str, int]:
    if not table.has_header:
        raise InputError("file", f"it needs a header: {', '.join(REQUIRED_ROLES)}, then one column for each objective")
    keys = [normalise_name(name) for name in table.names]
    found = {role: next((keys.index(s) for s in spellings if s in keys), None) for role, spellings in ROLES.items()}
    if missing := [role for role in REQUIRED_ROLES if found[role] is None]:
        raise InputError("file", f"it has no column {missing[0]!r}; its columns are: {', '.join(table.names[:60])}")
    return {role: column_index for role, column_index in found.items() if column_index is not None}


def _read_text_column(table: Table, column_index: int) -> list[str]:
    cells = [" ".join(cell.split()) for cell in table.columns[column_index].astype(TEXT_DTYPE).tolist()]
    if blank := [row for row, cell in zip(table.row_numbers.tolist(), cells, strict=True) if not cell]:
        raise InputError("file", f"{table.names[column_index]} is blank in {format_row_numbers(blank)}")
    return cells


def _assign_indices(cells: list[str]) -> tuple[list[str], dict[str, int]]:
    """Returns (names by index, index by spelling). Small integers are their own index, as in the user's code."""
    spellings = list(dict.fromkeys(cells))
    values = [parse_cell(cell)[0].get("point") for cell in spellings]
    if all(value is not None and 0 <= value < 4 * len(spellings) + 1_000 and value % 1 == 0 for value in values):
        numbers = {cell: int(value or 0) for cell, value in zip(spellings, values, strict=True)}
        return [str(number) for number in range(max(numbers.values()) + 1)], numbers
    names: dict[str, str] = {}  # the first spelling of each
    for cell in spellings:
        names.setdefault(cell.casefold() if len(cell) > 2 else cell, cell)  # a and A may well be two states
    numbers = {folded: number for number, folded in enumerate(names)}
    return list(names.values()), {cell: numbers[cell.casefold() if len(cell) > 2 else cell] for cell in spellings}


def _read_boolean_column(table: Table, column_index: int | None) -> np.ndarray:
    if column_index is None:
        return np.zeros(len(table.row_numbers), dtype=bool)
    marks = [
        BOOLEAN_CELLS.get(cell.strip().casefold()) for cell in table.columns[column_index].astype(TEXT_DTYPE).tolist()
    ]
    if None in marks:
        raise InputError(
            "file",
            f"{table.names[column_index]} must be yes or no, but is not in row {table.row_numbers[marks.index(None)]}",
        )
    return np.array(marks)


def _resolve_state_names(text: str | None, numbers: dict[str, int], field: str) -> list[int]:
    folded = {name.casefold(): number for name, number in numbers.items()}
    states = []
    for name in split_names(text):
        if (state := numbers.get(name, folded.get(name.casefold()))) is None:
            close = get_close_matches(name, list(numbers)[:5_000], n=1)
            raise InputError(
                field, f"the table has no state {name!r}" + (f"; did you mean {close[0]!r}?" if close else "")
            )
        states.append(state)
    return states


def _split_name_and_unit(text: str) -> tuple[str, str | None]:
    match = re.fullmatch(r"(.+?) ?\[([^][]+)\]", text)
    return (match[1], match[2]) if match else (text, None)


def _find_reward_columns(table: Table, roles: dict[str, int], requested: str | None) -> list[int]:
    column_indices = [
        column_index for column_index, name in enumerate(table.names) if name and column_index not in roles.values()
    ]
    if selected_names := split_names(requested):
        by_key = {
            normalise_name(_split_name_and_unit(table.names[column_index])[0]): column_index
            for column_index in column_indices
        }
        if unknown := [name for name in selected_names if normalise_name(name) not in by_key]:
            raise InputError("objectives", f"{unknown[0]!r} is not a reward column")
        column_indices = list(dict.fromkeys(by_key[normalise_name(name)] for name in selected_names))
    else:  # a column without any digit holds comments
        column_indices = [
            column_index
            for column_index in column_indices
            if re.search(r"\d", "".join(table.columns[column_index][:1_000].astype(TEXT_DTYPE).tolist()))
        ]
    names = [_split_name_and_unit(table.names[column_index])[0] for column_index in column_indices]
    if not 2 <= len(column_indices) <= MAX_OBJECTIVES or len(set(names)) < len(names):
        raise InputError(
            "objectives",
            f"expected 2 to {MAX_OBJECTIVES} distinct reward columns, but found: {', '.join(names[:40]) or 'none'}",
        )
    return column_indices


def build_tabular_mdp(table: Table, options: TransitionOptions) -> TabularMDP:
    if len(table.row_numbers) > MAX_TRANSITIONS:
        raise InputError("file", f"it has more than {MAX_TRANSITIONS:,} transitions, which is the limit")
    roles = _find_role_columns(table)
    column_indices = [roles["probability"], *_find_reward_columns(table, roles, options.objectives)]
    numbers = parse_numbers(table, column_indices, options.decimal)
    if "%" in str(table.columns[column_indices[0]][0]):
        numbers[:, 0] /= 100
    is_invalid = ~(np.abs(numbers) <= MAX_ABSOLUTE_VALUE)
    is_invalid[:, 0] |= (numbers[:, 0] < 0) | (numbers[:, 0] > 1 + 1e-9)
    if is_invalid.any():
        row, column_index = np.argwhere(is_invalid)[0]
        expected = "a number" if column_index else "a number from 0 to 1"
        name, cell = table.names[column_indices[column_index]], table.columns[column_indices[column_index]][row]
        cause = f"{name} must be {expected}, but is {str(cell)[:60]!r}"
        raise InputError("file", f"{format_row_numbers(table.row_numbers[is_invalid[:, column_index]])}: {cause}")

    state_cells, next_state_cells, selected_names = (
        _read_text_column(table, roles[role]) for role in ("state", "next state", "action")
    )
    (state_names, state_numbers), (action_names, action_numbers) = (
        _assign_indices(state_cells + next_state_cells),
        _assign_indices(selected_names),
    )
    states, next_states = (np.array([state_numbers[c] for c in cells]) for cells in (state_cells, next_state_cells))
    actions = np.array([action_numbers[cell] for cell in selected_names])
    terminal, start = np.zeros((2, len(state_names)), dtype=bool)
    is_marked_terminal = _read_boolean_column(table, roles.get("terminal"))
    terminal[_resolve_state_names(options.terminal, state_numbers, "terminal")] = True
    if len(
        conflicting_rows := np.flatnonzero(
            np.isin(next_states, next_states[is_marked_terminal])
            & ~is_marked_terminal
            & ~terminal[next_states]
            & ~np.isin(states, next_states[is_marked_terminal])
        )
    ):
        raise InputError(
            "file",
            f"row {table.row_numbers[conflicting_rows[0]]} does not mark "
            f"{next_state_cells[conflicting_rows[0]]!r} as terminal, but another row does",
        )
    terminal[next_states[is_marked_terminal]] = True
    start[
        _resolve_state_names(options.start, state_numbers, "start")
        or states[_read_boolean_column(table, roles.get("start"))].tolist()
        or states[0]
    ] = True
    rows = Transitions(table.row_numbers, states, actions, next_states, numbers[:, 0], state_names, action_names)
    probabilities = rows.validate_probabilities(start, terminal)
    names, units = zip(
        *(_split_name_and_unit(table.names[column_index]) for column_index in column_indices[1:]), strict=True
    )
    kept = (probabilities > 0) & ~terminal[states]
    arrays = {
        "states": states,
        "actions": actions,
        "following": next_states,
        "chances": probabilities,
        "rewards": numbers[:, 1:],
    }
    return TabularMDP.from_arrays(
        {name: array[kept] for name, array in arrays.items()} | {"start": start, "terminal": terminal},
        state_names=state_names,
        action_names=action_names,
        objectives=[name[:200] for name in names],
        units={name[:200]: unit for name, unit in zip(names, units, strict=True) if unit},
        time_limit=options.time_limit,
    )


@dataclass
class Transitions:
    row_numbers: np.ndarray
    states: np.ndarray
    actions: np.ndarray
    next_states: np.ndarray
    probabilities: np.ndarray
    state_names: list[str]
    action_names: list[str]

    def validate_probabilities(self, start: np.ndarray, terminal: np.ndarray) -> np.ndarray:
        """Returns the probabilities, normalised to sum to exactly 1 for each state and action."""
        has_actions = np.isin(np.arange(len(start)), self.states) & ~terminal
        if len(invalid_starts := np.flatnonzero(start & ~has_actions)):
            raise InputError(
                "start",
                f"no episode can start in {self.state_names[invalid_starts[0]]!r}: it is terminal, or has no rows",
            )
        if len(dangling_rows := np.flatnonzero(~(has_actions | terminal)[self.next_states])):
            name = self.state_names[self.next_states[dangling_rows[0]]]
            raise InputError(
                "file",
                f"row {self.row_numbers[dangling_rows[0]]} leads to {name!r}, which has no rows; "
                "is it terminal, or misspelt?",
            )
        pairs = np.unique(self.states * len(self.action_names) + self.actions, return_inverse=True)[1]
        sums = np.bincount(pairs, self.probabilities)[pairs]
        if len(invalid_rows := np.flatnonzero((np.abs(sums - 1) > PROBABILITY_SUM_TOLERANCE) & ~terminal[self.states])):
            first = invalid_rows[0]
            pair_description = f"{self.action_names[self.actions[first]]!r} in {self.state_names[self.states[first]]!r}"
            raise InputError(
                "file",
                f"{format_row_numbers(self.row_numbers[pairs == pairs[first]])}: "
                f"probabilities of {pair_description} sum to {sums[first]:g}",
            )
        return self.probabilities / sums.clip(1e-300)
