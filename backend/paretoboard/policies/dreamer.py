"""Dreamer's networks: a recurrent state-space model (RSSM; Hafner et al. 2019, 2023), and an actor on its states."""

import torch
from torch import Tensor, nn

from paretoboard.environments.spaces import ActionCodec, ObservationCodec
from paretoboard.policies.neural import ActorCritic, WeightedAgent
from paretoboard.policies.world_model import REWARD_BIN_COUNT, WorldModel, make_mlp, make_vector_codec

LATENT_VARIABLE_COUNT = 8
LATENT_CLASS_COUNT = 16
UNIMIX_FRACTION = 0.01  # of a uniform distribution in each categorical, which keeps the KL divergence finite


class RecurrentStateSpaceModel(nn.Module):
    """A state concatenates the deterministic GRU `memory` and the one-hot categorical `latent`."""

    class_indices: Tensor

    def __init__(
        self, feature_size: int, action_size: int, objective_count: int, novelty_size: int, hidden_sizes: list[int]
    ) -> None:
        super().__init__()
        memory_size = hidden_sizes[0]
        latent_size = LATENT_VARIABLE_COUNT * LATENT_CLASS_COUNT
        self.state_size = memory_size + latent_size
        self._outcome_sizes = [objective_count * REWARD_BIN_COUNT, 1, novelty_size]
        self.cell = nn.GRUCell(latent_size + action_size, memory_size)
        self.prior = make_mlp(memory_size, hidden_sizes[:1], latent_size)
        self.posterior = make_mlp(memory_size + feature_size, hidden_sizes[:1], latent_size)
        self.decoder = make_mlp(self.state_size, hidden_sizes, feature_size)
        self.outcome = make_mlp(self.state_size, hidden_sizes, sum(self._outcome_sizes))
        self.register_buffer("class_indices", torch.arange(LATENT_CLASS_COUNT), persistent=False)

    def compute_prior(self, memory: Tensor) -> Tensor:
        """Returns the latent's probabilities before the observation, (..., variables, classes)."""
        return _compute_latent_probabilities(self.prior(memory))

    def compute_posterior(self, memory: Tensor, features: Tensor) -> Tensor:
        """Returns the latent's probabilities given the observation, (..., variables, classes)."""
        return _compute_latent_probabilities(self.posterior(torch.cat([memory, features], dim=-1)))

    def update_memory(self, memory: Tensor, latent: Tensor, encoded_actions: Tensor) -> Tensor:
        return self.cell(torch.cat([latent, encoded_actions], dim=-1), memory)

    def predict_outcomes(self, states: Tensor) -> tuple[Tensor, ...]:
        """Returns (reward_outputs, continue_logits) of the step into each state, and its actions' novelty_logits."""
        return self.outcome(states).split(self._outcome_sizes, dim=-1)

    def get_latent_mode(self, probabilities: Tensor) -> Tensor:
        return (probabilities.argmax(-1, keepdim=True) == self.class_indices).to(probabilities.dtype).flatten(-2)

    def sample_latent(self, probabilities: Tensor) -> Tensor:
        """Samples with straight-through gradients."""
        with torch.no_grad():
            classes = (probabilities.cumsum(-1) < torch.rand_like(probabilities[..., :1])).sum(-1, keepdim=True)
            latent = (classes == self.class_indices).to(probabilities.dtype)
        if probabilities.requires_grad:
            latent = latent + (probabilities - probabilities.detach())
        return latent.flatten(-2)


def _compute_latent_probabilities(logits: Tensor) -> Tensor:
    probabilities = logits.reshape(*logits.shape[:-1], LATENT_VARIABLE_COUNT, LATENT_CLASS_COUNT).softmax(-1)
    return (1 - UNIMIX_FRACTION) * probabilities + UNIMIX_FRACTION / LATENT_CLASS_COUNT


class Dreamer(WorldModel):
    def __init__(
        self, observations: ObservationCodec, actions: ActionCodec, objectives: int, hidden: list[int]
    ) -> None:
        super().__init__(observations, actions, objectives, hidden)
        self.memory_size = hidden[0]
        self.world = RecurrentStateSpaceModel(self.features.size, actions.size, objectives, self.novelty_size, hidden)
        self.behaviour = ActorCritic(make_vector_codec(self.world.state_size), actions, objectives + 1, hidden)

    @staticmethod
    def count_min_parameters(hidden: list[int]) -> int:
        return WorldModel.count_min_parameters([hidden[0], *hidden])

    def compute_step(
        self, observations: Tensor, conditionings: Tensor, steps: Tensor, memory: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Takes the mode of the latent and of the action, so that the policy is deterministic."""
        latent = self.world.get_latent_mode(self.world.compute_posterior(memory, self.features(observations)))
        film_input = self.encode_weights(self.augment_weights(conditionings))
        raw_actions = self.get_action_mode(self.behaviour.actor(torch.cat([memory, latent], dim=1), film_input))
        return raw_actions, self.world.update_memory(memory, latent, self.encode_actions(raw_actions))


class DreamerAgent(WeightedAgent):
    kind = "dreamer"
    model_class = Dreamer
