"""The tasks on which Paretoboard and MORL-Baselines are compared."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class BenchmarkTask:
    """One row of the comparison."""

    environment: str
    gamma: float
    algorithm: str  # ours
    peers: tuple[str, ...]
    peer_seconds: float
    speedup: float  # the target
    seconds: float  # our time limit
    episodes: int = 1  # scoring episodes per weight; one is exact on a deterministic task
    args: dict[str, Any] = field(default_factory=dict)

    @property
    def is_long(self) -> bool:
        return self.peer_seconds > 100

    @property
    def exact_front(self) -> bool:
        """Whether the goal is every point of the known front, and not expected utility."""
        return self.algorithm in ("pareto-planner", "pcn")

    @property
    def peer_seeds(self) -> range:
        return range(1 if self.is_long else 3)


def _make_planner_task(environment: str, gamma: float, **args: Any) -> BenchmarkTask:
    return BenchmarkTask(environment, gamma, "pareto-planner", ("pql",), 60, 10, 10, args=args)


DISCRETE_ACTION_PEERS = ("gpi-ls-jax", "envelope", "gpi-ls")

BENCHMARK_TASKS = {
    "dst-planner": _make_planner_task("deep-sea-treasure-v0", 0.99),
    "concave-planner": _make_planner_task("deep-sea-treasure-concave-v0", 1.0),
    "mirrored-planner": _make_planner_task("deep-sea-treasure-mirrored-v0", 0.99),
    "fruit5-planner": _make_planner_task("fruit-tree-v0", 0.99, depth=5),
    "fruit6-planner": _make_planner_task("fruit-tree-v0", 0.99, depth=6),
    "fruit7-planner": _make_planner_task("fruit-tree-v0", 0.99, depth=7),
    "dst-network": BenchmarkTask(
        "deep-sea-treasure-v0", 0.99, "conditioned-dqn", DISCRETE_ACTION_PEERS[:2], 100, 10, 15
    ),
    "fruit-network": BenchmarkTask("fruit-tree-v0", 0.99, "conditioned-dqn", DISCRETE_ACTION_PEERS[:2], 100, 10, 15),
    "concave-pcn": BenchmarkTask("deep-sea-treasure-concave-v0", 1.0, "pcn", (), 0, 0, 10),
    "minecart": BenchmarkTask("minecart-v0", 0.98, "auto", DISCRETE_ACTION_PEERS, 600, 20, 60, episodes=3),
    "lunar-lander": BenchmarkTask("mo-lunar-lander-v3", 0.99, "auto", DISCRETE_ACTION_PEERS, 600, 10, 60, episodes=3),
    "four-room": BenchmarkTask("four-room-v0", 0.99, "auto", DISCRETE_ACTION_PEERS[:2], 600, 10, 20),
    "hopper": BenchmarkTask("mo-hopper-2obj-v5", 0.99, "auto", ("capql",), 600, 5, 60, episodes=2),
    "half-cheetah": BenchmarkTask("mo-halfcheetah-v5", 0.99, "auto", ("capql",), 600, 5, 30, episodes=2),
}
