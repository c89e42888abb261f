"""MuZero's representation, dynamics and prediction networks. Only the last is conditioned on weights."""

import numpy as np
import torch
from torch import Tensor, nn

from paretoboard.environments.spaces import ActionCodec, ObservationCodec
from paretoboard.errors import InputError
from paretoboard.policies.agent import MAX_SIMULATIONS
from paretoboard.policies.networks import ConditionedNetwork
from paretoboard.policies.neural import WeightedAgent
from paretoboard.policies.tree_search import SearchResult, run_tree_search
from paretoboard.policies.world_model import REWARD_BIN_COUNT, WorldModel, make_mlp

STATE_SIZE = 64
MAX_TREES = 512  # per chunk of a batch
MAX_TREE_FLOATS = 2**21  # in all the trees of a chunk


class MuZero(WorldModel):
    def __init__(
        self,
        observations: ObservationCodec,
        actions: ActionCodec,
        objectives: int,
        hidden: list[int],
        discount: float,
        simulations: int,
    ) -> None:
        super().__init__(observations, actions, objectives, hidden)
        if not 1 <= simulations <= MAX_SIMULATIONS:
            raise InputError("file", f"simulations is {simulations}; expected from 1 to {MAX_SIMULATIONS} simulations")
        self.options = {"discount": discount, "simulations": simulations}
        self.gamma = discount
        self.simulation_count = simulations
        self.representation = make_mlp(self.features.size, hidden[:1], STATE_SIZE)
        self._dynamics_sizes = [STATE_SIZE, objectives * REWARD_BIN_COUNT, 1, actions.size]
        self.dynamics = make_mlp(STATE_SIZE + actions.size, hidden, sum(self._dynamics_sizes))
        self.prediction = ConditionedNetwork(
            STATE_SIZE, 0, objectives + 1, hidden, actions.size + objectives + 1, noisy=False
        )

    def encode_observations(self, observations: Tensor) -> Tensor:
        return nn.functional.layer_norm(self.representation(self.features(observations)), [STATE_SIZE])

    def predict_transition(self, states: Tensor, actions: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Returns (next_states, reward_outputs, continue_logits, novelty_logits of each action in `states`)."""
        outputs = self.dynamics(torch.cat([states, 3 * self.encode_actions(actions)], dim=-1))
        residual, reward_outputs, continue_logits, novelty_logits = outputs.split(self._dynamics_sizes, dim=-1)
        next_states = nn.functional.layer_norm(states + residual, [STATE_SIZE])
        return next_states, reward_outputs, continue_logits, novelty_logits

    def predict_policy_and_values(self, states: Tensor, film_input: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the action logits, and the values of the augmented rewards."""
        outputs = self.prediction(states, film_input)
        return outputs[:, : self.actions.size], outputs[:, self.actions.size :]

    def run_search(self, states: Tensor, augmented_weights: Tensor) -> SearchResult:
        film_input = self.encode_weights(augmented_weights)

        def evaluate_states(states: Tensor) -> tuple[Tensor, Tensor]:
            return self.predict_policy_and_values(states, film_input)

        def step_model(states: Tensor, actions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            next_states, reward_outputs, continue_logits, novelty_logits = self.predict_transition(states, actions)
            rewards = self.decode_augmented_rewards(reward_outputs, novelty_logits, actions)
            return next_states, rewards, self.gamma * continue_logits.sigmoid()

        return run_tree_search(states, augmented_weights, evaluate_states, step_model, self.simulation_count)

    def select_greedy_actions(self, observations: Tensor, conditionings: Tensor, steps: Tensor) -> Tensor:
        return self.run_search(self.encode_observations(observations), self.augment_weights(conditionings)).actions


class MuZeroAgent(WeightedAgent):
    kind = "muzero"
    model_class = MuZero

    def compute_step(
        self, observations: np.ndarray, conditionings: np.ndarray, steps: np.ndarray, memory: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Searches in chunks, because a tree needs far more memory than its observation."""
        node_count = self.config["simulations"] + 1
        node_floats = STATE_SIZE + node_count + 2 * (self.actions.size + self.config["objectives"])
        chunk_size = int(np.clip(MAX_TREE_FLOATS // (node_count * node_floats), 1, MAX_TREES))
        action_chunks = []
        for start in range(0, len(steps), chunk_size):
            chunk = (array[start : start + chunk_size] for array in (observations, conditionings, steps, memory))
            action_chunks.append(super().compute_step(*chunk)[0])
        return np.concatenate(action_chunks), memory
