"""The `paretoboard` command. Each command imports what it needs, so that `--help` is quick."""

import atexit
import gc

import typer

from paretoboard.cli import catalogue, results, serving, training

app = typer.Typer(
    help="Multi-objective reinforcement learning: train once, see every trade-off, pick one and run it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.callback()
def _tune_garbage_collector() -> None:
    """Otherwise a fifth of a command's time is spent traversing the libraries' objects."""
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)


for commands in (serving, training, results, catalogue):
    app.add_typer(commands.app)
