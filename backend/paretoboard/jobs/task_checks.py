"""Checks that algorithms can learn a task before runs are stored. User code is constructed only in a child process."""

import json
import threading
from collections import defaultdict
from concurrent.futures import Future
from contextlib import suppress

from cachetools import TTLCache

from paretoboard.algorithms.registry import find_algorithm
from paretoboard.config import Config
from paretoboard.environments.catalogue import get_catalogue
from paretoboard.environments.task import Task
from paretoboard.jobs.processes import ProcessCallTimeoutError, ProcessPool
from paretoboard.storage.database import Database
from paretoboard.storage.models import Run
from paretoboard.storage.tabular_mdps import find_environment_spec

TIMEOUT_SECONDS = 10  # a slower constructor is left to the job, which repeats the check and detects a hang
CACHE_SECONDS = 600


def _check_algorithms(task: Task, algorithm_ids: list[str]) -> None:
    get_catalogue()  # loads the plugins
    with task:
        for algorithm_id in algorithm_ids:
            find_algorithm(algorithm_id).check_task(task)


def _reads_spaces(algorithm_id: str) -> bool:
    """Whether `Algorithm.check` constructs the environment."""
    algorithm = find_algorithm(algorithm_id)
    return not algorithm.continuous_actions or algorithm.task_validator is not None


class TaskChecker:
    """Constructs each task at most once per call, and caches the checks that passed."""

    def __init__(self, config: Config, database: Database) -> None:
        self._database = database
        self._processes = ProcessPool(config, 4, "environment", reuse=False)  # no idle process may hold a simulator
        self._results: TTLCache[str, Future[None]] = TTLCache(1024, CACHE_SECONDS)
        self._lock = threading.Lock()

    def check_runs(self, runs: list[Run]) -> None:
        """Raises for the first new run whose algorithm cannot learn its task. Call it outside any transaction."""
        groups: dict[str, list[Run]] = defaultdict(list)
        for run in runs:
            groups[json.dumps([run.environment, run.environment_args, run.gamma, run.average])].append(run)
        for task_key, (run, *others) in groups.items():
            with self._database.read() as session:
                task = find_environment_spec(session, run.environment).make_task(
                    run.environment_args, run.gamma, run.average
                )
            algorithm_ids = list(dict.fromkeys(task_run.algorithm for task_run in (run, *others)))
            # An uploaded table is not user code.
            local_ids = [name for name in algorithm_ids if task.mdp or not _reads_spaces(name)]
            _check_algorithms(task, local_ids)
            child_ids = [name for name in algorithm_ids if name not in local_ids]
            if child_ids and not task.instances:  # or checking would take the instance that a job is using
                self._check_in_child(f"{task_key} {child_ids}", task, child_ids)

    def _check_in_child(self, key: str, task: Task, algorithm_ids: list[str]) -> None:
        """Concurrent identical requests share one child process and its result."""
        own_result: Future[None] = Future()
        with self._lock:
            result = self._results.setdefault(key, own_result)
        if result is own_result:
            try:
                with suppress(ProcessCallTimeoutError):
                    self._processes.call(TIMEOUT_SECONDS, _check_algorithms, task, algorithm_ids)
                result.set_result(None)
            except Exception as error:
                with self._lock:
                    self._results.pop(key, None)
                result.set_exception(error)
        result.result()
