"""Creating, listing, labelling, continuing, cancelling and deleting runs."""

from typing import Annotated, Any

from pydantic import Field

from paretoboard.analysis.weights import validate_weights
from paretoboard.errors import InputError, NotFoundError
from paretoboard.formats.run_fields import ONE_LINE, Name, Tags
from paretoboard.services.context import ServiceContext
from paretoboard.services.listing import Items, wrap_items
from paretoboard.services.protocols import RunValidator
from paretoboard.services.run_building import build_run
from paretoboard.services.run_requests import CloneRequest, ContinueRequest, RunRequest
from paretoboard.services.summaries import RunSummary, summarise_runs
from paretoboard.storage import runs
from paretoboard.storage.database import UNAVAILABLE_ERRORS, Database
from paretoboard.storage.deletion import delete_runs
from paretoboard.storage.models import ACTIVE_STATUSES, Run, Status
from paretoboard.validation import Id, Input, Output

MAX_BULK_RUNS = 30_000  # SQLite takes 32,766 parameters
SearchText = Annotated[str, Field(max_length=200, pattern=ONE_LINE)]


def prepare_run(database: Database, validator: RunValidator, request: RunRequest) -> Run:
    """Returns a validated, unsaved run. No transaction is open while `validator` constructs the environment."""
    with database.read() as session:
        run = build_run(session, request)
    validator.check_runs([run])
    return run


def store_run(database: Database, run: Run) -> RunSummary:
    """Stores a new run as queued. The caller submits it to a queue."""
    with database.write() as session:
        runs.add_runs(session, [run])
        session.flush()
        return summarise_runs(session, [run])[0]


def is_active(run: RunSummary) -> bool:
    return run.status in ACTIVE_STATUSES


def poll_run(database: Database, previous: RunSummary) -> RunSummary | None:
    """Returns the current summary, None if the run was deleted, or `previous` while the database is unavailable."""
    try:
        return get_run(database, previous.id)
    except NotFoundError:
        return None
    except UNAVAILABLE_ERRORS:
        return previous


class LabelsRequest(Input):
    name: Name | None = None
    tags: Tags | None = None


class RunIds(Input):
    run_ids: list[Id] = Field(min_length=1, max_length=MAX_BULK_RUNS)


class TagRequest(RunIds):
    add: Tags = []
    remove: Tags = []


class RunSearch(Input):
    q: SearchText = ""
    """Words that must each be in a run's name, id, environment, algorithm or tags."""
    status: Status | None = None
    environment: SearchText | None = None
    algorithm: SearchText | None = None
    tag: Tags = []


class RunPageQuery(RunSearch):
    limit: int = Field(100, ge=1, le=1000)
    offset: int = Field(0, ge=0, le=10**9)


class Filters(Output):
    environments: list[str]
    algorithms: list[str]
    tags: list[str]


def create_run(context: ServiceContext, request: RunRequest) -> RunSummary:
    run = prepare_run(context.database, context.validator, request)
    summary = store_run(context.database, run)
    context.queue.submit(run)
    return summary


def list_runs(database: Database, limit: int, offset: int = 0, **filters: Any) -> Items[RunSummary]:
    """Newest first. `filters` are the fields of `RunSearch`."""
    with database.read() as session:
        page, total = runs.list_runs(session, runs.build_search_conditions(**filters), limit, offset)
        return Items(items=summarise_runs(session, page), total=total)


def list_run_ids(database: Database, search: RunSearch) -> Items[str]:
    with database.read() as session:
        return wrap_items(runs.list_run_ids(session, runs.build_search_conditions(**search.model_dump())))


def list_filters(database: Database) -> Filters:
    with database.read() as session:
        return Filters(**runs.list_filter_values(session))


def tag_runs(database: Database, tagging: TagRequest) -> None:
    with database.write() as session:
        for run in runs.get_runs(session, tagging.run_ids):
            tags = {*run.tags, *tagging.add} - {*tagging.remove}
            run.set_tags(LabelsRequest.validate_input({"tags": tags}).tags or [])


def delete_several_runs(database: Database, selection: RunIds) -> None:
    with database.write() as session:
        delete_runs(session, selection.run_ids)


def get_run(database: Database, run_id: str) -> RunSummary:
    with database.read() as session:
        return summarise_runs(session, [runs.get_run(session, run_id)])[0]


def relabel_run(database: Database, run_id: str, labels: LabelsRequest) -> RunSummary:
    with database.write() as session:
        run = runs.get_run(session, run_id, lock=True)
        run.name = labels.name or run.name
        if labels.tags is not None:
            run.set_tags(labels.tags)
        return summarise_runs(session, [run])[0]


def clone_run(context: ServiceContext, run_id: str, changes: CloneRequest | None) -> RunSummary:
    with context.database.read() as session:
        request = (changes or CloneRequest()).apply_to(runs.get_run(session, run_id))
    return create_run(context, request)


def cancel_run(database: Database, run_id: str) -> RunSummary:
    with database.write() as session:
        run = runs.get_run(session, run_id, lock=True)
        runs.request_cancel(run)
    return RunSummary.model_validate(run)


def continue_run(context: ServiceContext, run_id: str, request: ContinueRequest | None) -> RunSummary:
    request = request or ContinueRequest()
    with context.database.write() as session:
        run = runs.get_run(session, run_id, lock=True)
        focus = (
            None if request.focus is None else validate_weights(request.focus, len(run.objectives), "focus").tolist()
        )
        if focus and not run.takes_weights:
            cause = "only a run whose network takes weights can be given a focus"
            raise InputError("focus", f"{cause}, but this {run.algorithm} run has no such network")
        runs.queue_continuation(run, request.max_steps, request.seconds, focus)
        (summary,) = summarise_runs(session, [run])
    context.queue.submit(run)
    return summary


def delete_run(database: Database, run_id: str) -> None:
    delete_several_runs(database, RunIds(run_ids=[run_id]))
