import gzip
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import mo_gymnasium
import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import delete, text

import paretoboard
from paretoboard.config import Config
from paretoboard.environments.tabular_mdp import TabularMDP
from paretoboard.errors import ConflictError, ParetoboardError
from paretoboard.jobs.worker import Worker
from paretoboard.services.run_building import build_run
from paretoboard.services.run_requests import RunRequest
from paretoboard.services.uploads import UploadOptions, upload_tabular_mdp
from paretoboard.storage import runs
from paretoboard.storage.database import Database
from paretoboard.storage.models import Base, Study, TabularMDPRow
from paretoboard.storage.tabular_mdps import add_tabular_mdp
from tests.live import LiveServer, wait_until

FROZEN_DIRECTORY = Path(__file__).parents[1] / "frozen"


@pytest.fixture
def database(tmp_path, variables):
    database = Database(Config(data_dir=tmp_path, database_url=variables.get("PARETOBOARD_DATABASE_URL")).store_url)
    database.migrate()
    return database


def test_migrations_build_what_the_models_describe(database):
    with database.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []


def test_a_database_from_a_newer_version_is_rejected(database):
    with database.write() as session:
        session.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(ParetoboardError, match="newer Paretoboard"):
        database.migrate()


def test_an_attempt_that_was_presumed_dead_cannot_write(database):
    run = build_run(database.read(), RunRequest(environment="two-arms-v0"))
    with database.write() as session:
        runs.add_runs(session, [run])
        session.flush()
        runs.mark_running(run, "first")
        runs.requeue_run(run, crash="heartbeat timeout")
        runs.mark_running(run, "second")
    with database.write() as session:
        assert runs.lock_run_attempt(session, run.id, attempt=0) is None
        assert runs.lock_run_attempt(session, run.id, attempt=1).worker_id == "second"


@pytest.mark.slow
def test_a_database_of_the_first_schema_is_backed_up_and_migrated_without_loss(tmp_path):
    (tmp_path / "paretoboard.db").write_bytes(gzip.decompress((FROZEN_DIRECTORY / "schema-0001.db.gz").read_bytes()))
    with LiveServer(tmp_path) as live:
        stored_runs = live.get("/runs")["items"]
        assert {run["algorithm"] for run in stored_runs} == {
            "pareto-planner",
            "conditioned-ppo",
            "conditioned-dqn",
            "pcn",
        }
        for run in stored_runs:
            points = live.get_points(run)
            assert len(points) == run["policy_count"]
            assert live.run_episode(run, f"/policies/{points[-1]['policy_id']}/act") == pytest.approx(
                points[-1]["value"]
            )
        (choice,) = live.get("/choices")["items"]
        assert live.run_episode(stored_runs[0], f"/choices/{choice['id']}/act") == pytest.approx(choice["value"])
    (backup,) = tmp_path.glob("paretoboard.db.schema-0001.*.backup")
    assert sqlite3.connect(backup).execute("SELECT version_num, COUNT(*) FROM alembic_version, runs").fetchone() == (
        "0001",
        4,
    )


@pytest.mark.parametrize("name", ["mixture-of-tables", "actor"])
def test_a_policy_file_of_the_first_format_achieves_its_value(name):
    policy = paretoboard.load_policy(FROZEN_DIRECTORY / f"{name}.safetensors")
    env = mo_gymnasium.make(policy.environment)
    expected_return = 0
    for policy_id, probability in zip(policy.mixture.policy_ids, policy.mixture.probabilities, strict=True):
        observation, _ = env.reset()
        state = {"step": 0, "policy_id": policy_id}
        done = False
        while not done:
            action, state = policy.act(observation, state)
            observation, reward, terminated, truncated, _ = env.step(action)
            expected_return += probability * policy.gamma ** (state["step"] - 1) * reward.astype(float)
            done = terminated or truncated
    assert expected_return == pytest.approx(policy.value)


def test_an_archive_of_the_first_format_opens(server):
    run = server.upload("/archives", (FROZEN_DIRECTORY / "run.paretoboard").read_bytes())
    point = server.get_points(run)[-1]
    assert server.run_episode(run, f"/policies/{point['policy_id']}/act") == pytest.approx(point["value"])


def test_workers_do_not_declare_each_other_stale_after_a_shared_outage(database):
    observer, other = Worker(Config(), database), Worker(Config(), database)
    stale_ids = []
    other._write_heartbeat()
    with database.write() as session:
        session.execute(text("UPDATE workers SET heartbeat = heartbeat - 60"))
    observer._last_heartbeat_time -= 60
    observer.requeue_stale_runs(stale_ids.extend)
    observer._write_heartbeat()
    observer.requeue_stale_runs(stale_ids.extend)
    assert stale_ids == []
    Worker(Config(), database).requeue_stale_runs(stale_ids.extend)
    assert stale_ids == [other.id]


@pytest.fixture
def postgresql_database(postgres):
    database = Database(Config(database_url=postgres.new_database()).store_url)
    database.migrate()
    return database


def race_transactions(database, write):
    """Runs `write` in two transactions, the second blocked by the first's uncommitted row. Returns its future."""

    def run_transaction():
        with database.write() as session:
            write(session)

    def is_blocked():
        with database.read() as session:
            return session.scalar(text("SELECT count(*) FROM pg_locks WHERE NOT granted"))

    with ThreadPoolExecutor(1) as pool, database.write() as session:
        write(session)
        session.flush()
        second = pool.submit(run_transaction)
        wait_until(is_blocked)
    return second


def test_the_loser_of_a_race_for_any_unique_key_gets_a_conflict(postgresql_database):
    second = race_transactions(postgresql_database, lambda session: session.add(Study(id="same", name="study")))
    with pytest.raises(ConflictError, match="concurrent request"):
        second.result()


def test_concurrent_uploads_of_one_table_both_succeed(postgresql_database):
    table = b"s,a,next,p,x,y\nhere,go,end,1,1,0\n"
    environment = upload_tabular_mdp(postgresql_database.url, table, "table.csv", UploadOptions(terminal="end"))
    with postgresql_database.write() as session:
        mdp = TabularMDP(session.get_one(TabularMDPRow, environment).data)
        session.execute(delete(TabularMDPRow))
    race_transactions(postgresql_database, lambda session: add_tabular_mdp(session, mdp, "raced", 0.9)).result()
    with postgresql_database.read() as session:
        assert session.get_one(TabularMDPRow, environment).title == "raced"
