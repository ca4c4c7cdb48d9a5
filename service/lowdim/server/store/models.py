"""Stored models: a summary, and parts in checksummed chunks."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import orjson
import sqlalchemy as sql
from sqlalchemy import Connection

from lowdim.errors import Conflict, DamagedModel, NotFound, listed, quoted
from lowdim.methods.summary import Summary
from lowdim.persistence import versions
from lowdim.persistence.container import IN_MEMORY, PackedModel, Parts, parts_to_load
from lowdim.server import log
from lowdim.server.store import aliases, jobs
from lowdim.server.store.idempotency import IdempotencyKey
from lowdim.server.store.paging import microseconds, page
from lowdim.server.store.schema import chunks, models, spent_keys
from lowdim.spool import spooled

CHUNK = 2**20
SPENT_KEY_DAYS = 30


class Moved(Exception):
    """The alias no longer points at the model that the new one was built on."""


class Spent(Exception):
    """An earlier try of this request made a model, which has since been deleted."""


@dataclass(frozen=True)
class Entry:
    """A model as it is listed."""

    id: str | None
    summary_json: bytes
    aliases: list[str]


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


def insert(connection: Connection, new: Insertion) -> None:
    """Store a model with its alias, its key and its job's success: all or nothing."""
    summary, packed, key = new.summary, new.packed, new.key
    if new.alias and new.replaces_parent and aliases.held(connection, new.alias) != summary.parent:
        raise Moved
    sizes = orjson.dumps({name: part.size for name, part in packed.parts.items()}).decode()
    row = {
        "id": packed.id,
        "method": summary.method,
        "name": summary.name,
        "created_at": microseconds(summary.created_at),
        "format": packed.version,
        "parts": sizes,
        "checksum": _checksum(packed.summary_json, packed.id, sizes, packed.version),
        "request_key": key and key.digest,
        "fingerprint": key and key.fingerprint,
        "summary": packed.summary_json,
    }
    connection.execute(_INSERT_MODEL, row)
    if key and new.builds_on_parent:  # After the insert, which waits for any delete of the key's earlier model.
        _require_unspent(connection, key)
    for name, part in packed.parts.items():
        for number, data in enumerate(part.chunks(CHUNK)):
            place = {"model_id": packed.id, "part": name, "number": number}
            connection.execute(_INSERT_CHUNK, {**place, "data": data, "checksum": _checksum(data, *place.values())})
    if new.alias:
        aliases.point(connection, new.alias, packed.id, move=new.move_alias)
    if new.job_id:
        jobs.succeed(connection, new.job_id, packed.id)


def _require_unspent(connection: Connection, key: IdempotencyKey) -> None:
    if fingerprint := connection.scalar(
        sql.select(spent_keys.c.fingerprint).where(spent_keys.c.request_key == key.digest)
    ):
        key.require_same(fingerprint)
        raise Spent


_INSERT_MODEL, _INSERT_CHUNK = models.insert(), chunks.insert()
_RESOLVE = sql.select(models.c.id).where(models.c.id == sql.bindparam("reference")).union_all(aliases.TARGET)
# One statement, so that an alias that moves meanwhile never leads to a deleted model.
_BY_REFERENCE = models.select().where(models.c.id.in_(_RESOLVE))


def resolve(connection: Connection, reference: str) -> str:
    """Give the ID that an ID or an alias stands for."""
    model_id: str | None = connection.scalar(_RESOLVE, {"reference": reference})
    if model_id is None:
        raise missing(reference)
    return model_id


def point_alias(connection: Connection, alias: str, reference: str, precondition: aliases.Precondition) -> str:
    """Point an alias at a model, and give that model's ID. Its row is locked, so that it is not deleted meanwhile."""
    while True:
        model_id = resolve(connection, reference)
        if connection.scalar(sql.select(models.c.id).where(models.c.id == model_id).with_for_update(read=True)):
            aliases.move(connection, alias, model_id, precondition)
            return model_id


def missing(reference: str) -> NotFound:
    """Give the error for a model that does not exist."""
    return NotFound(f"No model has the ID or alias {quoted(reference)}. GET /v1/models lists those there are.")


def made_by(connection: Connection, key: IdempotencyKey) -> Entry | None:
    """Give the model that an earlier try of this request made, if it still exists."""
    row = connection.execute(models.select().where(models.c.request_key == key.digest)).first()
    if row is None:
        return None
    key.require_same(row.fingerprint)
    return _entry(connection, row)


def entry(connection: Connection, reference: str) -> Entry:
    """Give the summary and aliases of the model that an ID or an alias names."""
    row = connection.execute(_BY_REFERENCE, {"reference": reference}).first()
    if row is None:
        raise missing(reference)
    return _entry(connection, row)


def _entry(connection: Connection, row: Any) -> Entry:
    if not _is_whole(row):
        raise _damaged(row.id)
    return Entry(row.id, row.summary, aliases.of_models(connection, [row.id])[row.id])


def load(connection: Connection, model_id: str, wanted: Parts) -> PackedModel:
    """Give the parts of a model that a use needs, each checked against its checksums."""
    row = _row(connection, model_id)
    versions.require_known(row.format)
    sizes = orjson.loads(row.parts)
    parts = {
        name: spooled(_chunks(connection, model_id, name, sizes[name]), IN_MEMORY)
        for name in parts_to_load(wanted, sizes)
    }
    return PackedModel(model_id, row.format, row.summary, parts)


def newest(
    connection: Connection,
    page_size: int,
    page_token: str | None = None,
    method: str | None = None,
    name: str | None = None,
    search: str | None = None,
    created_before: datetime | None = None,
) -> tuple[list[Entry], str | None]:
    """Give a page of the models that match, newest first, and the token of the next page."""
    conditions = [] if name is None else [models.c.name == name]
    if method:  # With a name, the name's index is the one to use.
        conditions.append((models.c.method + "" if conditions else models.c.method) == method)
    if search:
        conditions.append(
            sql.or_(*(column.icontains(search, autoescape=True) for column in (models.c.name, models.c.id)))
        )
    if created_before:
        conditions.append(models.c.created_at < microseconds(created_before))
    rows, next_token = page(connection, models, conditions, page_size, page_token)
    names = aliases.of_models(connection, [row.id for row in rows])
    return [Entry(row.id, row.summary, names[row.id]) for row in rows if _is_whole(row)], next_token


def delete(connection: Connection, reference: str) -> str:
    """Delete a model, unless an alias points at it. Gives its ID."""
    model_id = resolve(connection, reference)
    row = connection.execute(models.select().where(models.c.id == model_id).with_for_update()).first()
    if names := aliases.of_models(connection, [model_id])[model_id]:
        raise Conflict(f"The alias {listed(names)} points at this model. Move or delete the alias first.")
    connection.execute(models.delete().where(models.c.id == model_id))
    if row and row.request_key and _is_whole(row):
        _keep_key_of_update(connection, row)
    return model_id


def _keep_key_of_update(connection: Connection, row: Any) -> None:
    """Later models hold an update's rows, so its retry must be known even when its own model is gone."""
    summary, now = orjson.loads(row.summary), microseconds()
    if summary["parent"] and summary["options"].get("updatable"):
        expired = spent_keys.c.deleted_at < now - SPENT_KEY_DAYS * 86400 * 10**6
        connection.execute(spent_keys.delete().where(expired | (spent_keys.c.request_key == row.request_key)))
        spent = {"request_key": row.request_key, "fingerprint": row.fingerprint, "deleted_at": now}
        connection.execute(spent_keys.insert(), spent)


def _row(connection: Connection, model_id: str) -> Any:
    row = connection.execute(models.select().where(models.c.id == model_id)).first()
    if row is None:
        raise missing(model_id)
    if not _is_whole(row):
        raise _damaged(model_id)
    return row


def _is_whole(row: Any) -> bool:
    whole = isinstance(row.summary, bytes) and row.checksum == _checksum(row.summary, row.id, row.parts, row.format)
    if not whole:
        log.event("damaged_model", model_id=row.id)
    return bool(whole)


def _chunks(connection: Connection, model_id: str, part: str, size: int) -> Iterator[bytes]:
    query = sql.select(chunks.c.data, chunks.c.checksum).where(chunks.c.model_id == model_id, chunks.c.part == part)
    for number in range(-(-size // CHUNK)):
        row = connection.execute(query.where(chunks.c.number == number)).first()
        if (
            row is None
            or not isinstance(row.data, bytes)
            or row.checksum != _checksum(row.data, model_id, part, number)
        ):
            _row(connection, model_id)  # It may just have been deleted.
            log.event("damaged_model", model_id=model_id)
            raise _damaged(model_id)
        yield row.data


def _checksum(data: bytes, *place: object) -> int:
    """Give a CRC of bytes and their place, so that bytes in the wrong row are damage too."""
    return zlib.crc32(data, zlib.crc32(" ".join(map(str, place)).encode()))


def _damaged(model_id: str) -> DamagedModel:
    return DamagedModel(
        f"The stored model {model_id} fails its checksum. Restore it from a backup, or delete it and refit."
    )
