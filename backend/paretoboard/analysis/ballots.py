"""The game in which sources of reward vote on actions (Shelton 2000).

A source's ballot is its influence on each observation times its vote there: a table (observations, actions) that sums
to 1. Arrays over all sources have one more axis in front.
"""

from typing import NamedTuple

import numpy as np

from paretoboard.analysis.weights import to_simplex

NEUTRAL_BALLOT_MASS = 1e-4  # of a uniform ballot at each observation, so that the policy is always defined
TOLERANCE = 1e-6
MAX_SWEEPS = 500
# The grid search for the Lagrange multiplier of influence is as precise as 40 bisections, in fewer NumPy calls.
SEARCH_GRID_SIZE, SEARCH_ROUNDS = 32, 8


class Sources(NamedTuple):
    importance: np.ndarray  # (sources, observations): each row sums to 1
    preferred: np.ndarray  # (sources, observations, actions): each source's preferred policy

    def select_sources(self, present: np.ndarray) -> "Sources":
        return Sources(self.importance[present], self.preferred[present])


class Equilibrium(NamedTuple):
    ballots: np.ndarray
    exploitability: float  # the maximum gain in modelled return from a unilateral deviation
    sweeps: int


def tally_ballots(ballots: np.ndarray) -> np.ndarray:
    return NEUTRAL_BALLOT_MASS / ballots.shape[2] + ballots.sum(axis=0)


def compute_policy(ballots: np.ndarray) -> np.ndarray:
    return to_simplex(tally_ballots(ballots))


def make_flat_ballots(sources: Sources) -> np.ndarray:
    """Each source votes for its preferred policy, with equal influence on every observation."""
    return sources.preferred / sources.preferred.shape[1]


def compute_modelled_return(importance: np.ndarray, preferred: np.ndarray, votes: np.ndarray) -> float:
    """Up to a constant and a scale; `votes` is the tally of all ballots."""
    return float(importance @ (preferred * np.log(to_simplex(votes))).sum(axis=1))


def _compute_sorted_cumsums(preferred: np.ndarray, other_votes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cumulative sums of both arrays over the actions, in descending order of `preferred / other_votes`."""
    order = np.arange(len(other_votes))[:, None], np.argsort(-preferred / other_votes, axis=1)
    return preferred[order].cumsum(axis=1), other_votes[order].cumsum(axis=1)


def find_best_ballot(preferred: np.ndarray, other_votes: np.ndarray, influence: np.ndarray) -> np.ndarray:
    """The optimal ballot for a given `influence`, by water-filling: under-represented actions are raised first.

    Clipping the unconstrained vote would be correct for two actions only.
    """
    preferred_sums, other_sums = _compute_sorted_cumsums(preferred, other_votes)
    water_level = ((influence[:, None] + other_sums) / preferred_sums).min(axis=1)
    return (water_level[:, None] * preferred - other_votes).clip(0)


def find_best_influence(importance: np.ndarray, preferred: np.ndarray, other_votes: np.ndarray) -> np.ndarray:
    """Allocates influence so that its marginal return equals one price, a Lagrange multiplier, at every observation."""
    is_important = importance > 0
    preferred_sums, other_sums = _compute_sorted_cumsums(preferred[is_important], other_votes[is_important])
    preferred_sums, other_sums = preferred_sums[:, :-1], other_sums[:, :-1]
    other_tails = other_votes[is_important].sum(axis=1, keepdims=True) - other_sums
    cost = other_tails.clip(1e-300) / importance[is_important, None]
    numerator = 2 * preferred_sums * other_tails
    min_log_price, log_price_step = -30.0, 60.0
    for _ in range(SEARCH_ROUNDS):
        log_price_step /= SEARCH_GRID_SIZE
        prices = np.exp(min_log_price + log_price_step * np.arange(1, SEARCH_GRID_SIZE + 1))[:, None, None] * cost
        linear_term = prices + (1 - preferred_sums).clip(0)
        denominator = linear_term + np.sqrt(linear_term**2 + 4 * prices * preferred_sums)
        influences = (numerator / denominator - other_sums).max(axis=2).clip(0)
        # The lowest price at which the total influence is at most 1.
        price_index = min(int((influences.sum(axis=1) > 1).sum()), SEARCH_GRID_SIZE - 1)
        min_log_price += log_price_step * price_index
    influence = np.zeros_like(importance)
    influence[is_important] = influences[price_index]
    return influence + (1 - influence.sum()) * importance


def find_best_response(importance: np.ndarray, preferred: np.ndarray, other_votes: np.ndarray) -> np.ndarray:
    return find_best_ballot(preferred, other_votes, find_best_influence(importance, preferred, other_votes))


def _compute_response_and_gain(sources: Sources, ballots: np.ndarray, source: int) -> tuple[np.ndarray, float]:
    """The best response of `source`, and the resulting gain in its modelled return."""
    own = sources.select_sources(np.array(source))
    other_votes = tally_ballots(np.delete(ballots, source, axis=0))
    response = find_best_response(*own, other_votes)
    current_return = compute_modelled_return(*own, other_votes + ballots[source])
    return response, compute_modelled_return(*own, other_votes + response) - current_return


def compute_exploitability(sources: Sources, ballots: np.ndarray) -> float:
    return max([0.0, *(_compute_response_and_gain(sources, ballots, source)[1] for source in range(len(ballots)))])


def solve_equilibrium(sources: Sources, tolerance: float = TOLERANCE, max_sweeps: int = MAX_SWEEPS) -> Equilibrium:
    """Sequential best-response iteration; simultaneous updates often cycle. Convergence is not guaranteed."""
    ballots = sources.importance[..., None] * sources.preferred
    gains = np.zeros(len(ballots))
    for sweep in range(max_sweeps):
        # The convergence test is skipped while the previous sweep's gains are large.
        if gains.max(initial=0) < 10 * tolerance:
            exploitability = compute_exploitability(sources, ballots)
            if exploitability < tolerance:
                return Equilibrium(ballots, exploitability, sweep)
        for source in range(len(ballots)):
            ballots[source], gains[source] = _compute_response_and_gain(sources, ballots, source)
    return Equilibrium(ballots, compute_exploitability(sources, ballots), max_sweeps)
