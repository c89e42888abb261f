"""The rows of an imported front."""

import re

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from paretoboard.serialization import pack_arrays, to_byte_array, unpack_arrays
from paretoboard.storage.models import ImportedRows


def make_point_id(run_id: str, row: int) -> str:
    """It looks like a policy's id, so that mixtures and links accept it, but is longer."""
    return f"{run_id}{row:06x}"


def parse_point_id(text: str) -> tuple[str, int] | None:
    match = re.fullmatch(r"([0-9a-f]{12})([0-9a-f]{6})", text)
    return (match[1], int(match[2], 16)) if match else None


class ImportedPoints:
    """`values` are in their own sign. Each label column is one UTF-8 buffer, with the end offset of each cell."""

    def __init__(self, data: bytes) -> None:
        header, arrays = unpack_arrays(data)
        self.label_names: list[str] = header["labels"]
        self.values = arrays["values"]
        self._columns = [
            (name, arrays[f"text{index}"].tobytes(), arrays[f"ends{index}"].item)
            for index, name in enumerate(self.label_names)
        ]

    @staticmethod
    def serialize(values: np.ndarray, labels: dict[str, np.ndarray]) -> bytes:
        arrays = {"values": values}
        for index, column in enumerate(labels.values()):
            cells = [cell.encode() for cell in column.tolist()]
            arrays[f"text{index}"] = to_byte_array(b"".join(cells))
            arrays[f"ends{index}"] = np.cumsum([0, *map(len, cells)], dtype=np.uint32)
        return pack_arrays({"labels": list(labels)}, arrays)

    def get_labels(self, row: int) -> dict[str, str]:
        return {
            name: text[offset(row) : offset(row + 1)].decode(errors="replace") for name, text, offset in self._columns
        }


def load_imported_points(session: Session, run_ids: list[str]) -> dict[str, ImportedPoints]:
    rows = session.execute(select(ImportedRows.run_id, ImportedRows.data).where(ImportedRows.run_id.in_(run_ids)))
    return {run_id: ImportedPoints(data) for run_id, data in rows}
