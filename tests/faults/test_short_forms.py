import sys

import pytest

from tests.faults import abuses, scenarios, verdicts


def test_kills(tmp_path, new_database):
    verdicts.kills(scenarios.kills(tmp_path, rounds=2, database_url=new_database()))


def test_a_killed_worker(tmp_path):
    verdicts.killed_worker(scenarios.killed_worker(tmp_path))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can limit another process")
def test_a_full_disk(tmp_path):
    verdicts.full_disk(scenarios.full_disk(tmp_path))


def test_a_restarted_postgresql(tmp_path, postgres):
    verdicts.database_restart(scenarios.database_restart(tmp_path, postgres))


def test_overload(tmp_path):
    verdicts.overload(scenarios.overload(tmp_path, seconds=4))


def test_abuses(tmp_path):
    verdicts.abuses(abuses.abuses(tmp_path, seconds=0, n_uploads=24))
