"""The training loop of world-model learners: a few environment steps, then updates from replayed sequences."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from paretoboard.algorithms.common.context import LearnerContext, Snapshot
from paretoboard.algorithms.common.count_bonus import VisitCounts
from paretoboard.algorithms.common.optimization import (
    collect_conditioned_warmup,
    flatten_observations,
    to_observation_tensor,
    to_tensor,
)
from paretoboard.algorithms.common.replay import SequenceReplayBuffer
from paretoboard.algorithms.common.reward_statistics import RewardStatistics
from paretoboard.algorithms.common.rollouts import make_action_noise
from paretoboard.algorithms.settings import WorldModelSettings
from paretoboard.policies.agent import Agent
from paretoboard.policies.world_model import WorldModel

UPDATES_PER_SECOND = 50  # approximately, on one core
# The default update-to-data ratio aims at a total number of updates, within a range.
TARGET_UPDATE_COUNT = 6_000
UPDATES_PER_STEP_RANGE = 0.5, 3
SNAPSHOT_RATIO = 2  # training steps per evaluation step
FINAL_EVALUATION_FRACTION = 0.5  # evaluation steps of the last snapshot, relative to the training steps
ROLLOUT_STEPS = 4
# A curious episode has all its weight on novelty.
CURIOSITY_SCHEDULE = [0, 0.6, 0.9], [1, 1, 0]  # progress, and the multiplier of `settings.curiosity`
CURIOUS_WEIGHT_FRACTION = 0.25  # of the weights in an update, while any episodes are curious
UNTRIED_LOGIT_BONUS = 8.0  # in a curious episode, for an action with a visit count of 0


class SequenceBatch(NamedTuple):
    """Replayed sequences, as (time, sequences, ...)."""

    observations: Tensor  # time + 1: the first observation, then the next observation of each step
    raw_actions: Tensor
    rewards: Tensor
    continues: Tensor  # 0 if the step terminated the episode
    novelty: Tensor  # of each action before the step, from 0 to 1
    valid_mask: Tensor  # False after the end of a sequence


class WorldModelTrainer:
    """Owns the collector, the replay buffer and the count-based exploration."""

    def __init__(self, model: WorldModel, context: LearnerContext, settings: WorldModelSettings) -> None:
        self.model, self.context, self.settings = model, context, settings
        is_resumed = not model.is_new
        self._updates_per_step = settings.updates_per_step or _compute_default_updates_per_step(context)
        context.budget.cap_step_rate(UPDATES_PER_SECOND / self._updates_per_step)
        self.weight_sampler, self.collector, self._warmup = collect_conditioned_warmup(model, context, settings)
        self.action_noise = make_action_noise(context, self.collector.num_envs)
        self.progress = context.budget.schedule_progress if is_resumed else 0.0
        self._curious_probability = 0.0
        self._curious_mask = np.zeros(self.collector.num_envs, dtype=bool)
        if self._warmup is not None:
            self._replay_buffer = SequenceReplayBuffer(settings.replay_size, self._warmup)
            self._visit_counts = VisitCounts(model.observations.is_integer, model.novelty_size)
            context.state.track(replay=self._replay_buffer, visits=self._visit_counts)
            self._visit_counts.fit_cell_size(self._warmup)

    @property
    def annealing_progress(self) -> float:
        """Ends below 1, so that the discoveries of the last steps are still learned."""
        return 0.8 * self.progress

    def sample_augmented_weights(self, count: int) -> Tensor:
        """Returns weights for an update, independent of those under which the steps were collected."""
        curious_mask = self.context.rng.random(count) < CURIOUS_WEIGHT_FRACTION * (self._curious_probability > 0)
        weights = self.weight_sampler.sample_weights(count)
        return self.model.augment_weights(to_tensor(self.model, weights), to_tensor(self.model, curious_mask))

    def compute_untried_bonus(self, observations: np.ndarray) -> np.ndarray:
        """Returns logits that make curious episodes take untried actions at once; predicted novelty lags behind."""
        return UNTRIED_LOGIT_BONUS * self._curious_mask[:, None] * (self._visit_counts.get_counts(observations) == 0)

    def run_training(
        self,
        select_actions: Callable[[np.ndarray, Tensor, np.ndarray], np.ndarray],
        update_model: Callable[[SequenceBatch], None],
        make_agent: Callable[[], Agent],
    ) -> Iterator[Snapshot]:
        """`select_actions` maps (observations, augmented_weights, steps) to raw actions."""
        model, context = self.model, self.context
        reward_statistics = RewardStatistics()
        context.state.track(reward_statistics=reward_statistics)

        @torch.inference_mode()
        def select_exploring_actions(observations: np.ndarray, weights: np.ndarray, steps: np.ndarray) -> np.ndarray:
            is_curious = context.rng.random(len(steps)) < self._curious_probability
            self._curious_mask = np.where(steps == 0, is_curious, self._curious_mask)
            augmented_weights = model.augment_weights(to_tensor(model, weights), to_tensor(model, self._curious_mask))
            raw_actions = select_actions(observations, augmented_weights, steps)
            self._count_visits(observations, raw_actions)
            return raw_actions

        rollout = self._warmup
        pending_updates = 0.0
        if rollout is not None:
            self._count_visits(rollout.observations, rollout.raw_actions)
        while rollout is not None:
            self._replay_buffer.add(rollout)
            model.features.update_statistics(flatten_observations(model, rollout))
            reward_statistics.update(rollout)
            self._set_exploration(reward_statistics.is_dense)
            pending_updates += rollout.done.size * self._updates_per_step
            while pending_updates >= 1 and context.on_step():
                self.progress = context.budget.schedule_progress
                update_model(self._sample_batch())
                pending_updates -= 1
            if context.is_snapshot_due(SNAPSHOT_RATIO):
                yield self.weight_sampler.make_snapshot(make_agent())
            context.save_state_if_due()
            rollout = self.collector.collect(ROLLOUT_STEPS, select_exploring_actions)
        yield self.weight_sampler.make_snapshot(make_agent(), FINAL_EVALUATION_FRACTION)
        context.save_final_state()

    def _set_exploration(self, has_dense_rewards: bool) -> None:
        """Only sparse rewards need correlated noise and curiosity."""
        curiosity = self.settings.curiosity * float(np.interp(self.progress, *CURIOSITY_SCHEDULE))
        self._curious_probability = 0.0 if has_dense_rewards else curiosity
        self.action_noise.episode_fraction = 0.0 if has_dense_rewards else 0.5

    def _count_visits(self, observations: np.ndarray, raw_actions: np.ndarray) -> None:
        self._visit_counts.add(observations, raw_actions if self.model.actions.discrete else 0)

    def _sample_batch(self) -> SequenceBatch:
        settings = self.settings
        sample = self._replay_buffer.sample_sequences(settings.sequences, settings.sequence_length, self.context.rng)
        observations = np.concatenate([sample.observations[:1], sample.next_observations])
        novelty = (1 + self._visit_counts.get_counts(sample.observations)) ** -2
        fields = sample.raw_actions, sample.rewards, 1.0 - sample.terminated, novelty, sample.valid_mask
        return SequenceBatch(
            to_observation_tensor(self.model, observations), *(to_tensor(self.model, field) for field in fields)
        )


def _compute_default_updates_per_step(context: LearnerContext) -> float:
    if context.config.max_steps is None:
        return 1
    return float(np.clip(TARGET_UPDATE_COUNT / context.budget.expected_steps, *UPDATES_PER_STEP_RANGE))


def compute_outcome_losses(
    model: WorldModel, reward_outputs: Tensor, continue_logits: Tensor, novelty_logits: Tensor, batch: SequenceBatch
) -> Tensor:
    """Returns (time, sequences): the summed cross-entropies of the reward, continue and novelty predictions."""
    reward_log_probs = model.compute_reward_logits(reward_outputs).log_softmax(-1)
    return (
        -(reward_log_probs * model.encode_two_hot(batch.rewards)).sum((-2, -1))
        + binary_cross_entropy_with_logits(continue_logits[..., 0], batch.continues, reduction="none")
        + binary_cross_entropy_with_logits(novelty_logits, batch.novelty, reduction="none").mean(-1)
    )
