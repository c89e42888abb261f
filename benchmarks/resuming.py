"""The hypervolume of a run that is killed and resumed, beside that of the same run without the interruption."""

import sys

import numpy as np

from benchmarks.harness import print_table, run_cached, write_result
from paretoboard.algorithms.common.config import TrainingConfig
from paretoboard.analysis.indicators import compute_hypervolume
from paretoboard.environments.task import Task
from paretoboard.training.archive import stack_values
from paretoboard.training.trainer import Trainer
from tests.algorithms.interrupting import requeue, train_until_killed

ENVIRONMENT, GAMMA, REFERENCE_POINT = "mo-mountaincar-v0", 0.99, np.full(3, -100)
MAX_STEPS = 400_000
SEEDS = range(5)
INTERRUPTION_PERCENTS = (0, 5, 50)  # of MAX_STEPS; 0 is the uninterrupted run


def measure_hypervolume(interruption_percent: int, seed: int) -> float:
    config = TrainingConfig(Task(ENVIRONMENT, GAMMA), "conditioned-ppo", seed=seed, max_steps=MAX_STEPS)
    if interruption_percent:
        trainer = requeue(train_until_killed(config, MAX_STEPS * interruption_percent // 100))
    else:
        trainer = Trainer(config)
        trainer.run()
    return compute_hypervolume(stack_values(trainer.archive.front), REFERENCE_POINT)[0]


def print_report() -> None:
    rows = []
    for percent in INTERRUPTION_PERCENTS:
        volumes = [run_cached(f"ours/resuming.{percent}.{seed}", "resuming", percent, seed) for seed in SEEDS]
        rows.append([f"{percent}%" if percent else "never", float(np.mean(volumes)), min(volumes), max(volumes)])
    print_table(["Killed at", "Mean hypervolume", "Min", "Max"], rows)


if __name__ == "__main__":
    write_result(measure_hypervolume(int(sys.argv[1]), int(sys.argv[2])))
