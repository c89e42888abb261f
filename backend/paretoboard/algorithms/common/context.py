"""A learner's input (`LearnerContext`) and output (`Snapshot`)."""

import gc
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any, NamedTuple

import numpy as np

from paretoboard.algorithms.common.budget import Budget
from paretoboard.algorithms.common.config import TrainingConfig
from paretoboard.algorithms.common.training_state import LearnerState, ResumePoint
from paretoboard.environments.task import Task
from paretoboard.policies.agent import Agent

MAX_SNAPSHOT_STEPS = 4_000  # approximate limit on the evaluation of one snapshot
SNAPSHOT_FRACTION = 1 / 20  # the same limit, as a fraction of the expected training steps
MAX_SNAPSHOT_POLICIES = 400
MIN_SNAPSHOT_INTERVAL_DIVISOR = 50  # snapshots are at least 1/50 of the part's steps so far apart

Utility = Callable[[np.ndarray], np.ndarray]  # (episodes, objectives) returns -> (episodes,) utilities


@dataclass
class Snapshot:
    """An agent to evaluate, and the conditionings to evaluate it under."""

    agent: Agent
    conditionings: np.ndarray  # (policies, conditioning size)
    probe_count: int = 0  # the first rows that are the same weights in every snapshot
    is_model_based: bool = False  # planned in a model of all experience so far, so it supersedes earlier snapshots
    values: np.ndarray | None = None  # exact: computed from a tabular MDP that is the environment
    predicted_values: np.ndarray | None = None  # computed from a stochastic tabular model
    utility: Utility | None = None  # a baseline's: ranks its one policy against earlier ones for the same weights


class BestPolicy(NamedTuple):
    """The best policy that a baseline has found for one weight vector."""

    agent: Agent
    weights: np.ndarray
    value: np.ndarray


@dataclass
class ArchiveFeedback:
    """What evaluating the snapshots has shown. Only the trainer writes it."""

    front: np.ndarray = field(default_factory=lambda: np.zeros((0, 0)))  # (policies, objectives)
    best_policies: list[BestPolicy] = field(default_factory=list)  # a baseline's
    episode_length: float = 0.0  # mean over the last snapshot's policies
    evaluation_steps: int = 0  # spent on the last snapshot
    snapshot_step: int = 0  # `Budget.steps` at the last snapshot
    env_reset_count: int = 0  # evaluations so far; with limited `task.instances`, each ends the learner's episodes


@dataclass
class AlgorithmChoice:
    """The algorithm that `auto` selected and the reason shown to users."""

    algorithm: str | None = None
    reason: str | None = None
    notes: list[str] = field(default_factory=list)  # any learner's automatic decisions, also shown to users


class LearnerContext:
    """What a learner works with during one attempt.

    `callback` may do I/O: through it the run reports liveness, stores saved state and learns of a cancellation,
    after which it returns False.
    """

    def __init__(
        self,
        config: TrainingConfig,
        rng: np.random.Generator,
        callback: Callable[[], bool] = lambda: True,
        initial_agent: Agent | None = None,
        fixed_weights: np.ndarray | None = None,
    ) -> None:
        self.config = config
        self.rng = rng
        self.callback = callback
        self.budget = Budget(config.max_steps, resume_point=config.resume_point)
        self.state = LearnerState(config.resume_point.state)
        self.feedback = ArchiveFeedback()
        self.choice = AlgorithmChoice()
        self.initial_agent = initial_agent  # the checkpoint to continue from
        self.fixed_weights = fixed_weights  # a baseline's: the learner then sees one objective, the weighted sum
        self.worker_cpu_seconds = 0.0  # of the learner's child processes
        self.import_cpu_seconds = 0.0

    @property
    def task(self) -> Task:
        return self.config.task

    @property
    def objective_count(self) -> int:
        """As the learner sees them."""
        return self.task.objective_count if self.fixed_weights is None else 1

    def begin_part(
        self,
        divisor: float,
        fixed_weights: np.ndarray | None,
        initial_agent: Agent | None,
        resume_point: ResumePoint | None = None,
    ) -> None:
        """Starts another learner on the remaining budget divided by `divisor`. `resume_point` is the part's own."""
        self.fixed_weights = fixed_weights
        self.initial_agent = initial_agent
        self.budget.begin_part(divisor, resume_point)
        self.state.begin_part(resume_point.state if resume_point else None)

    def on_step(self) -> bool:
        """Calls `callback`, which may do I/O. Returns False once the run is cancelled or the part is out of time."""
        return self.callback() and self.budget.seconds_left > 0

    def save_state(self) -> None:
        self.state.save(self.budget.total_steps, self.budget.total_seconds)

    def save_state_if_due(self) -> None:
        """Not once the steps are spent: an attempt that resumed from there would never evaluate the last snapshot."""
        if self.state.saver.is_due() and self.budget.steps_left > 0:
            self.save_state()

    def save_final_state(self) -> None:
        """Call it after the last snapshot. A baseline saves once, after all its weights."""
        if self.state.get_baseline_state is None:
            self.save_state()

    def is_snapshot_due(self, ratio: float) -> bool:
        """Whether `ratio` steps have been trained for each step that the last snapshot's evaluation took."""
        budget = self.budget
        interval = budget.steps - max(self.feedback.snapshot_step, budget.part_start_step)
        min_interval = (budget.steps - budget.part_start_step) / MIN_SNAPSHOT_INTERVAL_DIVISOR
        return interval >= max(ratio * self.feedback.evaluation_steps, min_interval)

    def count_affordable_policies(self, min_count: int, fraction: float = SNAPSHOT_FRACTION) -> int:
        """How many of a snapshot's policies can be evaluated in about `fraction` of the expected steps."""
        steps = min(MAX_SNAPSHOT_STEPS, self.budget.expected_steps * fraction)
        return int(np.clip(steps / (self.feedback.episode_length or steps), min_count, MAX_SNAPSHOT_POLICIES))

    def make_baseline_snapshot(self, agent: Agent) -> Snapshot:
        """The snapshot of an agent that was trained for `fixed_weights`."""
        weights = self.fixed_weights
        assert weights is not None
        return Snapshot(agent, weights[None], utility=lambda returns: returns @ weights)

    def import_learner(self, name: str) -> Any:
        """Imports `module:attribute`. The time this takes counts neither as progress nor as the run's CPU time."""
        start_cpu_time = time.process_time()
        learner = resolve_name(name)
        gc.freeze()  # otherwise each full collection traverses the libraries' objects, for about 0.2 s
        self.import_cpu_seconds += time.process_time() - start_cpu_time
        self.budget.restart_part_clock()
        return learner
