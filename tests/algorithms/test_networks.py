from dataclasses import replace

import numpy as np
import pytest
import torch

from paretoboard.policies.agent import EpisodeActor
from paretoboard.policies.checkpoints import dump_agent, load_agent
from tests.toys import (
    Bandit,
    ContinuousBandit,
    Corridor,
    DictCorridor,
    EndlessChoice,
    ImageBandit,
    ScriptedRewards,
    evaluate_under_weights,
    get_front_values,
    make_catalogue_task,
    make_toy_task,
    train_on_task,
)

pytestmark = pytest.mark.slow

CONDITIONED_ALGORITHMS = ["conditioned-ppo", "conditioned-dqn"]
NEURAL_ALGORITHMS = [*CONDITIONED_ALGORITHMS, "pcn"]


@pytest.mark.parametrize("algorithm", CONDITIONED_ALGORITHMS)
@pytest.mark.parametrize("env_class", [Corridor, DictCorridor])
def test_a_conditioned_network_is_optimal_for_each_weight(algorithm, env_class):
    trainer = train_on_task(make_toy_task(env_class), algorithm, steps=10_000)
    assert evaluate_under_weights(trainer, (0.05, 0.95)).tolist() == [1, -1]
    assert evaluate_under_weights(trainer, (0.6, 0.4)).tolist() == [12, -4]


def test_ppo_finds_the_optimal_continuous_action_for_each_weight():
    trainer = train_on_task(make_toy_task(ContinuousBandit), "conditioned-ppo", steps=30_000)
    for weight in (0.2, 0.5, 0.6):
        assert evaluate_under_weights(trainer, (weight, 1 - weight))[0] == pytest.approx(weight / (1 - weight), abs=0.2)


@pytest.mark.parametrize(("algorithm", "settings"), [("conditioned-ppo", {"imitation": 0}), ("conditioned-dqn", {})])
def test_conditioned_networks_learn_from_image_observations(algorithm, settings):
    task = replace(make_toy_task(ImageBandit), evaluation_steps=200)
    trainer = train_on_task(task, algorithm, steps=4_000, batch_size=32, hidden_layers=[32], **settings)
    assert evaluate_under_weights(trainer, (0.9, 0.1), 8).tolist() == [1, 0]
    assert evaluate_under_weights(trainer, (0.1, 0.9), 8).tolist() == [0, 1]


def test_pcn_reaches_the_concave_point():
    trainer = train_on_task(make_toy_task(Corridor), "pcn", steps=10_000)
    assert get_front_values(trainer).tolist() == [[1, -1], [5, -2], [6, -3], [12, -4]]


def test_pcn_spans_the_front_of_a_continuous_action():
    values = get_front_values(train_on_task(make_toy_task(ContinuousBandit), "pcn", steps=5_000))
    assert len(values) > 10
    assert np.ptp(values[:, 0]) > 1.5


@pytest.mark.parametrize("algorithm", CONDITIONED_ALGORITHMS)
def test_the_front_is_complete_when_objective_scales_differ(algorithm):
    mean_rewards = [(300, -0.02), (250, -0.005), (0, 0)]
    trainer = train_on_task(make_toy_task(Bandit, mean_rewards=mean_rewards), algorithm, steps=30_000)
    assert get_front_values(trainer).tolist() == sorted(map(list, mean_rewards))


@pytest.mark.parametrize("algorithm", NEURAL_ALGORITHMS)
def test_stored_values_are_not_normalized(algorithm):
    trainer = train_on_task(make_toy_task(ScriptedRewards, rewards=[(300, -0.02)]), algorithm, steps=500)
    assert get_front_values(trainer).tolist() == [[300, -0.02]]


def test_critics_bootstrap_at_a_time_limit():
    """The return truncated at 3 steps is 2.4, but the state is non-terminal, so its value is 1 / (1 - 0.8)."""
    task = replace(make_toy_task(EndlessChoice, gamma=0.8, limit=3), evaluation_steps=100)
    state, weights = torch.zeros(1, 1).double(), torch.tensor([[1.0, 0]]).double()
    ppo = train_on_task(task, "conditioned-ppo", steps=20_000).state.latest_checkpoint.agent.model
    state_values = ppo.compute_values(ppo.features(state), ppo.encode_weights(weights)) * ppo.scale
    assert state_values[0, 0].item() == pytest.approx(5, rel=0.1)
    dqn = train_on_task(task, "conditioned-dqn", steps=20_000).state.latest_checkpoint.agent.model
    assert (dqn(dqn.features(state), weights) * dqn.scale)[0, 0, 0].item() == pytest.approx(5, rel=0.1)


@pytest.mark.parametrize("algorithm", NEURAL_ALGORITHMS)
def test_training_is_reproducible_and_depends_on_the_seed(algorithm):
    task = replace(make_toy_task(Bandit, mean_rewards=[(1, 0), (0, 1), (0.6, 0.6)], noise=0.3), evaluation_steps=500)
    first, repeated, other_seed = (train_on_task(task, algorithm, 1_500, seed) for seed in (1, 1, 2))
    assert dump_agent(first.state.latest_checkpoint.agent) == dump_agent(repeated.state.latest_checkpoint.agent)
    assert get_front_values(first).tolist() == get_front_values(repeated).tolist()
    assert get_front_values(first).tolist() != get_front_values(other_seed).tolist()


@pytest.mark.parametrize("algorithm", NEURAL_ALGORITHMS)
def test_a_loaded_agent_keeps_its_hidden_layers_and_actions(algorithm):
    entry = train_on_task(make_toy_task(Corridor), algorithm, steps=1_000, hidden_layers=[7]).archive.front[0]
    loaded = load_agent(dump_agent(entry.checkpoint.agent))
    assert {array.shape[-1] for name, array in loaded.arrays.items() if ".layers." in name} == {7}
    assert [EpisodeActor(loaded).select_action(s, entry.conditioning) for s in np.arange(4)[:, None]] == [
        EpisodeActor(entry.checkpoint.agent).select_action(s, entry.conditioning) for s in np.arange(4)[:, None]
    ]


@pytest.mark.parametrize("algorithm", NEURAL_ALGORITHMS)
@pytest.mark.parametrize("steps", [1, 50, 777])
def test_training_stays_within_max_steps(algorithm, steps):
    trainer = train_on_task(make_toy_task(Corridor), algorithm, steps=steps)
    assert 0.9 * steps <= trainer.steps <= steps
    assert trainer.archive.front


def test_the_count_bonus_reaches_the_mountain_car_goal_without_a_reward_signal():
    trainer = train_on_task(make_catalogue_task("mo-mountaincar-timemove-v0", 0.99), "conditioned-ppo", steps=100_000)
    assert min(entry.episode_length for entry in trainer.archive.front) < 200
