"""Servers and workers that have the endless plugin, and the processes that they start."""

import psutil

from tests.live import ENDLESS_PLUGIN_VARIABLES, ENDLESS_RUN_REQUEST, LiveServer, LiveWorker, wait_until


def make_server(data_directory, *options, **variables):
    return LiveServer(data_directory, *options, **ENDLESS_PLUGIN_VARIABLES, **variables)


def make_worker(data_directory, slots, **variables):
    return LiveWorker(data_directory, slots, **ENDLESS_PLUGIN_VARIABLES, **variables)


def get_child_processes(process):
    return psutil.Process(process.pid).children(recursive=True)


def get_job_processes(process):
    """Jobs are the fork server's children."""
    return [child for child in get_child_processes(process) if child.ppid() != process.pid]


def get_newest_job(process):
    return max(get_job_processes(process), key=psutil.Process.create_time)


def wait_for_exit(processes):
    def is_alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    wait_until(lambda: not any(map(is_alive, processes)), 20)


def start_endless_run(live):
    """Returns the run once it has stored a policy."""
    return live.wait_for_run(live.start_run(**ENDLESS_RUN_REQUEST), lambda run: run["policy_count"])


def wait_for_progress(live, run):
    steps = live.get(f"/runs/{run['id']}")["steps"]
    return live.wait_for_run(run["id"], lambda current: current["steps"] > steps)


def cancel_run(live, run):
    live.post(f"/runs/{run['id']}/cancel")
    assert live.wait_for_run(run["id"])["status"] == "cancelled"
