"""Validates a study request, and builds a run for each algorithm and seed. Nothing here writes."""

from typing import Annotated, Any, NamedTuple

from pydantic import Field
from sqlalchemy.orm import Session

from paretoboard.algorithms.registry import find_algorithm
from paretoboard.environments.catalogue import get_catalogue
from paretoboard.environments.fingerprint import compute_fingerprint
from paretoboard.errors import ConflictError, InputError
from paretoboard.formats.run_fields import MAX_SECONDS, BudgetRequest, Name, Seed, Tags
from paretoboard.services.run_building import build_run
from paretoboard.services.run_requests import RunRequest, WeightList
from paretoboard.storage import runs
from paretoboard.storage.models import Run
from paretoboard.validation import Id, Input

MAX_RUNS = 1_000
MIN_CHECK_SECONDS = 5.0  # max_seconds also covers constructing the environment and the final evaluation
BASELINE_BY_ALGORITHM = {"pareto-planner": "dyna-q", "conditioned-dqn": "dqn", "dreamer": "dreamer", "muzero": "muzero"}


class AlgorithmRequest(Input):
    algorithm: str = Field(max_length=200)
    settings: dict[str, Any] = {}
    weights: WeightList | None = None


class StudyRequest(BudgetRequest):
    """The budget is that of each new run."""

    name: Name | None = None
    run_ids: list[Id] = Field([], max_length=MAX_RUNS)
    """Runs that exist already. New runs take their task from the first, unless it is given."""
    environment: str | None = Field(None, max_length=200)
    environment_args: dict[str, Any] | None = None
    gamma: float | None = Field(None, gt=0, le=1)
    algorithms: list[Annotated[str, Field(max_length=200)] | AlgorithmRequest] = Field([], max_length=100)
    seeds: (
        Annotated[int, Field(ge=1, le=MAX_RUNS)] | Annotated[list[Seed], Field(min_length=1, max_length=MAX_RUNS)]
    ) = 3
    """How many, counting from 0, or which."""
    weights: WeightList | None = None
    """For each baseline that has none of its own."""
    tags: Tags = []


def check_against_a_baseline(run: Run, weights: list[float]) -> StudyRequest:
    """The run, and the baseline most like it, with all the steps or seconds that the run used, for `weights` alone."""
    algorithm = BASELINE_BY_ALGORITHM.get(run.algorithm, "ppo")
    same_family = algorithm.removeprefix("conditioned-") == run.requested_algorithm.removeprefix("conditioned-")
    shared = run.settings if algorithm == run.algorithm != "ppo" else ("hidden_layers", "device")
    inherited_settings = {name: run.settings[name] for name in shared if same_family}
    if run.algorithm == f"conditioned-{algorithm}":  # like for like: the baseline's own defaults lack its additions
        own_settings = run.settings if same_family else {}
        inherited_settings = find_algorithm(run.algorithm).parse_settings(own_settings).model_dump()
    # A planner that reads an uploaded table takes no steps, so only its time can be matched.
    max_steps = run.steps if run.steps and run.current_budget["max_steps"] else None
    max_seconds = min(max(round(run.elapsed_seconds, 1), MIN_CHECK_SECONDS), MAX_SECONDS)
    return StudyRequest(
        name=f"{run.name[:150]} against {algorithm}",
        run_ids=[run.id],
        algorithms=[AlgorithmRequest(algorithm=algorithm, settings=inherited_settings, weights=[weights])],
        seeds=[run.seed],
        max_steps=max_steps,
        max_seconds=max_seconds if run.current_budget["max_seconds"] or not max_steps else None,
    )


class StudyPlan(NamedTuple):
    """A validated study that is not stored yet."""

    name: str | None
    members: list[Run]
    new_runs: list[Run]  # those of `members` that the study creates
    outdated_runs: list[Run]  # those whose values come from another version of the plugin than the rest will have


def plan_study(session: Session, request: StudyRequest) -> StudyPlan:
    """Only reads, so that no write lock is held while up to MAX_RUNS requests are validated."""
    existing_runs = [runs.get_run(session, run_id) for run_id in dict.fromkeys(request.run_ids)]
    new = _build_new_runs(session, request, next((run for run in existing_runs if not run.imported), None))
    members = existing_runs + new
    if not members:
        raise InputError("algorithms", "give algorithms to train, run_ids to compare, or both")
    members.sort(key=lambda run: run.imported)  # the first gives the names and signs
    first_run = members[0]
    for run in members:
        if reason := run.describe_incompatibility(first_run):
            which = f"run {run.name!r} ({run.id})" if run in existing_runs else "a new run"
            raise ConflictError(
                "run_ids", f"{which} cannot be compared with run {first_run.name!r} ({first_run.id}): {reason}"
            )
    return StudyPlan(request.name, members, new, _find_outdated_runs(existing_runs, has_new_runs=bool(new)))


def _find_outdated_runs(existing_runs: list[Run], has_new_runs: bool) -> list[Run]:
    trained = [run for run in existing_runs if not run.imported and run.policy_count]
    spec = get_catalogue().get(trained[0].environment) if trained else None
    if spec is None or not spec.source_files or not (has_new_runs or len({run.fingerprint for run in trained}) > 1):
        return []
    fingerprint = compute_fingerprint(spec.source_files)
    return [run for run in trained if run.fingerprint != fingerprint]


def _build_new_runs(session: Session, request: StudyRequest, first_run: Run | None) -> list[Run]:
    if not request.algorithms:
        if unused_fields := sorted(request.model_fields_set - {"name", "run_ids", "algorithms"}):
            raise InputError(unused_fields[0], "this applies only to new runs; name their algorithms")
        return []
    seeds = list(range(request.seeds) if isinstance(request.seeds, int) else dict.fromkeys(request.seeds))
    if (count := len(request.run_ids) + len(seeds) * len(request.algorithms)) > MAX_RUNS:
        raise InputError("seeds", f"that makes {count:,} runs; a study holds up to {MAX_RUNS:,}")
    task = ("environment", "environment_args", "gamma")
    shared = {field: getattr(first_run, field) for field in task} if first_run and not request.environment else {}
    shared |= request.model_dump(include={*task, "max_steps", "max_seconds", "tags"}, exclude_none=True)
    if "environment" not in shared:
        raise InputError("environment", "name the environment, or a run to take it from")
    candidates = [
        AlgorithmRequest(algorithm=given) if isinstance(given, str) else given for given in request.algorithms
    ]
    baselines = [candidate for candidate in candidates if find_algorithm(candidate.algorithm).baseline]
    if request.weights and not baselines:
        raise InputError("weights", "these are for baselines, and the study has none")
    for candidate in baselines:
        if not {"weighting", "utility"} & set(candidate.settings):
            candidate.weights = candidate.weights or request.weights
    if duplicates := [candidate for index, candidate in enumerate(candidates) if candidate in candidates[:index]]:
        raise InputError("algorithms", f"{duplicates[0].algorithm} is listed twice with the same settings")
    return [
        build_run(session, RunRequest.validate_input(shared | dict(candidate) | {"seed": seed}))
        for seed in seeds
        for candidate in candidates
    ]
