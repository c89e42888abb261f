"""Fronts and comparisons as text."""

import sys
from typing import Any

import numpy as np
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from paretoboard.analysis.subsampling import subsample_front
from paretoboard.cli.output import print_line
from paretoboard.formats.control_characters import escape_control_characters
from paretoboard.services.comparison import Comparison
from paretoboard.services.reliability import describe_evaluation, describe_unconfirmed
from paretoboard.services.selection import Selection
from paretoboard.services.stored_front import StoredFront
from paretoboard.services.summaries import RunSummary, summarise_front, summarise_runs
from paretoboard.storage.models import Run, Study

MAX_PRINTED_POLICIES = 20
PIPED_WIDTH = 10_000  # columns; disables wrapping when stdout is not a terminal
PRINTED_METRICS = ("expected_utility", "hypervolume", "maximum_utility_loss", "cpu_seconds")


class EscapingConsole(Console):
    """Every string that Rich prints or measures passes through `render_str`, a table's cells included."""

    def render_str(self, text: str, **options: Any) -> Text:
        return super().render_str(escape_control_characters(text), **options)


console = EscapingConsole(
    markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else PIPED_WIDTH
)


def format_estimate(mean: float, error: float | None) -> str:
    return f"{mean:.4g}" + (f" ± {error:.2g}" if error else "")


def describe_measure(run: Run) -> str:
    if run.stated_gamma is None:
        return "as imported"
    return "by average reward per step" if run.average else f"at gamma {run.gamma:g}"


def print_front(stored: StoredFront) -> None:
    run = stored.run
    front = stored.front
    if run.origin:
        directions = ", ".join(f"{name} ({'min' if name in run.minimised else 'max'})" for name in run.objectives)
        console.print(
            f"Run {run.id}: {run.policy_count:,} rows of {run.origin['file']}. Objectives: {directions}.",
            *run.origin["notes"],
        )
    else:
        console.print(
            f"Run {run.id} {run.status}: {run.algorithm}, {run.steps:,} steps, {run.cpu_seconds:.2f} CPU seconds."
        )
    if run.error or run.algorithm_reason:
        console.print(run.error or run.algorithm_reason)
    if not stored.ids:
        return
    rows = front.pareto_rows[:: len(front.pareto_rows) // 5_000 + 1]
    rows = rows[subsample_front(front.values[rows], MAX_PRINTED_POLICIES)]
    if run.algorithm == "voting":  # an equilibrium matters even where it is dominated
        rows = np.arange(len(stored.ids))
    _print_points(stored, rows)
    pareto_count = np.isin(rows, front.pareto_rows).sum()
    console.print(f"{pareto_count} of {len(front.pareto_rows)} Pareto-optimal policies, {describe_measure(run)}.")
    if len(rows) < len(stored.ids):  # the footnotes cover only the table's rows
        for sentence in describe_unconfirmed(stored):
            console.print(sentence)
    console.print("Explore them with `paretoboard serve`.")


def _print_points(stored: StoredFront, rows: np.ndarray) -> None:
    """Prints a table of `rows`. Footnote marks go in the id column, which a narrow terminal does not truncate."""
    points = stored.get_points(rows)
    reasons = dict.fromkeys(point.unconfirmed_reason for point in points if not point.confirmed)
    marks = {reason: f"*{number}" for number, reason in enumerate(reasons, 1)}
    evaluations = {describe_evaluation(point) for point in points}
    evaluations_differ = len(evaluations) > 1
    headers = [*stored.run.objectives, "in CCS", *["evaluation"] * evaluations_differ, ""]
    table = Table(Column("policy", no_wrap=True), *(Column(header, overflow="fold") for header in headers), box=None)
    for row, point in zip(rows, points, strict=True):
        table.add_row(
            point.policy_id if point.confirmed else f"{point.policy_id} {marks[point.unconfirmed_reason]}",
            *_format_values(point.value, point.stderr),
            "yes" if stored.front.ccs[row] else "no",
            *[describe_evaluation(point)] * evaluations_differ,
            point.title or ", ".join(point.labels.values())[:60],
        )
    console.print(table)
    if not (evaluations_differ or stored.run.imported):
        console.print(f"Evaluation of each: {evaluations.pop()}.")
    for reason, mark in marks.items():
        console.print(f"{mark} Unconfirmed: {reason}.")


def _format_values(values: list[float], stderr: list[float] | None) -> list[str]:
    return [format_estimate(value, error) for value, error in zip(values, stderr or [0] * len(values), strict=True)]


def print_selection(stored: StoredFront, selection: Selection) -> None:
    """Prints one line, which begins with the policy's id."""
    values = zip(stored.run.objectives, _format_values(selection.value, selection.stderr), strict=True)
    cells = [f"{name} {text}" for name, text in (*values, *selection.labels.items())]
    notes = []
    if not (selection.mixture or stored.run.imported):
        notes.append(describe_evaluation(stored.points[stored.get_row(selection.policy_id)]))
    if not selection.confirmed:
        notes.append(f"unconfirmed: {selection.unconfirmed_reason}")
    print_line(f"{selection.policy_id}: {', '.join(cells)}" + (f" ({'; '.join(notes)})" if notes else ""))


def print_comparison(study: Study, runs: list[Run], comparison: Comparison) -> None:
    console.print(f"Study {study.id}: {study.name}")
    table = Table("algorithm", "runs", *(name.replace("_", " ") for name in PRINTED_METRICS), box=None)
    for group in comparison.groups:
        intervals = [group.figures[name] for name in PRINTED_METRICS if name in group.figures]
        estimates = [format_estimate(interval.mean, interval.margin) for interval in intervals]
        table.add_row(group.label, str(group.counted), *estimates)
    console.print(table)
    console.print(f"Means over seeds, ± their 95% confidence interval, {describe_measure(runs[0])}.")
    failures = [f"Run {run.id} failed: {run.error}" for run in runs if run.error]
    for line in comparison.verdicts + comparison.caveats + failures:
        console.print(line)


def serialize_run(stored: StoredFront) -> str:
    """Returns the run's `RunSummary` as JSON, with its `FrontSummary` in the field `front`."""
    with stored.database.read() as session:
        run = summarise_runs(session, [stored.run])[0].model_dump_json()
    return f'{run.removesuffix("}")},"front":{summarise_front(stored).model_dump_json()}}}'


def print_run(stored: StoredFront, as_json: bool) -> None:
    if as_json:
        print_line(serialize_run(stored))
    else:
        print_front(stored)


def print_runs(runs: list[RunSummary], total: int) -> None:
    table = Table("run", "name", "status", "algorithm", "policies", "tags", box=None)
    for run in runs:
        table.add_row(run.id, run.name, run.status, run.algorithm, f"{run.policy_count:,}", ", ".join(run.tags))
    console.print(table)
    console.print(f"{len(runs):,} of {total:,} runs.")
