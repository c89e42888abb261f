"""Interrupts and resumes a trainer at given steps, as the job does through the database."""

from contextlib import suppress
from dataclasses import replace

from paretoboard.algorithms.common.training_state import ResumePoint, deserialize_state
from paretoboard.training.callback import Callback
from paretoboard.training.trainer import Trainer


class KilledError(Exception):
    pass


class KillAfterSave(Callback):
    def on_step(self, trainer):
        if trainer.context.state.saver.pending:
            raise KilledError
        return True


class CancelAtStep(Callback):
    def __init__(self, step):
        self.step = step

    def on_step(self, trainer):
        return trainer.steps < self.step


def train_until_killed(config, step):
    """Raises out of the trainer right after its first save from `step` on."""
    trainer = Trainer(config, KillAfterSave())
    trainer.context.state.saver.is_due = lambda: trainer.steps >= step
    with suppress(KilledError):
        trainer.run()
    return trainer


def train_until_cancelled(config, step):
    trainer = Trainer(config, CancelAtStep(step))
    trainer.run()
    return trainer


def get_saved_state(trainer):
    return deserialize_state(trainer.context.state.saver.pending)


def run_from(trainer, resume_point, **changes):
    config = replace(trainer.config, resume_point=resume_point, **changes)
    resumed = Trainer(config, state=replace(trainer.state, steps=resume_point.steps))
    resumed.run()
    return resumed


def requeue(trainer):
    """Spends the rest of the budget, from the saved state."""
    state = get_saved_state(trainer)
    resume_point = ResumePoint(state["steps"], state["seconds"], state=state)
    return run_from(trainer, resume_point, max_steps=trainer.config.max_steps - state["steps"])


def train_more(trainer, max_steps, **changes):
    state = get_saved_state(trainer)
    position = state["steps"], state["seconds"]
    return run_from(trainer, ResumePoint(*position, *position, state), max_steps=max_steps, **changes)
