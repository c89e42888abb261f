"""Selects an export by file extension."""

from paretoboard.errors import InputError
from paretoboard.services.archives import dump_run
from paretoboard.services.exports import export_front_csv, export_front_json, export_policy_file, export_policy_onnx
from paretoboard.services.plots import draw_front
from paretoboard.services.stored_front import StoredFront
from paretoboard.storage.database import Database


def export_by_extension(database: Database, run_or_policy_id: str, extension: str) -> bytes:
    """`run_or_policy_id` names a policy or a run, depending on `extension`."""
    with database.read() as session:
        match extension:
            case ".safetensors":
                return export_policy_file(session, run_or_policy_id)
            case ".onnx":
                return export_policy_onnx(export_policy_file(session, run_or_policy_id))
            case ".paretoboard":
                return dump_run(session, run_or_policy_id)
            case ".csv":
                return b"".join(export_front_csv(StoredFront(database, run_or_policy_id)))
            case ".json":
                return b"".join(export_front_json(StoredFront(database, run_or_policy_id)))
            case ".svg" | ".png":
                stored = StoredFront(database, run_or_policy_id)
                return draw_front(stored, stored.run.name, "svg" if extension == ".svg" else "png")
    expected_extensions = ".safetensors, .onnx, .csv, .json, .svg, .png or .paretoboard"
    raise InputError("file", f"its name must end in {expected_extensions}, but the extension is {extension[:40]!r}")
