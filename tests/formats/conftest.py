from pathlib import Path

import pytest

import paretoboard
from tests.live import server_on_each_database as server  # noqa: F401

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def client(server):  # noqa: F811
    with paretoboard.Client(server.url) as client:
        yield client
