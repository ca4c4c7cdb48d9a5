"""What a worker keeps between tasks, and how long it is itself kept."""

import asyncio
from multiprocessing import Pipe
from unittest.mock import AsyncMock, Mock

import pytest
from starlette.requests import ClientDisconnect

import lowdim
from lowdim.persistence.container import PackedModel
from lowdim.server.exchange import Exchange
from lowdim.server.settings import Settings
from lowdim.server.workers import child, runner


def test_a_worker_keeps_only_the_model_of_its_last_task():
    first, second = (PackedModel.of(lowdim.pca([[1, 2], [2, 1], [4, last]])) for last in (4, 5))
    fit_only = PackedModel(first.id, first.version, first.summary_json, {"fit": first.parts["fit"]})
    (server, worker), models = Pipe(), child.Models()

    def sent(packed):
        server.send(packed)
        return child._next_task(worker, models)

    kept = sent(first)
    assert sent(first) is kept
    assert sent(fit_only).model.rows is None
    assert sent(first).model.rows is not None
    assert sent(second).id == second.id
    assert [packed.id for packed in models.values()] == [second.id]


def test_long_idle_workers_are_retired_but_for_the_last(tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "Worker", Mock())
    pool = runner.Runner(Settings(data_dir=tmp_path), tmp_path)
    workers = [Mock(idle_since=-runner.SPARE_SECONDS) for _ in range(3)]
    pool._idle = list(workers)
    for _ in workers:
        pool.retire_spare()
    assert [worker.kill.called for worker in workers] == [True, True, False]


def test_a_request_whose_caller_hangs_up_ends_only_after_its_work():
    ended = []

    async def work():
        try:
            await asyncio.Event().wait()
        finally:
            await asyncio.sleep(0.01)
            ended.append(True)

    async def request():
        exchange = Exchange(Mock(), {}, AsyncMock(return_value={"type": "http.disconnect"}), {})
        with pytest.raises(ClientDisconnect):
            await exchange._while_connected(work())
        assert ended

    asyncio.run(request())
