"""Commands that list and show runs, select policies, and import and export files."""

from json import dumps
from pathlib import Path
from typing import Annotated, Literal

import typer

from paretoboard.cli.options import (
    DataDir,
    Decimal,
    InputFile,
    Json,
    Name,
    RunId,
    Tags,
    drop_none_values,
    load_config,
    open_database,
    parse_assignments,
    read_input_file,
    report_errors,
)
from paretoboard.cli.output import print_line
from paretoboard.cli.repeated_options import StrictCommand, join_names
from paretoboard.errors import InputError

app = typer.Typer()


Bounds = Annotated[list[str] | None, typer.Option(metavar="OBJECTIVE=VALUE", help="A limit.")]
UtilityWeights = Annotated[
    str | None, typer.Option("--weights", metavar="W,W,...", help="One for each objective.", show_default="equal")
]
UtilityKind = Annotated[
    str | None, typer.Option("--utility", help="linear, product, chebyshev, min and so on.", show_default="linear")
]
Formula = Annotated[str | None, typer.Option(help="A utility, such as 'sqrt(treasure) + time / 5'.")]
Normalised = Annotated[bool, typer.Option("--normalised", help="Scale each objective from its worst to its best.")]
Mixtures = Annotated[bool, typer.Option("--mixtures", help="Allow a mixture of policies.")]


@app.command(cls=StrictCommand)
def runs(
    search: Annotated[str, typer.Argument(help="Words in a run's name, environment, algorithm or tags.")] = "",
    status: Literal["queued", "running", "succeeded", "failed", "cancelled"] | None = None,
    tag: Tags = None,
    limit: Annotated[int, typer.Option(min=1, max=10**6)] = 30,
    data_dir: DataDir = None,
    json: Json = False,
) -> None:
    """List runs, newest first."""
    with report_errors():
        from paretoboard.cli.printing import print_runs
        from paretoboard.services.runs import list_runs

        page = list_runs(open_database(load_config(data_dir)), limit, q=search, tag=tag or [], status=status)
    if json:
        print_line(dumps(page.model_dump(mode="json")))
    else:
        print_runs(page.items, page.total)


@app.command(cls=StrictCommand)
def show(run_id: RunId, data_dir: DataDir = None, json: Json = False) -> None:
    """Print a run and its front."""
    with report_errors():
        from paretoboard.cli.printing import print_run
        from paretoboard.services.stored_front import StoredFront

        print_run(StoredFront(open_database(load_config(data_dir)), run_id), json)


def _build_preference(
    weights: str | None,
    kind: str | None,
    formula: str | None,
    normalised: bool,
    at_least: list[str] | None,
    at_most: list[str] | None,
    mixtures: bool,
) -> dict:
    utility = drop_none_values(
        kind=kind or ("formula" if formula else "linear"), weights=weights and weights.split(","), formula=formula
    )
    bounds_by_side = {"min": parse_assignments(at_least, "at-least"), "max": parse_assignments(at_most, "at-most")}
    constraints = [
        {"objective": name, side: bound} for side, bounds in bounds_by_side.items() for name, bound in bounds.items()
    ]
    return {"utility": utility | {"normalised": normalised}, "constraints": constraints, "mixtures": mixtures}


@app.command(cls=StrictCommand)
def select(
    run_id: RunId,
    weights: UtilityWeights = None,
    kind: UtilityKind = None,
    formula: Formula = None,
    reference: Annotated[
        str | None, typer.Option(metavar="V,V,...", help="The aim of a reference-point utility.")
    ] = None,
    order: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="The priorities of a lexicographic utility.")
    ] = None,
    normalised: Normalised = False,
    at_least: Bounds = None,
    at_most: Bounds = None,
    mixtures: Mixtures = False,
    report: Annotated[Path | None, typer.Option(help="Also write the decision to this HTML file.")] = None,
    data_dir: DataDir = None,
    json: Json = False,
) -> None:
    """Choose the best policy of a run for a preference."""
    with report_errors():
        from paretoboard.cli.printing import print_selection
        from paretoboard.services.selection import SelectRequest, select_from_front
        from paretoboard.services.stored_front import StoredFront

        stored = StoredFront(open_database(load_config(data_dir)), run_id)
        request = _build_preference(weights, kind, formula, normalised, at_least, at_most, mixtures)
        request["utility"] |= drop_none_values(
            reference=reference and reference.split(","), order=order and ",".join(order).split(",")
        )
        selection = select_from_front(stored, SelectRequest.validate_input(request))
        if report:
            from paretoboard.services.reports import ReportRequest, render_report

            report.write_text(render_report(stored, ReportRequest.validate_input(request)), encoding="utf-8")
    if json:
        print_line(selection.model_dump_json())
    else:
        print_selection(stored, selection)


@app.command(cls=StrictCommand)
def export(
    run_or_policy_id: Annotated[str, typer.Argument(metavar="ID", help="A run's, or for a policy file a policy's.")],
    file: Annotated[
        Path,
        typer.Argument(
            dir_okay=False,
            help="Of a policy: .safetensors or .onnx. Of a run: .csv, .json, .svg, .png or .paretoboard.",
        ),
    ],
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
    data_dir: DataDir = None,
    json: Json = False,
) -> None:
    """Write a policy, a front, its plot or a whole run to a file, by the file's extension."""
    with report_errors():
        from paretoboard.services.export_dispatch import export_by_extension

        if file.exists() and not force:
            raise InputError("file", f"{file} exists; --force replaces it")
        database = open_database(load_config(data_dir))
        byte_count = file.write_bytes(export_by_extension(database, run_or_policy_id, file.suffix.lower()))
    print_line(dumps({"file": str(file), "bytes": byte_count}) if json else f"Wrote {file}.")


@app.command("import", cls=StrictCommand)
def import_(
    file: InputFile,
    objectives: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="Columns, by name or from 1.", show_default="the numeric ones"),
    ] = None,
    minimize: Annotated[
        list[str] | None, typer.Option(metavar="A,B|all", help="Objectives of which less is better.")
    ] = None,
    header: Annotated[
        bool | None, typer.Option(help="Whether the first row holds names, if that cannot be seen.")
    ] = None,
    decimal: Decimal = None,
    skip_bad_rows: Annotated[
        bool, typer.Option("--skip-bad-rows", help="Leave out rows with a blank, NaN or infinity.")
    ] = False,
    gamma: Annotated[float | None, typer.Option(help="The discount of the values, if they are returns.")] = None,
    name: Name = None,
    data_dir: DataDir = None,
    json: Json = False,
) -> None:
    """Import a front from CSV, TSV, text, JSON or .npy; or open a run's .paretoboard archive."""
    with report_errors():
        from paretoboard.cli.printing import print_run
        from paretoboard.services.archives import restore_run
        from paretoboard.services.imports import ImportOptions, import_front
        from paretoboard.services.stored_front import StoredFront

        database = open_database(load_config(data_dir))
        options = drop_none_values(
            objectives=join_names(objectives),
            minimize=join_names(minimize),
            header=header,
            decimal=decimal,
            gamma=gamma,
            name=name,
            skip_bad_rows=skip_bad_rows or None,
        )
        if file.suffix.lower() != ".paretoboard":
            run_id = import_front(database.url, read_input_file(file), file.name, ImportOptions.validate_input(options))
        elif options:
            raise InputError(
                next(iter(options)), "an archive is opened as it is; this option applies only to a front's table"
            )
        else:
            run_id = restore_run(database.url, file.read_bytes())
        print_run(StoredFront(database, run_id), json)
