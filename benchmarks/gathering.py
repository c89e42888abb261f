"""One agent, trained once, turns competitive or cooperative by its weights alone."""

import sys

import numpy as np

from benchmarks.catalogue_tasks import make_task
from benchmarks.harness import print_table, run_cached, write_result
from paretoboard.algorithms.common.config import TrainingConfig
from paretoboard.analysis.weights import to_simplex
from paretoboard.environments.catalogue import get_catalogue
from paretoboard.policies.agent import Policy
from paretoboard.training.trainer import Trainer

SPEC = get_catalogue()["gathering-v0"]
WEIGHTS_BY_BEHAVIOUR = {  # time, walls, green, red, yellow, red for the other
    "competitive": (1, 5, 20, 20, 0, 0),
    "cooperative": (1, 5, 20, 0, 0, 20),
}
EPISODES = 500


def measure_item_counts(algorithm: str) -> dict:
    trainer = Trainer(TrainingConfig(make_task(SPEC.id, SPEC.gamma), algorithm, max_seconds=60))
    trainer.run()
    policies = [
        Policy(trainer.state.best_checkpoint.agent, to_simplex(np.array(weights)))
        for weights in WEIGHTS_BY_BEHAVIOUR.values()
    ]
    results = trainer.evaluator.evaluate_policies(policies, np.arange(EPISODES))
    return {
        behaviour: result.undiscounted.mean(axis=0).tolist()
        for behaviour, result in zip(WEIGHTS_BY_BEHAVIOUR, results, strict=True)
    }


def print_report() -> None:
    rows = [
        [algorithm, behaviour, *(f"{count:.2f}" for count in counts[2:])]
        for algorithm in ("conditioned-dqn", "conditioned-ppo")
        for behaviour, counts in run_cached(f"ours/gathering.{algorithm}", "gathering", algorithm).items()
    ]
    print_table(["Algorithm", "Weights", *SPEC.objectives[2:]], rows)


if __name__ == "__main__":
    write_result(measure_item_counts(sys.argv[1]))
