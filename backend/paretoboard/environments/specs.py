"""A catalogue entry: the metadata of an environment, and the arguments that a request may set."""

from functools import cached_property
from importlib.util import find_spec
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, create_model

from paretoboard.environments.tabular_mdp import TabularMDP
from paretoboard.environments.task import Task
from paretoboard.validation import Input

EXTRAS = {  # by extra: the module that it provides, and its pip requirement
    "mujoco": ("mujoco", "gymnasium[mujoco]"),
    "box2d": ("Box2D", "gymnasium[box2d]"),
    "highway": ("highway_env", "highway-env"),
}


class ArgumentSpec(BaseModel):
    default: bool | int | float
    min: float | None = None
    max: float | None = None


class EnvironmentSpec(BaseModel):
    model_config = ConfigDict(arbitrary_types_allowed=True)

    id: str
    title: str
    description: str
    objectives: list[str]
    units: dict[str, str] = {}
    gamma: float = Field(gt=0, le=1)
    reference: list[float] | None = None  # of the hypervolume; if None, a run estimates it from random rollouts
    arguments: dict[str, ArgumentSpec] = {}
    objective_count: str | None = None  # the name of the argument that sets the number of objectives
    extra: str | None = None
    instances: int | None = Field(None, ge=1)
    evaluation_steps: int | None = Field(None, ge=1)
    deterministic: bool = False  # declared: a policy's episodes are identical for every seed
    verified: bool = False  # a test checks `deterministic`, and that episodes and copies are independent
    source_files: list[str] = []  # a plugin's
    fingerprint: str | None = None  # of `source_files`, when this process loaded them
    mdp: TabularMDP | None = None
    fault: str | None = None  # why a plugin's environment is unusable; a key of `environments --json`

    @property
    def install_command(self) -> str | None:
        """The command that makes this environment available, if it is not yet."""
        if self.extra and find_spec(EXTRAS[self.extra][0]) is None:
            return f"pip install '{EXTRAS[self.extra][1]}'"
        return None

    @cached_property
    def arguments_model(self) -> type[Input]:
        fields: dict[str, Any] = {
            name: (type(argument.default), Field(argument.default, ge=argument.min, le=argument.max))
            for name, argument in self.arguments.items()
        }
        return create_model("EnvironmentArguments", __base__=Input, **fields)

    def resolve_arguments(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Validates `arguments`, and fills in the defaults."""
        return self.arguments_model.validate_input(arguments, "environment_args").model_dump()

    def count_objectives(self, arguments: dict[str, Any]) -> int:
        return arguments[self.objective_count] if self.objective_count else len(self.objectives)

    def make_task(self, arguments: dict[str, Any], gamma: float | None = None, average: bool = False) -> Task:
        """`arguments` must come from `resolve_arguments`."""
        return Task(
            self.id,
            gamma or self.gamma,
            arguments,
            self.objectives[: self.count_objectives(arguments)],
            average,
            self.instances,
            self.evaluation_steps,
            self.mdp,
            deterministic=self.deterministic,
            verified=self.verified,
            fingerprint=self.fingerprint,
        )

    def get_reference_point(self, task: Task) -> list[float]:
        """For the hypervolume at `task.gamma`, or empty if a run must compute one. `reference` holds at `self.gamma`.

        At a higher gamma costs add up over more steps, and at a lower one positive returns may shrink to almost 0.
        """
        if self.reference is None or task.average:
            return []
        reference = np.array(self.reference[: len(task.objective_names)])
        if task.gamma < self.gamma:
            return np.minimum(reference, 0).tolist()
        steps = np.arange(task.episode_limit)
        horizon_ratio = (task.gamma**steps).sum() / (self.gamma**steps).sum()
        return np.minimum(reference, horizon_ratio * reference).tolist()

    @classmethod
    def from_mdp(cls, mdp: TabularMDP, title: str, gamma: float) -> "EnvironmentSpec":
        metadata = mdp.metadata
        start_names = [metadata.state_names[state] for state in mdp.arrays["start"].nonzero()[0][:4].tolist()]
        size = f"{len(mdp.arrays['states']):,} transitions and {len(metadata.action_names):,} actions"
        starts = " or ".join(start_names[:3]) + " or others" * (len(start_names) > 3)
        description = f"An uploaded table of {size}. It starts in {starts}."
        return cls(
            id=mdp.id,
            title=title,
            description=description,
            objectives=metadata.objectives,
            units=metadata.units,
            gamma=gamma,
            mdp=mdp,
            verified=True,
        )
