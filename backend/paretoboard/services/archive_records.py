"""Converts between a run's archive and its database rows."""

from typing import Any

import numpy as np
import safetensors.numpy
from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session, undefer

from paretoboard.algorithms.registry import is_baseline
from paretoboard.analysis.standard_errors import compute_mean
from paretoboard.environments.task import Task
from paretoboard.errors import ConflictError
from paretoboard.policies.checkpoints import dump_agent, load_agent
from paretoboard.storage.models import CheckpointRow, FrontSnapshotRow, PolicyRow, Run
from paretoboard.storage.policies import record_policies_changed
from paretoboard.storage.tabular_mdps import find_environment_spec
from paretoboard.training.archive import Archive, ArchiveEntry, Checkpoint, TrainingState, stack_values
from paretoboard.training.evaluation import Evaluation


def load_task(session: Session, run: Run) -> Task:
    """Through the catalogue again: a run may come from an archive, or from a machine with other plugins."""
    run.require_policies()
    spec = find_environment_spec(session, run.environment)
    task = spec.make_task(spec.resolve_arguments(run.environment_args), run.gamma, run.average)
    if len(task.objective_names) != len(run.objectives):
        raise ConflictError("environment", f"{run.environment} has other objectives now than when this run began")
    return task


def save_archive(session: Session, run: Run, state: TrainingState, saved: dict[str, Evaluation]) -> None:
    """Writes what differs from `saved`. Confirmed and pinned policies are never deleted: clients may hold their ids."""
    entries = {entry.id: entry for entry in state.archive.entries}
    query = select(PolicyRow.id, PolicyRow.confirmed, PolicyRow.pinned).where(PolicyRow.run_id == run.id)
    stored = {row.id: row for row in session.execute(query)}
    dropped = [
        policy_id for policy_id, row in stored.items() if not (row.confirmed or row.pinned or policy_id in entries)
    ]
    session.execute(delete(PolicyRow).where(PolicyRow.id.in_(dropped)))
    changes = [
        {
            "id": policy_id,
            "pinned": stored[policy_id].pinned or (stored[policy_id].confirmed and not entry.is_confirmed),
            **_encode_evaluation(entry),
        }
        for policy_id, entry in entries.items()
        if policy_id in stored and saved.get(policy_id) is not entry.evaluation
    ]
    if changes:
        session.execute(update(PolicyRow), changes)
    run.fingerprint = state.fingerprint
    run.latest_checkpoint_id = state.latest_checkpoint.id if state.latest_checkpoint else None
    run.best_checkpoint_id = state.best_checkpoint.id if state.best_checkpoint else None
    new_entries = [entry for policy_id, entry in entries.items() if policy_id not in stored]
    save_entries(
        session,
        run,
        new_entries,
        [checkpoint for checkpoint in (state.latest_checkpoint, state.best_checkpoint) if checkpoint],
    )


def save_entries(session: Session, run: Run, entries: list[ArchiveEntry], checkpoints: list[Checkpoint]) -> None:
    stored = set(session.scalars(select(CheckpointRow.id).where(CheckpointRow.run_id == run.id)))
    for checkpoint in {*checkpoints, *(entry.checkpoint for entry in entries)}:
        if checkpoint.id not in stored:
            agent = checkpoint.agent
            fields = {"steps": checkpoint.steps, "takes_weights": agent.takes_weights, "data": dump_agent(agent)}
            session.add(CheckpointRow(id=checkpoint.id, run_id=run.id, **fields))
    session.flush()
    session.add_all(
        PolicyRow(
            id=entry.id,
            run_id=run.id,
            checkpoint_id=entry.checkpoint.id,
            conditioning=entry.conditioning.tolist(),
            **_encode_evaluation(entry),
        )
        for entry in entries
    )
    record_policies_changed(session, run)


def save_front_snapshot(session: Session, run: Run, archive: Archive) -> None:
    front = safetensors.numpy.save({"values": stack_values(archive.front)})
    session.add(
        FrontSnapshotRow(
            run_id=run.id, revision=run.revision, steps=run.steps, cpu_seconds=run.cpu_seconds, front=front
        )
    )


def decode_front_snapshot(row: FrontSnapshotRow) -> np.ndarray:
    return safetensors.numpy.load(row.front)["values"]


def _encode_evaluation(entry: ArchiveEntry) -> dict[str, Any]:
    def to_list(array: np.ndarray | None) -> list[float] | None:
        return None if array is None else array.tolist()

    evaluation = entry.evaluation
    undiscounted = evaluation.undiscounted
    returns = {"discounted": evaluation.discounted} | ({} if undiscounted is None else {"undiscounted": undiscounted})
    if evaluation.expected is not None:
        returns["expected"] = evaluation.expected
    return {
        "confirmed": entry.is_confirmed,
        "unconfirmed_reason": evaluation.unconfirmed_reason,
        "exact": evaluation.exact or evaluation.expected is not None,
        "episodes": evaluation.episode_count,
        "episode_length": entry.episode_length,
        "value": evaluation.value.tolist(),
        "stderr": to_list(evaluation.stderr),
        "undiscounted_value": None if undiscounted is None else compute_mean(undiscounted).tolist(),
        "undiscounted_stderr": to_list(evaluation.undiscounted_stderr),
        "returns": safetensors.numpy.save(returns),
    }


def decode_episode_returns(data: bytes) -> np.ndarray:
    """The discounted returns in `PolicyRow.returns`."""
    return safetensors.numpy.load(data)["discounted"]


def decode_evaluation(row: PolicyRow) -> Evaluation:
    returns = safetensors.numpy.load(row.returns)
    steps = round(row.episode_length * row.episodes)
    stderrs = (None if stderr is None else np.array(stderr) for stderr in (row.stderr, row.undiscounted_stderr))
    return Evaluation(
        returns["discounted"],
        returns.get("undiscounted"),
        steps,
        row.exact and "expected" not in returns,
        returns.get("expected"),
        row.unconfirmed_reason,
        *stderrs,
    )


def decode_checkpoint(row: CheckpointRow) -> Checkpoint:
    return Checkpoint(load_agent(row.data), row.steps, row.id)


def load_archive(session: Session, run: Run) -> TrainingState:
    rows = session.scalars(select(CheckpointRow).where(CheckpointRow.run_id == run.id))
    checkpoints: dict[str | None, Checkpoint] = {row.id: decode_checkpoint(row) for row in rows}
    policies = select(PolicyRow).where(PolicyRow.run_id == run.id).options(undefer(PolicyRow.returns))
    entries = [_decode_entry(row, checkpoints[row.checkpoint_id]) for row in session.scalars(policies)]
    entries.sort(key=lambda entry: (not entry.is_confirmed, entry.evaluation.value.tolist()))
    latest, best = checkpoints.get(run.latest_checkpoint_id), checkpoints.get(run.best_checkpoint_id)
    return TrainingState(Archive(entries, is_baseline(run)), latest, best, run.steps, run.fingerprint)


def load_pinned_entries(session: Session, run_id: str, archive: Archive) -> list[ArchiveEntry]:
    """The unconfirmed ones. Where `archive` still holds an entry, that object is returned."""
    known = {entry.id: entry for entry in archive.entries}
    pinned = select(PolicyRow).where(PolicyRow.run_id == run_id, PolicyRow.pinned, ~PolicyRow.confirmed)
    return [
        known.get(row.id) or _decode_entry(row, decode_checkpoint(session.get_one(CheckpointRow, row.checkpoint_id)))
        for row in session.scalars(pinned)
    ]


def _decode_entry(row: PolicyRow, checkpoint: Checkpoint) -> ArchiveEntry:
    return ArchiveEntry(
        checkpoint, np.array(row.conditioning), decode_evaluation(row), row.confirmed or row.pinned, row.id
    )
