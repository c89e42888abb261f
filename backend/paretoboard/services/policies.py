"""A stored policy's evaluation and actions, and new policies from a weight-conditioned network."""

from typing import Any

import numpy as np
from pydantic import Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from paretoboard.analysis.weights import validate_weights
from paretoboard.environments.spaces import to_json
from paretoboard.errors import InputError
from paretoboard.policies import acting
from paretoboard.policies.acting import ActionInput
from paretoboard.policies.mixture import Mixture
from paretoboard.services.archive_records import decode_episode_returns
from paretoboard.services.context import ServiceContext
from paretoboard.services.on_demand_evaluation import EVALUATION_TIMEOUT_SECONDS, evaluate_weights
from paretoboard.services.run_requests import Weights
from paretoboard.services.selection import Component
from paretoboard.storage.database import Database
from paretoboard.storage.models import CheckpointRow, PolicyRow
from paretoboard.storage.policies import get_components
from paretoboard.storage.runs import get_run
from paretoboard.validation import Input, Output

MAX_EPISODE_RETURNS = 400
MAX_BATCH_SIZE = 100_000
MAX_RESPONSE_FLOATS = 2_000_000  # of actions and recurrent states; the next request could not carry more


class PolicyDetails(Output):
    id: str
    run_id: str
    value: list[float]
    stderr: list[float] | None
    undiscounted_value: list[float] | None
    undiscounted_stderr: list[float] | None
    episodes: int
    episode_length: float
    exact: bool
    """The value has no sampling error: the environment is declared deterministic, or is a solved table."""
    confirmed: bool
    unconfirmed_reason: str | None
    weights: list[float] | None
    """The conditioning weights, if its network takes weights."""
    mixture: list[Component] | None
    returns: list[list[float]]
    """Discounted returns of single episodes, up to 400."""


class ActRequest(Input):
    observation: Any
    """As the environment gives it, with arrays as lists."""
    state: Any = None
    """From the previous response; null at the start of an episode."""
    reward: Weights | None = None
    """The reward vector of the last action. Only a policy that was trained for a utility of whole episodes reads it."""
    weights: Weights | None = None
    """Act under these instead of the policy's own. Only for a network that takes weights."""


class ActResponse(Output):
    action: Any
    state: Any
    action_name: str | None
    """In an uploaded table."""


class BatchRequest(Input):
    observations: list[Any] = Field(min_length=1, max_length=MAX_BATCH_SIZE)
    """One for each of several episodes."""
    states: list[Any] | None = Field(None, max_length=MAX_BATCH_SIZE)
    rewards: list[Weights | None] | None = Field(None, max_length=MAX_BATCH_SIZE)
    weights: Weights | None = None

    def to_action_inputs(self) -> list[ActionInput]:
        columns = {field: getattr(self, field) or [None] * len(self.observations) for field in ("states", "rewards")}
        for field, column in columns.items():
            if len(column) != len(self.observations):
                raise InputError(
                    field, f"expected {len(self.observations)}, one for each observation, but got {len(column)}"
                )
        return list(map(ActionInput, self.observations, *columns.values()))


class BatchResponse(Output):
    actions: list[Any]
    states: list[Any]


class AskRequest(Input):
    weights: Weights


def describe_policy(session: Session, policy_id: str) -> PolicyDetails:
    mixture = Mixture.parse(policy_id)
    rows = get_components(session, mixture, with_returns=True)
    probabilities = mixture.probabilities
    is_single = len(rows) == 1

    def mix_field(field: str) -> Any:
        """Returns the weighted mean of `field`. For standard errors, which shared seeds correlate, it is a bound."""
        values = [getattr(row, field) for row in rows]
        return None if None in values else (probabilities @ np.array(values)).tolist()

    returns = [decode_episode_returns(row.returns) for row in rows]
    counts = (
        [min(len(returns[0]), MAX_EPISODE_RETURNS)]
        if is_single
        else np.ceil(probabilities * MAX_EPISODE_RETURNS).astype(int)
    )
    sampled_returns = [
        episodes[np.arange(count) % len(episodes)] for episodes, count in zip(returns, counts, strict=True)
    ]
    components = [
        Component(policy_id=row.id, probability=probability)
        for row, probability in zip(rows, probabilities, strict=True)
    ]
    mixed_fields = ("value", "stderr", "undiscounted_value", "undiscounted_stderr", "episode_length")
    return PolicyDetails(
        id=policy_id,
        run_id=rows[0].run_id,
        **{field: mix_field(field) for field in mixed_fields},
        episodes=sum(row.episodes for row in rows),
        exact=is_single and rows[0].exact,
        confirmed=all(row.confirmed for row in rows),
        unconfirmed_reason=next((row.unconfirmed_reason for row in rows if not row.confirmed), None),
        weights=rows[0].conditioning if is_single and _takes_weights(session, rows[0]) else None,
        mixture=None if is_single else components,
        returns=np.vstack(sampled_returns).tolist(),
    )


def _takes_weights(session: Session, policy: PolicyRow) -> bool:
    return bool(session.scalar(select(CheckpointRow.takes_weights).where(CheckpointRow.id == policy.checkpoint_id)))


def act_in_batch(context: ServiceContext, policy_id: str, request: BatchRequest) -> BatchResponse:
    mixture = Mixture.parse(policy_id)
    agents = (context.load_policy(component_id).agent for component_id in mixture.policy_ids)
    row_floats = max(agent.memory_size + len(agent.actions.low) for agent in agents)
    if len(request.observations) > (limit := MAX_RESPONSE_FLOATS // row_floats):
        cause = f"this policy answers each with {row_floats:,} numbers, so a batch takes up to {limit:,}"
        raise InputError("observations", f"{cause}, but got {len(request.observations):,}")
    results = acting.compute_actions(mixture, context.load_policy, request.to_action_inputs(), request.weights)
    return BatchResponse(
        actions=[to_json(result.action) for result in results], states=[result.state for result in results]
    )


def act(context: ServiceContext, policy_id: str, request: ActRequest) -> ActResponse:
    action_input = ActionInput(request.observation, request.state, request.reward)
    (result,) = acting.compute_actions(Mixture.parse(policy_id), context.load_policy, [action_input], request.weights)
    return ActResponse(action=to_json(result.action), state=result.state, action_name=result.name)


def get_policy_details(database: Database, policy_id: str) -> PolicyDetails:
    with database.read() as session:
        return describe_policy(session, policy_id)


def ask_for_weights(context: ServiceContext, run_id: str, request: AskRequest) -> PolicyDetails:
    with context.database.read() as session:
        run = get_run(session, run_id)
    weights = validate_weights(request.weights, len(run.objectives), "weights")
    with context.acquire_environment(run.environment):
        policy_id = context.process_pool.call(
            EVALUATION_TIMEOUT_SECONDS + 30, evaluate_weights, context.database.url, run_id, weights
        )
    return get_policy_details(context.database, policy_id)
