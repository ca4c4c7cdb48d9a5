"""Models that are past their time, and that no alias holds. No query finds them, and a sweeper then deletes them."""

import sqlalchemy as sql
from sqlalchemy import Connection

from lowdim.server.store import chunks, schema
from lowdim.server.store.paging import microseconds
from lowdim.server.store.schema import aliases, models
from lowdim.spool import Blob

MOST_AT_ONCE = 10  # Deleting so many fits into SQLite's reserve.
_LIFETIME = "lifetime"
"""A part that the model does not list: its `expires_in` in microseconds, once its two times no longer tell that."""

_NOW = sql.bindparam("now", callable_=microseconds, type_=sql.BigInteger)
_IS_HELD = sql.exists().where(aliases.c.model_id == models.c.id).correlate(models)
EXPIRED = (models.c.expires_at <= _NOW) & ~_IS_HELD
ALIVE = models.c.expires_at.is_(None) | ~EXPIRED


def renew(connection: Connection, model_id: str) -> None:
    """Start a model's `expires_in` again, if the alias that has just left it was its last."""
    ours = models.c.id == model_id
    query = sql.select(models.c.expires_at - models.c.created_at).where(ours, models.c.expires_at.is_not(None))
    # Aliases that leave at once take turns at this lock, and the last one's next statement sees that none is left.
    span = connection.scalar(query.with_for_update(key_share=True))
    if span is None or connection.scalar(query.where(_IS_HELD)) is not None:
        return
    stored = schema.chunks.c
    lifetime = connection.scalar(sql.select(stored.data).where(stored.model_id == model_id, stored.part == _LIFETIME))
    if lifetime is None:
        chunks.write(connection, model_id, _LIFETIME, Blob(lifetime := b"%d" % span))
    connection.execute(models.update().where(ours).values(expires_at=microseconds() + int(lifetime)))


def is_due(connection: Connection) -> bool:
    """Tell whether any model has expired."""
    return connection.scalar(sql.select(models.c.id).where(EXPIRED).limit(1)) is not None


def claim(connection: Connection, which: sql.ColumnElement[bool] | None = None) -> list[str]:
    """Lock some expired models until the transaction ends, and give their IDs.

    A sweeper passes by those that another server has locked. Whoever names `which` it wants waits for them.
    """
    query = sql.select(models.c.id).where(EXPIRED, sql.true() if which is None else which).limit(MOST_AT_ONCE)
    locked = list(connection.scalars(query.with_for_update(of=models, skip_locked=which is None)))
    # Only a new statement sees an alias that was committed while the first one ran.
    return list(connection.scalars(query.where(models.c.id.in_(locked)))) if locked else []
