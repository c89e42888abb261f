"""Multi-objective reinforcement learning: train once, see every trade-off, pick one and run it."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from paretoboard.client import Client
    from paretoboard.environments.plugins import register
    from paretoboard.policies.saved import load_policy

__all__ = ["Client", "load_policy", "register"]
_MODULES = {"Client": "client", "load_policy": "policies.saved", "register": "environments.plugins"}


def __getattr__(name: str) -> Any:
    """Imports lazily, so that the command line starts quickly."""
    if name not in _MODULES:
        raise AttributeError(f"module 'paretoboard' has no attribute {name!r}")
    return resolve_name(f"paretoboard.{_MODULES[name]}:{name}")
