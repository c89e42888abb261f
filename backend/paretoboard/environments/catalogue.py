"""The environments that a request may name."""

import multiprocessing
import tomllib
from difflib import get_close_matches
from functools import cache
from pathlib import Path

from paretoboard.environments.objective_names import probe_pending_environments
from paretoboard.environments.plugins import load_plugins, pending, resolve_objectives
from paretoboard.environments.specs import EnvironmentSpec
from paretoboard.errors import InputError


@cache
def get_catalogue() -> dict[str, EnvironmentSpec]:
    tables = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    builtin_specs = {
        name: EnvironmentSpec(id=name, verified=True, **(tables.get(table.get("like"), {}) | table))
        for name, table in tables.items()
    }
    plugin_specs = load_plugins()
    if multiprocessing.parent_process() is None:  # a child process resolves only the entry that it uses
        probe_pending_environments()
    return plugin_specs | {name: spec for name, spec in builtin_specs.items() if name not in plugin_specs}


def get_available_spec(environment: str) -> EnvironmentSpec:
    spec = get_catalogue().get(environment)
    if spec is None:
        matches = get_close_matches(environment, get_catalogue(), n=1)
        hint = "see `paretoboard environments`; your own needs --plugin"
        if matches:
            hint = f"did you mean {matches[0]}?"
        raise InputError("environment", f"{environment!r} is not in the catalogue; {hint}")
    if environment in pending:
        resolve_objectives(environment)
    if spec.fault:
        raise InputError("environment", f"{environment} cannot be used: {spec.fault}")
    if spec.install_command:
        raise InputError(
            "environment", f"{environment} needs an extra: run `{spec.install_command}` where Paretoboard is"
        )
    return spec
