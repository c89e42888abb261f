"""Servers and workers in processes of their own, and the trained runs that tests share."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

import httpx
import mo_gymnasium
import numpy as np
import pytest

from paretoboard.config import Config
from paretoboard.environments.spaces import to_json
from paretoboard.storage.database import Database

TESTS_DIRECTORY = Path(__file__).parent
# Each test process has its own port range, below the ephemeral one, since a server binds seconds after the probe.
PORTS = count(12_000 + 500 * int(os.environ.get("PYTEST_XDIST_WORKER", f"gw{8 + os.getpid() % 30}")[2:]))
CLI_COMMAND = (sys.executable, "-m", "paretoboard")
LAB_PLUGIN = str(TESTS_DIRECTORY / "lab.py")
ENDLESS_PLUGIN_VARIABLES = {"PARETOBOARD_PLUGINS": str(TESTS_DIRECTORY / "endless.py")}
ENDLESS_RUN_REQUEST = {"environment": "endless-v0", "algorithm": "q-learning", "max_steps": 10**9, "weights": [[1, 1]]}
# Tokens of `plugin_server`. The rate limit on wrong tokens locks out only the short one.
FULL_TOKEN, READ_TOKEN, SHORT_FULL_TOKEN = "a long token with full access", "a long token with read access", "short"

# For tests in tests/api whose behaviour depends on SQL. Pure computation is tested once, on SQLite.
on_each_database = pytest.mark.parametrize("server", ["sqlite", "postgresql"], indirect=True)


def skip_or_fail(program_name):
    """CI installs everything, so there a missing program is a failure."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {program_name}")


def find_free_port():
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", next(PORTS))) as probe:
            return probe.getsockname()[1]


def wait_until(condition, timeout_seconds=90):
    """Polls `condition()` with a growing interval, and returns its first truthy result."""
    start_time = time.monotonic()
    while not (result := condition()):
        elapsed_seconds = time.monotonic() - start_time
        assert elapsed_seconds < timeout_seconds, f"timed out after {timeout_seconds} s"
        time.sleep(min(0.05 + elapsed_seconds / 10, 0.4))
    return result


def make_clean_environment(**variables):
    return {name: value for name, value in os.environ.items() if not name.startswith("PARETOBOARD_")} | variables


class LiveWorker:
    def __init__(self, data_dir, slot_count, **variables):
        self.command = [*CLI_COMMAND, "worker", "--workers", str(slot_count)]
        self.data_dir = data_dir
        self.environment = make_clean_environment(PARETOBOARD_DATA_DIR=str(data_dir), **variables)
        self.output = None

    def __enter__(self):
        self.process = subprocess.Popen(
            self.command, env=self.environment, cwd=self.data_dir, stdout=self.output, stderr=self.output
        )
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self, signal_number=signal.SIGINT):
        """Returns the exit code."""
        self.process.send_signal(signal_number)
        return self.process.wait(30)


class LiveServer(LiveWorker):
    def __init__(self, data_dir, *options, quiet=False, **variables):
        super().__init__(data_dir, 0, **variables)
        self.program = CLI_COMMAND
        self.port = find_free_port()
        self.output = subprocess.DEVNULL if quiet else None
        self.url = f"http://127.0.0.1:{self.port}"
        self.command = [*CLI_COMMAND, "serve", "--port", str(self.port), "--data-dir", str(data_dir), *options]
        self.http = httpx.Client(base_url=f"{self.url}/api", timeout=90, trust_env=False)
        config = Config(data_dir=data_dir, database_url=variables.get("PARETOBOARD_DATABASE_URL"))
        self.database = Database(config.store_url)
        self._shared_runs = {}

    def __enter__(self):
        super().__enter__()
        wait_until(self._is_healthy)
        return self

    def _is_healthy(self):
        assert self.process.poll() is None, f"the server exited with code {self.process.returncode}"
        try:
            return self.http.get("/health").is_success
        except httpx.TransportError:
            return False

    def request(self, method, path, body=None, status=None):
        """Returns the parsed response, which must have `status` (by default, any 2xx)."""
        response = self.http.request(method, path, json=body)
        assert response.status_code == status if status else response.is_success, response.text
        return response.json() if response.content else None

    def get(self, path, status=None):
        return self.request("GET", path, status=status)

    def post(self, path, body=None, status=None):
        return self.request("POST", path, body, status)

    def upload(self, path, content, status=201, **fields):
        response = self.http.post(path, files={"file": ("upload.csv", content)}, data=fields)
        assert response.status_code == status, response.text
        return response.json()

    def download(self, path):
        return self.http.get(path).raise_for_status().content

    def get_openapi_schema(self):
        return self.http.get(f"{self.url}/openapi.json").json()

    def start_run(self, environment, **request):
        return self.post("/runs", {"environment": environment, **request}, 201)["id"]

    def wait_for_run(self, run_id, condition=lambda run: run["status"] not in ("queued", "running")):
        return wait_until(lambda: run if condition(run := self.get(f"/runs/{run_id}")) else None)

    def train_run(self, environment, **request):
        run = self.wait_for_run(self.start_run(environment, **request))
        assert run["status"] == "succeeded", run["error"]
        return run

    def get_shared_run(self, environment, **request):
        """Trains each distinct request once per server. Tests must not modify the run."""
        key = repr((environment, request))
        if key not in self._shared_runs:
            self._shared_runs[key] = self.train_run(environment, **request)
        return self._shared_runs[key]

    def get_points(self, run):
        return self.get(f"/runs/{run['id']}/front")["points"]

    def select_policy(self, run, weights, **fields):
        return self.post(f"/runs/{run['id']}/select", {"utility": {"kind": "linear", "weights": weights}, **fields})

    def run_episode(self, run, act_path, seed=0, **fields):
        """Returns the discounted return of a new environment that is driven by one `act_path` request per step."""
        episode = Episode(run, seed)
        while not episode.done:
            inputs = {"observation": episode.observation, "state": episode.state, "reward": episode.reward}
            response = self.post(act_path, inputs | fields)
            episode.step(response["action"], response["state"])
        return episode.discounted_return

    def run_episodes(self, run, policy_id, episode_count):
        """Discounted returns of shape (episode_count, objective_count), from one `act-batch` request per step."""
        episodes = [Episode(run, seed) for seed in range(episode_count)]
        while active := [episode for episode in episodes if not episode.done]:
            inputs = {
                "observations": [episode.observation for episode in active],
                "states": [episode.state for episode in active],
                "rewards": [episode.reward for episode in active],
            }
            response = self.post(f"/policies/{policy_id}/act-batch", inputs)
            for episode, action, state in zip(active, response["actions"], response["states"], strict=True):
                episode.step(action, state)
        return np.array([episode.discounted_return for episode in episodes])


class Episode:
    """An episode as a REST client runs it, without Paretoboard's wrappers. Its inputs and outputs are JSON values."""

    def __init__(self, run, seed):
        self.env = mo_gymnasium.make(run["environment"], **run["environment_args"])
        self.gamma = run["gamma"]
        self.observation = to_json(self.env.reset(seed=seed)[0])
        self.state = self.reward = None
        self.done = False
        self.discounted_return = 0.0
        self.discount_factor = 1.0

    def step(self, action, state):
        observation, reward, terminated, truncated, _ = self.env.step(self.env.action_space.from_jsonable([action])[0])
        self.observation = to_json(observation)
        self.reward = to_json(reward)
        self.state = state
        self.done = terminated or truncated
        self.discounted_return += self.discount_factor * np.array(reward, dtype=float)
        self.discount_factor *= self.gamma


def write_editable_plugin_inputs(directory, reward, scale):
    """Writes the module and the data file that the copy of `editable.py` in `directory` reads."""
    (directory / "editable_constants.py").write_text(f"REWARD = {reward}\n")
    (directory / "scale.txt").write_text(str(scale))


@pytest.fixture(scope="session")
def sqlite_server(tmp_path_factory):
    with LiveServer(tmp_path_factory.mktemp("data"), "--workers", "2") as live:
        yield live


@pytest.fixture(scope="session")
def postgresql_server(tmp_path_factory, postgres):
    with LiveServer(
        tmp_path_factory.mktemp("data"), "--workers", "2", PARETOBOARD_DATABASE_URL=postgres.new_database()
    ) as live:
        yield live


@pytest.fixture(scope="session")
def plugin_server(tmp_path_factory):
    """Has tokens, one worker slot, and the plugins `endless.py`, `wide.py` and `editable.py`."""
    data_dir = tmp_path_factory.mktemp("plugins")
    plugins = [
        TESTS_DIRECTORY / "endless.py",
        TESTS_DIRECTORY / "wide.py",
        shutil.copy(TESTS_DIRECTORY / "editable.py", data_dir),
    ]
    write_editable_plugin_inputs(data_dir, reward=10, scale=1)
    variables = {
        "PARETOBOARD_PLUGINS": ",".join(map(str, plugins)),
        "PARETOBOARD_TOKEN": f"{SHORT_FULL_TOKEN}, {FULL_TOKEN}",
        "PARETOBOARD_READ_TOKEN": READ_TOKEN,
        "PYTHONDONTWRITEBYTECODE": "1",  # cached bytecode would hide an edit of the same size within one second
    }
    with LiveServer(data_dir, "--workers", "1", **variables) as live:
        live.http.headers["authorization"] = f"Bearer {FULL_TOKEN}"
        yield live


@pytest.fixture(scope="session")
def server(sqlite_server):
    return sqlite_server


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def server_on_each_database(request):
    """A package's conftest imports this as its `server`, to run all its tests on both databases."""
    return request.getfixturevalue(f"{request.param}_server")


@pytest.fixture
def deep_sea_run(server):
    return server.get_shared_run("deep-sea-treasure-v0")


@pytest.fixture
def space_traders_run(server):
    return server.get_shared_run("space-traders-v0", max_steps=200_000)


@pytest.fixture
def voting_run(server):
    return server.get_shared_run("load-unload-v0", algorithm="voting", max_steps=2_000_000)


@pytest.fixture(scope="session")
def chromium():
    return (
        shutil.which("chromium")
        or shutil.which("chromium-browser")
        or shutil.which("google-chrome")
        or skip_or_fail("Chromium")
    )
