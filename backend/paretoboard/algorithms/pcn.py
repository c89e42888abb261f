"""Pareto conditioned networks (Reymond, Bargiacchi and Nowé 2022): return-conditioned imitation of elite episodes.

The paper's command is the return-to-go, decremented by each reward. Here it is the episode return and the step index,
so that a client can run the policy without reporting rewards.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch.nn import functional

from paretoboard.algorithms.common.context import LearnerContext, Snapshot
from paretoboard.algorithms.common.episode_buffer import EliteEpisodeBuffer
from paretoboard.algorithms.common.optimization import (
    Optimizer,
    build_model,
    collect_warmup_rollout,
    flatten_observations,
    to_observation_tensor,
    to_tensor,
)
from paretoboard.algorithms.common.rollouts import RolloutCollector, choose_num_envs, make_action_noise
from paretoboard.algorithms.settings import PCNSettings
from paretoboard.analysis.dominance import compute_ranges
from paretoboard.analysis.subsampling import subsample_front
from paretoboard.policies.neural import ReturnConditioned, ReturnConditionedAgent

SNAPSHOT_RATIO = 5  # training steps per evaluation step
ROLLOUT_STEPS = 1_024
UPDATES_PER_ROLLOUT = 8
EXPLORATION_STEPS = 12  # per episode
COMMAND_RANGE = 8  # the front's range in network input units; large, to separate similar returns


def learn(context: LearnerContext, settings: PCNSettings) -> Iterator[Snapshot]:
    model = build_model(ReturnConditioned, context, settings)
    rng = context.rng
    num_envs = choose_num_envs(context, settings.environments)
    elite_buffer = EliteEpisodeBuffer(num_envs, context.task.gamma, settings.episodes)
    context.state.track(best_episodes=elite_buffer)
    # A model loaded without its episode buffer could not be refitted to a new command normalisation.
    updates_normalization = model.is_new or bool(context.state.saved)
    previous_front = context.feedback.front.reshape(-1, model.objective_count)  # found before this training segment

    def get_front() -> np.ndarray:
        front = np.vstack(
            [previous_front, elite_buffer.values[elite_buffer.ranks == 0].reshape(-1, model.objective_count)]
        )
        return front if len(front) else np.zeros((1, model.objective_count))

    def sample_target_returns(count: int) -> np.ndarray:
        """Returns (count, objectives) samples of the front, half of them increased on one objective."""
        values = get_front()
        increments = np.eye(model.objective_count)[rng.integers(model.objective_count, size=count)] * values.std(axis=0)
        return values[rng.integers(len(values), size=count)] + increments * rng.uniform(-1, 1, (count, 1)).clip(0)

    collector = RolloutCollector(context, num_envs, sample_target_returns)
    optimizer = Optimizer(model, settings.learning_rate)
    noise = make_action_noise(context, num_envs)
    rollout_length = max(1, min(ROLLOUT_STEPS, context.budget.expected_steps // 50) // num_envs)
    exploration_starts = np.zeros(num_envs)
    context.state.track(optimizer=optimizer)

    @torch.inference_mode()
    def act(observations: np.ndarray, target_returns: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """Follows the command until a random step, then takes EXPLORATION_STEPS random actions, as in Go-Explore."""
        is_episode_start = steps == 0
        max_length = elite_buffer.lengths[elite_buffer.ranks == 0].max(initial=1)
        exploration_starts[is_episode_start] = rng.uniform(0, 1.5, is_episode_start.sum()) * max_length
        predictions = (
            model(to_observation_tensor(model, observations), to_tensor(model, target_returns), to_tensor(model, steps))
            .cpu()
            .numpy()
        )
        is_exploring = ((steps >= exploration_starts) & (steps < exploration_starts + EXPLORATION_STEPS))[:, None]
        if model.actions.discrete:
            return (np.where(is_exploring, 0, predictions) + noise(steps)).argmax(axis=1)
        return (predictions + np.where(is_exploring, 0.7, 0.15) * noise(steps)).clip(-1, 1)

    def make_snapshot() -> Snapshot:
        values = get_front()
        return Snapshot(
            ReturnConditionedAgent.from_model(model),
            values[subsample_front(values, context.count_affordable_policies(min_count=12))],
        )

    rollout = collect_warmup_rollout(model, collector)
    while rollout is not None:
        optimizer.anneal_learning_rate(context.budget.schedule_progress)
        elite_buffer.add(rollout)
        if elite_buffer.episodes:
            if updates_normalization:
                model.centre.lerp_(to_tensor(model, get_front().mean(axis=0)), 0.1)
                model.scale.lerp_(to_tensor(model, compute_ranges(get_front()) / COMMAND_RANGE), 0.1)
            probabilities = 0.3 ** elite_buffer.ranks.clip(max=5) * np.sqrt(elite_buffer.lengths)
            for _ in range(UPDATES_PER_ROLLOUT):
                episodes = rng.choice(len(probabilities), settings.batch_size, p=probabilities / probabilities.sum())
                imitation_batch = elite_buffer.sample_steps(episodes, rng)
                target_returns = to_tensor(model, elite_buffer.values[episodes])
                predictions = model(
                    to_observation_tensor(model, imitation_batch.observations),
                    target_returns,
                    to_tensor(model, imitation_batch.steps),
                )
                loss_function = functional.cross_entropy if model.actions.discrete else functional.mse_loss
                optimizer.step(loss_function(predictions, to_tensor(model, imitation_batch.raw_actions)))
            if context.is_snapshot_due(SNAPSHOT_RATIO):
                yield make_snapshot()
        context.save_state_if_due()
        rollout = collector.collect(rollout_length, act)
        if rollout is not None:
            model.features.update_statistics_preserving_outputs(flatten_observations(model, rollout), model.actor)
    yield make_snapshot()
    context.save_final_state()
