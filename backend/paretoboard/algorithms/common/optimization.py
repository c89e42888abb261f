"""Shared by the neural learners: model construction, warm-up, tensor conversion, Adam and Polyak averaging."""

import copy
from typing import Any, Generic, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from paretoboard.algorithms.common.context import LearnerContext
from paretoboard.algorithms.common.preferences import WeightSampler, estimate_objective_scale
from paretoboard.algorithms.common.returns import LEARNING_RATE_DECAY, anneal_learning_rate
from paretoboard.algorithms.common.rollouts import (
    EPISODE_CUTOFF,
    Rollout,
    RolloutCollector,
    choose_num_envs,
    make_action_noise,
)
from paretoboard.algorithms.common.step_rate import estimate_step_rate
from paretoboard.algorithms.common.training_state import State
from paretoboard.algorithms.settings import NetworkSettings
from paretoboard.errors import ParetoboardError
from paretoboard.policies.neural import Model, NeuralAgent, load_parameters

M = TypeVar("M", bound=Model)
MAX_WARMUP_STEPS = 2_048  # of random actions, to estimate observation statistics and reward scales
ADAM_OPTIONS: dict = {
    "beta1": 0.9,
    "beta2": 0.99,
    "eps": 1e-6,
    "weight_decay": 0,
    "amsgrad": False,
    "maximize": False,
    "fused": True,
}


def build_model(model_class: type[M], context: LearnerContext, settings: NetworkSettings, **options: Any) -> M:
    """The model to train: the training state's, else the checkpoint's, else a new one."""
    if settings.device == "cuda" and not torch.cuda.is_available():
        raise ParetoboardError("the device is set to cuda, but this worker's torch sees no GPU")
    torch.manual_seed(context.rng.integers(2**63))
    task = context.task
    model = model_class(task.observations, task.actions, context.objective_count, settings.hidden_layers, **options)
    state_name = model_class.__name__  # `auto` may select a different learner from the one that saved the state
    if state_name not in context.state.saved or not context.state.saved[state_name]["features.count"]:
        context.state.saved.clear()
        if isinstance(context.initial_agent, NeuralAgent):
            load_parameters(model, context.initial_agent)
    context.state.track(**{state_name: ModuleState(model)})
    if context.config.max_steps is None:  # batch sizes follow from the steps that the time budget allows
        context.budget.set_step_rate(estimate_step_rate(context))
    return model.to(settings.device)


def to_array(values: Tensor) -> np.ndarray:
    return values.detach().cpu().numpy()


class ModuleState:
    """Makes a module `Stateful`."""

    def __init__(self, module: nn.Module) -> None:
        self._module = module

    def get_state(self, max_bytes: int) -> State:
        return {name: to_array(values) for name, values in self._module.state_dict().items()}

    def set_state(self, state: State) -> None:
        self._module.load_state_dict({name: torch.tensor(array) for name, array in state.items()})


def collect_warmup_rollout(model: Model, collector: RolloutCollector, correlated_noise: float = 0.5) -> Rollout | None:
    """Collects a random rollout, which sets a new model's normalisation. One step if the state was restored."""
    context = collector.context
    noise = make_action_noise(context, collector.num_envs, correlated_noise)
    warmup_steps = min(MAX_WARMUP_STEPS, context.budget.expected_steps // 10)
    rollout_length = 1 if context.state.saved else max(1, warmup_steps // collector.num_envs)
    discrete = context.task.actions.discrete
    rollout = collector.collect(
        rollout_length, lambda _, __, steps: noise(steps).argmax(1) if discrete else noise(steps) / 2
    )
    if rollout is not None and model.is_new:
        model.scale.copy_(torch.from_numpy(estimate_objective_scale(rollout, context.task.gamma)))
        model.features.update_statistics(flatten_observations(model, rollout))
    return rollout


def collect_conditioned_warmup(
    model: Model,
    context: LearnerContext,
    settings: NetworkSettings,
    cutoff: float = EPISODE_CUTOFF,
    correlated_noise: float = 0.5,
) -> tuple[WeightSampler, RolloutCollector, Rollout | None]:
    """`collect_warmup_rollout` for a weight-conditioned model. The weight sampler gets the estimated scale."""
    weight_sampler = WeightSampler(context, np.ones(model.objective_count))
    collector = RolloutCollector(
        context, choose_num_envs(context, settings.environments), weight_sampler.sample_weights, cutoff=cutoff
    )
    rollout = collect_warmup_rollout(model, collector, correlated_noise)
    weight_sampler.scale = model.scale.cpu().numpy()
    return weight_sampler, collector, rollout


def to_tensor(model: Model, array: np.ndarray) -> Tensor:
    return torch.as_tensor(array, dtype=torch.float32 if array.dtype.kind == "f" else None, device=model.scale.device)


def to_flat_tensor(model: Model, array: np.ndarray) -> Tensor:
    """Converts (time, num_envs, ...) to a tensor of (time * num_envs, ...)."""
    return to_tensor(model, array).flatten(0, 1)


def to_observation_tensor(model: Model, observations: np.ndarray) -> Tensor:
    """Keeps float64 rows as they are: `Features` centres them before it converts them to float32."""
    return torch.as_tensor(observations, dtype=model.features.mean.dtype, device=model.scale.device)


def flatten_observations(model: Model, rollout: Rollout) -> Tensor:
    return to_observation_tensor(model, rollout.observations).flatten(0, 1)


def flatten_parameters(model: nn.Module) -> Tensor:
    """Makes all parameters views of one flat tensor, since per-call overhead dominates for small layers."""
    vector = torch.nn.utils.parameters_to_vector(model.parameters()).detach()
    torch.nn.utils.vector_to_parameters(vector, model.parameters())
    return vector


class PolyakAverage(Generic[M]):
    """An exponential moving average of a model's parameters: a target network, or the evaluated policy."""

    def __init__(self, model: M, optimizer: "Optimizer", rate: float) -> None:
        self.model = copy.deepcopy(model).requires_grad_(False)
        self._buffers = list(zip(self.model.buffers(), model.buffers(), strict=True))
        self._vector = flatten_parameters(self.model)
        self._source_vector = optimizer.vector
        self._rate = rate

    def update(self) -> None:
        self._vector.lerp_(self._source_vector, self._rate)

    def get_synced_model(self) -> M:
        """The average, with the trained model's running statistics."""
        for buffer, source_buffer in self._buffers:
            buffer.copy_(source_buffer)
        return self.model

    def get_state(self, max_bytes: int) -> State:
        return {"parameters": to_array(self._vector)}

    def set_state(self, state: State) -> None:
        self._vector.copy_(torch.tensor(state["parameters"]))


class Optimizer:
    """Adam with gradient clipping and linear learning-rate annealing."""

    def __init__(
        self, model: nn.Module, learning_rate: float, decay: float = LEARNING_RATE_DECAY, max_norm: float = 1.0
    ) -> None:
        self._decay, self._max_norm = decay, max_norm
        self.learning_rate = learning_rate
        self._parameters = list(model.parameters())
        self.vector = flatten_parameters(model)
        self._current_learning_rate = learning_rate
        self._adam_state: tuple = (
            [torch.zeros_like(self.vector)],
            [torch.zeros_like(self.vector)],
            [],
            [self.vector.new_zeros(())],
        )

    def anneal_learning_rate(self, progress: float) -> None:
        self._current_learning_rate = anneal_learning_rate(self.learning_rate, progress, self._decay)

    def _get_moments(self) -> dict[str, Tensor]:
        (first_moment,), (second_moment,), _, (step,) = self._adam_state
        return {"first_moment": first_moment, "second_moment": second_moment, "step": step}

    def get_state(self, max_bytes: int) -> State:
        return {name: to_array(values) for name, values in self._get_moments().items()}

    def set_state(self, state: State) -> None:
        for name, values in self._get_moments().items():
            values.copy_(torch.tensor(state[name]))

    def share_memory(self) -> None:
        """Lets other processes take steps on these same parameters and moments."""
        for tensors in ([self.vector], *self._adam_state):
            for tensor in tensors:
                tensor.share_memory_()

    def step(self, loss: Tensor, model_copy: nn.Module | None = None) -> None:
        """Takes one Adam step on `loss`. Pass `model_copy` if `loss` was computed with a copy of the model."""
        gradients = torch.autograd.grad(
            loss, list(model_copy.parameters()) if model_copy else self._parameters, materialize_grads=True
        )
        gradient = torch.cat([tensor.reshape(-1) for tensor in gradients])
        norm = float(gradient.norm())
        if not np.isfinite(norm):
            raise ParetoboardError("training diverged: the gradient is NaN or infinite; try a lower learning_rate")
        gradient *= self._max_norm / max(norm, self._max_norm)
        # Functional Adam, since the class imports torch's compiler: over a second and 100 MB for each job.
        adam([self.vector], [gradient], *self._adam_state, lr=self._current_learning_rate, **ADAM_OPTIONS)
