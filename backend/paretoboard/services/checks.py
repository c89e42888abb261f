"""A check: one chosen policy against a baseline that is trained for the same weights."""

from typing import Literal

import numpy as np
from pydantic import Field

from paretoboard.analysis.constraints import Bounds, Constraint
from paretoboard.analysis.selection import Preference, select_policy
from paretoboard.analysis.utilities import Linear
from paretoboard.analysis.weights import validate_weights
from paretoboard.services.run_requests import Weights
from paretoboard.services.stored_front import StoredFront
from paretoboard.validation import Id, Input, Output


class CheckRequest(Input):
    weights: Weights
    """In the objectives' own units: the `raw_weights` of `select`."""
    policy_id: Id | None = None
    """The policy or mixture to check. By default, the one that `select` returns for `weights` and `constraints`."""
    constraints: list[Constraint] = Field([], max_length=128)
    """The constraints that the policy was selected under. The baseline is not trained for them."""


class Check(Output):
    """What was checked. It is stored on the study."""

    run_id: str
    policy_id: str
    weights: list[float]
    constraints: list[Constraint]


class CheckResult(Check):
    outcome: Literal[
        "pending", "inconclusive", "baseline_infeasible", "policy_infeasible", "beat", "matched", "trailed"
    ]
    """`inconclusive`: the baseline was stopped or failed, or a policy no longer exists. The two `infeasible`
    outcomes: that side alone breaks the constraints. The last three compare the weighted sums."""
    value: list[float] | None = None
    baseline_policy_id: str | None = None
    baseline_value: list[float] | None = None


def resolve_check(stored: StoredFront, request: CheckRequest) -> Check:
    """Validates the request against the run's front, and selects the policy if the request names none."""
    stored.run.require_policies()
    front = stored.require_front()
    weights = validate_weights(request.weights, front.objective_count, "weights").tolist()
    Bounds.from_constraints(request.constraints, front)
    if (policy_id := request.policy_id) is None:
        preference = Preference(utility=Linear(kind="linear", weights=weights), constraints=request.constraints)
        policy_id = stored.ids[select_policy(front, preference).rows[0]]
    stored.resolve_mixture(policy_id)  # raises NotFoundError for another run's policy
    return Check(run_id=stored.run.id, policy_id=policy_id, weights=weights, constraints=request.constraints)


def get_value_and_stderr(stored: StoredFront, policy_id: str) -> tuple[np.ndarray, np.ndarray]:
    """Returns the value and standard error of a policy or a mixture, with every objective maximised."""
    rows, probabilities = stored.resolve_mixture(policy_id)
    stderrs = [point.stderr or [0.0] * stored.front.objective_count for point in stored.get_points(rows)]
    return probabilities @ stored.front.values[rows], probabilities @ np.array(stderrs)
