"""Child processes. User code runs only in these, so that a crash or a hang never stops the server."""

import logging
import mmap
import multiprocessing
import multiprocessing.util
import os
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

import psutil

from paretoboard.config import Config
from paretoboard.errors import BusyError, InputError, ParetoboardError, ProcessCallError, describe_error
from paretoboard.jobs.logs import configure_logging
from paretoboard.storage.database import UNAVAILABLE_ERRORS, describe_outage
from paretoboard.subprocesses import describe_exit_code, follow_parent, kill_group

T = TypeVar("T")
MAX_PENDING_CALLS = 12  # per pool, running or waiting; each blocks a thread that other requests need too
POLL_SECONDS = 0.1
MAX_ERROR_LENGTH = 500
MAX_TEMP_PATH_BYTES = 60  # a socket's path holds 104 bytes on macOS, and multiprocessing appends up to 32
CHILD_ENVIRONMENT_VARIABLES = {
    "OMP_NUM_THREADS": "1",  # one core per job
    "OPENBLAS_NUM_THREADS": "1",
    "SDL_VIDEODRIVER": "dummy",
    "SDL_AUDIODRIVER": "dummy",
    "SDL_NO_SIGNAL_HANDLERS": "1",
    "PYGAME_HIDE_SUPPORT_PROMPT": "1",
}
TORCH_USED = mmap.mmap(-1, 1)  # the fork server shares this byte with its children
_context: Any = multiprocessing.get_context("spawn" if sys.platform == "win32" else "forkserver")


def start_fork_server() -> None:
    """Call it early: the fork server's imports then run in parallel with this process's."""
    for name, value in CHILD_ENVIRONMENT_VARIABLES.items():
        os.environ.setdefault(name, value)
    if sys.platform != "win32":
        from multiprocessing import forkserver

        _create_socket_directory()
        _context.set_forkserver_preload(["paretoboard.jobs.preloaded"])
        forkserver.ensure_running()


@cache
def _create_socket_directory() -> None:
    """The fork server listens on a Unix socket in multiprocessing's temporary directory, whose path must be short."""
    default_directory = tempfile.gettempdir()
    tempfile.tempdir = default_directory if len(os.fsencode(default_directory)) <= MAX_TEMP_PATH_BYTES else "/tmp"
    try:
        multiprocessing.util.get_temp_dir()
    finally:
        tempfile.tempdir = default_directory


def start_process(function: Callable[..., None], config: Config, *args: Any) -> BaseProcess:
    """Calls `function(config, *args)` in a child process that loads the plugins of `config`."""
    start_fork_server()
    process = _context.Process(target=_run_child, args=(function, config, *args), daemon=True)
    process.start()
    return process


def kill_process(process: BaseProcess) -> None:
    """Kills its process group too, and waits for its exit."""
    with suppress(OSError):  # it has exited, or has no group of its own yet
        if process.pid:
            kill_group(process.pid)
    process.kill()
    process.join()


def describe_memory_excess(process: BaseProcess, config: Config) -> str | None:
    """A message if the process's resident memory exceeds `config.max_memory_mb`, otherwise None."""
    limit_mb = config.max_memory_mb or psutil.virtual_memory().total // 2 // 2**20
    with suppress(psutil.Error):
        if psutil.Process(process.pid).memory_info().rss > limit_mb * 2**20:
            return f"took more than {limit_mb:,} MB of memory; the operator can raise PARETOBOARD_MAX_MEMORY_MB"
    return None


def _run_child(function: Callable[..., None], config: Config, *args: Any) -> None:
    # Not at the top: a command imports this module to start the fork server, before it imports Gymnasium.
    from paretoboard.environments.plugins import set_plugin_config

    follow_parent()
    configure_logging()
    set_plugin_config(config)
    os.dup2(2, 1)  # what an environment prints must not mix with `--json` output
    function(config, *args)
    TORCH_USED[0] |= "torch" in sys.modules


class ProcessCallTimeoutError(ProcessCallError):
    pass


class DatabaseUnavailableError(InputError):
    """A child process could not reach the database."""


class ProcessPool:
    """Runs short calls in up to `size` child processes. With `reuse`, a process keeps its imports between calls.

    `subject` is the field that a `ProcessCallError` names, such as "environment" or "file".
    """

    def __init__(self, config: Config, size: int, subject: str, reuse: bool = True) -> None:
        self._config = config
        self._subject = subject
        self._reuse = reuse
        self._process_semaphore = threading.Semaphore(size)
        self._admission_semaphore = threading.Semaphore(MAX_PENDING_CALLS)
        self._admitted_threads: set[int] = set()
        self._idle_processes: list[tuple[BaseProcess, Connection]] = []
        self._generation = 0  # processes from before the last `close` are not reused

    @contextmanager
    def admit_caller(self) -> Iterator[None]:
        """Counts this thread towards MAX_PENDING_CALLS. Reentrant, for a caller that waits for a lock before `call`."""
        thread_id = threading.get_ident()
        if thread_id in self._admitted_threads:
            yield
            return
        if not self._admission_semaphore.acquire(blocking=False):
            raise BusyError("server", f"{MAX_PENDING_CALLS} requests like this are under way already; try again")
        self._admitted_threads.add(thread_id)
        try:
            yield
        finally:
            self._admitted_threads.remove(thread_id)
            self._admission_semaphore.release()

    def call(self, timeout: float, function: Callable[..., T], *args: Any, subject: str = "") -> T:
        """Returns `function(*args)`. `timeout` is in seconds, and excludes the wait for a free process."""
        with self.admit_caller(), self._process_semaphore:
            return self._call_in_process(timeout, function, args, subject or self._subject)

    def _call_in_process(self, timeout: float, function: Callable[..., T], args: tuple, subject: str) -> T:
        generation = self._generation
        try:
            process, pipe = self._idle_processes.pop()
        except IndexError:
            pipe, child_pipe = _context.Pipe()
            process = start_process(_serve_calls, self._config, child_pipe)
            child_pipe.close()
        deadline = time.monotonic() + timeout
        failure = None
        try:
            pipe.send((function, args, subject))
            while not failure and not pipe.poll(POLL_SECONDS):
                if time.monotonic() > deadline:
                    kill_process(process)
                    raise ProcessCallTimeoutError(subject, f"the work on the {subject} took more than {timeout:.0f} s")
                failure = describe_memory_excess(process, self._config)
            if not failure:
                result, error = pipe.recv()
        except (OSError, EOFError):
            process.join(1)  # the pipe closes just before the exit code is known
            failure = f"crashed: its process {describe_exit_code(process.exitcode)}"
        if failure:
            kill_process(process)
            raise ProcessCallError(subject, f"the work on the {subject} {failure}")
        if self._reuse and generation == self._generation:
            self._idle_processes.append((process, pipe))
        else:
            kill_process(process)
        if error is not None:
            raise error
        return result

    def close(self) -> None:
        """Later calls start new processes."""
        self._generation += 1
        with suppress(IndexError):
            while True:
                kill_process(self._idle_processes.pop()[0])


def _serve_calls(config: Config, pipe: Connection) -> None:
    """Answers each (function, args, subject) with (result, error), until the pipe closes."""
    while True:
        try:
            function, args, subject = pipe.recv()
        except EOFError:
            return
        try:
            pipe.send((function(*args), None))
        except UNAVAILABLE_ERRORS as error:
            pipe.send((None, DatabaseUnavailableError("database", f"{describe_outage(error)}; try again")))
        except ParetoboardError as error:
            pipe.send((None, error))
        except Exception as error:
            logging.getLogger(__name__).warning("%s failed: %r", function.__name__, error)
            message = config.redact_secrets(describe_error(error))[:MAX_ERROR_LENGTH]
            pipe.send((None, ProcessCallError(subject, message)))
