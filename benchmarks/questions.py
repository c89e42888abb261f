"""How many "A or B?" questions simulated users with linear utilities need."""

import numpy as np

from benchmarks.catalogue_tasks import make_task
from benchmarks.harness import print_table
from benchmarks.workbench import sample_sphere
from paretoboard.algorithms.common.config import TrainingConfig
from paretoboard.analysis.elicitation import Answer, compute_advice
from paretoboard.analysis.front import Front
from paretoboard.training.archive import stack_values
from paretoboard.training.trainer import Trainer

USER_COUNT = 50


def train_front(environment: str) -> np.ndarray:
    return stack_values(Trainer(TrainingConfig(make_task(environment, 0.99), max_steps=100_000)).run().front)


def simulate_interview(front: Front, weights: np.ndarray) -> tuple[int, int, float]:
    """Questions until the guess is, and stays, within 1%; questions until the interview ends; the last guess's loss."""
    utilities, answers, losses = front.values @ weights, [], []
    while True:
        advice = compute_advice(front, answers, np.arange(len(utilities)))
        losses.append((utilities.max() - utilities[advice.row]) / np.ptp(utilities))
        if advice.question is None:
            converged_count = max(
                (question_count + 1 for question_count, loss in enumerate(losses) if loss > 0.01), default=0
            )
            return converged_count, len(answers), losses[-1]
        a, b = advice.question
        answers.append(Answer(a, b, "a" if utilities[a] >= utilities[b] else "b"))


def print_report() -> None:
    fronts = {
        "Deep Sea Treasure": train_front("deep-sea-treasure-v0"),
        "Arc, 200 points": sample_sphere(200, 2),
        "Sphere, 200 points": sample_sphere(200, 3),
        "Fruit tree": train_front("fruit-tree-v0"),
    }
    rows = []
    for name, values in fronts.items():
        objectives = values.shape[1]
        users = np.random.default_rng(1).dirichlet(np.ones(objectives), USER_COUNT)
        converged_count, question_count, losses = np.array(
            [simulate_interview(Front(values, [""] * objectives), w) for w in users]
        ).T
        rows.append(
            [
                name,
                objectives,
                np.median(converged_count),
                np.median(question_count),
                question_count.max(),
                f"{losses.max():.2%}",
            ]
        )
    print_table(
        ["Front", "Objectives", "Until within 1%, median", "Until it ends, median", "Most", "Worst final loss"], rows
    )
