import json

import pytest


@pytest.fixture
def server(request):
    """On SQLite, unless the test is decorated with `on_each_database`."""
    return request.getfixturevalue(f"{getattr(request, 'param', 'sqlite')}_server")


@pytest.fixture(scope="session")
def streamed_network_run(sqlite_server):
    """Returns (run, events) of a finished conditioned-ppo run on Deep Sea Treasure. Tests must not modify it."""
    run_id = sqlite_server.start_run("deep-sea-treasure-v0", algorithm="conditioned-ppo", max_steps=20_000)
    with sqlite_server.http.stream("GET", f"/runs/{run_id}/events") as stream:
        events = [json.loads(line.removeprefix("data:")) for line in stream.iter_lines() if line.startswith("data:")]
    return sqlite_server.get(f"/runs/{run_id}"), events
