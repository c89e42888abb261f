"""Dreamer (Hafner et al. 2023) with vector rewards.

The world model is independent of the weights. A weight-conditioned actor and vector critic learn in imagined rollouts.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from paretoboard.algorithms.common.context import LearnerContext, Snapshot
from paretoboard.algorithms.common.optimization import (
    Optimizer,
    build_model,
    to_array,
    to_observation_tensor,
    to_tensor,
)
from paretoboard.algorithms.common.policy_gradient import compute_entropy_coefficient, compute_log_probs_and_entropy
from paretoboard.algorithms.common.returns import cap_training_gamma
from paretoboard.algorithms.common.training_state import State
from paretoboard.algorithms.common.world_models import SequenceBatch, WorldModelTrainer, compute_outcome_losses
from paretoboard.algorithms.settings import DreamerSettings
from paretoboard.policies.dreamer import Dreamer, DreamerAgent
from paretoboard.policies.world_model import NOVELTY_SCALE

FREE_NATS = 1.0
# KL balancing: the prior moves towards the posterior more than the reverse.
DYNAMICS_COEFFICIENT = 1.0
REPRESENTATION_COEFFICIENT = 0.1
IMAGINATION_BATCH_SIZE = 128  # rollouts per update
RETURN_LAMBDA = 0.9
BEHAVIOUR_LEARNING_RATE_FACTOR = 2  # relative to the world model's: imagined data is never reused


class ValueBounds:
    """The range of values that the observed rewards allow. Without clamping to it, the bootstrapped critic diverges."""

    def __init__(self, model: Dreamer, gamma: float) -> None:
        self.gamma = gamma
        self._scale = model.scale
        self._min_rewards, self._max_rewards = model.scale.new_zeros(2, model.objective_count + 1)  # augmented
        self._max_rewards[-1] = 1 / NOVELTY_SCALE

    def update_bounds(self, rewards: Tensor) -> None:
        min_rewards, max_rewards = (rewards / self._scale).aminmax(dim=0)
        self._min_rewards[:-1].clamp_(max=min_rewards)
        self._max_rewards[:-1].clamp_(min=max_rewards)

    def get_state(self, max_bytes: int) -> State:
        return {"min": to_array(self._min_rewards), "max": to_array(self._max_rewards)}

    def set_state(self, state: State) -> None:
        self._min_rewards.copy_(torch.tensor(state["min"]))
        self._max_rewards.copy_(torch.tensor(state["max"]))

    def clamp_values(self, values: Tensor) -> Tensor:
        return values.clamp(self._min_rewards / (1 - self.gamma), self._max_rewards / (1 - self.gamma))


def learn(context: LearnerContext, settings: DreamerSettings) -> Iterator[Snapshot]:
    model = build_model(Dreamer, context, settings)
    world, behaviour = model.world, model.behaviour
    trainer = WorldModelTrainer(model, context, settings)
    world_optimizer = Optimizer(world, settings.learning_rate)
    behaviour_optimizer = Optimizer(behaviour, BEHAVIOUR_LEARNING_RATE_FACTOR * settings.learning_rate)
    bounds = ValueBounds(model, cap_training_gamma(context.task.gamma))
    context.state.track(world_optimizer=world_optimizer, behaviour_optimizer=behaviour_optimizer, value_bounds=bounds)
    memory = to_tensor(model, np.zeros((trainer.collector.num_envs, model.memory_size)))

    def select_actions(observations: np.ndarray, augmented_weights: Tensor, steps: np.ndarray) -> np.ndarray:
        nonlocal memory
        memory = memory * to_tensor(model, steps > 0)[:, None]
        features = model.features(to_observation_tensor(model, observations))
        latent = world.sample_latent(world.compute_posterior(memory, features))
        noise = trainer.action_noise(steps)
        if model.actions.discrete:
            noise = noise + trainer.compute_untried_bonus(observations)
        states = torch.cat([memory, latent], dim=1)
        raw_actions = _sample_actions(model, states, model.encode_weights(augmented_weights), to_tensor(model, noise))
        memory = world.update_memory(memory, latent, model.encode_actions(raw_actions))
        return raw_actions.cpu().numpy()

    def update_model(batch: SequenceBatch) -> None:
        world_optimizer.anneal_learning_rate(trainer.annealing_progress)
        behaviour_optimizer.anneal_learning_rate(trainer.annealing_progress)
        world_loss, states = compute_world_model_loss(model, batch)
        world_optimizer.step(world_loss)
        bounds.update_bounds(batch.rewards[batch.valid_mask])
        valid_states = states[:-1][batch.valid_mask].detach()
        start_states = valid_states[torch.randint(len(valid_states), (IMAGINATION_BATCH_SIZE,))]
        weights = trainer.sample_augmented_weights(IMAGINATION_BATCH_SIZE)
        entropy_coefficient = compute_entropy_coefficient(behaviour, settings.entropy, 1 - 0.8 * trainer.progress)
        behaviour_optimizer.step(
            _compute_behaviour_loss(model, start_states, weights, settings.horizon, bounds, entropy_coefficient)
        )

    yield from trainer.run_training(select_actions, update_model, lambda: DreamerAgent.from_model(model))


def compute_world_model_loss(model: Dreamer, batch: SequenceBatch) -> tuple[Tensor, Tensor]:
    """Returns the loss, and the posterior state at each observation, (time + 1, sequences, state_size)."""
    world, valid_mask = model.world, batch.valid_mask
    features = model.features(batch.observations.flatten(0, 1)).unflatten(0, batch.observations.shape[:2])
    memory = features.new_zeros(features.shape[1], model.memory_size)
    filtered_steps = []
    for step_features, encoded_actions in zip(features, [*model.encode_actions(batch.raw_actions), None], strict=True):
        posterior = world.compute_posterior(memory, step_features)
        latent = world.sample_latent(posterior)
        filtered_steps.append((memory, latent, posterior))
        if encoded_actions is not None:
            memory = world.update_memory(memory, latent, encoded_actions)
    memories, latents, posteriors = map(torch.stack, zip(*filtered_steps, strict=True))
    states = torch.cat([memories, latents], dim=-1)

    reward_outputs, continue_logits, novelty_logits = world.predict_outcomes(states)
    outcome_losses = compute_outcome_losses(model, reward_outputs[1:], continue_logits[1:], novelty_logits[:-1], batch)
    outcome_loss = outcome_losses[valid_mask].mean()
    observed_mask = torch.cat([valid_mask[:1], valid_mask])
    reconstruction_loss = (world.decoder(states[observed_mask]) - features[observed_mask]).square().sum(-1).mean()
    posteriors = posteriors[1:][valid_mask]
    priors = world.compute_prior(memories[1:][valid_mask])
    dynamics_loss = DYNAMICS_COEFFICIENT * compute_kl_divergence(posteriors.detach(), priors)
    representation_loss = REPRESENTATION_COEFFICIENT * compute_kl_divergence(posteriors, priors.detach())
    return outcome_loss + reconstruction_loss + (dynamics_loss + representation_loss), states


def compute_kl_divergence(posteriors: Tensor, priors: Tensor) -> Tensor:
    """Returns the batch mean, with free bits. Both arguments are probabilities, (batch, variables, classes)."""
    return (posteriors * (posteriors / priors).log()).sum((1, 2)).clamp(min=FREE_NATS).mean()


def _sample_actions(model: Dreamer, states: Tensor, film_input: Tensor, noise: Tensor) -> Tensor:
    """`noise` is Gumbel for discrete actions, and standard normal for continuous ones."""
    logits_or_means = model.behaviour.actor(states, film_input)
    if model.actions.discrete:
        return (logits_or_means + noise).argmax(1)
    return logits_or_means + model.behaviour.compute_action_std(film_input) * noise


@torch.no_grad()
def imagine_rollouts(model: Dreamer, start_states: Tensor, film_input: Tensor, horizon: int) -> tuple[Tensor, Tensor]:
    """Runs the actor in the prior. Returns `horizon` + 1 states and `horizon` raw actions, with time first."""
    world = model.world
    states = [start_states]
    raw_actions = []
    noises = start_states.new_empty(horizon, len(start_states), model.actions.size)
    memory, latent = start_states[:, : model.memory_size], start_states[:, model.memory_size :]
    for noise in -noises.exponential_().log() if model.actions.discrete else noises.normal_():
        raw_actions.append(_sample_actions(model, states[-1], film_input, noise))
        memory = world.update_memory(memory, latent, model.encode_actions(raw_actions[-1]))
        latent = world.sample_latent(world.compute_prior(memory))
        states.append(torch.cat([memory, latent], dim=1))
    return torch.stack(states), torch.stack(raw_actions)


def compute_lambda_returns(rewards: Tensor, discounts: Tensor, next_values: Tensor, return_lambda: float) -> Tensor:
    """TD(lambda) returns, with time as the first axis. `discounts` include the probability of continuing."""
    returns = [next_values[-1]]
    for time in reversed(range(len(rewards))):
        returns.append(rewards[time] + discounts[time] * next_values[time].lerp(returns[-1], return_lambda))
    return torch.stack(returns[:0:-1])


def _compute_behaviour_loss(
    model: Dreamer,
    start_states: Tensor,
    augmented_weights: Tensor,
    horizon: int,
    bounds: ValueBounds,
    entropy_coefficient: float,
) -> Tensor:
    """The critic's squared error and the actor's REINFORCE loss, on imagined rollouts from `start_states`."""
    behaviour = model.behaviour
    film_input = model.encode_weights(augmented_weights)
    states, raw_actions = imagine_rollouts(model, start_states, film_input, horizon)
    with torch.no_grad():
        reward_outputs, continue_logits, novelty_logits = model.world.predict_outcomes(states)
        rewards = model.decode_augmented_rewards(reward_outputs[1:], novelty_logits[:-1], raw_actions)
        continues = continue_logits[1:].sigmoid()
        values = behaviour.compute_values(states.flatten(0, 1), film_input.repeat(horizon + 1, 1))
        values = bounds.clamp_values(values.unflatten(0, states.shape[:2]))
        returns = compute_lambda_returns(rewards, bounds.gamma * continues, values[1:], RETURN_LAMBDA)
        # Each rollout is cut at a sampled termination, instead of weighting its steps by their survival probability.
        survival_probabilities = torch.cat([torch.ones_like(continues[:1]), continues[:-1].cumprod(0)])
        valid_mask = (torch.rand_like(continues[0]) < survival_probabilities)[..., 0]
        weights = augmented_weights.expand(horizon, -1, -1)[valid_mask]
        film_input = film_input.expand(horizon, -1, -1)[valid_mask]
        vector_advantages = (returns - values[:-1])[valid_mask]
        returns = returns[valid_mask]
        behaviour.update_value_normalization(returns, rate=0.02)
        variance = vector_advantages.square().mean(0)
        advantage_std = (weights**2 @ (variance + 0.01 * variance.mean()) + 1e-12).sqrt()
        advantages = (vector_advantages * weights).sum(1) / advantage_std
    states = states[:-1][valid_mask]
    log_probs, entropy = compute_log_probs_and_entropy(behaviour, states, film_input, raw_actions[valid_mask])
    value_targets = (returns - behaviour.value_mean) / behaviour.value_spread
    value_loss = (behaviour.critic(states, film_input) - value_targets).square().mean()
    return value_loss - (log_probs * advantages).mean() - entropy_coefficient * entropy
