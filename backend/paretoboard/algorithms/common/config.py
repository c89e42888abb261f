"""The immutable description of one training attempt."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from paretoboard.algorithms.common.training_state import ResumePoint
from paretoboard.environments.task import Task


@dataclass(frozen=True, eq=False)
class TrainingConfig:
    """What to train. `max_steps` and `max_seconds` limit this attempt alone; a trainer needs at least one of them."""

    task: Task
    algorithm: str = "auto"
    settings: dict[str, Any] = field(default_factory=dict)
    seed: int = 0
    max_steps: int | None = None
    max_seconds: float | None = None
    focus: np.ndarray | None = None  # (objectives,): weights to concentrate training on
    weights: list[list[float]] | None = None  # of a single-objective baseline; each row sums to 1
    resume_point: ResumePoint = field(default_factory=ResumePoint)
