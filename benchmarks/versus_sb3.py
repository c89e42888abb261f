"""`dqn` and `ppo` against Stable-Baselines3 on the same weighted sums. One scorer plays both, off the clock."""

import math
import sys
import time
from dataclasses import replace

import gymnasium
import mo_gymnasium
import numpy as np

from benchmarks.catalogue_tasks import make_task
from benchmarks.harness import format_steps, print_table, run_cached, write_result
from benchmarks.ours import SnapshotLogger, make_actor
from benchmarks.scoring import Scorer
from benchmarks.tasks import BENCHMARK_TASKS
from benchmarks.versus_peer import compute_peak_utility, find_time_to_level
from paretoboard.algorithms.common.config import TrainingConfig
from paretoboard.training.trainer import Trainer

SEEDS = range(3)
TASKS = {  # the benchmark task gives the environment, the scoring episodes and both tools' time
    "deep-sea-treasure": (replace(BENCHMARK_TASKS["dst-network"], seconds=12), (0.5, 0.5)),
    "fruit-tree": (replace(BENCHMARK_TASKS["fruit-network"], seconds=12), (1 / 6,) * 6),
    "lunar-lander": (replace(BENCHMARK_TASKS["lunar-lander"], seconds=40, episodes=10), (0.25,) * 4),
}
SCORING_INTERVAL_GROWTH = 1.2  # in time, between scored snapshots


def record_our_curve(name: str, algorithm: str, seed: int) -> list[dict]:
    (benchmark, weights), logger = TASKS[name], SnapshotLogger()
    config = TrainingConfig(
        make_task(benchmark.environment, benchmark.gamma),
        algorithm,
        {},
        seed,
        None,
        benchmark.seconds,
        weights=[weights],
    )
    Trainer(config, logger).run()
    scorer, curve, next_scoring_seconds = Scorer(benchmark), [], 0.0
    for seconds, steps, (entry,), _ in logger.snapshots:
        if seconds >= next_scoring_seconds:
            value = scorer.evaluate_actor(lambda policy=entry.policy: make_actor(policy))
            curve.append({"seconds": seconds, "steps": steps, "utility": float(value @ weights)})
            next_scoring_seconds = seconds * SCORING_INTERVAL_GROWTH
    return curve


def record_peer_curve(name: str, algorithm: str, seed: int) -> list[dict]:
    """Set up as one would for small tasks, which is far quicker than its defaults, and given one-hot grid positions."""
    import torch
    from stable_baselines3 import DQN, PPO
    from stable_baselines3.common.callbacks import ConvertCallback
    from stable_baselines3.common.vec_env import DummyVecEnv

    torch.set_num_threads(1)
    benchmark, weights = TASKS[name]
    scorer, curve = Scorer(benchmark), []
    space = scorer.env.observation_space
    seen = gymnasium.spaces.MultiDiscrete(space.high + 1) if space.dtype.kind == "i" else space

    def make() -> gymnasium.Env:
        env = mo_gymnasium.wrappers.LinearReward(mo_gymnasium.make(benchmark.environment), np.array(weights))
        return gymnasium.wrappers.TransformObservation(env, np.array, seen)

    shared = {"gamma": benchmark.gamma, "seed": seed, "learning_rate": 1e-3, "policy_kwargs": {"net_arch": [128, 128]}}
    if algorithm == "ppo":
        model = PPO(
            "MlpPolicy", DummyVecEnv([make] * 8), n_steps=128, batch_size=256, n_epochs=4, ent_coef=0.03, **shared
        )
    else:
        tuned = {"batch_size": 128, "target_update_interval": 250, "exploration_fraction": 1e-3, "buffer_size": 100_000}
        model = DQN("MlpPolicy", make(), exploration_final_eps=0.1, **tuned, **shared)  # explores for 10,000 steps
    clock_start, next_scoring_seconds = time.process_time(), 0.1

    def score(*_: object) -> bool:
        nonlocal clock_start, next_scoring_seconds
        seconds = time.process_time() - clock_start
        if seconds >= next_scoring_seconds:
            value = scorer.evaluate_actor(
                lambda: lambda observation: int(model.predict(observation, deterministic=True)[0])
            )
            curve.append({"seconds": seconds, "steps": model.num_timesteps, "utility": float(value @ weights)})
            clock_start, next_scoring_seconds = (
                time.process_time() - seconds,
                min(seconds * SCORING_INTERVAL_GROWTH, benchmark.seconds),
            )
        return seconds < benchmark.seconds

    model.learn(10**7, ConvertCallback(score))
    return curve


def print_report() -> None:
    rows = []
    for algorithm in ("dqn", "ppo"):
        for name in TASKS:
            their_curves, our_curves = (
                [
                    run_cached(f"{tool}/sb3.{name}.{algorithm}.{seed}", "versus_sb3", tool, name, algorithm, seed)
                    for seed in SEEDS
                ]
                for tool in ("peer", "ours")
            )
            level = compute_peak_utility(their_curves)
            (their_seconds, their_steps, _), (seconds, steps, _) = (
                find_time_to_level(c, "utility", level) for c in (their_curves, our_curves)
            )
            ratio = f"{their_seconds / seconds:.1f}x" if math.isfinite(seconds) else "missed"
            rows.append(
                [
                    algorithm,
                    name,
                    level,
                    their_seconds,
                    format_steps(their_steps),
                    seconds,
                    format_steps(steps),
                    ratio,
                    compute_peak_utility(our_curves),
                ]
            )
    header = [
        "Algorithm",
        "Task",
        "Its best",
        "Its seconds",
        "Its steps",
        "Our seconds",
        "Our steps",
        "Ratio",
        "Our best",
    ]
    print_table(header, rows)


if __name__ == "__main__":
    write_result(
        {"ours": record_our_curve, "peer": record_peer_curve}[sys.argv[1]](sys.argv[2], sys.argv[3], int(sys.argv[4]))
    )
