"""The environments and algorithms that are available, and the health check."""

from importlib.metadata import version
from typing import Any

from sqlalchemy import text

from paretoboard.algorithms.registry import ALGORITHMS
from paretoboard.environments.catalogue import get_catalogue
from paretoboard.environments.specs import EnvironmentSpec
from paretoboard.services.listing import Items, wrap_items
from paretoboard.services.summaries import Objective
from paretoboard.storage.database import Database
from paretoboard.storage.tabular_mdps import delete_tabular_mdp, list_tabular_mdps
from paretoboard.validation import Output

VERSION = version("paretoboard")


class Health(Output):
    status: str
    version: str


class Environment(Output):
    id: str
    title: str
    description: str
    objectives: list[Objective]
    gamma: float
    reference_point: list[float] | None
    """Null if each run estimates it from random rollouts."""
    available: bool
    install: str | None
    """The command that makes it available."""
    fault: str | None
    """Why a plugin's environment cannot be used."""
    arguments_schema: dict[str, Any]
    """JSON Schema of `environment_args`."""


class Algorithm(Output):
    id: str
    title: str
    description: str
    continuous_actions: bool
    average: bool
    """Whether its values are rewards per step, not discounted returns."""
    baseline: bool
    """Whether it trains on a weighted sum, once for each weight vector."""
    optional_weights: bool
    """Whether it learns all weights by default, and is a baseline if given some."""
    settings_schema: dict[str, Any]


def check_health(database: Database) -> Health:
    with database.engine.connect() as connection:
        connection.execute(text("SELECT 1"))
    return Health(status="ok", version=VERSION)


def describe_environment(spec: EnvironmentSpec) -> Environment:
    objective_count = spec.count_objectives(spec.resolve_arguments({}))
    return Environment(
        **spec.model_dump(include={"id", "title", "description", "gamma", "fault"}),
        objectives=[Objective(name=name, unit=spec.units.get(name)) for name in spec.objectives[:objective_count]],
        reference_point=spec.reference and spec.reference[:objective_count],
        available=not (spec.install_command or spec.fault),
        install=spec.install_command,
        arguments_schema=spec.arguments_model.model_json_schema(),
    )


def list_environment_specs(database: Database) -> list[EnvironmentSpec]:
    """Returns the uploaded tables, then the plugins' environments, then the built-in ones."""
    with database.read() as session:
        uploaded_specs = list_tabular_mdps(session)
    return [*uploaded_specs, *get_catalogue().values()]


def list_environments(database: Database, environment_id: str | None) -> Items[Environment]:
    """Describes every environment, or only `environment_id` if it is given."""
    specs = list_environment_specs(database)
    return wrap_items([describe_environment(spec) for spec in specs if environment_id in (None, spec.id)])


def delete_environment(database: Database, environment_id: str) -> None:
    with database.write() as session:
        delete_tabular_mdp(session, environment_id)


def list_algorithms() -> Items[Algorithm]:
    return wrap_items(
        [
            Algorithm(
                **vars(algorithm), baseline=algorithm.baseline, settings_schema=algorithm.settings.model_json_schema()
            )
            for algorithm in ALGORITHMS.values()
        ]
    )
