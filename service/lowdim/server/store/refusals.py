"""What the database's errors mean: the caller is told whether to try again, and the log gets the cause."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sql

from lowdim.errors import DamagedModel, Error, PeerFailure, StorageFull, Unavailable
from lowdim.server.failures import log_cause

READ_ONLY = "25006"
# What only the operator can mend, by code or by libpq's words, since a failure to connect has no code.
_LASTING = {
    r"^3D000|database .* does not exist|no such database": "does not exist",
    r"^28|authentication failed|no password supplied|role .* (does not exist|is not permitted)|pg_hba|no such user": (
        "refuses this server's user or password"
    ),
    r"^(42501|3F000|SQLITE_(READONLY|PERM|CANTOPEN))|permission denied": "does not give this server a right it needs",
    r"^(42P01|42703)|no such (table|column)": "lacks a table or column that this server needs",
    r"^42P07|^SQLITE_ERROR.* already exists": "holds another application's table under a name that lowdim needs",
    r"invalid (connection option|\w+ value)|unsupported startup|not support SSL|certificate": (
        "cannot be used with this server's settings"
    ),
}
# The messages of other classes of error may quote users' values.
_WITHOUT_VALUES = ("SQLITE", "08", "25", "28", "3D", "3F", "42", "53", "57")


class Clash(Exception):
    """A write broke a constraint, as when another request has just stored the same idempotency key."""


def code_of(error: BaseException) -> str:
    """Give a driver's error as SQLite's name for it, or as an SQLSTATE. A failure to connect has neither."""
    return getattr(error, "sqlite_errorname", None) or getattr(error, "sqlstate", None) or ""


@contextmanager
def translated() -> Iterator[None]:
    """Turn the database's errors into ours. They are logged here, since chores have no caller to tell."""
    try:
        yield
    except sql.exc.IntegrityError:
        raise Clash from None
    except (sql.exc.DBAPIError, sql.exc.TimeoutError, sqlite3.Error) as wrapped:
        error = getattr(wrapped, "orig", wrapped)
        code = code_of(error)
        words = " ".join(str(error).split()) if not code or code.startswith(_WITHOUT_VALUES) else ""
        log_cause("database_error", words, code=code or type(error).__name__)
        raise _refusal(code, words) from None


def disk_full() -> StorageFull:
    """The error for a write that the database's disk has no room for."""
    return StorageFull("The database's disk is full, and nothing was stored. Delete models or free space, then retry.")


def _refusal(code: str, words: str) -> Error:
    if code in ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE", "53100"):
        return disk_full()
    if code in ("SQLITE_CORRUPT", "SQLITE_NOTADB", "XX001", "XX002"):
        return DamagedModel("The database is damaged. Restore it from a backup.")
    for pattern, fault in _LASTING.items():
        if re.search(pattern, f"{code} {words}"):
            return Unavailable(f"The database {fault}. {PeerFailure.LASTING}")
    if code == READ_ONLY or "session is read-only" in words:
        return Unavailable("The database is read-only, as in a failover. Try again; if it lasts, tell the operator.")
    return Unavailable("The database cannot be reached. Try again in a few seconds.")
