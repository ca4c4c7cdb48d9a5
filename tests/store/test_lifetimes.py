"""Expiry, the history of aliases and the upgrade to spaces, on SQLite and on PostgreSQL, with no server."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
import sqlalchemy as sql
from alembic import command
from alembic.config import Config

import lowdim
from lowdim.errors import NotFound
from lowdim.methods.summary import identity
from lowdim.persistence.container import ROWS, PackedModel
from lowdim.server.store import aliases, models, paging, schema
from lowdim.server.store.aliases import Precondition
from lowdim.server.store.catalog import Catalog
from lowdim.server.store.database import Database
from lowdim.server.store.idempotency import IdempotencyKey, Spent
from lowdim.server.store.urls import database_url
from tests.harness.answers import SQUARE
from tests.harness.server import ok, refused

MODEL = lowdim.pca(SQUARE, updatable=True)


@pytest.fixture(scope="module")
def database(new_database):
    """It begins as release 1.0.0 left it, with a model under the alias `old`."""
    opened = Database(database_url(new_database(), None))
    with opened.transaction() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", "lowdim.server.store:migrations")
        command.upgrade(config, "0001")
        connection.exec_driver_sql("INSERT INTO models VALUES ('pca_0', 'pca', NULL, 0, 1, '{}', 0, NULL, NULL, '')")
        connection.exec_driver_sql("INSERT INTO aliases VALUES ('old', 'pca_0')")
    opened.migrate()
    yield opened
    opened.close()


def run(database, work, *arguments, **options):
    with database.transaction() as connection:
        return work(connection, *arguments, **options)


def store(database, expires_in=None, name=None, parent=None, **insertion):
    model = MODEL.described(**identity("pca", name, parent=parent))
    expires_at = expires_in and model.summary.created_at + timedelta(seconds=expires_in)
    new = models.Insertion(model.summary, PackedModel.of(model), expires_at=expires_at, **insertion)
    run(database, models.insert, "lab", new)
    return model.summary.id


def listed(database, **query):
    return [entry.id for entry in run(database, models.newest, "lab", 1000, **query)[0]]


def moves(database, space, alias):
    return [move["model_id"] for move in run(database, aliases.history, space, alias)]


def test_an_alias_of_release_1_0_0_begins_its_history_with_its_model(database):
    new = store(database)
    run(database, aliases.move, "default", "old", new, Precondition())
    assert moves(database, "default", "old") == [new, "pca_0"]
    with pytest.raises(NotFound):  # Even an alias leads into no other space.
        run(database, models.resolve, "default", "old")


def test_history_is_of_moves_and_is_bounded(database, monkeypatch):
    monkeypatch.setattr(aliases, "KEPT_MOVES", 3)
    made = [store(database, alias="live", move_alias=True) for _ in range(3)]
    for _ in range(2):
        run(database, models.point_alias, "lab", "live", made[0], Precondition())
    assert moves(database, "lab", "live") == [made[0], made[2], made[1]]
    times = [move["moved_at"] for move in run(database, aliases.history, "lab", "live")]
    assert times == sorted(times, reverse=True) and abs(datetime.now(UTC) - times[0]) < timedelta(minutes=5)
    kept = sql.select(sql.func.count()).where(schema.alias_moves.c.alias == "lab/live")
    assert run(database, sql.Connection.scalar, kept) == 3
    run(database, aliases.delete, "lab", "live", Precondition())
    with pytest.raises(NotFound):
        moves(database, "lab", "live")


def test_an_alias_holds_a_model_past_its_time(database):
    gone, held, young = store(database, -1), store(database, -1, alias="held"), store(database, 3600)
    assert {gone, held, young} & set(listed(database)) == {held, young}
    with pytest.raises(NotFound):
        run(database, models.point_alias, "lab", "late", gone, Precondition())
    assert run(database, models.delete_expired) == [gone]
    run(database, aliases.delete, "lab", "held", Precondition())
    assert held not in listed(database)  # Its `expires_in` is negative.
    assert run(database, models.delete_expired) == [held]


@pytest.fixture
def clock(monkeypatch):
    """Sets the store's time to so many hours from now."""
    start = time.time_ns()

    def set_to(hours):
        now = start + hours * 3600 * 10**9
        monkeypatch.setattr(paging, "time", SimpleNamespace(time_ns=lambda: now))
        return paging.moment(now // 1000)

    return set_to


LEAVINGS = {
    "fit": lambda database, alias: store(database, alias=alias, move_alias=True),
    "put": lambda database, alias: run(database, models.point_alias, "lab", alias, store(database), Precondition()),
    "delete": lambda database, alias: run(database, aliases.delete, "lab", alias, Precondition()),
}


@pytest.mark.parametrize("way", LEAVINGS)
def test_a_model_that_loses_its_last_alias_lives_as_long_again(database, clock, way):
    model_id = store(database, 2 * 3600)
    for hour in (1, 2, 3):  # The lifetime must not grow from one renewal to the next.
        run(database, models.point_alias, "lab", way, model_id, Precondition())
        expected = clock(100 * hour) + timedelta(hours=2)
        LEAVINGS[way](database, way)
        assert run(database, models.entry, "lab", model_id).expires_at == expected
        clock(100 * hour + 1)
        assert model_id not in run(database, models.delete_expired)
    assert run(database, models.load, "lab", model_id, ROWS).model.summary.id == model_id
    clock(302)
    assert model_id in run(database, models.delete_expired)


def test_only_the_last_alias_renews_and_only_a_model_that_expires(database, clock):
    lasting, model_id = store(database, alias="lasting"), store(database, 3600, alias="one")
    before = run(database, models.entry, "lab", model_id).expires_at
    clock(5)
    for alias in ("one", "two", "lasting"):
        run(database, models.point_alias, "lab", alias, model_id, Precondition())
    run(database, aliases.delete, "lab", "one", Precondition())
    assert [run(database, models.entry, "lab", each).expires_at for each in (lasting, model_id)] == [None, before]


def test_two_aliases_that_leave_at_once_renew_their_model(database, clock):
    model_id = store(database, 3600, alias="left")
    run(database, models.point_alias, "lab", "right", model_id, Precondition())
    expected = clock(5) + timedelta(hours=1)
    with ThreadPoolExecutor(2) as pool, database.transaction() as connection:
        aliases.delete(connection, "lab", "left", Precondition())
        others = [pool.submit(LEAVINGS["delete"], database, "right"), pool.submit(run, database, models.delete_expired)]
        wait(others, 0.2)
    assert others[0].result() is None and model_id not in others[1].result()
    assert run(database, models.entry, "lab", model_id).expires_at == expected


def test_aliases_that_swap_models_do_not_deadlock(database):
    ids = {alias: store(database, 3600, alias=alias) for alias in ("blue", "green")}

    def keep_moving(alias, other):
        for target in (other, alias) * 15:
            run(database, models.point_alias, "lab", alias, ids[target], Precondition())

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(keep_moving, ids, reversed(ids)))


def test_an_alias_that_is_being_made_saves_its_model_from_the_sweeper(database):
    with ThreadPoolExecutor(1) as pool:
        model_id = store(database, -1, alias="first")
        with database.transaction() as connection:
            models.point_alias(connection, "lab", "second", model_id, Precondition())
            leaving = pool.submit(run, database, aliases.delete, "lab", "first", Precondition())
            sweeping = pool.submit(run, database, models.delete_expired)
            with suppress(TimeoutError):  # SQLite makes it wait for the commit.
                sweeping.result(0.2)
        assert leaving.result() is None and model_id not in sweeping.result()
    assert run(database, models.entry, "lab", "second").id == model_id


def test_the_cache_does_not_outlast_a_model(database, tmp_path, monkeypatch):
    (tmp_path / "locks").mkdir()
    monkeypatch.setattr("lowdim.server.store.catalog.TRUST_SECONDS", 3600)
    catalog, model_id = Catalog(database, tmp_path), store(database, 0.3)
    with suppress(NotFound):  # On a very slow machine it is gone already.
        asyncio.run(catalog.open("lab", model_id, ()))
    time.sleep(0.3)
    with pytest.raises(NotFound):
        asyncio.run(catalog.open("lab", model_id, ()))


def test_an_expired_fit_is_made_again_and_an_update_never(database):
    fit, update = IdempotencyKey("lab/fit", "a"), IdempotencyKey("lab/update", "b")
    store(database, -1, key=fit)
    assert run(database, models.made_by, "lab", fit) is None
    assert store(database, key=fit) == run(database, models.made_by, "lab", fit).id
    store(database, -1, parent="pca_1", key=update, builds_on_parent=True)
    with pytest.raises(Spent):
        store(database, parent="pca_1", key=update, builds_on_parent=True)


def test_search_finds_aliases_and_any_letter_case(database):
    model_id = store(database, name="Übung ЖУК", alias="Beetles")
    assert listed(database, search="üBUNG жук") == listed(database, search="bEETLE") == [model_id]
    assert listed(database, search="lab") == []


def test_expires_in_is_given_and_never_inherited(api):
    model = api.fit("pca", SQUARE, expires_in=90, updatable=True)
    made, expires = (datetime.fromisoformat(model[name]) for name in ("created_at", "expires_at"))
    assert expires - made == timedelta(seconds=90) and "expires_in" not in model["options"]
    assert ok(api.get(f"/v1/models/{model['id']}")) == model
    ways = {f"{model['id']}/derive": {"flip": ["PC1"]}, f"{model['id']}/update": SQUARE}
    for path, body in (ways | {"import": api.ask(model, "export").content}).items():
        assert ok(api.post(f"/v1/models/{path}", body))["expires_at"] is None
        assert ok(api.post(f"/v1/models/{path}", body, expires_in=60))["expires_at"]
    refused(api.post("/v1/pca", SQUARE, expires_in=1, store=False), 422, "invalid_option", "expires_in")
