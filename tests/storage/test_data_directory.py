"""The files of an SQLite installation: where they are, the space that they take, and their backups."""

import gzip
import json
import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

import pytest
from sqlalchemy import make_url, update
from sqlalchemy.exc import OperationalError

from paretoboard.config import Config
from paretoboard.storage.backups import create_backup
from paretoboard.storage.database import Database
from paretoboard.storage.deletion import delete_runs
from paretoboard.storage.models import Run, TrainingStateRow
from tests.live import LiveServer
from tests.stored import invoke_command, restore_network_run

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
RELEASED_DATABASE = gzip.decompress((ROOT / "tests/frozen/released-0.2.0/paretoboard.db.gz").read_bytes())
RUN_BYTES = 24 * 2**20  # three times the reserve


def open_database(data_directory):
    database = Database(Config(data_dir=data_directory, database_url=None).store_url)
    database.migrate()
    return database


def add_large_run(database):
    run_id, _ = restore_network_run(database)
    with database.write() as session:
        session.merge(TrainingStateRow(run_id=run_id, data=os.urandom(RUN_BYTES)))
    with database.engine.connect() as connection:
        connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
    return run_id


def get_directory_size(directory):
    return sum(path.stat().st_size for path in directory.iterdir())


@pytest.mark.parametrize("initial_content", [b"", RELEASED_DATABASE], ids=["new", "released"])
def test_deleting_a_run_returns_its_space_to_the_file_system(tmp_path, initial_content):
    (tmp_path / "paretoboard.db").write_bytes(initial_content)
    database = open_database(tmp_path)
    run_id = add_large_run(database)
    size_before = get_directory_size(tmp_path)
    with database.write() as session:
        delete_runs(session, [run_id])
    assert size_before - get_directory_size(tmp_path) > 0.95 * RUN_BYTES
    with database.engine.connect() as connection:
        assert connection.exec_driver_sql("PRAGMA integrity_check").scalar() == "ok"


def delete_on_full_disk(mount_point):
    """Runs in a process that has a small file system at `mount_point`."""
    database = open_database(mount_point)
    deleted_id, kept_id = add_large_run(database), add_large_run(database)
    with suppress(OSError), (mount_point / "filler").open("wb", buffering=0) as filler:
        while True:
            filler.write(bytes(2**16))
    rename = update(Run).where(Run.id == kept_id).values(name="renamed")
    with pytest.raises(OperationalError, match="full"), database.write() as session:
        session.execute(rename)
    with database.write() as session:
        delete_runs(session, [deleted_id])
    with database.write() as session:
        assert session.execute(rename).rowcount == 1
    (mount_point / "another file").write_bytes(bytes(RUN_BYTES * 9 // 10))
    assert (mount_point / "paretoboard.db.reserve").exists()


def test_a_full_disk_does_not_block_deleting(tmp_path):
    mount = 'mount -t tmpfs -o size=100m tmpfs "$0" && exec "$@"'
    in_namespace = ["env", "unshare", "--user", "--map-root-user", "--mount", "sh", "-c", mount, tmp_path]
    if subprocess.run([*in_namespace, "true"], capture_output=True).returncode:
        pytest.skip("needs user namespaces, to mount a small file system")
    script = f"from {__name__} import *; delete_on_full_disk(Path(sys.argv[1]))"
    subprocess.run([*in_namespace, sys.executable, "-c", script, tmp_path], cwd=ROOT, check=True)


def test_a_data_directory_may_have_url_syntax_in_its_name(tmp_path):
    data_directory = tmp_path / "a%20b?c=d#e"
    data_directory.mkdir()
    with LiveServer(data_directory) as live:
        assert live.train_run("two-arms-v0")["policy_count"] == 2
    assert list(tmp_path.iterdir()) == [data_directory]
    assert {"paretoboard.db", "queue.db"} <= {path.name for path in data_directory.iterdir()}
    assert "Wrote" in invoke_command(data_directory, "backup", tmp_path / "copy%20?.db")


@pytest.mark.parametrize(("name", "misplaced"), [("a%20b", "a b/paretoboard.db"), ("a?b", "a")])
def test_a_database_that_the_release_put_elsewhere_is_copied_once(tmp_path, caplog, name, misplaced):
    misplaced_path = tmp_path / misplaced
    misplaced_path.parent.mkdir(exist_ok=True)
    misplaced_path.write_bytes(RELEASED_DATABASE)
    restore_network_run(open_database(tmp_path / name))
    assert json.loads(invoke_command(tmp_path / name, "runs", "--json"))["total"] == 20 + 1
    assert caplog.text.count(repr(str(misplaced_path))) == 1
    assert misplaced_path.read_bytes() == RELEASED_DATABASE


def test_another_programs_file_is_not_taken_for_a_misplaced_database(tmp_path):
    (tmp_path / "notes").write_text("some text, and no database" * 10)
    assert json.loads(invoke_command(tmp_path / "notes?", "runs", "--json"))["total"] == 0


PAUSED_BACKUP = """
import os, sys, time
from paretoboard.cli.app import app
os.fsync = lambda _: (print(flush=True), time.sleep(600))  # between the copy and its renaming
app(["backup", "--data-dir", *sys.argv[1:]])
"""


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGKILL])
def test_a_killed_backup_is_removed_at_once_or_else_by_the_next(tmp_path, signal_number):
    url, output_directory = make_url(open_database(tmp_path).url), tmp_path / "backups"
    output_directory.mkdir()
    (output_directory / "download.partial").mkdir()  # another program's

    def list_names():
        return {path.name for path in output_directory.iterdir()} - {"download.partial"}

    arguments = [sys.executable, "-c", PAUSED_BACKUP, tmp_path, output_directory / "killed.db"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            create_backup(url, output_directory / "concurrent.db")
            assert len(list_names()) == 2  # the paused one is left alone
        finally:
            process.send_signal(signal_number)
    assert len(list_names()) == (1 if signal_number == signal.SIGTERM else 2)
    create_backup(url, output_directory / "next.db")
    assert list_names() == {"concurrent.db", "next.db"}
    assert (output_directory / "download.partial").exists()
    with closing(sqlite3.connect(output_directory / "next.db")) as copy:
        assert copy.execute("SELECT count(*) FROM runs").fetchone() == (0,)
