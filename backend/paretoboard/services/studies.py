"""Creating, listing, comparing, cancelling and deleting studies."""

from datetime import datetime

from sqlalchemy.orm import Session

from paretoboard.formats.run_fields import Name
from paretoboard.services.checks import Check, CheckRequest, resolve_check
from paretoboard.services.comparison import Comparison, compare_runs
from paretoboard.services.context import ServiceContext
from paretoboard.services.listing import Items
from paretoboard.services.protocols import RunValidator
from paretoboard.services.study_planning import StudyPlan, StudyRequest, check_against_a_baseline, plan_study
from paretoboard.services.summaries import RunSummary, summarise_runs
from paretoboard.storage import runs, studies
from paretoboard.storage.database import Database
from paretoboard.storage.deletion import delete_runs
from paretoboard.storage.models import ACTIVE_STATUSES, Run, Status, Study
from paretoboard.training.archive import generate_id
from paretoboard.validation import Input, Output


def _store_study(session: Session, plan: StudyPlan, check: Check | None = None) -> Study:
    """Stores the study and its new runs. An unnamed plan of existing runs reuses their study, if any."""
    new_ids = {run.id for run in plan.new_runs}
    existing_ids = {run.id for run in plan.members} - new_ids
    outdated_ids = {run.id for run in plan.outdated_runs}
    # `get_runs` locks the rows, and raises if a run has been deleted since the plan was made.
    for run in runs.get_runs(session, list(existing_ids)):
        if run.id in outdated_ids and run.status not in ACTIVE_STATUSES:
            runs.queue_continuation(run, max_steps=0, max_seconds=None, focus=None)
    if not new_ids and not plan.name and (existing_study := studies.find_study_of_runs(session, existing_ids)):
        return existing_study
    algorithms = ", ".join(dict.fromkeys(run.algorithm for run in plan.members))
    study = Study(
        id=generate_id(),
        name=plan.name or f"{plan.members[0].name}: {algorithms}"[:200],
        checked_choice=check.model_dump() if check else None,
    )
    runs.add_runs(session, plan.new_runs)
    studies.add_study(session, study, plan.members, new_ids)
    return study


def create_study(
    database: Database, validator: RunValidator, request: StudyRequest, check: Check | None = None
) -> tuple[Study, list[Run]]:
    """Returns the stored study, and the runs that the caller must submit to a queue."""
    with database.read() as session:
        plan = plan_study(session, request)
    validator.check_runs(plan.new_runs)
    with database.write() as session:
        return _store_study(session, plan, check), plan.new_runs + plan.outdated_runs


class StudySummary(Output):
    id: str
    name: str
    created_at: datetime
    environment: str
    run_count: int
    active_count: int
    """Runs that are queued or training."""


class StudyDetails(StudySummary):
    revision: int
    """Changes whenever the merged front does."""
    runs: list[RunSummary]
    created_run_ids: list[str]
    """The runs that the study created, which `with_runs` deletes. The others existed before it."""
    check: Check | None
    """What `POST /runs/{run_id}/check` was asked to check; null for any other study."""


class RenameRequest(Input):
    name: Name


def _start_study(context: ServiceContext, request: StudyRequest, check: Check | None = None) -> StudyDetails:
    study, queued_runs = create_study(context.database, context.validator, request, check)
    for run in queued_runs:
        if run.status == Status.QUEUED:  # `reconcile_queue` submits the re-evaluations of existing runs
            context.queue.submit(run)
    return get_study(context.database, study.id)


def _get_check(study: Study) -> Check | None:
    return Check.model_validate(study.checked_choice) if study.checked_choice else None


def start_study(context: ServiceContext, request: StudyRequest) -> StudyDetails:
    return _start_study(context, request)


def check_against_baseline(context: ServiceContext, run_id: str, request: CheckRequest) -> StudyDetails:
    check = resolve_check(context.load_front(run_id), request)
    with context.database.read() as session:
        run = runs.get_run(session, run_id)
    return _start_study(context, check_against_a_baseline(run, check.weights), check)


def list_studies(database: Database, limit: int, offset: int) -> Items[StudySummary]:
    with database.read() as session:
        page, total = studies.list_studies(session, limit, offset)
    return Items(items=[StudySummary.model_validate(row) for row in page], total=total)


def get_study(database: Database, study_id: str) -> StudyDetails:
    with database.read() as session:
        study = studies.get_study(session, study_id)
        study_runs = studies.list_study_runs(session, study_id)
        summaries = summarise_runs(session, study_runs)
        created_run_ids = studies.list_created_run_ids(session, study_id)
    return StudyDetails(
        id=study.id,
        name=study.name,
        created_at=study.created_at,
        environment=study_runs[0].environment,
        run_count=len(study_runs),
        active_count=sum(run.status in ACTIVE_STATUSES for run in study_runs),
        revision=sum(run.revision for run in study_runs),
        runs=summaries,
        created_run_ids=created_run_ids,
        check=_get_check(study),
    )


def get_comparison(context: ServiceContext, study_id: str) -> Comparison:
    with context.database.read() as session:
        study_runs = studies.list_study_runs(session, study_id)
        check = _get_check(studies.get_study(session, study_id))
    stored = context.load_merged_front(study_id)
    key = ("comparison", study_id, *((run.status, run.name) for run in study_runs))  # studies may share `stored`
    return stored.memoize(key, lambda: compare_runs(stored, study_runs, check))


def rename_study(database: Database, study_id: str, renaming: RenameRequest) -> StudyDetails:
    with database.write() as session:
        studies.get_study(session, study_id).name = renaming.name
    return get_study(database, study_id)


def cancel_study(database: Database, study_id: str) -> StudyDetails:
    with database.write() as session:
        for run in runs.get_runs(session, [run.id for run in studies.list_study_runs(session, study_id)]):
            runs.request_cancel(run)
    return get_study(database, study_id)


def delete_study(database: Database, study_id: str, with_runs: bool) -> None:
    with database.write() as session:
        run_ids = studies.list_created_run_ids(session, study_id)
        session.delete(studies.get_study(session, study_id))
        if with_runs:
            delete_runs(session, run_ids)
