"""Divides an attempt's time and steps among probing, learning and the final evaluation. No I/O."""

import math
import time

import numpy as np

from paretoboard.algorithms.common.config import TrainingConfig
from paretoboard.environments.probing import PROBE_SECONDS

# Fractions of the time budget:
PROBING_FRACTION = 0.05
SAMPLED_EVALUATION_FRACTION = 0.12  # reserved for the final evaluation of sampled values
EXACT_EVALUATION_FRACTION = 0.07  # and of exact ones
MAX_EVALUATION_FRACTION = 0.3  # if learning has ended early
SAVING_FRACTION = 0.05  # reserved for storing the results, up to MAX_SAVING_SECONDS

MAX_SAVING_SECONDS = 0.25
CANCEL_GRACE_SECONDS = 0.8  # for the final evaluation after a cancellation
MIN_EVALUATION_STEPS = 20_000
MAX_EVALUATION_STEPS = 800_000


class BudgetAllocator:
    """Times are on the monotonic clock, and the attempt starts at construction."""

    def __init__(self, config: TrainingConfig) -> None:
        self._config = config
        self._max_seconds = config.max_seconds or math.inf
        self._segment_seconds = config.resume_point.segment_seconds + self._max_seconds  # over all its attempts
        self._start_time = time.monotonic()
        self._deadline = self._start_time + self._max_seconds

    @property
    def probe_seconds(self) -> float:
        return min(PROBE_SECONDS, PROBING_FRACTION * self._max_seconds)

    @property
    def seconds_left(self) -> float:
        """Until all stepping must end, so that the results are stored by the deadline."""
        return self._deadline - min(MAX_SAVING_SECONDS, SAVING_FRACTION * self._max_seconds) - time.monotonic()

    @property
    def evaluation_seconds(self) -> float:
        """Available to a final evaluation that starts now."""
        if self._config.max_steps is not None:
            return self.seconds_left
        return min(self.seconds_left, MAX_EVALUATION_FRACTION * self._segment_seconds)

    def begin_grace_period(self) -> None:
        """After a cancellation."""
        self._deadline = min(self._deadline, time.monotonic() + CANCEL_GRACE_SECONDS)

    def compute_learning_deadline(self, snapshot_seconds: float) -> float:
        """Early enough to evaluate a last snapshot, of about `snapshot_seconds`, and to run the final evaluation."""
        if not self._config.max_seconds:
            return math.inf
        fraction = EXACT_EVALUATION_FRACTION if self._config.task.is_deterministic else SAMPLED_EVALUATION_FRACTION
        reserved_seconds = fraction * self._segment_seconds + 1.5 * snapshot_seconds
        return self._deadline - min(reserved_seconds, self._max_seconds / 2)

    def compute_evaluation_steps(self, steps_per_second: float | None) -> int:
        """The final evaluation's steps. With `max_steps` they do not depend on the clock, so a seed reproduces."""
        config = self._config
        max_steps = config.task.evaluation_steps or MAX_EVALUATION_STEPS
        if config.max_steps is not None:
            segment_steps = config.resume_point.segment_steps + config.max_steps
            return min(max(segment_steps // 2, MIN_EVALUATION_STEPS), max_steps)
        min_steps = min(MIN_EVALUATION_STEPS, max_steps)
        if steps_per_second is None:  # the deadline then ends the evaluation
            return min_steps
        reserved_seconds = min(SAMPLED_EVALUATION_FRACTION * self._segment_seconds, (config.max_seconds or 0) / 2)
        steps = max(steps_per_second * reserved_seconds, min(min_steps, steps_per_second * self.evaluation_seconds))
        return int(np.clip(steps, 1, max_steps))

    def estimate_remaining_seconds(self, steps: int, evaluation_steps: float) -> float | None:
        """After `steps` of training, with `evaluation_steps` still to come. None if unknown."""
        now = time.monotonic()
        seconds = self._deadline - now
        if self._config.max_steps and steps:
            remaining_steps = self._config.max_steps - steps + evaluation_steps
            seconds = min(seconds, (now - self._start_time) * remaining_steps / steps)
        return max(seconds, 0.0) if math.isfinite(seconds) else None
