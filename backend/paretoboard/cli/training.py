"""Commands that train."""

from typing import Annotated

import typer

from paretoboard.cli.options import (
    DEFAULT_WORKERS,
    DataDir,
    Environment,
    EnvironmentArgs,
    Gamma,
    Json,
    MaxSeconds,
    MaxSteps,
    Name,
    Plugins,
    Tags,
    Weights,
    drop_none_values,
    parse_assignments,
    prepare_job_command,
)
from paretoboard.cli.repeated_options import StrictCommand

app = typer.Typer()


@app.command(cls=StrictCommand)
def train(
    environment: Environment,
    algorithm: Annotated[str, typer.Option(help="See `paretoboard algorithms`.")] = "auto",
    seed: int = 0,
    gamma: Gamma = None,
    max_steps: MaxSteps = None,
    max_seconds: MaxSeconds = None,
    weights: Weights = None,
    setting: Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE", help="An algorithm's setting.")] = None,
    environment_arg: EnvironmentArgs = None,
    name: Name = None,
    tag: Tags = None,
    data_dir: DataDir = None,
    plugin: Plugins = None,
    json: Json = False,
) -> None:
    """Train here and now, and print the front. The run appears on the page too. Ctrl-C keeps the front so far."""
    with prepare_job_command(data_dir, plugin) as config:
        from paretoboard.cli import foreground
        from paretoboard.services.run_requests import RunRequest

        request = _build_request_fields(environment, environment_arg, gamma, max_steps, max_seconds, weights, name, tag)
        request |= {"algorithm": algorithm, "seed": seed, "settings": parse_assignments(setting, "setting")}
        if not foreground.train_run(config, RunRequest.validate_input(request), json):
            raise typer.Exit(1)


@app.command(cls=StrictCommand)
def study(
    environment: Annotated[str | None, typer.Argument(help="Left out, that of the first --run.")] = None,
    algorithm: Annotated[
        list[str] | None, typer.Option(metavar="ID[:NAME=VALUE:...]", help="Such as dqn:double=true. Repeat for each.")
    ] = None,
    seeds: Annotated[int | None, typer.Option(help="How many runs of each.", show_default="3")] = None,
    run: Annotated[list[str] | None, typer.Option(metavar="ID", help="A run that exists, to compare too.")] = None,
    gamma: Gamma = None,
    max_steps: MaxSteps = None,
    max_seconds: MaxSeconds = None,
    weights: Weights = None,
    environment_arg: EnvironmentArgs = None,
    name: Name = None,
    tag: Tags = None,
    workers: Annotated[
        int, typer.Option(min=0, max=256, help="Runs that train at once; 0 only queues them.")
    ] = DEFAULT_WORKERS,
    data_dir: DataDir = None,
    plugin: Plugins = None,
    json: Json = False,
) -> None:
    """Train each algorithm with each seed, and compare them. The study appears on the page too."""
    with prepare_job_command(data_dir, plugin) as config:
        from paretoboard.cli import foreground
        from paretoboard.services.study_planning import StudyRequest

        algorithm_requests = [
            {"algorithm": algorithm_id, "settings": parse_assignments(settings, "algorithm")}
            for algorithm_id, *settings in (text.split(":") for text in algorithm or [])
        ]
        request = _build_request_fields(environment, environment_arg, gamma, max_steps, max_seconds, weights, name, tag)
        request |= {"algorithms": algorithm_requests, "run_ids": run or []} | drop_none_values(seeds=seeds)
        if not foreground.train_study(config, StudyRequest.validate_input(request), workers, json):
            raise typer.Exit(1)


def _build_request_fields(
    environment: str | None,
    arguments: list[str] | None,
    gamma: float | None,
    max_steps: int | None,
    max_seconds: float | None,
    weights: list[str] | None,
    name: str | None,
    tags: list[str] | None,
) -> dict[str, object]:
    """Returns the request fields that a run and a study share, omitting the options that were not given."""
    fields: dict[str, object] = {
        "environment": environment,
        "environment_args": parse_assignments(arguments, "environment-arg") or None,
        "gamma": gamma,
        "max_steps": max_steps,
        "max_seconds": max_seconds,
        "weights": [vector.split(",") for vector in weights] if weights else None,
        "name": name,
        "tags": tags,
    }
    return drop_none_values(**fields)
