"""Tasks as a run gets them. Apart from `tasks.py`, which the peer's interpreter imports without Paretoboard."""

from paretoboard.environments.catalogue import get_catalogue
from paretoboard.environments.task import Task


def make_task(environment: str, gamma: float, arguments: dict | None = None) -> Task:
    """With the catalogue's declarations, such as `deterministic`."""
    entry = get_catalogue()[environment]
    return entry.make_task(entry.resolve_arguments(arguments or {}), gamma)
