"""Queries on runs, and the changes of status that a run may go through."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, func, or_, select, tuple_
from sqlalchemy.orm import Session

from paretoboard.errors import ConflictError, NotFoundError
from paretoboard.storage.models import ACTIVE_STATUSES, FrontSnapshotRow, Run, Status, TagRow, get_utc_now

MAX_CRASHES = 3
MAX_QUEUED = 10_000
MAX_FILTER_VALUES = 1000


def get_run(session: Session, run_id: str, lock: bool = False) -> Run:
    run = session.get(Run, run_id, with_for_update=lock or None)
    if run is None:
        raise NotFoundError("run_id", f"there is no run {run_id}")
    return run


def get_runs(session: Session, run_ids: list[str]) -> list[Run]:
    """Locked, in the order of their ids, so that two callers never deadlock."""
    query = select(Run).where(Run.id.in_(run_ids)).order_by(Run.id).with_for_update()
    found = list(session.scalars(query.execution_options(populate_existing=True)))
    if missing := set(run_ids) - {run.id for run in found}:
        raise NotFoundError("run_id", f"there is no run {min(missing)}")
    return found


# Built once, since every selection request runs it.
_REVISION_QUERY = select(Run.revision).where(Run.id == bindparam("run_id"))


def get_run_revision(connection: Connection, run_id: str) -> int:
    revision = connection.scalar(_REVISION_QUERY, {"run_id": run_id})
    if revision is None:
        raise NotFoundError("run_id", f"there is no run {run_id}")
    return revision


def list_front_snapshots(session: Session, run_id: str) -> list[FrontSnapshotRow]:
    return list(
        session.scalars(
            select(FrontSnapshotRow).where(FrontSnapshotRow.run_id == run_id).order_by(FrontSnapshotRow.revision)
        )
    )


def list_comparable_run_ids(session: Session, run: Run, limit: int) -> list[str]:
    """The newest other finished runs of the same environment, arguments and discount."""
    if run.imported:
        return []
    similar = select(Run.id, Run.environment_args).where(
        Run.environment == run.environment,
        Run.gamma == run.gamma,
        Run.average == run.average,
        Run.fingerprint.is_not_distinct_from(run.fingerprint),
        Run.id != run.id,
        Run.status == Status.SUCCEEDED,
    )
    rows = session.execute(similar.order_by(Run.created_at.desc()))
    return [row.id for row in rows if row.environment_args == run.environment_args][:limit]


def build_search_conditions(q: str, tag: Sequence[str], **equal: Any) -> list[ColumnElement[bool]]:
    """Each word of `q` must be in a run's name, id, environment, algorithm or tags."""
    conditions = [getattr(Run, field) == value for field, value in equal.items() if value is not None]
    conditions += [Run.id.in_(select(TagRow.run_id).where(TagRow.text == text)) for text in tag]
    for word in q.split():
        texts = (
            column.icontains(word, autoescape=True) for column in (Run.name, Run.id, Run.environment, Run.algorithm)
        )
        tagged = select(TagRow.run_id).where(TagRow.text.icontains(word, autoescape=True))
        conditions.append(or_(*texts, Run.id.in_(tagged)))
    return conditions


def list_runs(
    session: Session, conditions: list[ColumnElement[bool]], limit: int, offset: int
) -> tuple[list[Run], int]:
    """Returns (one page, newest first; the total count)."""
    page = select(Run).where(*conditions).order_by(Run.created_at.desc(), Run.id).limit(limit).offset(offset)
    return list(session.scalars(page)), session.scalar(select(func.count(Run.id)).where(*conditions)) or 0


def list_run_ids(session: Session, conditions: list[ColumnElement[bool]]) -> list[str]:
    return list(session.scalars(select(Run.id).where(*conditions).order_by(Run.created_at.desc(), Run.id)))


def list_filter_values(session: Session) -> dict[str, list[str]]:
    """The distinct values of each filter."""
    columns = {"environments": Run.environment, "algorithms": Run.algorithm, "tags": TagRow.text}
    return {
        name: list(session.scalars(select(column).distinct().order_by(column).limit(MAX_FILTER_VALUES)))
        for name, column in columns.items()
    }


def add_runs(session: Session, runs: list[Run]) -> None:
    if (session.scalar(select(func.count()).where(Run.status == Status.QUEUED)) or 0) + len(runs) > MAX_QUEUED:
        raise ConflictError("queue", f"at most {MAX_QUEUED:,} runs may be waiting")
    session.add_all(runs)


QUEUED_RUNS = (
    select(Run.id, Run.attempt, Run.queued_at).where(Run.status == Status.QUEUED).order_by(Run.queued_at, Run.id)
)


def assign_queue_positions(session: Session, runs: Sequence[Run]) -> None:
    """Sets each queued run's `queue_position`, from 1. Fetches only the part of the queue that these runs span."""
    if queued := [run for run in runs if run.status == Status.QUEUED]:
        keys = [(run.queued_at, run.id) for run in queued]
        sort_key = tuple_(Run.queued_at, Run.id)
        ahead_count = session.scalar(select(func.count()).where(Run.status == Status.QUEUED, sort_key < min(keys))) or 0
        spanned_ids = session.scalars(QUEUED_RUNS.where(sort_key >= min(keys), sort_key <= max(keys)))
        positions = {run_id: position for position, run_id in enumerate(spanned_ids, ahead_count + 1)}
        for run in queued:
            run.queue_position = positions.get(run.id)  # type: ignore[assignment]


def is_training(session: Session, environment: str) -> bool:
    running = select(Run.id).where(Run.environment == environment, Run.status == Status.RUNNING)
    return bool(session.scalar(running.exists().select()))


def lock_run_attempt(session: Session, run_id: str, attempt: int, status: Status = Status.RUNNING) -> Run | None:
    """The run, locked, if it still belongs to this attempt. A job that was presumed dead gets None."""
    run = session.get(Run, run_id, with_for_update=True)
    return run if run is not None and run.attempt == attempt and run.status == status else None


def mark_running(run: Run, worker_id: str) -> None:
    run.status = Status.RUNNING
    run.worker_id = worker_id


def mark_finished(run: Run, status: Status, error: str | None = None) -> None:
    run.status = status
    run.error = error
    run.finished_at = get_utc_now()
    run.worker_id = None
    run.seconds_left = None
    if status == Status.SUCCEEDED:
        run.progress = 1.0


def request_cancel(run: Run) -> None:
    if run.status == Status.QUEUED:
        mark_finished(run, Status.CANCELLED)
    elif run.status == Status.RUNNING:
        run.stop_requested = True


def requeue_run(run: Run, crash: str | None = None, reserved_worker_id: str | None = None) -> None:
    """Queues the next attempt, which resumes from the last checkpoint. The run fails at MAX_CRASHES crashes."""
    run.crashes += crash is not None
    if run.stop_requested:
        mark_finished(run, Status.CANCELLED)
    elif run.crashes >= MAX_CRASHES:
        mark_finished(run, Status.FAILED, f"{crash}, {run.crashes} times")
    else:
        run.status = Status.QUEUED
        run.worker_id = reserved_worker_id
        run.attempt += 1
        run.seconds_left = None
        run.queued_at = get_utc_now()


def queue_continuation(run: Run, max_steps: int | None, max_seconds: float | None, focus: list[float] | None) -> None:
    """Queues a finished run for another training segment."""
    run.require_policies()
    if run.status in ACTIVE_STATUSES:
        raise ConflictError("run_id", "the run is still training")
    run.continuation = {"max_steps": max_steps, "max_seconds": max_seconds}
    run.focus = focus
    run.steps_before = run.steps
    run.seconds_before = run.elapsed_seconds
    run.stop_requested = False
    run.crashes = 0
    run.progress = 0.0
    run.error = None
    run.finished_at = None
    requeue_run(run)
