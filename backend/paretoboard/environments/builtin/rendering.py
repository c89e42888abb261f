"""Base classes of the built-in environments: vector rewards, and frames drawn with Pillow."""

from collections.abc import Hashable
from typing import Any

import gymnasium
import numpy as np
from PIL import Image, ImageDraw

from paretoboard.environments.tabular import Dynamics, TabularEnv, TransitionOutcomes

BACKGROUND, FOREGROUND, GREY = "#f6f5f0", "#22262b", "#d5d3ca"
BLUE, GREEN, RED, YELLOW, PURPLE = "#0072b2", "#009e73", "#d55e00", "#e6c200", "#7b4fa3"

StepResult = tuple[Any, Any, bool, bool, dict]  # Gymnasium types the reward as one number


class RenderedEnv(gymnasium.Env):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 2}
    frame_size = (400, 240)

    def draw_frame(self, canvas: ImageDraw.ImageDraw) -> None:
        raise NotImplementedError

    def render(self) -> Any:
        image = Image.new("RGB", self.frame_size, BACKGROUND)
        self.draw_frame(ImageDraw.Draw(image))
        return np.asarray(image)


class VectorRewardEnv(RenderedEnv):
    def __init__(self, low: list[float], high: list[float], render_mode: str | None) -> None:
        self.reward_space = gymnasium.spaces.Box(np.float32(low), np.float32(high))  # type: ignore[arg-type]
        self.reward_dim = len(low)
        self.render_mode = render_mode


class ContinuingTabularEnv(RenderedEnv, TabularEnv):
    """A small continuing task, whose transition table is built from `list_outcomes`. It may be partially observable."""

    metadata = RenderedEnv.metadata | {"render_fps": 4, "endless": True}
    start_state: Hashable

    def __init__(self, render_mode: str | None = None) -> None:
        dynamics, self._states = Dynamics.from_reachable_states(
            self.start_state, len(self.action_names), self.list_outcomes, self.get_observation
        )
        super().__init__(dynamics)
        self.render_mode = render_mode

    def list_outcomes(self, state: Any, action: int) -> TransitionOutcomes:
        raise NotImplementedError

    def get_observation(self, state: Any) -> int:
        raise NotImplementedError

    @property
    def decoded_state(self) -> Any:
        """The state as `list_outcomes` represents it; `state` is its index."""
        return self._states[self.state]

    @property
    def last_action(self) -> int | None:
        if self.last_outcome is None:
            return None
        return int(self.dynamics.pairs[self.last_outcome] % self.dynamics.action_count)

    @property
    def last_reward(self) -> np.ndarray:
        return np.zeros(self.reward_dim) if self.last_outcome is None else self.dynamics.rewards[self.last_outcome]


def draw_label(canvas: ImageDraw.ImageDraw, x: float, y: float, text: str, colour: str = FOREGROUND) -> None:
    canvas.text((x, y), text, colour, anchor="mm", font_size=18)


def draw_badge(
    canvas: ImageDraw.ImageDraw, x: float, y: float, text: str, fill: str | None, half_width: float = 20
) -> None:
    """A rounded box with text, centred on (x, y); grey if `fill` is None."""
    canvas.rounded_rectangle((x - half_width, y - 20, x + half_width, y + 20), 10, fill or GREY)
    draw_label(canvas, x, y, text, BACKGROUND if fill else FOREGROUND)
