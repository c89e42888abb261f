"""Tying a child process's lifetime to its parent's, and describing its exit."""

import multiprocessing
import os
import signal
import sys
import threading
from multiprocessing.connection import wait


def follow_parent() -> None:
    """Kills this process's group when its parent exits. Ctrl-C is left to the parent."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    multiprocessing.current_process().daemon = False  # a daemonic process may not start children
    if sys.platform != "win32":
        os.setsid()
    if sys.platform == "linux":
        import fcntl

        # The kernel signals the group when the pipe closes, even if a simulator hangs while holding the GIL.
        fcntl.fcntl(parent.sentinel, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(parent.sentinel, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(parent.sentinel, fcntl.F_SETFL, os.O_ASYNC)

    def wait_for_parent() -> None:
        wait([parent.sentinel])
        kill_group(os.getpid())

    threading.Thread(target=wait_for_parent, daemon=True).start()


def kill_group(leader_pid: int) -> None:
    """Kills a process that has called `follow_parent`, and any that an environment has started in it."""
    if sys.platform == "win32":
        os.kill(leader_pid, signal.SIGTERM)
    else:
        os.killpg(leader_pid, signal.SIGKILL)


def describe_exit_code(exit_code: int | None) -> str:
    """A negative code is the number of the signal that ended the process."""
    if exit_code is not None and exit_code < 0:
        return f"was killed by signal {-exit_code} ({signal.strsignal(-exit_code)})"
    return f"exited with code {exit_code}"
