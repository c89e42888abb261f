"""A consistent copy of the database, taken while others write to it."""

import logging
import os
import shutil
import sqlite3
import subprocess
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock
from sqlalchemy import URL, make_url

from paretoboard.errors import InputError, ParetoboardError

LOCK_NAME = "paretoboard-backup.lock"  # marks a directory as a backup's, and is held while its process lives


def create_backup(url: URL, file: Path) -> None:
    """`file` appears only when it is complete, and only its owner may read it."""
    if file.exists():
        raise InputError("file", f"{file} exists, and a backup replaces nothing")
    _remove_abandoned_backups(file.parent)
    with (
        TemporaryDirectory(prefix=f"{file.name}.", suffix=".partial", dir=file.parent) as directory,
        FileLock(Path(directory, LOCK_NAME)),
    ):
        partial_file = Path(directory, "backup")
        partial_file.touch(mode=0o600)
        (_copy_sqlite if url.get_backend_name() == "sqlite" else _dump_postgresql)(url, partial_file)
        with partial_file.open("rb+") as stream:
            os.fsync(stream.fileno())
        partial_file.rename(file)


def _remove_abandoned_backups(output_directory: Path) -> None:
    """Removes the partial backups whose process was killed before it could clean up."""
    for lock_path in output_directory.glob(f"*.partial/{LOCK_NAME}"):
        with suppress(OSError):  # including the timeout, for a backup in progress
            FileLock(lock_path).acquire(blocking=False).lock.release()
            shutil.rmtree(lock_path.parent)


def recover_misplaced_database(database_path: Path) -> None:
    """Release 0.2.0 parsed the path as a URL, so `%20` or `?` in it put the database elsewhere.

    The file is copied, not moved: another data directory may have resolved to it too.
    """
    misplaced_path = Path(make_url(f"sqlite:///{database_path}").database or "")
    if database_path.exists() or not misplaced_path.is_file():
        return
    with closing(sqlite3.connect(misplaced_path)) as source:
        try:
            source.execute("SELECT 1 FROM alembic_version, runs, policies LIMIT 0")
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode in (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_NOTADB):  # some other program's file
                return
            raise ParetoboardError(f"cannot read this data directory's database at {misplaced_path}: {error}") from None
    create_backup(URL.create("sqlite", database=str(misplaced_path)), database_path)
    logging.getLogger(__name__).warning(
        "Copied the database that Paretoboard 0.2.0 kept at %r to %r.", str(misplaced_path), str(database_path)
    )


def _copy_sqlite(url: URL, file: Path) -> None:
    if not Path(url.database or "").is_file():
        raise ParetoboardError(f"there is no database at {url.database}")
    try:
        with closing(sqlite3.connect(url.database or "", timeout=30)) as source:
            source.set_progress_handler(lambda: False, 100)  # signal handlers run only while Python code does
            source.execute("VACUUM INTO ?", [str(file)])
    except sqlite3.Error as error:
        raise ParetoboardError(f"the backup failed: {error}") from None


def _dump_postgresql(url: URL, file: Path) -> None:
    """Excludes the queue's schema, which is rebuilt from the queued runs."""
    if shutil.which("pg_dump") is None:
        raise ParetoboardError("backing up PostgreSQL needs pg_dump, from its client tools")
    public_url = URL.create("postgresql", url.username, None, url.host, url.port, url.database, url.query)
    # As an argument, the password would show in the process list.
    password_variables = {"PGPASSWORD": url.password} if url.password else {}
    command = ["pg_dump", "--format=custom", "--exclude-schema=dbos", f"--file={file}", f"--dbname={public_url}"]
    result = subprocess.run(command, env=os.environ | password_variables, capture_output=True, text=True)
    if result.returncode:
        raise ParetoboardError(f"the backup failed: {result.stderr.strip()}")
