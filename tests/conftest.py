import gc
import os
from collections import Counter

import pytest
from hypothesis import settings

# Test processes share the cores, on which spinning BLAS threads would waste CPU time.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each child process would compile the backend again
gc.set_threshold(20_000)

settings.register_profile("quick", max_examples=60, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

pytest_plugins = ["tests.live", "tests.postgres"]
SLOW_FIXTURES = {"server", "sqlite_server", "postgresql_server", "plugin_server", "postgres", "chromium"}
LONGEST_GROUPS = ("sqlite", "browser", "test_faults", "postgresql", "plugin_server")  # in descending order of duration


def get_group_name(item):
    """Tests that share a server are in one xdist group, so that it starts once. Other tests are grouped by module."""
    if "page" in item.fixturenames:
        return "browser"
    if "plugin_server" in item.fixturenames:
        return "plugin_server"
    if "postgresql_server" in item.fixturenames:
        return "postgresql"
    if {"server", "sqlite_server"} & set(item.fixturenames):
        return item.callspec.params.get("server", "sqlite") if hasattr(item, "callspec") else "sqlite"
    return item.path.stem


def starts_processes(item):
    """Whether the test uses a live server, PostgreSQL or a browser, or its module starts a server."""
    uses_fixture = not SLOW_FIXTURES.isdisjoint(item.fixturenames)
    return uses_fixture or "postgresql" in item.name or hasattr(item.module, "LiveServer")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Schedules long groups first, so that short ones keep every core busy to the end."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group(get_group_name(item)))
        if starts_processes(item):
            item.add_marker(pytest.mark.slow)
    slow_test_counts = Counter(get_group_name(item) for item in items if item.get_closest_marker("slow"))

    def get_priority(item):
        group = get_group_name(item)
        rank = LONGEST_GROUPS.index(group) if group in LONGEST_GROUPS else len(LONGEST_GROUPS)
        return rank, -slow_test_counts[group], group

    items.sort(key=get_priority)
