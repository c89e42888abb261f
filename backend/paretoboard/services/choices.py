"""Saved choices: a stable id for clients, with a version for each policy that it has pointed at."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from paretoboard.analysis.selection import Preference
from paretoboard.errors import InputError
from paretoboard.formats.run_fields import Name
from paretoboard.policies.acting import get_episode_policy_id
from paretoboard.policies.mixture import Mixture
from paretoboard.services.context import ServiceContext
from paretoboard.services.listing import Items, wrap_items
from paretoboard.services.policies import ActRequest, ActResponse, act
from paretoboard.storage.choices import add_choice_version, get_choice, get_version_values, rename_choice
from paretoboard.storage.database import Database
from paretoboard.storage.models import Choice
from paretoboard.training.archive import generate_id
from paretoboard.validation import Id, Input, Output

Note = Annotated[str, Field(max_length=10_000, pattern=r"^[^\x00]*$")]


class ChoiceUpdate(Input):
    name: Name | None = None
    policy_id: Id | None = None
    note: Note | None = None
    preference: Preference | None = None
    """The preference that selected this policy. It is only stored."""


class ChoiceRequest(ChoiceUpdate):
    name: Name
    policy_id: Id


class Version(Output):
    version: int
    created_at: datetime
    run_id: str
    policy_id: str
    value: list[float]
    """By the latest evaluation of the policy. Once its run is deleted, the last that was recorded."""
    confirmed: bool
    """Whether the value can be relied on; for a mixture, that of each of its policies."""
    unconfirmed_reason: str | None
    gamma: float
    note: str
    preference: dict[str, Any] | None


class ChoiceDetails(Version):
    id: str
    name: str
    act_url: str
    environment: str
    environment_args: dict[str, Any]
    objectives: list[str]
    history: list[Version]
    """Oldest first; the last is the current version."""


def _describe_choice(session: Session, choice: Choice) -> ChoiceDetails:
    stored_fields = ("version", "created_at", "run_id", "policy_id", "gamma", "note", "preference")
    history = [
        Version(
            **{field: getattr(version, field) for field in stored_fields},
            value=value,
            confirmed=reason is None,
            unconfirmed_reason=reason,
        )
        for version, (value, reason) in zip(choice.history, get_version_values(session, choice.history), strict=True)
    ]
    choice_fields = {
        name: getattr(choice, name) for name in ("id", "name", "environment", "environment_args", "objectives")
    }
    return ChoiceDetails(**dict(history[-1]), **choice_fields, history=history, act_url=f"/api/choices/{choice.id}/act")


def _save_choice(database: Database, choice_id: str | None, change: ChoiceUpdate) -> ChoiceDetails:
    with database.write() as session:
        choice = get_choice(session, choice_id, lock=True) if choice_id else Choice(id=generate_id(), history=[])
        preference = change.preference.model_dump(exclude_none=True) if change.preference else None
        if change.policy_id is not None:
            add_choice_version(session, choice, change.policy_id, change.note or "", preference)
        elif change.note is not None or preference:
            latest_version = choice.history[-1]
            note = latest_version.note if change.note is None else change.note
            add_choice_version(session, choice, latest_version.policy_id, note, preference or latest_version.preference)
        rename_choice(session, choice, change.name or choice.name)
        return _describe_choice(session, choice)


def create_choice(database: Database, choice: ChoiceRequest) -> ChoiceDetails:
    return _save_choice(database, None, choice)


def change_choice(database: Database, choice_id: str, change: ChoiceUpdate) -> ChoiceDetails:
    return _save_choice(database, choice_id, change)


def list_choices(database: Database) -> Items[ChoiceDetails]:
    with database.read() as session:
        choices = session.scalars(select(Choice).order_by(Choice.name)).all()
        return wrap_items([_describe_choice(session, choice) for choice in choices])


def get_saved_choice(database: Database, choice_id: str) -> ChoiceDetails:
    with database.read() as session:
        return _describe_choice(session, get_choice(session, choice_id))


def delete_choice(database: Database, choice_id: str) -> None:
    with database.write() as session:
        session.delete(get_choice(session, choice_id, lock=True))


def act_by_choice(context: ServiceContext, choice_id: str, request: ActRequest) -> ActResponse:
    with context.database.read() as session:
        policy_ids = [version.policy_id for version in reversed(get_choice(session, choice_id).history)]
    episode_policy_id = get_episode_policy_id(request.state)
    matching_ids = [
        policy_id
        for policy_id in policy_ids
        if episode_policy_id is None or episode_policy_id in Mixture.parse(policy_id).policy_ids
    ]
    if not matching_ids:
        raise InputError("state", "this state is not from this choice; send null to start a new episode")
    return act(context, matching_ids[0], request)
