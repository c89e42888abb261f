"""Shared by the policy-gradient learners: action sampling, log-probabilities, entropy and GAE."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from paretoboard.algorithms.common.optimization import (
    flatten_observations,
    to_flat_tensor,
    to_observation_tensor,
    to_tensor,
)
from paretoboard.algorithms.common.returns import compute_gae
from paretoboard.algorithms.common.rollouts import Act, Rollout
from paretoboard.policies.neural import Actor, ActorCritic

CONTINUOUS_ENTROPY_SCALE = 0.03  # a Gaussian's entropy is unbounded, and sums over action dimensions


class PolicyInputs(NamedTuple):
    features: Tensor
    conditioning: Tensor
    raw_actions: Tensor


def make_action_sampler(model: Actor, noise: Callable[[np.ndarray], np.ndarray]) -> Act:
    @torch.inference_mode()
    def act(observations: np.ndarray, conditionings: np.ndarray, steps: np.ndarray) -> np.ndarray:
        conditioning = model.encode_conditioning(to_tensor(model, conditionings), to_tensor(model, steps))
        mean = model.actor(model.features(to_observation_tensor(model, observations)), conditioning).cpu().numpy()
        if model.actions.discrete:
            return (mean + noise(steps)).argmax(axis=1)
        return mean + model.compute_action_std(conditioning).cpu().numpy() * noise(steps)

    return act


@torch.no_grad()
def build_inputs(model: Actor, rollout: Rollout) -> PolicyInputs:
    conditioning = model.encode_conditioning(
        to_flat_tensor(model, rollout.conditionings), to_flat_tensor(model, rollout.steps)
    )
    return PolicyInputs(
        model.features(flatten_observations(model, rollout)), conditioning, to_flat_tensor(model, rollout.raw_actions)
    )


def compute_log_probs_and_entropy(
    model: Actor, features: Tensor, conditioning: Tensor, raw_actions: Tensor
) -> tuple[Tensor, Tensor]:
    """Returns the log-probabilities of `raw_actions`, (batch,), and the mean entropy, both up to a constant."""
    mean = model.actor(features, conditioning)
    if model.actions.discrete:
        log_probs = mean.log_softmax(1)
        return log_probs.gather(1, raw_actions[:, None])[:, 0], -(log_probs.exp() * log_probs).sum() / len(log_probs)
    std = model.compute_action_std(conditioning)
    log_std_sum = std.log().sum(1)
    return -0.5 * ((raw_actions - mean) / std).square().sum(1) - log_std_sum, log_std_sum.mean()


def compute_entropy_coefficient(model: Actor, coefficient: float, scale: float) -> float:
    return coefficient * scale * (1 if model.actions.discrete else CONTINUOUS_ENTROPY_SCALE)


def compute_score_function_loss(log_probabilities: Tensor, action_returns: Tensor) -> Tensor:
    """The score-function loss (Williams 1992), normalised by the root mean square of `action_returns`."""
    return -(log_probabilities * action_returns).mean() / (action_returns.square().mean().sqrt() + 1e-8)


@torch.no_grad()
def estimate_advantages_and_values(
    model: ActorCritic, rollout: Rollout, inputs: PolicyInputs, gamma: float, gae_lambda: float
) -> tuple[Tensor, Tensor]:
    """Returns (GAE advantages, state values), each (time * num_envs, objectives), in the model's units."""
    values = model.compute_values(inputs.features, inputs.conditioning).cpu().numpy().reshape(rollout.rewards.shape)
    next_values = np.roll(values, -1, axis=0)
    is_boundary = rollout.done.copy()  # steps whose successor is not the rollout's next row
    is_boundary[-1] = True
    next_features = model.features(to_observation_tensor(model, rollout.next_observations[is_boundary]))
    next_values[is_boundary] = (
        model.compute_values(next_features, inputs.conditioning[to_tensor(model, is_boundary.ravel())]).cpu().numpy()
    )
    rewards = rollout.rewards / model.scale.cpu().numpy()
    advantages = compute_gae(rewards, values, next_values, rollout.terminated, rollout.done, gamma, gae_lambda)
    return to_flat_tensor(model, advantages), to_flat_tensor(model, values)
