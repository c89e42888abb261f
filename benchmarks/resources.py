"""Throughput against the bare environment, and memory over a run ten times as long."""

import resource
import sys
import time

import gymnasium
import numpy as np

from benchmarks.catalogue_tasks import make_task
from benchmarks.harness import print_table, run_cached, write_result
from paretoboard.algorithms.common.config import TrainingConfig
from paretoboard.environments.catalogue import get_catalogue
from paretoboard.environments.task import Task
from paretoboard.training.trainer import Trainer

THROUGHPUT_STEPS = 150_000
MEMORY_STEPS = 60_000


class StepTimer(gymnasium.Wrapper):
    """Times the bare environment under the actions that the learner really takes: mining costs more than idling."""

    seconds = 0.0

    def step(self, action):
        start_time = time.perf_counter()
        result = self.env.step(action)
        StepTimer.seconds += time.perf_counter() - start_time
        return result


class TimedTask(Task):
    def make_env(self, **options):
        return StepTimer(super().make_env(**options))


def measure_random_step_rate(task: Task) -> float:
    env, actions = (
        task.make_env(),
        task.actions.decode(task.actions.sample_raw_actions(20_000, np.random.default_rng(0))),
    )
    env.reset(seed=0)
    start_time = time.process_time()
    for action in actions:
        if any(env.step(action)[2:4]):
            env.reset()
    return len(actions) / (time.process_time() - start_time)


def measure_resources(environment: str, algorithm: str, steps: int) -> dict:
    gamma = get_catalogue()[environment].gamma
    trainer = Trainer(TrainingConfig(TimedTask(**vars(make_task(environment, gamma))), algorithm, max_steps=steps))
    trainer.run()
    return {
        "random": measure_random_step_rate(make_task(environment, gamma)),
        "bare": (trainer.steps + trainer.evaluator.steps) / StepTimer.seconds,
        "learning": trainer.steps / (trainer.cpu_seconds - trainer.evaluator.cpu_seconds),
        "job": trainer.steps / trainer.cpu_seconds,
        "megabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
    }


def get_cached_resources(environment: str, algorithm: str, steps: int) -> dict:
    return run_cached(f"ours/resources.{environment}.{algorithm}.{steps}", "resources", environment, algorithm, steps)


def print_report() -> None:
    rows = []
    for environment in ("minecart-v0", "mo-hopper-2obj-v5"):
        r = get_cached_resources(environment, "conditioned-ppo", THROUGHPUT_STEPS)
        rates = [f"{r[key]:,.0f}" for key in ("learning", "job", "bare", "random")]
        rows.append(
            [
                environment,
                *rates,
                f"{r['learning'] / r['bare']:.2f}",
                f"{r['learning'] / r['random']:.2f}",
                round(r["megabytes"]),
            ]
        )
    header = ["Environment", "Learning", "With evaluation", "Bare, same actions", "Bare, random actions"]
    print_table([*header, "Ratio, same", "Ratio, random", "Peak MB"], rows)
    rows = [
        [
            algorithm,
            *(
                round(get_cached_resources("mo-mountaincar-v0", algorithm, n * MEMORY_STEPS)["megabytes"])
                for n in (1, 10)
            ),
        ]
        for algorithm in ("conditioned-ppo", "conditioned-dqn", "pcn")
    ]
    print_table(["Algorithm", f"MB at {MEMORY_STEPS:,} steps", "MB at ten times that"], rows)


if __name__ == "__main__":
    write_result(measure_resources(sys.argv[1], sys.argv[2], int(sys.argv[3])))
