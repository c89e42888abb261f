"""Replaying episodes under one seed, to detect what else they depend on. It compares behaviour, never attributes."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import gymnasium
import numpy as np
import scipy

from paretoboard.analysis.standard_errors import compute_iid_stderr
from paretoboard.environments.dependence import MAX_SKIPPED_RESET_SECONDS, Dependence
from paretoboard.environments.randomness import seed_global_rngs
from paretoboard.environments.task import Task
from paretoboard.environments.vector_env import SEED_RANGE, describe_step, validate_rewards

Actor = Callable[[np.ndarray], Any]  # a flat observation -> an action, for one episode
MakeActor = Callable[[], Actor]
Trace = np.ndarray  # (steps, observation size + objectives)

PROBE_SEED = SEED_RANGE
PROBE_STEPS = 2_000
PROBE_SECONDS = 3.0
RESET_SKIPS = (29, 127, 5, 503, 61, 251, 11, 13)  # primes that sum to SKIPPED_RESETS, so that no period goes undetected
MAX_NEW_COPIES = 100
NEW_COPY_SECONDS = 0.25
INTERLEAVED_EPISODES = 8
SHARING_P_VALUE = 1e-4


class BudgetExhaustedError(Exception):
    pass


def probe_with_fixed_actions(task: Task, is_in_time: Callable[[], bool], max_seconds: float = PROBE_SECONDS) -> int:
    """`probe_dependence` before there is a policy: random actions, and the first and last action held constant."""
    if not task.needs_probing:
        return 0
    rng = np.random.default_rng(0)
    length = min(task.time_limit, PROBE_STEPS)
    action_sequences = [task.actions.sample_raw_actions(length, rng) for _ in range(2)]
    extremes = (task.actions.size - 1, 0) if task.actions.discrete else (1, -1)
    action_sequences[1:1] = [np.full_like(action_sequences[0], extreme) for extreme in extremes]

    def make_actor(action_sequence: np.ndarray) -> Actor:
        raw_actions = iter(action_sequence)
        return lambda _: task.actions.decode(next(raw_actions)[None])[0]

    max_steps = min(PROBE_STEPS, (task.evaluation_steps or 2**62) // 2)
    actors = [partial(make_actor, action_sequence) for action_sequence in action_sequences]
    return probe_dependence(task, actors, max_steps, max_seconds, is_in_time, episode_lengths=(3, 12, 50))


def probe_dependence(
    task: Task,
    actors: Sequence[MakeActor],
    max_steps: int,
    max_seconds: float,
    is_in_time: Callable[[], bool],
    episode_lengths: Sequence[int] = (),
) -> int:
    """Adds what it finds to `task.dependence`, and returns the steps taken.

    `episode_lengths` truncates the episodes of successive rounds, so that a slow simulator still yields a result.
    """
    if not task.needs_probing:
        return 0
    probe = Probe(task, actors, is_in_time)
    with seed_global_rngs(PROBE_SEED):
        probe.run(max_steps, max_seconds, episode_lengths or [task.time_limit])
    return probe.step_count


class Probe:
    def __init__(self, task: Task, actors: Sequence[MakeActor], is_in_time: Callable[[], bool]) -> None:
        self.task = task
        self.actors = actors
        self.step_count = 0
        self._is_in_time = is_in_time
        self._max_step_count = 0  # of the current stage, as is the deadline
        self._deadline = 0.0
        self._references: dict[int, Trace] = {}  # by actor: its longest episode so far

    def run(self, max_steps: int, max_seconds: float, episode_lengths: Sequence[int]) -> None:
        start_time = time.monotonic()
        copies = self._open_copies()

        def run_stage(end_fraction: float, stage: Callable[..., None], *arguments: Any) -> None:
            self._max_step_count = int(end_fraction * max_steps)
            self._deadline = start_time + end_fraction * max_seconds
            with suppress(BudgetExhaustedError):
                stage(*arguments)

        run_stage(0.5 if len(copies) > 1 else 1, self._compare_replays, copies, episode_lengths)
        if len(copies) > 1:
            run_stage(0.85, self._compare_interleaved, *copies)
        if self.task.instances is None:  # closing a copy that shares state might close what the others need
            run_stage(1, self._compare_new_copies)
            self.task.release_envs(copies)

    def _record_findings(self, **findings: bool) -> None:
        self.task.dependence |= Dependence(**findings)
        if self.task.dependence.shared_state:
            self.task.instances = 1

    def _has_budget(self) -> bool:
        return self.step_count < self._max_step_count and time.monotonic() <= self._deadline and self._is_in_time()

    def _open_copies(self) -> list[gymnasium.Env]:
        task = self.task
        first = task.get_env(0)
        if task.instances == 1:
            return [first]
        second = task.get_env(1)
        if first.unwrapped is not second.unwrapped:
            return [first, second]
        del task.open_envs[1:]  # not closed: they wrap the same object
        self._record_findings(shared_state=True)
        return task.open_envs[:1]

    def _compare_replays(self, copies: list[gymnasium.Env], episode_lengths: Sequence[int]) -> None:
        """Every copy replays an episode immediately, and again after many resets without steps."""
        for round_index, skip_count in enumerate(RESET_SKIPS):
            actor_index = round_index % len(self.actors)
            length = episode_lengths[min(round_index, len(episode_lengths) - 1)]
            for reset_count in (0, 0, skip_count):
                self._skip_resets(copies, reset_count)
                first, *others = (self._run_episode(env, actor_index, length) for env in copies)
                reference = self._references.setdefault(actor_index, first)
                differs_from_reference = not _are_traces_equal(first, reference)
                # With one copy, carried state is indistinguishable from a generator that `reset` does not seed.
                copies_differ = differs_from_reference
                if others:
                    copies_differ = not all(_are_traces_equal(first, other) for other in others)
                self._record_findings(on_history=differs_from_reference, on_copy=copies_differ)
                self._references[actor_index] = max(reference, first, key=len)

    def _skip_resets(self, copies: list[gymnasium.Env], count: int) -> None:
        start_time = time.process_time()
        for reset_count in range(1, count + 1):
            if self.task.dependence.slow_resets:
                return
            wall_start_time = time.monotonic()
            for env in copies:
                env.reset()
            allowed_seconds = MAX_SKIPPED_RESET_SECONDS * len(copies) * (reset_count + 20)
            has_blocked = time.monotonic() - wall_start_time > 0.1  # a reset that waits for a server uses no CPU time
            self._record_findings(slow_resets=has_blocked or time.process_time() - start_time > allowed_seconds)

    def _compare_new_copies(self) -> None:
        """Two copies may agree by coincidence if the constructor draws from few layouts."""
        deadline = time.monotonic() + NEW_COPY_SECONDS
        for index in range(MAX_NEW_COPIES if self._references else 0):
            if self.task.dependence.on_history or self.task.dependence.on_copy or time.monotonic() > deadline:
                return
            actor_index = index % len(self._references)
            env = self.task.make_env()
            reference = self._references[actor_index]
            try:
                trace = self._run_episode(env, actor_index, len(reference))
                self._record_findings(on_copy=not _are_traces_equal(trace, reference))
            finally:
                self.task.release_envs([env])

    def _compare_interleaved(self, env: gymnasium.Env, other: gymnasium.Env) -> None:
        """A paired t-test for shared state. Isolated and interleaved episodes alternate, so that trends cancel."""
        length = max((self._max_step_count - self.step_count) // 13, 1)  # at least four pairs fit
        summaries = []
        with suppress(BudgetExhaustedError):
            for index in range(2 * INTERLEAVED_EPISODES + 1):
                try:
                    trace = self._run_episode(env, 0, length, interleaved_env=other if index % 2 else None)
                except BudgetExhaustedError:
                    raise
                except Exception:
                    if index % 2 == 0:
                        raise
                    return self._record_findings(shared_state=True)  # the episode fails only when interleaved
                summaries.append([len(trace), *trace.sum(axis=0)])
        isolated = np.array(summaries[::2])
        if len(isolated) > 2:
            differences = np.array(summaries[1::2])[: len(isolated) - 1] - (isolated[:-1] + isolated[1:]) / 2
            quantile = scipy.special.stdtrit(len(differences) - 1, 1 - SHARING_P_VALUE / isolated.shape[1])
            tolerance = quantile * compute_iid_stderr(differences) + 1e-3 * np.abs(isolated).mean(axis=0)
            self._record_findings(shared_state=bool((np.abs(differences.mean(axis=0)) > tolerance).any()))
        return None

    def _run_episode(
        self, env: gymnasium.Env, actor_index: int, length: int, interleaved_env: gymnasium.Env | None = None
    ) -> Trace:
        """Up to `length` steps. `interleaved_env` is reset and stepped between them, as in a `VectorEnv`."""
        task, actor = self.task, self.actors[actor_index]()
        rng = np.random.default_rng(0)
        is_other_done = True
        rows: list[np.ndarray] = []
        with seed_global_rngs(PROBE_SEED):
            row = np.array(task.observations.flatten(env.reset(seed=PROBE_SEED)[0]))
            for _ in range(min(length, task.time_limit)):
                if not self._has_budget():
                    raise BudgetExhaustedError
                if interleaved_env is not None:
                    with seed_global_rngs(self.step_count):  # sharing the global generators does no harm
                        if is_other_done:
                            interleaved_env.reset(seed=PROBE_SEED + 1)
                        (other_action,) = task.actions.decode(task.actions.sample_raw_actions(1, rng))
                        is_other_done = any(interleaved_env.step(other_action)[2:4])
                observation, reward, terminated, truncated, _ = env.step(actor(row))
                self.step_count += 1 if interleaved_env is None else 2
                (reward_vector,) = validate_rewards(
                    [reward],
                    task.objective_count,
                    task.objective_names,
                    lambda _: describe_step(len(rows) + 1, PROBE_SEED),
                )
                rows.append(np.concatenate([row, reward_vector]))
                row = np.array(task.observations.flatten(observation))
                if terminated or truncated:
                    break
        return np.array(rows)


def _are_traces_equal(trace: Trace, other: Trace) -> bool:
    """Compares their common prefix."""
    length = min(len(trace), len(other))
    return np.array_equal(trace[:length], other[:length], equal_nan=True)
