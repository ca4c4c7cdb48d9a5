import sys

import pytest

from tests.faults import scenarios


def test_kills(tmp_path, new_database):
    assert "0 lost" in scenarios.kills(tmp_path, rounds=2, database_url=new_database())


def test_a_killed_worker(tmp_path):
    assert scenarios.killed_worker(tmp_path)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can limit another process")
def test_a_full_disk(tmp_path):
    assert scenarios.full_disk(tmp_path)


def test_a_restarted_postgresql(tmp_path, postgres):
    assert scenarios.database_restart(tmp_path, postgres)


def test_overload(tmp_path):
    assert "503" in scenarios.overload(tmp_path, seconds=4)
