from dataclasses import replace

import numpy as np
import pytest

from paretoboard.algorithms.common.config import TrainingConfig
from paretoboard.analysis.coverage import find_convex_coverage
from paretoboard.analysis.dominance import find_pareto_coverage
from paretoboard.analysis.indicators import compute_expected_utility, compute_hypervolume
from paretoboard.errors import ParetoboardError
from paretoboard.training.trainer import Trainer
from tests.toys import (
    ContinuousBandit,
    DictCorridor,
    EndlessChoice,
    HiddenLastAction,
    HiddenTimeLimit,
    RareJackpot,
    RareLoss,
    UniqueObservations,
    get_front_values,
    make_catalogue_task,
    make_toy_task,
    train_on_task,
)

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("environment", "gamma", "point_count", "ccs_count", "reference_point", "hypervolume"),
    [
        ("deep-sea-treasure-v0", 0.99, 10, 10, (0, -50), 854.85),
        ("deep-sea-treasure-concave-v0", 1, 10, 2, (0, -25), 1155),
        ("deep-sea-treasure-mirrored-v0", 1, 10, 2, (0, -25), 1155),
        ("fruit-tree-v0", 0.99, 64, 64, (0,) * 6, 9302.38),
    ],
)
def test_the_planner_finds_the_known_front(environment, gamma, point_count, ccs_count, reference_point, hypervolume):
    values = get_front_values(train_on_task(make_catalogue_task(environment, gamma)))
    assert (len(values), find_convex_coverage(values).sum()) == (point_count, ccs_count)
    assert compute_hypervolume(values, np.array(reference_point))[0] == pytest.approx(hypervolume, abs=0.01)


def test_a_low_gamma_leaves_six_undominated_treasures():
    assert len(get_front_values(train_on_task(make_catalogue_task("deep-sea-treasure-v0", 0.95)))) == 6


@pytest.mark.parametrize("gamma", [0.9, 0.99])
def test_resource_gathering_is_within_one_percent_of_the_optimum(gamma):
    task = make_catalogue_task("resource-gathering-v0", gamma)
    optimum = np.vstack([*task.make_env().unwrapped.pareto_front(gamma), [0, gamma**17, gamma**17]])
    values = get_front_values(train_on_task(task, steps=1_000_000))
    assert compute_expected_utility(values) == pytest.approx(compute_expected_utility(optimum), rel=0.01)


def test_space_traders_has_five_pareto_policies_and_three_convex_ones():
    values = get_front_values(train_on_task(make_catalogue_task("space-traders-v0", 1), steps=300_000))
    expected = np.array([(0.7225, 0), (0.765, -5.5), (0.85, -8.5), (0.9, -14.5), (1, -22)])
    assert values == pytest.approx(expected, rel=0.02)
    assert find_convex_coverage(values).tolist() == [True, False, True, False, True]


def test_two_arms_has_one_policy_for_each_arm():
    assert get_front_values(train_on_task(make_catalogue_task("two-arms-v0", 1))).tolist() == [[0, 1], [1, 0]]


def test_the_planner_accepts_dict_observations():
    assert get_front_values(train_on_task(make_toy_task(DictCorridor, deterministic=True))).tolist() == [
        [1, -1],
        [5, -2],
        [6, -3],
        [12, -4],
    ]


def test_policies_are_nonstationary_where_the_front_requires_it():
    assert get_front_values(train_on_task(make_toy_task(EndlessChoice, limit=4))).tolist() == [
        [k, 4 - k] for k in range(5)
    ]


def test_a_large_front_is_subsampled_to_max_policies():
    values = get_front_values(
        train_on_task(
            make_toy_task(EndlessChoice, gamma=0.9, limit=19, deterministic=True), "pareto-planner", max_policies=30
        )
    )
    assert len(find_pareto_coverage(values)) == 30
    assert values.max(axis=0) == pytest.approx([(1 - 0.9**19) / 0.1] * 2)


def test_a_rare_loss_from_a_hidden_generator_is_not_missed():
    safe, risky = get_front_values(train_on_task(make_toy_task(RareLoss)))
    assert safe.tolist() == [1, 0]
    assert risky == pytest.approx([2, -0.02], abs=0.004)


def test_a_plan_in_a_stochastic_task_depends_on_the_time_limit():
    assert get_front_values(train_on_task(make_toy_task(HiddenTimeLimit, limit=6)))[-1, 0] == pytest.approx(
        2.5, abs=0.1
    )


@pytest.mark.parametrize("steps", [1, 7, 300])
def test_a_small_step_budget_is_respected_and_yields_policies(steps):
    trainer = train_on_task(make_catalogue_task("deep-sea-treasure-v0", 0.99), steps=steps)
    assert trainer.steps <= steps
    assert all(entry.is_confirmed for entry in trainer.archive.entries)
    assert trainer.archive.front


def test_exceeding_max_states_raises_an_error_that_names_the_limit():
    with pytest.raises(ParetoboardError, match="more than 50 distinct"):
        train_on_task(make_toy_task(UniqueObservations), "pareto-planner", max_states=50)


@pytest.mark.parametrize(
    ("env_class", "algorithm", "reason"),
    [
        (DictCorridor, "pareto-planner", "few and discrete"),
        (ContinuousBandit, "conditioned-ppo", "Actions are continuous"),
        (UniqueObservations, "conditioned-ppo", "more than 3,000 distinct"),
    ],
)
def test_auto_reports_the_selected_algorithm_and_the_reason(env_class, algorithm, reason):
    context = train_on_task(replace(make_toy_task(env_class), evaluation_steps=2_000), steps=5_000).context
    assert context.choice.algorithm == algorithm
    assert reason in context.choice.reason


def test_auto_falls_back_to_a_network_when_model_validation_fails_and_can_continue():
    trainer = train_on_task(make_toy_task(HiddenLastAction), steps=165_000)
    assert trainer.context.choice.algorithm == "pcn"
    assert "hide part of the state" in trainer.context.choice.reason
    max_values = get_front_values(trainer).max(axis=0)
    assert (max_values >= [6, 2]).all()  # the table's plans change their action once at most
    continued = Trainer(TrainingConfig(make_toy_task(HiddenLastAction), max_steps=1_000), state=trainer.state)
    continued.run()
    assert continued.context.choice.algorithm == "pcn"
    assert (get_front_values(continued).max(axis=0) >= max_values).all()


def test_a_rare_large_reward_does_not_fail_model_validation():
    trainer = train_on_task(make_toy_task(RareJackpot), steps=160_000)
    assert trainer.steps < 160_000
    assert trainer.context.choice.algorithm == "pareto-planner"
