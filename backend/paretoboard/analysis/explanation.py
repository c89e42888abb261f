"""Explanations of a choice: its neighbours on the front, their trade-offs, and knee points."""

import warnings
from dataclasses import dataclass

import numpy as np

from paretoboard.analysis.front import Front
from paretoboard.analysis.subsampling import subsample_front

MIN_RELATIVE_GAIN = 0.01  # of an objective's range
MAX_KNEES = 3
MAX_KNEE_CANDIDATES = 64  # on a denser front, the trade-off between neighbours is mostly noise


@dataclass
class Neighbour:
    row: int
    objective: int  # the index of the objective on which it is the nearest improvement
    change: np.ndarray


def find_neighbours(front: Front, value: np.ndarray) -> list[Neighbour]:
    """For each objective, the nearest Pareto-optimal row that improves it, by MIN_RELATIVE_GAIN if any does."""
    rows = front.pareto_rows
    differences = front.normalised[rows] - (value - front.nadir) / front.span
    distances = np.einsum("ij,ij->i", differences, differences)
    objective_by_index: dict[int, int] = {}
    for objective in range(front.objective_count):
        gains = differences[:, objective]
        better = np.flatnonzero(gains > (MIN_RELATIVE_GAIN if gains.max() > MIN_RELATIVE_GAIN else 1e-9))
        if len(better):
            objective_by_index.setdefault(int(better[distances[better].argmin()]), objective)
    order = sorted(objective_by_index, key=lambda index: distances[index])
    return [
        Neighbour(int(rows[index]), objective_by_index[index], front.values[rows[index]] - value) for index in order
    ]


def describe_trade_offs(front: Front, value: np.ndarray, neighbours: list[Neighbour]) -> str:
    if not neighbours:
        return "No other policy is better on any objective."

    def describe_gains(change: np.ndarray) -> str:
        """The objectives that improve, in descending order of normalised gain. At most two are named."""
        objectives = [index for index in np.argsort(-change / front.span) if change[index] > 1e-9 * front.span[index]]
        parts = [f"{change[index]:.3g} on {front.names[index]}" for index in objectives[:2]]
        if len(objectives) > 2:
            return ", ".join(parts) + f" and some on {len(objectives) - 2} more"
        return " and ".join(parts)

    def describe_change(change: np.ndarray) -> str:
        losses = describe_gains(-change)
        return f"gains {describe_gains(change)} " + (f"but gives up {losses}" if losses else "at no cost")

    text = f"The nearest alternative {describe_change(neighbours[0].change)}"
    if len(neighbours) > 1 and front.objective_count <= 3:
        text += f"; another {describe_change(neighbours[1].change)}"
    text += "."
    optimal_names = [front.names[index] for index in np.flatnonzero(value >= front.ideal)]
    if optimal_names:
        text = f"No policy does better on {' or '.join(optimal_names)}. {text}"
    return text


def find_knees(front: Front) -> list[int]:
    """Rows where gaining a little on one objective costs much on another, the sharpest first.

    The maximum bulge of the front (Das 1999), then points of high local trade-off (Rachmawati and Srinivasan 2009).
    Extreme points are excluded.
    """
    from pymoo.mcdm.high_tradeoff import HighTradeoffPoints  # slow to import, and rarely needed

    rows = front.pareto_rows
    if len(rows) < 3:
        return []
    max_bulge_row = rows[front.normalised[rows].sum(axis=1).argmax()]
    rows = rows[:: len(rows) // 5_000 + 1]
    rows = rows[subsample_front(front.values[rows], MAX_KNEE_CANDIDATES)]
    with warnings.catch_warnings(action="ignore"):
        local_knees = HighTradeoffPoints()(-front.normalised[rows])
    knees = dict.fromkeys([max_bulge_row, *([] if local_knees is None else rows[local_knees])])
    varies = front.ideal > front.nadir
    return [int(row) for row in knees if (front.values[row] < front.ideal)[varies].all()][:MAX_KNEES]


def find_compromises(front: Front, feasible_rows: np.ndarray) -> list[int]:
    """Returns at least one of `feasible_rows`, the best compromise first.

    The feasible knees of the whole front precede the knees of the feasible subset. If there are none, the result is
    the feasible row with the highest sum of normalised values, which no other feasible row dominates.
    """
    front_knees = np.array(find_knees(front), dtype=int)
    rows = front_knees[np.isin(front_knees, feasible_rows)].tolist()
    if len(feasible_rows) < len(front.values):
        rows += feasible_rows[find_knees(Front(front.values[feasible_rows], front.names))].tolist()
    if not rows:
        return [int(feasible_rows[front.normalised[feasible_rows].sum(axis=1).argmax()])]
    return list(dict.fromkeys(rows))[:MAX_KNEES]
