"""A machine-wide file lock for each environment that limits its `instances`."""

import getpass
import hashlib
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from paretoboard.environments.catalogue import get_catalogue
from paretoboard.errors import ConflictError

POLL_INTERVAL_SECONDS = 0.5


def get_environment_lock(environment: str) -> BaseFileLock:
    name = hashlib.sha256(f"{getpass.getuser()} {environment}".encode()).hexdigest()[:16]
    return FileLock(Path(tempfile.gettempdir()) / f"paretoboard-{name}.lock")


@contextmanager
def acquire_environment_lock(environment: str, keep_waiting: Callable[[], bool]) -> Iterator[None]:
    """Holds the lock, if `environment` needs one. Raises `ConflictError` once `keep_waiting` returns False."""
    spec = get_catalogue().get(environment)
    if spec is None or spec.instances is None:
        yield
        return
    lock = get_environment_lock(environment)
    while not lock.is_locked:
        try:
            lock.acquire(POLL_INTERVAL_SECONDS)
        except Timeout:
            if not keep_waiting():
                raise ConflictError(
                    "environment",
                    f"{environment} has instances={spec.instances}, and a run is using them; retry when it has ended",
                ) from None
    try:
        yield
    finally:
        lock.release()
