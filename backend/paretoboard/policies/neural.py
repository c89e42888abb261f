"""Agents that act through a network.

Each has a torch `Model` that its learner trains, and whose `compute_step` is the policy. The names of submodules and
persistent buffers are checkpoint keys, and the constructor parameters after `actions` are keys of the stored `config`.
"""

from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn

from paretoboard.environments.spaces import ActionCodec, ObservationCodec
from paretoboard.errors import InputError
from paretoboard.policies.agent import Agent
from paretoboard.policies.networks import ConditionedNetwork, ObservationNormalizer

torch.set_num_threads(1)  # the networks are too small for intra-op parallelism, and other jobs use the other cores


class Model(nn.Module):
    scale: Tensor  # (objectives,): the network's rewards and values are divided by this
    memory_size = 0

    def __init__(
        self, observations: ObservationCodec, actions: ActionCodec, objectives: int, hidden: list[int]
    ) -> None:
        super().__init__()
        self.observations, self.actions = observations, actions
        self.objective_count = objectives
        self.hidden_sizes = hidden
        self.options: dict[str, Any] = {}  # further constructor arguments, stored in the checkpoint's `config`
        self.features = ObservationNormalizer(observations)
        self.register_buffer("scale", torch.ones(objectives))

    @property
    def is_new(self) -> bool:
        """Whether the observation statistics, and therefore `scale`, are still uninitialised."""
        return not self.features.count

    @staticmethod
    def count_min_parameters(hidden: list[int]) -> int:
        """Returns a lower bound on the parameter count, for any task."""
        return sum(input_size * output_size for input_size, output_size in pairwise(hidden))

    def make_network(self, conditioning_size: int, output_size: int, noisy: bool = False) -> ConditionedNetwork:
        return ConditionedNetwork(
            self.features.size, self.observations.channels, conditioning_size, self.hidden_sizes, output_size, noisy
        )

    def rescale_weights(self, weights: Tensor) -> Tensor:
        """Returns the weights that rank scaled returns as `weights` rank raw ones."""
        scaled = weights * self.scale
        return scaled / scaled.sum(-1, keepdim=True)

    def encode_weights(self, rescaled_weights: Tensor) -> Tensor:
        """Returns the FiLM conditioning for rescaled weights: mean 0, standard deviation about 1."""
        return (rescaled_weights * self.objective_count - 1) * 1.5

    def get_action_mode(self, logits_or_means: Tensor) -> Tensor:
        return logits_or_means.argmax(-1) if self.actions.discrete else logits_or_means

    def select_greedy_actions(self, observations: Tensor, conditionings: Tensor, steps: Tensor) -> Tensor:
        raise NotImplementedError

    def compute_step(
        self, observations: Tensor, conditionings: Tensor, steps: Tensor, memory: Tensor
    ) -> tuple[Tensor, Tensor]:
        return self.select_greedy_actions(observations, conditionings, steps), memory


class Actor(Model):
    """A categorical policy, or a diagonal Gaussian policy for continuous actions."""

    max_log_std = 0.5  # matters only in training: a saved policy takes the mean action
    step_feature_count: ClassVar[int] = 0  # FiLM inputs in addition to one per objective

    def __init__(
        self, observations: ObservationCodec, actions: ActionCodec, objectives: int, hidden: list[int]
    ) -> None:
        super().__init__(observations, actions, objectives, hidden)
        self.actor = self.make_network(objectives + self.step_feature_count, actions.size)
        self.log_std = nn.Linear(objectives + self.step_feature_count, actions.size)  # per conditioning
        nn.init.zeros_(self.log_std.weight)
        nn.init.constant_(self.log_std.bias, -0.5)

    def compute_action_std(self, film_input: Tensor) -> Tensor:
        return self.log_std(film_input).clamp(-4, self.max_log_std).exp()

    def encode_conditioning(self, conditionings: Tensor, steps: Tensor) -> Tensor:
        return self.encode_weights(self.rescale_weights(conditionings))

    def select_greedy_actions(self, observations: Tensor, conditionings: Tensor, steps: Tensor) -> Tensor:
        film_input = self.encode_conditioning(conditionings, steps)
        return self.get_action_mode(self.actor(self.features(observations), film_input))


class ReturnAwareActor(Actor):
    """Conditioned on the accrued return, which a non-linear utility (ESR) needs, and on the step index."""

    step_feature_count = 1

    def encode_conditioning(self, conditionings: Tensor, steps: Tensor) -> Tensor:
        return append_step_feature(3 * conditionings / self.scale, steps)


class ActorCritic(Actor):
    """An actor, and a critic with one value per objective."""

    value_mean: Tensor
    value_spread: Tensor  # PopArt's standard deviation

    def __init__(
        self, observations: ObservationCodec, actions: ActionCodec, objectives: int, hidden: list[int]
    ) -> None:
        super().__init__(observations, actions, objectives, hidden)
        self.critic = self.make_network(objectives, objectives)
        self.register_buffer("value_mean", torch.zeros(objectives))
        self.register_buffer("value_spread", torch.full((objectives,), 0.3))

    def compute_values(self, features: Tensor, film_input: Tensor) -> Tensor:
        return torch.addcmul(self.value_mean, self.critic(features, film_input), self.value_spread)

    @torch.no_grad()
    def update_value_normalization(self, targets: Tensor, rate: float = 0.1) -> None:
        """Keeps the critic's outputs standardised without changing its values (PopArt; van Hasselt et al. 2016)."""
        mean = self.value_mean.lerp(targets.mean(0), rate)
        std = self.value_spread.square().lerp((targets - mean).square().mean(0), rate).sqrt().clamp(min=0.01)
        head = self.critic.head
        head.weight *= (self.value_spread / std)[:, None]
        head.bias.copy_((head.bias * self.value_spread + self.value_mean - mean) / std)
        self.value_mean.copy_(mean)
        self.value_spread.copy_(std)


class VectorQ(Model):
    """Vector Q-values, (batch, actions, objectives); or with one objective, quantiles of the return (QR-DQN)."""

    def __init__(
        self,
        observations: ObservationCodec,
        actions: ActionCodec,
        objectives: int,
        hidden: list[int],
        dueling: bool = True,
        noisy: bool = False,
        quantiles: int = 1,
    ) -> None:
        super().__init__(observations, actions, objectives, hidden)
        self.options = {"dueling": dueling, "noisy": noisy, "quantiles": quantiles}
        self.dueling = dueling
        self.quantile_count = quantiles
        self.q = self.make_network(objectives, (actions.size + dueling) * objectives * quantiles, noisy)

    def forward(self, features: Tensor, rescaled_weights: Tensor) -> Tensor:
        outputs = self.q(features, self.encode_weights(rescaled_weights)).view(
            -1, self.actions.size + self.dueling, self.objective_count * self.quantile_count
        )
        return combine_dueling_heads(outputs) if self.dueling else outputs

    def compute_utility_weights(self, rescaled_weights: Tensor) -> Tensor:
        """Returns the weights that scalarise the last axis of `forward`: over objectives, or the mean of quantiles."""
        if self.quantile_count == 1:
            return rescaled_weights
        return rescaled_weights.expand(-1, self.quantile_count) / self.quantile_count

    def select_greedy_actions(self, observations: Tensor, conditionings: Tensor, steps: Tensor) -> Tensor:
        rescaled_weights = self.rescale_weights(conditionings)
        q_values = self(self.features(observations), rescaled_weights)
        return (q_values * self.compute_utility_weights(rescaled_weights)[:, None]).sum(-1).argmax(-1)


def combine_dueling_heads(outputs: Tensor) -> Tensor:
    """The first row is the state's value, the others are advantages about their mean (Wang et al. 2016)."""
    return outputs[:, 1:] + (outputs[:, :1] - outputs[:, 1:].mean(1, keepdim=True))


def append_step_feature(command: Tensor, steps: Tensor) -> Tensor:
    return torch.cat([command, steps.to(command.dtype).log1p()[:, None] - 2], dim=1)


class ReturnConditioned(Model):
    """Logits or continuous actions, conditioned on the desired return of the full episode and on the step index."""

    centre: Tensor  # (objectives,): the mean that is subtracted from desired returns

    def __init__(
        self, observations: ObservationCodec, actions: ActionCodec, objectives: int, hidden: list[int]
    ) -> None:
        super().__init__(observations, actions, objectives, hidden)
        self.actor = self.make_network(objectives + 1, actions.size)
        self.register_buffer("centre", torch.zeros(objectives))

    def forward(self, observations: Tensor, desired_returns: Tensor, steps: Tensor) -> Tensor:
        film_input = append_step_feature((desired_returns - self.centre) / self.scale, steps)
        return self.actor(self.features(observations), film_input)

    def select_greedy_actions(self, observations: Tensor, conditionings: Tensor, steps: Tensor) -> Tensor:
        return self.get_action_mode(self(observations, conditionings, steps))


class NeuralAgent(Agent):
    model_class: ClassVar[type[Model]]

    @classmethod
    def from_model(cls, model: Model, **extra_config: Any) -> Self:
        """Copies the current parameters of `model` to the CPU."""
        arrays = {name: tensor.detach().cpu().numpy().copy() for name, tensor in model.state_dict().items()}
        config = {"objectives": model.objective_count, "hidden": model.hidden_sizes, **model.options, **extra_config}
        return cls(model.observations, model.actions, config, arrays)

    @cached_property
    def model(self) -> Model:
        if self.model_class.count_min_parameters(self.config["hidden"]) > sum(
            array.size for array in self.arrays.values()
        ):
            raise InputError("file", "its layers are larger than its arrays")  # checked before they are allocated
        with torch.random.fork_rng(devices=[]):  # initialisation must not advance a learner's RNG
            arguments = {name: value for name, value in self.config.items() if name != "gamma"}
            model = self.model_class(self.observations, self.actions, **arguments)
        load_parameters(model, self)
        # In float32, batches and single rows round differently, so the evaluated and the served policy would differ.
        return model.double().eval()

    @property
    def memory_size(self) -> int:
        return self.model.memory_size

    def compute_raw_actions(self, observations: np.ndarray, conditionings: np.ndarray, steps: np.ndarray) -> np.ndarray:
        return self.compute_step(observations, conditionings, steps, np.zeros((len(steps), self.memory_size)))[0]

    def compute_step(
        self, observations: np.ndarray, conditionings: np.ndarray, steps: np.ndarray, memory: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        model = self.model
        if model.objective_count == 1:  # a baseline's conditioning only records the weights that it was trained for
            conditionings = np.ones((len(observations), 1))
        observations = observations.astype(self.observations.dtype, copy=False).astype(float)
        with torch.inference_mode():
            tensors = map(torch.from_numpy, (observations, conditionings, steps, memory))
            raw_actions, next_memory = model.compute_step(*tensors)
        return raw_actions.numpy(), next_memory.numpy()


def load_parameters(model: Model, agent: Agent) -> None:
    model.load_state_dict({name: torch.tensor(array) for name, array in agent.arrays.items()})


class WeightedAgent(NeuralAgent):
    @property
    def takes_weights(self) -> bool:
        return self.config["objectives"] > 1


class ActorAgent(WeightedAgent):
    kind = "actor"
    model_class = ActorCritic


class PlainActorAgent(NeuralAgent):
    kind = "plain-actor"
    model_class = Actor


class QAgent(WeightedAgent):
    kind = "q"
    model_class = VectorQ


class ReturnAwareAgent(NeuralAgent):
    kind = "return-aware"
    model_class = ReturnAwareActor
    reads_return = True


class ReturnConditionedAgent(NeuralAgent):
    kind = "return-conditioned"
    model_class = ReturnConditioned
