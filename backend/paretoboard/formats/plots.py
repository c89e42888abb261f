"""Renders a front as SVG or PNG with Matplotlib."""

import io
import textwrap
import warnings
from threading import Lock
from typing import Any, Literal, NamedTuple

import numpy as np

from paretoboard.analysis.front import Front
from paretoboard.formats.control_characters import escape_control_characters

TITLE_WIDTH, NOTE_WIDTH = 70, 110  # characters
BLUE = "#0072b2"
GREEN = "#009e73"
GREY = "#8d97a1"
ORANGE = "#d55e00"
STYLE = {"text.parse_math": False, "svg.fonttype": "none", "axes.spines.top": False, "axes.spines.right": False}

_matplotlib_lock = Lock()  # Matplotlib's settings are global


class Series(NamedTuple):
    rows: np.ndarray
    label: str
    colour: str
    marker: str
    line_style: str
    confirmed: bool
    stderr: list[list[float] | None]  # one for each row


class Highlight(NamedTuple):
    value: np.ndarray  # as if all objectives were maximised
    label: str


def render_plot(
    front: Front,
    series: list[Series],
    highlight: Highlight | None,
    *,
    title: str,
    axis_labels: list[str],
    footnotes: list[str],
    kind: Literal["svg", "png"],
    axes: tuple[int, int] | None,
) -> bytes:
    """A scatter plot of the two objectives in `axes`, or parallel coordinates if `axes` is None."""
    import matplotlib  # takes 0.3 s, and only plots need it
    from matplotlib.figure import Figure

    file = io.BytesIO()
    titles = [escape_control_characters(label) for label in axis_labels]
    with _matplotlib_lock, matplotlib.rc_context(STYLE), warnings.catch_warnings(action="ignore"):  # type: ignore[arg-type]
        figure = Figure(figsize=(8, 5), layout="constrained")
        plot = figure.add_subplot()
        if axes is None:
            _draw_parallel_coordinates(plot, front, series, titles, highlight)
        else:
            _draw_scatter(plot, front, series, titles, axes, highlight)
        plot.set_title(_wrap_text(title, TITLE_WIDTH), loc="left")
        notes = "\n".join(_wrap_text(note, NOTE_WIDTH) for note in footnotes)
        figure.legend(loc="outside lower center", ncols=3 if notes else 4, frameon=False, title=notes, title_fontsize=9)
        figure.savefig(file, format=kind, dpi=200, metadata={"Date": None} if kind == "svg" else None)
    return file.getvalue()


def _wrap_text(text: str, width: int) -> str:
    return textwrap.fill(escape_control_characters(text), width, max_lines=3)


def _draw_scatter(
    plot: Any,
    front: Front,
    series: list[Series],
    titles: list[str],
    axes: tuple[int, int],
    highlight: Highlight | None,
) -> None:
    columns = list(axes)
    for rows, label, colour, marker, _, confirmed, stderr in series:
        x, y = (front.values[rows] * front.signs)[:, columns].T
        errors = np.array([row or [0] * front.objective_count for row in stderr])[:, columns].T
        error_bars = {"xerr": errors[0], "yerr": errors[1], "elinewidth": 0.8} if errors.any() else {}
        style = {"markersize": 6 if len(rows) < 150 else 2.5, "markerfacecolor": colour if confirmed else "white"}
        plot.errorbar(x, y, fmt=marker, color=colour, label=label, **style, **error_bars)
    if highlight is not None:
        x, y = (highlight.value * front.signs)[columns]
        plot.plot(x, y, "o", ms=15, mfc="none", mew=2.2, color=ORANGE, label=highlight.label)
    for set_label, column in zip((plot.set_xlabel, plot.set_ylabel), columns, strict=True):
        set_label(f"{titles[column]}: {'higher' if front.signs[column] > 0 else 'lower'} is better")
    plot.grid(alpha=0.3)


def _draw_parallel_coordinates(
    plot: Any, front: Front, series: list[Series], titles: list[str], highlight: Highlight | None
) -> None:
    worst = front.values.min(axis=0)
    best = front.ideal
    span = np.where(best > worst, best - worst, 1)
    for rows, label, colour, marker, line_style, confirmed, _ in series:
        markers = {} if confirmed else {"marker": marker, "markersize": 5, "markerfacecolor": "white"}
        lines = plot.plot(
            ((front.values[rows] - worst) / span).T, line_style, color=colour, lw=0.8, alpha=0.5, **markers
        )
        lines[0].set_label(label)
    if highlight is not None:
        plot.plot((highlight.value - worst) / span, "o-", color=ORANGE, lw=3, label=highlight.label)
    for column, ends in enumerate(zip(front.to_display_values(worst), front.to_display_values(best), strict=True)):
        plot.axvline(column, 0.07, 0.93, color=GREY, lw=0.8)
        for height, value in zip((-0.05, 1.05), ends, strict=True):
            plot.text(column, height, f"{value:.4g}", ha="center", va="center", size=8)
    plot.set_xticks(range(front.objective_count), titles, rotation=30 * (front.objective_count > 6))
    plot.set(yticks=[0, 1], yticklabels=["worst", "best"], ylim=(-0.09, 1.09), xlim=(-0.4, front.objective_count - 0.6))
