"""Stored models: a summary, and parts in checksummed chunks."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import orjson
import sqlalchemy as sql
from sqlalchemy import Connection

from lowdim.errors import Conflict, DamagedModel, NotFound, listed, quoted
from lowdim.methods.summary import Summary
from lowdim.persistence import codec
from lowdim.persistence.container import IN_MEMORY, PackedModel, Parts, parts_to_load
from lowdim.server import log
from lowdim.server.store import aliases, chunks, expiry, jobs
from lowdim.server.store.idempotency import IdempotencyKey
from lowdim.server.store.paging import microseconds, moment, page
from lowdim.server.store.schema import models, qualified
from lowdim.spool import spooled


class Moved(Exception):
    """The alias no longer points at the model that the new one was built on."""


@dataclass(frozen=True)
class Entry:
    """A model as it is listed."""

    id: str | None
    summary_json: bytes
    aliases: list[str]
    expires_at: datetime | None


@dataclass(frozen=True)
class Insertion:
    """A new model, and all that is committed with it."""

    summary: Summary
    packed: PackedModel
    alias: str | None = None
    move_alias: bool = False
    key: IdempotencyKey | None = None
    job_id: str | None = None
    builds_on_parent: bool = False
    """Whether the request changes a model, and so must not be carried out twice."""
    replaces_parent: bool = False
    """Whether the alias must still point at the model's parent."""
    expires_at: datetime | None = None


def insert(connection: Connection, space: str, new: Insertion) -> None:
    """Store a model with its alias, its key and its job's success: all or nothing."""
    summary, packed, key = new.summary, new.packed, new.key
    if new.alias and new.replaces_parent and aliases.held(connection, space, new.alias) != summary.parent:
        raise Moved
    if key:  # An expired model keeps its key until it is swept.
        delete_expired(connection, models.c.request_key == key.digest)
    sizes = orjson.dumps({name: part.size for name, part in packed.parts.items()}).decode()
    row = {
        "id": packed.id,
        "space": space,
        "method": summary.method,
        "name": summary.name,
        "created_at": microseconds(summary.created_at),
        "expires_at": new.expires_at and microseconds(new.expires_at),
        "format": packed.version,
        "parts": sizes,
        "checksum": chunks.checksum(packed.summary_json, qualified(space, packed.id), sizes, packed.version),
        "request_key": key and key.digest,
        "fingerprint": key and key.fingerprint,
        "summary": packed.summary_json,
    }
    connection.execute(_INSERT_MODEL, row)
    if key and new.builds_on_parent:  # After the insert, which waits for any delete of the key's earlier model.
        key.require_unspent(connection)
    for name, part in packed.parts.items():
        chunks.write(connection, packed.id, name, part)
    if new.alias and new.move_alias:
        aliases.move(connection, space, new.alias, packed.id, aliases.Precondition())
    elif new.alias:
        aliases.create(connection, space, new.alias, packed.id)
    if new.job_id:
        jobs.succeed(connection, new.job_id, packed.id)


_INSERT_MODEL = models.insert()
# One statement, so that an alias that moves meanwhile never leads to a deleted model.
_NAMED = models.select().where(
    models.c.id == sql.func.coalesce(aliases.TARGET.scalar_subquery(), sql.bindparam("id")),
    models.c.space == sql.bindparam("space"),
    expiry.ALIVE,
)
_RESOLVE = _NAMED.with_only_columns(models.c.id, models.c.expires_at)


def resolve(connection: Connection, space: str, reference: str) -> tuple[str, int | None]:
    """Give the ID that an ID or an alias stands for, and the time at which that model is due to expire."""
    row = _named(connection, _RESOLVE, space, reference)
    return row.id, row.expires_at


def _named(connection: Connection, query: sql.Select[Any], space: str, reference: str) -> Any:
    row = connection.execute(query, {"space": space, "id": reference, "alias": qualified(space, reference)}).first()
    if row is None:
        raise missing(reference)
    return row


def point_alias(
    connection: Connection, space: str, alias: str, reference: str, precondition: aliases.Precondition
) -> str:
    """Point an alias at a model, and give that model's ID. Its row is locked, so that it is not deleted meanwhile."""
    precondition.require(alias, aliases.held(connection, space, alias))
    while True:
        model_id, _ = resolve(connection, space, reference)
        row = sql.select(models.c.id).where(models.c.id == model_id)
        if connection.scalar(row.with_for_update(read=True, key_share=True)):  # Others may still renew it.
            aliases.move(connection, space, alias, model_id, precondition)
            return model_id


def missing(reference: str) -> NotFound:
    """Give the error for a model that does not exist."""
    return NotFound(f"No model has the ID or alias {quoted(reference)}. GET /v1/models lists those there are.")


def made_by(connection: Connection, space: str, key: IdempotencyKey) -> Entry | None:
    """Give the model that an earlier try of this request made, if it still exists."""
    query = models.select().where(models.c.request_key == key.digest, models.c.space == space, expiry.ALIVE)
    row = connection.execute(query).first()
    if row is None:
        return None
    key.require_same(row.fingerprint)
    return _entries(connection, space, [_whole(row)])[0]


def entry(connection: Connection, space: str, reference: str) -> Entry:
    """Give the summary and aliases of the model that an ID or an alias names."""
    return _entries(connection, space, [_whole(_named(connection, _NAMED, space, reference))])[0]


def _entries(connection: Connection, space: str, rows: list[Any]) -> list[Entry]:
    names = aliases.of_models(connection, space, [row.id for row in rows])
    return [Entry(row.id, row.summary, names[row.id], row.expires_at and moment(row.expires_at)) for row in rows]


def load(connection: Connection, space: str, model_id: str, wanted: Parts) -> PackedModel:
    """Give the parts of a model that a use needs, each checked against its checksums."""
    row = _whole(_named(connection, _NAMED, space, model_id))
    codec.require_known(row.format)
    sizes = orjson.loads(row.parts)
    try:
        parts = {
            name: spooled(chunks.read(connection, model_id, name, sizes[name]), IN_MEMORY)
            for name in parts_to_load(wanted, sizes)
        }
    except chunks.Broken:
        resolve(connection, space, model_id)  # It may just have been deleted.
        log.event("damaged_model", model_id=model_id)
        raise _damaged(model_id) from None
    return PackedModel(model_id, row.format, row.summary, parts)


def newest(
    connection: Connection,
    space: str,
    page_size: int,
    page_token: str | None = None,
    method: str | None = None,
    name: str | None = None,
    search: str | None = None,
    created_before: datetime | None = None,
) -> tuple[list[Entry], str | None]:
    """Give a page of the models that match, newest first, and the token of the next page."""
    conditions = [models.c.space == space, expiry.ALIVE]
    if name is not None:
        conditions.append(models.c.name == name)
    if method:  # With a name, the name's index is the one to use.
        conditions.append((models.c.method if name is None else models.c.method + "") == method)
    if search:
        matches = (column.icontains(search, autoescape=True) for column in (models.c.name, models.c.id))
        conditions.append(sql.or_(*matches, models.c.id.in_(aliases.targets_with(space, search))))
    if created_before:
        conditions.append(models.c.created_at < microseconds(created_before))
    rows, next_token = page(connection, models, conditions, page_size, page_token)
    return _entries(connection, space, list(filter(_is_whole, rows))), next_token


def delete(connection: Connection, space: str, reference: str) -> str:
    """Delete a model, unless an alias points at it. Gives its ID."""
    model_id, _ = resolve(connection, space, reference)
    connection.execute(sql.select(models.c.id).where(models.c.id == model_id).with_for_update())
    if names := aliases.of_models(connection, space, [model_id])[model_id]:
        raise Conflict(f"The alias {listed(names)} points at this model. Move or delete the alias first.")
    _remove(connection, model_id)
    return model_id


def delete_expired(connection: Connection, which: sql.ColumnElement[bool] | None = None) -> list[str]:
    """Delete some expired models, of any space, and give their IDs."""
    model_ids = expiry.claim(connection, which)
    for model_id in model_ids:
        _remove(connection, model_id)
    return model_ids


def _remove(connection: Connection, model_id: str) -> None:
    """Later models hold an update's rows, so its retry must be known even when its own model is gone."""
    row = connection.execute(models.select().where(models.c.id == model_id)).first()
    connection.execute(models.delete().where(models.c.id == model_id))
    if row and row.request_key and _is_whole(row):
        summary = orjson.loads(row.summary)
        if summary["parent"] and summary["options"].get("updatable"):
            IdempotencyKey(row.request_key, row.fingerprint).spend(connection)


def _whole(row: Any) -> Any:
    if not _is_whole(row):
        raise _damaged(row.id)
    return row


def _is_whole(row: Any) -> bool:
    """The checksum covers the space, so release 1.0.0, which knows of none, serves only the default one's models."""
    place = qualified(row.space, row.id), row.parts, row.format
    whole = isinstance(row.summary, bytes) and row.checksum == chunks.checksum(row.summary, *place)
    if not whole:
        log.event("damaged_model", model_id=row.id)
    return bool(whole)


def _damaged(model_id: str) -> DamagedModel:
    return DamagedModel(
        f"The stored model {model_id} fails its checksum. Restore it from a backup, or delete it and refit."
    )
