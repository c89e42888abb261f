import numpy as np
import pytest
import torch

from paretoboard.algorithms import a2c, reinforce
from paretoboard.algorithms.common.config import TrainingConfig
from paretoboard.algorithms.common.context import LearnerContext
from paretoboard.algorithms.common.episode_buffer import EliteEpisodeBuffer
from paretoboard.algorithms.common.optimization import Optimizer
from paretoboard.algorithms.common.policy_gradient import (
    build_inputs,
    compute_log_probs_and_entropy,
    compute_score_function_loss,
    estimate_advantages_and_values,
)
from paretoboard.algorithms.common.preferences import WeightSampler
from paretoboard.algorithms.common.returns import compute_gae, compute_returns_to_go
from paretoboard.algorithms.ppo import compute_clipped_surrogate
from paretoboard.analysis.formula import compile_formula
from paretoboard.policies.neural import Actor, ActorCritic
from tests.toys import ContinuousBandit, Corridor, make_rollout, make_toy_task


def test_returns_to_go_are_discounted():
    assert compute_returns_to_go(np.array([(1, 0), (0, 2), (4, 0.0)]), 0.5).tolist() == [[2, 1], [2, 2], [4, 0]]


def test_gae_stops_at_termination_and_bootstraps_at_truncation():
    rewards, values, next_values = np.ones((3, 1)), np.full((3, 1), 2.0), np.full((3, 1), 4.0)
    terminated, done = np.array([False, False, True]), np.array([False, True, True])
    assert compute_gae(rewards, values, next_values, terminated, done, 0.5, 0.5).ravel().tolist() == [1.25, 1, -1]


def test_the_clipped_surrogate_caps_large_ratios_only_for_positive_advantages():
    assert compute_clipped_surrogate(torch.tensor([2.0]), torch.tensor([1.0]), 0.2).item() == pytest.approx(1.2)
    assert compute_clipped_surrogate(torch.tensor([2.0]), torch.tensor([-1.0]), 0.2).item() == -2


def test_popart_normalization_preserves_the_critics_outputs():
    task = make_toy_task(Corridor)
    model = ActorCritic(task.observations, task.actions, 2, [8])
    inputs = torch.randn(5, model.features.size), torch.randn(5, 2)
    expected_values = model.compute_values(*inputs)
    model.update_value_normalization(torch.randn(50, 2) * 30 + 9)
    assert torch.allclose(model.compute_values(*inputs), expected_values, atol=1e-5)


def test_the_elite_buffer_joins_rollouts_and_keeps_nondominated_episodes():
    buffer = EliteEpisodeBuffer(1, 0.5, capacity=2)
    buffer.add(make_rollout([0, 1, 2], [(0, 0), (3, 0), (1, 0)], [True, True, False]))
    buffer.add(make_rollout([3, 4], [(0, 2), (0, 0.5)], [True, True])._replace(steps=np.array([[1], [0]])))
    assert sorted(buffer.values.tolist()) == [[1, 1], [3, 0]]


def test_sampled_weights_concentrate_near_the_focus():
    context = LearnerContext(
        TrainingConfig(make_toy_task(Corridor), focus=np.array([0.8, 0.2])), np.random.default_rng(0)
    )
    assert (abs(WeightSampler(context, np.ones(2)).sample_weights(1_000)[:, 0] - 0.8) < 0.12).mean() > 0.65


def make_constant_critic(value):
    task = make_toy_task(Corridor)
    model = ActorCritic(task.observations, task.actions, 1, [8])
    torch.nn.init.zeros_(model.critic.head.weight)
    model.value_mean.fill_(value)
    return model


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("monte-carlo", [3, 4, 4]),
        ("n-step", [3, 4, 4]),
        ("monte-carlo-baseline", [-1, 0, 0]),
        ("n-step-baseline", [-1, 0, 0]),
        ("learned-q", [7, 8, 9]),
    ],
)
def test_each_a2c_target_at_truncation_and_termination(target, expected):
    """Values are 4 and gamma is 0.5: the returns are 1 + 0.5 * 4, then 2 + 0.5 * 4 if truncated, then 4 if terminal."""
    model = make_constant_critic(4)
    rollout = make_rollout([0, 1, 0], [[1], [2], [4]], [False, True, True], [False, False, True])
    advantages, values = estimate_advantages_and_values(model, rollout, build_inputs(model, rollout), 0.5, gae_lambda=1)
    weights = a2c.compute_policy_gradient_weights(target, advantages + values, values, torch.tensor([7, 8, 9]))
    assert weights.ravel().tolist() == expected


def test_an_n_step_return_bootstraps_where_the_rollout_stops():
    model = make_constant_critic(8)
    rollout = make_rollout([0, 1], [[1], [2]], [False, False])
    advantages, values = estimate_advantages_and_values(model, rollout, build_inputs(model, rollout), 0.5, gae_lambda=1)
    assert (advantages + values).ravel().tolist() == [4, 6]


def test_the_policy_gradient_is_proportional_to_the_advantage():
    logits = torch.zeros(2, requires_grad=True)
    compute_score_function_loss(logits.log_softmax(0)[[0, 1]], torch.tensor([3.0, -3.0])).backward()
    assert logits.grad.tolist() == pytest.approx([-0.5, 0.5])


def test_the_gaussian_log_probability_decreases_away_from_the_mean():
    task = make_toy_task(ContinuousBandit)
    model = Actor(task.observations, task.actions, 1, [8])
    torch.nn.init.zeros_(model.actor.head.weight)
    log_probs, _ = compute_log_probs_and_entropy(
        model, torch.zeros(2, 1), torch.zeros(2, 1), torch.tensor([[0.0], [1.0]])
    )
    assert (log_probs[0] - log_probs[1]).item() == pytest.approx(0.5 * np.e)  # the initial std is e^-0.5


def test_reinforce_uses_rewards_to_go_without_bootstrapping_at_truncation():
    episodes = make_rollout([0, 1, 0], [[1], [2], [4]], [False, True, True], [False, False, True])
    assert reinforce.compute_rewards_to_go(episodes, 0.5).tolist() == [2, 2, 4]
    assert reinforce.subtract_leave_one_out_baseline(np.array([2.0, 2, 4]), np.array([0, 1, 0])).tolist() == [-2, 0, 2]


def test_reinforce_assigns_each_step_the_utility_of_its_episode():
    episodes = make_rollout([0, 1, 0, 0], [(3, 0), (0, 4), (1, 1), (-1, 1)], [False, True, True, True])
    utility = compile_formula("a * b + 0 * log(a)", ["a", "b"])
    # The last episode's utility is NaN, and is replaced by a value below the minimum.
    assert reinforce.compute_episode_utilities(episodes, 0.5, utility).tolist() == [6, 6, 1, -4]


def test_a_gradient_from_a_stale_copy_updates_the_shared_network():
    """A3C's rule. Adam's first step is the learning rate, against the gradient's sign."""
    shared, stale = torch.nn.Linear(1, 1, bias=False), torch.nn.Linear(1, 1, bias=False)
    optimizer = Optimizer(shared, learning_rate=0.25)
    optimizer.vector.fill_(-1)
    torch.nn.init.ones_(stale.weight)
    optimizer.step(stale.weight.square().sum(), model_copy=stale)
    assert (shared.weight.item(), stale.weight.item()) == (pytest.approx(-1.25), 1)
