"""Advantage actor-critic (Mnih et al. 2016), with a choice of policy-gradient estimator."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss, one_hot

from paretoboard.algorithms.common.context import LearnerContext, Snapshot
from paretoboard.algorithms.common.optimization import (
    ModuleState,
    Optimizer,
    build_model,
    collect_conditioned_warmup,
    flatten_observations,
)
from paretoboard.algorithms.common.policy_gradient import (
    build_inputs,
    compute_entropy_coefficient,
    compute_log_probs_and_entropy,
    compute_score_function_loss,
    estimate_advantages_and_values,
    make_action_sampler,
)
from paretoboard.algorithms.common.returns import cap_training_gamma
from paretoboard.algorithms.common.rollouts import Rollout, RolloutCollector, make_action_noise
from paretoboard.algorithms.common.schedules import compute_entropy_decay
from paretoboard.algorithms.settings import A2CSettings
from paretoboard.policies.neural import ActorAgent, ActorCritic

SNAPSHOT_RATIO = 8  # training steps per evaluation step


def compute_policy_gradient_weights(
    target: str, returns: Tensor, values: Tensor, action_values: Tensor | None
) -> Tensor:
    """`returns` are Monte Carlo or n-step, depending on the rollout. Both bootstrap on truncation."""
    if target == "learned-q":
        assert action_values is not None
        return action_values
    return returns - values if target.endswith("baseline") else returns


class A2CLoss(nn.Module):
    """The actor, its critics, and their loss on one rollout."""

    def __init__(self, model: ActorCritic, settings: A2CSettings, gamma: float) -> None:
        super().__init__()
        self.model = model
        self.settings = settings
        self.gamma = cap_training_gamma(gamma)
        self.q = (
            model.make_network(model.actions.size, 1).to(settings.device) if settings.target == "learned-q" else None
        )

    def track_state(self, context: LearnerContext, optimizer: Optimizer) -> None:
        context.state.track(optimizer=optimizer)
        if self.q is not None:
            context.state.track(action_critic=ModuleState(self.q))

    def iterate_rollouts(self, collector: RolloutCollector) -> Iterator[Rollout]:
        act = make_action_sampler(self.model, make_action_noise(collector.context, collector.num_envs, 0))
        full_episodes = self.settings.target.startswith("monte-carlo")
        while (
            rollout := collector.collect_episodes(act)
            if full_episodes
            else collector.collect(self.settings.n_step, act)
        ) is not None:
            yield rollout

    def compute_loss(self, rollout: Rollout, progress: float) -> Tensor:
        model = self.model
        inputs = build_inputs(model, rollout)
        advantages, values = estimate_advantages_and_values(model, rollout, inputs, self.gamma, gae_lambda=1)
        returns = advantages + values
        action_values = None
        value_loss = mse_loss(model.compute_values(inputs.features, inputs.conditioning), returns)
        if self.q is not None:
            taken_actions = (
                one_hot(inputs.raw_actions, model.actions.size) if model.actions.discrete else inputs.raw_actions
            )
            action_values = self.q(inputs.features, taken_actions.float())
            value_loss = value_loss + mse_loss(action_values, returns)
        with torch.no_grad():
            gradient_weights = compute_policy_gradient_weights(self.settings.target, returns, values, action_values)
            gradient_weights = gradient_weights[:, 0].detach()
        log_probabilities, entropy = compute_log_probs_and_entropy(model, *inputs)
        entropy_coefficient = compute_entropy_coefficient(model, self.settings.entropy, compute_entropy_decay(progress))
        return (
            value_loss
            + compute_score_function_loss(log_probabilities, gradient_weights)
            - entropy_coefficient * entropy
        )


def prepare_training(context: LearnerContext, settings: A2CSettings) -> tuple[A2CLoss, Optimizer, RolloutCollector]:
    """Builds the model, collects the warm-up steps, and registers the state that a resumed run restores."""
    model = build_model(ActorCritic, context, settings)
    _, collector, _ = collect_conditioned_warmup(model, context, settings)
    a2c_loss = A2CLoss(model, settings, context.task.gamma)
    optimizer = Optimizer(a2c_loss, settings.learning_rate)
    a2c_loss.track_state(context, optimizer)
    return a2c_loss, optimizer, collector


def learn(context: LearnerContext, settings: A2CSettings) -> Iterator[Snapshot]:
    a2c_loss, optimizer, collector = prepare_training(context, settings)
    model = a2c_loss.model
    for rollout in a2c_loss.iterate_rollouts(collector):
        optimizer.anneal_learning_rate(context.budget.schedule_progress)
        optimizer.step(a2c_loss.compute_loss(rollout, context.budget.schedule_progress))
        model.features.update_statistics(flatten_observations(model, rollout))
        if context.is_snapshot_due(SNAPSHOT_RATIO):
            yield context.make_baseline_snapshot(ActorAgent.from_model(model))
        context.save_state_if_due()
    yield context.make_baseline_snapshot(ActorAgent.from_model(model))
