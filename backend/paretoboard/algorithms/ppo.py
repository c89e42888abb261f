"""Proximal policy optimisation (Schulman et al. 2017) with a vector critic.

One network learns all weights. A baseline is the case of one objective.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from paretoboard.algorithms.common import schedules
from paretoboard.algorithms.common.context import LearnerContext, Snapshot
from paretoboard.algorithms.common.count_bonus import CountBonus
from paretoboard.algorithms.common.episode_buffer import EliteEpisodeBuffer
from paretoboard.algorithms.common.optimization import (
    Optimizer,
    PolyakAverage,
    build_model,
    collect_conditioned_warmup,
    flatten_observations,
    to_flat_tensor,
    to_observation_tensor,
    to_tensor,
)
from paretoboard.algorithms.common.policy_gradient import (
    build_inputs,
    compute_entropy_coefficient,
    compute_log_probs_and_entropy,
    estimate_advantages_and_values,
    make_action_sampler,
)
from paretoboard.algorithms.common.preferences import WeightSampler
from paretoboard.algorithms.common.reward_statistics import RewardStatistics
from paretoboard.algorithms.common.rollouts import Rollout, make_action_noise
from paretoboard.algorithms.settings import PPOSettings
from paretoboard.policies.neural import ActorAgent, ActorCritic

SNAPSHOT_RATIO = 12  # training steps per evaluation step
ROLLOUT_STEPS = 1_024


class Samples(NamedTuple):
    features: Tensor
    conditioning: Tensor
    raw_actions: Tensor
    log_probabilities: Tensor  # under the policy that collected the rollout
    advantages: Tensor  # scalarised, (samples,)
    targets: Tensor  # the critic's targets after PopArt normalisation, (samples, objectives)


def learn(context: LearnerContext, settings: PPOSettings) -> Iterator[Snapshot]:
    model = build_model(ActorCritic, context, settings)
    is_resumed = not model.is_new
    weight_sampler, collector, rollout = collect_conditioned_warmup(
        model, context, settings, settings.episode_cutoff, settings.correlated_noise
    )
    gamma = context.task.gamma
    initial_gamma = schedules.compute_training_gamma(settings, gamma, 0, is_dense=False)
    elite_buffer = EliteEpisodeBuffer(collector.num_envs, initial_gamma, settings.imitation_episodes)
    optimizer = Optimizer(model, settings.learning_rate, settings.learning_rate_decay, settings.max_gradient_norm)
    noise = make_action_noise(context, collector.num_envs, settings.correlated_noise)
    average = PolyakAverage(model, optimizer, settings.polyak_rate)
    rollout_length = max(
        8, int(np.clip(context.budget.expected_steps // 100, 128, ROLLOUT_STEPS)) // collector.num_envs
    )

    act = make_action_sampler(model, noise)
    reward_statistics = RewardStatistics(settings.reward_regime)
    count_bonus = CountBonus()
    start_progress = context.budget.schedule_progress
    rollout_growth_factor = 1.0
    context.state.track(
        optimizer=optimizer, average=average, reward_statistics=reward_statistics, visits=count_bonus.visits
    )

    def apply_exploration_schedules(progress: float) -> None:
        noise.episode_fraction = schedules.compute_correlated_noise_fraction(
            settings, progress, reward_statistics.is_dense
        )
        elite_buffer.gamma = schedules.compute_training_gamma(settings, gamma, progress, reward_statistics.is_dense)

    model.max_log_std = schedules.compute_max_log_std(settings, start_progress if is_resumed else 0)
    if is_resumed:
        apply_exploration_schedules(start_progress)
        rollout_growth_factor = schedules.compute_rollout_growth(settings, context.budget.segment_progress)
    context.state.track(best_episodes=elite_buffer)  # after setting its gamma, by which episodes are ranked
    if rollout is not None:
        elite_buffer.add(rollout)
        reward_statistics.update(rollout)
    epochs = settings.epochs or (3 if model.actions.discrete else 5)
    imitation_coefficient = settings.imitation * (1 if model.actions.discrete else settings.continuous_imitation_scale)
    while (rollout := collector.collect(int(rollout_growth_factor * rollout_length), act)) is not None:
        progress, segment_progress = context.budget.schedule_progress, context.budget.segment_progress
        optimizer.anneal_learning_rate(progress)
        reward_statistics.update(rollout)
        reward_statistics.report_regime(context)
        apply_exploration_schedules(progress)
        entropy_scale = schedules.compute_entropy_scale(settings, progress, reward_statistics.is_dense)
        entropy_coefficient = compute_entropy_coefficient(model, settings.entropy, entropy_scale)
        samples = _build_samples(model, rollout, elite_buffer.gamma, settings.gae_lambda)
        if reward_statistics.silent_mask.any() and progress < settings.count_bonus_until:
            bonus_fraction = to_flat_tensor(model, rollout.conditionings @ reward_statistics.silent_mask.astype(float))
            samples.advantages.lerp_(to_tensor(model, count_bonus.compute_advantages(rollout)), bonus_fraction)
        minibatch_count = max(1, round(len(samples.raw_actions) / settings.batch_size / rollout_growth_factor**0.5))
        for _ in range(epochs):
            for rows in torch.randperm(len(samples.raw_actions)).chunk(minibatch_count):
                minibatch = Samples(*(field[rows] for field in samples))
                optimizer.step(_compute_loss(model, minibatch, settings.clip, entropy_coefficient))
        # With dense rewards, a good episode's discrete actions are mostly sampling noise: do not imitate them.
        if settings.imitation and not (reward_statistics.is_dense and model.actions.discrete):
            elite_buffer.add(rollout)
            for _ in range(settings.imitation_updates if elite_buffer.episodes else 0):
                optimizer.step(
                    imitation_coefficient
                    * _compute_imitation_loss(model, elite_buffer, weight_sampler, settings.batch_size)
                )
        # Uses segment_progress: long rollouts would give a short segment too few updates.
        rollout_growth_factor = schedules.compute_rollout_growth(settings, segment_progress)
        model.max_log_std = schedules.compute_max_log_std(settings, progress)
        model.features.update_statistics(flatten_observations(model, rollout))
        average.update()
        if context.is_snapshot_due(SNAPSHOT_RATIO):
            yield weight_sampler.make_snapshot(ActorAgent.from_model(average.get_synced_model()))
        context.save_state_if_due()
    yield weight_sampler.make_snapshot(ActorAgent.from_model(average.get_synced_model()))
    context.save_final_state()


@torch.no_grad()
def _build_samples(model: ActorCritic, rollout: Rollout, gamma: float, gae_lambda: float) -> Samples:
    inputs = build_inputs(model, rollout)
    rescaled_weights = model.rescale_weights(to_flat_tensor(model, rollout.conditionings))
    vector_advantages, values = estimate_advantages_and_values(model, rollout, inputs, gamma, gae_lambda)
    targets = vector_advantages + values
    model.update_value_normalization(targets)
    vector_advantages -= vector_advantages.mean(0)
    # Normalise advantages per weight vector, or weights on low-variance objectives would get no gradient.
    variance = vector_advantages.var(0, correction=0)
    std = (rescaled_weights**2 @ (variance + 0.01 * variance.mean()) + 1e-12).sqrt()
    log_probabilities, _ = compute_log_probs_and_entropy(model, *inputs)
    value_targets = (targets - model.value_mean) / model.value_spread
    return Samples(*inputs, log_probabilities, (vector_advantages * rescaled_weights).sum(1) / std, value_targets)


def compute_clipped_surrogate(ratios: Tensor, advantages: Tensor, clip: float) -> Tensor:
    return torch.minimum(ratios * advantages, ratios.clamp(1 - clip, 1 + clip) * advantages).mean()


def _compute_loss(model: ActorCritic, batch: Samples, clip: float, entropy_coefficient: float) -> Tensor:
    log_probabilities, entropy = compute_log_probs_and_entropy(
        model, batch.features, batch.conditioning, batch.raw_actions
    )
    ratios = (log_probabilities - batch.log_probabilities).clamp(max=5).exp()
    value_loss = torch.nn.functional.mse_loss(model.critic(batch.features, batch.conditioning), batch.targets)
    return value_loss - compute_clipped_surrogate(ratios, batch.advantages, clip) - entropy_coefficient * entropy


def _compute_imitation_loss(
    model: ActorCritic, elite_buffer: EliteEpisodeBuffer, weight_sampler: WeightSampler, batch_size: int
) -> Tensor:
    """Self-imitation (Oh et al. 2018): each weight imitates its best episode where its advantage is > 0."""
    rng = weight_sampler.context.rng
    weights = weight_sampler.sample_weights(batch_size)
    imitation_batch = elite_buffer.sample_steps((weights @ elite_buffer.values.T).argmax(axis=1), rng)
    rescaled_weights = model.rescale_weights(to_tensor(model, weights))
    conditioning = model.encode_weights(rescaled_weights)
    features = model.features(to_observation_tensor(model, imitation_batch.observations))
    with torch.no_grad():
        returns = to_tensor(model, imitation_batch.returns) / model.scale
        advantages = ((returns - model.compute_values(features, conditioning)) * rescaled_weights).sum(1)
        positive_advantages = (advantages / (rescaled_weights @ model.value_spread)).clamp(0, 1)
    log_probabilities, _ = compute_log_probs_and_entropy(
        model, features, conditioning, to_tensor(model, imitation_batch.raw_actions)
    )
    return -(positive_advantages * log_probabilities).mean()
