"""Single-objective baselines: one training for each weight vector, each with an equal allocation of the budget."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from paretoboard.algorithms.common.context import LearnerContext, Snapshot
from paretoboard.algorithms.common.training_state import MAX_BUFFER_BYTES, ResumePoint, State, count_bytes
from paretoboard.algorithms.settings import Weighting
from paretoboard.analysis.linear_support import find_max_improvement
from paretoboard.analysis.weights import make_riesz_weights

Learner = Callable[[LearnerContext, Any], Iterator[Snapshot]]
MIN_RELATIVE_GAIN = 1e-6  # of the values' magnitude
MAX_INACTIVE_STATE_BYTES = 2 * MAX_BUFFER_BYTES  # over all weights not in training; the rest resume from checkpoints


@dataclass(eq=False)
class WeightRecord:
    """The budget that one weight vector has used, and its learner's state."""

    weights: list[float]
    steps: int = 0
    seconds: float = 0.0
    segment_start_steps: int = 0
    segment_start_seconds: float = 0.0
    is_trained: bool = False  # it has used a full allocation of some segment's budget
    is_done: bool = False  # it has used its allocation of the current segment's
    learner: State = field(default_factory=dict)


class WeightSchedule:
    """Decides which weight vector trains next, and on how much of the budget."""

    def __init__(self, context: LearnerContext, settings: Weighting) -> None:
        self._context = context
        listed_weights = None if context.config.weights is None else np.array(context.config.weights)
        objective_count = context.task.objective_count
        resume_point = context.config.resume_point
        self._is_adaptive = listed_weights is None and settings.weighting == "linear-support"
        if listed_weights is None and not self._is_adaptive:
            listed_weights = make_riesz_weights(objective_count, settings.count_weights(objective_count))
        self._weight_count = settings.count_weights(objective_count) if listed_weights is None else len(listed_weights)
        self._segment_id = [resume_point.segment_start_steps, resume_point.segment_start_seconds]
        if "baseline" in context.state.run_state:
            self._records = self._restore_records(context.state.run_state)
        else:
            self._records = self._estimate_records(listed_weights)
        self._active: WeightRecord | None = None
        self._active_since = 0, 0.0  # `Budget.steps`, and the monotonic clock

    def _restore_records(self, state: State) -> list[WeightRecord]:
        saved = state["baseline"]
        records = [WeightRecord(**fields) for fields in saved["records"]]
        if saved["active_index"] is not None:
            records[saved["active_index"]].learner = state["learner"]
        if saved["segment_id"] != self._segment_id:
            for record in records:
                record.segment_start_steps, record.segment_start_seconds = record.steps, record.seconds
                record.is_done = False
        return records

    def _estimate_records(self, listed_weights: np.ndarray | None) -> list[WeightRecord]:
        """Without a saved state: earlier segments were split evenly, and the current one was spent in order."""
        context = self._context
        resume_point = context.config.resume_point
        trained_weights = [best.weights for best in context.feedback.best_policies]
        rows = trained_weights if listed_weights is None else list(listed_weights)
        records = [WeightRecord(row.tolist()) for row in rows]
        started = [record for record in records if self._has_policy(record)]
        spent = self._to_budget_unit(resume_point.segment_steps, resume_point.segment_seconds)
        remaining = self._get_remaining_budget()
        used_allocations = self._weight_count * spent / max(spent + remaining, 1e-9)
        for index, record in enumerate(started):
            record.segment_start_steps = resume_point.segment_start_steps // len(started)
            record.segment_start_seconds = resume_point.segment_start_seconds / len(started)
            fraction = float(np.clip(used_allocations - index, 0, 1)) / max(used_allocations, 1e-9)
            record.steps = record.segment_start_steps + round(fraction * resume_point.segment_steps)
            record.seconds = record.segment_start_seconds + fraction * resume_point.segment_seconds
            record.is_done = used_allocations - index >= 1
            record.is_trained = record.is_done or record.segment_start_steps > 0
        return records

    def _has_policy(self, record: WeightRecord) -> bool:
        return any(best.weights.tolist() == record.weights for best in self._context.feedback.best_policies)

    def _to_budget_unit(self, steps: float, seconds: float) -> float:
        return seconds if self._context.config.max_steps is None else steps

    def _get_remaining_budget(self) -> float:
        budget = self._context.budget
        return max(self._to_budget_unit((budget.max_steps or 0) - budget.steps, budget.deadline - time.monotonic()), 0)

    def iterate_records(self) -> Iterator[tuple[WeightRecord, float]]:
        """Yields each weight's record, and the number that the remaining budget is divided by for it."""
        pending = [
            record for record in self._records if not (record.is_trained if self._is_adaptive else record.is_done)
        ]
        new_count = self._count_new_weights(len(pending))
        spent = [self._to_budget_unit(record.steps, record.seconds) for record in pending] + [0] * new_count
        for index, record in enumerate(pending):
            remaining = max(self._get_remaining_budget(), 1e-9)
            allocation = compute_allocation(spent[index:], remaining)
            if allocation > 0 or not self._has_policy(record):
                yield record, round(remaining / max(allocation, 1e-9 * remaining), 9)
            else:
                record.is_trained = record.is_done = True
        for divisor in range(new_count, 0, -1):
            weights = _find_next_weights(self._context)
            if weights is None:
                return
            self._records.append(WeightRecord(weights.tolist()))
            yield self._records[-1], divisor

    def _count_new_weights(self, pending_count: int) -> int:
        """Linear support completes its `trainings`. If it had, a further segment adds as many again."""
        trained_count = len(self._records) - pending_count
        is_complete = trained_count % self._weight_count == 0 and any(record.is_done for record in self._records)
        if not self._is_adaptive or is_complete:
            return 0
        return max(self._weight_count - trained_count % self._weight_count - pending_count, 0)

    def begin_record(self, record: WeightRecord, divisor: float) -> None:
        context = self._context
        weights = np.array(record.weights)
        best_agent = next(
            (best.agent for best in context.feedback.best_policies if np.array_equal(best.weights, weights)), None
        )
        position = record.steps, record.seconds, record.segment_start_steps, record.segment_start_seconds
        context.begin_part(divisor, weights, best_agent, ResumePoint(*position, {"learner": record.learner}))
        record.learner = {}
        self._active = record
        self._active_since = context.budget.steps, time.monotonic()

    def _charge_active_record(self) -> None:
        if self._active is not None:
            steps, now = self._context.budget.steps, time.monotonic()
            self._active.steps += steps - self._active_since[0]
            self._active.seconds += now - self._active_since[1]
            self._active_since = steps, now

    def finish_record(self, record: WeightRecord) -> None:
        self._charge_active_record()
        record.is_trained = record.is_done = True
        record_count = max(self._weight_count, len(self._records))
        state = self._context.state.get_component_states(MAX_BUFFER_BYTES // record_count)
        if count_bytes(state) * record_count <= MAX_INACTIVE_STATE_BYTES:
            record.learner = state
        self._active = None

    def get_state(self) -> State:
        self._charge_active_record()
        baseline = {
            "segment_id": self._segment_id,
            "records": [vars(record) for record in self._records],
            "active_index": None if self._active is None else self._records.index(self._active),
        }
        learner = {} if self._active is None else self._context.state.get_component_states(MAX_BUFFER_BYTES)
        return {"baseline": baseline, "learner": learner}


def compute_allocation(spent: list[float], remaining: float) -> float:
    """The first weight's part of `remaining`, if it is divided so that all totals end as equal as they can."""
    levels = (remaining + np.sort(spent).cumsum()) / np.arange(1, len(spent) + 1)
    return max(float(levels.min()) - spent[0], 0.0)


def _find_next_weights(context: LearnerContext) -> np.ndarray | None:
    """Linear support: each objective alone, then the corner weights of maximum possible improvement."""
    for weights in np.eye(context.task.objective_count):
        if not any(np.array_equal(weights, best.weights) for best in context.feedback.best_policies):
            return weights
    _, solved, values = map(np.array, zip(*context.feedback.best_policies, strict=True))
    weights, gain = find_max_improvement(solved, values)
    return weights if gain > MIN_RELATIVE_GAIN * np.abs(values).max() else None


def train_each_weight(learn: Learner, context: LearnerContext, settings: Any) -> Iterator[Snapshot]:
    schedule = WeightSchedule(context, settings)
    context.state.get_baseline_state = schedule.get_state
    for record, divisor in schedule.iterate_records():
        if not context.callback():
            break
        schedule.begin_record(record, divisor)
        yield from learn(context, settings)
        if not context.callback():
            break
        schedule.finish_record(record)
    context.save_state()
