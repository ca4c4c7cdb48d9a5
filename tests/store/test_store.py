"""The same tests on SQLite and on PostgreSQL, through two replicas that share only the database."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import sqlalchemy as sql
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from lowdim.server.store import schema
from lowdim.server.store.urls import database_url
from tests.harness.answers import SQUARE, near, signal
from tests.harness.server import LOWDIM, Server, npy, ok, refused, wait_for


@pytest.fixture
def connection(url, replicas):
    engine = sql.create_engine(database_url(url, None), isolation_level="AUTOCOMMIT")
    with engine.connect() as opened:
        yield opened
    engine.dispose()


def test_the_migrations_make_the_schema(connection):
    context = MigrationContext.configure(connection, opts={"version_table": "lowdim_version"})
    assert (context.get_current_revision(), compare_metadata(context, schema.metadata)) == (schema.REVISION, [])


def test_a_model_of_many_chunks_reaches_the_other_replica(replicas):
    here, there = replicas
    rows = signal(40_000, 12)
    model = here.fit("pca", npy(rows))
    assert ok(there.get(f"/v1/models/{model['id']}")) == model
    near(there.table(model, "coordinates", offset=39_990), here.table(model, "transform", rows[-10:]))


def test_moves_and_deletes_reach_the_other_replica(replicas):
    here, there = replicas
    old, live = here.fit("pca", SQUARE, alias="live"), {"id": "live"}
    assert there.ask(live, "transform", [1, 2]).headers["x-model-id"] == old["id"]
    refused(there.post("/v1/pca", SQUARE, alias="live"), 409, "conflict", "move_alias")
    refused(there.send("DELETE", f"/v1/models/{old['id']}"), 409, "conflict", "live")
    new = here.fit("pca", SQUARE * 2, alias="live", move_alias=True)
    assert here.ask(live, "transform", [1, 2]).headers["x-model-id"] == new["id"]
    wait_for(lambda: there.ask(live, "transform", [1, 2]).headers["x-model-id"] == new["id"])
    assert there.ask(old, "transform", [1, 2]).is_success
    assert here.send("DELETE", f"/v1/models/{old['id']}").status_code == 204
    wait_for(lambda: there.ask(old, "transform", [1, 2]).status_code == 404)
    assert {"alias": "live", "model_id": new["id"]} in ok(there.get("/v1/aliases"))["aliases"]
    assert there.send("DELETE", "/v1/aliases/live").status_code == 204
    refused(here.get("/v1/aliases/live"), 404, "not_found")


def test_a_renewed_expiry_reaches_the_other_replica(replicas):
    here, there = replicas
    path = f"/v1/models/{here.fit('pca', SQUARE, alias='weekly', expires_in=3600)['id']}"
    before = there.get(path)
    here.fit("pca", SQUARE * 2, alias="weekly", move_alias=True)
    ok(here.send("PUT", "/v1/aliases/weekly", {"model_id": ok(before)["id"]}))
    after = ok(there.get(path, headers={"If-None-Match": before.headers["etag"]}))
    assert after["aliases"] == ["weekly"] and after["expires_at"] > ok(before)["expires_at"]


def test_concurrent_retries_make_one_model(replicas):
    def attempt(number):
        key = {"Idempotency-Key": "night-1"}
        return replicas[number % 2].fit("pcoa", files={"data": b"3\n4 5\n"}, headers=key, name="once", alias="once")

    with ThreadPoolExecutor(8) as pool:
        first, *others = pool.map(attempt, range(8))
    assert all(other == first for other in others) and "coordinates" in first
    assert len(ok(replicas[0].get("/v1/models", name="once"))["models"]) == 1
    refused(replicas[0].post("/v1/pca", SQUARE, headers={"Idempotency-Key": "night-1"}), 422, "invalid_option")


def test_listing(replicas):
    server, name = replicas[0], "50% of 'them'"
    made = [
        server.fit(method, SQUARE, name=name, **extra)
        for method, extra in [("pca", {}), ("pcoa", {"metric": "cosine"})] * 2
    ]

    def ids(**query):
        page = ok(server.get("/v1/models", page_size=3, **query))
        found = [model["id"] for model in page["models"]]
        return found + ids(**query | {"page_token": page["next_page_token"]}) if page["next_page_token"] else found

    newest_first = [model["id"] for model in reversed(made)]
    assert ids(name=name) == ids(search="0% OF") == newest_first
    assert ids(name=name, method="pca") == newest_first[1::2]
    assert ids(name=name, created_before=made[2]["created_at"]) == newest_first[2:]
    refused(server.get("/v1/models", page_token="x"), 422, "invalid_option")
    refused(server.get("/v1/models/a%00b"), 404, "not_found")


def test_a_job_is_seen_and_cancelled_from_the_other_replica(replicas):
    here, there = replicas
    job = here.start_job("/v1/pca", npy(np.random.default_rng(0).random((3000, 3000))), n_components="all")
    there.job_when(job, lambda job: job["progress"] > 0)
    (worker,) = here.workers()
    assert ok(there.send("DELETE", f"/v1/jobs/{job['id']}"))["status"] == "cancelled"
    wait_for(lambda: not worker.is_running())
    failed = there.job_when(here.start_job("/v1/pca", [[1, 2]]))
    assert (failed["status"], failed["error"]["code"]) == ("failed", "degenerate_data")
    assert [each["status"] for each in ok(here.get("/v1/jobs"))["jobs"][:2]] == ["failed", "cancelled"]


def test_a_job_whose_server_fell_silent_fails(replicas, connection):
    silent = {
        "id": "job_1",
        "status": "running",
        "progress": 0.5,
        "owner": "elsewhere",
        "created_at": 2**52,
        "heartbeat": 0,
    }
    connection.execute(schema.jobs.insert(), silent)
    assert "stopped" in replicas[0].job_when(silent)["error"]["detail"]


@pytest.mark.parametrize("damage", ["a changed byte", "a lost chunk", "a changed summary"])
def test_damage_is_an_error_and_never_an_answer(replicas, connection, damage):
    model, chunks, models = replicas[0].fit("pca", SQUARE), schema.chunks, schema.models
    ours = (chunks.c.model_id == model["id"]) & (chunks.c.part == "fit")
    data = connection.scalar(sql.select(chunks.c.data).where(ours))
    statements = {
        "a changed byte": chunks.update().where(ours).values(data=data[:-1] + bytes([data[-1] ^ 1])),
        "a lost chunk": chunks.delete().where(ours),
        "a changed summary": models.update().where(models.c.id == model["id"]).values(summary=b"{}"),
    }
    connection.execute(statements[damage])
    refused(replicas[1].ask(model, "transform", [1, 2]), 500, "damaged_model")
    assert replicas[1].get("/v1/models").is_success
    assert replicas[1].send("DELETE", f"/v1/models/{model['id']}").status_code == 204


def test_backup_and_restore(url, replicas, new_database, tmp_path, request):
    model = replicas[0].fit("pca", SQUARE, alias="kept")
    if url.startswith("sqlite"):
        subprocess.run([LOWDIM, "backup", tmp_path / "lowdim.sqlite3"], env={"LOWDIM_DATABASE_URL": url}, check=True)
        settings = {}
    else:
        tools, settings = request.getfixturevalue("postgres").tools, {"database_url": new_database()}
        subprocess.run([tools / "pg_dump", "--format=custom", "--file", tmp_path / "dump", url], check=True)
        subprocess.run([tools / "pg_restore", "--dbname", settings["database_url"], tmp_path / "dump"], check=True)
    with Server(tmp_path, **settings) as restored:
        assert restored.table({"id": "kept"}, "coordinates").equals(replicas[0].table(model, "coordinates"))


def test_deleting_gives_the_disk_back(tmp_path):
    with Server(tmp_path) as server:
        model = server.fit("pca", npy(signal(200_000, 10)))
        server.send("DELETE", f"/v1/models/{model['id']}")
        assert wait_for(lambda: sum(file.stat().st_size for file in tmp_path.glob("lowdim.sqlite3*")) < 7e6)


def test_the_store_is_private_and_a_deleted_model_leaves_no_text(tmp_path):
    (tmp_path / "lowdim.sqlite3").touch(0o644)
    with Server(tmp_path) as server:
        for count in (4, 5000):
            body = {
                "data": signal(count, 3),
                "index": [f"patient-{at}" for at in range(count)],
                "name": "patient-study",
            }
            model, _ = server.fit("pca", body), server.fit("pca", SQUARE)
            server.send("DELETE", f"/v1/models/{model['id']}")
            for file in tmp_path.glob("lowdim.sqlite3*"):
                assert b"patient-" not in file.read_bytes() and file.stat().st_mode & 0o077 == 0
