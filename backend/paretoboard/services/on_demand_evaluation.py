"""Adds policies to a run on demand: a network under new weights, or a vote among other sources."""

import numpy as np
from sqlalchemy import select

from paretoboard.environments.task import Task
from paretoboard.errors import ConflictError
from paretoboard.policies.voted import Vote, VotedAgent
from paretoboard.services.archive_records import decode_checkpoint, load_task, save_entries
from paretoboard.storage.database import Database, get_shared_database
from paretoboard.storage.models import CheckpointRow, PolicyRow, Run
from paretoboard.storage.runs import get_run
from paretoboard.training.archive import ArchiveEntry, Checkpoint
from paretoboard.training.standalone_evaluation import evaluate_checkpoint

EVALUATION_TIMEOUT_SECONDS = 60


def evaluate_weights(database_url: str, run_id: str, weights: np.ndarray) -> str:
    """Evaluates the run's agent under the weights and adds the result to its archive. Returns the policy's id."""
    database = get_shared_database(database_url)
    with database.read() as session:
        run = get_run(session, run_id)
        row = session.get(CheckpointRow, run.best_checkpoint_id or "")
        if row is None:
            raise ConflictError("run_id", "the run has no network that takes weights; use select instead")
        for stored in session.scalars(select(PolicyRow).where(PolicyRow.checkpoint_id == row.id, PolicyRow.confirmed)):
            if stored.conditioning == weights.tolist():
                return stored.id
        checkpoint, task = decode_checkpoint(row), load_task(session, run)
    return _evaluate_and_save(database, run, task, checkpoint, weights[None])[0].id


def evaluate_votes(database_url: str, run_id: str, votes: list[Vote]) -> None:
    """Solves and evaluates new votes from the run's learned sources, and adds them to its archive."""
    database = get_shared_database(database_url)
    with database.read() as session:
        run = get_run(session, run_id)
        latest = decode_checkpoint(session.get_one(CheckpointRow, run.latest_checkpoint_id))
        task = load_task(session, run)
    assert isinstance(latest.agent, VotedAgent)
    agent, conditionings = latest.agent.solve_votes(votes)
    _evaluate_and_save(database, run, task, Checkpoint(agent, latest.steps), conditionings)


def _evaluate_and_save(
    database: Database, run: Run, task: Task, checkpoint: Checkpoint, conditionings: np.ndarray
) -> list[ArchiveEntry]:
    if run.fingerprint not in (None, task.fingerprint):
        cause = "its code has changed since this run was evaluated; Train more evaluates the run's policies again"
        raise ConflictError("environment", cause)
    rng = np.random.default_rng([run.seed, run.revision])
    with task:
        entries = evaluate_checkpoint(task, checkpoint, conditionings, rng, EVALUATION_TIMEOUT_SECONDS)
    if len(entries) < len(conditionings):
        raise ConflictError("environment", f"it is too slow to measure a policy in {EVALUATION_TIMEOUT_SECONDS} s")
    with database.write() as session:
        save_entries(session, get_run(session, run.id, lock=True), entries, [])
    return entries
