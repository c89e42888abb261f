"""Asynchronous actor-critic (Mnih et al. 2016): processes that update one network in shared memory, without locks."""

import copy
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from paretoboard.algorithms.a2c import SNAPSHOT_RATIO, A2CLoss, prepare_training
from paretoboard.algorithms.common.config import TrainingConfig
from paretoboard.algorithms.common.context import LearnerContext, Snapshot
from paretoboard.algorithms.common.optimization import Optimizer, flatten_observations, flatten_parameters
from paretoboard.algorithms.common.rollouts import RolloutCollector
from paretoboard.algorithms.settings import A3CSettings
from paretoboard.config import Config
from paretoboard.environments.catalogue import get_catalogue
from paretoboard.environments.plugins import get_plugin_config, set_plugin_config
from paretoboard.environments.randomness import seed_global_rngs
from paretoboard.environments.task import Task
from paretoboard.environments.vector_env import draw_training_seed
from paretoboard.errors import ParetoboardError, describe_error
from paretoboard.policies.neural import ActorAgent
from paretoboard.subprocesses import follow_parent, kill_group

POLL_INTERVAL_SECONDS = 0.02
STEPS_COLUMN, SECONDS_COLUMN, PROGRESS_COLUMN = range(3)  # of `worker_statistics`, (workers, 3)
# A fork starts at once, with torch imported; elsewhere than on Linux it is not safe.
_multiprocessing: Any = torch.multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")


def learn(context: LearnerContext, settings: A3CSettings) -> Iterator[Snapshot]:
    a2c_loss, optimizer, collector = prepare_training(context, settings)
    model = a2c_loss.model
    optimizer.share_memory()
    model.features.share_memory()
    worker_statistics = torch.zeros(settings.processes, 3, dtype=torch.float64).share_memory_()
    worker_statistics[:, PROGRESS_COLUMN] = context.budget.schedule_progress
    error_queue = _multiprocessing.SimpleQueue()
    statistics_lock = _multiprocessing.Lock()
    num_envs = max(collector.num_envs // settings.processes, 1)
    steps_per_worker = context.budget.steps_left // settings.processes
    worker_args = (
        a2c_loss,
        optimizer,
        error_queue,
        statistics_lock,
        replace(context.task),
        context.fixed_weights,
        num_envs,
        steps_per_worker,
    )
    workers = [
        _multiprocessing.Process(
            target=_run_worker, args=(get_plugin_config(), *worker_args, draw_training_seed(context.rng), row)
        )
        for row in worker_statistics
    ]
    steps_before, seconds_before = context.budget.steps, context.worker_cpu_seconds
    try:
        for worker in workers:
            worker.start()
        is_running = True
        while is_running and context.on_step():
            time.sleep(POLL_INTERVAL_SECONDS)
            is_running = any(worker.is_alive() for worker in workers)
            if not error_queue.empty():
                raise ParetoboardError(error_queue.get())
            if exit_codes := [worker.exitcode for worker in workers if worker.exitcode]:
                raise ParetoboardError(f"a worker process of a3c died with exit code {exit_codes[0]}")
            context.budget.steps = steps_before + int(worker_statistics[:, STEPS_COLUMN].sum())
            context.worker_cpu_seconds = seconds_before + float(worker_statistics[:, SECONDS_COLUMN].sum())
            worker_statistics[:, PROGRESS_COLUMN] = context.budget.schedule_progress
            if context.is_snapshot_due(SNAPSHOT_RATIO):
                yield context.make_baseline_snapshot(ActorAgent.from_model(model))
            context.save_state_if_due()
    finally:
        for worker in workers:
            if worker.pid:
                with suppress(OSError):
                    kill_group(worker.pid)
                worker.kill()
                worker.join()
    yield context.make_baseline_snapshot(ActorAgent.from_model(model))


def _run_worker(
    config: Config,
    shared_loss: A2CLoss,
    optimizer: Optimizer,
    error_queue: Any,
    statistics_lock: Any,
    task: Task,
    weights: np.ndarray,
    num_envs: int,
    steps_per_worker: int,
    seed: int,
    worker_statistics: Tensor,
) -> None:
    """Hogwild worker: collects a rollout with a local copy, and applies its gradient to the shared parameters."""
    follow_parent()
    set_plugin_config(config)
    start_time = time.process_time()
    local_loss = copy.deepcopy(shared_loss)
    local_parameters = flatten_parameters(local_loss)
    context = LearnerContext(
        TrainingConfig(task, max_steps=steps_per_worker), np.random.default_rng(seed), fixed_weights=weights
    )
    try:
        get_catalogue()  # loads the plugins, which a spawned process does not inherit
        with seed_global_rngs(seed):
            collector = RolloutCollector(context, num_envs, lambda count: np.ones((count, 1)))
            for rollout in local_loss.iterate_rollouts(collector):
                progress = float(worker_statistics[PROGRESS_COLUMN])
                optimizer.anneal_learning_rate(progress)
                optimizer.step(local_loss.compute_loss(rollout, progress), model_copy=local_loss)
                local_parameters.copy_(optimizer.vector)
                with statistics_lock:
                    shared_loss.model.features.update_statistics(flatten_observations(local_loss.model, rollout))
                    local_loss.model.features.copy_statistics(shared_loss.model.features)
                worker_statistics[STEPS_COLUMN] = context.budget.steps
                worker_statistics[SECONDS_COLUMN] = time.process_time() - start_time
        worker_statistics[STEPS_COLUMN] = context.budget.steps
    except Exception as error:
        error_queue.put(describe_error(error))
