"""Monitoring a job's process for cancellation, memory, stalls and its time limit."""

import math
import threading
import time
from collections.abc import Callable
from multiprocessing.process import BaseProcess
from typing import NamedTuple

from sqlalchemy import select

from paretoboard.config import Config
from paretoboard.jobs.processes import describe_memory_excess
from paretoboard.services.training_job import compute_remaining_seconds
from paretoboard.storage.database import UNAVAILABLE_ERRORS, Database
from paretoboard.storage.models import Run

POLL_SECONDS = 0.1
CANCEL_GRACE_SECONDS = 1.4  # for a cancelled job to exit by itself, before it is killed
DEADLINE_GRACE_SECONDS = 1.0  # beyond max_seconds
RECENT_REPORT_SECONDS = 3.0  # a job that has reported within this time of its deadline is slow, not hung


class LimitViolation(NamedTuple):
    """Why a job must be killed and not retried."""

    message: str
    succeeds_with_front: bool = False  # the run still succeeds if it has stored a policy


def monitor_job(
    config: Config,
    database: Database,
    run: Run,
    process: BaseProcess,
    closing: threading.Event,
    get_heartbeat_age: Callable[[], float],
) -> LimitViolation | None:
    """Returns when the process has exited or must be killed. None unless it has exceeded a limit.

    A job reports by updating `elapsed_seconds`. While the worker cannot write its heartbeat, the job cannot report
    either, so that time does not count as a stall.
    """
    reported_seconds = run.elapsed_seconds
    last_report_time = time.monotonic()
    deadline = last_report_time + (compute_remaining_seconds(run) or math.inf) + DEADLINE_GRACE_SECONDS
    kill_time = math.inf
    query = select(Run.stop_requested, Run.elapsed_seconds).where(Run.id == run.id, Run.attempt == run.attempt)
    while not closing.is_set() and time.monotonic() < kill_time:
        process.join(POLL_SECONDS)
        if not process.is_alive():
            break
        if excess := describe_memory_excess(process, config):
            return LimitViolation(f"it {excess}")
        try:
            with database.read() as session:
                row = session.execute(query).first()
        except UNAVAILABLE_ERRORS:
            last_report_time = time.monotonic()
            deadline = max(deadline, last_report_time + RECENT_REPORT_SECONDS)
            continue
        now = time.monotonic()
        if row is None or row.stop_requested:  # None: the run was deleted, or requeued as another attempt
            kill_time = min(kill_time, now + (CANCEL_GRACE_SECONDS if row else 0))
        elif row.elapsed_seconds != reported_seconds or get_heartbeat_age() > RECENT_REPORT_SECONDS:
            reported_seconds = row.elapsed_seconds
            last_report_time = now
        report_age = now - last_report_time
        if report_age > config.stall_seconds:
            return LimitViolation(
                f"the environment did not respond for {config.stall_seconds:g} s (PARETOBOARD_STALL_SECONDS), "
                "so it is assumed to hang"
            )
        if now > deadline and kill_time == math.inf:
            if report_age < RECENT_REPORT_SECONDS:
                return LimitViolation("no policy was measured within max_seconds; raise it", succeeds_with_front=True)
            return LimitViolation(
                f"at max_seconds it had not reported for {report_age:.0f} s: it hangs, or needs more time"
            )
    return None
