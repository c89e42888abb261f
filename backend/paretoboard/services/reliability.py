"""Describes how stored values were evaluated, for the CLI, plots and reports."""

from collections import Counter
from collections.abc import Sequence

from paretoboard.formats.front_writers import StoredPoint
from paretoboard.services.stored_front import StoredFront
from paretoboard.storage.models import Run

MAX_LISTED_REASONS = 3


def describe_evaluation(point: StoredPoint) -> str:
    """Returns the source of `point.value`. A standard error of zero does not make a sampled value exact."""
    if not point.runnable:
        return "imported"
    if point.exact:
        return "exact"
    episodes = f"{point.episodes:,} episode{'s' * (point.episodes != 1)}"
    has_zero_variance = point.episodes > 1 and point.stderr is not None and not any(point.stderr)
    return f"no variation in {episodes}" if has_zero_variance else episodes


def describe_unconfirmed(stored: StoredFront, runs: Sequence[Run] | None = None) -> list[str]:
    """Returns a sentence for each of the most frequent `unconfirmed_reason` values in `runs` (by default, all)."""
    run_ids = {run.id for run in (stored.runs if runs is None else runs)}
    reasons = [policy.unconfirmed_reason for policy in stored.policies if policy.run_id in run_ids]
    counts = Counter(filter(None, reasons))
    listed = counts.most_common(MAX_LISTED_REASONS)
    if other_count := counts.total() - sum(count for _, count in listed):
        listed.append(("other reasons", other_count))
    return [f"Unconfirmed, {count:,} of {len(reasons):,} policies: {reason}." for reason, count in listed]
