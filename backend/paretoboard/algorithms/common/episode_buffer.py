"""A buffer of the best complete episodes, for self-imitation and PCN."""

from typing import NamedTuple

import moocore
import numpy as np

from paretoboard.algorithms.common.returns import compute_returns_to_go
from paretoboard.algorithms.common.rollouts import Rollout
from paretoboard.algorithms.common.training_state import State
from paretoboard.analysis.dominance import find_distinct_rows
from paretoboard.analysis.subsampling import subsample_front

MAX_OBSERVATION_ELEMENTS = 25_000_000  # over all stored episodes


class Episode(NamedTuple):
    observations: np.ndarray
    raw_actions: np.ndarray
    rewards: np.ndarray


class ImitationBatch(NamedTuple):
    """Steps sampled from stored episodes. Each field is (batch, ...)."""

    observations: np.ndarray
    raw_actions: np.ndarray
    steps: np.ndarray
    returns: np.ndarray  # discounted return-to-go, (batch, objectives)


class EliteEpisodeBuffer:
    """Keeps episodes by the Pareto rank of their returns, one for each distinct return."""

    def __init__(self, num_envs: int, gamma: float, capacity: int) -> None:
        self.gamma = gamma
        self.capacity = capacity
        self.episodes: list[Episode] = []
        self.values = np.zeros((0, 0))
        self.ranks = np.zeros(0, dtype=int)  # 0 on the front
        self._partial_episodes: list[list[tuple[np.ndarray, ...]]] = [[] for _ in range(num_envs)]
        self._flat_steps: ImitationBatch | None = None
        self._start_offsets = self.lengths = np.zeros(0, dtype=int)

    def add(self, rollout: Rollout) -> None:
        self._insert(self._extract_episodes(rollout))

    def get_state(self, max_bytes: int) -> State:
        """Returns the best-ranked episodes that fit in `max_bytes`."""
        ranked = [self.episodes[index] for index in self.ranks.argsort(kind="stable")]
        sizes = np.cumsum([sum(column.nbytes for column in episode) for episode in ranked])
        kept = ranked[: np.searchsorted(sizes, max_bytes, side="right")]
        columns = [np.concatenate(column) for column in zip(*kept, strict=True)]
        return {"lengths": np.array([len(episode.rewards) for episode in kept], dtype=int), "columns": columns}

    def set_state(self, state: State) -> None:
        columns = [np.split(column, state["lengths"].cumsum()[:-1]) for column in state["columns"]]
        self._insert([Episode(*fields) for fields in zip(*columns, strict=True)])

    def _insert(self, new_episodes: list[Episode]) -> None:
        if not new_episodes:
            return
        # Ties go to the shortest episode, then the newest: a fixed one would overfit the policy to its initial state.
        episodes = sorted(new_episodes + self.episodes, key=lambda episode: len(episode.rewards))
        discounts = self.gamma ** np.arange(len(episodes[-1].rewards))
        values = np.array([discounts[: len(episode.rewards)] @ episode.rewards for episode in episodes])
        kept = find_distinct_rows(values)
        ranks = moocore.pareto_rank(np.tile(values[kept], 2 if values.shape[1] == 1 else 1), maximise=True)
        ranks -= ranks.min()
        mean_element_count = np.mean([episode.observations.size for episode in episodes])
        capacity = max(2, min(self.capacity, int(MAX_OBSERVATION_ELEMENTS / mean_element_count)))
        if len(kept) > capacity:
            cutoff_rank = np.sort(ranks)[capacity - 1]
            below_cutoff, at_cutoff = np.flatnonzero(ranks < cutoff_rank), np.flatnonzero(ranks == cutoff_rank)
            # Subsampling is slow, so leave spare capacity.
            remaining_capacity = capacity - len(below_cutoff) - (capacity // 4 if cutoff_rank == 0 else 0)
            at_cutoff = (
                at_cutoff[subsample_front(values[kept[at_cutoff]], remaining_capacity)]
                if cutoff_rank == 0
                else at_cutoff[:remaining_capacity]
            )
            selected = np.concatenate([below_cutoff, at_cutoff])
            kept, ranks = kept[selected], ranks[selected]
        self.episodes, self.values, self.ranks = [episodes[index] for index in kept], values[kept], ranks
        self.lengths = np.array([len(episode.rewards) for episode in self.episodes])
        self._start_offsets = self.lengths.cumsum() - self.lengths
        self._flat_steps = None

    def _extract_episodes(self, rollout: Rollout) -> list[Episode]:
        episodes = []
        for env_index, fragments in enumerate(self._partial_episodes):
            columns = (
                rollout.observations[:, env_index],
                rollout.raw_actions[:, env_index],
                rollout.rewards[:, env_index],
            )
            start = 0
            if rollout.steps[0, env_index] == 0:  # the environment was reset mid-episode
                fragments.clear()
            for end in (rollout.done[:, env_index].nonzero()[0] + 1).tolist():
                fragments.append(tuple(column[start:end] for column in columns))
                episodes.append(Episode(*map(np.concatenate, zip(*fragments, strict=True))))
                fragments.clear()
                start = end
            fragments.append(tuple(column[start:] for column in columns))
        return episodes

    def sample_steps(self, episodes: np.ndarray, rng: np.random.Generator) -> ImitationBatch:
        """Samples one step uniformly from each episode whose index is in `episodes`."""
        if self._flat_steps is None:
            observations, raw_actions, rewards = zip(*self.episodes, strict=True)
            steps = np.arange(self.lengths.sum()) - self._start_offsets.repeat(self.lengths)
            returns = np.concatenate(
                [compute_returns_to_go(episode_rewards, self.gamma) for episode_rewards in rewards]
            ).astype(np.float32)
            self._flat_steps = ImitationBatch(np.concatenate(observations), np.concatenate(raw_actions), steps, returns)
        rows = self._start_offsets[episodes] + rng.integers(self.lengths[episodes])
        return ImitationBatch(*(column[rows] for column in self._flat_steps))
