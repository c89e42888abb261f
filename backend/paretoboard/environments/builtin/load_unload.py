"""A cart whose load is unobserved, and three sources that each reward delivery to their door (after Shelton 2000)."""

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

LEFT, RIGHT, UP, DOWN = range(4)
DEPOT, JUNCTION, DOORS = 1, 5, (6, 7, 8)
MOVES = {(position, RIGHT): position + 1 for position in range(1, 5)} | {
    (position, LEFT): position - 1 for position in range(2, 6)
}
MOVES |= {(5, UP): 6, (5, RIGHT): 7, (5, DOWN): 8, (6, DOWN): 5, (7, LEFT): 5, (8, UP): 5}
PIXEL_COORDINATES = {position: (60 * position - 10, 120) for position in range(1, 6)} | {
    6: (290, 55),
    7: (350, 120),
    8: (290, 185),
}


class LoadUnload(ContinuingTabularEnv):
    """The state is (position, loaded). Observation 0 is position 1."""

    observation_names = ["1 (depot)", "2", "3", "4", "5 (junction)", "6 (source 1)", "7 (source 2)", "8 (source 3)"]
    action_names = ["left", "right", "up", "down"]
    start_state = (JUNCTION, False)

    def list_outcomes(self, state: tuple[int, bool], action: int) -> TransitionOutcomes:
        position, loaded = state
        position = MOVES.get((position, action), position)
        next_state = position, position == DEPOT or (loaded and position not in DOORS)
        yield 1, next_state, [loaded and position == door for door in DOORS]

    def get_observation(self, state: tuple[int, bool]) -> int:
        return state[0] - 1

    def draw_frame(self, canvas: ImageDraw) -> None:
        cart_position, loaded = self.decoded_state
        for (position, _), next_position in MOVES.items():
            canvas.line((*PIXEL_COORDINATES[position], *PIXEL_COORDINATES[next_position]), GREY, 4)
        colour = GREEN if self.last_reward.any() else RED if loaded else BLUE
        for position, (x, y) in PIXEL_COORDINATES.items():
            draw_badge(canvas, x, y, str(position), colour if position == cart_position else None)
        draw_label(canvas, 50, 160, "depot")
        draw_label(canvas, 110, 50, "delivered" if self.last_reward.any() else "loaded" if loaded else "empty", colour)
