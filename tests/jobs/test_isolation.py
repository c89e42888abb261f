"""User code runs only in child processes."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.live import CLI_COMMAND, LiveServer, make_clean_environment

pytestmark = pytest.mark.slow

PLUGIN = str(Path(__file__).parents[1] / "constructors.py")


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    """Has no worker, so only requests construct anything. Its TMPDIR is longer than a socket's path may be."""
    directory = tmp_path_factory.mktemp("isolation")
    (temp_directory := directory / ("t" * 110)).mkdir()
    variables = {"CONSTRUCTOR_LOG": str(directory / "log"), "TMPDIR": str(temp_directory)}
    with LiveServer(directory, "--plugin", PLUGIN, "--workers", "0", **variables) as server:
        yield server


def run_command(directory, *arguments, **variables):
    variables |= {"PARETOBOARD_DATA_DIR": str(directory), "CONSTRUCTOR_LOG": str(directory / "log")}
    command = [*CLI_COMMAND, *arguments, "--plugin", PLUGIN]
    return subprocess.run(command, env=make_clean_environment(**variables), capture_output=True, text=True)


@pytest.mark.parametrize(
    ("environment", "status", "cause"),
    [
        ("exits-v0", 409, "exited with code 3"),
        ("crashes-v0", 409, "killed by signal 9"),
        ("raises-v0", 409, "KeyError: 'licence'"),
        ("unnamed-exits-v0", 422, "exited with code 3"),
    ],
)
def test_a_failing_constructor_is_reported_and_creates_no_run(live, environment, status, cause):
    original_id = live.start_run("two-arms-v0")
    run_count = live.get("/runs")["total"]
    for path, request in [
        ("/runs", {"algorithm": "q-learning"}),
        (f"/runs/{original_id}/clone", {"algorithm": "q-learning"}),
        ("/studies", {"algorithms": ["auto", "q-learning"]}),
    ]:
        assert cause in live.post(path, {"environment": environment, **request}, status)["detail"][0]["msg"]
    assert live.get("/runs")["total"] == run_count


def test_a_study_constructs_in_one_child_process_for_all_its_runs(live):
    log = live.data_dir / "log"
    assert len(log.read_text().split()) == 1  # to read its objective names
    for _ in range(2):
        live.post("/studies", {"environment": "logged-v0", "algorithms": ["dyna-q", "dqn", "auto"], "seeds": 5}, 201)
    process_ids = log.read_text().split()
    assert len(set(process_ids)) == 2
    assert len(process_ids) <= 3  # the child reads the objective names again
    assert str(live.process.pid) not in process_ids


def test_a_constructor_that_hangs_while_plugins_load_faults_only_its_environment(tmp_path):
    result = run_command(tmp_path, "environments", "--json", CONSTRUCTOR_HANGS="1", PARETOBOARD_STALL_SECONDS="2")
    entries = {entry["id"]: entry for entry in json.loads(result.stdout)["items"]}
    assert "took more than 2 s" in entries["unnamed-hangs-v0"]["fault"]
    assert (entries["logged-v0"]["objectives"], entries["logged-v0"]["fault"]) == (["a", "b"], None)


def test_the_train_command_reports_a_constructor_that_exits(tmp_path):
    result = run_command(tmp_path, "train", "exits-v0", "--algorithm", "q-learning")
    assert (result.returncode, "exited with code 3" in result.stderr) == (2, True)


def test_the_check_command_reports_a_constructor_that_crashes(tmp_path):
    result = run_command(tmp_path, "check", "crashes-v0", "--json")
    (finding,) = json.loads(result.stdout)["crashes-v0"]
    assert (result.returncode, finding["level"]) == (1, "error")
    assert "killed by signal 9" in finding["text"]
