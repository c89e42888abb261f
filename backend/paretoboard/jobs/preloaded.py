"""What the fork server does once, so that a child starts in milliseconds. Nothing else imports this."""

import gc
import os
import sys
from importlib import import_module

from paretoboard.jobs.processes import TORCH_USED

PRELOADED_MODULES = [
    "paretoboard.cli.app",  # each child runs the imports of the `paretoboard` script again
    "paretoboard.services.training_job",
    "paretoboard.services.rollouts",
    "paretoboard.algorithms.auto",
    "paretoboard.services.archives",
    "paretoboard.services.uploads",
    "sqlalchemy.dialects.sqlite",
    "sqlalchemy.dialects.postgresql",
    "psycopg",
    "scipy.optimize",
]
FORK_SERVER_PID = os.getpid()


def _preload_torch_if_used() -> None:
    """Importing torch takes seconds and 200 MB, so the fork server does it only after a job has needed it."""
    if os.getpid() == FORK_SERVER_PID and TORCH_USED[0] and "torch" not in sys.modules:
        import_module("paretoboard.algorithms.common.optimization")
        gc.freeze()


gc.set_threshold(20_000)
for name in PRELOADED_MODULES:
    import_module(name)
import_module("sqlalchemy.orm").configure_mappers()
gc.freeze()  # a child's garbage collection would otherwise copy all of this memory
if sys.platform != "win32":
    # An import in a `before` hook would break other fork hooks.
    os.register_at_fork(after_in_parent=_preload_torch_if_used)
