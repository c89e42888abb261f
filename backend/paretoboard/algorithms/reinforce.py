"""REINFORCE (Williams 1992), for a weighted sum or for the expected scalarised return (ESR).

ESR follows Roijers, Steckelmacher and Nowé (2018): the policy is conditioned on the accrued return, and each action's
gradient is weighted by the utility of its episode's return.
"""

from collections.abc import Iterator

import numpy as np

from paretoboard.algorithms.common.context import LearnerContext, Snapshot, Utility
from paretoboard.algorithms.common.optimization import (
    Optimizer,
    build_model,
    collect_warmup_rollout,
    flatten_observations,
    to_tensor,
)
from paretoboard.algorithms.common.policy_gradient import (
    build_inputs,
    compute_entropy_coefficient,
    compute_log_probs_and_entropy,
    compute_score_function_loss,
    make_action_sampler,
)
from paretoboard.algorithms.common.returns import compute_gae
from paretoboard.algorithms.common.rollouts import Rollout, RolloutCollector, choose_num_envs, make_action_noise
from paretoboard.algorithms.common.schedules import compute_entropy_decay
from paretoboard.algorithms.settings import ReinforceSettings
from paretoboard.analysis.formula import compile_formula
from paretoboard.policies.neural import Actor, PlainActorAgent, ReturnAwareActor, ReturnAwareAgent

SNAPSHOT_RATIO = 8  # training steps per evaluation step


def learn(context: LearnerContext, settings: ReinforceSettings) -> Iterator[Snapshot]:
    gamma = context.task.gamma
    utility = compile_formula(settings.utility, context.task.objective_names) if settings.utility else None
    model = build_model(ReturnAwareActor if utility else Actor, context, settings)
    initial_conditioning = np.zeros(context.objective_count) if utility else np.ones(1)
    num_envs = choose_num_envs(context, settings.environments)
    collector = RolloutCollector(
        context, num_envs, lambda count: np.tile(initial_conditioning, (count, 1)), accumulate_return=bool(utility)
    )
    collect_warmup_rollout(model, collector)
    optimizer = Optimizer(model, settings.learning_rate)
    act = make_action_sampler(model, make_action_noise(context, num_envs, 0))
    context.state.track(optimizer=optimizer)

    def make_snapshot() -> Snapshot:
        if utility:
            return Snapshot(
                ReturnAwareAgent.from_model(model, gamma=gamma), initial_conditioning[None], utility=utility
            )
        return context.make_baseline_snapshot(PlainActorAgent.from_model(model))

    while (rollout := collector.collect_episodes(act)) is not None:
        progress = context.budget.schedule_progress
        optimizer.anneal_learning_rate(progress)
        action_returns = (
            compute_episode_utilities(rollout, gamma, utility) if utility else compute_rewards_to_go(rollout, gamma)
        )
        if settings.baseline:
            action_returns = subtract_leave_one_out_baseline(action_returns, rollout.steps.ravel())
        log_probabilities, entropy = compute_log_probs_and_entropy(model, *build_inputs(model, rollout))
        loss = compute_score_function_loss(
            log_probabilities, to_tensor(model, action_returns / (np.abs(action_returns).max() or 1))
        )
        optimizer.step(
            loss - compute_entropy_coefficient(model, settings.entropy, compute_entropy_decay(progress)) * entropy
        )
        model.features.update_statistics(flatten_observations(model, rollout))
        if context.is_snapshot_due(SNAPSHOT_RATIO):
            yield make_snapshot()
        context.save_state_if_due()
    yield make_snapshot()
    context.save_final_state()


def compute_rewards_to_go(episodes: Rollout, gamma: float) -> np.ndarray:
    """Returns (steps,) discounted returns. With no critic to bootstrap from, truncation counts as termination."""
    zero_values = np.zeros_like(episodes.rewards)
    return compute_gae(episodes.rewards, zero_values, zero_values, episodes.terminated, episodes.done, gamma, 1).ravel()


def compute_episode_utilities(episodes: Rollout, gamma: float, utility: Utility) -> np.ndarray:
    """Returns the utility of each step's episode, (steps,). An undefined utility ranks below all finite ones."""
    steps = episodes.steps.ravel()
    episode_starts = np.flatnonzero(steps == 0)
    utilities = utility(np.add.reduceat(gamma ** steps[:, None] * episodes.rewards[:, 0], episode_starts))
    finite_utilities = utilities[np.isfinite(utilities)]
    undefined_utility = finite_utilities.min() - (np.ptp(finite_utilities) or 1) if len(finite_utilities) else 0
    return np.repeat(np.nan_to_num(utilities, neginf=undefined_utility), np.diff(episode_starts, append=len(steps)))


def subtract_leave_one_out_baseline(action_returns: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Subtracts the other episodes' mean at the same step index: independent of the action, so unbiased."""
    other_counts = np.bincount(steps)[steps] - 1
    return action_returns - np.where(
        other_counts > 0,
        (np.bincount(steps, action_returns)[steps] - action_returns) / other_counts.clip(1),
        action_returns,
    )
