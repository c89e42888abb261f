import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from paretoboard.config import Config
from paretoboard.errors import BusyError
from paretoboard.jobs.processes import MAX_PENDING_CALLS, ProcessPool


def test_callers_that_wait_for_a_simulator_count_once_towards_the_limit():
    pool = ProcessPool(Config(), 1, "environment")
    barrier = threading.Barrier(MAX_PENDING_CALLS + 1, timeout=60)

    def wait_while_admitted():
        with pool.admit_caller(), pool.admit_caller():
            barrier.wait()
            barrier.wait()

    with ThreadPoolExecutor(MAX_PENDING_CALLS) as threads:
        callers = [threads.submit(wait_while_admitted) for _ in range(MAX_PENDING_CALLS)]
        barrier.wait()
        with pytest.raises(BusyError):
            pool.call(1, print)
        barrier.wait()
    with pool.admit_caller():
        assert [caller.exception() for caller in callers] == [None] * MAX_PENDING_CALLS
