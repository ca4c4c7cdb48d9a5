"""A request that may come twice."""

from dataclasses import dataclass

import sqlalchemy as sql
from sqlalchemy import Connection

from lowdim.errors import InvalidOption
from lowdim.server.store.paging import microseconds
from lowdim.server.store.schema import spent_keys

SPENT_KEY_DAYS = 30


class Spent(Exception):
    """An earlier try of this request made a model, which has since been deleted or has expired."""


@dataclass(frozen=True)
class IdempotencyKey:
    """Digests of a request's `Idempotency-Key`, `qualified` by its space, and of what the request asks."""

    digest: str
    fingerprint: str

    def require_same(self, fingerprint: str) -> None:
        """Refuse the key if an earlier request used it for other content."""
        if fingerprint != self.fingerprint:
            raise InvalidOption("This Idempotency-Key was used for other content. Send a new key with each request.")

    def require_unspent(self, connection: Connection) -> None:
        """Raise if the key has been spent."""
        query = sql.select(spent_keys.c.fingerprint).where(spent_keys.c.request_key == self.digest)
        if fingerprint := connection.scalar(query):
            self.require_same(fingerprint)
            raise Spent

    def spend(self, connection: Connection) -> None:
        """Remember the key for a while, though its model is gone."""
        now = microseconds()
        is_old = spent_keys.c.deleted_at < now - SPENT_KEY_DAYS * 86400 * 10**6
        connection.execute(spent_keys.delete().where(is_old | (spent_keys.c.request_key == self.digest)))
        spent = {"request_key": self.digest, "fingerprint": self.fingerprint, "deleted_at": now}
        connection.execute(spent_keys.insert(), spent)
