import time
from dataclasses import replace

import numpy as np
import pytest

from paretoboard.algorithms.common.config import TrainingConfig
from paretoboard.analysis.indicators import compute_hypervolume
from paretoboard.errors import NOT_YET_EVALUATED
from paretoboard.policies.agent import Policy
from paretoboard.training.archive import Archive, TrainingState, stack_values
from paretoboard.training.callback import Callback
from paretoboard.training.evaluation import Evaluator
from paretoboard.training.trainer import Trainer
from tests.toys import (
    Bandit,
    ConstantActionAgent,
    Corridor,
    EndlessChoice,
    ScriptedRewards,
    Toy,
    get_front_values,
    make_catalogue_task,
    make_toy_task,
    train_on_task,
)

SMALL = {"hidden_layers": [16]}


class GlobalNoise(Toy):
    def apply_action(self, action):
        return np.eye(2)[action] + np.random.normal(size=2), True


def evaluate_constant_actions(task, actions, episode_count, **options):
    agent = ConstantActionAgent(task.observations, task.actions, {}, {})
    return Evaluator(task).evaluate_policies(
        [Policy(agent, np.array([action])) for action in actions], np.arange(episode_count), **options
    )


def test_the_first_reward_is_not_discounted():
    (result,) = evaluate_constant_actions(
        make_toy_task(ScriptedRewards, gamma=0.5, deterministic=True, rewards=[(1, 0), (0, 2), (4, 0)]), [0], 1
    )
    assert (result.value.tolist(), result.undiscounted.tolist(), result.exact) == ([2, 1], [[5, 2]], True)


def test_always_moving_down_returns_the_first_treasure_in_every_episode():
    (result,) = evaluate_constant_actions(make_catalogue_task("deep-sea-treasure-v0", 0.99), [1], 3)
    assert result.discounted == pytest.approx(np.array([(0.7, -1)] * 3))
    assert result.stderr.tolist() == [0, 0]


def test_more_episodes_than_environments_each_get_their_own_policy_and_seed():
    short, long = evaluate_constant_actions(make_toy_task(Corridor), [0, 1], 50)
    assert (short.discounted.tolist(), long.discounted.tolist()) == ([[1, -1]] * 50, [[12, -4]] * 50)
    (noisy,) = evaluate_constant_actions(make_toy_task(Bandit, mean_rewards=[(0, 0)], noise=2.0), [0], 400)
    assert len(np.unique(noisy.discounted[:, 0])) == 400
    assert noisy.stderr == pytest.approx([0.1, 0.1], rel=0.15)
    assert not noisy.exact


def test_a_truncated_episode_has_no_undiscounted_return():
    (result,) = evaluate_constant_actions(
        make_toy_task(EndlessChoice, gamma=0.5, limit=100), [0], 1, full_episodes=False
    )
    assert result.undiscounted is None
    assert result.value == pytest.approx([2, 0], rel=5e-3)


@pytest.mark.slow
def test_an_environment_on_the_global_generator_is_reproducible():
    tasks = (replace(make_toy_task(GlobalNoise), evaluation_steps=500) for _ in range(2))
    first, second = (train_on_task(task, "conditioned-ppo", 300, **SMALL) for task in tasks)
    assert get_front_values(first).tolist() == get_front_values(second).tolist()


@pytest.mark.slow
def test_final_values_have_no_selection_bias():
    """Every arm has mean 0, so only sampling noise puts a policy on the front."""

    class RecordingCallback(Callback):
        def on_archive_changed(self, trainer):
            means.append(
                stack_values(trainer.archive.entries if trainer.is_finalizing else trainer.archive.front).mean()
            )

    means = []
    trainer = Trainer(
        TrainingConfig(
            make_toy_task(Bandit, mean_rewards=[(0, 0)] * 12, noise=1.0), "conditioned-ppo", SMALL, max_steps=6_000
        ),
        RecordingCallback(),
    )
    trainer.run()
    assert max(means) > 0.1
    assert abs(means[-1]) < 0.05
    assert all(entry.is_confirmed for entry in trainer.archive.entries)


@pytest.mark.slow
def test_weights_that_all_lead_to_one_behaviour_give_one_policy():
    task = replace(make_toy_task(Bandit, mean_rewards=[(0, 0), (5, 5)], noise=0.1), evaluation_steps=4_000)
    trainer = train_on_task(task, "conditioned-ppo", 2_000)
    values = stack_values(trainer.archive.entries)
    assert len(np.unique(values, axis=0)) == len(values)
    assert values.max(axis=0) == pytest.approx([5, 5], abs=0.05)


@pytest.mark.slow
def test_the_front_never_gets_worse():
    class RecordingCallback(Callback):
        def on_archive_changed(self, trainer):
            volumes.append(compute_hypervolume(stack_values(trainer.archive.front), np.array([-1, -101]))[0])

    volumes = []
    Trainer(
        TrainingConfig(make_catalogue_task("deep-sea-treasure-v0", 0.99), "conditioned-ppo", SMALL, max_steps=12_000),
        RecordingCallback(),
    ).run()
    assert volumes == sorted(volumes)
    assert volumes[-1] > volumes[0]


@pytest.mark.slow
def test_a_time_limit_ends_a_run_that_has_no_step_limit(monkeypatch):
    ticks = iter(range(10**9))
    monkeypatch.setattr(time, "monotonic", lambda: next(ticks) / 1_000)
    trainer = Trainer(
        TrainingConfig(
            make_toy_task(Bandit, mean_rewards=[(1, 0), (0, 1)], noise=0.1), "conditioned-ppo", SMALL, max_seconds=5
        )
    )
    trainer.run()
    assert 3.5 < time.monotonic() <= 5
    assert all(entry.is_confirmed for entry in trainer.archive.entries)


@pytest.mark.parametrize("algorithm", ["pareto-planner", "conditioned-ppo"])
@pytest.mark.slow
def test_a_run_interrupted_after_its_last_step_only_runs_the_final_evaluation(algorithm):
    task = replace(make_toy_task(Bandit, mean_rewards=[(1, 0), (0, 1)], noise=0.1), evaluation_steps=2_000)
    state = train_on_task(task, algorithm, steps=1_500).state
    state.archive.revoke_confirmation(state.archive.front, NOT_YET_EVALUATED)
    for entry in state.archive.front:
        entry.is_permanent = False
    resumed = Trainer(TrainingConfig(task, algorithm, max_steps=0), state=TrainingState(Archive(state.archive.front)))
    assert all(entry.is_confirmed for entry in resumed.run().entries)
    assert get_front_values(resumed).max(axis=0) == pytest.approx([1, 1], abs=0.05)
