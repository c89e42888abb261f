"""Uploads and downloads for a server. Parsing runs in child processes, so that a large file never blocks it."""

from paretoboard.services import runs as run_service
from paretoboard.services.archives import dump_run, restore_run
from paretoboard.services.catalogue import Environment, describe_environment
from paretoboard.services.context import ServiceContext
from paretoboard.services.exports import export_policy_file, export_policy_onnx
from paretoboard.services.imports import ImportOptions, Preview, build_preview, import_front
from paretoboard.services.summaries import RunSummary
from paretoboard.services.uploads import UploadOptions, upload_tabular_mdp
from paretoboard.storage import runs, studies
from paretoboard.storage.database import Database
from paretoboard.storage.tabular_mdps import find_environment_spec

PARSE_TIMEOUT_SECONDS = 600
ONNX_TIMEOUT_SECONDS = 120


def import_front_file(
    context: ServiceContext, data: bytes, file_name: str | None, options: ImportOptions
) -> RunSummary:
    run_id = context.file_pool.call(PARSE_TIMEOUT_SECONDS, import_front, context.database.url, data, file_name, options)
    return run_service.get_run(context.database, run_id)


def preview_front_file(context: ServiceContext, data: bytes, options: ImportOptions) -> Preview:
    return context.file_pool.call(PARSE_TIMEOUT_SECONDS, build_preview, data, options)


def upload_environment(
    context: ServiceContext, data: bytes, file_name: str | None, options: UploadOptions
) -> Environment:
    environment_id = context.file_pool.call(
        PARSE_TIMEOUT_SECONDS, upload_tabular_mdp, context.database.url, data, file_name, options
    )
    with context.database.read() as session:
        return describe_environment(find_environment_spec(session, environment_id))


def restore_archive(context: ServiceContext, data: bytes) -> RunSummary:
    run_id = context.file_pool.call(PARSE_TIMEOUT_SECONDS, restore_run, context.database.url, data)
    return run_service.get_run(context.database, run_id)


def export_policy(database: Database, policy_id: str) -> bytes:
    with database.read() as session:
        return export_policy_file(session, policy_id)


def export_onnx_graph(context: ServiceContext, policy_id: str) -> bytes:
    """Uses `process_pool`, whose processes keep torch imported between calls."""
    policy_file = export_policy(context.database, policy_id)
    return context.process_pool.call(ONNX_TIMEOUT_SECONDS, export_policy_onnx, policy_file, subject="policy")


def export_archive(database: Database, run_id: str) -> tuple[bytes, str]:
    """Returns the archive and the run's name."""
    with database.read() as session:
        return dump_run(session, run_id), runs.get_run(session, run_id).name


def get_run_name(database: Database, run_id: str) -> str:
    with database.read() as session:
        return runs.get_run(session, run_id).name


def get_study_name(database: Database, study_id: str) -> str:
    with database.read() as session:
        return studies.get_study(session, study_id).name
