import multiprocessing
from dataclasses import replace

import numpy as np
import pytest
import torch

from paretoboard.algorithms.common.config import TrainingConfig
from paretoboard.errors import InputError, ParetoboardError
from paretoboard.policies.agent import EpisodeActor
from paretoboard.policies.checkpoints import dump_agent, load_agent
from paretoboard.training.archive import Archive, TrainingState
from paretoboard.training.callback import Callback
from paretoboard.training.trainer import Trainer
from tests.toys import (
    Bandit,
    ContinuousBandit,
    Corridor,
    EndlessChoice,
    RandomFirstReward,
    ScriptedRewards,
    get_front_values,
    load_entry_as_policy,
    make_catalogue_task,
    make_toy_task,
    train_on_task,
)

pytestmark = pytest.mark.slow

SMALL_NETWORK = {"hidden_layers": [32]}
DQN_EXTENSIONS = [
    {"double": True},
    {"prioritised": True},
    {"dueling": True},
    {"n_step": 3},
    {"distributional": True},
    {"noisy": True},
]
A2C_TARGETS = ["monte-carlo", "n-step", "monte-carlo-baseline", "n-step-baseline", "learned-q"]
TABULAR_CASES = [("q-learning", {}), ("dyna-q", {})]
DQN_CASES = [*(("dqn", SMALL_NETWORK | extension) for extension in [{}, *DQN_EXTENSIONS]), ("rainbow", SMALL_NETWORK)]
ACTOR_CRITIC_CASES = [
    *(("a2c", SMALL_NETWORK | {"target": target}) for target in A2C_TARGETS),
    ("a3c", SMALL_NETWORK),
    ("ppo", SMALL_NETWORK),
]
REINFORCE_CASES = [("reinforce", SMALL_NETWORK), ("reinforce", SMALL_NETWORK | {"baseline": False})]
ONE_CASE_PER_ALGORITHM = list(
    dict(TABULAR_CASES + DQN_CASES[:1] + DQN_CASES[-1:] + ACTOR_CRITIC_CASES + REINFORCE_CASES).items()
)


def get_values_by_weights(trainer):
    return {tuple(entry.conditioning.tolist()): entry.evaluation.value.tolist() for entry in trainer.archive.entries}


@pytest.mark.parametrize(
    ("algorithm", "settings"), TABULAR_CASES + DQN_CASES + ACTOR_CRITIC_CASES + REINFORCE_CASES, ids=str
)
def test_a_baseline_learns_each_weights_optimum_and_reports_vector_returns(algorithm, settings):
    steps = 8_000 if (algorithm, settings) in TABULAR_CASES + DQN_CASES else 10_000
    trainer = train_on_task(make_toy_task(Corridor), algorithm, steps, weights=[[0.05, 0.95], [0.6, 0.4]], **settings)
    assert get_values_by_weights(trainer) == {(0.05, 0.95): [1, -1], (0.6, 0.4): [12, -4]}
    assert trainer.steps <= steps


@pytest.mark.parametrize(("algorithm", "settings"), [REINFORCE_CASES[0], *ACTOR_CRITIC_CASES[3:]], ids=str)
def test_gaussian_policies_find_the_best_continuous_action(algorithm, settings):
    trainer = train_on_task(make_toy_task(ContinuousBandit), algorithm, 12_000, weights=[[0.3, 0.7]], **settings)
    assert get_front_values(trainer)[0, 0] == pytest.approx(0.3 / 0.7, abs=0.1)


@pytest.mark.parametrize(("algorithm", "settings"), TABULAR_CASES + DQN_CASES + ACTOR_CRITIC_CASES, ids=str)
def test_values_bootstrap_at_a_time_limit(algorithm, settings):
    """The return truncated at 2 steps is 1.5, but the state is non-terminal, so its value is 1 / (1 - 0.5)."""
    if "hidden_layers" in settings:
        settings = settings | {"learning_rate": 0.02, "environments": 2}
    task = replace(make_toy_task(EndlessChoice, gamma=0.5, limit=2), evaluation_steps=100)
    agent = train_on_task(task, algorithm, 3_000, weights=[[1, 0]], **settings).state.latest_checkpoint.agent
    if agent.kind == "q-table":
        value = agent.arrays["values"].max()
    else:
        model, weights = agent.model, torch.ones(1, 1).double()
        features = model.features(torch.zeros(1, 1).double())
        normalized_value = (
            model(features, weights)[0, 0].mean()
            if agent.kind == "q"
            else model.compute_values(features, model.encode_weights(weights))
        )
        value = (normalized_value * model.scale).item()
    assert value == pytest.approx(2, rel=0.1)


def test_reinforce_conditions_on_the_accrued_return():
    """The expected utility of a policy that ignores the first reward is at most 0.5."""
    (entry,) = train_on_task(
        make_toy_task(RandomFirstReward), "reinforce", 8_000, utility="min(a, b)", **SMALL_NETWORK
    ).archive.entries
    assert entry.evaluation.discounted.min(axis=1).mean() == 1
    policy = load_entry_as_policy(entry)
    _, state = policy.act(0)
    assert [policy.act(0, state, reward)[0] for reward in ([1, 0], [0, 1])] == [1, 0]
    with pytest.raises(InputError, match="reward: this policy needs"):
        policy.act(0, state)


@pytest.mark.parametrize(("algorithm", "settings"), ONE_CASE_PER_ALGORITHM, ids=str)
def test_a_loaded_baseline_keeps_its_actions_and_takes_no_weights(algorithm, settings):
    trainer = train_on_task(make_toy_task(Corridor), algorithm, 200, **settings)
    assert set(get_values_by_weights(trainer)) == {(1, 0), (0, 1)}
    entry = trainer.archive.entries[0]
    loaded = load_agent(dump_agent(entry.checkpoint.agent))
    assert [EpisodeActor(loaded).select_action(s, entry.conditioning) for s in np.arange(4)[:, None]] == [
        EpisodeActor(entry.checkpoint.agent).select_action(s, entry.conditioning) for s in np.arange(4)[:, None]
    ]
    assert not loaded.takes_weights


@pytest.mark.parametrize(
    ("algorithm", "settings"), [case for case in ONE_CASE_PER_ALGORITHM if case[0] != "a3c"], ids=str
)
def test_training_is_reproducible_for_a_seed(algorithm, settings):
    task = replace(make_toy_task(Bandit, mean_rewards=[(1, 0), (0, 1)], noise=0.3), evaluation_steps=100)
    first, repeated = (train_on_task(task, algorithm, 300, weights=[[1, 0]], **settings) for _ in range(2))
    assert dump_agent(first.state.latest_checkpoint.agent) == dump_agent(repeated.state.latest_checkpoint.agent)


def test_even_weighting_spaces_weights_uniformly():
    trainer = train_on_task(make_toy_task(Corridor), "q-learning", 5_000, weighting="even", trainings=5)
    assert sorted(weights[0] for weights in get_values_by_weights(trainer)) == [0, 0.25, 0.5, 0.75, 1]


def test_linear_support_stops_at_the_complete_coverage_set():
    trainer = train_on_task(
        make_catalogue_task("deep-sea-treasure-v0", 0.99), "dyna-q", 120_000, weighting="linear-support", trainings=40
    )
    assert len(trainer.archive.front) == 10
    assert len(trainer.archive.entries) < 25


def test_a_resumed_baseline_trains_only_the_remaining_weights():
    finished_entries = train_on_task(make_toy_task(Corridor), "q-learning", 2_000, weights=[[0.6, 0.4]]).archive.entries
    config = TrainingConfig(make_toy_task(Corridor), "q-learning", max_steps=2_000, weights=[[0.6, 0.4], [0.05, 0.95]])
    trainer = Trainer(config, state=TrainingState(Archive(finished_entries, is_baseline=True), steps=2_000))
    trainer.run()
    assert get_values_by_weights(trainer) == {(0.05, 0.95): [1, -1], (0.6, 0.4): [12, -4]}
    assert finished_entries[0] in trainer.archive.entries


def test_a3c_counts_its_workers_cpu_time_and_terminates_them():
    class ChildProcessCounter(Callback):
        max_count = 0

        def on_step(self, trainer):
            self.max_count = max(self.max_count, len(multiprocessing.active_children()))
            return True

    trainer = Trainer(
        TrainingConfig(make_toy_task(Corridor), "a3c", {"processes": 3}, max_steps=6_000, weights=[[1, 0]]),
        ChildProcessCounter(),
    )
    trainer.run()
    assert (trainer.callback.max_count, multiprocessing.active_children()) == (3, [])
    assert 0 < trainer.context.worker_cpu_seconds < trainer.cpu_seconds


def test_an_error_in_an_a3c_worker_fails_the_run_with_its_cause():
    with pytest.raises(ParetoboardError, match="NaN"):
        train_on_task(
            make_toy_task(ScriptedRewards, gamma=1, rewards=[(0, 0)] * 60 + [(np.nan, 0)]),
            "a3c",
            2_000,
            weights=[[1, 0]],
        )


@pytest.mark.parametrize("algorithm", ["q-learning", "ppo", "dqn", "reinforce"])
def test_environment_instances_do_not_leak_across_weights(algorithm):
    task = make_toy_task(Corridor, deterministic=True)
    task.verified = True  # or the final evaluation would open copies to replay each policy
    train_on_task(task, algorithm, 600, weighting="even", trainings=20)
    assert len(task.open_envs) < 12
