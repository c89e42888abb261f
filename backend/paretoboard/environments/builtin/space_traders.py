"""A delivery in two legs, each safe and slow or quick and risky (after Vamplew, Foale and Dazeley 2022)."""

from typing import Any

import numpy as np
from gymnasium.spaces import Discrete
from PIL.ImageDraw import ImageDraw

from paretoboard.environments.builtin.rendering import BLUE, GREEN, GREY, RED, StepResult, VectorRewardEnv, draw_label

ROUTES = ["indirect", "direct", "teleport"]
LEGS = [  # per route: (survival probability, time reward on survival, time reward on loss)
    [(1.0, -12, 0), (0.9, -6, -1), (0.85, 0, 0)],
    [(1.0, -10, 0), (0.9, -8, -7), (0.85, 0, 0)],
]


class SpaceTraders(VectorRewardEnv):
    """The observation is the number of legs survived."""

    def __init__(self, render_mode: str | None = None) -> None:
        super().__init__([0, -12], [1, 0], render_mode)
        self.observation_space, self.action_space = Discrete(len(LEGS) + 1), Discrete(len(ROUTES))
        self.routes_taken: list[int] = []
        self.is_lost = False

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[int, dict]:
        super().reset(seed=seed)
        self.routes_taken, self.is_lost = [], False
        return 0, {}

    def step(self, action: Any) -> StepResult:
        survival_probability, time, time_if_lost = LEGS[len(self.routes_taken)][action]
        self.routes_taken.append(int(action))
        self.is_lost = survival_probability < 1 and bool(self.np_random.random() >= survival_probability)
        has_arrived = not self.is_lost and len(self.routes_taken) == len(LEGS)
        reward = np.array([has_arrived, time_if_lost if self.is_lost else time], dtype=np.float32)
        return len(self.routes_taken) - self.is_lost, reward, has_arrived or self.is_lost, False, {}

    def draw_frame(self, canvas: ImageDraw) -> None:
        for leg, route in enumerate(self.routes_taken):
            failed, x = self.is_lost and leg == len(self.routes_taken) - 1, 50 + 150 * leg
            canvas.line((x, 120, x + (75 if failed else 150), 120), RED if failed else BLUE, 4)
            draw_label(canvas, x + 75, 92, ROUTES[route])
            if failed:
                draw_label(canvas, x + 75, 146, "lost", RED)
        for stop, name in enumerate(["home", "market", "home"]):
            is_current = not self.is_lost and stop == len(self.routes_taken)
            canvas.circle((50 + 150 * stop, 120), 22, GREEN if is_current else GREY)
            draw_label(canvas, 50 + 150 * stop, 168, name)
