"""Fronts from other tools, as finished runs whose points cannot be run."""

import numpy as np
from pydantic import Field

from paretoboard.errors import InputError
from paretoboard.formats.run_fields import Name
from paretoboard.formats.tables.fronts import FrontOptions, build_front, detect_layout
from paretoboard.formats.tables.reading import read_table
from paretoboard.formats.tables.table import TEXT_DTYPE
from paretoboard.storage.database import get_shared_database
from paretoboard.storage.imported import ImportedPoints
from paretoboard.storage.models import ImportedRows, Run, Status, get_utc_now
from paretoboard.training.archive import generate_id
from paretoboard.validation import Output

IMPORTED = "imported"  # the value of an imported run's `environment` and `algorithm`
PREVIEW_ROWS = 6


class ImportOptions(FrontOptions):
    name: Name | None = None
    gamma: float | None = Field(None, gt=0, le=1)
    """The discount of the values, if they are returns. It is then comparable only with runs of the same gamma."""


class Column(Output):
    name: str
    numeric: bool
    objective: bool
    minimize: bool
    cells: list[str]
    """The cells of the first rows."""


class Preview(Output):
    columns: list[Column]
    rows: int
    notes: list[str]
    problem: str | None
    """The error that an import with these options would raise, if any."""
    problem_field: str | None


def derive_title(file_name: str | None) -> str:
    base_name = (file_name or "").replace("\\", "/").rpartition("/")[2]
    return "".join(filter(str.isprintable, base_name))[:200].strip() or "Upload"


def build_preview(data: bytes, options: FrontOptions) -> Preview:
    table = read_table(data, options.header)
    layout = detect_layout(table, options)
    notes = table.notes
    import_error = None
    try:
        notes = build_front(table, options).notes
    except InputError as error:
        import_error = error
    columns = [
        Column(
            name=name,
            numeric=layout.numeric[index],
            objective=index in layout.objectives,
            minimize=index in layout.minimised,
            cells=[cell[:100] for cell in table.columns[index][:PREVIEW_ROWS].astype(TEXT_DTYPE).tolist()],
        )
        for index, name in enumerate(layout.names)
    ]
    return Preview(
        columns=columns,
        rows=len(table.row_numbers),
        notes=notes,
        problem=import_error and import_error.cause,
        problem_field=import_error and import_error.field,
    )


def import_front(database_url: str, data: bytes, file_name: str | None, options: ImportOptions) -> str:
    """Stores the front in `data` as a finished run, and returns the run's id."""
    table = read_table(data, options.header)
    front = build_front(table, options)
    metadata = table.metadata
    del table  # frees the cells before the points are serialised
    gamma = options.gamma or ImportOptions.validate_input({"gamma": metadata.get("gamma")}, "file").gamma
    low, high = front.values.min(axis=0), front.values.max(axis=0)
    worst = np.where([name in front.minimised for name in front.names], -high, low)
    run = Run(
        id=generate_id(),
        name=options.name or derive_title(file_name),
        environment=IMPORTED,
        environment_args={},
        objectives=front.names,
        units=front.units,
        minimised=front.minimised,
        origin={
            "file": derive_title(file_name),
            "gamma": gamma,
            "notes": front.notes,
            "unfinished_trials": front.unfinished,
            "skipped_rows": front.skipped[:1000],
        },
        reference_point=(worst - 0.1 * np.where(high > low, high - low, 1)).tolist(),
        gamma=gamma or 1.0,
        average=metadata.get("average", False),
        seed=0,
        requested_algorithm=IMPORTED,
        algorithm=IMPORTED,
        settings={},
        status=Status.SUCCEEDED,
        progress=1.0,
        finished_at=get_utc_now(),
        revision=1,
        policy_count=len(front.values),
    )
    rows = ImportedRows(run_id=run.id, data=ImportedPoints.serialize(front.values, front.labels))
    with get_shared_database(database_url).write() as session:
        session.add(run)
        session.flush()
        session.add(rows)
    return run.id
