"""The one scorer for both tools. It imports neither, so that it runs in either virtual environment."""

from collections.abc import Callable
from typing import Any

import mo_gymnasium
import moocore
import numpy as np
from pymoo.util.ref_dirs import get_reference_directions

from benchmarks.tasks import BenchmarkTask

Actor = Callable[[Any], Any]  # observation -> action, for one episode
NEGLIGIBLE_DISCOUNT = 1e-3


class Scorer:
    def __init__(self, benchmark: BenchmarkTask) -> None:
        self.benchmark = benchmark
        self.env = mo_gymnasium.make(benchmark.environment, **benchmark.args)
        self.objective_count = self.env.unwrapped.reward_space.shape[0]
        self.weights = get_reference_directions("energy", self.objective_count, 50, seed=1)

    def evaluate_actor(self, make_episode_actor: Callable[[], Actor]) -> np.ndarray:
        """Mean discounted return over the same seeds for every policy."""
        global_rng_state = np.random.get_state()
        total = np.zeros(self.objective_count)
        for seed in range(self.benchmark.episodes):
            np.random.seed(seed)  # minecart draws its ore from the global generator
            act, discount, done = make_episode_actor(), 1.0, False
            observation, _ = self.env.reset(seed=seed)
            while not done and discount > NEGLIGIBLE_DISCOUNT:
                observation, reward, terminated, truncated, _ = self.env.step(act(observation))
                total += discount * np.asarray(reward)
                discount *= self.benchmark.gamma
                done = terminated or truncated
        np.random.set_state(global_rng_state)
        return total / self.benchmark.episodes

    def compute_best_utilities(self, values: np.ndarray) -> np.ndarray:
        return (self.weights @ np.asarray(values).T).max(axis=1)

    def compute_expected_utility(self, values: np.ndarray) -> float:
        return float(self.compute_best_utilities(values).mean())

    def get_known_front(self) -> np.ndarray:
        return moocore.filter_dominated(np.array(self.env.unwrapped.pareto_front(self.benchmark.gamma)), maximise=True)

    def compute_known_front_recall(self, values: np.ndarray) -> float:
        gaps = np.abs(self.get_known_front()[:, None] - np.asarray(values)[None]).max(axis=2)
        return float((gaps.min(axis=1) < 1e-3).mean())
