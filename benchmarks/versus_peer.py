"""Paretoboard against MORL-Baselines: the tables and the learning curves."""

import math

import numpy as np

from benchmarks.harness import ROOT, format_steps, print_table, run_cached
from benchmarks.tasks import BENCHMARK_TASKS, BenchmarkTask

SEEDS = range(5)
LEVEL_TOLERANCE = 0.001  # a level counts as reached this near it, so that nobody is timed on a last rounding
Curve = list[dict]


def get_our_runs(name: str, peers: dict[str, list[Curve]]) -> list[dict]:
    target_utility = max(map(compute_peak_utility, peers.values()), default=0)
    return [run_cached(f"ours/{name}.{seed}", "ours", name, seed, f"{target_utility:.6f}") for seed in SEEDS]


def get_peer_curves(name: str, benchmark: BenchmarkTask) -> dict[str, list[Curve]]:
    python = ROOT / ".venv-peer/bin/python"
    return {
        agent: [
            run_cached(f"peer/{name}.{agent}.{s}", "peer", name, agent, s, python=python) for s in benchmark.peer_seeds
        ]
        for agent in benchmark.peers
    }


def find_time_to_level(curves: list[Curve], field: str, level: float) -> tuple[float, float, float]:
    """Median seconds, median steps and the slowest seed's seconds to reach a level; infinite if it never is."""
    never = {"seconds": math.inf, "steps": math.inf}
    points = [
        next((point for point in curve if point[field] >= level - LEVEL_TOLERANCE * abs(level)), never)
        for curve in curves
    ]
    seconds = [point["seconds"] for point in points]
    return float(np.median(seconds)), float(np.median([point["steps"] for point in points])), max(seconds)


def compute_peak_utility(curves: list[Curve]) -> float:
    return float(np.median([max(point["utility"] for point in curve) for curve in curves]))


def print_report() -> None:
    fronts, network_rows, final_rows, plotted_curves = [], [], [], {}
    for name, benchmark in BENCHMARK_TASKS.items():
        peers = get_peer_curves(name, benchmark)
        runs = get_our_runs(name, peers)
        ours = [run["curve"] for run in runs]
        if benchmark.exact_front:
            seconds, steps, _ = find_time_to_level(ours, "share", 1)
            their_seconds, their_steps, _ = find_time_to_level(peers["pql"], "share", 1) if peers else (math.nan,) * 3
            whole = float(np.median([run["seconds"] for run in runs]))
            min_recall = min(curve[-1]["share"] for curve in ours)
            theirs = (
                [their_seconds, format_steps(their_steps), f"{their_seconds / seconds:.0f}x"] if peers else [""] * 3
            )
            fronts.append([name, f"{min_recall:.0%}", seconds, format_steps(steps), whole, *theirs])
            continue
        agent = max(peers, key=lambda candidate: compute_peak_utility(peers[candidate]))
        level = compute_peak_utility(peers[agent])
        their_seconds, their_steps, _ = find_time_to_level(peers[agent], "utility", level)
        seconds, steps, slowest = find_time_to_level(ours, "utility", level)
        ratios = [f"{their_seconds / seconds:.0f}x" if math.isfinite(seconds) else "missed", f"{benchmark.speedup:g}x"]
        network_rows.append(
            [
                name,
                agent,
                f"{level:.4g}",
                their_seconds,
                format_steps(their_steps),
                seconds,
                slowest,
                format_steps(steps),
                *ratios,
            ]
        )
        scores = [curve[-1]["utility"] for curve in ours]
        losses = [
            f"{np.median([run[key] for run in runs]):.1%} ({max(run[key] for run in runs):.1%})"
            for key in ("mean_loss", "worst_loss")
        ]
        stored = min(run["stored_utility"] for run in runs)
        final_rows.append(
            [name, benchmark.seconds, f"{np.median(scores):.4g}", f"{min(scores):.4g}", f"{stored:.4g}", *losses]
        )
        plotted_curves[name] = ours, agent, peers[agent]
    print_table(
        ["Task", "Front found, worst seed", "Seconds", "Steps", "Whole run", "Peer's seconds", "Peer's steps", "Ratio"],
        fronts,
    )
    header = [
        "Task",
        "Peer's best agent",
        "Its best",
        "Its seconds",
        "Its steps",
        "Our seconds",
        "Slowest seed",
        "Our steps",
    ]
    print_table([*header, "Ratio", "Target"], network_rows)
    header = ["Task", "Time limit", "Final utility", "Worst seed", "Stored, worst seed"]
    print_table([*header, "Mean loss (worst seed)", "Worst weight's loss (worst seed)"], final_rows)
    draw_curves(plotted_curves)


def draw_curves(results: dict[str, tuple[list[Curve], str, list[Curve]]]) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(13, 6), layout="constrained")
    plots = figure.subplots(2, math.ceil(len(results) / 2)).ravel()
    for plot, (name, (ours, agent, theirs)) in zip(plots, results.items(), strict=False):
        for curves, label, style in [
            (ours, "Paretoboard", {"color": "#0072b2"}),
            (theirs, agent, {"color": "#d55e00", "linestyle": "--"}),
        ]:
            for index, curve in enumerate(curves):
                best = np.maximum.accumulate([point["utility"] for point in curve])
                plot.step(
                    [point["seconds"] for point in curve], best, where="post", label=None if index else label, **style
                )
        plot.set(title=name, xscale="log", xlabel="CPU seconds", ylabel="expected utility, best so far")
        plot.legend(loc="upper left")
    for plot in plots[len(results) :]:
        plot.remove()
    figure.savefig(ROOT / "docs/learning-curves.png", dpi=90)
