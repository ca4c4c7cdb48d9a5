"""Names that point at models, and move in one step."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sql
from sqlalchemy import Connection
from sqlalchemy.dialects import postgresql, sqlite

from lowdim.errors import Conflict, NotFound, PreconditionFailed, quoted
from lowdim.server.store import expiry
from lowdim.server.store.paging import moment
from lowdim.server.store.schema import alias_moves, aliases, qualified

KEPT_MOVES = 100

TARGET = sql.select(aliases.c.model_id).where(aliases.c.alias == sql.bindparam("alias"))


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


def move(connection: Connection, space: str, alias: str, model_id: str, precondition: Precondition) -> None:
    """Point an alias at a model, if it meets a precondition."""
    precondition.require(alias, before := held(connection, space, alias))
    if before is None:
        try:
            create(connection, space, alias, model_id)
        except Conflict:  # Another request has just made the alias.
            move(connection, space, alias, model_id, precondition)
        return
    connection.execute(aliases.update().where(aliases.c.alias == qualified(space, alias)).values(model_id=model_id))
    older = _moves(space, alias).with_only_columns(alias_moves.c.number).offset(KEPT_MOVES).correlate(None)
    connection.execute(alias_moves.delete().where(alias_moves.c.number.in_(older)))
    expiry.renew(connection, before)


def create(connection: Connection, space: str, alias: str, model_id: str) -> None:
    """Make an alias. One that exists is a conflict."""
    insert = (sqlite.insert if connection.dialect.name == "sqlite" else postgresql.insert)(aliases)
    insert = insert.values(alias=qualified(space, alias), space=space, model_id=model_id)
    if not connection.execute(insert.on_conflict_do_nothing().execution_options(preserve_rowcount=True)).rowcount:
        raise taken(alias)


def held(connection: Connection, space: str, alias: str) -> str | None:
    """Give the model that an alias points at, and keep it from moving until the transaction ends."""
    model_id: str | None = connection.scalar(TARGET.with_for_update(), {"alias": qualified(space, alias)})
    return model_id


def history(connection: Connection, space: str, alias: str) -> list[dict[str, Any]]:
    """List an alias's latest moves, newest first."""
    rows = connection.execute(_moves(space, alias).limit(KEPT_MOVES)).all()
    if not rows:
        raise missing(alias)
    return [{"model_id": row.model_id, "moved_at": moment(row.moved_at)} for row in rows]


def _moves(space: str, alias: str) -> sql.Select[Any]:
    ours = alias_moves.c.alias == qualified(space, alias)
    return alias_moves.select().where(ours).order_by(alias_moves.c.number.desc())


def taken(alias: str) -> Conflict:
    """Give the error for an alias that exists already."""
    return Conflict(
        f"The alias {quoted(alias)} points at another model. Set move_alias=true to move it, or choose another.",
        fixes=[{"move_alias": True}],
    )


def target(connection: Connection, space: str, alias: str) -> str:
    """Give the ID of an alias's model."""
    model_id: str | None = connection.scalar(TARGET, {"alias": qualified(space, alias)})
    if model_id is None:
        raise missing(alias)
    return model_id


def missing(alias: str) -> NotFound:
    """Give the error for an alias that does not exist."""
    return NotFound(f"There is no alias {quoted(alias)}. GET /v1/aliases lists those there are.")


def every(connection: Connection, space: str) -> list[dict[str, str]]:
    """List all aliases with their models, by name."""
    return [{"alias": alias, "model_id": model_id} for alias, model_id in connection.execute(_listed(space))]


def of_models(connection: Connection, space: str, model_ids: list[str]) -> dict[str, list[str]]:
    """Give the aliases of each of these models."""
    names = defaultdict(list)
    for alias, model_id in connection.execute(_listed(space).where(aliases.c.model_id.in_(model_ids))):
        names[model_id].append(alias)
    return names


def targets_with(space: str, text: str) -> sql.Select[Any]:
    """Give a query for the models whose aliases hold a text, in any letter case."""
    return sql.select(aliases.c.model_id).where(aliases.c.space == space, _bare(space).icontains(text, autoescape=True))


def _listed(space: str) -> sql.Select[str, str]:
    return sql.select(_bare(space), aliases.c.model_id).where(aliases.c.space == space).order_by(aliases.c.alias)


def _bare(space: str) -> sql.ColumnElement[str]:
    """Undo `qualified`, in a query."""
    return sql.func.substr(aliases.c.alias, len(qualified(space, "")) + 1, type_=sql.Text)


def delete(connection: Connection, space: str, alias: str, precondition: Precondition) -> None:
    """Delete an alias and its history, if it meets a precondition."""
    precondition.require(alias, model_id := held(connection, space, alias))
    if model_id is None:
        raise missing(alias)
    connection.execute(aliases.delete().where(aliases.c.alias == qualified(space, alias)))
    expiry.renew(connection, model_id)
