"""A front's quality indicators, at present and over training."""

import numpy as np

from paretoboard.analysis import indicators
from paretoboard.analysis.dominance import find_pareto_coverage
from paretoboard.analysis.weights import make_integration_weights
from paretoboard.services.archive_records import decode_front_snapshot
from paretoboard.services.context import ServiceContext
from paretoboard.storage.database import Database
from paretoboard.storage.runs import list_comparable_run_ids, list_front_snapshots
from paretoboard.validation import Output

MAX_HISTORY_SNAPSHOTS = 40
MAX_REFERENCE_RUNS = 10
FrontSnapshot = tuple[int, float, np.ndarray]  # steps, CPU seconds, values


class IndicatorValues(Output):
    steps: int
    cpu_seconds: float
    hypervolume: float
    hypervolume_exact: bool
    expected_utility: float
    maximum_utility_loss: float
    maximum_utility_loss_exact: bool
    igd: float
    sparsity: float
    cardinality: int


def compute_indicator_values(
    snapshot: FrontSnapshot, reference_point: np.ndarray, reference_front: np.ndarray
) -> IndicatorValues:
    steps, cpu_seconds, values = snapshot
    values = values[find_pareto_coverage(values)]
    volume, volume_exact = indicators.compute_hypervolume(values, reference_point)
    loss, loss_exact = indicators.compute_maximum_utility_loss(values, reference_front)
    return IndicatorValues(
        steps=steps,
        cpu_seconds=cpu_seconds,
        hypervolume=volume,
        hypervolume_exact=volume_exact,
        expected_utility=indicators.compute_expected_utility(values),
        maximum_utility_loss=loss,
        maximum_utility_loss_exact=loss_exact,
        igd=indicators.compute_igd(values, reference_front),
        sparsity=indicators.compute_sparsity(values),
        cardinality=len(values),
    )


def load_front_history(database: Database, run_id: str, max_count: int) -> list[FrontSnapshot]:
    """Returns up to `max_count` evenly spaced front snapshots, oldest first and including the last."""
    with database.read() as session:
        snapshots = list_front_snapshots(session, run_id)
    indices = np.unique(np.linspace(len(snapshots) - 1, 0, min(max_count, len(snapshots))).round().astype(int))
    return [
        (snapshots[index].steps, snapshots[index].cpu_seconds, decode_front_snapshot(snapshots[index]))
        for index in indices
    ]


class Indicators(Output):
    gamma: float | None
    reference_point: list[float]
    weights: int
    """How many uniformly distributed weights the expected utility is the mean over."""
    reference_runs: list[str]
    """The runs of this task whose merged front is the reference for the utility loss and IGD."""
    current: IndicatorValues
    history: list[IndicatorValues]


def get_indicators(context: ServiceContext, run_id: str) -> Indicators:
    stored = context.load_front(run_id)
    front = stored.require_front()
    run = stored.run
    with context.database.read() as session:
        reference_fronts = [stored, *map(context.load_front, list_comparable_run_ids(session, run, MAX_REFERENCE_RUNS))]

    def compute_indicators() -> Indicators:
        merged = np.vstack([other.front.values for other in reference_fronts])
        reference_front = merged[find_pareto_coverage(merged)]
        snapshots = load_front_history(
            context.database, run.id, int(np.clip(100_000 / front.values.size, 2, MAX_HISTORY_SNAPSHOTS))
        )
        return Indicators(
            gamma=run.stated_gamma,
            reference_point=front.to_display_values(stored.reference_point),
            weights=len(make_integration_weights(front.objective_count)),
            reference_runs=[other.run.id for other in reference_fronts],
            current=compute_indicator_values(
                (run.steps, run.cpu_seconds, front.values), stored.reference_point, reference_front
            ),
            history=[
                compute_indicator_values(snapshot, stored.reference_point, reference_front) for snapshot in snapshots
            ],
        )

    return stored.memoize(
        ("indicators", *((other.run.id, other.run.revision) for other in reference_fronts)), compute_indicators
    )
