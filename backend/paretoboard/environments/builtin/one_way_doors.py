"""Two loops that share their middle state, each with a reward for one source (after Shelton 2000)."""

from PIL.ImageDraw import ImageDraw

from paretoboard.environments.builtin.rendering import BLUE, GREEN, GREY, ContinuingTabularEnv, draw_badge, draw_label
from paretoboard.environments.tabular import TransitionOutcomes

LEFT, RIGHT = range(2)
DOORS = {1: (1, 2), 2: (2, 5), 3: (1, 4), 4: (3, 5), 5: (4, 6), 6: (5, 7), 7: (6, 9), 8: (5, 8), 9: (8, 9)}
PIXEL_COORDINATES = {1: (35, 160), 2: (120, 160), 3: (55, 70), 4: (135, 70), 5: (200, 125)}
PIXEL_COORDINATES |= {9: (365, 160), 8: (280, 160), 7: (345, 70), 6: (265, 70)}


class OneWayDoors(ContinuingTabularEnv):
    """Observation 0 is state 1. If `strict`, there is no way back into the middle, so only that is contested."""

    observation_names = ["1 (source 1)", "2", "3", "4", "5 (middle)", "6", "7", "8", "9 (source 2)"]
    action_names = ["left", "right"]
    start_state = 5

    def __init__(self, render_mode: str | None = None, strict: bool = False) -> None:
        self.doors = DOORS | ({4: (3, 4), 6: (6, 7)} if strict else {})
        super().__init__(render_mode)

    def list_outcomes(self, state: int, action: int) -> TransitionOutcomes:
        next_state = self.doors[state][action]
        yield 1, next_state, [next_state == goal != state for goal in (1, 9)]

    def get_observation(self, state: int) -> int:
        return state - 1

    def draw_frame(self, canvas: ImageDraw) -> None:
        for state, doors in self.doors.items():
            for next_state in doors:
                canvas.line((*PIXEL_COORDINATES[state], *PIXEL_COORDINATES[next_state]), GREY, 4)
        colour = GREEN if self.last_reward.any() else BLUE
        for state, (x, y) in PIXEL_COORDINATES.items():
            draw_badge(canvas, x, y, str(state), colour if state == self.decoded_state else None)
        draw_label(canvas, 50, 200, "source 1")
        draw_label(canvas, 350, 200, "source 2")
