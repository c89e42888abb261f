"""One television and three viewers, each with a channel and a favourite time slot (after Shelton 2000)."""

from PIL.ImageDraw import ImageDraw

from paretoboard.environments.builtin.rendering import BLUE, GREEN, ContinuingTabularEnv, draw_badge, draw_label
from paretoboard.environments.tabular import TransitionOutcomes

FAVOURITE_SLOT_REWARD, OTHER_SLOT_REWARD = 0.9, 0.3


class SmartTV(ContinuingTabularEnv):
    observation_names = ["slot 1", "slot 2", "slot 3"]
    action_names = ["channel 1", "channel 2", "channel 3"]
    audiences = [{0, 1, 2}, {0}, {1}, {2}, {0, 1}, {0, 2}, {1, 2}]  # the subsets of sources that voting trains on
    start_state = 0

    def list_outcomes(self, state: int, action: int) -> TransitionOutcomes:
        reward = FAVOURITE_SLOT_REWARD if action == state else OTHER_SLOT_REWARD
        yield 1, (state + 1) % 3, [reward * (viewer == action) for viewer in range(3)]

    def get_observation(self, state: int) -> int:
        return state

    def draw_frame(self, canvas: ImageDraw) -> None:
        canvas.rounded_rectangle((100, 15, 300, 135), 12, outline=BLUE, width=5)
        channel = self.last_action
        draw_label(
            canvas,
            200,
            75,
            "off" if channel is None else f"slot {(self.decoded_state - 1) % 3 + 1}\nchannel {channel + 1}",
        )
        for viewer, reward in enumerate(self.last_reward):
            draw_badge(
                canvas, 70 + 130 * viewer, 190, f"viewer {viewer + 1}: {reward:g}", GREEN if reward else None, 61
            )
