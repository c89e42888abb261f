"""The database, job queue, process pools and caches that the services of one process share."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Condition
from typing import Any, TypeVar

import numpy as np
from cachetools import LRUCache, cached

from paretoboard.config import Config
from paretoboard.environments.catalogue import get_catalogue
from paretoboard.environments.fingerprint import compute_fingerprint
from paretoboard.environments.locking import acquire_environment_lock
from paretoboard.policies.agent import Agent, Policy
from paretoboard.policies.checkpoints import load_agent
from paretoboard.services.protocols import ProcessRunner, RunQueue, RunValidator
from paretoboard.services.stored_front import StoredFront
from paretoboard.storage.database import Database
from paretoboard.storage.policies import get_checkpoint_and_conditioning, load_checkpoint_data
from paretoboard.storage.runs import get_run_revision, is_training
from paretoboard.storage.studies import list_study_revisions

MAX_CACHE_BYTES = 2**28  # for each of the front and agent caches; an oversized entry counts as half of this
LOCK_TIMEOUT_SECONDS = 30
T = TypeVar("T")


def _cache_by_size(load: Callable[[Any], T], size: Callable[[T], int]) -> Callable[[Any], T]:
    """Wraps `load` in an LRU cache bounded by `size` in bytes. Concurrent misses on one key share one load."""
    cache: LRUCache = LRUCache(
        MAX_CACHE_BYTES, lambda value: min(max(size(value), MAX_CACHE_BYTES // 128), MAX_CACHE_BYTES // 2)
    )
    return cached(cache, condition=Condition())(load)


class ServiceContext:
    def __init__(
        self,
        config: Config,
        database: Database,
        queue: RunQueue,
        validator: RunValidator,
        process_pool: ProcessRunner,
        file_pool: ProcessRunner,
    ) -> None:
        self.config = config
        self.database = database
        self.queue = queue
        self.validator = validator
        self.process_pool = process_pool  # runs environments
        self.file_pool = file_pool  # parses uploads
        self.render_retry_times: dict[str, float] = {}  # by environment whose renderer failed; time.monotonic()
        self._fingerprints: dict[str, str] = {}  # by environment: of the plugin source that `process_pool` loaded
        # Checkpoints never change, nor does a front within one revision. Sizes include derived arrays.
        self.load_agent = _cache_by_size(
            self._load_agent, lambda agent: 10 * sum(array.nbytes for array in agent.arrays.values())
        )
        self._load_front = _cache_by_size(
            lambda revisions: StoredFront(self.database, *dict(revisions)), lambda stored: 2_000 * len(stored.ids)
        )

    def load_front(self, run_id: str) -> StoredFront:
        with self.database.engine.connect() as connection:
            revision = get_run_revision(connection, run_id)
        return self._load_front(((run_id, revision),))

    def load_merged_front(self, study_id: str) -> StoredFront:
        with self.database.read() as session:
            revisions = list_study_revisions(session, study_id)
        return self._load_front(revisions)

    def load_policy(self, policy_id: str) -> Policy:
        with self.database.engine.connect() as connection:
            checkpoint_id, conditioning = get_checkpoint_and_conditioning(connection, policy_id)
        return Policy(self.load_agent(checkpoint_id), np.array(conditioning))

    @contextmanager
    def acquire_environment(self, environment: str) -> Iterator[None]:
        """Acquires the lock of `environment`. Waits up to `LOCK_TIMEOUT_SECONDS`, unless a run is training on it."""
        self._reload_edited_plugin(environment)
        deadline = time.monotonic() + LOCK_TIMEOUT_SECONDS

        def should_keep_waiting() -> bool:
            with self.database.read() as session:
                return time.monotonic() < deadline and not is_training(session, environment)

        with self.process_pool.admit_caller(), acquire_environment_lock(environment, should_keep_waiting):
            yield

    def _reload_edited_plugin(self, environment: str) -> None:
        """Restarts `process_pool` if the plugin's source has changed, so that rollouts run the same code as jobs."""
        spec = get_catalogue().get(environment)
        if spec and spec.source_files:
            fingerprint = compute_fingerprint(spec.source_files)
            if self._fingerprints.get(environment, spec.fingerprint) != fingerprint:
                self.process_pool.close()
            self._fingerprints[environment] = fingerprint

    def _load_agent(self, checkpoint_id: str) -> Agent:
        with self.database.read() as session:
            return load_agent(load_checkpoint_data(session, checkpoint_id))
