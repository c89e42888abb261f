"""Commands print through here or through `printing.console`, so that users' text cannot control a terminal."""

import typer

from paretoboard.formats.control_characters import escape_control_characters


def print_line(text: str, to_stderr: bool = False) -> None:
    """Prints one line of text or of compact JSON."""
    typer.echo(escape_control_characters(text), err=to_stderr)
