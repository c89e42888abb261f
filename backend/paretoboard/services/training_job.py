"""One attempt at one stored run, in a process of its own."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress

import numpy as np
from sqlalchemy import select
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

from paretoboard.algorithms.common.config import TrainingConfig
from paretoboard.config import Config
from paretoboard.errors import ParetoboardError, describe_error
from paretoboard.services.archive_records import (
    load_archive,
    load_pinned_entries,
    load_task,
    save_archive,
    save_front_snapshot,
)
from paretoboard.services.resuming import delete_training_state, load_resume_point, save_training_state
from paretoboard.storage import runs
from paretoboard.storage.database import UNAVAILABLE_ERRORS, Database
from paretoboard.storage.models import Run, Status
from paretoboard.storage.tabular_mdps import find_environment_spec
from paretoboard.training.archive import ArchiveEntry
from paretoboard.training.callback import Callback
from paretoboard.training.evaluation import Evaluation
from paretoboard.training.reference_point import estimate_reference_point
from paretoboard.training.trainer import Trainer

REPORT_INTERVAL_SECONDS = 0.25
FRONT_SNAPSHOT_GROWTH = 1.05  # ratio of successive snapshots' CPU times, so that a long run keeps a few hundred
MIN_ATTEMPT_SECONDS = 3.0  # for an interrupted run to finish in, however little time it had left


class SupersededError(Exception):
    """The run was deleted, or assigned to another attempt."""


class DatabaseCallback(Callback):
    """Keeps the run's row up to date, and reads from it whether to stop."""

    def __init__(self, database: Database, run: Run) -> None:
        self.database = database
        self.run = run  # as it was when this attempt began
        self._start_time = self._report_time = time.monotonic()
        self._has_unsaved_entries = False
        self._saved_evaluations: dict[str, Evaluation] = {}  # by policy id: what its row holds
        self._front_snapshot_cpu_seconds = 0.0
        self._is_stop_requested = False
        self.reference_point = run.reference_point

    def on_step(self, trainer: Trainer) -> bool:
        if time.monotonic() - self._report_time >= REPORT_INTERVAL_SECONDS:
            self.write_report(trainer)
        return not self._is_stop_requested

    def on_archive_changed(self, trainer: Trainer) -> None:
        self._has_unsaved_entries = True

    def load_pinned_entries(self, trainer: Trainer) -> list[ArchiveEntry]:
        def load_entries(session: Session) -> list[ArchiveEntry]:
            return load_pinned_entries(session, self.run.id, trainer.archive)

        return self.database.retry_transaction(load_entries, write=False) or []

    def write_report(self, trainer: Trainer, set_outcome: Callable[[Run], None] | None = None) -> None:
        """Commits progress, entries and saved state. Only with `set_outcome` does it wait out a database outage."""

        def write_rows(session: Session) -> None:
            run = runs.lock_run_attempt(session, self.run.id, self.run.attempt)
            if run is None:
                raise SupersededError
            self._is_stop_requested = run.stop_requested
            self._update_progress(run, trainer)
            if self._has_unsaved_entries:
                if run.fingerprint != trainer.state.fingerprint:
                    delete_training_state(session, run)  # it holds the old code's rewards
                save_archive(session, run, trainer.state, self._saved_evaluations)
                if trainer.archive.front and (
                    set_outcome or run.cpu_seconds > FRONT_SNAPSHOT_GROWTH * self._front_snapshot_cpu_seconds
                ):
                    save_front_snapshot(session, run, trainer.archive)
                    self._front_snapshot_cpu_seconds = run.cpu_seconds
            save_training_state(session, run, trainer.context.state.saver)
            if set_outcome:
                set_outcome(run)

        if set_outcome:
            self.database.retry_transaction(write_rows)
        else:
            with suppress(*UNAVAILABLE_ERRORS):
                with self.database.write() as session:
                    write_rows(session)
                if self._has_unsaved_entries:
                    self._saved_evaluations = {entry.id: entry.evaluation for entry in trainer.archive.entries}
                self._has_unsaved_entries = False
        self._report_time = time.monotonic()

    def _update_progress(self, run: Run, trainer: Trainer) -> None:
        before = self.run
        elapsed = time.monotonic() - self._start_time
        run.steps = trainer.steps
        run.evaluation_steps = before.evaluation_steps + trainer.evaluator.steps
        run.cpu_seconds = before.cpu_seconds + trainer.cpu_seconds
        run.elapsed_seconds = before.elapsed_seconds + elapsed
        if trainer.context.choice.algorithm:
            run.algorithm, run.algorithm_reason = trainer.context.choice.algorithm, trainer.context.choice.reason
        if notes := [note for note in trainer.notes if note not in (run.algorithm_reason or "")]:
            run.algorithm_reason = " ".join(filter(None, [run.algorithm_reason, *notes]))
        run.seconds_left = trainer.estimate_remaining_seconds()
        run.reference_point = self.reference_point
        attempt_progress = 0 if run.seconds_left is None else elapsed / (elapsed + run.seconds_left)
        run.progress = max(run.progress, min(0.99, before.progress + (1 - before.progress) * attempt_progress))


def compute_remaining_seconds(run: Run) -> float | None:
    max_seconds = run.current_budget["max_seconds"]
    if max_seconds is None:
        return None
    return max(max_seconds - (run.elapsed_seconds - run.seconds_before), min(max_seconds, MIN_ATTEMPT_SECONDS))


def load_training_config(session: Session, run: Run) -> TrainingConfig:
    """The configuration of the run's next attempt, with the budget that its segment has left."""
    max_steps = run.current_budget["max_steps"]
    if max_steps is not None:
        max_steps = max(max_steps - (run.steps - run.steps_before), 0 if run.policy_count else 1)
    return TrainingConfig(
        task=load_task(session, run),
        algorithm=run.requested_algorithm,
        settings=run.settings,
        seed=run.seed,
        max_steps=max_steps,
        max_seconds=compute_remaining_seconds(run),
        focus=None if run.focus is None else np.array(run.focus),
        weights=run.weights,
        resume_point=load_resume_point(session, run),
    )


def run_job(config: Config, database_url: str, run_id: str, attempt: int) -> None:
    database = Database(database_url)
    try:
        _run_attempt(database, run_id, attempt)
    except SupersededError:
        pass
    except Exception as error:
        if isinstance(error, UNAVAILABLE_ERRORS):  # while it was loading: the worker queues it again
            raise SystemExit(1) from None
        if not isinstance(error, ParetoboardError):
            logging.getLogger(__name__).exception("run %s failed", run_id)
        reason = (
            "the database refused its results; see the log"
            if isinstance(error, DBAPIError)
            else config.redact_secrets(describe_error(error))
        )

        def mark_failed(session: Session) -> None:
            if run := runs.lock_run_attempt(session, run_id, attempt):
                runs.mark_finished(
                    run, Status.FAILED, reason.replace("\0", " ").encode(errors="replace").decode()[:1000]
                )

        database.retry_transaction(mark_failed)


def _run_attempt(database: Database, run_id: str, attempt: int) -> None:
    with database.read() as session:
        run = session.scalar(select(Run).where(Run.id == run_id, Run.attempt == attempt))
        if run is None:
            raise SupersededError
        state = load_archive(session, run)
        config = load_training_config(session, run)
        task = config.task
        declared_reference_point = find_environment_spec(session, run.environment).get_reference_point(task)
    callback = DatabaseCallback(database, run)
    trainer = Trainer(config, callback, state)
    try:
        with task:
            trainer.prepare()
            if not run.reference_point or trainer.has_environment_changed:
                callback.reference_point = declared_reference_point or estimate_reference_point(
                    trainer.evaluator, trainer.on_step
                )
            trainer.run()
    except SupersededError:
        raise
    except Exception:
        callback.write_report(trainer)  # stores the front found so far
        raise
    status = Status.CANCELLED if trainer.is_cancelled else Status.SUCCEEDED
    callback.write_report(trainer, lambda row: runs.mark_finished(row, status))
