"""Compares a study's runs under one reference point, one set of weights and one gamma."""

import json
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from paretoboard.algorithms.registry import find_algorithm, is_baseline
from paretoboard.analysis import indicators, seed_statistics
from paretoboard.analysis.dominance import find_distinct_rows
from paretoboard.analysis.weights import make_integration_weights, sweep_weight
from paretoboard.services.check_results import classify_leads, describe_costs, describe_unfinished_baseline, judge_check
from paretoboard.services.checks import Check, CheckResult
from paretoboard.services.indicators import FrontSnapshot, compute_indicator_values, load_front_history
from paretoboard.services.reliability import describe_unconfirmed
from paretoboard.services.stored_front import StoredFront
from paretoboard.storage.models import ACTIVE_STATUSES, Run, Status
from paretoboard.validation import Output

METRIC_NAMES = ("expected_utility", "hypervolume", "maximum_utility_loss", "igd", "cardinality", "steps", "cpu_seconds")
MAX_TOTAL_SNAPSHOTS = 600  # front snapshots loaded for all the learning curves together
CURVE_POINT_COUNT = 48
SWEEP_POSITIONS = np.linspace(0, 1, 101)
MAX_WEIGHT_COMPARISONS = 50


class Interval(Output):
    mean: float
    margin: float | None
    """Half the width of the 95% confidence interval over seeds; null for one seed."""


class Band(Output):
    x: list[float]
    mean: list[float]
    low: list[float]
    """The minimum over seeds."""
    high: list[float]


class Group(Output):
    """Runs that differ only in their seed."""

    label: str
    algorithm: str
    run_ids: list[str]
    counted: int
    """The number of runs that have finished with a front. `figures` covers only those."""
    figures: dict[str, Interval] = {}
    curves: dict[str, dict[str, Band]] = {}
    """By `steps` or `cpu_seconds`, then by indicator. All but a run's last point are provisional."""
    regret: list[Band] = []
    """Against the merged front, as each objective's weight runs from 0 to 1 and the others share the rest."""


class WeightComparison(Output):
    weights: list[float]
    utilities: list[Interval | None]
    """For each group, of its best policy under these weights."""


class Comparison(Output):
    gamma: float | None
    reference_point: list[float]
    weights: int
    """How many uniformly distributed weights the expected utility is the mean over."""
    hypervolume_exact: bool
    groups: list[Group]
    duels: list[WeightComparison]
    """One comparison for each weight vector that a baseline was trained for."""
    verdicts: list[str]
    check: CheckResult | None = None
    """For a study that checks one policy. `verdicts` and `duels` are then on that policy."""
    caveats: list[str]
    """The unverified assumptions about imported fronts, and which values are unconfirmed."""


@dataclass
class RunGroup:
    label: str
    runs: list[Run]
    finished_runs: list[Run]
    fronts: list[np.ndarray]  # one (policies, objectives) array for each finished run

    def compute_utilities(self, weights: np.ndarray) -> np.ndarray:
        """Returns the best utility of each run under each weight vector; shape (seeds, weights)."""
        return np.array([indicators.compute_best_utilities(values, weights) for values in self.fronts])


def compare_runs(stored: StoredFront, runs: list[Run], check: Check | None = None) -> Comparison:
    run_groups = [
        _build_run_group(label, group_runs, stored) for label, group_runs in _group_by_configuration(runs).items()
    ]
    reference_point = stored.reference_point
    pareto_values = stored.front.values[stored.front.pareto_rows]
    max_snapshots = int(np.clip(MAX_TOTAL_SNAPSHOTS / len(runs), 3, 30))
    groups = []
    hypervolume_exact = True
    for run_group in run_groups:
        group = Group(
            label=run_group.label,
            algorithm=run_group.runs[0].algorithm,
            run_ids=[run.id for run in run_group.runs],
            counted=len(run_group.finished_runs),
        )
        groups.append(group)
        if run_group.finished_runs:
            final_snapshots = [
                (run.steps, run.cpu_seconds, values)
                for run, values in zip(run_group.finished_runs, run_group.fronts, strict=True)
            ]
            indicator_values = [
                compute_indicator_values(snapshot, reference_point, pareto_values) for snapshot in final_snapshots
            ]
            hypervolume_exact &= all(result.hypervolume_exact for result in indicator_values)
            group.figures = {
                name: _compute_interval(np.array([getattr(result, name) for result in indicator_values]))
                for name in METRIC_NAMES
            }
            if run_group.runs[0].imported:  # its cost is unknown
                del group.figures["steps"], group.figures["cpu_seconds"]
            else:
                histories = [
                    load_front_history(stored.database, run.id, max_snapshots)[:-1] for run in run_group.finished_runs
                ]
                group.curves = _compute_learning_curves(
                    [[*history, final] for history, final in zip(histories, final_snapshots, strict=True)],
                    reference_point,
                )
            group.regret = [
                _compute_regret(run_group, pareto_values, objective) for objective in range(len(reference_point))
            ]
    trained_weights = np.vstack([stored.get_trained_weights(run_group.finished_runs) for run_group in run_groups])
    if len(trained_weights):
        trained_weights = trained_weights[find_distinct_rows(trained_weights)][:MAX_WEIGHT_COMPARISONS]
    comparison = Comparison(
        gamma=stored.run.stated_gamma,
        reference_point=stored.front.to_display_values(reference_point),
        weights=len(make_integration_weights(len(reference_point))),
        hypervolume_exact=hypervolume_exact,
        groups=groups,
        duels=[_compare_under_weights(run_groups, weights) for weights in trained_weights],
        caveats=[_describe_import_caveat(run, stored.run) for run in runs[1:] if run.imported]
        + [
            f"{run_group.label}: {sentence}"
            for run_group in run_groups
            for sentence in describe_unconfirmed(stored, run_group.finished_runs)
        ],
        verdicts=_summarise_comparisons(run_groups, stored),
    )
    if check and len(runs) == 2:  # either run may have been deleted
        _apply_check(comparison, stored, runs, check)
    return comparison


def _group_by_configuration(runs: list[Run]) -> dict[str, list[Run]]:
    """Groups runs by label: the algorithm, and the settings that differ among that algorithm's groups."""
    auto_algorithms = {run.algorithm for run in runs if run.requested_algorithm == "auto"} - {"auto"}
    runs_by_configuration: dict[str, list[Run]] = defaultdict(list)
    for run in runs:  # an unresolved `auto` run is grouped with the resolved ones
        algorithm = min(auto_algorithms) if run.algorithm == "auto" and auto_algorithms else run.algorithm
        runs_by_configuration[json.dumps([algorithm, _get_configuration(run, algorithm)])].append(run)
    configurations = [json.loads(key) for key in runs_by_configuration]
    groups: dict[str, list[Run]] = {}
    for (algorithm, configuration), group_runs in zip(configurations, runs_by_configuration.values(), strict=True):
        run = group_runs[0]
        siblings = [sibling for sibling_algorithm, sibling in configurations if sibling_algorithm == algorithm]
        differences = [
            f"{key} {value}"
            for key, value in configuration.items()
            if value is not None and any(sibling.get(key) != value for sibling in siblings)
        ]
        label = run.name if run.imported else ", ".join([algorithm, *differences])
        groups[f"{label} ({run.id})" if label in groups else label] = group_runs
    return groups


def _get_configuration(run: Run, algorithm: str) -> dict[str, object]:
    if run.imported:
        return {"id": run.id}
    settings = find_algorithm(algorithm).parse_settings(run.settings).model_dump()
    return settings | {
        "weights": run.weights and np.round(run.weights, 6).tolist(),
        "max_steps": run.max_steps,
        "max_seconds": run.max_seconds,
        "continued from step": run.steps_before or None,
        "status": run.status if run.status in (Status.FAILED, Status.CANCELLED) else None,
    }


def _build_run_group(label: str, runs: list[Run], stored: StoredFront) -> RunGroup:
    fronts = {
        run: values for run in runs if run.status not in ACTIVE_STATUSES and len(values := stored.get_run_values(run))
    }
    return RunGroup(label, runs, list(fronts), list(fronts.values()))


def _describe_import_caveat(run: Run, first: Run) -> str:
    pairs = zip(run.objectives, first.objectives, strict=True)
    negated_names = [name for name, first_name in pairs if (name in run.minimised) != (first_name in first.minimised)]
    matched = (
        ""
        if run.objectives == first.objectives
        else f" Its {', '.join(run.objectives)} are read as {', '.join(first.objectives)}."
    )
    negated = f" It minimises {', '.join(negated_names)}, which is negated here." if negated_names else ""
    return f"{run.name} is imported: that it measures the same task alike is taken on trust.{matched}{negated}"


def _compute_interval(samples: np.ndarray) -> Interval:
    mean, margin = seed_statistics.compute_confidence_interval(samples.astype(float))
    return Interval(mean=mean, margin=margin)


def _compute_band(x: np.ndarray, curves: np.ndarray) -> Band:
    return Band(
        x=x.tolist(), **{name: line.tolist() for name, line in seed_statistics.compute_band(curves)._asdict().items()}
    )


def _compute_learning_curves(
    histories: list[list[FrontSnapshot]], reference_point: np.ndarray
) -> dict[str, dict[str, Band]]:
    measures = {
        "expected_utility": indicators.compute_expected_utility,
        "hypervolume": lambda values: indicators.compute_hypervolume(values, reference_point)[0],
    }
    curves: dict[str, dict[str, Band]] = {"steps": {}, "cpu_seconds": {}}
    for name, measure in measures.items():
        tables = [
            np.array([(steps, seconds, measure(values)) for steps, seconds, values in history]) for history in histories
        ]
        for column, axis in enumerate(curves):
            curves[axis][name] = _compute_band(
                *seed_statistics.resample_curves(
                    [(table[:, column], table[:, 2]) for table in tables], CURVE_POINT_COUNT
                )
            )
    return curves


def _compute_regret(run_group: RunGroup, pareto_values: np.ndarray, objective: int) -> Band:
    weights = sweep_weight(np.ones(pareto_values.shape[1]), objective, SWEEP_POSITIONS)
    return _compute_band(
        SWEEP_POSITIONS,
        (indicators.compute_best_utilities(pareto_values, weights) - run_group.compute_utilities(weights)).clip(0),
    )


def _compare_under_weights(run_groups: list[RunGroup], weights: np.ndarray) -> WeightComparison:
    utilities = [
        _compute_interval(run_group.compute_utilities(weights[None])[:, 0]) if run_group.finished_runs else None
        for run_group in run_groups
    ]
    return WeightComparison(weights=weights.tolist(), utilities=utilities)


def _summarise_comparisons(run_groups: list[RunGroup], stored: StoredFront) -> list[str]:
    """Returns one summary for each pair of an agent and a finished baseline."""
    agents = [
        run_group
        for run_group in run_groups
        if run_group.finished_runs and not run_group.runs[0].imported and not is_baseline(run_group.runs[0])
    ]
    summaries = []
    for baseline in (run_group for run_group in run_groups if agents and is_baseline(run_group.runs[0])):
        # The status is part of the configuration, so a group's runs are all stopped, all failed, or neither.
        if sentence := describe_unfinished_baseline(baseline.label, baseline.runs[0]):
            summaries.append(sentence)
        elif len(trained_weights := stored.get_trained_weights(baseline.finished_runs)):
            summaries += [_summarise_comparison(agent, baseline, trained_weights, stored) for agent in agents]
    return summaries


def _summarise_comparison(agent: RunGroup, baseline: RunGroup, trained_weights: np.ndarray, stored: StoredFront) -> str:
    """A difference within the sampling error over seeds (over episodes, for one seed) counts as a match."""
    weights = trained_weights[find_distinct_rows(trained_weights)]
    agent_utilities = agent.compute_utilities(weights)
    baseline_utilities = baseline.compute_utilities(weights)
    episode_variance = weights**2 @ stored.typical_error**2
    variance = sum(
        utilities.var(axis=0) / (len(utilities) - 1) if len(utilities) > 1 else episode_variance
        for utilities in (agent_utilities, baseline_utilities)
    )
    leads = agent_utilities.mean(axis=0) - baseline_utilities.mean(axis=0)
    outcomes, deficit = classify_leads(stored, weights, leads, variance)
    if len(weights) == 1:
        result = f"{baseline.label} was trained for one weighting, and {agent.label} {next(iter(outcomes))} it there"
    else:
        outcome_counts = " and ".join(f"{outcome} it under {count}" for outcome, count in sorted(outcomes.items()))
        result = f"{baseline.label} was trained for {len(weights)} weightings, and {agent.label} {outcome_counts}"
    seconds_per_training = sum(run.cpu_seconds for run in baseline.finished_runs) / len(trained_weights)
    agent_seconds = float(np.mean([run.cpu_seconds for run in agent.finished_runs]))
    return f"{result}{deficit}. {describe_costs(seconds_per_training, agent_seconds)}"


def _apply_check(comparison: Comparison, stored: StoredFront, runs: list[Run], check: Check) -> None:
    """Replaces the summary and utilities of the run's best policy in `comparison` with the checked policy's."""
    run, baseline = sorted(runs, key=lambda study_run: study_run.id != check.run_id)
    comparison.check, sentence = judge_check(stored, check, run, baseline)
    comparison.verdicts = [sentence] if sentence else []
    values = {baseline.id: comparison.check.baseline_value, run.id: comparison.check.value}
    utilities = [
        None if value is None else Interval(mean=float(stored.front.signs * value @ check.weights), margin=None)
        for value in (values[group.run_ids[0]] for group in comparison.groups)
    ]
    comparison.duels = (
        [WeightComparison(weights=check.weights, utilities=utilities)] if comparison.check.baseline_value else []
    )
