"""The effective horizon of a discount factor."""

import numpy as np


def count_steps_to_discount(gamma: float, discount: float) -> float:
    """Solves `gamma**steps == discount` for steps. Requires `gamma < 1`."""
    return float(np.log(discount) / np.log(max(gamma, 1e-9)))


def compute_effective_horizon(gamma: float, negligible_discount: float, time_limit: int) -> int:
    """The number of steps until `gamma**steps` falls below `negligible_discount`, at most `time_limit`."""
    if gamma == 1:
        return time_limit
    return min(time_limit, int(count_steps_to_discount(gamma, negligible_discount)) + 1)
