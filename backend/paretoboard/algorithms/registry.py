"""The registry of algorithms, with their settings and task requirements."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from paretoboard.algorithms import settings, voting
from paretoboard.environments.task import Task
from paretoboard.errors import InputError
from paretoboard.validation import Input


@dataclass(frozen=True)
class Algorithm:
    id: str
    title: str
    description: str
    module: str  # under `algorithms`; holds `learn(context, settings) -> Iterator[Snapshot]`
    settings: type[Input]
    continuous_actions: bool = True
    average: bool = False  # its values are rewards per step, not discounted returns
    optional_weights: bool = False  # weight-conditioned by default; a baseline if the run lists weights
    processes: bool = False  # steps the environment in several processes
    resumable: bool = True  # if not, an interrupted training segment starts again
    task_validator: Callable[[Task], None] | None = None  # raises InputError for other unsupported tasks

    @property
    def baseline(self) -> bool:
        """Whether it always trains on a weighted sum, once for each weight vector."""
        return issubclass(self.settings, settings.Weighting)

    @property
    def takes_weights(self) -> bool:
        return self.baseline or self.optional_weights

    @property
    def learner_path(self) -> str:
        return f"paretoboard.algorithms.{self.module}:learn"

    def check_task(self, task: Task) -> None:
        """Raises InputError if the algorithm does not support `task`."""
        if not self.continuous_actions and not task.actions.discrete:
            raise InputError(
                "algorithm", f"{self.id} needs discrete actions, and {task.environment} has continuous ones"
            )
        if self.processes and task.instances:
            raise InputError(
                "algorithm",
                f"{self.id} makes copies in several processes, and {task.environment} sets instances={task.instances}",
            )
        if self.task_validator:
            self.task_validator(task)

    def parse_settings(self, values: dict[str, Any]) -> Input:
        return self.settings.validate_input(values, "settings")


def _require_vector_observations(task: Task) -> None:
    if task.observations.channels:
        cause = f"a world model takes vector observations, and {task.environment} returns images; use conditioned-ppo"
        raise InputError("algorithm", cause)


ALGORITHMS = {
    algorithm.id: algorithm
    for algorithm in [
        Algorithm(
            "auto",
            "Automatic",
            "Plans exactly where the task is small enough for a table, and trains a network elsewhere.",
            "auto",
            settings.AutoSettings,
        ),
        Algorithm(
            "pareto-planner",
            "Pareto planner",
            "Learns a table of a finite task, then plans for every preference at once. Finds concave parts too.",
            "planner",
            settings.PlannerSettings,
            resumable=False,
            continuous_actions=False,
        ),
        Algorithm(
            "conditioned-ppo",
            "Conditioned PPO",
            "One network for all weights, with discrete or continuous actions.",
            "ppo",
            settings.PPOSettings,
        ),
        Algorithm(
            "conditioned-dqn",
            "Conditioned DQN",
            "One vector Q-network for all weights. Every transition trains it for every preference.",
            "dqn",
            settings.DQNSettings,
            continuous_actions=False,
        ),
        Algorithm(
            "pcn",
            "Pareto conditioned network",
            "A network conditioned on a target return. Reaches concave parts; suits near-deterministic tasks.",
            "pcn",
            settings.PCNSettings,
        ),
        Algorithm(
            "dreamer",
            "Dreamer",
            "Learns a world model and trains on imagined rollouts. Needs few steps but much time; has memory.",
            "dreamer",
            settings.DreamerSettings,
            optional_weights=True,
            task_validator=_require_vector_observations,
        ),
        Algorithm(
            "muzero",
            "MuZero",
            "Learns a model of the task and searches it before each action. Needs few steps but much time.",
            "muzero",
            settings.MuZeroSettings,
            continuous_actions=False,
            optional_weights=True,
            task_validator=_require_vector_observations,
        ),
        Algorithm(
            "voting",
            "Voting",
            "For objectives that belong to different people: each votes with equal influence, whatever its scale.",
            "voting",
            settings.VotingSettings,
            continuous_actions=False,
            average=True,
            resumable=False,
            task_validator=voting.check_task,
        ),
        Algorithm(
            "q-learning",
            "Q-learning",
            "A table of action values, for a finite task. It stops once the table has converged.",
            "q_learning",
            settings.QLearningSettings,
            continuous_actions=False,
        ),
        Algorithm(
            "dyna-q",
            "Dyna-Q",
            "Q-learning with extra updates from a learned model, so it needs far fewer steps.",
            "q_learning",
            settings.DynaSettings,
            continuous_actions=False,
        ),
        Algorithm(
            "dqn",
            "DQN",
            "Deep Q-learning from replay. Each part of Rainbow is a switch.",
            "dqn",
            settings.SingleDQNSettings,
            continuous_actions=False,
        ),
        Algorithm(
            "rainbow",
            "Rainbow",
            "DQN with double learning, prioritised replay, dueling, n-step returns, quantiles and noisy nets.",
            "dqn",
            settings.RainbowSettings,
            continuous_actions=False,
        ),
        Algorithm(
            "reinforce",
            "REINFORCE",
            "The plain policy gradient, from whole episodes. It can also maximise a non-linear utility.",
            "reinforce",
            settings.ReinforceSettings,
        ),
        Algorithm(
            "a2c", "A2C", "An actor and a critic, with five targets to choose from.", "a2c", settings.A2CSettings
        ),
        Algorithm(
            "a3c",
            "A3C",
            "A2C in several processes that update one network without waiting for each other.",
            "a3c",
            settings.A3CSettings,
            processes=True,
        ),
        Algorithm(
            "ppo",
            "PPO",
            "Proximal policy optimisation on a weighted sum. Conditioned PPO's additions are settings.",
            "ppo",
            settings.SinglePPOSettings,
        ),
    ]
}


def find_algorithm(name: str) -> Algorithm:
    if name not in ALGORITHMS:
        raise InputError("algorithm", f"{name!r} is unknown; the choices are: {', '.join(ALGORITHMS)}")
    return ALGORITHMS[name]


class TrainedRun(Protocol):
    @property
    def algorithm(self) -> str: ...

    @property
    def weights(self) -> list[list[float]] | None: ...


def is_baseline(run: TrainedRun) -> bool:
    """Whether it trains on a weighted sum, once for each weight vector."""
    return bool(run.weights) or (run.algorithm in ALGORITHMS and ALGORITHMS[run.algorithm].baseline)
