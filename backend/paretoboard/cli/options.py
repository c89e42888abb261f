"""Options and start-up code that commands share. Nothing here is slow to import."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from paretoboard.cli.output import print_line
from paretoboard.errors import InputError, ParetoboardError

if TYPE_CHECKING:
    from paretoboard.config import Config
    from paretoboard.storage.database import Database

DataDir = Annotated[Path | None, typer.Option(help="Where the database lives.", show_default="~/.paretoboard")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]
Environment = Annotated[str, typer.Argument(help="See `paretoboard environments`.")]
EnvironmentArgs = Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE", help="Such as depth=7.")]
Gamma = Annotated[float | None, typer.Option(help="The discount.", show_default="the catalogue's")]
MaxSteps = Annotated[int | None, typer.Option(help="Environment steps that a run learns from.")]
MaxSeconds = Annotated[float | None, typer.Option(help="A run's time limit.", show_default="60 without --max-steps")]
Weights = Annotated[list[str] | None, typer.Option(metavar="W,W,...", help="For a baseline. Repeat for each training.")]
Name = Annotated[str | None, typer.Option(help="What the page calls it.")]
Tags = Annotated[list[str] | None, typer.Option(help="To find runs by.")]
DEFAULT_WORKERS = min(os.cpu_count() or 1, 4)
Plugins = Annotated[
    list[str] | None,
    typer.Option("--plugin", metavar="MODULE_OR_FILE", help="Code that registers your own environments."),
]
RunId = Annotated[str, typer.Argument(help="See `paretoboard runs`.")]
Decimal = Annotated[str | None, typer.Option(metavar="point|comma", help="The decimal mark, if numbers leave it open.")]
InputFile = Annotated[Path, typer.Argument(exists=True, dir_okay=False)]


@contextmanager
def report_errors() -> Iterator[None]:
    """Prints one line instead of a traceback for an error that the user can fix, and exits with 2."""
    from sqlalchemy.exc import ArgumentError, DBAPIError

    try:
        yield
    except (ParetoboardError, OSError, ArgumentError, DBAPIError) as error:
        cause = f"cannot use the database: {error.orig}" if isinstance(error, DBAPIError) else error
        print_line(f"Error: {cause}", to_stderr=True)
        raise typer.Exit(2) from None


def load_catalogue(config: "Config") -> dict[str, Any]:
    """What a plugin prints must not mix with `--json` output."""
    from paretoboard.environments.catalogue import get_catalogue
    from paretoboard.environments.plugins import set_plugin_config

    set_plugin_config(config)
    with redirect_stdout(sys.stderr):
        return get_catalogue()


def load_config(data_dir: Path | None, plugins: list[str] | None = None) -> "Config":
    """The one `Config` of a command: the `PARETOBOARD_*` variables, with `--data-dir` and `--plugin` applied."""
    from pydantic import ValidationError

    from paretoboard.config import Config

    try:
        config = Config() if data_dir is None else Config(data_dir=data_dir)
    except ValidationError as error:
        first_error = error.errors()[0]
        raise InputError(f"PARETOBOARD_{first_error['loc'][0]}".upper(), first_error["msg"]) from None
    config.plugins = ",".join([*config.plugin_list, *(plugins or [])])
    return config


@contextmanager
def prepare_job_command(data_dir: Path | None, plugins: list[str] | None) -> Iterator["Config"]:
    """Starts the fork server and loads the plugins, so that a faulty one stops the command at once."""
    from paretoboard.jobs import processes
    from paretoboard.jobs.logs import configure_logging

    configure_logging()
    processes.start_fork_server()
    with report_errors():
        config = load_config(data_dir, plugins)
        load_catalogue(config)
        yield config


def open_database(config: "Config") -> "Database":
    """Also sets the plugins, since stored runs may name their environments. They load on first use."""
    from paretoboard.environments.plugins import set_plugin_config
    from paretoboard.storage.database import Database

    set_plugin_config(config)
    database = Database(config.store_url)
    database.migrate()
    return database


def drop_none_values(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def parse_assignments(pairs: list[str] | None, option: str) -> dict[str, Any]:
    """Parses `NAME=VALUE` options. A value that is not JSON stays a string."""
    parsed = {}
    for pair in pairs or []:
        name, equals, text = pair.partition("=")
        if not equals:
            raise InputError(option, f"expected NAME=VALUE, but got {pair!r}")
        if name in parsed:
            raise InputError(option, f"{name!r} is given twice; expected each name once")
        try:
            parsed[name] = json.loads(text)
        except ValueError:
            parsed[name] = text
    return parsed


def read_input_file(file: Path) -> bytes:
    """Reads at most MAX_BYTES + 1 bytes, which is enough to reject a larger file."""
    from paretoboard.formats.tables.table import MAX_BYTES

    with file.open("rb") as opened_file:
        return opened_file.read(MAX_BYTES + 1)
