"""A worker claims runs, supervises their processes, and writes a heartbeat."""

import logging
import secrets
import socket
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from paretoboard.config import Config
from paretoboard.environments.locking import acquire_environment_lock
from paretoboard.errors import ConflictError
from paretoboard.jobs import processes
from paretoboard.jobs.supervision import monitor_job
from paretoboard.services.resuming import rewind_run
from paretoboard.services.training_job import run_job
from paretoboard.storage import runs
from paretoboard.storage.database import UNAVAILABLE_ERRORS, Database, describe_outage
from paretoboard.storage.models import Run, Status, WorkerRow
from paretoboard.storage.workers import select_stale_workers

HEARTBEAT_INTERVAL_SECONDS = 1.0
THREAD_JOIN_TIMEOUT_SECONDS = 5.0

logger = logging.getLogger(__name__)


class Worker:
    """`slots` is how many runs it takes from the shared queue at once. With 0, it trains only its command's runs."""

    def __init__(self, config: Config, database: Database, slots: int = 0) -> None:
        self.config = config
        self.database = database
        self.slots = slots
        self.id = secrets.token_hex(6)
        self.closing = threading.Event()
        self._threads: list[threading.Thread] = []
        self._last_heartbeat_time = time.monotonic()
        self._outage_grace_deadline = 0.0  # until then, no other worker is declared stale

    def open(self) -> None:
        self._write_heartbeat()
        self.start_periodic_task(self._write_heartbeat, HEARTBEAT_INTERVAL_SECONDS)

    def start_periodic_task(self, task: Callable[[], None], interval_seconds: float) -> None:
        """Calls `task` in a thread of its own until the worker closes. Logs the first of consecutive failures."""

        def run_periodically() -> None:
            is_failing = False
            while not self.closing.wait(interval_seconds):
                try:
                    task()
                    is_failing = False
                except Exception as error:  # the database may be back by the next call
                    if not is_failing:
                        is_outage = isinstance(error, UNAVAILABLE_ERRORS)
                        logger.warning("%s", describe_outage(error) if is_outage else repr(error))
                    is_failing = True

        thread = threading.Thread(target=run_periodically, daemon=True)
        thread.start()
        self._threads.append(thread)

    def stop_periodic_tasks(self) -> None:
        """Also tells the supervisors to kill their jobs."""
        self.closing.set()
        while self._threads:
            self._threads.pop().join(THREAD_JOIN_TIMEOUT_SECONDS)

    def close(self) -> None:
        """Requeues its runs, for another worker to resume."""
        self.stop_periodic_tasks()
        with suppress(*UNAVAILABLE_ERRORS), self.database.write() as session:  # otherwise its heartbeat times out
            for run in session.scalars(select(Run).where(Run.worker_id == self.id).with_for_update()):
                runs.requeue_run(run)
            session.merge(self._make_row(heartbeat=0.0))

    def _make_row(self, heartbeat: float | None) -> WorkerRow:
        return WorkerRow(id=self.id, heartbeat=heartbeat, host=socket.gethostname(), slots=self.slots)

    def _get_heartbeat_age(self) -> float:
        return time.monotonic() - self._last_heartbeat_time

    def _is_heartbeat_late(self) -> bool:
        """If so, a database outage may have delayed the other workers' heartbeats too."""
        return self._get_heartbeat_age() > self.config.heartbeat_timeout_seconds / 3

    def _write_heartbeat(self) -> None:
        with self.database.write() as session:
            session.merge(self._make_row(session.scalar(select(self.database.get_clock_expression()))))
        if self._is_heartbeat_late():
            self._outage_grace_deadline = time.monotonic() + self.config.heartbeat_timeout_seconds
        self._last_heartbeat_time = time.monotonic()

    def requeue_stale_runs(self, on_stale_workers: Callable[[list[str]], object]) -> None:
        """Passes the ids of workers whose heartbeat has timed out to the callback, then requeues their runs."""
        stale = select_stale_workers(self.database, self.config).where(WorkerRow.id != self.id)
        with self.database.read() as session:
            stale_ids = list(session.scalars(stale))
        if not stale_ids or self._is_heartbeat_late() or time.monotonic() < self._outage_grace_deadline:
            return
        on_stale_workers(stale_ids)
        with self.database.write() as session:
            for run in session.scalars(select(Run).where(Run.worker_id.in_(stale)).with_for_update()):
                runs.requeue_run(run, crash="its worker's heartbeat timed out")
            session.execute(delete(WorkerRow).where(WorkerRow.id.in_(stale_ids), WorkerRow.id.in_(stale)))

    def execute_attempt(self, run_id: str, attempt: int) -> None:
        """Trains a queued attempt. Does nothing if it was cancelled, or if another worker has claimed it."""
        query = select(Run.environment).where(Run.id == run_id, Run.attempt == attempt, Run.status == Status.QUEUED)

        def get_environment_if_queued() -> str | None:
            return self.database.retry_transaction(lambda session: session.scalar(query), self.closing, write=False)

        def should_keep_waiting() -> bool:
            return not self.closing.is_set() and get_environment_if_queued() is not None

        def claim_run(session: Session) -> Run | None:
            run = runs.lock_run_attempt(session, run_id, attempt, Status.QUEUED)
            if run is None:  # or already claimed by this worker, if the reply to a commit was lost
                run = runs.lock_run_attempt(session, run_id, attempt)
                return run if run and run.worker_id == self.id else None
            if self.closing.is_set() or run.worker_id not in (None, self.id):
                return None
            runs.mark_running(run, self.id)
            rewind_run(session, run)
            return run

        if not (environment := get_environment_if_queued()):
            return
        with ExitStack() as stack:
            with suppress(ConflictError):  # the attempt is no longer queued, or the worker is closing
                stack.enter_context(acquire_environment_lock(environment, should_keep_waiting))
            if run := self.database.retry_transaction(claim_run, self.closing):
                self._supervise_job(run)

    def _supervise_job(self, run: Run) -> None:
        """Starts the job of a claimed run, and returns when its processes have exited."""
        violation = None
        try:
            process = processes.start_process(run_job, self.config, self.database.url, run.id, run.attempt)
        except (OSError, EOFError) as error:
            crash = f"the training process could not be started ({error})"
        else:
            try:
                violation = monitor_job(self.config, self.database, run, process, self.closing, self._get_heartbeat_age)
            finally:
                processes.kill_process(process)
            crash = f"the training process died with exit code {process.exitcode}"

        def record_outcome(session: Session) -> None:
            row = runs.lock_run_attempt(session, run.id, run.attempt)
            if row is None:  # the job has recorded its own outcome
                return
            if violation and violation.succeeds_with_front and row.policy_count:
                runs.mark_finished(row, Status.SUCCEEDED)
            elif violation:
                runs.mark_finished(row, Status.FAILED, violation.message)
            elif self.closing.is_set():
                runs.requeue_run(row)
            else:  # a command retries its own run, since other workers may lack its plugin
                runs.requeue_run(row, crash, reserved_worker_id=None if self.slots else self.id)

        self.database.retry_transaction(record_outcome, self.closing)
