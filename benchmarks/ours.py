"""Records one Paretoboard learning curve, scored as the peer's is. The clock includes our own evaluation."""

import sys

import numpy as np

from benchmarks.catalogue_tasks import make_task
from benchmarks.harness import write_result
from benchmarks.scoring import Actor, Scorer
from benchmarks.tasks import BENCHMARK_TASKS, BenchmarkTask
from paretoboard.algorithms.common.config import TrainingConfig
from paretoboard.policies.agent import EpisodeActor, Policy
from paretoboard.training.archive import ArchiveEntry, Checkpoint, stack_values, subsample_entries
from paretoboard.training.callback import Callback
from paretoboard.training.trainer import Trainer

SCORED_POLICIES = 50  # as many as the peer has, one per weight
SCORING_INTERVAL_GROWTH = 1.35  # in time, between scored snapshots


class SnapshotLogger(Callback):
    """Only notes the archive; scoring waits until training is over."""

    def __init__(self) -> None:
        self.snapshots: list[tuple[float, int, list[ArchiveEntry], Checkpoint]] = []

    def on_archive_changed(self, trainer: Trainer) -> None:
        self.snapshots.append(
            (trainer.cpu_seconds, trainer.steps, list(trainer.archive.front), trainer.state.latest_checkpoint)
        )


def make_actor(policy: Policy) -> Actor:
    player = EpisodeActor(policy.agent)
    return lambda observation: player.select_action(policy.agent.observations.flatten(observation), policy.conditioning)


def record_curve(benchmark: BenchmarkTask, seed: int, target_utility: float) -> dict:
    """`goal` is the peer's best utility."""
    scorer, logger = Scorer(benchmark), SnapshotLogger()
    config = TrainingConfig(
        make_task(benchmark.environment, benchmark.gamma, benchmark.args),
        benchmark.algorithm,
        {},
        seed,
        max_seconds=benchmark.seconds,
    )
    trainer = Trainer(config, logger)
    trainer.run()
    result = {
        "seconds": trainer.cpu_seconds,
        "steps": trainer.steps,
        "evaluation_steps": trainer.evaluator.steps,
        "stored_utility": scorer.compute_expected_utility(stack_values(trainer.archive.front)),
        "curve": [],
    }
    scored: dict[ArchiveEntry, np.ndarray] = {}
    next_scoring_seconds, reached = 0.0, False
    for index, (seconds, steps, front, latest) in enumerate(logger.snapshots):
        if seconds < next_scoring_seconds and index < len(logger.snapshots) - 1:
            continue
        if not benchmark.exact_front:
            front = subsample_entries(front, SCORED_POLICIES)
        for entry in set(front) - set(scored):
            scored[entry] = scorer.evaluate_actor(lambda policy=entry.policy: make_actor(policy))
        values = np.array([scored[entry] for entry in front])
        point = {"seconds": seconds, "steps": steps, "utility": scorer.compute_expected_utility(values)}
        if (
            benchmark.episodes > 1
            and not reached
            and target_utility - abs(target_utility) / 3 < point["utility"] < target_utility
        ):
            # The best of 50 noisy scores is luckier than the best of 10. Where that could decide, we get 50 too.
            extra_policies = [Policy(latest.agent, weight) for weight in scorer.weights[len(front) :]]
            more = [scorer.evaluate_actor(lambda policy=policy: make_actor(policy)) for policy in extra_policies]
            point["utility"] = scorer.compute_expected_utility(np.vstack([values, *more]))
        reached = reached or point["utility"] >= target_utility
        result["curve"].append(
            point | ({"share": scorer.compute_known_front_recall(values)} if benchmark.exact_front else {})
        )
        next_scoring_seconds = seconds * (1 if benchmark.episodes == 1 else SCORING_INTERVAL_GROWTH)
    if trainer.state.best_checkpoint:
        agent, weights = trainer.state.best_checkpoint.agent, scorer.weights
        own = np.array(
            [weight @ scorer.evaluate_actor(lambda w=weight: make_actor(Policy(agent, w))) for weight in weights]
        )
        # The archive's best for a weight is what `select` gives: picked on stored values, not on the scorer's luck.
        losses = (weights * values[(weights @ stack_values(front).T).argmax(axis=1)]).sum(axis=1) - own
        span = np.ptp(weights @ values.T)
        result |= {"own": own.mean(), "mean_loss": losses.mean() / span, "worst_loss": losses.max() / span}
    return result


if __name__ == "__main__":
    write_result(record_curve(BENCHMARK_TASKS[sys.argv[1]], int(sys.argv[2]), float(sys.argv[3])))
