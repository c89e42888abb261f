"""One pull of one of two arms: the smallest task on which SER and ESR differ."""

from typing import Any

import numpy as np
from gymnasium.spaces import Discrete
from PIL.ImageDraw import ImageDraw

from paretoboard.environments.builtin.rendering import (
    BACKGROUND,
    BLUE,
    FOREGROUND,
    GREY,
    StepResult,
    VectorRewardEnv,
    draw_label,
)


class TwoArms(VectorRewardEnv):
    def __init__(self, render_mode: str | None = None) -> None:
        super().__init__([0, 0], [1, 1], render_mode)
        self.observation_space, self.action_space = Discrete(1), Discrete(2)
        self.last_arm: int | None = None

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[int, dict]:
        super().reset(seed=seed)
        self.last_arm = None
        return 0, {}

    def step(self, action: Any) -> StepResult:
        self.last_arm = int(action)
        return 0, np.eye(2, dtype=np.float32)[self.last_arm], True, False, {}

    def draw_frame(self, canvas: ImageDraw) -> None:
        for arm, text in enumerate(["left\n(1, 0)", "right\n(0, 1)"]):
            x = 110 + 180 * arm
            canvas.rounded_rectangle((x - 70, 50, x + 70, 190), 14, BLUE if arm == self.last_arm else GREY)
            draw_label(canvas, x, 120, text, BACKGROUND if arm == self.last_arm else FOREGROUND)
