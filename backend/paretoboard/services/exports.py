"""Loads fronts and policies from the database, and exports them as files."""

from collections.abc import Iterator

import numpy as np
from sqlalchemy.orm import Session

from paretoboard.formats.front_writers import ObjectiveColumn, PointChunk, write_front_csv, write_front_json
from paretoboard.policies.mixture import Mixture
from paretoboard.policies.saved import dump_policy
from paretoboard.services.stored_front import StoredFront
from paretoboard.services.summaries import describe_objectives, describe_points, summarise_front
from paretoboard.storage.policies import (
    compute_mixture_stderr,
    get_components,
    get_unconfirmed_reason,
    load_checkpoint_data,
)
from paretoboard.storage.runs import get_run

CHUNK_ROW_COUNT = 5_000


def _split_rows(stored: StoredFront) -> list[np.ndarray]:
    """Returns row indices in chunks of `CHUNK_ROW_COUNT`. An import's rows keep the order of its file."""
    rows = stored.rows_as_stored if stored.run.imported else np.arange(len(stored.ids))
    return np.array_split(rows, range(CHUNK_ROW_COUNT, len(rows), CHUNK_ROW_COUNT))


def export_front_csv(stored: StoredFront) -> Iterator[bytes]:
    front = stored.front
    objectives = [
        ObjectiveColumn(objective.name, objective.unit, objective.direction)
        for objective in describe_objectives(stored.run)
    ]
    chunks = (
        PointChunk(stored.get_points(rows), {"pareto": front.pareto[rows].tolist(), "ccs": front.ccs[rows].tolist()})
        for rows in _split_rows(stored)
    )
    has_policies = any(not run.imported for run in stored.runs)
    yield from write_front_csv(
        objectives, stored.label_names, chunks, has_policies=has_policies, is_merged=stored.merged
    )


def export_front_json(stored: StoredFront) -> Iterator[bytes]:
    """Streams the response of `GET /front`, with no limit on the number of points."""
    point_chunks = (describe_points(stored, rows) for rows in _split_rows(stored))
    yield from write_front_json(summarise_front(stored, limit=1), point_chunks)


def export_policy_file(session: Session, policy_id: str) -> bytes:
    mixture = Mixture.parse(policy_id)
    rows = get_components(session, mixture)
    run = get_run(session, rows[0].run_id)
    metadata = {
        field: getattr(run, field) for field in ("environment", "environment_args", "objectives", "gamma", "measure")
    }
    components = [(load_checkpoint_data(session, row.checkpoint_id), row.conditioning) for row in rows]
    evaluation = {
        "value": (mixture.probabilities @ [row.value for row in rows]).tolist(),
        "stderr": compute_mixture_stderr(rows, mixture.probabilities),
        "exact": all(row.exact for row in rows),
        "unconfirmed_reason": get_unconfirmed_reason(rows),
    }
    return dump_policy(mixture, components, metadata | evaluation)


def export_policy_onnx(policy_file: bytes) -> bytes:
    from paretoboard.policies.onnx_graph import export_onnx  # imports torch, so only in a child process

    return export_onnx(policy_file)
