"""Reads objective names from plugins' environments in a subprocess, where a constructor may exit, crash or hang."""

import faulthandler
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from paretoboard.config import Config
from paretoboard.environments import plugins
from paretoboard.subprocesses import describe_exit_code, kill_group

MAX_SECONDS = 120.0  # for each environment


def _get_timeout() -> float:
    return min(plugins.get_plugin_config().stall_seconds, MAX_SECONDS)


def probe_pending_environments() -> None:
    """Gives each entry in `plugins.pending` its objectives or its fault. A crash affects only its own entry."""
    while plugins.pending:
        with tempfile.TemporaryDirectory() as directory:
            (results_path := Path(directory, "results.jsonl")).touch()
            exit_code = _run_probe(results_path, list(plugins.pending))
            results, idle_seconds = results_path.read_text().splitlines(), time.time() - results_path.stat().st_mtime
        for name, objectives, fault in map(json.loads, results):
            del plugins.pending[name]
            plugins.registered[name].objectives, plugins.registered[name].fault = objectives, fault
        if name := next(iter(plugins.pending), None):
            del plugins.pending[name]
            plugins.registered[name].fault = (
                f"constructing it to read its objective names took more than {_get_timeout():g} s; "
                "if it is that slow, pass objectives= to paretoboard.register"
                if idle_seconds >= _get_timeout()
                else f"the process that constructed it {describe_exit_code(exit_code)}"
            )


def _run_probe(results_path: Path, names: list[str]) -> int:
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, results_path, *names],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        stdin=subprocess.PIPE,
        stdout=2,  # what an environment prints must not appear in `--json` output
        start_new_session=True,
    )
    try:
        # Through stdin: the config holds secrets, and arguments show in the process list.
        process.communicate(plugins.get_plugin_config().model_dump_json(exclude={"data_dir"}).encode())
        return process.returncode
    finally:
        with suppress(OSError):  # the group is empty, unless an environment has started processes
            kill_group(process.pid)


def _write_results(results_path: str, *names: str) -> None:
    plugins.set_plugin_config(Config.model_construct(**json.load(sys.stdin)))
    plugins.load_plugins()
    with Path(results_path).open("w", buffering=1) as results:
        for name in names:
            faulthandler.dump_traceback_later(_get_timeout(), exit=True)  # fires even if the GIL is held
            spec = plugins.resolve_objectives(name)
            print(json.dumps([name, spec.objectives, spec.fault]), file=results)
    os._exit(0)  # without waiting for threads that an environment has started


if __name__ == "__main__":
    _write_results(*sys.argv[1:])
