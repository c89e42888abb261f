"""Q-learning's update rules, against hand-computed values."""

import random

import numpy as np
import pytest
import torch

from paretoboard.algorithms import dqn, q_learning
from paretoboard.algorithms.common.replay import NStepReplayBuffer
from paretoboard.algorithms.common.state_index import TERMINAL
from paretoboard.policies.networks import NoisyLinear
from paretoboard.policies.neural import combine_dueling_heads
from tests.toys import make_rollout

UNIT_TENSOR = torch.ones(1, 1)


def test_the_tabular_update_bootstraps_from_the_max_q_value_unless_terminated():
    table = q_learning.QTable(action_count=2, gamma=0.5, optimistic_value=0)
    table.q_values = [[0, 0], [2, 6]]
    table.update_value(0, 0, reward=1, next_state=1, learning_rate=0.5)
    table.update_value(0, 1, reward=1, next_state=TERMINAL, learning_rate=0.5)
    assert table.q_values[0] == [2, 0.5]


def test_the_dyna_model_samples_transitions_at_their_observed_frequency():
    model = q_learning.SampleModel(random.Random(0))
    for reward in (0, 0, 0, 4):
        model.add_transition(0, 1, reward, TERMINAL)
    transitions = np.array(list(model.sample_transitions(4_000)))
    assert transitions.mean(axis=0) == pytest.approx([0, 1, 1, TERMINAL], abs=0.1)


def test_td_targets_use_the_greedy_action_of_each_weight():
    values = torch.tensor([[[4.0, 0], [0, 2]]] * 3)
    weights, discounts = torch.tensor([[1.0, 0], [0, 1], [1, 0]]), torch.tensor([0.5, 0.5, 0])
    transition_batch = torch.zeros(3, 1), torch.ones(3, 1, 2), discounts[:, None], values[:, None], values[:, None]
    assert dqn.compute_td_targets(*transition_batch, weights).tolist() == [[3, 1], [1, 2], [1, 1]]
    assert dqn.compute_action_gap(values, torch.tensor([0, 1, 1]), weights).tolist() == [[0, 0], [0, 0], [4, -2]]


def test_double_q_learning_evaluates_the_online_networks_greedy_action():
    target_values, online_values = torch.tensor([[[[8.0], [2.0]]]]), torch.tensor([[[[0.0], [1.0]]]])
    assert (
        dqn.compute_td_targets(
            UNIT_TENSOR, UNIT_TENSOR[None], UNIT_TENSOR / 2, target_values, target_values, UNIT_TENSOR
        ).item()
        == 5
    )
    assert (
        dqn.compute_td_targets(
            UNIT_TENSOR, UNIT_TENSOR[None], UNIT_TENSOR / 2, target_values, online_values, UNIT_TENSOR
        ).item()
        == 2
    )


@pytest.mark.parametrize(("actions", "expected"), [([1, 0, 0], 30 + 1), ([1, 0, 1], 20 + 2), ([1, 1, 0], 10 + 4)])
def test_an_n_step_target_bootstraps_at_the_first_non_greedy_action(actions, expected):
    partial_returns, discounts = torch.tensor([[[10.0], [20], [30]]]), torch.tensor([[0.5, 0.25, 0.125]])
    values = torch.tensor([[[[8.0], [2.0]]] * 3])
    assert (
        dqn.compute_td_targets(torch.tensor([actions]), partial_returns, discounts, values, values, UNIT_TENSOR).item()
        == expected
    )


def test_dueling_adds_the_state_value_to_mean_centered_advantages():
    assert combine_dueling_heads(torch.tensor([[[10.0], [1], [3]]])).ravel().tolist() == [9, 11]


def test_the_quantile_loss_gradient_is_weighted_by_the_quantile_level():
    quantiles = torch.tensor([[5.0, 5.0]], requires_grad=True)
    dqn.compute_quantile_losses(quantiles, torch.tensor([[0.0, 100.0]])).backward()
    assert quantiles.grad[0].tolist() == pytest.approx([(0.75 - 0.25) / 4, (0.25 - 0.75) / 4], abs=1e-4)


def test_a_noisy_layer_has_its_parameters_variance_and_none_in_eval_mode():
    torch.manual_seed(0)
    layer, rows = NoisyLinear(1, 1), torch.zeros(20_000, 1)
    assert layer(rows).var().item() == pytest.approx(0.5**2 * np.sqrt(2 / np.pi), rel=0.05)  # E|z| for a normal z
    assert layer.eval()(rows).unique().tolist() == layer.bias.tolist()


def test_n_step_transitions_stop_with_their_episode_and_bootstrap_at_a_time_limit():
    replay = NStepReplayBuffer(100, 1, 1, gamma=0.5, n_step=3)
    done, terminated = [0, 0, 0, 1, 0, 1, 0], [False] * 5 + [True, False]
    replay.add(make_rollout(range(7), [[8]] * 7, done, terminated))
    rows = replay.get_transitions(np.arange(7))
    assert rows.rewards[:, -1, 0].tolist() == [14, 14, 12, 8, 12, 8, 8]
    assert rows.next_observations[:, -1, 0].tolist() == [12, 13, 13, 13, 15, 15, 16]
    assert rows.discounts[:, -1].tolist() == [0.125, 0.125, 0.25, 0.5, 0, 0, 0.5]


def sample_batch(replay, batch_size=4_000):
    return replay.get_transitions(replay.sample_indices(batch_size, np.random.default_rng(0)))


def test_priorities_bias_sampling_and_importance_weights_correct_it():
    replay = NStepReplayBuffer(100, 1, 1, 1, 1)
    replay.add(make_rollout([0, 1], [[0], [0]], [False, False]))
    replay.update_priorities(np.arange(2), np.array([1.0, 9.0]), progress=0)
    assert sample_batch(replay).observations.mean() == pytest.approx(0.75, abs=0.02)
    assert replay.update_priorities(np.arange(2), np.ones(2), progress=1) == pytest.approx([1.5, 0.5], abs=0.01)


def test_stratified_replay_samples_states_uniformly_and_preserves_outcome_frequencies():
    replay = NStepReplayBuffer(1_000, 1, 2, 1, 1)
    replay.add(make_rollout([0] * 500 + [1], [(index % 4 == 0, 0) for index in range(501)], [False] * 501))
    batch = sample_batch(replay)
    assert batch.observations.mean() == pytest.approx(0.5, abs=0.03)
    assert batch.rewards[batch.observations[:, 0] == 0, 0, 0].mean() == pytest.approx(0.25, abs=0.03)


def test_a_full_replay_buffer_evicts_the_oldest_transitions():
    replay = NStepReplayBuffer(100, 1, 2, 1, 1)
    replay.add(make_rollout(range(250), [(0, 0)] * 250, [False] * 250))
    assert set(sample_batch(replay).observations.ravel()) == set(range(150, 250))
