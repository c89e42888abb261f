"""The equilibrium of a voting run, for any subset of its sources."""

import numpy as np
from pydantic import Field
from sqlalchemy import select

from paretoboard.algorithms.voting import list_reference_votes
from paretoboard.analysis.ballots import TOLERANCE, compute_policy
from paretoboard.analysis.dominance import dominates_significantly
from paretoboard.errors import ConflictError, ForbiddenError
from paretoboard.policies.voted import Vote, VotingRule, decode_vote, describe_vote
from paretoboard.services.context import ServiceContext
from paretoboard.services.on_demand_evaluation import EVALUATION_TIMEOUT_SECONDS, evaluate_votes
from paretoboard.storage.models import ACTIVE_STATUSES, CheckpointRow, PolicyRow
from paretoboard.storage.runs import get_run
from paretoboard.validation import Input, Output

Table = list[list[float]]


class EquilibriumRequest(Input):
    sources: list[str | int] | None = Field(None, max_length=64)
    """The voting sources, by name or index. All by default; with none, actions are uniform."""


class Outcome(Output):
    title: str
    policy_id: str
    rewards: dict[str, float]
    """Average reward per step of real episodes, for every source, present or not."""
    stderr: dict[str, float] | None


class Alternative(Outcome):
    dominates: bool
    """Whether it significantly Pareto-dominates the equilibrium over the sources that are present."""


class Equilibrium(Outcome):
    sources: list[str]
    observations: list[list[int]]
    """The tables' rows, as flat observations. In an observation that training never visited, actions are uniform."""
    observation_names: list[str]
    action_names: list[str]
    policy: Table
    """The probability of each action in each observation."""
    influence: dict[str, list[float]]
    """How each source distributes its unit of influence over the observations."""
    votes: dict[str, Table]
    """Each source's action probabilities; its preferred ones in observations where it has no influence."""
    importance: dict[str, list[float]]
    preferred: dict[str, Table]
    exploitability: float
    """The most that one source could gain, in its modelled return, by voting otherwise."""
    converged: bool
    confirmed: bool
    """False while the run is still learning."""
    alternatives: list[Alternative]


def _load_vote_policies(context: ServiceContext, run_id: str) -> dict[Vote, PolicyRow]:
    """Returns the policies of the latest checkpoint, by vote."""
    with context.database.read() as session:
        latest = session.get(CheckpointRow, get_run(session, run_id).latest_checkpoint_id or "")
        if latest is None:
            raise ConflictError("run_id", "the run has learned nothing of its sources, or not yet")
        current = (
            select(PolicyRow).join(CheckpointRow).where(PolicyRow.run_id == run_id, CheckpointRow.steps == latest.steps)
        )
        return {decode_vote(row.conditioning): row for row in session.scalars(current)}


def solve_equilibrium(
    context: ServiceContext, run_id: str, may_write: bool, request: EquilibriumRequest | None
) -> Equilibrium:
    stored = context.load_front(run_id)
    names = stored.run.objectives
    requested_sources = request.sources if request else None
    if stored.run.algorithm != "voting":
        raise ConflictError("run_id", f"this run's algorithm is {stored.run.algorithm}; only voting has an equilibrium")
    voters = sorted(
        {
            stored.front.get_objective_index(source, "sources")
            for source in (names if requested_sources is None else requested_sources)
        }
    )
    present = tuple(source in voters for source in range(len(names)))
    equilibrium_vote = VotingRule.EQUILIBRIUM if voters else VotingRule.FLAT, present
    reference_votes = [vote for vote in list_reference_votes(present) if vote != equilibrium_vote]
    policies = _load_vote_policies(context, run_id)
    if missing_votes := [vote for vote in (equilibrium_vote, *reference_votes) if vote not in policies]:
        with context.database.read() as session:
            status = get_run(session, run_id).status  # the cached front's may be stale
        if status in ACTIVE_STATUSES:
            cause = "other sets of sources can be solved once the run has ended"
            raise ConflictError("sources", f"{cause}, but its status is {status}")
        if not may_write:
            cause = "solving for these sources stores new policies, and this token may only read and act"
            raise ForbiddenError("request", f"{cause}; it can read the result once a full token has asked for it")
        with context.acquire_environment(stored.run.environment):
            context.process_pool.call(
                EVALUATION_TIMEOUT_SECONDS + 60, evaluate_votes, context.database.url, run_id, missing_votes
            )
        policies = _load_vote_policies(context, run_id)

    def describe_outcome(vote: Vote) -> dict:
        row = policies[vote]
        columns = {"rewards": row.value, "stderr": row.stderr}
        named = {field: numbers and dict(zip(names, numbers, strict=True)) for field, numbers in columns.items()}
        return {"title": describe_vote(vote, names), "policy_id": row.id, **named}

    def dominates_equilibrium(vote: Vote) -> bool:
        rows = policies[vote], policies[equilibrium_vote]
        values = np.array([row.value for row in rows])
        errors = np.array([row.stderr or [np.inf] * len(names) for row in rows])
        return dominates_significantly(values[0, voters], values[1, voters], np.hypot(*errors)[voters])

    def key_by_source(tables: np.ndarray) -> dict:
        return {names[source]: tables[source].tolist() for source in voters}

    agent = context.load_agent(policies[equilibrium_vote].checkpoint_id)
    vote_index = int(policies[equilibrium_vote].conditioning[0])
    ballots = agent.arrays["ballots"][vote_index]
    exploitability = float(agent.arrays["exploitability"][vote_index])
    influence = ballots.sum(axis=2, keepdims=True)
    return Equilibrium(
        **describe_outcome(equilibrium_vote),
        **agent.config,
        sources=[names[source] for source in voters],
        policy=compute_policy(ballots).tolist(),
        influence=key_by_source(influence[..., 0]),
        votes=key_by_source(np.where(influence > 1e-9, ballots / influence.clip(1e-9), agent.arrays["preferred"])),
        importance=key_by_source(agent.arrays["importance"]),
        preferred=key_by_source(agent.arrays["preferred"]),
        exploitability=exploitability,
        converged=exploitability < TOLERANCE,
        confirmed=policies[equilibrium_vote].confirmed,
        alternatives=[
            Alternative(**describe_outcome(vote), dominates=dominates_equilibrium(vote)) for vote in reference_votes
        ],
    )
