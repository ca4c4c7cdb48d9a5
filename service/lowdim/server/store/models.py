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
from lowdim.persistence.container import FORMAT_VERSION, IN_MEMORY, Packed
from lowdim.server import log
from lowdim.server.store import aliases, jobs
from lowdim.server.store.paging import microseconds, page
from lowdim.server.store.retry import IdempotencyKey
from lowdim.server.store.schema import chunks, models, spent_keys
from lowdim.spool import spooled

CHUNK = 2**20
SPENT_KEY_DAYS = 30


class Moved(Exception):
    """The alias no longer points at the model that the new one was built on."""


class Repeated(Exception):
    """Another try of the same request has stored its model."""


@dataclass(frozen=True)
class Entry:
    id: str | None
    summary_json: bytes
    aliases: list[str]


def insert(
    connection: Connection,
    model: Packed,
    alias: str | None,
    move: bool,
    retry: IdempotencyKey | None,
    job: str | None,
    replacing: str | None = None,
) -> None:
    """Store the model with its alias, its key and its job's success: all or nothing.

    With `replacing`, the alias must still point at that model.
    """
    if alias and replacing and aliases.held(connection, alias) != replacing:
        raise Moved
    if retry and made_by(connection, retry):
        raise Repeated
    summary, sizes = model.summary, orjson.dumps({name: part.size for name, part in model.parts.items()}).decode()
    assert summary.id is not None
    row = {
        "id": summary.id,
        "method": summary.method,
        "name": summary.name,
        "created_at": microseconds(summary.created_at),
        "format": FORMAT_VERSION,
        "parts": sizes,
        "checksum": _checksum(model.summary_json, summary.id, sizes, FORMAT_VERSION),
        "request_key": retry and retry.key,
        "fingerprint": retry and retry.fingerprint,
        "summary": model.summary_json,
    }
    connection.execute(_INSERT_MODEL, row)
    for name, part in model.parts.items():
        for number, data in enumerate(part.chunks(CHUNK)):
            place = {"model_id": summary.id, "part": name, "number": number}
            connection.execute(_INSERT_CHUNK, {**place, "data": data, "checksum": _checksum(data, *place.values())})
    if alias:
        aliases.point(connection, alias, summary.id, move=move)
    if job:
        jobs.succeed(connection, job, summary.id)


_INSERT_MODEL, _INSERT_CHUNK = models.insert(), chunks.insert()
_RESOLVE = sql.select(models.c.id).where(models.c.id == sql.bindparam("reference")).union_all(aliases.TARGET)
# One statement, so that an alias that moves meanwhile never leads to a deleted model.
_BY_REFERENCE = models.select().where(models.c.id.in_(_RESOLVE))


def resolve(connection: Connection, reference: str) -> str:
    model_id: str | None = connection.scalar(_RESOLVE, {"reference": reference})
    if model_id is None:
        raise missing(reference)
    return model_id


def pinned(connection: Connection, reference: str) -> str:
    """Give a model's ID, and keep the model from being deleted until the transaction ends."""
    while True:
        model_id = resolve(connection, reference)
        if connection.scalar(sql.select(models.c.id).where(models.c.id == model_id).with_for_update(read=True)):
            return model_id


def missing(reference: str) -> NotFound:
    return NotFound(f"No model has the ID or alias {quoted(reference)}. GET /v1/models lists those there are.")


def made_by(connection: Connection, retry: IdempotencyKey) -> Entry | None:
    """Give the model that an earlier try of this request made.

    If that was an update, and its model has since been deleted, its rows live on in what its alias now holds.
    """
    stored = sql.select(models.c.id, models.c.fingerprint).where(models.c.request_key == retry.key)
    spent = sql.select(sql.null(), spent_keys.c.fingerprint).where(spent_keys.c.request_key == retry.key)
    if (row := connection.execute(stored.union_all(spent) if retry.parent else stored).first()) is None:
        return None
    retry.require_same(row.fingerprint)
    if row.id is None and not connection.scalar(aliases.TARGET, {"reference": retry.parent}):
        raise Conflict("This request has already been carried out, and its model has since been deleted.")
    return entry(connection, row.id or retry.parent or "")


def entry(connection: Connection, reference: str) -> Entry:
    row = connection.execute(_BY_REFERENCE, {"reference": reference}).first()
    if row is None:
        raise missing(reference)
    if not _is_whole(row):
        raise _damaged(row.id)
    return Entry(row.id, row.summary, aliases.of_models(connection, [row.id])[row.id])


def load(connection: Connection, model_id: str, wanted: tuple[str, ...]) -> Packed:
    row = _row(connection, model_id)
    sizes = {name: size for name, size in orjson.loads(row.parts).items() if name in wanted}
    return Packed(
        row.summary, {name: spooled(_chunks(connection, model_id, name, sizes[name]), IN_MEMORY) for name in sizes}
    )


def newest(
    connection: Connection,
    page_size: int,
    page_token: str | None = None,
    method: str | None = None,
    name: str | None = None,
    search: str | None = None,
    created_before: datetime | None = None,
) -> tuple[list[Entry], str | None]:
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
    """With its place, so that bytes in the wrong row are damage too."""
    return zlib.crc32(data, zlib.crc32(" ".join(map(str, place)).encode()))


def _damaged(model_id: str) -> DamagedModel:
    return DamagedModel(
        f"The stored model {model_id} fails its checksum. Restore it from a backup, or delete it and refit."
    )
