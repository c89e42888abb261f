"""A PostgreSQL server of the tests' own."""

import os
import shutil
import subprocess
import tempfile
from itertools import count
from pathlib import Path

import pytest

from tests.live import find_free_port, skip_or_fail


class Postgres:
    def __enter__(self):
        initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
        self.programs = Path(initdb or skip_or_fail("PostgreSQL")).resolve().parent
        self.user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        self.directory = tempfile.mkdtemp()
        self.port = find_free_port()
        self._database_indices = count()
        if self.user:
            shutil.chown(self.directory, self.user)
        self.run_program(
            "initdb", "-D", "cluster", "--username=paretoboard", "--auth=trust", "--encoding=UTF8", "--no-sync"
        )
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.directory)

    def run_program(self, program, *arguments):
        command = [self.programs / program, *arguments]
        subprocess.run(command, user=self.user, cwd=self.directory, check=True, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.directory} -F -N 300"
        self.run_program("pg_ctl", "-D", "cluster", "-o", options, "-l", "log", "--wait", "start")

    def stop(self):
        self.run_program("pg_ctl", "-D", "cluster", "-m", "immediate", "stop")

    def new_database(self):
        name = f"test{next(self._database_indices)}"
        self.run_program("createdb", "-h", "127.0.0.1", "-p", str(self.port), "-U", "paretoboard", name)
        return f"postgresql://paretoboard:hunter2@127.0.0.1:{self.port}/{name}"


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def variables(request):
    """The environment variables of an installation with an empty database, once for each dialect."""
    if request.param == "sqlite":
        return {}
    return {"PARETOBOARD_DATABASE_URL": request.getfixturevalue("postgres").new_database()}
