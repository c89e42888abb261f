from functools import cache

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from paretoboard.algorithms.common.replay import SequenceReplayBuffer
from paretoboard.algorithms.dreamer import ValueBounds, compute_lambda_returns
from paretoboard.errors import InputError
from paretoboard.policies.checkpoints import dump_agent
from paretoboard.policies.dreamer import Dreamer
from paretoboard.policies.tree_search import run_tree_search
from paretoboard.policies.world_model import WorldModel
from tests.toys import (
    ContinuousBandit,
    Corridor,
    DelayedCue,
    ImageBandit,
    evaluate_under_weights,
    get_front_values,
    load_entry_as_policy,
    make_rollout,
    make_toy_task,
    train_on_task,
)

ALGORITHMS = ["dreamer", "muzero"]
SHARED_SETTINGS = {
    "hidden_layers": [48],
    "sequences": 16,
    "sequence_length": 4,
    "learning_rate": 5e-3,
    "updates_per_step": 1,
}
SETTINGS = {"dreamer": SHARED_SETTINGS | {"horizon": 4}, "muzero": SHARED_SETTINGS | {"simulations": 6}}
FIRST_OBSERVATION = torch.zeros(1, 1).double()


@cache
def train_on_corridor(algorithm):
    return train_on_task(make_toy_task(Corridor, deterministic=True), algorithm, steps=400, **SETTINGS[algorithm])


def unroll_dreamer(model, actions):
    """Yields (augmented_rewards, continue_logits) for each action, from the first observation alone."""
    world = model.world
    memory = torch.zeros(1, model.memory_size).double()
    latent = world.get_latent_mode(world.compute_posterior(memory, model.features(FIRST_OBSERVATION)))
    for action in torch.tensor(actions)[:, None]:
        memory = world.update_memory(memory, latent, model.encode_actions(action))
        latent = world.get_latent_mode(world.compute_prior(memory))
        reward_outputs, continue_logits, novelty_logits = world.predict_outcomes(torch.cat([memory, latent], dim=1))
        yield model.decode_augmented_rewards(reward_outputs, novelty_logits, action), continue_logits


def unroll_muzero(model, actions):
    state = model.encode_observations(FIRST_OBSERVATION)
    for action in torch.tensor(actions)[:, None]:
        state, reward_outputs, continue_logits, novelty_logits = model.predict_transition(state, action)
        yield model.decode_augmented_rewards(reward_outputs, novelty_logits, action), continue_logits


@pytest.mark.slow
@pytest.mark.parametrize(("algorithm", "unroll_model"), [("dreamer", unroll_dreamer), ("muzero", unroll_muzero)])
@pytest.mark.parametrize("position", range(4))
def test_the_model_predicts_each_reward_vector_and_the_termination(algorithm, unroll_model, position):
    model = train_on_corridor(algorithm).state.latest_checkpoint.agent.model
    predictions = unroll_model(model, [1] * position + [0])
    rewards, continue_logits = (torch.cat(field).detach() for field in zip(*predictions, strict=True))
    expected = [(0, -1)] * position + [(Corridor.TERMINAL_REWARDS[position], -1)]
    assert (rewards[:, :2] * model.scale).numpy() == pytest.approx(np.array(expected), abs=0.4)
    assert (continue_logits[:, 0] > 0).tolist() == [True] * position + [False]


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_the_conditioned_policy_is_optimal_for_its_weights(algorithm):
    trainer = train_on_corridor(algorithm)
    assert evaluate_under_weights(trainer, (0.05, 0.95)).tolist() == [1, -1]
    assert evaluate_under_weights(trainer, (0.6, 0.4)).tolist() == [12, -4]
    assert trainer.steps == 400


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_fixed_weights_train_a_single_policy(algorithm):
    trainer = train_on_task(
        make_toy_task(Corridor, deterministic=True), algorithm, steps=250, weights=[[0.6, 0.4]], **SETTINGS[algorithm]
    )
    assert get_front_values(trainer).tolist() == [[12, -4]]
    assert not trainer.state.latest_checkpoint.agent.takes_weights


@pytest.mark.slow
def test_dreamer_learns_continuous_actions():
    trainer = train_on_task(
        make_toy_task(ContinuousBandit, deterministic=True),
        "dreamer",
        steps=400,
        **SETTINGS["dreamer"] | {"horizon": 1},
    )
    for weight in (0.2, 0.5):
        assert evaluate_under_weights(trainer, (weight, 1 - weight))[0] == pytest.approx(weight / (1 - weight), abs=0.3)


@pytest.mark.slow
def test_dreamer_remembers_a_cue_and_returns_its_memory_in_the_state():
    trainer = train_on_task(make_toy_task(DelayedCue), "dreamer", steps=1_000, seed=1, **SETTINGS["dreamer"])
    assert evaluate_under_weights(trainer, (0.9, 0.1), 16).tolist() == [1, 0]
    policy = load_entry_as_policy(max(trainer.archive.front, key=lambda entry: entry.evaluation.value[0]))
    for cue in (0, 1):
        state = None
        for observation in (cue, 2, 3):
            action, state = policy.act(observation, state)
        assert action == cue
    with pytest.raises(InputError, match="state"):
        policy.act(3, state | {"memory": [0.0]})


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_training_is_reproducible_by_seed(algorithm):
    settings = SETTINGS[algorithm] | {"updates_per_step": 0.25}
    first, repeated, other_seed = (
        train_on_task(make_toy_task(Corridor, deterministic=True), algorithm, 30, seed, **settings)
        for seed in (1, 1, 2)
    )
    first, repeated, other_seed = (
        dump_agent(trainer.state.latest_checkpoint.agent) for trainer in (first, repeated, other_seed)
    )
    assert first == repeated != other_seed


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_image_observations_are_rejected(algorithm):
    with pytest.raises(InputError, match="vector observations"):
        train_on_task(make_toy_task(ImageBandit), algorithm)


@pytest.mark.parametrize(("depth", "simulation_count"), [(1, 4), (2, 64), pytest.param(3, 400, marks=pytest.mark.slow)])
def test_search_with_a_perfect_model_finds_the_best_action_for_each_weight(depth, simulation_count):
    """A binary tree whose leaves each reward one objective. Priors and values are uninformative.

    Node n has the children 2n and 2n + 1. Each weight vector also gives 0.3 to every leaf of the wrong subtree.
    """
    leaf_count = 2**depth
    node_rewards = torch.cat([torch.zeros(leaf_count, leaf_count), torch.eye(leaf_count), torch.zeros(1, leaf_count)])
    subtrees = 2 * torch.arange(leaf_count) // leaf_count
    weights = torch.eye(leaf_count) + 0.3 * (subtrees[:, None] != subtrees)

    def step_model(nodes, actions):
        next_nodes = (2 * nodes + actions[:, None]).clamp(max=2 * leaf_count)
        return next_nodes, node_rewards[next_nodes[:, 0]], (next_nodes < leaf_count).float()

    def evaluate_states(nodes):
        return torch.zeros(len(nodes), 2), torch.zeros(len(nodes), leaf_count)

    nodes = torch.ones(leaf_count, 1).long()
    for _ in range(depth):
        nodes = (
            2 * nodes + run_tree_search(nodes, weights, evaluate_states, step_model, simulation_count).actions[:, None]
        )
    assert (nodes[:, 0] - leaf_count).tolist() == list(range(leaf_count))


@given(st.lists(st.floats(-30, 30), min_size=2, max_size=2))
def test_the_two_hot_encoding_has_the_reward_as_its_mean(reward):
    task = make_toy_task(Corridor)
    model = WorldModel(task.observations, task.actions, 2, [4])
    probabilities = model.encode_two_hot(torch.tensor(reward))
    assert ((probabilities > 0).sum(-1) <= 2).all()
    assert probabilities.sum(-1).tolist() == pytest.approx([1, 1])
    assert (probabilities @ model.reward_bins).tolist() == pytest.approx(reward, abs=1e-4)


def test_lambda_returns_match_a_manual_calculation():
    rewards, discounts, values = torch.tensor([1.0, 2]), torch.tensor([0.5, 0.25]), torch.tensor([10.0, 8])
    assert compute_lambda_returns(rewards, discounts, values, 0.5).tolist() == [1 + 0.5 * (10 + 4) / 2, 2 + 0.25 * 8]


def test_values_are_clamped_to_the_discounted_sum_of_the_extreme_rewards():
    task = make_toy_task(Corridor)
    bounds = ValueBounds(Dreamer(task.observations, task.actions, 2, [8]), gamma=0.5)
    bounds.update_bounds(torch.tensor([[3.0, -1], [0, -2]]))
    bounds.update_bounds(torch.tensor([[1.0, -1]]))
    clamped = bounds.clamp_values(torch.tensor([[50.0, 50, 50], [-50, -50, -50], [5, -3, 0.1]]))
    assert clamped.numpy() == pytest.approx(np.array([[6, 0, 0.2], [0, -4, 0], [5, -3, 0.1]]))


def test_a_sequence_spans_rollouts_and_stops_with_its_episode():
    first = make_rollout([0, 1], [[0], [0]], [False, False])
    second = make_rollout([2, 3, 4], [[0]] * 3, [True, False, False])._replace(steps=np.array([[2], [0], [1]]))
    replay = SequenceReplayBuffer(100, first)
    replay.add(first)
    replay.add(second)
    sample = replay.sample_sequences(100, 5, np.random.default_rng(0))
    sequences = {
        tuple(observations[valid_mask])
        for observations, valid_mask in zip(sample.observations[..., 0].T, sample.valid_mask.T, strict=True)
    }
    assert sequences == {(0, 1, 2), (1, 2), (2,), (3, 4), (4,)}
