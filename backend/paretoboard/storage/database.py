"""Connecting, and bringing the schema up to date."""

import re
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock
from sqlalchemy import ColumnElement, Double, Engine, cast, create_engine, event, extract, func, text
from sqlalchemy.exc import IntegrityError, InterfaceError, InternalError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError
from sqlalchemy.orm import Session

from paretoboard.config import get_bundled_directory
from paretoboard.errors import ConflictError, ParetoboardError
from paretoboard.storage.backups import create_backup, recover_misplaced_database
from paretoboard.storage.disk_space import prepare_file

UNAVAILABLE_ERRORS = (OperationalError, InterfaceError, InternalError, PoolTimeoutError)  # transient errors
POSTGRESQL_CONNECT_ARGS = {"connect_timeout": 5, "keepalives_idle": 10, "keepalives_interval": 5, "keepalives_count": 3}
RETRY_SECONDS = 0.5
RACE_SQLSTATES = ("23505", "23503")  # unique_violation, foreign_key_violation
T = TypeVar("T")
MIGRATION_LOCK_KEY = 0x5041_5245  # any number; every Paretoboard on one PostgreSQL server must use the same


def create_database_engine(url: str) -> Engine:
    """Errors hide their parameters, which may be a user's data."""
    if not url.startswith("sqlite"):
        engine = create_engine(
            url,
            connect_args=POSTGRESQL_CONNECT_ARGS,
            pool_pre_ping=True,
            pool_size=10,
            max_overflow=15,
            hide_parameters=True,
        )

        @event.listens_for(engine, "connect")
        def set_idle_timeout(connection: Any, _: object) -> None:
            connection.execute("SET idle_in_transaction_session_timeout = '120s'")  # or a dead machine keeps its locks
            connection.commit()

        return engine
    engine = create_engine(url, connect_args={"timeout": 30}, pool_size=10, max_overflow=60, hide_parameters=True)

    @event.listens_for(engine, "connect")
    def set_pragmas(connection: sqlite3.Connection, _: object) -> None:
        connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; PRAGMA foreign_keys=ON")
        # Some builds zero every freed page by default, so that deleting a gigabyte would write one to the log.
        connection.execute("PRAGMA secure_delete=FAST")

    return engine


def describe_outage(error: Exception) -> str:
    """Omits the driver's message, which names hosts and users."""
    if re.search(r"disk is full|disk I/O|no space", str(getattr(error, "orig", "")), re.IGNORECASE):
        return "the database cannot be written: its disk is full or failing"
    return "the database does not answer"


class Database:
    def __init__(self, url: str) -> None:
        self.url = url
        self.engine = create_database_engine(url)
        self.is_sqlite = self.engine.dialect.name == "sqlite"

    def read(self) -> Session:
        return Session(self.engine, expire_on_commit=False)

    @contextmanager
    def write(self) -> Iterator[Session]:
        """One transaction. SQLite has no row locks, so there it takes the write lock before it reads.

        PostgreSQL cannot lock a row that does not exist yet; the loser of a race for one gets a `ConflictError`.
        """
        try:
            with self.read() as session, session.begin():
                if self.is_sqlite:
                    session.execute(text("BEGIN IMMEDIATE"))
                yield session
        except IntegrityError as error:
            if getattr(error.orig, "sqlstate", None) not in RACE_SQLSTATES:
                raise
            raise ConflictError("request", "a concurrent request created or deleted the same record; retry") from error

    def retry_transaction(
        self, transaction: Callable[[Session], T], abort: threading.Event | None = None, write: bool = True
    ) -> T | None:
        """Retries while the database is unavailable or its disk is full. Returns None once `abort` is set."""
        while True:
            try:
                with self.write() if write else self.read() as session:
                    return transaction(session)
            except UNAVAILABLE_ERRORS:
                if (abort or threading.Event()).wait(RETRY_SECONDS):
                    return None

    @contextmanager
    def migration_lock(self) -> Iterator[None]:
        """Keeps other processes from migrating the same database at the same time."""
        if self.is_sqlite:
            with FileLock(f"{self.engine.url.database}.lock"):
                yield
            return
        with self.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            # Polled: a blocking statement would stall the lock holder's `CREATE INDEX CONCURRENTLY`.
            while not connection.scalar(func.pg_try_advisory_lock(MIGRATION_LOCK_KEY).select()):
                time.sleep(0.1)
            try:
                yield
            finally:
                connection.execute(func.pg_advisory_unlock(MIGRATION_LOCK_KEY).select())

    def get_clock_expression(self) -> ColumnElement[float]:
        """Unix time in seconds by the database, the one clock that all workers share."""
        return (
            (func.julianday("now") - 2440587.5) * 86400
            if self.is_sqlite
            else cast(extract("epoch", func.now()), Double)
        )

    def migrate(self) -> None:
        with self.migration_lock():
            if self.is_sqlite:
                recover_misplaced_database(Path(self.engine.url.database or ""))
            self._upgrade_schema()
            if self.is_sqlite:
                prepare_file(Path(self.engine.url.database or ""))

    def _upgrade_schema(self) -> None:
        from alembic import command
        from alembic.config import Config as AlembicConfig
        from alembic.runtime.migration import MigrationContext
        from alembic.script import ScriptDirectory

        config = AlembicConfig()
        config.set_main_option("script_location", str(get_bundled_directory("migrations")).replace("%", "%%"))
        revisions = [script.revision for script in ScriptDirectory.from_config(config).walk_revisions()]  # newest first
        with self.engine.connect() as connection:
            current = MigrationContext.configure(connection).get_current_revision()
        if current == revisions[0]:
            return
        if current is not None and current not in revisions:
            raise ParetoboardError("this database was written by a newer Paretoboard; upgrade to open it")
        if current is not None and self.is_sqlite:
            create_backup(
                self.engine.url,
                Path(f"{self.engine.url.database}.schema-{current}.{time.time_ns() // 10**6}.backup"),
            )
        with self.write() as session:
            config.attributes["connection"] = session.connection()
            command.upgrade(config, "head")


get_shared_database = cache(Database)  # one engine for all the calls that a pool's process serves
