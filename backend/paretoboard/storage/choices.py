"""Saved choices."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import select, update
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from paretoboard.errors import ConflictError, NotFoundError
from paretoboard.policies.mixture import Mixture
from paretoboard.storage.imported import load_imported_points, parse_point_id
from paretoboard.storage.models import Choice, ChoiceVersion, PolicyRow, Run
from paretoboard.storage.policies import get_components, get_unconfirmed_reason
from paretoboard.storage.runs import get_runs

POLICY_DELETED = "its policy has been deleted, so this is the last recorded value"


class VersionValue(NamedTuple):
    value: list[float]
    unconfirmed_reason: str | None


def get_choice(session: Session, choice_id: str, lock: bool = False) -> Choice:
    choice = session.get(Choice, choice_id, with_for_update=lock or None)
    if choice is None:
        raise NotFoundError("choice_id", f"there is no saved choice {choice_id}")
    return choice


def rename_choice(session: Session, choice: Choice, name: str) -> None:
    """Stores the choice under `name`. The unique constraint decides, since a query would miss a concurrent insert."""
    session.flush()
    choice.name = name
    session.add(choice)
    try:
        session.flush()
    except IntegrityError:
        raise ConflictError("name", f"a choice named {name!r} exists; re-point it, or take another name") from None


def add_choice_version(
    session: Session, choice: Choice, policy_id: str, note: str, preference: dict[str, Any] | None
) -> None:
    """Adds a version, and pins its policies so that training never drops them."""
    mixture = Mixture.parse(policy_id)
    if point := parse_point_id(mixture.policy_ids[0]):
        run, values = _get_imported_values(session, point[0], mixture)
    else:
        run = get_runs(session, [policy.run_id for policy in get_components(session, mixture)])[0]
        policies = get_components(session, mixture)  # again, now that the run's job cannot change them
        values = [policy.value for policy in policies]
        for policy in policies:
            policy.pinned = True
    if not choice.history:
        choice.environment, choice.environment_args = run.environment, run.environment_args
        choice.objectives = run.objectives
    elif (choice.environment, choice.environment_args, choice.objectives) != (
        run.environment,
        run.environment_args,
        run.objectives,
    ):
        cause = f"this choice's clients run {choice.environment}; the policy is for another environment or arguments"
        raise ConflictError("policy_id", cause)
    value = (mixture.probabilities @ values).tolist()
    fields = {"run_id": run.id, "policy_id": policy_id, "value": value, "gamma": run.gamma}
    choice.history.append(ChoiceVersion(version=len(choice.history) + 1, note=note, preference=preference, **fields))


def _get_imported_values(session: Session, run_id: str, mixture: Mixture) -> tuple[Run, list[list[float]]]:
    run = get_runs(session, [run_id])[0]
    rows = load_imported_points(session, [run_id]).get(run_id)
    points = [parse_point_id(policy_id) or ("", 0) for policy_id in mixture.policy_ids]
    if rows is None or any(point_run_id != run_id or index >= len(rows.values) for point_run_id, index in points):
        raise NotFoundError("policy_id", "these are not rows of one imported front")
    return run, rows.values[[index for _, index in points]].tolist()


def get_version_values(session: Session, versions: Sequence[ChoiceVersion]) -> list[VersionValue]:
    """Each version's value by the latest evaluation of its policies, or the recorded one if any was deleted."""
    mixtures = [Mixture.parse(version.policy_id) for version in versions]
    policy_ids = {policy_id for mixture in mixtures for policy_id in mixture.policy_ids}
    policies = {policy.id: policy for policy in session.scalars(select(PolicyRow).where(PolicyRow.id.in_(policy_ids)))}

    def get_value(version: ChoiceVersion, mixture: Mixture) -> VersionValue:
        if parse_point_id(mixture.policy_ids[0]):  # imported rows never change
            return VersionValue(version.value, None)
        if not policies.keys() >= set(mixture.policy_ids):
            return VersionValue(version.value, POLICY_DELETED)
        components = [policies[policy_id] for policy_id in mixture.policy_ids]
        value = mixture.probabilities @ [policy.value for policy in components]
        return VersionValue(value.tolist(), get_unconfirmed_reason(components))

    return list(map(get_value, versions, mixtures))


def record_version_values(session: Session) -> None:
    """Call before deleting policies, so that each version keeps the latest value that it showed."""
    for choice in session.scalars(select(Choice).order_by(Choice.id)).all():
        for version, latest in zip(choice.history, get_version_values(session, choice.history), strict=True):
            if latest.value != version.value:
                row = (ChoiceVersion.choice_id == choice.id) & (ChoiceVersion.version == version.version)
                session.execute(update(ChoiceVersion).where(row).values(value=latest.value))


def find_choice_using_runs(session: Session, run_ids: set[str]) -> tuple[Choice, str] | None:
    """A choice that now points at a policy or a row of one of these runs, and that run's id."""
    pinned = select(PolicyRow.id, PolicyRow.run_id).where(PolicyRow.pinned, PolicyRow.run_id.in_(run_ids))
    run_id_by_policy = {row.id: row.run_id for row in session.execute(pinned)}
    for choice in session.scalars(select(Choice)):
        current_version = choice.history[-1]
        for policy_id in Mixture.parse(current_version.policy_id).policy_ids:
            if (run_id := run_id_by_policy.get(policy_id, current_version.run_id)) in run_ids:
                return choice, run_id
    return None
