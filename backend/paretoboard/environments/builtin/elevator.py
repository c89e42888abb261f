"""An elevator that can answer every call soon, or carry the most people (after Shelton 2000)."""

from itertools import product
from math import prod

from PIL.ImageDraw import ImageDraw

from paretoboard.environments.builtin.rendering import (
    BLUE,
    GREEN,
    GREY,
    RED,
    ContinuingTabularEnv,
    draw_badge,
    draw_label,
)
from paretoboard.environments.tabular import TransitionOutcomes

DOWN, UP, OPEN = range(3)
CALL_PROBABILITIES = (0.6, 0.05, 0.05)  # of a new call, per step, at each floor
State = tuple[int, tuple[bool, ...]]  # the floor, and whether a call waits at each


class Elevator(ContinuingTabularEnv):
    """The observation is twice the floor, plus 1 if a call waits there."""

    observation_names = [f"floor {floor}, {call}" for floor in range(3) for call in ("no call", "call")]
    action_names = ["down", "up", "open"]
    start_state = (0, (False,) * 3)

    def list_outcomes(self, state: State, action: int) -> TransitionOutcomes:
        floor, calls = state
        waiting = [call and not (action == OPEN and level == floor) for level, call in enumerate(calls)]
        reward = -sum(waiting), sum(calls) - sum(waiting)
        floor = min(max(floor + (action == UP) - (action == DOWN), 0), 2)
        for next_calls in product(*[[True] if call else [False, True] for call in waiting]):
            floors = zip(waiting, next_calls, CALL_PROBABILITIES, strict=True)
            probability = prod(p if has_call else 1 - p for had_call, has_call, p in floors if not had_call)
            yield probability, (floor, next_calls), reward

    def get_observation(self, state: State) -> int:
        floor, calls = state
        return 2 * floor + calls[floor]

    def draw_frame(self, canvas: ImageDraw) -> None:
        cabin_floor, calls = self.decoded_state
        is_open = self.last_action == OPEN
        for floor, call in enumerate(calls):
            y = 190 - 70 * floor
            canvas.line((20, y + 28, 380, y + 28), GREY, 3)
            draw_label(canvas, 60, y, f"floor {floor}")
            if floor == cabin_floor:
                draw_badge(canvas, 180, y, "open" if is_open else "cabin", GREEN if is_open else BLUE, 45)
            if call:
                draw_badge(canvas, 310, y, "call", RED, 35)
