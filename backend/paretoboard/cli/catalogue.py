"""Commands about environments and algorithms."""

import sys
from contextlib import redirect_stdout
from json import dumps
from typing import Annotated

import typer

from paretoboard.cli.options import (
    DataDir,
    Decimal,
    InputFile,
    Json,
    Name,
    Plugins,
    drop_none_values,
    load_catalogue,
    load_config,
    open_database,
    read_input_file,
    report_errors,
)
from paretoboard.cli.output import print_line
from paretoboard.cli.repeated_options import StrictCommand, join_names
from paretoboard.errors import InputError

app = typer.Typer()


@app.command(cls=StrictCommand)
def environments(data_dir: DataDir = None, plugin: Plugins = None, json: Json = False) -> None:
    """List the environments that can be trained on."""
    with report_errors(), redirect_stdout(sys.stderr):  # a plugin's output must not mix with `--json` output
        from paretoboard.services.catalogue import list_environment_specs

        specs = list_environment_specs(open_database(load_config(data_dir, plugin)))
    if json:
        fields = {"id", "title", "description", "objectives", "units", "gamma", "fault"}
        print_line(
            dumps({"items": [spec.model_dump(include=fields) | {"install": spec.install_command} for spec in specs]})
        )
        return
    for spec in specs:
        note = ""
        if spec.install_command:
            note = f" Needs: {spec.install_command}"
        elif spec.fault:
            note = f"Unusable: {spec.fault}"
        print_line(f"{spec.id:31} {spec.description}{note}")


@app.command(cls=StrictCommand)
def algorithms(json: Json = False) -> None:
    """List the algorithms."""
    from paretoboard.algorithms.registry import ALGORITHMS

    if json:
        items = [
            {"id": algorithm.id, "description": algorithm.description, "settings": algorithm.settings().model_dump()}
            for algorithm in ALGORITHMS.values()
        ]
        print_line(dumps({"items": items}))
        return
    for algorithm in ALGORITHMS.values():
        print_line(f"{algorithm.id:18}{algorithm.description}")


@app.command(cls=StrictCommand)
def check(
    environment: Annotated[
        str | None, typer.Argument(help="An id, or a plugin's file. Left out, all that plugins add.")
    ] = None,
    plugin: Plugins = None,
    json: Json = False,
) -> None:
    """Try an environment out, and explain what is wrong with it. Exits with 1 if it cannot be trained on."""
    if environment and environment.endswith(".py"):
        plugin = [*(plugin or []), environment]
        environment = None
    with report_errors(), redirect_stdout(sys.stderr):
        from paretoboard.environments import plugins
        from paretoboard.environments.catalogue import get_available_spec
        from paretoboard.jobs import processes
        from paretoboard.jobs.environment_checks import check_environment

        processes.start_fork_server()
        config = load_config(None, plugin)
        catalogue = load_catalogue(config)
        specs = (
            [catalogue.get(environment) if environment in plugins.registered else get_available_spec(environment)]
            if environment
            else list(plugins.registered.values())
        )
        if not specs:
            raise InputError("environment", "no plugin registers one; call paretoboard.register or gymnasium.register")
        findings = {spec.id: check_environment(config, spec) for spec in specs if spec}
    if json:
        print_line(
            dumps(
                {
                    name: [finding._asdict() for finding in environment_findings]
                    for name, environment_findings in findings.items()
                }
            )
        )
    else:
        for name, environment_findings in findings.items():
            print_line(name)
            for level, text in environment_findings:
                print_line(f"  {level + ':':9}{text}")
    if any(finding.level == "error" for environment_findings in findings.values() for finding in environment_findings):
        raise typer.Exit(1)


@app.command(cls=StrictCommand)
def upload(
    file: InputFile,
    start: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="Start states.", show_default="the first row's")
    ] = None,
    terminal: Annotated[list[str] | None, typer.Option(metavar="A,B", help="States that end an episode.")] = None,
    objectives: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="Reward columns.", show_default="all others")
    ] = None,
    gamma: Annotated[float | None, typer.Option(help="The discount.", show_default="0.99")] = None,
    time_limit: Annotated[
        int | None, typer.Option(help="Steps after which an episode is cut.", show_default="1000")
    ] = None,
    decimal: Decimal = None,
    name: Name = None,
    data_dir: DataDir = None,
    json: Json = False,
) -> None:
    """Make an environment of a table: state, action, next state, probability, and a reward for each objective."""
    with report_errors():
        from paretoboard.services.uploads import UploadOptions, upload_tabular_mdp

        options = drop_none_values(
            start=join_names(start),
            terminal=join_names(terminal),
            objectives=join_names(objectives),
            gamma=gamma,
            time_limit=time_limit,
            decimal=decimal,
            name=name,
        )
        environment_id = upload_tabular_mdp(
            open_database(load_config(data_dir)).url,
            read_input_file(file),
            file.name,
            UploadOptions.validate_input(options),
        )
    print_line(dumps({"id": environment_id}) if json else f"Solve it with `paretoboard train {environment_id}`.")
