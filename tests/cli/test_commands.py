import json
import logging
import re
import signal
import socket
import subprocess
import sys

import pytest

from paretoboard.jobs.logs import EscapingFormatter
from tests.live import CLI_COMMAND, ENDLESS_PLUGIN_VARIABLES, make_clean_environment, wait_until
from tests.stored import edit_network_archive, invoke_command, run_command

pytestmark = pytest.mark.slow

ESCAPES = "\x1b]0;title\x07\x9b2J\x7f\u202e"
CONTROL_CHARACTER = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]")


def start_command(data_dir, *arguments, **variables):
    """For commands that open a job queue, load plugins or handle signals, which `run_command` cannot isolate."""
    environment = make_clean_environment(PARETOBOARD_DATA_DIR=str(data_dir), **variables)
    return subprocess.Popen(
        [*CLI_COMMAND, *arguments], env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


def run_json_command(data_dir, *arguments):
    result = run_command(data_dir, *arguments, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def test_train_prints_only_json_and_the_server_sees_the_run(server):
    process = start_command(server.data_dir, "train", "fruit-tree-v0", "--environment-arg", "depth=5", "--json")
    run = json.loads(process.communicate()[0])
    assert (process.returncode, run["status"], len(run["front"]["points"])) == (0, "succeeded", 32)
    assert server.get_points(run) == run["front"]["points"]


def test_train_prints_a_table(tmp_path):
    output, _ = start_command(tmp_path, "train", "deep-sea-treasure-v0").communicate()
    assert "10 of 10 Pareto-optimal policies" in output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["fruit-tree"], "did you mean fruit-tree-v0?"), (["two-arms-v0", "--gamma", "1.5"], "gamma: ")],
)
def test_an_invalid_argument_gives_a_one_line_error(tmp_path, arguments, message):
    result = run_command(tmp_path, "train", *arguments)
    (line,) = result.stderr.splitlines()
    assert result.exit_code == 2
    assert message in line


def test_a_port_in_use_gives_a_one_line_error(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        (line,) = run_command(tmp_path, "serve", "--port", listener.getsockname()[1]).stderr.splitlines()
    assert "already in use" in line


def test_sigint_cancels_training_and_keeps_the_front(tmp_path):
    def has_policies():
        return any(run["policy_count"] for run in run_json_command(tmp_path, "runs")["items"])

    assert not has_policies()  # also creates the database
    arguments = ["endless-v0", "--algorithm", "q-learning", "--weights", "1,1", "--max-seconds", "600", "--json"]
    process = start_command(tmp_path, "train", *arguments, **ENDLESS_PLUGIN_VARIABLES)
    try:
        wait_until(has_policies)
    finally:
        process.send_signal(signal.SIGINT)
    run = json.loads(process.communicate()[0])
    assert (process.returncode, run["status"]) == (1, "cancelled")
    assert run["front"]["points"]


def test_a_separate_worker_trains_a_queued_run_and_exits_cleanly_on_sigterm(tmp_path):
    def get_status():
        (run,) = run_json_command(tmp_path, "runs")["items"]
        return run["status"]

    run_json_command(tmp_path, "study", "two-arms-v0", "--algorithm", "auto", "--seeds", "1", "--workers", "0")
    assert get_status() == "queued"
    worker = start_command(tmp_path, "worker", PYTHONUNBUFFERED="1")
    try:
        assert "Waiting for runs" in worker.stdout.readline()
        wait_until(lambda: get_status() == "succeeded")
    finally:
        worker.terminate()
    assert worker.wait(30) == 0


def test_the_server_and_the_planner_do_not_import_torch():
    script = """
import sys, paretoboard.api.app
from tests.toys import make_catalogue_task, train_on_task
train_on_task(make_catalogue_task("deep-sea-treasure-v0", 0.99))
sys.exit("torch" in sys.modules)"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_one_command_runs_a_study_and_compares(tmp_path):
    algorithms = ["--algorithm", "auto", "--algorithm", "q-learning", "--algorithm", "q-learning:epsilon=0.5"]
    options = ["--weights", "1,3", "--seeds", "2", "--max-steps", "200"]
    process = start_command(tmp_path, "study", "two-arms-v0", *algorithms, *options, "--json")
    study = json.loads(process.communicate()[0])
    groups = [(group["label"], group["counted"]) for group in study["comparison"]["groups"]]
    assert groups == [("pareto-planner", 2), ("q-learning, epsilon 0.2", 2), ("q-learning, epsilon 0.5", 2)]
    output = run_command(tmp_path, "study", *(f"--run={run['id']}" for run in study["runs"][:2])).stdout
    assert "pareto-planner matched it there" in " ".join(output.split())


def test_an_imported_front_can_be_listed_shown_selected_from_and_exported(tmp_path):
    front_path, report_path = tmp_path / "farms.csv", tmp_path / "report.html"
    front_path.write_text("farm;cost;yield\nnorth;1;5\nsouth;2,5;7\n")
    run = run_json_command(tmp_path, "import", front_path, "--minimize", "cost")
    assert [item["id"] for item in run_json_command(tmp_path, "runs", "farms")["items"]] == [run["id"]]
    assert run_json_command(tmp_path, "show", run["id"]) == run
    options = ["--weights", "0,1", "--at-most", "cost=2", "--report", report_path]
    selection = run_json_command(tmp_path, "select", run["id"], *options)
    assert (selection["value"], selection["labels"]) == ([1, 5], {"farm": "north"})
    assert "farm: north" in report_path.read_text()
    archive_path = run_json_command(tmp_path, "export", run["id"], tmp_path / "farms.paretoboard")["file"]
    assert run_json_command(tmp_path, "import", archive_path)["front"]["metrics"] == run["front"]["metrics"]
    result = run_command(tmp_path, "export", run["id"], front_path, "--json")
    assert (result.exit_code, "--force" in result.stderr) == (2, True)


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_no_command_prints_the_control_characters_of_stored_text_or_file_names(tmp_path, options):
    def assert_escaped(*arguments):
        output = invoke_command(tmp_path, *arguments, *options)
        assert "\\u009b" in output
        assert not CONTROL_CHARACTER.search(output)
        return output

    def get_newest_run_id():
        return json.loads(invoke_command(tmp_path, "runs", "--json"))["items"][0]["id"]

    archive, front, table = (tmp_path / name for name in ("run.paretoboard", "front.csv", "table.csv"))
    archive.write_bytes(edit_network_archive(name=ESCAPES, tags=["\x9b"], objectives=[ESCAPES, "b"], error=ESCAPES))
    front.write_text(f'a,b,label\n1,2,"x{ESCAPES}"\n', encoding="utf-8")
    table.write_text(f's,a,next,p,x,y\n"x{ESCAPES}",go,end,1,1,0\n', encoding="utf-8")
    assert_escaped("import", archive)
    assert_escaped("runs")
    assert_escaped("import", front, "--minimize", "a")
    run_id = get_newest_run_id()
    assert_escaped("show", run_id)
    selection = assert_escaped("select", run_id)
    assert not options or json.loads(selection)["labels"] == {"label": f"x{ESCAPES}"}
    assert_escaped("export", run_id, tmp_path / f"{ESCAPES}.csv")
    assert_escaped("backup", tmp_path / f"{ESCAPES}.db")
    assert "Error: " in assert_escaped("show", ESCAPES)
    invoke_command(tmp_path, "upload", table, "--terminal", "end")
    assert_escaped("environments")


def test_a_plugins_error_is_printed_without_control_characters(tmp_path):
    plugin = tmp_path / "plugin.py"
    plugin.write_text(
        f"import paretoboard\ndef make():\n    raise ValueError({ESCAPES!a})\n"
        "paretoboard.register('raises-v0', make, objectives=['a', 'b'])"
    )
    output = "".join(start_command(tmp_path, "check", str(plugin)).communicate())
    assert "ValueError: \\u001b" in output
    assert not CONTROL_CHARACTER.search(output)


def test_a_logged_traceback_keeps_its_lines_and_no_other_control_character():
    record = logging.makeLogRecord({"msg": "failed", "exc_info": (ValueError, ValueError(ESCAPES), None)})
    assert EscapingFormatter().format(record) == "failed\nValueError: \\u001b]0;title\\u0007\\u009b2J\\u007f\\u202e"
