"""Response models of a run and its front, for both the API and the CLI."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any

import numpy as np
from pydantic import AliasChoices, Field, computed_field
from sqlalchemy.orm import Session

from paretoboard.algorithms.registry import is_baseline
from paretoboard.analysis import indicators
from paretoboard.analysis.formula import to_identifier
from paretoboard.analysis.front import Front
from paretoboard.analysis.linear_support import MAX_CORNER_OBJECTIVES, find_max_improvement
from paretoboard.environments.tabular_mdp import is_uploaded_table
from paretoboard.formats.run_fields import Continuation, Origin
from paretoboard.services.stored_front import StoredFront
from paretoboard.storage.models import Run, Status
from paretoboard.storage.runs import assign_queue_positions
from paretoboard.validation import Output

MAX_LISTED_POINTS = 100_000
Measure = Annotated[
    str, Field(description="What values are: `discounted` returns, `average` rewards per step, or just `imported`.")
]


class RunSummary(Output):
    id: str
    name: str
    status: Status
    error: str | None
    environment: str
    environment_args: dict[str, Any]
    objectives: list[str]
    gamma: float | None = Field(validation_alias=AliasChoices("stated_gamma", "gamma"))
    """Null for an import that states none."""
    measure: Measure
    origin: Origin | None
    """The source file of an imported run; null for a trained one."""
    seed: int
    requested_algorithm: str
    algorithm: str
    """The algorithm in use: `auto` is replaced once the job has selected one."""
    algorithm_reason: str | None
    settings: dict[str, Any]
    weights: list[list[float]] | None
    tags: list[str]
    max_steps: int | None
    max_seconds: float | None
    continuation: Continuation | None
    """The budget of the latest `continue`. `max_steps` and `max_seconds` stay as the run was created."""
    steps: int
    """Environment steps learned from."""
    evaluation_steps: int
    cpu_seconds: float
    """Learning and evaluation, without imports."""
    elapsed_seconds: float
    progress: float
    seconds_left: float | None
    """An upper bound: a planner stops as soon as it has converged."""
    queue_position: int | None
    """While it is queued: 1 if it is next."""
    worker_id: str | None
    stop_requested: bool
    policy_count: int
    revision: int
    """Increases whenever the front changes."""
    takes_weights: bool
    """Whether the run has a network that can be asked for any weight."""
    created_at: datetime
    finished_at: datetime | None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def baseline(self) -> bool:
        """Whether it trains on a weighted sum, once for each weight vector."""
        return is_baseline(self)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def on_table(self) -> bool:
        """Whether its environment is an uploaded table."""
        return is_uploaded_table(self.environment)


class Objective(Output):
    name: str
    direction: str = "max"
    unit: str | None = None


class FrontObjective(Objective):
    variable: str
    """Its name in a formula."""


class Point(Output):
    policy_id: str
    run_id: str
    title: str | None
    """What sets it apart, such as which sources voted for it."""
    trained_for: list[float] | None
    """The weights of a baseline's policy."""
    value: list[float]
    """The mean of real episodes, by the front's `measure`."""
    stderr: list[float] | None
    """Null for an imported row, and while a noisy policy has been evaluated on only one episode."""
    episodes: int
    confirmed: bool
    """The value can be relied on: it comes from enough episodes on held-out seeds, or is exact."""
    unconfirmed_reason: str | None
    """Why `confirmed` is false."""
    exact: bool
    """The value has no sampling error: the environment is declared deterministic, or is a solved table."""
    runnable: bool
    """False for an imported row."""
    labels: dict[str, str]
    """An imported row's other cells."""
    pareto: bool
    hull: bool
    """Best or tied under some weights."""
    ccs: bool
    """The single best under some weights. A Pareto point that is not on the hull is beyond any linear weight."""


class Metrics(Output):
    cardinality: int
    """Distinct values on the Pareto front."""
    ccs_size: int
    ccs_exact: bool
    """If not, the front is so large that only the winners of sampled weights are marked."""
    hypervolume: float
    hypervolume_exact: bool
    reference_point: list[float]
    expected_utility: float | None
    """The mean of the best weighted sum over uniformly distributed weights."""
    sparsity: float
    loss_bound: float | None
    """A baseline's maximum utility loss over all weights, if each training found its optimum. Null if unbounded."""


class FrontSummary(Output):
    run_id: str | None
    """Null for a merged front."""
    revision: int
    objectives: list[FrontObjective]
    gamma: float | None
    measure: Measure
    solved: bool
    """The values are computed from an uploaded table, and so have no error."""
    total: int
    points: list[Point]
    """All, up to the limit; past it an even sample, in which dominated points come last."""
    metrics: Metrics


def _compute_loss_bound(stored: StoredFront) -> float | None:
    front = stored.front
    trained_weights = stored.get_trained_weights([stored.run])
    if stored.merged or len(trained_weights) == 0 or front.objective_count > MAX_CORNER_OBJECTIVES:
        return None
    bound = find_max_improvement(trained_weights, front.values[front.ccs_rows])[1]
    return bound if np.isfinite(bound) else None


def describe_objectives(run: Run) -> list[FrontObjective]:
    return [
        FrontObjective(
            name=name,
            variable=to_identifier(name),
            unit=run.units.get(name),
            direction="min" if name in run.minimised else "max",
        )
        for name in run.objectives
    ]


def describe_points(stored: StoredFront, rows: np.ndarray) -> list[Point]:
    front = stored.front
    flags = (mask[rows].tolist() for mask in (front.pareto, front.hull, front.ccs))
    return [
        Point(**point._asdict(), pareto=pareto, hull=hull, ccs=ccs)
        for point, pareto, hull, ccs in zip(stored.get_points(rows), *flags, strict=True)
    ]


def sample_front_rows(front: Front, limit: int) -> np.ndarray:
    """Up to `limit` rows, ascending: the convex coverage set first, then the Pareto front, then the others."""
    sampled_rows: list[np.ndarray] = []
    for mask in (front.ccs, front.pareto & ~front.ccs, ~front.pareto):
        rows = np.flatnonzero(mask)
        count = min(len(rows), limit - sum(map(len, sampled_rows)))
        sampled_rows.append(rows[np.linspace(0, len(rows) - 1, count).round().astype(int)])
    return np.sort(np.concatenate(sampled_rows))


def summarise_front(stored: StoredFront, limit: int = MAX_LISTED_POINTS) -> FrontSummary:
    front = stored.front
    run = stored.run
    values = front.values[front.pareto_rows]
    volume, exact = indicators.compute_hypervolume(values, stored.reference_point)
    return FrontSummary(
        run_id=None if stored.merged else run.id,
        revision=stored.revision,
        objectives=describe_objectives(run),
        gamma=run.stated_gamma,
        measure=run.measure,
        solved=is_uploaded_table(run.environment)
        and all(stored_run.algorithm == "pareto-planner" for stored_run in stored.runs),
        total=len(stored.ids),
        points=describe_points(stored, sample_front_rows(front, limit)),
        metrics=Metrics(
            cardinality=len(values),
            ccs_size=len(front.ccs_rows),
            ccs_exact=front.convex_exact,
            hypervolume=volume,
            hypervolume_exact=exact,
            reference_point=front.to_display_values(stored.reference_point),
            expected_utility=indicators.compute_expected_utility(front.values[front.ccs]) if len(values) else None,
            sparsity=indicators.compute_sparsity(values),
            loss_bound=_compute_loss_bound(stored),
        ),
    )


def summarise_runs(session: Session, runs: Sequence[Run]) -> list[RunSummary]:
    assign_queue_positions(session, runs)
    return [RunSummary.model_validate(run) for run in runs]
