"""Queries on policies and checkpoints."""

from collections.abc import Iterable
from typing import Protocol

import numpy as np
from sqlalchemy import Connection, bindparam, delete, func, select
from sqlalchemy.orm import Session, undefer

from paretoboard.errors import NotFoundError
from paretoboard.policies.mixture import Mixture
from paretoboard.storage.imported import parse_point_id
from paretoboard.storage.models import CheckpointRow, PolicyRow, Run


class Evaluated(Protocol):
    @property
    def stderr(self) -> list[float] | None: ...

    @property
    def unconfirmed_reason(self) -> str | None: ...


def compute_mixture_stderr(components: Iterable[Evaluated], probabilities: np.ndarray) -> list[float] | None:
    """An upper bound: policies are evaluated on shared seeds, so their errors may be fully correlated."""
    errors = [component.stderr for component in components]
    return None if None in errors else (probabilities @ np.array(errors)).tolist()


def get_unconfirmed_reason(components: Iterable[Evaluated]) -> str | None:
    """A mixture is confirmed only if every component is; otherwise it takes the first component's reason."""
    return next(filter(None, (component.unconfirmed_reason for component in components)), None)


def get_policy(session: Session, policy_id: str, with_returns: bool = False) -> PolicyRow:
    """Reading `returns` later would take another query, by which time training may have replaced the policy."""
    options = [undefer(PolicyRow.returns)] if with_returns else []
    policy = session.get(PolicyRow, policy_id, options=options, populate_existing=True)
    if policy is None:
        if (point := parse_point_id(policy_id)) and (run := session.get(Run, point[0])):
            run.require_policies()
        raise NotFoundError(
            "policy_id", f"there is no policy {policy_id}; its run was deleted, or found a better one while training"
        )
    return policy


# Built once, since every request for an action runs it.
_CONDITIONING_QUERY = select(PolicyRow.checkpoint_id, PolicyRow.conditioning).where(PolicyRow.id == bindparam("id"))


def get_checkpoint_and_conditioning(connection: Connection, policy_id: str) -> tuple[str, list[float]]:
    """Returns (checkpoint_id, conditioning)."""
    row = connection.execute(_CONDITIONING_QUERY, {"id": policy_id}).first()
    if row is None:
        policy = get_policy(Session(connection), policy_id)  # raises the error that explains why
        return policy.checkpoint_id, policy.conditioning
    return row.checkpoint_id, row.conditioning


def get_components(session: Session, mixture: Mixture, with_returns: bool = False) -> list[PolicyRow]:
    policies = [get_policy(session, policy_id, with_returns) for policy_id in mixture.policy_ids]
    if len(run_ids := {policy.run_id for policy in policies}) > 1:
        first, *others = session.scalars(select(Run).where(Run.id.in_(run_ids)))
        if any(run.describe_incompatibility(first) for run in others):
            raise NotFoundError("policy_id", "a mixture's policies must belong to runs of one task")
    return policies


def load_checkpoint_data(session: Session, checkpoint_id: str) -> bytes:
    data = session.scalar(select(CheckpointRow.data).where(CheckpointRow.id == checkpoint_id))
    if data is None:
        raise NotFoundError("policy_id", "the policy has just been replaced or deleted")
    return data


def record_policies_changed(session: Session, run: Run) -> None:
    """Deletes unreferenced checkpoints, and increments `run.revision`, which invalidates cached fronts."""
    session.flush()
    referenced_ids = select(PolicyRow.checkpoint_id).where(PolicyRow.run_id == run.id)
    retained_ids = [run.latest_checkpoint_id or "", run.best_checkpoint_id or ""]
    unused = (
        (CheckpointRow.run_id == run.id)
        & CheckpointRow.id.not_in(referenced_ids)
        & CheckpointRow.id.not_in(retained_ids)
    )
    session.execute(delete(CheckpointRow).where(unused))
    run.policy_count = session.scalar(select(func.count()).where(PolicyRow.run_id == run.id)) or 0
    run.revision += 1
