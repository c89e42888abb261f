"""Voting with learned preferences on 20 seeds, against the reference bounds."""

import sys
import time

import numpy as np

from benchmarks.harness import print_table, run_cached, write_result
from paretoboard.analysis.ballots import solve_equilibrium
from tests.algorithms.voting_reference import BOUNDS, VoteOutcome, learn_sources, make_average_reward_task

SEEDS = range(20)


def measure_case(case: str) -> list[list]:
    environment, arguments, bounds = BOUNDS[case]
    task = make_average_reward_task(environment, **arguments)
    start_time = time.process_time()
    fits = [learn_sources(task, seed) for seed in SEEDS]
    learning, rows = (time.process_time() - start_time) / len(SEEDS), []
    for present, holds in bounds.items():
        results, times = [VoteOutcome(task, sources, *present) for sources in fits], []
        for sources in fits:
            start_time = time.process_time()
            solve_equilibrium(sources.select_sources(np.array(present)))
            times.append(1000 * (time.process_time() - start_time))
        means = (np.mean([getattr(r, field)[list(present)] for r in results], axis=0) for field in ("rewards", "flat"))
        passing_count = sum(holds(result) and result.exploitability < 1e-6 for result in results)
        rows.append(
            [
                case,
                ", ".join(str(source + 1) for source in present),
                *(", ".join(f"{reward:.3g}" for reward in mean) for mean in means),
                f"{passing_count} of {len(results)}",
                max(result.sweeps for result in results),
                f"{np.median(times):.0f} ({max(times):.0f})",
                learning,
            ]
        )
    return rows


def print_report() -> None:
    header = ["Task", "Sources", "Rewards", "Flat voting", "Within bounds", "Most sweeps", "Solving, ms (worst)"]
    rows = [row for case in BOUNDS for row in run_cached(f"ours/voting.{case}", "voting", case)]
    print_table([*header, "Learning, s"], rows)


if __name__ == "__main__":
    write_result(measure_case(sys.argv[1]))
