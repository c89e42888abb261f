"""Stochastic tabular policies that result from votes of reward sources (Shelton 2000)."""

from enum import IntEnum
from functools import cached_property

import numpy as np

from paretoboard.analysis.ballots import Sources, compute_policy, make_flat_ballots, solve_equilibrium
from paretoboard.environments.spaces import ObservationCodec
from paretoboard.policies.agent import Agent


class VotingRule(IntEnum):
    EQUILIBRIUM = 0
    FLAT = 1  # with one source, its preferred policy; with none, the uniform policy


Vote = tuple[VotingRule, tuple[bool, ...]]  # the rule, and whether each source is present


def get_grid_shape(observations: ObservationCodec) -> list[int]:
    return [int(span) + 1 for span in observations.high - observations.low]


def to_grid_cells(observations: ObservationCodec, rows: np.ndarray) -> np.ndarray:
    """Returns the flat grid index of each observation of a finite space, clipped to the bounds of the space."""
    return np.ravel_multi_index(
        tuple((rows - observations.low).astype(int).T), get_grid_shape(observations), mode="clip"
    )


def sample_actions(cumulative_probabilities: np.ndarray, uniform_samples: np.ndarray) -> np.ndarray:
    """Inverse transform sampling. The shapes are (batch, actions) and (batch,)."""
    return (cumulative_probabilities[:, :-1] <= uniform_samples[:, None]).sum(axis=1)


def decode_vote(conditioning: list[float]) -> Vote:
    return VotingRule(int(conditioning[1])), tuple(map(bool, conditioning[2:]))


def describe_vote(vote: Vote, names: list[str]) -> str:
    rule, present_mask = vote
    present = [name for name, is_present in zip(names, present_mask, strict=True) if is_present]
    if rule == VotingRule.EQUILIBRIUM:
        return f"equilibrium of {', '.join(present)}"
    return {0: "uniform policy", 1: f"favourite of {''.join(present)}"}.get(
        len(present), f"flat voting by {', '.join(present)}"
    )


class VotedAgent(Agent):
    """Stores the fitted preferences of each source, and the ballots of several votes.

    A conditioning is (vote index, rule, whether each source is present). `arrays["cells"]` lists the visited
    observations; in any other, the policy is uniform. Actions are sampled from NumPy's global generator, which
    evaluation and playback seed.
    """

    kind = "voted"
    min_episodes_per_env = 8

    @property
    def sources(self) -> Sources:
        return Sources(self.arrays["importance"], self.arrays["preferred"])

    def solve_votes(self, votes: list[Vote]) -> tuple["VotedAgent", np.ndarray]:
        """Returns an agent with the same sources and the ballots of `votes`, and a conditioning for each vote."""
        ballots = np.zeros((len(votes), *self.sources.preferred.shape))
        exploitability = np.zeros(len(votes))
        for index, (rule, present) in enumerate(votes):
            voters = np.flatnonzero(present)
            sources = self.sources.select_sources(voters)
            if rule == VotingRule.EQUILIBRIUM:
                ballots[index, voters], exploitability[index], _ = solve_equilibrium(sources)
            else:
                ballots[index, voters] = make_flat_ballots(sources)
        arrays = self.arrays | {"ballots": ballots, "exploitability": exploitability}
        conditionings = [(index, rule, *present) for index, (rule, present) in enumerate(votes)]
        return VotedAgent(self.observations, self.actions, self.config, arrays), np.array(conditionings, dtype=float)

    @cached_property
    def _cumulative_probabilities(self) -> np.ndarray:
        """(votes, cells, actions)."""
        ballots = self.arrays["ballots"]
        cell_count = int(np.prod(get_grid_shape(self.observations)))
        policies = np.full((len(ballots), cell_count, self.actions.size), 1 / self.actions.size)
        policies[:, self.arrays["cells"]] = [compute_policy(vote) for vote in ballots]
        return policies.cumsum(axis=2)

    def compute_raw_actions(self, observations: np.ndarray, conditionings: np.ndarray, steps: np.ndarray) -> np.ndarray:
        vote_indices = conditionings[:, 0].astype(int)
        cells = to_grid_cells(self.observations, observations)
        return sample_actions(self._cumulative_probabilities[vote_indices, cells], np.random.random(len(cells)))
