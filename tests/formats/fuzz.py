"""A mutation fuzzer with CPU and memory limits. Any exception but InputError is a failure.

Usage: python -m tests.formats.fuzz TARGET INPUT_COUNT. Prints the number of accepted inputs.
"""

import io
import json
import random
import resource
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from paretoboard.analysis.formula import MAX_FORMULA_LENGTH, compile_formula
from paretoboard.errors import InputError
from paretoboard.formats.tables.fronts import FrontOptions, build_front
from paretoboard.formats.tables.reading import read_table
from paretoboard.formats.tables.transitions import TransitionOptions, build_tabular_mdp

MAX_MEMORY_BYTES = 2**31
MAX_CPU_SECONDS_PER_INPUT = 3
TOKENS = [
    *b',;\t "\n\r#.-e0[]{}():\0\xff',
    b"nan",
    b"1e999",
    b"9" * 400,
    b"\xef\xbb\xbf",
    b"\\ud800",
    b"**9",
    b"state",
    b"%",
    b"null",
]


def make_npy_bytes():
    np.save(file := io.BytesIO(), np.eye(3))
    return file.getvalue()


FRONT_SAMPLES = [
    b"Title\n\nseed;cost [EUR] (minimise);yield;note\n1;1,5;2;a\n2;2,5;3;b\n",
    b"# c\n1e0 2\n\n3 4\n",
    b"number,values_0,values_1,state\n0,1,2,COMPLETE\n1,,,FAIL\n",
    b'{"columns": ["a", "b"], "data": [[1, 2], [2, null]]}',
    json.dumps(
        {
            "gamma": 1,
            "objectives": [{"name": name, "direction": "max"} for name in "ab"],
            "points": [{"value": [1, 2], "labels": {"x": "y"}}],
        }
    ).encode(),
    make_npy_bytes(),
]
TARGETS = {
    "front": (
        FRONT_SAMPLES,
        lambda data: build_front(read_table(data), FrontOptions(skip_bad_rows=len(data) % 2 == 0)),
    ),
    "transitions": (
        [
            (Path(__file__).parents[2] / "examples/commute.csv").read_bytes(),
            b"s,a,next,p,x,y,done\n0,0,1,1,1,2,yes\n0,1,0,1,0,0,no\n",
        ],
        lambda data: (
            build_tabular_mdp(read_table(data), TransitionOptions(terminal="office" if b"office" in data else None))
            .make_env()
            .reset()
        ),
    ),
    "formula": (
        [b"min(a, sqrt(b)) + 9^9 * -a / log(2)", b"max(abs(a), tanh(exp(b)))"],
        lambda data: compile_formula(data.decode(errors="replace")[:MAX_FORMULA_LENGTH], ["a", "b"])(
            np.ones((1000, 2))
        ),
    ),
}


def mutate_bytes(data, rng):
    for _ in range(rng.randint(1, 4)):
        start = rng.randint(0, len(data))
        end = start + rng.choice([0, 0, 1, 5, 40])
        token = rng.choice(TOKENS)
        token = rng.choice([bytes([token]) if isinstance(token, int) else token, data[start:end], b""])
        data = data[:start] + token * rng.choice([1, 1, 1, 1, 2, 150, 3000]) + data[end:]
    return data[:200_000]


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    samples, parse_input = TARGETS[sys.argv[1]]
    rng = random.Random(0)
    accepted_count = 0
    for _ in range(int(sys.argv[2])):
        data = mutate_bytes(rng.choice(samples), rng)
        cpu_limit = int(time.process_time()) + MAX_CPU_SECONDS_PER_INPUT + 1
        resource.setrlimit(resource.RLIMIT_CPU, (cpu_limit, resource.RLIM_INFINITY))
        try:
            with suppress(InputError):
                parse_input(data)
                accepted_count += 1
        except Exception as error:
            raise SystemExit(f"{error!r:.300} on {data[:400]!r}") from None
    print(accepted_count)
