"""The record of long work. A job ends exactly once: every change is conditional on its still having an owner."""

import secrets
from dataclasses import dataclass
from typing import Any

import orjson
import sqlalchemy as sql
from sqlalchemy import Connection

from lowdim.errors import Conflict, Forbidden, NotFound, quoted
from lowdim.server.auth import Caller, Permission
from lowdim.server.store.idempotency import IdempotencyKey
from lowdim.server.store.paging import microseconds, moment, page
from lowdim.server.store.schema import jobs

Job = dict[str, Any]

KEPT_DAYS = 30
LEASE_SECONDS = 20  # A job whose server has been silent this long has failed.
_UNFINISHED = jobs.c.owner.is_not(None)
_LISTED = sql.select(*(column for column in jobs.c if column is not jobs.c.result)).subquery()


@dataclass(frozen=True)
class Origin:
    """The request that begins a job."""

    caller: Caller
    key: IdempotencyKey | None = None
    is_private: bool = False
    """Whether the outcome tells of the caller's own table, which a key that may only read could not ask about."""


def create(connection: Connection, owner: str, origin: Origin) -> tuple[Job, bool]:
    """Give a new job, or the unfinished one that an earlier try of the same request began; and whether it is new."""
    caller, key = origin.caller, origin.key
    if key and (row := connection.execute(jobs.select().where(jobs.c.request_key == key.digest, _UNFINISHED)).first()):
        key.require_same(row.fingerprint)
        return _shown(row), False
    now, job_id = microseconds(), f"job_{secrets.token_hex(10)}"
    values = {"id": job_id, "status": "queued", "progress": 0, "owner": owner, "created_at": now, "heartbeat": now}
    values |= {"space": caller.space, "started_by": caller.name, "is_private": origin.is_private}
    connection.execute(jobs.delete().where(jobs.c.created_at < now - KEPT_DAYS * 86400 * 10**6, ~_UNFINISHED))
    connection.execute(
        jobs.insert().values(**values, request_key=key and key.digest, fingerprint=key and key.fingerprint)
    )
    return get(connection, caller, job_id), True


def get(connection: Connection, caller: Caller, job_id: str) -> Job:
    """Give a job, if it is one that the caller may see."""
    row = connection.execute(jobs.select().where(jobs.c.id == job_id, _seen_by(caller, jobs))).first()
    if row is None:
        raise missing(job_id)
    return _shown(row) | ({"result": orjson.loads(row.result)} if row.result else {})


def _seen_by(caller: Caller, table: sql.FromClause) -> sql.ColumnElement[bool]:
    """A key sees the jobs that it may cancel. If it may read, it also sees those of its space that are not private."""
    if Permission.READ not in caller.allowed or Permission.WRITE in caller.allowed:
        return _run_by(caller, table)
    return (table.c.space == caller.space) & ((table.c.started_by == caller.name) | ~table.c.is_private)


def _run_by(caller: Caller, table: sql.FromClause) -> sql.ColumnElement[bool]:
    """A key may cancel its own jobs, and if it may write, all those of its space."""
    in_space = table.c.space == caller.space
    return in_space if Permission.WRITE in caller.allowed else in_space & (table.c.started_by == caller.name)


def has_ended(connection: Connection, job_id: str) -> bool:
    """Tell whether a job has succeeded, failed or been cancelled."""
    return connection.scalar(sql.select(jobs.c.id).where(jobs.c.id == job_id, _UNFINISHED)) is None


def missing(job_id: str) -> NotFound:
    """Give the error for a job that does not exist."""
    return NotFound(f"There is no job {quoted(job_id)}. GET /v1/jobs lists those there are.")


def newest(connection: Connection, caller: Caller, size: int, token: str | None) -> tuple[list[Job], str | None]:
    """Give a page of jobs, newest first and without their results, and the token of the next page."""
    rows, next_token = page(connection, _LISTED, [_seen_by(caller, _LISTED)], size, token)
    return list(map(_shown, rows)), next_token


def beat(connection: Connection, job_id: str, progress: float | None) -> None:
    """Record that a job's server lives. `progress` is None until the work has begun."""
    further = sql.case((jobs.c.progress > (progress or 0), jobs.c.progress), else_=progress)
    state = {} if progress is None else {"status": "running", "progress": further}
    _change(connection, jobs.c.id == job_id, heartbeat=microseconds(), **state)


def pass_the_point_of_return(connection: Connection, job_id: str) -> None:
    """Mark a job as past cancelling, before a step that cannot be taken back."""
    if not _change(connection, jobs.c.id == job_id, status="running", progress=1):
        raise Conflict("The job has already ended.")


def succeed(connection: Connection, job_id: str, model_id: str | None, result: str | None = None) -> None:
    """End a job with its model, or with its result as JSON, unless it has ended already."""
    outcome = {"model_id": model_id, "result": result}
    if not _change(connection, jobs.c.id == job_id, status="succeeded", progress=1, owner=None, **outcome):
        raise Conflict("The job has already ended.")


def fail(connection: Connection, job_id: str, problem: dict[str, Any]) -> None:
    """End a job with a problem document."""
    _fail(connection, jobs.c.id == job_id, problem)


def cancel(connection: Connection, caller: Caller, job_id: str) -> Job:
    """End a job, if it can still be cancelled, and give it."""
    if connection.scalar(sql.select(jobs.c.id).where(jobs.c.id == job_id, _run_by(caller, jobs))) is None:
        get(connection, caller, job_id)
        raise Forbidden("This key may cancel only the jobs that it started. Use a key that may write.")
    _change(connection, (jobs.c.id == job_id) & (jobs.c.progress < 1), status="cancelled", owner=None)
    return get(connection, caller, job_id)


def has_orphans(connection: Connection, dead_owners: list[str]) -> bool:
    """Tell whether any unfinished job belongs to one of these servers, or to one that has fallen silent."""
    has_owner = jobs.c.owner > ""  # Unlike IS NOT NULL, it makes SQLite use the index.
    return connection.scalar(sql.select(jobs.c.id).where(has_owner, _orphaned(dead_owners)).limit(1)) is not None


def fail_orphans(connection: Connection, dead_owners: list[str], problem: dict[str, Any]) -> None:
    """Fail the jobs that `has_orphans` finds."""
    _fail(connection, _orphaned(dead_owners), problem)


def _orphaned(dead_owners: list[str]) -> sql.ColumnElement[bool]:
    return jobs.c.owner.in_(dead_owners) | (jobs.c.heartbeat < microseconds() - LEASE_SECONDS * 10**6)


def _fail(connection: Connection, which: sql.ColumnElement[bool], problem: dict[str, Any]) -> None:
    _change(connection, which, status="failed", error=orjson.dumps(problem).decode(), owner=None)


def _change(connection: Connection, which: sql.ColumnElement[bool], **values: Any) -> bool:
    return bool(connection.execute(jobs.update().where(which, _UNFINISHED).values(**values)).rowcount)


def _shown(row: Any) -> Job:
    error = row.error and orjson.loads(row.error)
    shown = {"id": row.id, "status": row.status, "progress": row.progress, "model_id": row.model_id, "error": error}
    return shown | {"created_at": moment(row.created_at)}
