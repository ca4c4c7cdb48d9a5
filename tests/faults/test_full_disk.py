"""A full SQLite disk can be emptied, whatever filled it."""

import asyncio
import random
import shutil
import sqlite3
from contextlib import closing, suppress
from dataclasses import replace

import pytest

import lowdim
from lowdim.errors import StorageFull
from lowdim.methods.summary import identity
from lowdim.persistence.container import PackedModel
from lowdim.server.store import aliases, models
from lowdim.server.store.aliases import Precondition
from lowdim.server.store.database import Database
from lowdim.server.store.urls import database_url
from lowdim.spool import Blob
from tests.faults import disks
from tests.harness.answers import SQUARE, signal
from tests.harness.server import Server, npy, ok, refused, wait_for

MODEL, MB = lowdim.pca(SQUARE), 2**20


@pytest.fixture(params=[disks.simulated, disks.mounted])
def disk(request, tmp_path):
    with request.param(tmp_path, 24 * MB) as folder:
        yield folder


def opened(disk):
    database = Database(database_url(None, disk))
    database.migrate()
    return database


def store(database, size, **insertion):
    model = MODEL.described(**identity("pca", None))
    packed = PackedModel.of(model)
    packed = replace(packed, parts=packed.parts | {"padding": Blob(bytes(size))})
    asyncio.run(database.write(models.insert, "lab", models.Insertion(model.summary, packed, **insertion)))
    return packed.id


def fill_with_models(database, *sizes):
    stored = []
    for size in sizes:
        with suppress(StorageFull):
            while True:
                stored.append(store(database, size))
    return stored


def delete(database, model_id):
    asyncio.run(database.clean_up(models.delete, "lab", model_id))
    asyncio.run(database.erase())


def test_it_is_filled_and_emptied_again_and_again(disk):
    with closing(opened(disk)) as one, closing(opened(disk)) as other:
        free, rng = shutil.disk_usage(disk).free, random.Random(0)
        for sizes in [(8 * MB, MB, 50_000), (3 * MB, 300_000), (MB, 100_000)]:
            stored = fill_with_models(one, *sizes)
            assert len(stored) == len(asyncio.run(other.read(models.newest, "lab", 1000))[0]) > 3
            for model_id in rng.sample(stored, len(stored)):
                delete(rng.choice([one, other]), model_id)
            asyncio.run(other.erase())  # As each server process does every few seconds.
            assert not other.is_full() and shutil.disk_usage(disk).free > free - MB // 4


def test_deletes_go_on_while_another_program_takes_all_that_they_free(disk):
    with closing(opened(disk)) as database:
        stored = [store(database, size) for size in (6 * MB, 0, 2 * MB, 0, MB)]
        store(database, 0, alias="live", expires_at=MODEL.summary.created_at.replace(year=9999))
        for _ in range(12):
            store(database, 100_000, expires_at=MODEL.summary.created_at)
        disks.fill(disk)
        assert database.is_full()
        asyncio.run(database.clean_up(aliases.delete, "lab", "live", Precondition()))
        for count in (10, 2):
            disks.fill(disk)
            assert len(asyncio.run(database.clean_up(models.delete_expired))) == count
        for model_id in stored:
            disks.fill(disk)
            delete(database, model_id)
        assert (disk / "lowdim.sqlite3").stat().st_size < MB
    disks.fill(disk)
    with closing(opened(disk)) as database:
        with pytest.raises(StorageFull):
            store(database, 0)
        assert database.is_full()
        delete(database, asyncio.run(database.read(models.newest, "lab", 1))[0][0].id)
        (disk / "other").unlink()
        store(database, MB)
        assert not database.is_full()


def test_a_log_that_a_reader_held_up_still_fits_into_the_database(disk):
    with closing(opened(disk)) as database:
        with closing(sqlite3.connect(disk / "lowdim.sqlite3")) as reader:
            reader.executescript("BEGIN; SELECT count(*) FROM models")
            stored = fill_with_models(database, 3 * MB)
            disks.fill(disk)
            delete(database, stored.pop(0))
        disks.fill(disk)
        for model_id in stored:
            delete(database, model_id)
        assert not database.is_full()


def test_a_server_of_two_processes_restarts_on_a_full_disk(tmp_path):
    def status(server):
        return ok(server.get("/readyz"))["status"]

    (disk := tmp_path / "disk").mkdir()
    with disks.mounted(disk, 24 * MB):
        with Server(disk, "--workers", "2") as server:
            stored = [server.fit("pca", SQUARE, alias="live")]
            while (reply := server.post("/v1/pca", npy(signal(8000, 8)))).is_success:
                stored.append(reply.json())
            refused(reply, 507, "storage_full")
            disks.fill(disk)
            assert status(server) == "storage_full"
            server.process.terminate()
            server.process.wait()
        disks.fill(disk)
        with Server(disk, "--workers", "2") as server:
            disks.fill(disk)
            assert status(server) == "storage_full"
            ok(server.ask({"id": "live"}, "transform", [1, 2]))
            for path in ["aliases/live", *(f"models/{model['id']}" for model in stored)]:
                assert server.send("DELETE", f"/v1/{path}").status_code == 204
            wait_for(lambda: status(server) == "ok")
            server.fit("pca", SQUARE)
