"""Voting with preferences that are learned from trials."""

from dataclasses import replace

import mo_gymnasium
import numpy as np
import pytest

from paretoboard.analysis.ballots import Sources, compute_policy, solve_equilibrium
from paretoboard.analysis.sources import fit_source
from paretoboard.policies.agent import Policy
from paretoboard.training.evaluation import Evaluator
from tests.algorithms.voting_reference import BOUNDS, VoteOutcome, learn_sources, make_average_reward_task
from tests.toys import Bandit, get_front_values, make_catalogue_task, make_toy_task, train_on_task


def compute_equilibrium_policy(sources):
    return compute_policy(solve_equilibrium(sources).ballots)


@pytest.mark.slow
@pytest.mark.parametrize("case", BOUNDS)
def test_learned_preferences_are_within_the_reference_bounds(case):
    """On one seed. `benchmarks/voting.py` checks 20."""
    environment, arguments, bounds = BOUNDS[case]
    task = make_average_reward_task(environment, **arguments)
    sources = learn_sources(task, seed=0)
    for present, is_within_bounds in bounds.items():
        outcome = VoteOutcome(task, sources, *present)
        assert is_within_bounds(outcome), (present, outcome.rewards, outcome.policy)
        assert outcome.exploitability < 1e-6
        assert outcome.sweeps <= 300


@pytest.mark.parametrize(
    ("environment", "arguments", "expected"),
    [("elevator-v0", {}, (-1.557, 0.158)), ("one-way-doors-v0", {"strict": True}, 0.0455)],
)
def test_the_uniform_policy_has_its_reference_rewards(environment, arguments, expected):
    task = make_average_reward_task(environment, **arguments)
    sources = learn_sources(task, 0, rounds=1, trial_steps=100)
    assert VoteOutcome(task, sources).uniform == pytest.approx(expected, rel=0.01)


def test_the_fit_recovers_a_source_that_follows_the_model():
    policies = np.random.default_rng(0).dirichlet(np.ones(2), (200, 3))
    importance, preferred = fit_source(policies, 5 + (np.log(policies) * [(3, 0), (0.5, 0.5), (0, 0)]).sum(axis=(1, 2)))
    assert importance == pytest.approx([0.75, 0.25, 0], abs=1e-6)
    assert preferred[:2] == pytest.approx(np.array([(1, 0), (0.5, 0.5)]), abs=1e-6)
    assert fit_source(policies, np.full(200, 0.1))[0].tolist() == [1 / 3] * 3


def test_the_equilibrium_of_given_trials_is_invariant_to_affine_rescaling_of_a_reward():
    rng = np.random.default_rng(0)
    policies = rng.dirichlet(np.ones(3), (300, 4))
    first_rewards, second_rewards = policies.reshape(300, -1).dot(rng.normal(size=(12, 2))).T

    def fit_policy(*source_rewards):
        fits = [fit_source(policies, rewards) for rewards in source_rewards]
        return compute_equilibrium_policy(Sources(*map(np.array, zip(*fits, strict=True))))

    expected = fit_policy(first_rewards, second_rewards)
    assert fit_policy(1000 * first_rewards + 7, second_rewards) == pytest.approx(expected, abs=1e-6)


@pytest.mark.slow
def test_the_equilibrium_of_a_run_is_invariant_to_rescaling_a_reward():
    task = make_average_reward_task("one-way-doors-v0")
    rescaled_task = make_average_reward_task("one-way-doors-v0")
    rescaled_task.dynamics.rewards[:, 0] *= 1000
    expected = compute_equilibrium_policy(learn_sources(task, 3, rounds=4))
    assert compute_equilibrium_policy(learn_sources(rescaled_task, 3, rounds=4)) == pytest.approx(expected, abs=0.01)


@pytest.mark.slow
def test_voting_learns_any_finite_environment_through_its_steps():
    task = replace(
        make_toy_task(Bandit, mean_rewards=[(1000, 0), (0, 1), (0, 0)]), average=True, evaluation_steps=10_000
    )
    trainer = train_on_task(task, "voting", 20_000, trials=30, trial_steps=100, rounds=4, exploration=0.8)
    equilibrium = next(entry for entry in trainer.archive.entries if entry.conditioning[0] == 0)
    assert equilibrium.evaluation.value == pytest.approx([500, 0.5], rel=0.12)


@pytest.mark.slow
@pytest.mark.parametrize("environment", sorted({case[0] for case in BOUNDS.values()}))
def test_vectorized_and_single_steps_agree_and_frames_change(environment):
    task = make_average_reward_task(environment)
    unvectorized_task = make_average_reward_task(environment)
    vars(unvectorized_task)["dynamics"] = None
    entry = train_on_task(task, "voting", 4_000, trials=20, trial_steps=200).archive.entries[0]
    policy = Policy(entry.checkpoint.agent, entry.conditioning)
    (evaluation,) = Evaluator(unvectorized_task).evaluate_policies([policy], np.arange(30))
    assert evaluation.value == pytest.approx(entry.evaluation.value, abs=6 * evaluation.stderr.max() + 1e-3)
    env = mo_gymnasium.make(environment, render_mode="rgb_array")
    env.reset(seed=0)
    frames = set()
    for step in range(8):
        env.step(step % env.action_space.n)
        frames.add(env.render().tobytes())
    assert len(frames) > 1


def make_discounted_tv_task():
    return replace(make_catalogue_task("smart-tv-v0", 0.5), evaluation_steps=5_000)


# On smart-tv-v0 with gamma 0.5, the sum of the objectives is 1.8 for the policy that shows each viewer's channel in
# their time slot, 1.63 for the next best stationary policy, 1.29 for the best constant action and 1 for random actions.
MAX_RETURN_SUM = 0.9 / (1 - 0.5)
MAX_RETURNS = 0.3 / (1 - 0.5) + 0.6 * 0.5 ** np.arange(3) / (1 - 0.5**3)  # of each viewer, on their channel throughout


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ["auto", "conditioned-ppo", "conditioned-dqn"])
def test_multi_policy_learners_find_the_discounted_optima_of_a_voting_task(algorithm):
    values = get_front_values(train_on_task(make_discounted_tv_task(), algorithm, 4_000))
    assert values.max(axis=0) == pytest.approx(MAX_RETURNS, rel=1e-3)
    assert values.sum(axis=1).max() == pytest.approx(MAX_RETURN_SUM, rel=1e-3)


@pytest.mark.slow
def test_pcn_exceeds_every_constant_action_on_a_discounted_voting_task():
    values = get_front_values(train_on_task(make_discounted_tv_task(), "pcn", 4_000))
    assert values.sum(axis=1).max() == pytest.approx(MAX_RETURN_SUM, rel=0.1)


@pytest.mark.slow
@pytest.mark.parametrize(("algorithm", "steps"), [("dyna-q", 2_000), ("reinforce", 12_000)])
def test_baselines_find_the_discounted_optimum_of_a_voting_task(algorithm, steps):
    trainer = train_on_task(make_discounted_tv_task(), algorithm, steps, weights=[[1 / 3] * 3])
    assert get_front_values(trainer).sum(axis=1).max() == pytest.approx(MAX_RETURN_SUM, rel=1e-3)
