"""Running measurements one at a time, each in a fresh process on one core, and keeping their results."""

import json
import math
import os
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
CACHE_DIRECTORY = ROOT / ".bench-cache"
PINNED_CORE = max(os.sched_getaffinity(0))


def run_cached(name: str, module: str, *arguments: object, python: Path | str = sys.executable) -> Any:
    """What `python -m module ARGUMENTS OUTPUT` writes. Kept under `name`, so an interrupted benchmark carries on."""
    output = CACHE_DIRECTORY / f"{name}.json"
    if not output.exists():
        output.parent.mkdir(parents=True, exist_ok=True)
        print(f"measuring {name}", file=sys.stderr)
        subprocess.run(
            [python, "-W", "ignore", "-m", f"benchmarks.{module}", *map(str, arguments), output],
            cwd=ROOT,
            env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "WANDB_MODE": "disabled"},
            preexec_fn=lambda: os.sched_setaffinity(0, {PINNED_CORE}),
            stdout=subprocess.DEVNULL,
            check=True,
        )
    return json.loads(output.read_text())


def write_result(result: object) -> None:
    """Writes what `run_cached` reads."""
    Path(sys.argv[-1]).write_text(json.dumps(result))


def format_steps(steps: float) -> str:
    return f"{steps:,.0f}" if math.isfinite(steps) else "never"


def _format_cell(cell: object) -> str:
    if not isinstance(cell, float):
        return str(cell)
    return "never" if math.isinf(cell) else f"{cell:.3g}" if abs(cell) < 1000 else f"{cell:,.0f}"


def print_table(header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    """Prints Markdown, ready for docs/benchmarks.md."""
    header = list(header)
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(_format_cell, row)) + " |")
    print(flush=True)
