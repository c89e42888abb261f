"""How many environment steps the world models need, beside `conditioned-ppo`."""

import math
import sys

import numpy as np

from benchmarks.catalogue_tasks import make_task
from benchmarks.harness import format_steps, print_table, run_cached, write_result
from benchmarks.scoring import Scorer
from benchmarks.tasks import BENCHMARK_TASKS
from paretoboard.algorithms.common.config import TrainingConfig
from paretoboard.training.archive import stack_values
from paretoboard.training.callback import Callback
from paretoboard.training.trainer import Trainer

SEEDS = range(3)
TARGET_FRACTION = 0.97  # of the optimal expected utility
WORLD_MODELS = ("dreamer", "muzero")
# Each learner paces itself by its step limit, so PPO is run with several. 0 is the default: 60 s and no step limit.
PPO_LIMITS = (1_500, 3_000, 5_000, 10_000, 30_000, 0)
MAX_STEPS_BY_TASK = {"fruit5-planner": 1_000, "dst-planner": 3_000}  # the world models' step limits
CONTINUOUS_COMPARISON = (
    "lunar-lander",
    [(model, 6_000) for model in WORLD_MODELS] + [("conditioned-ppo", n) for n in (6_000, 30_000, 100_000)],
)


class StopAtLevel(Callback):
    """Stops the run once its front is worth the level."""

    def __init__(self, scorer: Scorer, level: float) -> None:
        self.scorer, self.level, self.cost = scorer, level, [math.inf] * 3

    def on_archive_changed(self, trainer: Trainer) -> None:
        if (
            self.scorer.compute_expected_utility(stack_values(trainer.archive.front)) >= self.level
            and not trainer.is_cancelled
        ):
            self.cost = min(self.cost, [trainer.steps, trainer.evaluator.steps, trainer.cpu_seconds])

    def on_step(self, trainer: Trainer) -> bool:
        return math.isinf(self.cost[0])


def measure_costs(name: str, algorithm: str, limit: int, seed: int) -> list[float]:
    """[steps, evaluation steps, CPU seconds] to the task's target level; without one, in all, and the utility."""
    benchmark = BENCHMARK_TASKS[name]
    scorer, task = Scorer(benchmark), make_task(benchmark.environment, benchmark.gamma, benchmark.args)
    config = TrainingConfig(task, algorithm, {}, seed, limit or None, None if limit else 60)
    if name in MAX_STEPS_BY_TASK:
        finish = StopAtLevel(scorer, TARGET_FRACTION * scorer.compute_expected_utility(scorer.get_known_front()))
        Trainer(config, finish).run()
        return finish.cost
    trainer = Trainer(config)
    utility = scorer.compute_expected_utility(stack_values(trainer.run().front))
    return [trainer.steps, trainer.evaluator.steps, trainer.cpu_seconds, utility]


def collect_seed_results(name: str, algorithm: str, limit: int) -> np.ndarray:
    runs = [(name, algorithm, limit, seed) for seed in SEEDS]
    return np.array([run_cached("ours/world_models." + ".".join(map(str, run)), "world_models", *run) for run in runs])


def print_report() -> None:
    rows = []
    for name, limit in MAX_STEPS_BY_TASK.items():
        ppo_results = {
            step_limit: collect_seed_results(name, "conditioned-ppo", step_limit) for step_limit in PPO_LIMITS
        }
        best = min(ppo_results, key=lambda step_limit: np.median(ppo_results[step_limit][:, 0]))
        configurations = [(model, limit) for model in WORLD_MODELS] + [
            ("conditioned-ppo", step_limit) for step_limit in (best, 0)
        ]
        for algorithm, step_limit in configurations:
            costs = collect_seed_results(name, algorithm, step_limit)
            steps, evaluation, seconds = np.median(costs, axis=0)
            step_ratios = [
                f"{np.median(ppo_results[ppo_limit][:, 0]) / steps:.1f}x" if algorithm in WORLD_MODELS else ""
                for ppo_limit in (0, best)
            ]
            each = ", ".join(map(format_steps, costs[:, 0]))
            rows.append(
                [
                    BENCHMARK_TASKS[name].environment,
                    algorithm,
                    f"{step_limit:,}" if step_limit else "none",
                    each,
                    format_steps(evaluation),
                    seconds,
                    *step_ratios,
                ]
            )
    header = ["Task", "Algorithm", "Step limit", "Steps, by seed", "Evaluation steps", "CPU s"]
    print_table([*header, "Fewer than PPO by default", "Than PPO at its best limit"], rows)

    rows, (name, configurations) = [], CONTINUOUS_COMPARISON
    for algorithm, limit in configurations:
        runs = collect_seed_results(name, algorithm, limit)
        _, evaluation, seconds, _ = np.median(runs, axis=0)
        rows.append(
            [algorithm, f"{limit:,}", format_steps(evaluation), seconds, ", ".join(f"{u:.1f}" for u in runs[:, 3])]
        )
    print_table(["Algorithm", "Steps", "Evaluation steps", "CPU s", "Expected utility, by seed"], rows)


if __name__ == "__main__":
    write_result(measure_costs(sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4])))
