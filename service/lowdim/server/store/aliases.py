"""Names that point at models, and move in one step."""

from collections import defaultdict
from dataclasses import dataclass

import sqlalchemy as sql
from sqlalchemy import Connection
from sqlalchemy.dialects import postgresql, sqlite

from lowdim.errors import Conflict, NotFound, PreconditionFailed, quoted
from lowdim.server.store.schema import aliases

TARGET = sql.select(aliases.c.model_id).where(aliases.c.alias == sql.bindparam("reference"))


@dataclass(frozen=True)
class Precondition:
    """The models that an alias must, and must not, point at. `*` stands for any."""

    one_of: set[str] | None = None
    none_of: set[str] | None = None

    def require(self, alias: str, model_id: str | None) -> None:
        """Refuse unless an alias that points at this model, or at none, meets the condition."""
        names = {model_id, "*"} if model_id else set()
        if (self.one_of is not None and not names & self.one_of) or names & (self.none_of or set()):
            state = f"points at {model_id}" if model_id else "does not exist"
            raise PreconditionFailed(f"The alias {quoted(alias)} {state}, so it was not changed. Get its ETag again.")


def move(connection: Connection, alias: str, model_id: str, precondition: Precondition) -> None:
    """Point an alias at a model, if it meets a precondition."""
    precondition.require(alias, before := held(connection, alias))
    try:
        point(connection, alias, model_id, move=before is not None)
    except Conflict:  # Another request has just made the alias.
        move(connection, alias, model_id, precondition)


def point(connection: Connection, alias: str, model_id: str, *, move: bool) -> None:
    """Make an alias. One that exists is a conflict, unless it may `move`."""
    insert = (sqlite.insert if connection.dialect.name == "sqlite" else postgresql.insert)(aliases)
    insert = insert.values(alias=alias, model_id=model_id)
    upsert = insert.on_conflict_do_update(index_elements=["alias"], set_={"model_id": model_id})
    if connection.scalar((upsert if move else insert.on_conflict_do_nothing()).returning(aliases.c.alias)) is None:
        raise taken(alias)


def held(connection: Connection, alias: str) -> str | None:
    """Give the model that an alias points at, and keep it from moving until the transaction ends."""
    model_id: str | None = connection.scalar(TARGET.with_for_update(), {"reference": alias})
    return model_id


def taken(alias: str) -> Conflict:
    """Give the error for an alias that exists already."""
    return Conflict(
        f"The alias {quoted(alias)} points at another model. Set move_alias=true to move it, or choose another.",
        fixes=[{"move_alias": True}],
    )


def target(connection: Connection, alias: str) -> str:
    """Give the ID of an alias's model."""
    model_id: str | None = connection.scalar(TARGET, {"reference": alias})
    if model_id is None:
        raise missing(alias)
    return model_id


def missing(alias: str) -> NotFound:
    """Give the error for an alias that does not exist."""
    return NotFound(f"There is no alias {quoted(alias)}. GET /v1/aliases lists those there are.")


def every(connection: Connection) -> list[dict[str, str]]:
    """List all aliases with their models, by name."""
    return [
        {"alias": row.alias, "model_id": row.model_id}
        for row in connection.execute(aliases.select().order_by(aliases.c.alias))
    ]


def of_models(connection: Connection, model_ids: list[str]) -> dict[str, list[str]]:
    """Give the aliases of each of these models."""
    names = defaultdict(list)
    for row in connection.execute(aliases.select().where(aliases.c.model_id.in_(model_ids)).order_by(aliases.c.alias)):
        names[row.model_id].append(row.alias)
    return names


def delete(connection: Connection, alias: str, precondition: Precondition) -> None:
    """Delete an alias, if it meets a precondition."""
    precondition.require(alias, held(connection, alias))
    if not connection.execute(aliases.delete().where(aliases.c.alias == alias)).rowcount:
        raise missing(alias)
