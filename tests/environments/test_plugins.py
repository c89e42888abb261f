"""Users' own environments."""

import json
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from paretoboard.environments.locking import POLL_INTERVAL_SECONDS, get_environment_lock
from tests.formats.conftest import EXAMPLES
from tests.live import LAB_PLUGIN, LiveServer, make_clean_environment

pytestmark = pytest.mark.slow


def run_cli(directory, *arguments, **variables):
    environment = make_clean_environment(PARETOBOARD_DATA_DIR=str(directory), **variables)
    return subprocess.run(
        [sys.executable, "-m", "paretoboard", *arguments], env=environment, capture_output=True, text=True
    )


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    directory = tmp_path_factory.mktemp("lab")
    with LiveServer(
        directory, "--plugin", LAB_PLUGIN, "--workers", "2", LAB_LICENCE=str(directory / "licence")
    ) as live:
        yield live


@pytest.mark.parametrize("environment", ["walk-v0", "scalar-v0"])
def test_training_uses_a_vector_reward_or_reward_terms(lab, environment):
    run = lab.train_run(environment, gamma=1)
    front = lab.get(f"/runs/{run['id']}/front")
    assert [point["value"] for point in front["points"]] == [[0, 0], [5, -3]]
    assert front["metrics"]["hypervolume"] > 0
    assert [(objective["name"], objective["unit"]) for objective in front["objectives"]][1] == (
        "effort",
        "J" if environment == "walk-v0" else None,
    )
    assert lab.post(f"/policies/{front['points'][1]['policy_id']}/rollout")["running_return"][-1] == [5, -3]


def test_a_simulator_that_allows_one_instance_runs_jobs_sequentially(lab):
    budget = {"gamma": 1, "max_steps": 1_500}
    runs = [
        lab.start_run("licensed-v0", algorithm=name, **budget)
        for name in ("auto", "conditioned-ppo", "q-learning", "reinforce")
    ]
    for run in map(lab.wait_for_run, runs):
        assert (run["status"], lab.select_policy(run, [1, 0])["value"]) == ("succeeded", [5, -3]), run["error"]
    assert lab.post(f"/policies/{lab.select_policy(run, [1, 0])['policy_id']}/rollout")["steps"] == 3
    assert not (lab.data_dir / "licence").exists()
    lab.post("/runs", {"environment": "licensed-v0", "algorithm": "a3c"}, 422)


def test_a_rollout_waits_for_the_environment_lock_unless_a_run_is_training(lab):
    request = {"algorithm": "q-learning", "weights": [[1, 0]], "gamma": 1}
    run = lab.train_run("licensed-v0", max_steps=300, **request)
    rollout = f"/policies/{lab.select_policy(run, [1, 0])['policy_id']}/rollout"
    with ThreadPoolExecutor() as pool:
        with get_environment_lock("licensed-v0"):
            future = pool.submit(lab.post, rollout)
            time.sleep(3 * POLL_INTERVAL_SECONDS)
            assert not future.done()
        assert future.result()["steps"] == 3

    long_run_id = lab.start_run("licensed-v0", algorithm="reinforce", weights=[[1, 0]], max_steps=10**9)
    lab.wait_for_run(long_run_id, lambda run: run["steps"])
    assert "a run is using them" in str(lab.post(rollout, status=409))
    lab.post(f"/runs/{long_run_id}/cancel")
    lab.wait_for_run(long_run_id)


def test_a_request_never_loads_code(lab):
    assert "not in the catalogue" in str(lab.post("/runs", {"environment": "tests.lab:walk-v0"}, 422))
    assert "name reward_terms from its info: speed" in str(lab.post("/runs", {"environment": "mute-v0"}, 422))


EXPECTED_FINDINGS = {
    "error": {
        "shape-v0": "shape (3,) at step 1 of the episode with seed 1; expected shape (2,)",
        "nan-v0": "reward[1]=nan for objective 'effort' at step 1 of the episode with seed 1",
        "raises-v0": "lab.py, line",
        "mute-v0": "step() returned a scalar reward",
    },
    "warning": {"scalar-v0": "no time limit", "unseeded-v0": "ignores the seed"},
}


@pytest.mark.parametrize(("level", "exit_code"), [("error", 1), ("warning", 0)])
def test_check_reports_each_fault(tmp_path, level, exit_code):
    expected = EXPECTED_FINDINGS[level]
    result = run_cli(tmp_path, "check", "--json", PARETOBOARD_PLUGINS=LAB_PLUGIN, LAB_ENVIRONMENTS=",".join(expected))
    assert result.returncode == exit_code
    findings = json.loads(result.stdout)
    for environment, text in expected.items():
        (finding,) = [finding for finding in findings[environment] if finding["level"] != "ok"]
        assert finding["level"] == level
        assert text in finding["text"]


def test_an_entry_point_is_a_plugin_and_a_load_error_is_one_line(tmp_path):
    (package := tmp_path / "lab-1.0.dist-info").mkdir()
    (package / "METADATA").write_text("Name: lab\nVersion: 1.0\n")
    (package / "entry_points.txt").write_text("[paretoboard.environments]\nlab = lab\n")
    python_path = f"{tmp_path}:{Path(LAB_PLUGIN).parent}"
    assert "walk-v0" in run_cli(tmp_path, "environments", PYTHONPATH=python_path, LAB_ENVIRONMENTS="walk-v0").stdout
    (tmp_path / "broken.py").write_text("print('loading')\n1 / 0\n")
    result = run_cli(tmp_path, "serve", "--plugin", str(tmp_path / "broken.py"))
    assert result.returncode == 2
    assert re.fullmatch(r"loading\nError: the plugin .* ZeroDivisionError: .*broken.py, line 2\)\n", result.stderr)


def test_the_guide_exports_a_policy_whose_mean_return_matches_its_reported_value(tmp_path):
    guide = (EXAMPLES.parent / "docs/own-environments.md").read_text()
    (tmp_path / "examples").symlink_to(EXAMPLES)
    variables = make_clean_environment(PARETOBOARD_DATA_DIR=str(tmp_path))
    options = {
        "cwd": tmp_path,
        "env": variables | {"PATH": f"{Path(sys.executable).parent}:{variables['PATH']}"},
        "text": True,
    }
    shell_script = "".join(re.findall(r"```sh\n(.*?)```", guide, re.DOTALL))
    assert "4 of 4 Pareto-optimal" in subprocess.check_output(
        ["bash", "-e", "-o", "pipefail", "-c", shell_script], **options
    )
    python_script = re.search(r"```python\n(import paretoboard.*?)```", guide, re.DOTALL)[1]
    stdout = subprocess.check_output([sys.executable, "-c", python_script], **options)
    reported_value, mean_return = (
        np.array(numbers.split(), dtype=float) for numbers in re.findall(r"\[(.*?)\]", stdout)
    )
    assert mean_return == pytest.approx(reported_value, rel=0.03)
    assert mean_return[2] > -7.6
