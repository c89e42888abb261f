"""Types of a run's fields, which run archives share with the API's requests and responses."""

from typing import Annotated

from pydantic import Field, StringConstraints

from paretoboard.validation import Input, Output

DEFAULT_SECONDS = 60.0
MAX_SECONDS = 7 * 86400
ONE_LINE = r"^[^\x00-\x1f]*$"

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200, pattern=ONE_LINE)]
Tag = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=60, pattern=ONE_LINE)]
Tags = Annotated[list[Tag], Field(max_length=50)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]


class BudgetRequest(Input):
    max_steps: int | None = Field(None, ge=1, le=10**10)
    """Environment steps to learn from. With this limit alone, the same seed gives the same result."""
    max_seconds: float | None = Field(None, ge=1, le=MAX_SECONDS)
    """Wall-clock limit for the whole job, final evaluation included. 60 if neither limit is given."""

    @property
    def seconds(self) -> float | None:
        return DEFAULT_SECONDS if self.max_steps is None and self.max_seconds is None else self.max_seconds


class Continuation(BudgetRequest):
    max_steps: int | None = Field(None, ge=0, le=10**10)
    """0 where the run's policies were only evaluated again, because its plugin had changed."""


class Origin(Output):
    file: str
    notes: list[str]
    """How the file was read."""
    unfinished_trials: int
    skipped_rows: list[int]
    """The row numbers of the first 1,000 skipped rows."""
