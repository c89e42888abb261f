"""Exports a run's database rows as an archive, and restores an archive as rows."""

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session, undefer

from paretoboard.environments.tabular_mdp import TabularMDP
from paretoboard.errors import ConflictError, InputError
from paretoboard.formats.archive_manifest import ArchiveManifest
from paretoboard.formats.archives import (
    CHECKPOINT_BLOB,
    FRONT_SNAPSHOT_BLOB,
    IMPORTED_POINTS_BLOB,
    RETURNS_BLOB,
    TABULAR_MDP_BLOB,
    UnpackedArchive,
    pack_archive,
    unpack_archive,
)
from paretoboard.storage.database import get_shared_database
from paretoboard.storage.imported import ImportedPoints
from paretoboard.storage.models import (
    ACTIVE_STATUSES,
    CheckpointRow,
    FrontSnapshotRow,
    ImportedRows,
    PolicyRow,
    Run,
    TabularMDPRow,
)
from paretoboard.storage.runs import get_run, list_front_snapshots
from paretoboard.storage.tabular_mdps import add_tabular_mdp
from paretoboard.training.archive import generate_id


def dump_run(session: Session, run_id: str) -> bytes:
    run = get_run(session, run_id)
    if run.status in ACTIVE_STATUSES:
        raise ConflictError("run_id", f"the run is still training (status {run.status}); wait for it, or stop it")
    checkpoints = session.scalars(select(CheckpointRow).where(CheckpointRow.run_id == run_id)).all()
    policies = session.scalars(
        select(PolicyRow).where(PolicyRow.run_id == run_id).options(undefer(PolicyRow.returns))
    ).all()
    snapshots = list_front_snapshots(session, run_id)
    tabular_mdp = session.get(TabularMDPRow, run.environment)
    manifest = ArchiveManifest.model_validate(
        {"run": run, "checkpoints": checkpoints, "policies": policies, "milestones": snapshots, "problem": tabular_mdp}
    )
    blobs = {CHECKPOINT_BLOB.format(id=row.id): row.data for row in checkpoints}
    blobs |= {RETURNS_BLOB.format(id=row.id): row.returns for row in policies}
    blobs |= {FRONT_SNAPSHOT_BLOB.format(revision=row.revision): row.front for row in snapshots}
    if tabular_mdp:
        blobs[TABULAR_MDP_BLOB] = tabular_mdp.data
    if imported_rows := session.get(ImportedRows, run_id):
        blobs[IMPORTED_POINTS_BLOB] = imported_rows.data
    return pack_archive(manifest, blobs)


def restore_run(database_url: str, data: bytes) -> str:
    """Stores the archive in `data`, and returns the run's id."""
    archive = unpack_archive(data, _decode_imported_values)
    with get_shared_database(database_url).write() as session:
        return _add_rows(session, archive, _assign_ids(session, archive.manifest)).id


def _decode_imported_values(data: bytes) -> np.ndarray:
    points = ImportedPoints(data)
    if not all(isinstance(name, str) for name in points.get_labels(0)):
        raise InputError("file", "expected the names of the imported label columns to be strings")
    return points.values


def _assign_ids(session: Session, manifest: ArchiveManifest) -> dict[str, str]:
    """Maps archived ids to stored ids. They are equal, so that links keep working, unless any id is in use."""
    ids_by_table = [
        (Run, [manifest.run.id]),
        (CheckpointRow, [checkpoint.id for checkpoint in manifest.checkpoints]),
        (PolicyRow, [policy.id for policy in manifest.policies]),
    ]
    has_collision = any(session.get(table, row_id) for table, row_ids in ids_by_table for row_id in row_ids)
    return {row_id: generate_id() if has_collision else row_id for _, row_ids in ids_by_table for row_id in row_ids}


def _add_rows(session: Session, archive: UnpackedArchive, stored_ids: dict[str, str]) -> Run:
    """Flushes each table before the rows whose foreign keys refer to it."""
    manifest, blobs = archive.manifest, archive.blobs
    record = manifest.run
    if manifest.problem and not session.get(TabularMDPRow, record.environment):
        add_tabular_mdp(session, TabularMDP(blobs[TABULAR_MDP_BLOB]), manifest.problem.title, manifest.problem.gamma)
    run_keys = {
        field: stored_ids.get(getattr(record, field)) for field in ("id", "latest_checkpoint_id", "best_checkpoint_id")
    }
    run = Run(**record.model_dump(exclude={"tags"}) | run_keys, policy_count=archive.point_count)
    run.set_tags(record.tags)
    session.add(run)
    session.flush()
    for checkpoint in manifest.checkpoints:
        session.add(
            CheckpointRow(
                id=stored_ids[checkpoint.id],
                run_id=run.id,
                steps=checkpoint.steps,
                takes_weights=checkpoint.id in archive.conditioned_checkpoint_ids,
                data=blobs[CHECKPOINT_BLOB.format(id=checkpoint.id)],
            )
        )
    session.flush()
    for policy in manifest.policies:
        policy_keys = {"id": stored_ids[policy.id], "checkpoint_id": stored_ids[policy.checkpoint_id]}
        returns = blobs[RETURNS_BLOB.format(id=policy.id)]
        session.add(PolicyRow(**policy.model_dump() | policy_keys, run_id=run.id, returns=returns))
    for snapshot in manifest.milestones:
        front = blobs[FRONT_SNAPSHOT_BLOB.format(revision=snapshot.revision)]
        session.add(FrontSnapshotRow(**snapshot.model_dump(), run_id=run.id, front=front))
    if record.origin:
        session.add(ImportedRows(run_id=run.id, data=blobs[IMPORTED_POINTS_BLOB]))
    return run
