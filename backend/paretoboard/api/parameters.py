"""Repeated query parameters and form fields, of which FastAPI would silently keep only the last."""

from collections.abc import Collection
from typing import Annotated

from fastapi import Depends, Request
from starlette.datastructures import ImmutableMultiDict

from paretoboard.errors import InputError

COMMA_SEPARATED_FIELDS = ("objectives", "minimize", "maximize", "start", "terminal")


def _reject_repeats(parameters: ImmutableMultiDict, repeatable: Collection[str]) -> None:
    for name, value in parameters.multi_items():
        if name not in repeatable and value != parameters[name]:
            raise InputError(name, f"expected one value, but got {len(parameters.getlist(name))}")


async def reject_repeated_query_parameters(request: Request) -> None:
    """Only a parameter whose schema is an array may be repeated."""
    query = request.query_params
    if len(query) < len(query.multi_items()):
        operations = [operation for path in request.app.openapi()["paths"].values() for operation in path.values()]
        parameters = [parameter for operation in operations for parameter in operation.get("parameters", [])]
        _reject_repeats(
            query, {parameter["name"] for parameter in parameters if parameter["schema"].get("type") == "array"}
        )


async def join_repeated_form_fields(request: Request) -> dict[str, str]:
    """Joins the values of each repeated comma-separated field, and rejects any other repeated field."""
    form = await request.form()
    _reject_repeats(form, COMMA_SEPARATED_FIELDS)
    joined = {}
    for name in COMMA_SEPARATED_FIELDS:
        if len(values := form.getlist(name)) > 1:
            if not all(isinstance(value, str) for value in values):
                raise InputError(name, "expected text, but got a file")
            if text := ",".join(str(value) for value in values if value):
                joined[name] = text
    return joined


JoinedFields = Annotated[dict[str, str], Depends(join_repeated_form_fields)]
