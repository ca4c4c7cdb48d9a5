"""What the store assumes of a database: its URL, its pool, its rights, and who else uses it."""

import asyncio
import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

import psycopg
import pytest
import sqlalchemy as sql
from alembic import command
from alembic.config import Config

from lowdim.errors import Unavailable
from lowdim.server import failures
from lowdim.server.routes.operating import require_ready
from lowdim.server.store import revisions, schema
from lowdim.server.store.database import Database
from lowdim.server.store.urls import database_url
from tests.harness.peers import execute, pgbouncer_program
from tests.harness.server import free_port

PASSWORD = "hunter2@a/b?c#d:%zz é"


def opened(url):
    return closing(Database(database_url(url, None)))


def run(database, *statements):
    """The rows of the last statement."""
    with database.transaction() as connection:
        last = [connection.exec_driver_sql(statement) for statement in statements][-1]
        return last.all() if last.returns_rows else None


def as_first_release(database):
    with database.transaction() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", "lowdim.server.store:migrations")
        command.upgrade(config, "0001")
    run(database, "CREATE TABLE alembic_version AS SELECT * FROM lowdim_version", "DROP TABLE lowdim_version")


@pytest.fixture
def logged(monkeypatch):
    lines = []
    monkeypatch.setattr(failures.log, "event", lambda name, level, **fields: lines.append(str(fields)))
    return lines


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("postgres://u:a@b@h:1/d", {"user": "u", "password": "a@b", "host": "h", "port": 1, "dbname": "d"}),
        ("postgresql+psycopg2://u@x:a/b+c@h", {"user": "u@x", "password": "a/b+c", "host": "h"}),
        ("postgresql://u:p@h/my@db", {"password": "p", "host": "h", "dbname": "my@db"}),
        ("postgresql://h:1/d?user=a@b&sslrootcert=/c", {"user": "a@b", "host": "h", "sslrootcert": "/c"}),
        ("postgresql://[::1]:1,h/d", {"host": "::1,h", "port": "1,", "target_session_attrs": "read-write"}),
        ("postgresql:///d?host=a:1&host=b:2&target_session_attrs=any", {"port": "1,2", "target_session_attrs": "any"}),
    ],
)
def test_urls(url, expected):
    parsed = database_url(url, None)
    assert expected.items() <= parsed.get_dialect()().create_connect_args(parsed)[1].items()


@pytest.mark.parametrize(
    "url", ["mysql://u:hunter2@h/d", "host=h password=hunter2", "postgres://u:hunter2/d", "sqlite://"]
)
def test_a_wrong_url_is_not_quoted(url):
    with pytest.raises(Unavailable, match="must be postgresql://") as refusal:
        database_url(url, None)
    assert "hunter2" not in str(refusal.value)


def test_hosts_sockets_and_passwords(postgres):
    name, port = postgres.new_database().rpartition("/")[2], postgres.port
    execute(postgres.url(), f"CREATE ROLE odd SUPERUSER LOGIN PASSWORD '{PASSWORD}'")
    for url in (
        f"postgresql://test@127.0.0.1:{free_port()},127.0.0.1:{port}/{name}?target_session_attrs=read-write",
        f"postgres://test@{quote(postgres.folder, safe='')}:{port}/{name}",
        f"postgresql:///{name}?host={postgres.folder}&port={port}&user=test",
        f"postgresql://odd:{PASSWORD}@127.0.0.1:{port}/{name}",
        f"postgresql://odd:{quote(PASSWORD, safe='')}@127.0.0.1:{port}/{name}",
    ):
        with opened(url) as database:
            assert run(database, "SELECT current_database()") == [(name,)]


def test_what_only_the_operator_can_mend(postgres, logged):
    url = postgres.new_database()
    execute(url, "CREATE ROLE guest LOGIN PASSWORD 'hunter2'; REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    for wrong, told, cause in [
        (postgres.url("absent"), "does not exist", "absent"),
        (url.replace("test@", "guest:hunter22@"), "password", "authentication failed"),
        (url.replace("test@", "guest:hunter2@"), "right", "permission denied"),
        (f"{url}?sslmode=wrong", "settings", "sslmode"),
    ]:
        with opened(wrong) as database, pytest.raises(Unavailable, match=f"{told}.*will not help") as refusal:
            database.migrate()
        assert cause in logged[-1] and "hunter2" not in logged[-1] and "127.0.0.1" not in str(refusal.value)


def test_a_cause_is_logged_once(logged, monkeypatch):
    monkeypatch.setattr(failures.time, "monotonic", lambda: 0)
    for _ in range(3):
        failures.log_cause("peer_error", "the same")
    assert len(logged) == 1


def test_writes_through_pgbouncer(postgres, need):
    async def write_many(database):
        delete = schema.jobs.delete().where(schema.jobs.c.id == "none")
        return await asyncio.gather(*(database.write(lambda each: each.execute(delete).rowcount) for _ in range(60)))

    need("pgbouncer", found=pgbouncer_program())
    with postgres.behind_pgbouncer() as url, opened(url) as database:
        database.migrate()
        assert asyncio.run(write_many(database)) == [0] * 60


def test_read_only_connections_are_dropped(postgres):
    url = postgres.new_database()
    setting = f"ALTER DATABASE {url.rpartition('/')[2]} SET default_transaction_read_only"
    with opened(url) as database:
        database.migrate()
    execute(postgres.url(), f"{setting} = on")
    with opened(url) as database:
        with database.transaction(), database.transaction(), database.transaction():
            execute(postgres.url(), f"{setting} = off")  # As after a failover, only new connections can write.
        with pytest.raises(Unavailable, match="read-only"):
            asyncio.run(require_ready(database))
        for _ in range(3):
            asyncio.run(require_ready(database))


@pytest.mark.parametrize("theirs", ["0001", "ae1027a6acf"])
def test_another_applications_revision_is_left_alone(new_database, theirs):
    with opened(new_database()) as database:
        run(
            database,
            "CREATE TABLE alembic_version (version_num text)",
            f"INSERT INTO alembic_version VALUES ('{theirs}')",
        )
        database.migrate()
        database.migrate()
        assert run(database, "SELECT * FROM models") == []
        assert run(database, "SELECT * FROM alembic_version") == [(theirs,)]


def test_a_store_of_the_first_release_gives_up_the_shared_table(new_database):
    with opened(new_database()) as database:
        as_first_release(database)
        database.migrate()
        assert run(database, "SELECT * FROM lowdim_version") == [(schema.REVISION,)]
        with database.transaction() as connection:
            assert not sql.inspect(connection).has_table("alembic_version")
        run(database, "UPDATE lowdim_version SET version_num = '9999'")
        with pytest.raises(Unavailable, match="later release"):
            database.migrate()


def test_an_upgrade_gives_way_to_running_servers(postgres, monkeypatch):
    url = postgres.new_database()
    with opened(url) as database:
        as_first_release(database)
        with psycopg.connect(url) as running:
            running.execute("DELETE FROM models")

            def go_on(*_):  # It would wait for ever if the upgrade had kept the tables that it got.
                running.execute("SET lock_timeout = 5000; DELETE FROM aliases; DELETE FROM jobs")
                running.commit()

            monkeypatch.setattr(revisions, "log_cause", go_on)
            database.migrate()
        assert run(database, "SELECT * FROM lowdim_version") == [(schema.REVISION,)]


def test_another_applications_tables_are_refused(postgres, tmp_path):
    theirs = "CREATE TABLE jobs (id int); CREATE TABLE alembic_version AS SELECT '0001' AS version_num"
    url, file = postgres.new_database(), Path(tmp_path, "theirs.db")
    execute(url, theirs)
    with closing(sqlite3.connect(file)) as connection:
        connection.executescript(theirs)
    before = file.read_bytes(), file.stat().st_mode
    for each in (url, f"sqlite:///{file}"):
        with opened(each) as database, pytest.raises(Unavailable, match=r"not lowdim's.*'jobs'"):
            database.migrate()
    assert (file.read_bytes(), file.stat().st_mode) == before
    assert execute(url, "SELECT count(*) FROM pg_tables WHERE schemaname = 'public'") == [(2,)]
