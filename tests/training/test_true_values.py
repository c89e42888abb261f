"""Stored values are true, within their stated errors, wherever a simulator keeps its randomness or its state."""

import gymnasium
import numpy as np
import pytest

from paretoboard.algorithms.common.config import TrainingConfig
from paretoboard.algorithms.common.context import Snapshot
from paretoboard.environments.randomness import seed_global_rngs
from paretoboard.environments.task import Task
from paretoboard.training.trainer import Trainer
from tests.toys import ConstantActionAgent, Corridor, get_front_values, make_toy_task, train_on_task
from tests.training import simulators
from tests.training.random_mdps import RNG_SOURCES, RandomMDP, compute_true_value

pytestmark = pytest.mark.slow


def sort_by_value(trainer):
    return sorted(trainer.archive.entries, key=lambda entry: entry.evaluation.value.tolist())


@pytest.mark.parametrize(
    ("env_class", "mean_loss", "note"),
    [
        (simulators.InnerGenerator, 5, None),
        (simulators.LegacyGenerator, 10, None),
        (simulators.ModuleGenerator, 20, "ignores the seed"),
        (simulators.FixedSeedGenerator, 10, "carries state across resets"),
        (simulators.LayoutInConstructor, 10, "its copies differ"),
        (simulators.WeeklyCycle, 4, "carries state across resets"),
        (simulators.LateSeason, 16.5, "carries state across resets"),
    ],
)
def test_a_risky_policy_gets_its_true_mean_and_the_safe_policy_is_kept(env_class, mean_loss, note):
    with seed_global_rngs(9):  # the first copy then draws a layout in which the safe policy is dominated
        task = make_toy_task(env_class)
        task.evaluation_steps = 5_000
        trainer = train_on_task(task, steps=3_000)
    safe, risky = (entry.evaluation for entry in sort_by_value(trainer))
    assert (safe.value.tolist(), safe.stderr.tolist(), safe.episode_count >= 200) == ([5, -1], [0, 0], True)
    assert abs(risky.value[1] + mean_loss) < 4 * risky.stderr[1] < mean_loss
    assert [(evaluation.exact, evaluation.unconfirmed_reason) for evaluation in (safe, risky)] == [(False, None)] * 2
    assert [note in text for text in trainer.notes] == ([True] if note else [])


@pytest.mark.parametrize("is_scripted", [False, True])
def test_a_wrong_declaration_of_determinism_is_refuted(monkeypatch, is_scripted):
    if is_scripted:  # the planner would notice by itself; here only evaluation can
        monkeypatch.setattr("paretoboard.algorithms.auto.learn", learn_safe_then_risky)
    trainer = train_on_task(make_toy_task(simulators.InnerGenerator, deterministic=True), steps=3_000)
    safe, risky = (entry.evaluation for entry in sort_by_value(trainer))
    assert (safe.value.tolist(), safe.exact, risky.exact) == ([5, -1], False, False)
    assert abs(risky.value[1] + 5) < 4 * risky.stderr[1]
    assert "declared deterministic, but replays differed" in trainer.notes[0]


@pytest.mark.parametrize("is_declared", [True, False])
def test_a_deterministic_simulator_gets_its_full_front_but_only_a_declared_one_is_exact(is_declared):
    trainer = train_on_task(make_toy_task(Corridor, deterministic=is_declared), steps=3_000)
    assert get_front_values(trainer).tolist() == [[1, -1], [5, -2], [6, -3], [12, -4]]
    for entry in trainer.archive.entries:
        assert (entry.is_confirmed, entry.evaluation.exact) == (True, is_declared)
        assert is_declared or entry.evaluation.episode_count >= 200


def test_a_data_set_is_averaged_over_its_full_cycle():
    task = make_toy_task(simulators.YearOfPrices, limit=24)
    entries = train_on_task(task, steps=100_000).archive.entries
    assert len(entries) == 2
    for entry in entries:
        total, stderr = entry.evaluation.value.sum(), entry.evaluation.stderr.sum()
        assert (entry.is_confirmed, abs(total - 132) < 2 * stderr < 50) == (True, True)


def test_a_short_sample_of_a_noisy_data_set_is_not_biased_towards_its_first_days():
    task = make_toy_task(simulators.NoisyYearOfPrices, limit=24)
    task.evaluation_steps = 3_000
    for entry in train_on_task(task, "pareto-planner", steps=500).archive.entries:
        total, stderr = entry.evaluation.value.sum(), entry.evaluation.stderr.sum()
        assert abs(total - 132) < 3 * stderr < 110  # the first ten days give 27


def test_a_value_that_drifts_stays_unconfirmed_and_names_the_cause():
    task = make_toy_task(simulators.Wear)
    task.evaluation_steps = 2_000
    safe, drifting = sort_by_value(train_on_task(task, steps=1_000))
    assert (safe.is_confirmed, drifting.is_confirmed) == (True, False)
    assert "carries state across resets, and 'b' drifts" in drifting.evaluation.unconfirmed_reason


@pytest.mark.parametrize("factory", [simulators.get_shared_env, simulators.make_env_with_shared_clock])
@pytest.mark.parametrize("algorithm", ["auto", "conditioned-ppo"])
def test_copies_that_share_an_object_run_one_at_a_time(factory, algorithm):
    task = make_toy_task(factory)
    task.evaluation_steps = 2_000
    trainer = train_on_task(task, algorithm, 400)
    assert {entry.evaluation.value.sum() for entry in trainer.archive.entries} == {10}
    assert "its copies share state" in trainer.notes[0]


def test_rare_events_leave_few_policies_and_no_false_certainty_within_the_budget():
    trainer = train_on_task(make_toy_task(simulators.RareCatastrophe, limit=1_000), steps=20_000)
    assert trainer.evaluator.steps < 40_000  # 20,000 of them for the final evaluation
    assert 2 <= len(trainer.archive.entries) <= 4
    for entry in trainer.archive.entries:
        value, stderr = entry.evaluation.value, entry.evaluation.stderr
        true_value = 0.01 * (1_000 - value[0]) - 0.1 * value[0]
        assert not entry.is_confirmed or abs(value[1] - true_value) <= 2 * stderr[1] + 1e-9


@pytest.mark.parametrize("exit_action", range(3))
@pytest.mark.parametrize("is_declared", [True, False])
def test_an_early_truncation_is_no_horizon(exit_action, is_declared):
    task = make_toy_task(simulators.EarlyTruncation, limit=24, deterministic=is_declared, exit_action=exit_action)
    task.evaluation_steps = 2_000
    assert get_front_values(train_on_task(task, steps=1_000)).tolist() == [[1, -1], [5, -2], [6, -3], [12, -4]]


@pytest.mark.parametrize("is_declared", [True, False])
def test_a_time_limit_inside_the_environment_is_the_horizon(is_declared):
    values = get_front_values(
        train_on_task(make_toy_task(simulators.OwnTimeLimit, deterministic=is_declared), steps=1_000)
    )
    assert values.tolist() == [[count, 10 - count] for count in range(11)]


class LossOnHeldOutSeeds(simulators.RiskyBandit):
    """Mean loss 5, but never under a seed of candidate selection."""

    def reset(self, *, seed=None, options=None):
        self.is_held_out = seed is not None and seed >= 2**30
        return super().reset(seed=seed)

    def draw_loss(self):
        return 100.0 * (self.is_held_out and self.np_random.random() < 0.05)


def learn_safe_then_risky(context, settings):
    for action in (0, 1, 1):  # only the first checkpoint has the safe policy
        yield Snapshot(
            ConstantActionAgent(context.task.observations, context.task.actions, {}, {}), np.array([[action]])
        )


def test_a_policy_that_a_noisy_estimate_displaced_is_recovered(monkeypatch):
    monkeypatch.setattr("paretoboard.algorithms.auto.learn", learn_safe_then_risky)
    values = get_front_values(train_on_task(make_toy_task(LossOnHeldOutSeeds), steps=100))
    assert values == pytest.approx(np.array([[5, -1], [10, -5]]), abs=0.7)


def test_true_values_lie_within_two_standard_errors_95_percent_of_the_time():
    z_scores = {name: [] for name in RNG_SOURCES}
    gymnasium.register("random-mdp-v0", RandomMDP, max_episode_steps=RandomMDP.TIME_LIMIT, order_enforce=False)
    for seed in range(5 * len(RNG_SOURCES)):
        rng_source = RNG_SOURCES[seed % len(RNG_SOURCES)]
        arguments = {"mdp_seed": seed, "rng_source": rng_source}
        task = Task(
            "random-mdp-v0", 0.9, arguments, ["a", "b"], evaluation_steps=(800, 2_500)[seed // len(RNG_SOURCES) % 2]
        )
        RandomMDP.reseed_hidden_generators(seed)
        for entry in Trainer(TrainingConfig(task, "pareto-planner", seed=seed, max_steps=600)).run().entries:
            assert not entry.evaluation.exact
            if entry.is_confirmed:
                error = np.abs(entry.evaluation.value - compute_true_value(task, entry.policy))
                z_scores[rng_source] += (error / (entry.evaluation.stderr + 1e-9)).tolist()
    pooled = np.concatenate(list(z_scores.values()))
    assert len(pooled) > 250
    assert np.mean(pooled < 2) > 0.93
    assert np.median(pooled) > 0.3  # 0.67 if the errors had no allowance for rare events
    assert min(np.mean(np.array(scores) < 2) for scores in z_scores.values()) > 0.8
