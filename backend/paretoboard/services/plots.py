"""Selects the points, series and labels of a stored front's plot."""

from typing import Literal

import numpy as np

from paretoboard.errors import InputError
from paretoboard.formats.plots import BLUE, GREEN, GREY, Highlight, Series, render_plot
from paretoboard.services.reliability import describe_unconfirmed
from paretoboard.services.stored_front import StoredFront
from paretoboard.services.summaries import describe_objectives, sample_front_rows
from paretoboard.storage.policies import get_unconfirmed_reason

MAX_SCATTER_POINTS = 5_000
MAX_PARALLEL_LINES = 300
UNCONFIRMED_SUFFIX = ", unconfirmed"


def resolve_axes(stored: StoredFront, x: str | None, y: str | None) -> tuple[int, int] | None:
    front = stored.require_front()
    if (x is None) != (y is None):
        raise InputError("y" if x else "x", f"give both axes, or neither; got only {'y' if x is None else 'x'}")
    return None if x is None or y is None else (front.get_objective_index(x, "x"), front.get_objective_index(y, "y"))


def draw_front(
    stored: StoredFront,
    title: str,
    kind: Literal["svg", "png"],
    axes: tuple[int, int] | None = None,
    policy_id: str | None = None,
) -> bytes:
    """Without `axes`, more than two objectives are drawn as parallel coordinates."""
    front = stored.require_front()
    if axes is None and front.objective_count <= 2:
        axes = (0, 1)
    rows = sample_front_rows(front, MAX_SCATTER_POINTS if axes else MAX_PARALLEL_LINES)
    if len(rows) < len(stored.ids):
        title += f" ({len(rows):,} of {len(stored.ids):,} points)"
    suffix = ", per step" if stored.run.average else ""
    axis_labels = [
        f"{objective.name}{f' ({objective.unit})' if objective.unit else ''}{suffix}"
        for objective in describe_objectives(stored.run)
    ]
    highlight = _get_highlight(stored, policy_id) if policy_id else None
    return render_plot(
        front,
        _split_into_series(stored, rows),
        highlight,
        title=title,
        axis_labels=axis_labels,
        footnotes=describe_unconfirmed(stored),
        kind=kind,
        axes=axes,
    )


def _split_into_series(stored: StoredFront, rows: np.ndarray) -> list[Series]:
    front = stored.front
    confirmed = np.array([point.confirmed for point in stored.get_points(rows)])
    solution_sets = [
        (~front.pareto, "Dominated", GREY, "X", ":"),
        (front.pareto & ~front.ccs, "Pareto-optimal", GREEN, "D", "--"),
        (front.ccs, "Best for some weights", BLUE, "o", "-"),
    ]
    series = [
        Series(
            rows[mask[rows] & (confirmed == is_confirmed)], label + suffix, colour, marker, line_style, is_confirmed, []
        )
        for mask, label, colour, marker, line_style in solution_sets
        for is_confirmed, suffix in ((True, ""), (False, UNCONFIRMED_SUFFIX))
    ]
    return [
        entry._replace(stderr=[point.stderr for point in stored.get_points(entry.rows)])
        for entry in series
        if len(entry.rows)
    ]


def _get_highlight(stored: StoredFront, policy_id: str) -> Highlight:
    rows, probabilities = stored.resolve_mixture(policy_id)
    suffix = UNCONFIRMED_SUFFIX if get_unconfirmed_reason(stored.get_points(rows)) else ""
    return Highlight(probabilities @ stored.front.values[rows], "Chosen" + suffix)
