"""A run's training state in the database, and the refund of the budget that an interruption lost."""

import time

from sqlalchemy import delete, event, insert, select, update
from sqlalchemy.orm import Session

from paretoboard.algorithms.common.training_state import ResumePoint, State, StateSaver, deserialize_state
from paretoboard.algorithms.registry import ALGORITHMS
from paretoboard.storage.models import CheckpointRow, FrontSnapshotRow, Run, TrainingStateRow


def rewind_run(session: Session, run: Run) -> None:
    """Sets `steps` and `elapsed_seconds` back to where the next attempt starts. Idempotent.

    `cpu_seconds` keeps what was really used.
    """
    if run.steps <= run.steps_before and run.elapsed_seconds <= run.seconds_before:
        return
    steps, seconds = _find_saved_position(session, run)
    run.steps = max(min(run.steps, steps), run.steps_before)
    run.elapsed_seconds = max(min(run.elapsed_seconds, seconds), run.seconds_before)
    session.execute(
        update(FrontSnapshotRow)
        .where(FrontSnapshotRow.run_id == run.id, FrontSnapshotRow.steps > run.steps)
        .values(steps=run.steps)
    )


def _find_saved_position(session: Session, run: Run) -> tuple[int, float]:
    """Returns (steps, seconds) at the latest point that the learner can continue from."""
    state = _load_state(session, run)
    if state.get("learner") or state.get("baseline"):
        return state["steps"], state["seconds"]
    if run.algorithm in ALGORITHMS and not ALGORITHMS[run.algorithm].resumable:
        return 0, 0.0
    steps = session.scalar(select(CheckpointRow.steps).where(CheckpointRow.id == run.latest_checkpoint_id)) or 0
    if steps <= run.steps_before:
        return 0, 0.0
    if steps >= run.steps:
        return run.steps, run.elapsed_seconds
    kept_fraction = (steps - run.steps_before) / (run.steps - run.steps_before)  # a checkpoint has no timestamp
    return steps, run.seconds_before + kept_fraction * (run.elapsed_seconds - run.seconds_before)


def _load_state(session: Session, run: Run) -> State:
    data = session.scalar(select(TrainingStateRow.data).where(TrainingStateRow.run_id == run.id))
    return {} if data is None else deserialize_state(data)


def load_resume_point(session: Session, run: Run) -> ResumePoint:
    return ResumePoint(run.steps, run.elapsed_seconds, run.steps_before, run.seconds_before, _load_state(session, run))


def delete_training_state(session: Session, run: Run) -> None:
    """The next attempt then continues from the run's checkpoints, without the experience that was saved."""
    session.execute(delete(TrainingStateRow).where(TrainingStateRow.run_id == run.id))


def save_training_state(session: Session, run: Run, saver: StateSaver) -> None:
    """Writes the pending state, if any. Call it in the transaction that saves the policies, so that they agree."""
    if saver.pending is None:
        return
    start_time = time.monotonic()
    delete_training_state(session, run)
    session.execute(insert(TrainingStateRow).values(run_id=run.id, data=saver.pending))
    event.listen(session, "after_commit", lambda _: saver.mark_stored(time.monotonic() - start_time), once=True)
