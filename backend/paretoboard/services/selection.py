"""Selects the stored policy or mixture that is best for a preference."""

import numpy as np

from paretoboard.analysis.selection import Preference, select_policy
from paretoboard.analysis.utilities import Formula, Linear
from paretoboard.analysis.weights import to_simplex
from paretoboard.errors import InputError
from paretoboard.policies.mixture import Mixture
from paretoboard.services.stored_front import StoredFront
from paretoboard.storage.policies import compute_mixture_stderr, get_unconfirmed_reason
from paretoboard.validation import Output


class Component(Output):
    policy_id: str
    probability: float


class SelectRequest(Preference):
    nearest: bool = False
    """If no policy meets the constraints, return the nearest one instead of an error."""


class Selection(Output):
    policy_id: str
    run_id: str
    """The run that gave the policy, or the first policy of a mixture."""
    value: list[float]
    stderr: list[float] | None
    """For a mixture, an upper bound."""
    confirmed: bool
    """Whether the value can be relied on; for a mixture, that of each of its policies."""
    unconfirmed_reason: str | None
    utility: float | None
    """Null where a formula is undefined."""
    mixture: list[Component] | None = None
    origin: list[float] | None = None
    """The point that this utility measures from."""
    raw_weights: list[float] | None = None
    """A linear utility's weights in the objectives' own units."""
    unmet: str | None = None
    """With `nearest`: which constraint binds."""
    warning: str | None = None
    labels: dict[str, str] = {}
    """An imported row's other cells."""


def to_finite_or_none(number: float) -> float | None:
    return float(number) if np.isfinite(number) else None


def select_from_front(stored: StoredFront, request: SelectRequest) -> Selection:
    front = stored.require_front()
    utility = request.utility
    choice = select_policy(front, request, stored.load_episode_returns)
    mixture = Mixture.from_probabilities(stored.get_ids(choice.rows), choice.probabilities)
    if choice.unmet and not request.nearest:
        raise InputError(
            "constraints", f"{choice.unmet}. The nearest is {mixture.id}, at {front.to_display_values(choice.value)}"
        )
    components = stored.get_points(choice.rows)
    reason = get_unconfirmed_reason(components)
    selection = Selection(
        policy_id=mixture.id,
        run_id=components[0].run_id,
        value=front.to_display_values(choice.value),
        stderr=compute_mixture_stderr(components, choice.probabilities),
        confirmed=reason is None,
        unconfirmed_reason=reason,
        utility=to_finite_or_none(choice.utility),
        unmet=choice.unmet,
    )
    if len(choice.rows) == 1:
        selection.labels = components[0].labels
    else:
        pairs = zip(mixture.policy_ids, mixture.probabilities.tolist(), strict=True)
        selection.mixture = [
            Component(policy_id=policy_id, probability=probability) for policy_id, probability in pairs
        ]
    if (origin := utility.get_anchor(front)) is not None:
        selection.origin = front.to_display_values(origin)
    if isinstance(utility, Linear):
        selection.raw_weights = to_simplex(utility.get_weights(front) / utility.get_offset_and_scale(front)[1]).tolist()
    if isinstance(utility, Formula) and (decreasing_objectives := utility.find_decreasing_objectives(front)):
        selection.warning = (
            f"This formula is not monotonic: it can fall as {' or '.join(decreasing_objectives)} improves."
        )
    return selection
