"""Options that are given more than once, of which Typer would silently keep only the last."""

from collections import Counter
from typing import Any

import typer
from typer.core import TyperCommand, TyperOption


class StrictCommand(TyperCommand):
    """Rejects a repeated option that takes one value."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, occurrences = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(occurrences).items():
            if count > 1 and isinstance(option, TyperOption) and not (option.multiple or option.is_flag):
                raise typer.BadParameter(f"expected one value, but got {count}", ctx, option)
        return super().parse_args(ctx, args)


def join_names(values: list[str] | None) -> str | None:
    """A repeatable option of comma-separated names, as one list."""
    return ",".join(values) if values else None
