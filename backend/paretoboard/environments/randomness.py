"""Seeding environments that ignore `reset(seed)`."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np


@contextmanager
def seed_global_rngs(seed: int) -> Iterator[None]:
    """Seeds the global generators of NumPy and `random`, which some environments use, and restores them on exit."""
    numpy_state, python_state = np.random.get_state(), random.getstate()
    np.random.seed(seed % 2**32)
    random.seed(seed)
    try:
        yield
    finally:
        np.random.set_state(numpy_state)
        random.setstate(python_state)
