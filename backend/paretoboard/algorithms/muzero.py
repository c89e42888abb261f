"""MuZero (Schrittwieser et al. 2020) with vector rewards and values.

The targets of every replayed step come from a new search under new weights (Reanalyse; Schrittwieser et al. 2021).
A consistency loss between unrolled and observed states (EfficientZero; Ye et al. 2021) saves most environment steps.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from paretoboard.algorithms.common.context import LearnerContext, Snapshot
from paretoboard.algorithms.common.optimization import Optimizer, PolyakAverage, build_model, to_observation_tensor
from paretoboard.algorithms.common.returns import cap_training_gamma
from paretoboard.algorithms.common.world_models import SequenceBatch, WorldModelTrainer, compute_outcome_losses
from paretoboard.algorithms.dqn import compute_vector_losses
from paretoboard.algorithms.settings import MuZeroSettings
from paretoboard.policies.muzero import MuZero, MuZeroAgent

TARGET_UPDATE_RATE = 0.1
CONSISTENCY_COEFFICIENT = 2.0
POLICY_COEFFICIENT = 0.5
VALUE_COEFFICIENT = 2.0
SEARCH_ACTION_LOGIT = 3.5  # in the behaviour policy, for the action that the search selects; the others have 0


def learn(context: LearnerContext, settings: MuZeroSettings) -> Iterator[Snapshot]:
    gamma = cap_training_gamma(context.task.gamma)
    model = build_model(MuZero, context, settings, discount=gamma, simulations=settings.simulations)
    trainer = WorldModelTrainer(model, context, settings)
    optimizer = Optimizer(model, settings.learning_rate)
    target = PolyakAverage(model, optimizer, TARGET_UPDATE_RATE)
    context.state.track(optimizer=optimizer, target=target)

    def select_actions(observations: np.ndarray, augmented_weights: Tensor, steps: np.ndarray) -> np.ndarray:
        states = model.encode_observations(to_observation_tensor(model, observations))
        search_actions = model.run_search(states, augmented_weights).actions
        logits = SEARCH_ACTION_LOGIT * model.encode_actions(search_actions).cpu().numpy()
        return (logits + trainer.compute_untried_bonus(observations) + trainer.action_noise(steps)).argmax(1)

    def update_model(batch: SequenceBatch) -> None:
        optimizer.anneal_learning_rate(trainer.annealing_progress)
        augmented_weights = trainer.sample_augmented_weights(batch.valid_mask.shape[1])
        optimizer.step(compute_unrolled_loss(model, target.get_synced_model(), batch, augmented_weights))
        target.update()

    yield from trainer.run_training(
        select_actions, update_model, lambda: MuZeroAgent.from_model(target.get_synced_model())
    )


def compute_unrolled_loss(model: MuZero, target: MuZero, batch: SequenceBatch, augmented_weights: Tensor) -> Tensor:
    """`augmented_weights` is (sequences, objectives + 1)."""
    states = [model.encode_observations(batch.observations[0])]
    outcomes = []
    for actions in batch.raw_actions:
        next_states, *outcome = model.predict_transition(states[-1], actions)
        states.append(next_states)
        outcomes.append(outcome)
    unrolled_states = torch.stack(states)
    nonterminal_mask = torch.cat([batch.valid_mask[:1], batch.valid_mask & (batch.continues > 0)])
    weights = augmented_weights.expand(len(nonterminal_mask), -1, -1)[nonterminal_mask]
    with torch.no_grad():
        observed_states = target.encode_observations(batch.observations[nonterminal_mask])
        search = target.run_search(observed_states, weights)
    logits, values = model.predict_policy_and_values(unrolled_states[nonterminal_mask], model.encode_weights(weights))
    reward_outputs, continue_logits, novelty_logits = map(torch.stack, zip(*outcomes, strict=True))
    outcome_losses = compute_outcome_losses(model, reward_outputs, continue_logits, novelty_logits, batch)
    return (
        outcome_losses[batch.valid_mask].mean()
        + CONSISTENCY_COEFFICIENT * (unrolled_states[nonterminal_mask] - observed_states).square().mean()
        + POLICY_COEFFICIENT * cross_entropy(logits, search.visit_fractions)
        + VALUE_COEFFICIENT * compute_vector_losses(values - search.values, weights, 0.1).mean()
    )
