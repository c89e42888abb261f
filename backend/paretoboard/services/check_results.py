"""Compares an agent's utilities with a baseline's, and describes the outcome."""

from collections import Counter
from typing import Any

import numpy as np

from paretoboard.analysis.constraints import Bounds
from paretoboard.errors import NotFoundError
from paretoboard.services.checks import Check, CheckResult, get_value_and_stderr
from paretoboard.services.stored_front import StoredFront
from paretoboard.storage.models import ACTIVE_STATUSES, Run, Status

TIE_TOLERANCE = 0.001  # of the range of utilities over the merged front


def describe_unfinished_baseline(label: str, run: Run) -> str | None:
    """Returns why no comparison is valid if the baseline `run` was cancelled or failed, else None."""
    cause = {Status.CANCELLED: "was stopped", Status.FAILED: "failed"}.get(Status(run.status))
    return (
        cause and f"{label} {cause} after {run.steps:,} steps, before it had used its budget, so there is no verdict."
    )


def classify_leads(stored: StoredFront, weights: np.ndarray, leads: np.ndarray, variances: Any) -> tuple[Counter, str]:
    """Counts "beat", "matched" and "trailed" over rows of `weights`, and describes the largest deficit.

    `leads` are utility differences, one for each row. One within two standard errors counts as a match.
    """
    pareto_values = stored.front.values[stored.front.pareto_rows]
    utility_range = np.ptp(np.vstack([np.eye(pareto_values.shape[1]), weights]) @ pareto_values.T) or 1
    is_significant = np.abs(leads) > np.maximum(TIE_TOLERANCE * utility_range, 2 * np.sqrt(variances))
    outcomes = Counter(np.where(is_significant, np.where(leads > 0, "beat", "trailed"), "matched").tolist())
    if "trailed" not in outcomes:
        return outcomes, ""
    return outcomes, f", by up to {-leads[is_significant].min() / utility_range:.1%} of the range of utilities"


def describe_costs(baseline_cpu_seconds: float, agent_cpu_seconds: float) -> str:
    return (
        f"One such training took {baseline_cpu_seconds:.3g} s of CPU; the whole front took {agent_cpu_seconds:.3g} s."
    )


def judge_check(stored: StoredFront, check: Check, run: Run, baseline: Run) -> tuple[CheckResult, str | None]:
    """Compares the checked policy with the baseline's. Returns the result, and its summary (None while pending)."""
    front = stored.front
    weights = np.array(check.weights)
    result = CheckResult(**dict(check), outcome="inconclusive")
    try:
        value, stderr = get_value_and_stderr(stored, check.policy_id)
    except NotFoundError:
        return result, "Further training has replaced the checked policy, so there is no verdict; check again."
    result.value = front.to_display_values(value)
    if baseline.status in ACTIVE_STATUSES:
        result.outcome = "pending"
        return result, None
    if sentence := describe_unfinished_baseline(baseline.algorithm, baseline):
        return result, sentence
    baseline_rows = [row for row, point in enumerate(stored.points) if point.run_id == baseline.id]
    if not baseline_rows:
        return result, f"{baseline.algorithm} ended without a policy, so there is no verdict."
    result.baseline_policy_id = stored.ids[max(baseline_rows, key=lambda row: front.values[row] @ weights)]
    baseline_value, baseline_stderr = get_value_and_stderr(stored, result.baseline_policy_id)
    result.baseline_value = front.to_display_values(baseline_value)

    variance = weights**2 @ (stderr**2 + baseline_stderr**2)
    outcomes, deficit = classify_leads(stored, weights[None], weights[None] @ (value - baseline_value), variance)
    (result.outcome,) = outcomes
    comparison = f"the checked policy {result.outcome} it there{deficit}"
    bounds = Bounds.from_constraints(check.constraints, front)
    violations = bounds.describe_violations(front, value)
    baseline_violations = bounds.describe_violations(front, baseline_value)
    sentence = f"{baseline.algorithm} was trained for these weights"
    if baseline_violations and violations:
        sentence += f", and {comparison}. Both break the limits: it has {violations}, and the baseline's policy has"
        sentence += f" {baseline_violations}."
    elif baseline_violations:
        result.outcome = "baseline_infeasible"
        sentence += f", but its policy breaks the limits: it has {baseline_violations}. The checked policy meets them."
        sentence += f" By the weights alone, {comparison}."
    elif violations:
        result.outcome = "policy_infeasible"
        sentence += f", and its policy meets the limits. The checked policy breaks them: it has {violations}."
    else:
        sentence += f", and {comparison}." + " Both meet the limits." * bool(check.constraints)
    return result, f"{sentence} {describe_costs(baseline.cpu_seconds, run.cpu_seconds)}"
