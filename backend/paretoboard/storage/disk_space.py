"""Returning an SQLite database's free pages to the file system, even when that is full."""

import logging
import random
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from sqlalchemy import event
from sqlalchemy.orm import Session

AUTO_VACUUM_INCREMENTAL = 2  # a value of `PRAGMA auto_vacuum`
RESERVE_BYTES = 8 * 2**20  # a deletion writes about 2.5 MB of write-ahead log for each GB of blobs
VACUUM_BATCH_PAGES = 512  # each batch's write-ahead log must fit into the reserve
BUSY_TIMEOUT_SECONDS = 2


def prepare_file(database_path: Path) -> None:
    """Switches incremental vacuum on, which rewrites the file once, and creates the reserve."""
    with _connect_for_maintenance(database_path) as connection:
        if connection.execute("PRAGMA auto_vacuum").fetchone()[0] != AUTO_VACUUM_INCREMENTAL:
            connection.executescript("PRAGMA auto_vacuum=INCREMENTAL; VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
    _create_reserve(database_path)


def free_space_on_commit(session: Session) -> None:
    """Call in a write transaction, just before it deletes rows. PostgreSQL's autovacuum needs no help.

    Deleting writes to the log first, so the reserve is released. The write lock keeps jobs from taking that space.
    """
    url = session.get_bind().engine.url
    if url.get_backend_name() == "sqlite":
        database_path = Path(url.database or "")
        _get_reserve_path(database_path).unlink(missing_ok=True)
        event.listen(session, "after_commit", lambda _: _shrink_file(database_path), once=True)


def _shrink_file(database_path: Path) -> None:
    with _connect_for_maintenance(database_path) as connection:
        (free_pages,) = connection.execute("PRAGMA freelist_count").fetchone()
        for _ in range(0, free_pages, VACUUM_BATCH_PAGES):
            connection.executescript(f"PRAGMA incremental_vacuum({VACUUM_BATCH_PAGES})")
            with suppress(sqlite3.OperationalError):  # a full disk may refuse it until more pages have been dropped
                connection.execute("PRAGMA wal_checkpoint(PASSIVE)")
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    _create_reserve(database_path)


@contextmanager
def _connect_for_maintenance(database_path: Path) -> Iterator[sqlite3.Connection]:
    """A busy database or a full disk only postpones the work, to the next start or deletion."""
    try:
        with closing(sqlite3.connect(database_path, timeout=BUSY_TIMEOUT_SECONDS, isolation_level=None)) as connection:
            connection.executescript("PRAGMA secure_delete=FAST; PRAGMA synchronous=NORMAL")
            yield connection
    except sqlite3.OperationalError as error:
        logging.getLogger(__name__).warning("shrinking the database file is postponed: %s", error)


def _get_reserve_path(database_path: Path) -> Path:
    return database_path.with_name(f"{database_path.name}.reserve")


def _create_reserve(database_path: Path) -> None:
    reserve_path = _get_reserve_path(database_path)
    if not reserve_path.exists():
        try:
            reserve_path.write_bytes(random.Random().randbytes(RESERVE_BYTES))  # a file system may compress zeros
        except OSError:
            reserve_path.unlink(missing_ok=True)
