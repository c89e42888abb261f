"""Two diners at one table: A likes potatoes, and B likes a change (after Shelton 2000)."""

from PIL.ImageDraw import ImageDraw

from paretoboard.environments.builtin.rendering import BLUE, GREEN, ContinuingTabularEnv, draw_badge
from paretoboard.environments.tabular import TransitionOutcomes

MEAT, POTATOES = range(2)


class MealTime(ContinuingTabularEnv):
    """The state is the last meal, which the agent does not observe."""

    observation_names = ["any day"]
    action_names = ["meat", "potatoes"]
    start_state = MEAT

    def list_outcomes(self, state: int, action: int) -> TransitionOutcomes:
        yield 1, action, (action == POTATOES, action != state)

    def get_observation(self, state: int) -> int:
        return 0

    def draw_frame(self, canvas: ImageDraw) -> None:
        for meal, name in enumerate(self.action_names):
            draw_badge(canvas, 110 + 180 * meal, 75, name, BLUE if meal == self.decoded_state else None, 70)
        for diner, reward in enumerate(self.last_reward):
            draw_badge(canvas, 110 + 180 * diner, 170, f"{'AB'[diner]}: {reward:.0f}", GREEN if reward else None, 40)
