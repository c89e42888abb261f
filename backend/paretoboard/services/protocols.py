"""The interfaces that `jobs` implements. Services may not import that layer, so it is injected."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, Protocol, TypeVar

from paretoboard.storage.models import Run

T = TypeVar("T")


class RunQueue(Protocol):
    def submit(self, run: Run) -> None: ...


class RunValidator(Protocol):
    def check_runs(self, runs: list[Run]) -> None:
        """Raises if a run's algorithm does not support its environment's spaces."""


class ProcessRunner(Protocol):
    def call(self, timeout: float, function: Callable[..., T], *args: Any, subject: str = "") -> T:
        """Returns `function(*args)`, computed in a child process within `timeout` seconds."""

    def admit_caller(self) -> AbstractContextManager[None]:
        """Raises `BusyError` if too many callers are waiting."""

    def close(self) -> None:
        """Ends the idle processes. Later calls start new ones."""
