"""Builds an unsaved `Run` from a request, validated against the catalogue and the algorithm's settings."""

import numpy as np
from sqlalchemy.orm import Session

from paretoboard.algorithms.registry import find_algorithm
from paretoboard.algorithms.settings import ReinforceSettings, Weighting
from paretoboard.analysis.dominance import find_distinct_rows
from paretoboard.analysis.formula import compile_formula
from paretoboard.analysis.linear_support import MAX_CORNER_OBJECTIVES
from paretoboard.analysis.weights import validate_weights
from paretoboard.errors import InputError
from paretoboard.services.run_requests import RunRequest
from paretoboard.storage.models import Run
from paretoboard.storage.tabular_mdps import find_environment_spec
from paretoboard.training.archive import generate_id


def build_run(session: Session, request: RunRequest) -> Run:
    """Constructs no environment: `TaskChecker` checks the algorithm against its spaces."""
    spec = find_environment_spec(session, request.environment)
    algorithm = find_algorithm(request.algorithm)
    arguments = spec.resolve_arguments(request.environment_args)
    settings = algorithm.parse_settings(request.settings)
    if algorithm.average and request.gamma not in (None, 1):
        cause = f"{algorithm.id} measures average reward per step, with no discount"
        raise InputError("gamma", f"{cause}; expected 1 or no value, but got {request.gamma}")
    task = spec.make_task(arguments, 1.0 if algorithm.average else request.gamma, algorithm.average)
    names = task.objective_names
    weights = _get_distinct_weights(request, len(names))
    if isinstance(settings, Weighting):
        _validate_baseline(request, settings, weights, names)
    elif weights and algorithm.optional_weights:
        _validate_baseline(request, Weighting(), weights, names)
    elif weights:
        cause = f"{algorithm.id} learns all weights at once; choose one afterwards with select, or use a baseline"
        raise InputError("weights", cause)
    run = Run(
        units=spec.units,
        average=algorithm.average,
        id=generate_id(),
        name=request.name or spec.title,
        environment=spec.id,
        environment_args=arguments,
        objectives=names,
        reference_point=spec.get_reference_point(task),
        gamma=task.gamma,
        seed=request.seed,
        requested_algorithm=algorithm.id,
        algorithm=algorithm.id,
        settings=settings.model_dump(),
        weights=weights,
        max_steps=request.max_steps,
        max_seconds=request.seconds,
    )
    run.set_tags(request.tags)
    return run


def _get_distinct_weights(request: RunRequest, objective_count: int) -> list[list[float]] | None:
    if request.weights is None:
        return None
    rows = np.array(
        [validate_weights(row, objective_count, f"weights.{index}") for index, row in enumerate(request.weights)]
    )
    return rows[find_distinct_rows(rows)].tolist()


def _validate_baseline(
    request: RunRequest, settings: Weighting, weights: list[list[float]] | None, names: list[str]
) -> None:
    formula = settings.utility if isinstance(settings, ReinforceSettings) else None
    sources = {
        "weights": weights,
        "settings.weighting": settings.weighting != "each-alone",
        "settings.utility": formula,
    }
    if len(given_fields := [field for field, value in sources.items() if value]) > 1:
        raise InputError(given_fields[-1], f"give either this or {given_fields[0]}, not both")
    if settings.trainings and settings.weighting == "each-alone":
        cause = "this applies only if weighting is even or linear-support"
        raise InputError("settings.trainings", f"{cause}, but settings.weighting is {settings.weighting}")
    if settings.count_weights(len(names)) < len(names):
        cause = f"at least {len(names)} are needed, one for each objective alone"
        raise InputError("settings.trainings", f"{cause}, but got {settings.count_weights(len(names))}")
    if settings.weighting == "linear-support" and len(names) > MAX_CORNER_OBJECTIVES:
        cause = f"linear support takes up to {MAX_CORNER_OBJECTIVES} objectives"
        raise InputError("settings.weighting", f"{cause}, but the environment has {len(names)}")
    if formula:
        try:
            compile_formula(formula, names)(np.ones((1, len(names))))
        except InputError as error:
            raise InputError("settings.utility", error.cause) from None
    training_count = 1 if formula else len(weights) if weights else settings.count_weights(len(names))
    if request.max_steps is not None and request.max_steps < training_count:
        cause = f"it is shared among {training_count} trainings, and each needs a step at least"
        raise InputError("max_steps", f"{cause}; expected {training_count} or more, but got {request.max_steps}")
