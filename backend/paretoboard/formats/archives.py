"""Packs, unpacks and validates `.paretoboard` run archives, which open on any installation."""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import safetensors.numpy

from paretoboard.algorithms.registry import find_algorithm
from paretoboard.environments.tabular_mdp import TabularMDP
from paretoboard.errors import InputError, describe_error
from paretoboard.formats.archive_manifest import FORMAT_VERSION, ArchiveManifest
from paretoboard.policies.agent import EpisodeActor
from paretoboard.policies.checkpoints import check_format, load_agent
from paretoboard.serialization import pack_arrays, to_byte_array, unpack_arrays

MAX_ABSOLUTE_VALUE = 1e100

# Blob names are part of the file format.
TABULAR_MDP_BLOB = "problem"
IMPORTED_POINTS_BLOB = "imported"
CHECKPOINT_BLOB = "checkpoint {id}"
RETURNS_BLOB = "returns {id}"
FRONT_SNAPSHOT_BLOB = "milestone {revision}"


class UnpackedArchive(NamedTuple):
    manifest: ArchiveManifest
    blobs: dict[str, bytes]  # by blob name
    point_count: int  # policies, or imported rows
    conditioned_checkpoint_ids: set[str]  # the checkpoints whose agents take weights


def pack_archive(manifest: ArchiveManifest, blobs: dict[str, bytes]) -> bytes:
    return pack_arrays(manifest.model_dump(mode="json"), {name: to_byte_array(data) for name, data in blobs.items()})


def unpack_archive(data: bytes, decode_imported_values: Callable[[bytes], np.ndarray]) -> UnpackedArchive:
    """Decodes every blob once, and raises `InputError` if any is corrupt or inconsistent with the manifest.

    `decode_imported_values` decodes `IMPORTED_POINTS_BLOB`, whose encoding `storage` defines, to (rows, objectives).
    """
    header, arrays = unpack_arrays(data)
    if header.get("kind") != "run":
        raise InputError("file", "it is not the archive of a run; expected a .paretoboard file")
    check_format(header, FORMAT_VERSION, "an archive")
    manifest = ArchiveManifest.validate_input(header, "file")
    blobs = {name: array.tobytes() for name, array in arrays.items()}
    try:
        with warnings.catch_warnings(action="ignore"):
            _validate_manifest(manifest)
            _validate_front_snapshots(manifest, blobs)
            if manifest.run.origin:
                values = decode_imported_values(blobs[IMPORTED_POINTS_BLOB])
                _validate_values(values, manifest, "the imported values")
                _require(not manifest.policies, f"an import has {len(manifest.policies)} policies; expected none")
                return UnpackedArchive(manifest, blobs, len(values), set())
            _validate_training_setup(manifest, blobs)
            return UnpackedArchive(manifest, blobs, len(manifest.policies), _validate_policies(manifest, blobs))
    except Exception as error:  # a corrupt blob can raise any exception type
        raise InputError("file", f"the archive is damaged: {describe_error(error)[:300]}") from None


def _require(condition: object, cause: str) -> None:
    if not condition:
        raise InputError("file", cause)


def _validate_values(values: np.ndarray, manifest: ArchiveManifest, description: str) -> None:
    objective_count = len(manifest.run.objectives)
    _require(
        values.shape[1:] == (objective_count,) and len(values),
        f"{description} do not fit the objectives: expected shape (n >= 1, {objective_count}), but got {values.shape}",
    )
    _require(
        (np.abs(values) <= MAX_ABSOLUTE_VALUE).all(),
        f"{description} include NaN or a magnitude above {MAX_ABSOLUTE_VALUE:g}",
    )


def _validate_manifest(manifest: ArchiveManifest) -> None:
    run = manifest.run
    _require(
        len(run.reference_point) in (0, len(run.objectives)),
        f"the reference point does not fit the objectives: expected {len(run.objectives)} values, "
        f"but got {len(run.reference_point)}",
    )
    keys = [
        run.id,
        *(checkpoint.id for checkpoint in manifest.checkpoints),
        *(policy.id for policy in manifest.policies),
        *(snapshot.revision for snapshot in manifest.milestones),
    ]
    _require(len(set(keys)) == len(keys), "an id is used twice")


def _validate_front_snapshots(manifest: ArchiveManifest, blobs: dict[str, bytes]) -> None:
    for snapshot in manifest.milestones:
        values = safetensors.numpy.load(blobs[FRONT_SNAPSHOT_BLOB.format(revision=snapshot.revision)])["values"]
        _validate_values(values, manifest, f"revision {snapshot.revision}'s values")


def _validate_training_setup(manifest: ArchiveManifest, blobs: dict[str, bytes]) -> None:
    run = manifest.run
    find_algorithm(run.algorithm)
    find_algorithm(run.requested_algorithm).parse_settings(run.settings)
    _require(not run.minimised, "a trained run minimises an objective; expected run.minimised to be empty")
    if manifest.problem:
        mdp = TabularMDP(blobs[TABULAR_MDP_BLOB])
        mdp.make_env().reset()
        _require(mdp.id == run.environment, f"its table is not that of the run: {mdp.id} differs from run.environment")


def _validate_policies(manifest: ArchiveManifest, blobs: dict[str, bytes]) -> set[str]:
    """Computes one action with each policy. Returns the ids of the checkpoints whose agents take weights."""
    agents = {record.id: load_agent(blobs[CHECKPOINT_BLOB.format(id=record.id)]) for record in manifest.checkpoints}
    for policy in manifest.policies:
        agent = agents[policy.checkpoint_id]
        optional_vectors = filter(None, (policy.stderr, policy.undiscounted_value, policy.undiscounted_stderr))
        _validate_values(np.array([policy.value, *optional_vectors]), manifest, f"policy {policy.id}'s values")
        returns = safetensors.numpy.load(blobs[RETURNS_BLOB.format(id=policy.id)])["discounted"]
        _validate_values(returns, manifest, f"policy {policy.id}'s returns")
        observation = np.clip(0, agent.observations.low, agent.observations.high)
        EpisodeActor(agent).select_action(observation, np.array(policy.conditioning))
    return {checkpoint_id for checkpoint_id, agent in agents.items() if agent.takes_weights}
