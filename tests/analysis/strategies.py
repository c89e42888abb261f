"""Hypothesis strategies for small integer fronts, rich in ties, duplicates and flat faces, and brute-force oracles."""

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.optimize import linprog

from paretoboard.analysis.front import Front
from paretoboard.analysis.selection import Preference, select_policy


def value_sets(min_objectives=2, max_objectives=6, max_points=12):
    shapes = st.tuples(st.integers(1, max_points), st.integers(min_objectives, max_objectives))
    grids = arrays(np.int64, shapes, elements=st.integers(-4, 4), fill=st.nothing())
    return grids.map(lambda grid: grid.astype(float))


def make_front(values):
    values = np.array(values, dtype=float)
    return Front(values, list("abcdefghijklmnop"[: values.shape[1]]))


def select_from_values(values, kind, constraints=(), mixtures=False, **utility):
    preference = Preference(utility={"kind": kind, **utility}, constraints=list(constraints), mixtures=mixtures)
    return select_policy(make_front(values), preference)


def is_dominated(value, values):
    return any((other >= value).all() and (other > value).any() for other in values)


def compute_max_margin(value, values, bounds=(0, 1)):
    """The largest margin by which any weight puts the value ahead of all different ones."""
    differences = np.array([value - other for other in values if (other != value).any()]).reshape(-1, len(value))
    inequalities = np.column_stack([-differences, np.ones(len(differences))])
    simplex = [[1] * len(value) + [0]]
    variable_bounds = [bounds] * len(value) + [(None, 1)]
    return -linprog(
        [0] * len(value) + [-1], inequalities, np.zeros(len(differences)), simplex, [1], variable_bounds
    ).fun
