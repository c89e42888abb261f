"""Time and memory of importing a front, and of solving an uploaded table, as they grow."""

import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.harness import print_table, run_cached, write_result
from paretoboard.algorithms.common.config import TrainingConfig
from paretoboard.analysis.utilities import Linear
from paretoboard.cli.options import open_database
from paretoboard.config import Config
from paretoboard.services.exports import export_front_csv
from paretoboard.services.imports import ImportOptions, import_front
from paretoboard.services.selection import SelectRequest, select_from_front
from paretoboard.services.stored_front import StoredFront
from paretoboard.services.summaries import summarise_front
from paretoboard.services.uploads import UploadOptions, upload_tabular_mdp
from paretoboard.storage.tabular_mdps import find_environment_spec
from paretoboard.training.trainer import Trainer


def get_peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def time_cpu(call) -> tuple[float, object]:
    start_time = time.process_time()
    result = call()
    return time.process_time() - start_time, result


def write_front(file: Path, rows: int, objectives: int) -> None:
    """Normal values with a seed and a name, written a piece at a time so that only importing takes memory."""
    rng = np.random.default_rng(0)
    with file.open("w") as text:
        text.write(",".join(["seed", "design", *(f"f{k}" for k in range(objectives))]) + "\n")
        for first in range(0, rows, 1_000):
            block = np.column_stack([np.arange(first, first + 1_000)] * 2 + [rng.normal(size=(1_000, objectives))])
            np.savetxt(text, block, fmt=["%d", "design %d"] + ["%.8f"] * objectives, delimiter=",")


def measure_front_import(directory: Path, rows: int, objectives: int) -> list:
    database = open_database(Config(data_dir=directory))
    write_front(file := directory / "front.csv", rows, objectives)
    before = get_peak_megabytes()
    import_seconds, run_id = time_cpu(lambda: import_front(database.url, file.read_bytes(), file.name, ImportOptions()))
    memory = get_peak_megabytes() - before
    load_seconds, stored = time_cpu(lambda: StoredFront(database, run_id))
    summary_seconds, _ = time_cpu(lambda: summarise_front(stored, 50_000).model_dump_json())
    request = SelectRequest(utility=Linear(kind="linear", normalised=True))
    select_seconds, _ = time_cpu(lambda: select_from_front(stored, request))
    export_seconds, _ = time_cpu(lambda: sum(map(len, export_front_csv(stored))))
    return [
        file.stat().st_size / 1e6,
        import_seconds,
        memory,
        load_seconds + summary_seconds,
        1000 * select_seconds,
        export_seconds,
    ]


def write_transitions(file: Path, states: int, objectives: int, seed: int = 0) -> None:
    """Four actions in each state, and five random outcomes of each."""
    rng, count = np.random.default_rng(seed), states * 20
    state_indices, action, _ = np.unravel_index(np.arange(count), (states, 4, 5))
    columns = [
        state_indices,
        action,
        rng.integers(states, size=count),
        np.full(count, 0.2),
        rng.normal(size=(count, objectives)),
    ]
    header = ",".join(["state", "action", "next state", "probability", *(f"r{k}" for k in range(objectives))])
    np.savetxt(file, np.column_stack(columns), "%g", ",", header=header, comments="")


def measure_table_solving(directory: Path, states: int, objectives: int) -> list:
    database = open_database(Config(data_dir=directory))
    write_transitions(file := directory / "table.csv", states, objectives)
    import_seconds, created_id = time_cpu(
        lambda: upload_tabular_mdp(database.url, file.read_bytes(), file.name, UploadOptions(gamma=0.9))
    )
    with database.read() as session:
        trainer = Trainer(TrainingConfig(find_environment_spec(session, created_id).make_task({}), max_seconds=60))
    points = len(trainer.run().front)
    return [
        import_seconds,
        trainer.cpu_seconds,
        points,
        "no" if "left" in trainer.context.choice.reason else "yes",
        round(get_peak_megabytes()),
    ]


def print_report() -> None:
    sizes = [(10_000, 4), (100_000, 4), (1_000_000, 4), (100_000, 16), (1_000_000, 16)]
    rows = [[f"{n:,}", k, *run_cached(f"ours/importing.{n}.{k}", "importing", "front", n, k)] for n, k in sizes]
    print_table(
        ["Rows", "Objectives", "File, MB", "Import, s", "Memory, MB", "First view, s", "Select, ms", "CSV, s"], rows
    )
    rows = [
        [f"{20 * n:,}", k, *run_cached(f"ours/solving.{n}.{k}", "importing", "problem", n, k)]
        for n, k in [(50, 2), (500, 2), (5_000, 2), (5_000, 3)]
    ]
    print_table(["Transitions", "Objectives", "Upload, s", "Solving, s", "Policies", "Complete", "Peak MB"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        write_result(
            {"front": measure_front_import, "problem": measure_table_solving}[sys.argv[1]](
                Path(temporary_directory), *map(int, sys.argv[2:4])
            )
        )
