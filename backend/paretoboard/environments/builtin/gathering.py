"""Gathering beside another agent that collects only red items (after Källström and Heintz 2019)."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete
from PIL.ImageDraw import ImageDraw

from paretoboard.environments.builtin.rendering import (
    BACKGROUND,
    BLUE,
    GREEN,
    GREY,
    PURPLE,
    RED,
    YELLOW,
    StepResult,
    VectorRewardEnv,
    draw_label,
)

GRID_SIZE = 8
ITEM_CELLS = [(x, y) for x in range(2, 6) for y in range(2, 6)]
ITEM_COLOURS = [0, 0, 0, 1, 1, 1, 2, 2]  # green, red, yellow
RED_ITEM = 1
MOVES = [(0, 0), (0, -1), (0, 1), (-1, 0), (1, 0)]  # stay, up, down, left, right
STEP, BUMP, FIRST_COLOUR, LEFT_FOR_OTHER = 0, 1, 2, 5  # indices into the reward
CELL_SIZE = 48  # pixels

Cell = tuple[int, int]


class Gathering(VectorRewardEnv):
    """The observation: our x and y, the other's x and y, then for each colour a 4 x 4 map of the centre."""

    metadata = VectorRewardEnv.metadata | {"render_fps": 4}
    frame_size = (GRID_SIZE * CELL_SIZE, GRID_SIZE * CELL_SIZE)

    def __init__(self, render_mode: str | None = None) -> None:
        super().__init__([-1, -1, 0, 0, 0, 0], [0, 0, 1, 1, 1, 1], render_mode)
        self.observation_space = Box(0, np.array([GRID_SIZE - 1] * 4 + [1] * 3 * len(ITEM_CELLS)), dtype=np.int32)
        self.action_space = Discrete(len(MOVES))
        self.items: dict[Cell, int] = {}
        self.agent, self.other = (0, 0), (GRID_SIZE - 1, GRID_SIZE - 1)
        self.target: Cell | None = None

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        cell_indices = self.np_random.permutation(len(ITEM_CELLS)).tolist()
        self.items = {
            ITEM_CELLS[cell_index]: colour for cell_index, colour in zip(cell_indices, ITEM_COLOURS, strict=False)
        }
        self.agent, self.other = (0, 0), (GRID_SIZE - 1, GRID_SIZE - 1)
        self.target = None
        return self._get_observation(), {}

    def step(self, action: Any) -> StepResult:
        reward = np.zeros(self.reward_dim, dtype=np.float32)
        reward[STEP] = -1
        x, y = self.agent[0] + MOVES[action][0], self.agent[1] + MOVES[action][1]
        if 0 <= x < GRID_SIZE and 0 <= y < GRID_SIZE:
            self.agent = (x, y)
        else:
            reward[BUMP] = -1
        self._move_other()
        reward[LEFT_FOR_OTHER] = self.items.pop(self.other, None) == RED_ITEM  # first, since it wins ties
        if self.agent in self.items:
            reward[FIRST_COLOUR + self.items.pop(self.agent)] = 1
        return self._get_observation(), reward, not self.items, False, {}

    def _move_other(self) -> None:
        x, y = self.other
        if self.target not in self.items:
            red_cells = sorted(cell for cell, colour in self.items.items() if colour == RED_ITEM)
            self.target = min(red_cells, key=lambda cell: abs(cell[0] - x) + abs(cell[1] - y), default=None)
        if self.target is not None and self.target[0] != x:
            self.other = (x + (1 if self.target[0] > x else -1), y)
        elif self.target is not None:
            self.other = (x, y + (1 if self.target[1] > y else -1))

    def _get_observation(self) -> np.ndarray:
        observation = np.zeros(4 + 3 * len(ITEM_CELLS), dtype=np.int32)
        observation[:4] = *self.agent, *self.other
        for (x, y), colour in self.items.items():
            observation[4 + len(ITEM_CELLS) * colour + 4 * (x - 2) + y - 2] = 1
        return observation

    def draw_frame(self, canvas: ImageDraw) -> None:
        for offset in range(0, GRID_SIZE * CELL_SIZE, CELL_SIZE):
            canvas.line((offset, 0, offset, GRID_SIZE * CELL_SIZE), GREY)
            canvas.line((0, offset, GRID_SIZE * CELL_SIZE, offset), GREY)
        for (x, y), colour in self.items.items():  # shapes differ too, for colour-blind viewers
            circle = ((x + 0.5) * CELL_SIZE, (y + 0.5) * CELL_SIZE, 15)
            canvas.regular_polygon(circle, [3, 24, 4][colour], fill=[GREEN, RED, YELLOW][colour])
        for (x, y), fill, name in [(self.other, PURPLE, "B"), (self.agent, BLUE, "A")]:
            canvas.rounded_rectangle(
                (x * CELL_SIZE + 5, y * CELL_SIZE + 5, (x + 1) * CELL_SIZE - 5, (y + 1) * CELL_SIZE - 5), 8, fill
            )
            draw_label(canvas, (x + 0.5) * CELL_SIZE, (y + 0.5) * CELL_SIZE, name, BACKGROUND)
