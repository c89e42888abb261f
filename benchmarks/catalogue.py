"""`auto`, untouched, on every installed environment that the comparison with the peer leaves out."""

import sys

import numpy as np

from benchmarks.catalogue_tasks import make_task
from benchmarks.harness import print_table, run_cached, write_result
from benchmarks.tasks import BENCHMARK_TASKS
from paretoboard.algorithms.common.config import TrainingConfig
from paretoboard.analysis.indicators import compute_expected_utility
from paretoboard.environments.catalogue import get_catalogue
from paretoboard.formats.run_fields import DEFAULT_SECONDS
from paretoboard.policies.agent import Agent, Policy
from paretoboard.training.archive import stack_values
from paretoboard.training.trainer import Trainer


class RandomAgent(Agent):
    """The reference: random actions."""

    rng = np.random.default_rng(0)

    def compute_raw_actions(self, observations, conditionings, steps):
        return self.actions.sample_raw_actions(len(observations), self.rng)


def measure_environment(environment: str) -> dict:
    entry = get_catalogue()[environment]
    task = make_task(environment, entry.gamma)
    trainer = Trainer(TrainingConfig(task, max_seconds=DEFAULT_SECONDS))
    values, seconds = stack_values(trainer.run().front), trainer.cpu_seconds
    random_policy = Policy(RandomAgent(task.observations, task.actions, {}, {}), np.zeros(1))
    episodes = int(np.clip(trainer.evaluator.steps / task.time_limit / 10, 3, 30))
    (random_evaluation,) = trainer.evaluator.evaluate_policies(
        [random_policy], np.arange(episodes), full_episodes=False
    )
    return {
        "algorithm": trainer.context.choice.algorithm,
        "seconds": seconds,
        "steps": trainer.steps,
        "points": len(values),
        "utility": compute_expected_utility(values),
        "random": float(random_evaluation.value.mean()),
        "best": values.max(axis=0).tolist(),
    }


def print_report() -> None:
    compared, rows = {benchmark.environment for benchmark in BENCHMARK_TASKS.values()}, []
    for entry in get_catalogue().values():
        if entry.id not in compared and not entry.install_command:
            r = run_cached(f"ours/catalogue.{entry.id}", "catalogue", entry.id)
            best = ", ".join(f"{name} {value:.3g}" for name, value in zip(entry.objectives, r["best"], strict=False))
            rows.append(
                [
                    entry.id,
                    r["algorithm"],
                    r["seconds"],
                    f"{r['steps']:,}",
                    r["points"],
                    r["utility"],
                    r["random"],
                    best,
                ]
            )
    print_table(
        [
            "Environment",
            "Picked",
            "Seconds",
            "Steps",
            "Points",
            "Expected utility",
            "Random actions",
            "Best on each objective",
        ],
        rows,
    )


if __name__ == "__main__":
    write_result(measure_environment(sys.argv[1]))
