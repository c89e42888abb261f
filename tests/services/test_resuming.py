"""A job that is killed and is requeued, through the database."""

import pytest
from sqlalchemy import func, select

from paretoboard.algorithms.common.context import LearnerContext
from paretoboard.config import Config
from paretoboard.services.resuming import delete_training_state, load_resume_point, rewind_run
from paretoboard.services.run_building import build_run
from paretoboard.services.run_requests import RunRequest
from paretoboard.services.training_job import run_job
from paretoboard.storage import runs
from paretoboard.storage.database import Database
from paretoboard.storage.models import CheckpointRow, FrontSnapshotRow, Run

pytestmark = pytest.mark.slow

MAX_STEPS = 1_500
SAVE_STEP = 400
KILL_STEP = 900


class KilledError(BaseException):
    """Not an Exception, so that the job records nothing."""


def run_attempt(database, run_id):
    with database.write() as session:
        run = session.get(Run, run_id)
        runs.mark_running(run, "worker")
    run_job(Config(), database.url, run_id, run.attempt)


def get_run(database, run_id):
    with database.read() as session:
        return session.get(Run, run_id)


@pytest.fixture
def killed_run(tmp_path, monkeypatch):
    """(database, run id, steps of the saved state) of a requeued run that had trained past its last save."""
    database = Database(f"sqlite:///{tmp_path}/runs.db")
    database.migrate()
    request = RunRequest(
        environment="deep-sea-treasure-v0", algorithm="pcn", settings={"hidden_layers": [8]}, max_steps=MAX_STEPS
    )
    with database.write() as session:
        runs.add_runs(session, [run := build_run(session, request)])
    saved_steps = []

    def save_once_then_raise(context):
        if context.budget.steps >= SAVE_STEP and not saved_steps:
            context.save_state()
            saved_steps.append(context.budget.steps)
        if context.budget.steps >= KILL_STEP:
            while get_run(database, run.id).steps < context.budget.steps:
                context.callback()  # lets the job report
            raise KilledError

    with monkeypatch.context() as patch:
        patch.setattr(LearnerContext, "save_state_if_due", save_once_then_raise)
        with pytest.raises(KilledError):
            run_attempt(database, run.id)
    with database.write() as session:
        runs.requeue_run(session.get(Run, run.id), "killed")
    return database, run.id, saved_steps[0]


def test_lost_steps_and_seconds_are_refunded_and_the_run_completes(killed_run):
    database, run_id, saved_steps = killed_run
    before = get_run(database, run_id)
    with database.write() as session:
        run = session.get(Run, run_id)
        rewind_run(session, run)
        assert run.steps == saved_steps < before.steps
        assert 0 < run.elapsed_seconds < before.elapsed_seconds
        assert session.scalar(select(func.max(FrontSnapshotRow.steps))) <= saved_steps
    run_attempt(database, run_id)
    with database.read() as session:
        run = session.get(Run, run_id)
        state = load_resume_point(session, run).state
    assert (run.status, state["steps"]) == ("succeeded", run.steps)
    assert MAX_STEPS - 4 < run.steps <= MAX_STEPS
    assert state["learner"]["ReturnConditioned"]["features.count"] > 0.98 * MAX_STEPS  # it trained on all of them


def test_a_run_without_a_state_rewinds_to_its_checkpoint_and_a_planner_to_its_start(killed_run):
    database, run_id, _ = killed_run
    with database.write() as session:
        run = session.get(Run, run_id)
        delete_training_state(session, run)
        run.steps += 100
        rewind_run(session, run)
        assert run.steps == session.get(CheckpointRow, run.latest_checkpoint_id).steps > 0
        run.algorithm = "pareto-planner"
        rewind_run(session, run)
        assert (run.steps, run.elapsed_seconds) == (0, 0)
