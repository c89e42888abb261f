"""The JSON header of a `.paretoboard` run archive: one record type for each database table."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, JsonValue, model_validator

from paretoboard.errors import NOT_YET_EVALUATED
from paretoboard.formats.run_fields import Continuation, Name, Origin, Seed, Tags
from paretoboard.validation import Input

FORMAT_VERSION = 2
Key = Annotated[str, Field(pattern=r"^[0-9a-f]{12}$")]
Count = Annotated[int, Field(ge=0, lt=2**62)]
Vector = list[Annotated[float, Field(ge=-1e101, le=1e101)]]  # a reference point lies beyond the values' 1e100
Text = Annotated[str, Field(pattern=r"^[^\x00]*$")]  # any string that a text column accepts; escaped on output


class Record(Input):
    """The portable columns of a row. An archive is untrusted input, so each is validated."""

    model_config = ConfigDict(from_attributes=True)


class StatedOrigin(Origin):
    gamma: float | None = Field(gt=0, le=1)


class BudgetRecord(Record):
    max_steps: Count | None = None
    max_seconds: float | None = Field(None, gt=0)


class RunRecord(BudgetRecord):
    id: Key
    name: Text = Field(min_length=1)
    tags: Tags
    created_at: datetime
    finished_at: datetime | None
    environment: Text
    environment_args: dict[str, JsonValue]  # checked against the catalogue whenever the environment is made
    fingerprint: Text | None = None
    continuation: Continuation | None = None
    objectives: list[str] = Field(min_length=2, max_length=64)
    units: dict[str, str]
    minimised: list[str]
    origin: StatedOrigin | None
    reference_point: Vector
    gamma: float = Field(gt=0, le=1)
    average: bool
    seed: Seed
    requested_algorithm: Name
    algorithm: Name
    algorithm_reason: Text | None
    settings: dict[str, Any]
    weights: list[Vector] | None
    focus: Vector | None
    status: Literal["succeeded", "failed", "cancelled"]
    error: Text | None
    steps: Count
    steps_before: Count
    evaluation_steps: Count
    revision: Count
    cpu_seconds: float = Field(ge=0)
    elapsed_seconds: float
    seconds_before: float
    progress: float
    latest_checkpoint_id: Key | None
    best_checkpoint_id: Key | None


class CheckpointRecord(Record):
    id: Key
    steps: Count


class PolicyRecord(Record):
    id: Key
    checkpoint_id: Key
    conditioning: Vector
    confirmed: bool
    unconfirmed_reason: Text | None = None
    exact: bool
    episodes: int = Field(ge=1, lt=2**31)
    episode_length: float = Field(gt=0, le=1e9)
    value: Vector
    stderr: Vector | None
    undiscounted_value: Vector | None
    undiscounted_stderr: Vector | None

    @model_validator(mode="after")
    def _fill_unconfirmed_reason(self) -> Self:
        self.unconfirmed_reason = None if self.confirmed else self.unconfirmed_reason or NOT_YET_EVALUATED
        return self


class FrontSnapshotRecord(Record):
    revision: Count
    steps: Count
    cpu_seconds: float = Field(ge=0)


class TabularMDPRecord(Record):
    title: Name
    gamma: float = Field(gt=0, le=1)


class ArchiveManifest(Record):
    format: int = FORMAT_VERSION
    kind: Literal["run"] = "run"
    run: RunRecord
    checkpoints: list[CheckpointRecord]
    policies: list[PolicyRecord]
    milestones: list[FrontSnapshotRecord]
    problem: TabularMDPRecord | None
