"""A learner's step and time budget. It reads the clock, and neither steps an environment nor does I/O."""

import math
import time

from paretoboard.algorithms.common.training_state import ResumePoint

# A segment starts its schedules no later than this. Nearer 1, the learning rate and exploration are too small to learn.
MAX_SEGMENT_START_PROGRESS = 0.7
STEPPING_TIME_FRACTION = 0.7  # of a time budget, assumed to be spent in the environment
MAX_EXPECTED_STEPS = 10**12
UNLIMITED_STEPS = 2**62


class Budget:
    """The limits of one attempt, and of its current part.

    An attempt is one part unless `begin_part` divides it, as a baseline does among its weight vectors.
    A segment is the first training or one "Train more", and takes several attempts if it is interrupted.
    """

    def __init__(
        self, max_steps: int | None = None, deadline: float = math.inf, resume_point: ResumePoint | None = None
    ) -> None:
        self.max_steps = max_steps
        self.deadline = deadline  # on the monotonic clock
        self.steps = 0  # of this attempt, counted by the learner
        self._start_time = time.monotonic()
        self._resume_point = resume_point or ResumePoint()
        self.begin_part(1)

    def begin_part(self, divisor: float, resume_point: ResumePoint | None = None) -> None:
        """Limits what follows to the remaining budget divided by `divisor`. `resume_point` is the part's own."""
        self.part_start_step = self.steps
        self._part_start_time = time.monotonic()
        self._divisor = divisor
        self._origin = resume_point or self._resume_point
        # The segment's total, by which batches are sized. Under a time budget, `set_step_rate` determines it.
        self.expected_steps = min(self._origin.segment_steps + self._part_max_steps, MAX_EXPECTED_STEPS)

    def restart_part_clock(self) -> None:
        """Excludes the time so far from the part's progress. The deadline stays."""
        self._part_start_time = time.monotonic()

    def set_step_rate(self, steps_per_second: float) -> None:
        """Sets `expected_steps` of a time budget from the environment's speed."""
        remaining_steps = STEPPING_TIME_FRACTION * self.seconds_left * steps_per_second
        self.expected_steps = self._origin.segment_steps + int(min(max(remaining_steps, 1), MAX_EXPECTED_STEPS))

    def cap_step_rate(self, steps_per_second: float) -> None:
        """Lowers `expected_steps` for a learner whose updates take longer than the environment's steps."""
        segment_seconds = self._origin.segment_seconds + self._part_max_seconds
        self.expected_steps = max(int(min(self.expected_steps, steps_per_second * segment_seconds)), 1)

    @property
    def steps_left(self) -> int:
        """Of the current part."""
        return self.part_start_step + self._part_max_steps - self.steps

    @property
    def seconds_left(self) -> float:
        """Of the current part; negative once it is overdue."""
        return self._part_start_time + self._part_max_seconds - time.monotonic()

    @property
    def total_steps(self) -> int:
        """Over all attempts and segments."""
        return self._resume_point.steps + self.steps

    @property
    def total_seconds(self) -> float:
        """Over all attempts and segments."""
        return self._resume_point.seconds + time.monotonic() - self._start_time

    @property
    def progress(self) -> float:
        """From 0 to 1 over the current part of this attempt."""
        return self._compute_progress(0, 0.0)

    @property
    def segment_progress(self) -> float:
        """From 0 to 1 over all attempts at the current segment."""
        return self._compute_progress(self._origin.segment_steps, self._origin.segment_seconds)

    @property
    def schedule_progress(self) -> float:
        """From 0 to 1 over all attempts and segments: what learning rates and exploration are annealed by."""
        origin = self._origin
        if self.max_steps is None:
            earlier, total = origin.segment_start_seconds, origin.seconds + self._part_max_seconds
        else:
            earlier, total = origin.segment_start_steps, origin.steps + self._part_max_steps
        start = min(earlier / total, MAX_SEGMENT_START_PROGRESS) if earlier else 0.0
        return start + (1 - start) * self.segment_progress

    @property
    def _part_max_seconds(self) -> float:
        return (self.deadline - self._part_start_time) / self._divisor

    @property
    def _part_max_steps(self) -> int:
        """Rounded up, so that every part gets a step while any remain."""
        if self.max_steps is None:
            return UNLIMITED_STEPS
        return -int((self.part_start_step - self.max_steps) // self._divisor)

    def _compute_progress(self, prior_steps: int, prior_seconds: float) -> float:
        """With `max_steps`, time counts only once it is likely to run out first, so seeded runs are reproducible."""
        seconds = prior_seconds + time.monotonic() - self._part_start_time
        time_fraction = seconds / max(prior_seconds + self._part_max_seconds, 1e-9)
        if self.max_steps is None:
            return min(1.0, time_fraction)
        step_fraction = (prior_steps + self.steps - self.part_start_step) / max(prior_steps + self._part_max_steps, 1)
        return min(1.0, max(step_fraction, 2 * time_fraction - 1))
