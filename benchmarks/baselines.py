"""Each baseline against the known optimum of three weights."""

import math
import sys

import numpy as np

from benchmarks.catalogue_tasks import make_task
from benchmarks.harness import format_steps, print_table, run_cached, write_result
from paretoboard.algorithms.common.config import TrainingConfig
from paretoboard.training.callback import Callback
from paretoboard.training.trainer import Trainer

SEEDS = range(3)
WEIGHTS = [(0.2, 0.8), (0.5, 0.5), (0.9, 0.1)]  # whose optima are the first, the fourth and the last treasure
MAX_STEPS = dict.fromkeys(("q-learning", "dyna-q", "dqn", "rainbow"), 30_000)
MAX_STEPS |= {"ppo": 60_000} | dict.fromkeys(("reinforce", "a2c", "a3c"), 200_000)


class StopAtOptimum(Callback):
    """Stops the run once it holds a policy with the optimal utility."""

    def __init__(self, weights: np.ndarray, optimum: float) -> None:
        self.weights, self.optimum, self.cost = weights, optimum, [math.inf, math.inf]

    def on_archive_changed(self, trainer: Trainer) -> None:
        best = max(entry.evaluation.value @ self.weights for entry in trainer.archive.front)
        if best >= self.optimum - 1e-4 and self.on_step(trainer):
            self.cost = [trainer.steps, trainer.cpu_seconds]

    def on_step(self, trainer: Trainer) -> bool:
        return math.isinf(self.cost[0])


def measure_costs(algorithm: str) -> list[list[list[float]]]:
    """Steps and CPU seconds, by weight and seed."""
    task = make_task("deep-sea-treasure-v0", 0.99)
    known = np.array(task.reference_env.unwrapped.pareto_front(task.gamma))

    def cost(weights: np.ndarray, seed: int) -> list[float]:
        finish = StopAtOptimum(weights, (known @ weights).max())
        Trainer(
            TrainingConfig(task, algorithm, {}, seed, MAX_STEPS[algorithm], weights=[weights.tolist()]), finish
        ).run()
        return finish.cost

    return [[cost(weights, seed) for seed in SEEDS] for weights in np.array(WEIGHTS)]


def print_report() -> None:
    rows = []
    for algorithm, budget in MAX_STEPS.items():
        found = np.array(run_cached(f"ours/baselines.{algorithm}", "baselines", algorithm))
        medians = [f"{format_steps(steps)} ({seconds:.2g} s)" for steps, seconds in np.median(found, axis=1)]
        rows.append([algorithm, f"{budget:,}", f"{np.isfinite(found[..., 0]).sum()} of {found[..., 0].size}", *medians])
    print_table(["Algorithm", "Step limit", "Reached", *(f"Weights {a}, {b}" for a, b in WEIGHTS)], rows)


if __name__ == "__main__":
    write_result(measure_costs(sys.argv[1]))
