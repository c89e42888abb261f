"""Deleting runs, and what depends on them."""

from sqlalchemy import delete
from sqlalchemy.orm import Session

from paretoboard.errors import ConflictError
from paretoboard.storage.choices import find_choice_using_runs, record_version_values
from paretoboard.storage.disk_space import free_space_on_commit
from paretoboard.storage.models import Run
from paretoboard.storage.runs import get_runs
from paretoboard.storage.studies import drop_empty_studies


def delete_runs(session: Session, run_ids: list[str]) -> None:
    """Atomic. A job that is training one of them stops at its next report."""
    get_runs(session, run_ids)
    if usage := find_choice_using_runs(session, set(run_ids)):
        choice, run_id = usage
        raise ConflictError(
            "run_id", f"the saved choice {choice.name!r} uses run {run_id}; re-point or delete it first"
        )
    free_space_on_commit(session)
    record_version_values(session)
    session.execute(delete(Run).where(Run.id.in_(run_ids)))
    drop_empty_studies(session)
