"""Pages of rows, newest first. A token is the last row's place, so a page costs the same at any depth."""

import re
import time
from datetime import UTC, datetime, timedelta
from typing import Any

import sqlalchemy as sql

from lowdim.errors import InvalidOption

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def microseconds(moment: datetime | None = None) -> int:
    """Give a time, by default now, as it is stored: in microseconds since 1970."""
    if moment is None:
        return time.time_ns() // 1000
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)


def moment(stored: int) -> datetime:
    """Undo `microseconds`."""
    return _EPOCH + timedelta(microseconds=stored)


def page(
    connection: sql.Connection, table: sql.FromClause, conditions: list[Any], size: int, token: str | None
) -> tuple[list[Any], str | None]:
    """Give the rows after a token that meet the conditions, and the token for those that follow."""
    if token:
        if not (last := re.fullmatch(r"([0-9]{1,18})\.([a-z0-9_]+)", token)):
            raise InvalidOption("page_token is not one that a list gave. Pass next_page_token as it came.")
        place = sql.tuple_(sql.literal(int(last[1]), sql.BigInteger), sql.literal(last[2]))
        conditions = [*conditions, sql.tuple_(table.c.created_at, table.c.id) < place]
    query = table.select().where(*conditions).order_by(table.c.created_at.desc(), table.c.id.desc())
    rows = list(connection.execute(query.limit(size + 1)))
    return rows[:size], f"{rows[size - 1].created_at}.{rows[size - 1].id}" if len(rows) > size else None
