"""Names that point at models, and move in one step."""

from collections import defaultdict

import sqlalchemy as sql
from sqlalchemy import Connection
from sqlalchemy.dialects import postgresql, sqlite

from lowdim.errors import Conflict, NotFound, quoted
from lowdim.store.schema import aliases

TARGET = sql.select(aliases.c.model_id).where(aliases.c.alias == sql.bindparam("reference"))


def point(connection: Connection, alias: str, model_id: str, *, move: bool) -> None:
    insert = (sqlite.insert if connection.dialect.name == "sqlite" else postgresql.insert)(aliases)
    insert = insert.values(alias=alias, model_id=model_id)
    upsert = insert.on_conflict_do_update(index_elements=["alias"], set_={"model_id": model_id})
    if connection.scalar((upsert if move else insert.on_conflict_do_nothing()).returning(aliases.c.alias)) is None:
        raise taken(alias)


def taken(alias: str) -> Conflict:
    return Conflict(
        f"The alias {quoted(alias)} points at another model. Set move_alias=true to move it, or choose another."
    )


def target(connection: Connection, alias: str) -> str:
    model_id: str | None = connection.scalar(TARGET, {"reference": alias})
    if model_id is None:
        raise missing(alias)
    return model_id


def missing(alias: str) -> NotFound:
    return NotFound(f"There is no alias {quoted(alias)}. GET /v1/aliases lists those there are.")


def every(connection: Connection) -> list[dict[str, str]]:
    return [
        {"alias": row.alias, "model_id": row.model_id}
        for row in connection.execute(aliases.select().order_by(aliases.c.alias))
    ]


def of_models(connection: Connection, model_ids: list[str]) -> dict[str, list[str]]:
    names = defaultdict(list)
    for row in connection.execute(aliases.select().where(aliases.c.model_id.in_(model_ids)).order_by(aliases.c.alias)):
        names[row.model_id].append(row.alias)
    return names


def delete(connection: Connection, alias: str) -> None:
    if not connection.execute(aliases.delete().where(aliases.c.alias == alias)).rowcount:
        raise missing(alias)
