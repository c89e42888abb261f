"""Runs with chosen evaluation results, written straight to a database, and commands that read them."""

import os
import signal
from pathlib import Path

from typer.testing import CliRunner

from paretoboard.cli.app import app
from paretoboard.serialization import pack_arrays, unpack_arrays
from paretoboard.services.archives import restore_run
from paretoboard.services.stored_front import StoredFront
from paretoboard.storage.models import PolicyRow
from paretoboard.storage.policies import record_policies_changed
from paretoboard.storage.runs import get_run

NETWORK_ARCHIVE = Path(__file__).parent / "frozen" / "released-0.2.0" / "ppo.paretoboard"
DRIFT_REASON = "the simulator drifts between episodes"


def edit_network_archive(**run_fields):
    header, arrays = unpack_arrays(NETWORK_ARCHIVE.read_bytes())
    return pack_arrays(header | {"run": header["run"] | run_fields}, arrays)


def restore_network_run(database, **run_fields):
    """Returns (run_id, policy_ids) of a new Deep Sea Treasure run with five exact policies."""
    run_id = restore_run(database.url, edit_network_archive(**run_fields))
    return run_id, list(StoredFront(database, run_id).ids)


def store_evaluation(database, policy_id, unconfirmed_reason=None, **columns):
    """Changes a policy's row as an evaluation on sampled episodes does."""
    columns = {"exact": False, "confirmed": not unconfirmed_reason, "unconfirmed_reason": unconfirmed_reason} | columns
    with database.write() as session:
        policy = session.get_one(PolicyRow, policy_id)
        for name, value in columns.items():
            setattr(policy, name, value)
        record_policies_changed(session, get_run(session, policy.run_id))


def run_command(data_directory, *arguments):
    """Runs a CLI command in this process, which saves seconds of imports, and returns the `CliRunner` result."""
    names = ["PARETOBOARD_PLUGINS", *(name for name in os.environ if name.startswith("PARETOBOARD_"))]
    runner = CliRunner(env=dict.fromkeys(names))  # unset during the command, and restored after it
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        arguments = [*map(str, arguments), "--data-dir", str(data_directory)]
        return runner.invoke(app, arguments, color=True, catch_exceptions=False)
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def invoke_command(data_directory, *arguments):
    """Returns the standard output and standard error of `run_command`, with escape sequences intact."""
    return run_command(data_directory, *arguments).output
