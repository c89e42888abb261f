"""Runs one learner within its budget, and evaluates its snapshots into an archive."""

import time
from collections.abc import Generator
from contextlib import closing
from functools import partial
from importlib import import_module

import numpy as np

from paretoboard.algorithms.common.config import TrainingConfig
from paretoboard.algorithms.common.context import BestPolicy, LearnerContext, Snapshot
from paretoboard.algorithms.common.weight_schedule import train_each_weight
from paretoboard.algorithms.registry import Algorithm, find_algorithm, is_baseline
from paretoboard.environments.probing import probe_with_fixed_actions
from paretoboard.environments.randomness import seed_global_rngs
from paretoboard.errors import ParetoboardError
from paretoboard.training.archive import Archive, Checkpoint, TrainingState, stack_values
from paretoboard.training.budget_allocation import BudgetAllocator
from paretoboard.training.callback import Callback
from paretoboard.training.candidate_selection import CandidateSelector
from paretoboard.training.change_detection import check_spaces, mark_outdated_entries, reevaluate_outdated_entries
from paretoboard.training.evaluation import Evaluator
from paretoboard.training.final_evaluation import FinalEvaluation
from paretoboard.training.finalization import finalize_archive, revoke_refuted_exactness


class Trainer:
    def __init__(
        self, config: TrainingConfig, callback: Callback | None = None, state: TrainingState | None = None
    ) -> None:
        self.config = config
        self.callback = callback or Callback()
        self.state = state or TrainingState()
        self.archive = self.state.archive
        self.archive.is_baseline = is_baseline(config)
        self.is_cancelled = False
        self.is_finalizing = False
        self.has_environment_changed = False  # since the stored values were evaluated
        self._is_prepared = False
        self._allocator = BudgetAllocator(config)
        learner_rng, self._rng = np.random.default_rng([config.seed, self.state.steps]).spawn(2)
        initial_agent = self.state.latest_checkpoint.agent if self.state.latest_checkpoint else None
        self.context = LearnerContext(config, learner_rng, self._poll_callback, initial_agent)
        self.context.budget.deadline = self._allocator.compute_learning_deadline(snapshot_seconds=0.0)
        self._update_feedback()
        self.evaluator = Evaluator(config.task)
        self._selector = CandidateSelector(self.state, self.evaluator, self._rng, self.on_step)
        config.task.reference_env  # noqa: B018  (imports the environment's modules before CPU time is counted)
        import_module("scipy.optimize")  # likewise: analysis imports it on first use
        self._start_cpu_time = time.process_time()

    @property
    def steps(self) -> int:
        """Training steps over all attempts."""
        return self.state.steps + self.context.budget.steps

    @property
    def cpu_seconds(self) -> float:
        """Of this attempt, without imports."""
        own_seconds = time.process_time() - self._start_cpu_time - self.context.import_cpu_seconds
        return own_seconds + self.context.worker_cpu_seconds

    @property
    def notes(self) -> list[str]:
        """What users should know about how their environment was evaluated, and the learner's automatic decisions."""
        task = self.config.task
        notes = [f"About the environment: {finding}." for finding in task.dependence.describe()]
        if task.is_deterministic and not self.evaluator.is_exact:
            notes.append("The environment is declared deterministic, but replays differed, so values are sampled.")
        if self.has_environment_changed:
            notes.append("The environment may have changed, so the earlier policies were evaluated again.")
        return notes + self.context.choice.notes

    def estimate_remaining_seconds(self) -> float | None:
        """An upper estimate, since a planner stops as soon as it has converged. None if unknown."""
        evaluation_steps = 0 if self.is_finalizing else self._compute_evaluation_steps() / 2
        return self._allocator.estimate_remaining_seconds(self.context.budget.steps, evaluation_steps)

    def prepare(self) -> None:
        """Probes the environment, and updates stored values if it has changed. Idempotent; `run` calls it."""
        if self._is_prepared:
            return
        self._is_prepared = True
        task = self.config.task
        if self.state.latest_checkpoint:
            check_spaces(self.state.latest_checkpoint.agent, task)
        self.evaluator.steps += probe_with_fixed_actions(task, self.on_step, self._allocator.probe_seconds)
        self._update_stored_values()
        self._update_feedback()

    def run(self) -> Archive:
        algorithm = find_algorithm(self.config.algorithm)
        self.prepare()
        algorithm.check_task(self.config.task)
        if self.context.budget.steps_left:  # 0 if the previous attempt was interrupted after its last step
            with seed_global_rngs(int(self._rng.integers(2**32))), closing(self._run_learner(algorithm)) as snapshots:
                for snapshot in snapshots:
                    self._evaluate_snapshot(snapshot)
        if self.archive.entries:
            self.is_finalizing = True
            load_pinned = partial(self.callback.load_pinned_entries, self)
            finalize_archive(self._selector, self._make_final_evaluation(), load_pinned, self.is_cancelled)
            self.callback.on_archive_changed(self)
        elif not self.is_cancelled:
            raise ParetoboardError("the time ran out before one policy could be measured; raise max_seconds")
        return self.archive

    def on_step(self) -> bool:
        """Calls the callback, which may do I/O. Returns False once the run is cancelled or out of time."""
        return self._poll_callback() and self._allocator.seconds_left > 0

    def _on_final_evaluation_step(self) -> bool:
        """Like `on_step`, but continues through the grace period after a cancellation."""
        self._poll_callback()
        return self._allocator.seconds_left > 0

    def _poll_callback(self) -> bool:
        """Returns False once the callback has cancelled the run."""
        if not self.is_cancelled and not self.callback.on_step(self):
            self.is_cancelled = True
            self._allocator.begin_grace_period()
        return not self.is_cancelled

    def _update_stored_values(self) -> None:
        """Values from other code or data are evaluated again before any new value is compared with them."""
        mark_outdated_entries(self.state, self.evaluator, self._rng, self.on_step)
        entries = self.archive.entries
        if any(entry.is_outdated for entry in entries):
            self.has_environment_changed = True
            self.context.state.discard()  # its experience has the old rewards
            self.callback.on_archive_changed(self)
            reevaluate_outdated_entries(self.archive, self._make_final_evaluation())
            self.callback.on_archive_changed(self)
        for entry in entries:
            if not entry.is_outdated:
                self.evaluator.record_variation(entry.evaluation)
        revoke_refuted_exactness(self.archive, self.evaluator)

    def _run_learner(self, algorithm: Algorithm) -> Generator[Snapshot, None, None]:
        learn = self.context.import_learner(algorithm.learner_path)
        settings = algorithm.parse_settings(self.config.settings)
        if self.archive.is_baseline and not getattr(settings, "utility", None):
            yield from train_each_weight(learn, self.context, settings)
        else:
            yield from learn(self.context, settings)

    def _evaluate_snapshot(self, snapshot: Snapshot) -> None:
        feedback, budget = self.context.feedback, self.context.budget
        start_time = time.monotonic()
        start_steps = self.evaluator.steps
        feedback.env_reset_count += 1
        checkpoint = self.state.latest_checkpoint = Checkpoint(snapshot.agent, self.steps)
        if not self._selector.evaluate_snapshot(snapshot, checkpoint, self._compute_evaluation_steps):
            return
        revoke_refuted_exactness(self.archive, self.evaluator)
        self._update_feedback()
        feedback.episode_length = self._selector.episode_length
        feedback.snapshot_step = budget.steps
        feedback.evaluation_steps = self.evaluator.steps - start_steps
        budget.deadline = self._allocator.compute_learning_deadline(time.monotonic() - start_time)
        self.callback.on_archive_changed(self)

    def _update_feedback(self) -> None:
        archive, feedback = self.archive, self.context.feedback
        feedback.front = stack_values(archive.front)
        if archive.is_baseline:
            oldest_first = sorted(archive.permanent + archive.best_policies, key=lambda entry: entry.checkpoint.steps)
            latest_by_weights = {entry.conditioning.tobytes(): entry for entry in oldest_first}
            feedback.best_policies = [
                BestPolicy(entry.checkpoint.agent, entry.conditioning, entry.evaluation.value)
                for entry in latest_by_weights.values()
            ]

    def _compute_evaluation_steps(self) -> int:
        steps = self._allocator.compute_evaluation_steps(self._selector.steps_per_second)
        return steps * self.evaluator.relative_speed

    def _make_final_evaluation(self) -> FinalEvaluation:
        deadline = time.monotonic() + self._allocator.evaluation_seconds
        confirmed = [entry for entry in self.archive.permanent if entry.is_confirmed]
        steps = self._compute_evaluation_steps()
        return FinalEvaluation(self.evaluator, self._rng, steps, deadline, self._on_final_evaluation_step, confirmed)
