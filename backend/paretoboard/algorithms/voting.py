"""Voting (Shelton 2000): fits each reward source's preferences from trials, then plays their Nash equilibrium."""

import math
from collections.abc import Iterator
from itertools import combinations, cycle, islice

import numpy as np

from paretoboard.algorithms.common.context import LearnerContext, Snapshot
from paretoboard.algorithms.settings import VotingSettings
from paretoboard.analysis.ballots import Sources, compute_policy, solve_equilibrium
from paretoboard.analysis.sources import fit_source
from paretoboard.analysis.weights import to_simplex
from paretoboard.environments.task import Task
from paretoboard.environments.vector_env import AutoResetVectorEnv
from paretoboard.errors import InputError, ParetoboardError
from paretoboard.policies.voted import Vote, VotedAgent, VotingRule, get_grid_shape, sample_actions, to_grid_cells

MAX_DECLARED_PAIRS = 10_000  # observations x actions, according to the spaces
MAX_VISITED_PAIRS = 2_000  # visited observations x actions: each is a coefficient of the fit
DEFAULT_ROUND_COUNT = 20
SNAPSHOT_ROUNDS = (1, 5)  # in addition to the last
DIRICHLET_CONCENTRATION = 4  # of the random policies around the equilibrium
MAX_PRECOMPUTED_SOURCES = 4  # up to this many, every subset of sources is solved and evaluated with the run


def check_task(task: Task) -> None:
    if not task.observations.is_integer.all():
        raise InputError("algorithm", f"voting needs finite observations, and {task.environment} has continuous ones")
    pair_count = math.prod(get_grid_shape(task.observations)) * task.actions.size
    if pair_count > MAX_DECLARED_PAIRS:
        raise InputError(
            "algorithm",
            f"observations x actions make a table of {pair_count:,} entries; voting takes up to {MAX_DECLARED_PAIRS:,}",
        )
    if task.actions.size < 2:
        raise InputError("algorithm", f"voting needs at least two actions, and {task.environment} has one")


def list_source_subsets(source_count: int) -> Iterator[tuple[bool, ...]]:
    """Yields a mask of all sources, then of each non-empty proper subset in order of size."""
    for size in (source_count, *range(1, source_count)):
        for subset in combinations(range(source_count), size):
            yield tuple(source in subset for source in range(source_count))


def list_reference_votes(present: tuple[bool, ...]) -> list[Vote]:
    """Returns the baselines of an equilibrium: flat voting, the uniform policy and each source's preferred policy."""
    singletons = [
        tuple(other == source for other in range(len(present))) for source in np.flatnonzero(present).tolist()
    ]
    return [(VotingRule.FLAT, voters) for voters in dict.fromkeys([present, (False,) * len(present), *singletons])]


class PolicyTrials:
    """Every policy that was tried, with each present source's average reward per step under it."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.is_visited = np.zeros(math.prod(get_grid_shape(task.observations)), dtype=bool)  # by grid cell
        self._policies: list[np.ndarray] = []
        self._average_rewards: list[np.ndarray] = []  # NaN for an absent source

    def run_trials(
        self,
        context: LearnerContext,
        envs: AutoResetVectorEnv,
        policies: np.ndarray,
        present_mask: np.ndarray,
        trial_steps: int,
    ) -> None:
        """Resets `envs` and runs one of `policies`, (num_envs, cells, actions), in each."""
        budget = context.budget
        env_indices = np.arange(envs.num_envs)
        cumulative_probabilities = policies.cumsum(axis=2)
        reward_sums = np.zeros((envs.num_envs, len(present_mask)))
        for env_index in env_indices.tolist():
            envs.reset(env_index)
        step_count = 0
        while (
            step_count < trial_steps and budget.steps_left >= envs.num_envs and (budget.steps == 0 or context.on_step())
        ):
            cells = to_grid_cells(self.task.observations, envs.observations)
            self.is_visited[cells] = True
            actions = sample_actions(cumulative_probabilities[env_indices, cells], context.rng.random(envs.num_envs))
            reward_sums += envs.step(actions).rewards
            step_count += 1
            budget.steps += envs.num_envs
        if step_count > trial_steps / 2 or not self._average_rewards:
            self._policies.append(policies)
            self._average_rewards.append(np.where(present_mask, reward_sums / max(step_count, 1), np.nan))
        visited_pair_count = self.is_visited.sum() * policies.shape[2]
        if visited_pair_count > MAX_VISITED_PAIRS:
            raise ParetoboardError(
                f"the visited observations x actions make {visited_pair_count:,} entries, too many for voting to fit; "
                f"the limit is {MAX_VISITED_PAIRS:,}"
            )

    def fit_sources(self) -> Sources:
        policies = np.concatenate([batch[:, self.is_visited] for batch in self._policies])
        fits = []
        for rewards in np.vstack(self._average_rewards).T:
            was_present = ~np.isnan(rewards)
            fits.append(fit_source(policies[was_present], rewards[was_present]))
        return Sources(*map(np.array, zip(*fits, strict=True)))


def learn(context: LearnerContext, settings: VotingSettings) -> Iterator[Snapshot]:
    task, rng = context.task, context.rng
    source_count = task.objective_count
    all_present = (True,) * source_count
    # The sources that are present in each round, in rotation.
    audiences = getattr(task.reference_env.unwrapped, "audiences", [range(source_count)])
    round_count = settings.rounds or math.ceil(DEFAULT_ROUND_COUNT / len(audiences)) * len(audiences)
    trials = PolicyTrials(task)
    num_envs = min(settings.trials, context.budget.steps_left, task.instances or settings.trials)
    envs = AutoResetVectorEnv(task, num_envs, rng)
    policy = np.full((len(trials.is_visited), task.actions.size), 1 / task.actions.size)
    sources = None
    for round_number, audience in enumerate(islice(cycle(audiences), round_count), 1):
        present_mask = np.isin(range(source_count), list(audience))
        if sources is not None:
            equilibrium = solve_equilibrium(sources.select_sources(present_mask), tolerance=1e-4, max_sweeps=20)
            policy[trials.is_visited] = compute_policy(equilibrium.ballots)
        concentrations = 1 + (sources is not None) * DIRICHLET_CONCENTRATION * policy
        random_policies = to_simplex(rng.standard_gamma(concentrations, (settings.trials, *policy.shape)))
        is_exploring = rng.random((settings.trials, 1, 1)) < settings.exploration
        policies = np.where(is_exploring, random_policies, policy)
        for start in range(0, len(policies) - envs.num_envs + 1, envs.num_envs):
            trials.run_trials(
                context, envs, policies[start : start + envs.num_envs], present_mask, settings.trial_steps
            )
        sources = trials.fit_sources()
        if context.budget.steps_left < envs.num_envs or not context.on_step():
            break
        if round_number in SNAPSHOT_ROUNDS and round_number < round_count:
            yield _make_snapshot(trials, sources, [all_present])
    assert sources is not None
    subsets = list(list_source_subsets(source_count)) if source_count <= MAX_PRECOMPUTED_SOURCES else [all_present]
    yield _make_snapshot(trials, sources, subsets)


def _make_snapshot(trials: PolicyTrials, sources: Sources, subsets: list[tuple[bool, ...]]) -> Snapshot:
    task = trials.task
    env = task.reference_env.unwrapped
    cells = np.flatnonzero(trials.is_visited)
    offsets = np.transpose(np.unravel_index(cells, get_grid_shape(task.observations)))
    observations = offsets + task.observations.low.astype(int)
    if declared_names := getattr(env, "observation_names", None):
        observation_names = [declared_names[cell] for cell in cells]
    else:
        observation_names = [", ".join(map(str, observation)) for observation in observations]
    config = {
        "observations": observations.tolist(),
        "observation_names": observation_names,
        "action_names": list(getattr(env, "action_names", map(str, task.actions.discrete_actions))),
    }
    votes = [vote for subset in subsets for vote in [(VotingRule.EQUILIBRIUM, subset), *list_reference_votes(subset)]]
    agent = VotedAgent(task.observations, task.actions, config, {"cells": cells, **sources._asdict()})
    return Snapshot(*agent.solve_votes(list(dict.fromkeys(votes))), is_model_based=True)
