"""Request models for creating, cloning and continuing a run."""

from typing import Annotated, Any

from pydantic import Field

from paretoboard.algorithms.registry import find_algorithm
from paretoboard.algorithms.settings import MAX_TRAININGS
from paretoboard.formats.run_fields import BudgetRequest, Name, Seed, Tags
from paretoboard.storage.models import Run

Weights = Annotated[list[float], Field(max_length=64)]
WeightList = Annotated[list[Weights], Field(min_length=1, max_length=MAX_TRAININGS)]


class RunRequest(BudgetRequest):
    environment: str = Field(max_length=200, examples=["deep-sea-treasure-v0"])
    environment_args: dict[str, Any] = {}
    algorithm: str = Field("auto", max_length=200)
    settings: dict[str, Any] = {}
    gamma: float | None = Field(None, gt=0, le=1)
    """The discount factor. By default, the environment's."""
    seed: Seed = 0
    weights: WeightList | None = None
    """A baseline trains once for each vector, splitting the budget equally. A world model given them is a baseline."""
    name: Name | None = None
    tags: Tags = []


class CloneRequest(RunRequest):
    """The fields in which a clone differs from its original. Omitted settings and arguments are inherited."""

    environment: str = Field("", max_length=200)

    def apply_to(self, run: Run) -> RunRequest:
        run.require_policies()
        changes = self.model_dump(exclude_unset=True)
        inherited = {field: getattr(run, field) for field in ("environment", "seed", "tags")}
        inherited["algorithm"] = algorithm = changes.get("algorithm", run.requested_algorithm)
        if changes.get("environment", run.environment) == run.environment:
            inherited |= {
                "name": run.name,
                "gamma": run.gamma if find_algorithm(algorithm).average == run.average else None,
            }
            changes["environment_args"] = run.environment_args | self.environment_args
            keeps_weights = algorithm == run.requested_algorithm or find_algorithm(algorithm).takes_weights
            if keeps_weights and not {"weighting", "utility"} & set(self.settings):
                inherited["weights"] = run.weights
        if algorithm == run.requested_algorithm:
            replaced = {"weighting", "trainings", "utility"} if self.weights else set()
            inherited_settings = {name: value for name, value in run.settings.items() if name not in replaced}
            changes["settings"] = inherited_settings | self.settings
        if not {"max_steps", "max_seconds"} & set(changes):
            inherited |= {"max_steps": run.max_steps, "max_seconds": run.max_seconds}
        return RunRequest.validate_input(inherited | changes)


class ContinueRequest(BudgetRequest):
    focus: Weights | None = None
    """The weight vector near which most of the new training weights are sampled."""
