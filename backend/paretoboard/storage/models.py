"""The tables. A change here needs a migration."""

from collections.abc import Iterable
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, ClassVar

from sqlalchemy import (
    JSON,
    BigInteger,
    DateTime,
    Double,
    ForeignKey,
    Index,
    LargeBinary,
    MetaData,
    String,
    Text,
    TypeDecorator,
    false,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

from paretoboard.errors import ConflictError


class Status(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


ACTIVE_STATUSES = (Status.QUEUED, Status.RUNNING)


class UTCDateTime(TypeDecorator):
    """UTC on every database; SQLite keeps no time zone."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Any) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Any) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


def get_utc_now() -> datetime:
    return datetime.now(UTC)


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(column_0_label)s",
            "uq": "uq_%(table_name)s_%(column_0_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    type_annotation_map: ClassVar = {
        int: BigInteger,
        float: Double,
        str: Text,
        datetime: UTCDateTime,
        bytes: LargeBinary,
        dict[str, Any]: JSON(none_as_null=True),
        list[float]: JSON,
        list[str]: JSON,
        list[list[float]]: JSON,
    }


ID = String(32)


class Run(Base):
    __tablename__ = "runs"
    __table_args__ = (Index("ix_runs_queue_order", "status", "queued_at", "id"),)

    id: Mapped[str] = mapped_column(ID, primary_key=True)
    name: Mapped[str]
    created_at: Mapped[datetime] = mapped_column(default=get_utc_now, index=True)

    environment: Mapped[str]
    environment_args: Mapped[dict[str, Any]]
    fingerprint: Mapped[str | None]  # hash of the plugin's source that the stored values were evaluated on
    objectives: Mapped[list[str]]
    units: Mapped[dict[str, Any]] = mapped_column(default=dict, server_default="{}")  # by objective
    minimised: Mapped[list[str]] = mapped_column(default=list, server_default="[]")  # only an import has any
    origin: Mapped[dict[str, Any] | None]  # an import's: its file, how that was read, and its gamma if known
    reference_point: Mapped[list[float]]  # as if all were maximised; empty until the job has estimated it
    gamma: Mapped[float]
    average: Mapped[bool] = mapped_column(default=False, server_default=false())  # values are rewards per step
    seed: Mapped[int]
    requested_algorithm: Mapped[str]
    algorithm: Mapped[str]
    algorithm_reason: Mapped[str | None]
    settings: Mapped[dict[str, Any]]
    weights: Mapped[list[list[float]] | None]  # that a baseline was given
    tag_rows: Mapped[list["TagRow"]] = relationship(cascade="all, delete-orphan", lazy="selectin", passive_deletes=True)

    max_steps: Mapped[int | None]  # of the first training, as requested
    max_seconds: Mapped[float | None]
    continuation: Mapped[dict[str, Any] | None]  # max_steps and max_seconds of the latest "Train more"
    focus: Mapped[list[float] | None]
    steps_before: Mapped[int] = mapped_column(default=0)
    seconds_before: Mapped[float] = mapped_column(default=0.0)

    status: Mapped[str] = mapped_column(String(16), default=Status.QUEUED, index=True)
    error: Mapped[str | None]
    stop_requested: Mapped[bool] = mapped_column(default=False)
    attempt: Mapped[int] = mapped_column(default=0)  # fencing token: incremented at each queuing
    crashes: Mapped[int] = mapped_column(default=0)
    queued_at: Mapped[datetime | None] = mapped_column(default=get_utc_now)
    worker_id: Mapped[str | None] = mapped_column(ID)  # while queued: the only worker that may claim it
    finished_at: Mapped[datetime | None]

    steps: Mapped[int] = mapped_column(default=0)
    evaluation_steps: Mapped[int] = mapped_column(default=0)
    cpu_seconds: Mapped[float] = mapped_column(default=0.0)
    elapsed_seconds: Mapped[float] = mapped_column(default=0.0)
    progress: Mapped[float] = mapped_column(default=0.0)
    seconds_left: Mapped[float | None]

    revision: Mapped[int] = mapped_column(default=0)  # incremented whenever the run's policies change
    policy_count: Mapped[int] = mapped_column(default=0)
    latest_checkpoint_id: Mapped[str | None] = mapped_column(ID)
    best_checkpoint_id: Mapped[str | None] = mapped_column(ID)  # the best weight-conditioned checkpoint

    queue_position = None  # not a column: see `runs.assign_queue_positions`

    @property
    def current_budget(self) -> dict[str, Any]:
        """`max_steps` and `max_seconds` of the training segment that began at `steps_before`."""
        return self.continuation or {"max_steps": self.max_steps, "max_seconds": self.max_seconds}

    @property
    def takes_weights(self) -> bool:
        return self.best_checkpoint_id is not None

    @property
    def measure(self) -> str:
        return "imported" if self.stated_gamma is None else "average" if self.average else "discounted"

    @property
    def imported(self) -> bool:
        return self.origin is not None

    @property
    def stated_gamma(self) -> float | None:
        return self.gamma if self.origin is None else self.origin["gamma"]

    def require_policies(self) -> None:
        if self.imported:
            raise ConflictError("run_id", "an imported front has values only: no environment, and no policy to run")

    @property
    def tags(self) -> list[str]:
        return sorted(row.text for row in self.tag_rows)

    def describe_incompatibility(self, other: "Run") -> str | None:
        """Why two runs' values cannot share an axis, if so."""
        has_import = self.imported or other.imported
        if reason := self._describe_objective_mismatch(other) if has_import else self._describe_task_mismatch(other):
            return reason
        if "imported" in (self.measure, other.measure):
            return None
        if self.average != other.average:
            return "one has average rewards per step, and the other discounted returns"
        if self.gamma != other.gamma:
            return f"its values are discounted by gamma {self.gamma}, not {other.gamma}"
        return None

    def _describe_task_mismatch(self, other: "Run") -> str | None:
        if self.environment != other.environment:
            return f"its environment is {self.environment}, not {other.environment}"
        for name in sorted({*self.environment_args, *other.environment_args}):
            if (own := self.environment_args.get(name)) != (theirs := other.environment_args.get(name)):
                return f"its environment argument {name} is {own}, not {theirs}"
        return None if self.objectives == other.objectives else "the environment has other objectives now"

    def _describe_objective_mismatch(self, other: "Run") -> str | None:
        """Objectives are matched by position, unless their names say otherwise."""
        own, theirs = ([name.casefold() for name in run.objectives] for run in (self, other))
        if len(own) != len(theirs) or any(name in theirs and theirs[i] != name for i, name in enumerate(own)):
            return f"its objectives are {', '.join(self.objectives)}, not {', '.join(other.objectives)}, in that order"
        if self.imported and other.imported:
            for name, other_name in zip(self.objectives, other.objectives, strict=True):
                if (name in self.minimised) != (other_name in other.minimised):
                    return f"one minimises {name}, and the other maximises it"
        return None

    def set_tags(self, tags: Iterable[str]) -> None:
        rows = {row.text: row for row in self.tag_rows}
        self.tag_rows = [rows.get(text) or TagRow(text=text) for text in set(tags)]


class TagRow(Base):
    __tablename__ = "tags"

    run_id: Mapped[str] = mapped_column(ID, ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True)
    text: Mapped[str] = mapped_column(primary_key=True, index=True)


class Study(Base):
    """Runs of one task that are compared with each other."""

    __tablename__ = "studies"

    id: Mapped[str] = mapped_column(ID, primary_key=True)
    name: Mapped[str]
    created_at: Mapped[datetime] = mapped_column(default=get_utc_now)
    checked_choice: Mapped[dict[str, Any] | None]  # a `services.checks.Check`, if the study checks one policy


class StudyRun(Base):
    __tablename__ = "study_runs"

    study_id: Mapped[str] = mapped_column(ID, ForeignKey("studies.id", ondelete="CASCADE"), primary_key=True)
    run_id: Mapped[str] = mapped_column(ID, ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True, index=True)
    place: Mapped[int]  # the run's index in the study
    created_by_study: Mapped[bool] = mapped_column(default=False, server_default=false())


def _make_run_id_column() -> Mapped[str]:
    return mapped_column(ID, ForeignKey("runs.id", ondelete="CASCADE"), index=True)


class CheckpointRow(Base):
    __tablename__ = "checkpoints"

    id: Mapped[str] = mapped_column(ID, primary_key=True)
    run_id: Mapped[str] = _make_run_id_column()
    steps: Mapped[int]
    takes_weights: Mapped[bool]
    data: Mapped[bytes] = mapped_column(deferred=True)  # see policies/checkpoints.py


class PolicyRow(Base):
    __tablename__ = "policies"

    id: Mapped[str] = mapped_column(ID, primary_key=True)
    run_id: Mapped[str] = _make_run_id_column()
    checkpoint_id: Mapped[str] = mapped_column(ID, ForeignKey("checkpoints.id", ondelete="CASCADE"), index=True)
    conditioning: Mapped[list[float]]
    confirmed: Mapped[bool]
    unconfirmed_reason: Mapped[str | None]  # null if and only if confirmed
    pinned: Mapped[bool] = mapped_column(default=False)  # a saved choice has pointed at it
    exact: Mapped[bool]
    episodes: Mapped[int]
    episode_length: Mapped[float]
    value: Mapped[list[float]]
    stderr: Mapped[list[float] | None]
    undiscounted_value: Mapped[list[float] | None]
    undiscounted_stderr: Mapped[list[float] | None]
    returns: Mapped[bytes] = mapped_column(deferred=True)  # per episode, as safetensors: discounted, undiscounted


class TrainingStateRow(Base):
    """What resuming a run needs besides its checkpoints, such as optimiser state."""

    __tablename__ = "training_states"

    run_id: Mapped[str] = mapped_column(ID, ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True)
    data: Mapped[bytes]


class ImportedRows(Base):
    """An imported front as one blob, since it may have millions of rows."""

    __tablename__ = "imported_rows"

    run_id: Mapped[str] = mapped_column(ID, ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True)
    data: Mapped[bytes]  # see storage/imported.py


class TabularMDPRow(Base):
    """An uploaded table of transitions. Its id is a hash of its data."""

    __tablename__ = "problems"

    id: Mapped[str] = mapped_column(ID, primary_key=True)
    title: Mapped[str]
    gamma: Mapped[float]
    created_at: Mapped[datetime] = mapped_column(default=get_utc_now)
    summary: Mapped[dict[str, Any]]  # the fields that a listing shows
    data: Mapped[bytes] = mapped_column(deferred=True)  # see environments/tabular_mdp.py


class FrontSnapshotRow(Base):
    """The front at one revision of a run."""

    __tablename__ = "milestones"

    run_id: Mapped[str] = mapped_column(ID, ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True)
    revision: Mapped[int] = mapped_column(primary_key=True)
    steps: Mapped[int]
    cpu_seconds: Mapped[float]
    front: Mapped[bytes]  # safetensors: values


class Choice(Base):
    """A name that clients call, and that a person points at one policy after another."""

    __tablename__ = "choices"

    id: Mapped[str] = mapped_column(ID, primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    environment: Mapped[str]
    environment_args: Mapped[dict[str, Any]]
    objectives: Mapped[list[str]]
    history: Mapped[list["ChoiceVersion"]] = relationship(
        order_by="ChoiceVersion.version", cascade="all, delete-orphan", lazy="selectin"
    )


class ChoiceVersion(Base):
    """It has no foreign key to its run or policy: the record outlives them."""

    __tablename__ = "choice_versions"

    choice_id: Mapped[str] = mapped_column(ID, ForeignKey("choices.id", ondelete="CASCADE"), primary_key=True)
    version: Mapped[int] = mapped_column(primary_key=True)
    created_at: Mapped[datetime] = mapped_column(default=get_utc_now)
    run_id: Mapped[str] = mapped_column(ID, index=True)
    policy_id: Mapped[str]
    value: Mapped[list[float]]
    gamma: Mapped[float]
    note: Mapped[str]
    preference: Mapped[dict[str, Any] | None]


class WorkerRow(Base):
    __tablename__ = "workers"

    id: Mapped[str] = mapped_column(ID, primary_key=True)
    heartbeat: Mapped[float]  # Unix time in seconds, on the database's clock
    host: Mapped[str] = mapped_column(server_default="")
    slots: Mapped[int] = mapped_column(server_default="0")
