"""Collects what a decision report shows."""

import base64
from importlib.metadata import version

import numpy as np
from pydantic import Field

from paretoboard.analysis.explanation import describe_trade_offs, find_neighbours
from paretoboard.analysis.selection import Preference
from paretoboard.analysis.utilities import Weighted
from paretoboard.formats.report import load_report_template
from paretoboard.services.plots import draw_front
from paretoboard.services.reliability import describe_evaluation
from paretoboard.services.selection import SelectRequest, select_from_front
from paretoboard.services.stored_front import StoredFront
from paretoboard.services.summaries import describe_objectives
from paretoboard.storage.models import get_utc_now
from paretoboard.storage.policies import compute_mixture_stderr, get_unconfirmed_reason
from paretoboard.validation import Id

MAX_ALTERNATIVES = 6


class ReportRequest(Preference):
    policy_id: Id | None = None
    """The chosen policy. By default, the one that the preference selects."""
    note: str = Field("", max_length=10_000)


def render_report(stored: StoredFront, request: ReportRequest, title: str | None = None) -> str:
    """`title` is the current name of the run or study. It defaults to the cached run's name."""
    title = title or stored.run.name
    front = stored.require_front()
    best = select_from_front(stored, SelectRequest(**request.model_dump(exclude={"policy_id", "note"}), nearest=True))
    policy_id = request.policy_id or best.policy_id
    rows, probabilities = stored.resolve_mixture(policy_id)
    value = probabilities @ front.values[rows]
    components = [stored.points[row] for row in rows]
    neighbours = find_neighbours(front, value)
    utility = request.utility
    return load_report_template().render(
        describe_evaluation=describe_evaluation,
        title=title,
        run=next(run for run in stored.runs if run.id == components[0].run_id),
        merged=len(stored.runs),
        objectives=describe_objectives(stored.run),
        note=request.note,
        policy_id=policy_id,
        value=front.to_display_values(value),
        errors=compute_mixture_stderr(components, probabilities),
        unconfirmed_reason=get_unconfirmed_reason(components),
        worst=front.to_display_values(front.nadir),
        best=front.to_display_values(front.ideal),
        parts=list(zip(probabilities, components, strict=True)),
        dominated=len(rows) == 1 and not front.pareto[rows[0]],
        overruled=None if np.allclose(best.value, front.to_display_values(value), rtol=1e-6, atol=0) else best.value,
        unmet=best.unmet,
        sentence=describe_trade_offs(front, value, neighbours),
        alternatives=[stored.points[neighbour.row] for neighbour in neighbours[:MAX_ALTERNATIVES]],
        request=request,
        weights=utility.get_weights(front) if isinstance(utility, Weighted) else None,
        details=utility.model_dump(exclude={"kind", "weights", "normalised"}, exclude_defaults=True),
        limits=[
            (front.names[front.get_objective_index(constraint.objective, "constraints")], constraint)
            for constraint in request.constraints
        ],
        counts=(len(stored.ids), int(front.pareto.sum())),
        image=base64.b64encode(draw_front(stored, title, "svg", policy_id=policy_id)).decode(),
        date=get_utc_now().date(),
        version=version("paretoboard"),
    )
