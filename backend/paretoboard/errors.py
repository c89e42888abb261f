"""Failures that a user can act on. The API and the CLI each present them in one place."""

import traceback

# Values of `unconfirmed_reason` that both storage and training use.
NOT_YET_EVALUATED = "it has not had its final evaluation"
ENVIRONMENT_CHANGED = "the environment has changed since it was evaluated"


class ParetoboardError(Exception):
    """Its message is written for the user and needs no traceback."""


class InputError(ParetoboardError):
    """An invalid request. `field` is the dotted path of the invalid parameter."""

    def __init__(self, field: str, cause: str) -> None:
        super().__init__(field, cause)
        self.field = field
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.field}: {self.cause}"


class NotFoundError(InputError):
    pass


class ConflictError(InputError):
    """The request is well formed, but not possible in the present state."""


class ForbiddenError(InputError):
    """The caller's role does not allow the request."""


class BusyError(InputError):
    """A concurrency limit has been reached."""


class ProcessCallError(ConflictError):
    """A call in a child process crashed, raised or timed out."""


def describe_error(error: BaseException, with_location: bool = False) -> str:
    """Any error as one line. The location is a path on this machine, so it is only for the operator."""
    if isinstance(error, ParetoboardError):
        return str(error)
    description = f"{type(error).__name__}: {error}"
    user_frames = [
        frame for frame in traceback.extract_tb(error.__traceback__) if "site-packages" not in frame.filename
    ]
    if with_location and user_frames and not isinstance(error, SyntaxError):  # a SyntaxError states its own
        return f"{description} ({user_frames[-1].filename}, line {user_frames[-1].lineno})"
    return description
