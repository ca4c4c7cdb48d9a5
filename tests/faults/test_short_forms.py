import sys

import pytest

from tests.faults import abuses, databases, scenarios, verdicts
from tests.harness.peers import pgbouncer_program


def test_kills(tmp_path, new_database):
    verdicts.kills(scenarios.kills(tmp_path, rounds=2, database_url=new_database()))


def test_a_killed_worker(tmp_path):
    verdicts.killed_worker(scenarios.killed_worker(tmp_path))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can limit another process")
def test_a_full_disk(tmp_path):
    verdicts.full_disk(scenarios.full_disk(tmp_path))


def test_a_restarted_postgresql(tmp_path, postgres):
    verdicts.database_restart(scenarios.database_restart(tmp_path, postgres))


def test_kills_through_pgbouncer(tmp_path, postgres, need):
    need("pgbouncer", found=pgbouncer_program())
    verdicts.kills(databases.pooled_kills(tmp_path, postgres, rounds=1))


def test_an_upgrade(tmp_path, postgres):
    """A SQLite store of that release is among the fixtures."""
    if not databases.first_release():
        pytest.skip(databases.NO_HISTORY)
    verdicts.upgrade(databases.upgrade(tmp_path / "store", seconds=0.5, database_url=postgres.new_database()))


def test_overload(tmp_path):
    verdicts.overload(scenarios.overload(tmp_path, seconds=4))


def test_abuses(tmp_path):
    verdicts.abuses(abuses.abuses(tmp_path, seconds=0, n_uploads=24))
