"""The base of Dreamer's and MuZero's models.

Both treat novelty as one more objective. "Augmented" rewards and weights have it as their last column; a saved policy
gives it weight 0.
"""

from itertools import pairwise

import numpy as np
import torch
from gymnasium.spaces import Box
from torch import Tensor, nn

from paretoboard.environments.spaces import ActionCodec, ObservationCodec, describe_space
from paretoboard.policies.neural import Model

NOVELTY_SCALE = 10.0  # the novelty reward is from 0 to 1 / NOVELTY_SCALE
# Symexp-spaced reward bins, which reach 36 times the magnitude of a random policy's return.
REWARD_BIN_COUNT = 31
REWARD_BIN_UNIT = 0.02
REWARD_LOG_RANGE = 7.5


def make_vector_codec(size: int) -> ObservationCodec:
    return ObservationCodec(describe_space(Box(-np.inf, np.inf, (size,))))


def make_mlp(input_size: int, hidden_sizes: list[int], output_size: int) -> nn.Sequential:
    layers = [
        layer
        for previous_size, size in pairwise([input_size, *hidden_sizes])
        for layer in (nn.Linear(previous_size, size), nn.LayerNorm(size), nn.ReLU())
    ]
    return nn.Sequential(*layers, nn.Linear(hidden_sizes[-1], output_size))


class WorldModel(Model):
    reward_bins: Tensor
    reward_logit_bias: Tensor
    action_indices: Tensor

    def __init__(
        self, observations: ObservationCodec, actions: ActionCodec, objectives: int, hidden: list[int]
    ) -> None:
        super().__init__(observations, actions, objectives, hidden)
        # Rewards are classified, not regressed: a zero reward is then predicted as exactly zero, without a small
        # error that planning would exploit and accumulate.
        symlogs = torch.linspace(-REWARD_LOG_RANGE, REWARD_LOG_RANGE, REWARD_BIN_COUNT)
        self.register_buffer("reward_bins", REWARD_BIN_UNIT * symlogs.sign() * symlogs.abs().expm1(), persistent=False)
        self.register_buffer("reward_logit_bias", -1.5 * symlogs.abs(), persistent=False)
        self.novelty_size = actions.size if actions.discrete else 1  # novelty predictions per state
        self.register_buffer("action_indices", torch.arange(actions.size), persistent=False)

    def encode_actions(self, raw_actions: Tensor) -> Tensor:
        """Returns one-hot vectors for discrete actions, and clips continuous ones."""
        if self.actions.discrete:
            return (raw_actions[..., None] == self.action_indices).to(self.scale.dtype)
        return raw_actions.clamp(-1, 1)

    def encode_two_hot(self, rewards: Tensor) -> Tensor:
        """Returns (..., objectives, bins): probabilities of the two nearest bins, whose mean is the scaled reward."""
        bins = self.reward_bins
        scaled = (rewards / self.scale).clamp(bins[0], bins[-1])[..., None]
        mass_above = ((scaled - bins[:-1]) / bins.diff()).clamp(0, 1)
        return -mass_above.diff(prepend=torch.ones_like(scaled), append=torch.zeros_like(scaled))

    def compute_reward_logits(self, reward_outputs: Tensor) -> Tensor:
        """Returns (..., objectives, bins). Without the bias, the outer bins would dominate the initial mean."""
        return reward_outputs.unflatten(-1, (self.objective_count, REWARD_BIN_COUNT)) + self.reward_logit_bias

    def decode_augmented_rewards(self, reward_outputs: Tensor, novelty_logits: Tensor, raw_actions: Tensor) -> Tensor:
        """Returns (..., objectives + 1): the expected scaled rewards, then the novelty reward of `raw_actions`."""
        if self.actions.discrete:
            novelty_logits = novelty_logits.gather(-1, raw_actions[..., None])
        rewards = self.compute_reward_logits(reward_outputs).softmax(-1) @ self.reward_bins
        return torch.cat([rewards, novelty_logits.sigmoid() / NOVELTY_SCALE], dim=-1)

    def augment_weights(self, weights: Tensor, curious_mask: Tensor | None = None) -> Tensor:
        """Returns (batch, objectives + 1) rescaled weights. A row in `curious_mask` has all its weight on novelty."""
        novelty_weight = (
            torch.zeros_like(weights[:, :1]) if curious_mask is None else curious_mask[:, None].to(weights.dtype)
        )
        return torch.cat([self.rescale_weights(weights) * (1 - novelty_weight), novelty_weight], dim=1)

    def encode_weights(self, rescaled_weights: Tensor) -> Tensor:
        """`rescaled_weights` are augmented."""
        novelty_weight = rescaled_weights[:, -1:]
        encoded = super().encode_weights(rescaled_weights[:, :-1])
        return torch.cat([encoded * (1 - novelty_weight), 3 * novelty_weight], dim=1)
