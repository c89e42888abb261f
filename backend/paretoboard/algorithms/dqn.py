"""Deep Q-learning with Rainbow's parts (Hessel et al. 2018).

With all weights it is one vector Q-network that takes them as input (Källström and Heintz 2019). A baseline is the
case of one objective.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from paretoboard.algorithms.common.context import LearnerContext, Snapshot
from paretoboard.algorithms.common.optimization import (
    Optimizer,
    PolyakAverage,
    build_model,
    collect_conditioned_warmup,
    flatten_observations,
    to_observation_tensor,
    to_tensor,
)
from paretoboard.algorithms.common.replay import NStepReplayBuffer
from paretoboard.algorithms.common.returns import cap_training_gamma
from paretoboard.algorithms.common.reward_statistics import RewardStatistics
from paretoboard.algorithms.common.rollouts import Rollout, make_action_noise
from paretoboard.algorithms.common.schedules import ExplorationConfig, resolve_exploration
from paretoboard.algorithms.settings import DQNSettings, SingleDQNSettings
from paretoboard.policies.neural import QAgent, VectorQ

ROLLOUT_STEPS = 512
VECTOR_LOSS_COEFFICIENT = 0.15
QUANTILE_COUNT = 16
QUANTILE_HUBER_DELTA = 0.02  # in scaled units; a large delta would estimate expectiles


def _choose_exploration(context: LearnerContext, settings: DQNSettings, warmup: Rollout | None) -> ExplorationConfig:
    """Resolved once, from the warm-up rollout, since `reward_scale` sets the network's units."""
    reward_statistics = RewardStatistics(settings.reward_regime)
    context.state.track(reward_statistics=reward_statistics)
    if warmup is not None:
        if not context.state.saved:
            reward_statistics.update(warmup)
        reward_statistics.report_regime(context)
    return resolve_exploration(settings, reward_statistics.is_dense)


def learn(context: LearnerContext, settings: DQNSettings) -> Iterator[Snapshot]:
    quantiles = QUANTILE_COUNT if isinstance(settings, SingleDQNSettings) and settings.distributional else 1
    model = build_model(VectorQ, context, settings, dueling=settings.dueling, noisy=settings.noisy, quantiles=quantiles)
    is_new = model.is_new
    weight_sampler, collector, rollout = collect_conditioned_warmup(
        model, context, settings, settings.episode_cutoff, settings.correlated_noise
    )
    exploration = _choose_exploration(context, settings, rollout)
    if is_new:
        model.scale /= exploration.reward_scale
    gamma = cap_training_gamma(context.task.gamma, settings.max_training_gamma)
    noise = make_action_noise(context, collector.num_envs, exploration.correlated_noise)
    observation_space = model.observations
    replay = NStepReplayBuffer(
        settings.replay_size,
        observation_space.size,
        model.objective_count,
        gamma,
        settings.n_step,
        observation_space.dtype,
        settings.stratified_replay,
    )
    optimizer = Optimizer(model, settings.learning_rate, settings.learning_rate_decay, settings.max_gradient_norm)
    target = PolyakAverage(model, optimizer, settings.target_rate)
    target.model.eval()  # disables the noisy layers' noise
    context.state.track(optimizer=optimizer, target=target, replay=replay)
    rollout_length = max(
        1, 2 * settings.n_step - 2, min(ROLLOUT_STEPS, context.budget.expected_steps // 50) // collector.num_envs
    )
    epsilon = 1.0
    pending_updates = 0.0

    @torch.inference_mode()
    def act(observations: np.ndarray, weights: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """Epsilon-greedy on correlated noise, which repeats random actions (Dabney et al. 2021)."""
        gumbel_noise = noise(steps)
        greedy_actions = (
            model.select_greedy_actions(
                to_observation_tensor(model, observations), to_tensor(model, weights), to_tensor(model, steps)
            )
            .cpu()
            .numpy()
        )
        uniform = np.exp(-np.exp(-gumbel_noise.max(axis=1)) * gumbel_noise.shape[1])  # the Gumbel CDF of the maximum
        return np.where(uniform < epsilon, gumbel_noise.argmax(axis=1), greedy_actions)

    def update_network(progress: float) -> None:
        indices = replay.sample_indices(settings.batch_size, context.rng)
        batch = replay.get_transitions(indices)
        actions, rewards, discounts = (
            to_tensor(model, field) for field in (batch.actions, batch.rewards, batch.discounts)
        )
        observations = to_observation_tensor(model, batch.observations)
        next_observations = to_observation_tensor(model, batch.next_observations)
        # Relabel with new weights, independent of the behaviour policy's.
        weights = model.rescale_weights(to_tensor(model, weight_sampler.sample_weights(len(indices))))
        utility_weights = model.compute_utility_weights(weights)
        features = model.features(observations)
        taken_actions = actions[:, 0]
        with torch.no_grad():
            next_inputs = model.features(next_observations.flatten(0, 1)), weights.repeat_interleave(settings.n_step, 0)
            next_q_values = target.model(*next_inputs).unflatten(0, actions.shape)
            selector_q_values = model(*next_inputs).unflatten(0, actions.shape) if settings.double else next_q_values
            targets = compute_td_targets(
                actions, rewards / model.scale, discounts, next_q_values, selector_q_values, utility_weights
            )
            if settings.action_gap:
                targets -= settings.action_gap * compute_action_gap(
                    target.model(features, weights), taken_actions, utility_weights
                )
        q_values = _gather_actions(model(features, weights), taken_actions)
        losses = (
            compute_quantile_losses(q_values, targets)
            if quantiles > 1
            else compute_vector_losses(q_values - targets, weights, settings.huber, settings.vector_loss_coefficient)
        )
        if settings.prioritised:
            errors = ((q_values.detach() - targets) * utility_weights).sum(1).abs().cpu().numpy()
            losses = losses * to_tensor(model, replay.update_priorities(indices, errors, progress))
        optimizer.step(losses.mean())
        target.update()

    while rollout is not None:
        progress = context.budget.schedule_progress
        optimizer.anneal_learning_rate(progress)
        epsilon = exploration.compute_epsilon(progress)
        replay.add(rollout)
        pending_updates += rollout.done.size * settings.replay_ratio / settings.batch_size
        while pending_updates >= 1 and context.on_step():
            update_network(progress)
            pending_updates -= 1
        if context.is_snapshot_due(exploration.snapshot_ratio):
            yield weight_sampler.make_snapshot(QAgent.from_model(target.model))
        context.save_state_if_due()
        rollout = collector.collect(rollout_length, act)
        if rollout is not None:
            model.features.update_statistics_preserving_outputs(
                flatten_observations(model, rollout), model.q, target.model.q
            )
            target.model.features.copy_statistics(model.features)
    yield weight_sampler.make_snapshot(QAgent.from_model(target.model))
    context.save_final_state()


# Below, Q-values are (batch, actions, columns). A column is an objective or a quantile, and `utility_weights`,
# (batch, columns), scalarises the columns.


def _gather_actions(q_values: Tensor, actions: Tensor) -> Tensor:
    return q_values[torch.arange(len(actions)), actions]


def compute_td_targets(
    actions: Tensor,
    rewards: Tensor,
    discounts: Tensor,
    next_q_values: Tensor,
    selector_q_values: Tensor,
    utility_weights: Tensor,
) -> Tensor:
    """Returns n-step TD targets, (batch, columns). All inputs but `utility_weights` are (batch, n_step, ...).

    The next action is greedy under `selector_q_values`: `next_q_values`, or in double Q-learning the online network's.
    The return is cut at the first non-greedy action (Watkins 1989), since exploratory actions would bias it downwards.
    """
    greedy_actions = (selector_q_values * utility_weights[:, None, None]).sum(3).argmax(2)
    rows = torch.arange(len(greedy_actions))
    horizon_indices = (actions[:, 1:] == greedy_actions[:, :-1]).cumprod(1).sum(1)
    bootstrap_values = next_q_values[rows, horizon_indices, greedy_actions[rows, horizon_indices]]
    return rewards[rows, horizon_indices] + discounts[rows, horizon_indices, None] * bootstrap_values


def compute_action_gap(q_values: Tensor, actions: Tensor, utility_weights: Tensor) -> Tensor:
    """Returns Q(greedy action) - Q(action), (batch, columns), for advantage learning (Bellemare et al. 2016)."""
    greedy_actions = (q_values * utility_weights[:, None]).sum(2).argmax(1)
    return _gather_actions(q_values, greedy_actions) - _gather_actions(q_values, actions)


def _compute_pseudo_huber(errors: Tensor, delta: float) -> Tensor:
    return (errors.square() + delta**2).sqrt() - delta


def compute_vector_losses(
    errors: Tensor, weights: Tensor, delta: float, coefficient: float = VECTOR_LOSS_COEFFICIENT
) -> Tensor:
    """Huber loss of the scalarised TD error, plus `coefficient` times the mean per-objective Huber loss."""
    scalarised_losses = _compute_pseudo_huber((errors * weights).sum(1), delta)
    return scalarised_losses + coefficient * _compute_pseudo_huber(errors, delta).mean(1)


def compute_quantile_losses(quantiles: Tensor, targets: Tensor) -> Tensor:
    """Quantile regression (Dabney et al. 2018), which unlike a categorical head needs no bounds on the return."""
    quantile_count = quantiles.shape[1]
    levels = (torch.arange(quantile_count, device=quantiles.device)[:, None] + 0.5) / quantile_count
    errors = targets[:, None, :] - quantiles[:, :, None]
    return (torch.where(errors < 0, 1 - levels, levels) * _compute_pseudo_huber(errors, QUANTILE_HUBER_DELTA)).mean(
        (1, 2)
    )
