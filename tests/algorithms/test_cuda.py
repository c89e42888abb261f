from dataclasses import replace

import pytest
import torch

from paretoboard.errors import ParetoboardError
from tests.algorithms.test_baselines import ACTOR_CRITIC_CASES, DQN_CASES, REINFORCE_CASES, get_values_by_weights
from tests.algorithms.test_world_models import SETTINGS
from tests.live import LiveServer
from tests.toys import (
    ContinuousBandit,
    Corridor,
    ImageBandit,
    RandomFirstReward,
    evaluate_under_weights,
    get_front_values,
    make_toy_task,
    train_on_task,
)

requires_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
BASELINE_CASES = [case for case in DQN_CASES + ACTOR_CRITIC_CASES + REINFORCE_CASES if case[0] != "a3c"]
CONDITIONED_CASES = [("conditioned-ppo", 10_000), ("conditioned-dqn", 10_000), ("dreamer", 400), ("muzero", 400)]


def train_on_gpu(task, algorithm, steps, **settings):
    torch.cuda.reset_peak_memory_stats()
    initial_bytes = torch.cuda.memory_allocated()
    trainer = train_on_task(task, algorithm, steps, device="cuda", **SETTINGS.get(algorithm, {}) | settings)
    assert torch.cuda.max_memory_allocated() > initial_bytes
    return trainer


def test_cuda_is_rejected_without_a_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(ParetoboardError, match="no GPU"):
        train_on_task(make_toy_task(Corridor), "conditioned-ppo", device="cuda")


@requires_gpu
@pytest.mark.parametrize(("algorithm", "steps"), CONDITIONED_CASES)
def test_conditioned_agents_are_optimal_for_each_weight(algorithm, steps):
    trainer = train_on_gpu(make_toy_task(Corridor), algorithm, steps)
    assert [evaluate_under_weights(trainer, weights).tolist() for weights in [(0.05, 0.95), (0.6, 0.4)]] == [
        [1, -1],
        [12, -4],
    ]


@requires_gpu
@pytest.mark.parametrize(("algorithm", "settings"), BASELINE_CASES, ids=str)
def test_baselines_learn_each_weights_optimum(algorithm, settings):
    trainer = train_on_gpu(make_toy_task(Corridor), algorithm, 10_000, weights=[[0.05, 0.95], [0.6, 0.4]], **settings)
    assert get_values_by_weights(trainer) == {(0.05, 0.95): [1, -1], (0.6, 0.4): [12, -4]}


@requires_gpu
def test_pcn_finds_the_complete_front():
    trainer = train_on_gpu(make_toy_task(Corridor), "pcn", 10_000)
    assert get_front_values(trainer).tolist() == [[1, -1], [5, -2], [6, -3], [12, -4]]


@requires_gpu
def test_reinforce_maximizes_a_utility_of_the_return():
    (entry,) = train_on_gpu(make_toy_task(RandomFirstReward), "reinforce", 8_000, utility="min(a, b)").archive.entries
    assert entry.evaluation.discounted.min(axis=1).mean() == 1


@requires_gpu
@pytest.mark.parametrize(
    ("algorithm", "steps"), [("conditioned-ppo", 30_000), ("pcn", 5_000), ("dreamer", 400), ("a2c", 12_000)]
)
def test_continuous_policies_reach_the_maximum_of_each_objective(algorithm, steps):
    values = get_front_values(train_on_gpu(make_toy_task(ContinuousBandit), algorithm, steps))
    assert values.max(axis=0) == pytest.approx([2, 1], abs=0.3)


@requires_gpu
@pytest.mark.parametrize(("algorithm", "settings"), [("conditioned-ppo", {"imitation": 0}), ("conditioned-dqn", {})])
def test_conditioned_networks_learn_from_image_observations(algorithm, settings):
    task = replace(make_toy_task(ImageBandit), evaluation_steps=200)
    trainer = train_on_gpu(task, algorithm, 4_000, batch_size=32, hidden_layers=[32], **settings)
    assert evaluate_under_weights(trainer, (0.9, 0.1), 8).tolist() == [1, 0]


@requires_gpu
def test_policies_trained_and_continued_on_the_gpu_reproduce_their_value_on_the_cpu(tmp_path):
    request = {"algorithm": "conditioned-ppo", "settings": {"device": "cuda"}, "max_steps": 20_000}
    with LiveServer(tmp_path) as server:
        run = server.train_run("deep-sea-treasure-v0", **request)
        server.post(f"/runs/{run['id']}/continue", {"max_steps": 20_000})
        assert server.wait_for_run(run["id"])["status"] == "succeeded"
        for point in server.get_points(run):
            assert server.run_episode(run, f"/policies/{point['policy_id']}/act") == pytest.approx(
                point["value"], abs=1e-4
            )
