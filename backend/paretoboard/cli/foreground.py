"""Training in the foreground: a private job queue, and a progress bar."""

import json
import signal
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn
from sqlalchemy import Row, select

from paretoboard.cli.options import open_database
from paretoboard.cli.printing import print_comparison, print_run
from paretoboard.config import Config
from paretoboard.jobs.queue import JobQueue
from paretoboard.jobs.task_checks import TaskChecker
from paretoboard.services.comparison import compare_runs
from paretoboard.services.run_requests import RunRequest
from paretoboard.services.runs import prepare_run, store_run
from paretoboard.services.stored_front import StoredFront
from paretoboard.services.studies import create_study
from paretoboard.services.study_planning import StudyRequest
from paretoboard.services.summaries import RunSummary
from paretoboard.storage import runs
from paretoboard.storage.database import Database
from paretoboard.storage.models import ACTIVE_STATUSES, Run, Status
from paretoboard.storage.studies import list_study_runs

REFRESH_SECONDS = 0.1


def train_run(config: Config, request: RunRequest, as_json: bool) -> bool:
    """Returns whether the run succeeded. It is reserved for this command, since a server may lack its plugin."""
    database = open_database(config)
    run = prepare_run(database, TaskChecker(config, database), request)
    with _open_private_queue(config, database, slots=1) as (queue, interrupted):
        run.worker_id = queue.worker.id
        store_run(database, run)
        _train_with_progress(queue, [run], interrupted)

    stored = StoredFront(database, run.id)
    print_run(stored, as_json)
    return stored.run.status == Status.SUCCEEDED


def train_study(config: Config, request: StudyRequest, workers: int, as_json: bool) -> bool:
    """Returns whether all its runs succeeded. They are not reserved, so workers on the same database take some."""
    database = open_database(config)
    study, queued_runs = create_study(database, TaskChecker(config, database), request)
    if queued_runs and not workers:
        message = f"Study {study.id} is queued for `paretoboard serve` or `worker`."
        print(json.dumps({"id": study.id}) if as_json else message)
        return True
    if queued_runs:
        with _open_private_queue(config, database, workers) as (queue, interrupted):
            _train_with_progress(queue, queued_runs, interrupted)

    with database.read() as session:
        study_runs = list_study_runs(session, study.id)
    comparison = compare_runs(StoredFront(database, *(run.id for run in study_runs)), study_runs)
    if as_json:
        summaries = [RunSummary.model_validate(run).model_dump(mode="json") for run in study_runs]
        print(
            json.dumps({"id": study.id, "name": study.name, "runs": summaries, "comparison": comparison.model_dump()})
        )
    else:
        print_comparison(study, study_runs, comparison)
    return all(run.status == Status.SUCCEEDED for run in study_runs)


@contextmanager
def _open_private_queue(config: Config, database: Database, slots: int) -> Iterator[tuple[JobQueue, threading.Event]]:
    """Yields the queue, and an event that SIGINT and SIGTERM set instead of ending the command."""
    interrupted = threading.Event()
    previous_handlers = {
        signal_number: signal.signal(signal_number, lambda *_: interrupted.set())
        for signal_number in (signal.SIGINT, signal.SIGTERM)
    }
    queue = JobQueue(config, database, slots, private=True)
    queue.open()
    try:
        yield queue, interrupted
        for signal_number, handler in previous_handlers.items():
            signal.signal(signal_number, handler)
        queue.drain_private_queue()
    finally:
        queue.close()


def _train_with_progress(queue: JobQueue, queued_runs: list[Run], interrupted: threading.Event) -> None:
    """Returns when the runs have finished. Cancels them once `interrupted` is set."""
    for run in queued_runs:
        queue.submit(run)
    is_active = Run.id.in_([run.id for run in queued_runs]) & Run.status.in_(ACTIVE_STATUSES)
    progress_query = select(Run.algorithm, Run.progress, Run.steps, Run.policy_count, Run.seconds_left).where(is_active)
    columns = TextColumn("{task.description}"), BarColumn(), TextColumn("{task.fields[detail]}")
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress_bar:
        task = progress_bar.add_task("starting", total=len(queued_runs), detail="")
        while True:
            if interrupted.is_set():
                with queue.database.write() as session:
                    for run in session.scalars(select(Run).where(is_active).order_by(Run.id).with_for_update()):
                        runs.request_cancel(run)
            with queue.database.read() as session:
                active_runs = session.execute(progress_query.order_by(Run.created_at)).all()
            if not active_runs:
                return
            progress_bar.update(
                task,
                description=active_runs[0].algorithm,
                completed=len(queued_runs) - len(active_runs) + sum(run.progress for run in active_runs),
                detail=_describe_progress(active_runs, len(queued_runs)),
            )
            time.sleep(REFRESH_SECONDS)


def _describe_progress(active_runs: Sequence[Row], run_count: int) -> str:
    if run_count > 1:
        return f"{run_count - len(active_runs)} of {run_count} runs"
    run = active_runs[0]
    time_left = "" if run.seconds_left is None else f", up to {run.seconds_left:.0f} s left"
    return f"{run.steps:,} steps, {run.policy_count} policies{time_left}"
