"""Exact average rewards, and the bounds on equilibria of learned preferences. The voting benchmark uses them too."""

import numpy as np

from paretoboard.algorithms import voting
from paretoboard.algorithms.common.config import TrainingConfig
from paretoboard.algorithms.common.context import LearnerContext
from paretoboard.algorithms.settings import VotingSettings
from paretoboard.analysis.ballots import compute_policy, make_flat_ballots, solve_equilibrium
from paretoboard.environments.randomness import seed_global_rngs
from paretoboard.environments.task import Task

LEFT, MIDDLE = 0, 4


def make_average_reward_task(environment, **arguments):
    return Task(environment, 1.0, arguments, average=True)


def compute_stationary_distribution(task, policy):
    """Returns the stationary probability of each transition of `task.dynamics` under `policy`."""
    dynamics = task.dynamics
    states, actions = np.divmod(dynamics.pairs, dynamics.action_count)
    probabilities = policy[dynamics.observations[states], actions] * dynamics.probabilities
    transition_matrix = np.zeros((len(dynamics.start),) * 2)
    np.add.at(transition_matrix, (dynamics.next_states, states), probabilities)
    balance_equations = np.vstack([transition_matrix - np.eye(len(transition_matrix)), np.ones(len(transition_matrix))])
    state_probabilities = np.linalg.lstsq(balance_equations, np.eye(len(balance_equations))[-1], rcond=None)[0]
    return state_probabilities[states] * probabilities


class VoteOutcome:
    """The equilibrium of the `present` sources, and average rewards under it, flat voting and the uniform policy."""

    def __init__(self, task, sources, *present):
        sources = sources.select_sources(np.array(present or range(task.objective_count)))
        self.ballots, self.exploitability, self.sweeps = solve_equilibrium(sources)
        self.policy = compute_policy(self.ballots)
        self.influence = self.ballots.sum(axis=2)
        self.rewards, self.flat, self.uniform = (
            (compute_stationary_distribution(task, compute_policy(ballots)) @ task.dynamics.rewards)
            for ballots in (self.ballots, make_flat_ballots(sources), self.ballots[:0])
        )


def learn_sources(task, seed, **settings):
    with seed_global_rngs(seed):
        *_, final_snapshot = voting.learn(
            LearnerContext(TrainingConfig(task), np.random.default_rng(seed)), VotingSettings(**settings)
        )
    return final_snapshot.agent.sources


def is_within(values, low, high):
    return bool(np.all((low <= np.array(values)) & (np.array(values) <= high)))


def is_near(values, expected, tolerance):
    return is_within(values, expected - tolerance, expected + tolerance)


# (environment, arguments, {present sources: predicate on their VoteOutcome})
BOUNDS = {
    "meal": ("meal-time-v0", {}, {(0, 1): lambda outcome: is_near(outcome.policy[0, 0], 0.5, 0.03)}),
    "load-unload": (
        "load-unload-v0",
        {},
        {
            (0, 1, 2): lambda outcome: (
                is_within(outcome.rewards, 0.0032, 0.005)
                and is_within(outcome.policy[MIDDLE], 0.16, 0.32)
                and is_within(outcome.influence[:, MIDDLE], 0.5, 1)
            ),
            (0, 1): lambda outcome: is_within(outcome.rewards[:2], 0.005, 0.0093) and outcome.rewards[2] < 1e-4,
        },
    ),
    "doors": (
        "one-way-doors-v0",
        {},
        {
            (0, 1): lambda outcome: (
                is_within(outcome.rewards, np.maximum(outcome.flat, 0.062), 0.095)
                and is_near(outcome.policy[MIDDLE, LEFT], 0.5, 0.04)
                and is_within(outcome.influence[:, MIDDLE], 0.45, 0.65)
            ),
            (0,): lambda outcome: outcome.rewards[0] > 0.15 and outcome.rewards[1] < 0.001,
        },
    ),
    "strict doors": (
        "one-way-doors-v0",
        {"strict": True},
        {
            (0, 1): lambda outcome: (
                is_within(outcome.rewards, 0.09, 0.105) and is_within(outcome.influence[:, MIDDLE], 0.9, 1.001)
            )
        },
    ),
    "television": (
        "smart-tv-v0",
        {},
        {
            (0, 1, 2): lambda outcome: is_near(outcome.rewards, 0.196, 0.012),
            (0, 1): lambda outcome: is_near(outcome.rewards[:2], 0.274, 0.012),
            (0,): lambda outcome: is_near(outcome.rewards[0], 0.5, 0.005),
        },
    ),
    "elevator": (
        "elevator-v0",
        {},
        {
            (0, 1): lambda outcome: is_within(outcome.rewards, [-1.05, 0.31], [-0.87, 0.42]),
            (1,): lambda outcome: outcome.rewards[0] < -1.9 and outcome.rewards[1] > 0.55,
        },
    ),
}
