"""Base classes of the Pydantic models for requests and responses."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from paretoboard.errors import InputError

ID_PATTERN = r"^[\w.-]+$"
Id = Annotated[str, Field(max_length=2000, pattern=ID_PATTERN)]


class Input(BaseModel):
    """Rejects unknown fields, NaN and infinity: nothing that a user sends is silently ignored."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    @classmethod
    def validate_input(cls, data: Mapping[str, Any], *parent_path: str) -> Self:
        """Raises `InputError` for the first invalid field, whose dotted path starts with `parent_path`."""
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            first_error = error.errors()[0]
            cause = first_error["msg"]
            if first_error["type"] == "extra_forbidden":
                cause = f"unknown; the choices are: {', '.join(cls.model_fields) or 'none'}"
            raise InputError(".".join(map(str, (*parent_path, *first_error["loc"]))), cause) from None


class Output(BaseModel):
    model_config = ConfigDict(from_attributes=True, use_attribute_docstrings=True)
