"""Which schema a database has, and the way to ours. Other applications' tables may lie beside it."""

import time

import sqlalchemy as sql
from sqlalchemy import Connection

from lowdim.errors import Unavailable, listed
from lowdim.server.failures import log_cause
from lowdim.server.store.refusals import code_of
from lowdim.server.store.schema import REVISION, metadata

VERSIONS = sql.table("lowdim_version", sql.column("version_num"))
# The first revisions were recorded under Alembic's default name, which any application may be using.
_SHARED, _EARLY = sql.table("alembic_version", sql.column("version_num")), ("0001", "0002", "0003")


def revision_of(connection: Connection) -> str | None:
    """Give the schema's revision, or None where there is no store yet. Refuse a database that we must not change."""
    inspector = sql.inspect(connection)
    names = {name.lower() for name in (*inspector.get_table_names(), *inspector.get_view_names())}
    revision: str | None = None
    if VERSIONS.name in names:
        revision = connection.scalar(VERSIONS.select())
    elif {_SHARED.name, "models", "chunks"} <= names and _has_our_models(inspector):
        revision = connection.scalar(_SHARED.select().where(_SHARED.c.version_num.in_(_EARLY)))
    if revision is None and (taken := sorted(names & metadata.tables.keys())):
        raise Unavailable(
            f"The database has tables that are not lowdim's, under names that it needs: {listed(taken)}. "
            "Nothing was changed. Set LOWDIM_DATABASE_URL to a database of its own."
        )
    if revision and revision > REVISION:
        raise Unavailable(f"The database is of a later release (schema {revision}). Upgrade lowdim.")
    return revision


def _has_our_models(inspector: sql.Inspector) -> bool:
    return {"parts", "checksum", "request_key", "summary"} <= {each["name"] for each in inspector.get_columns("models")}


def upgrade(connection: Connection) -> None:
    """Bring the schema up to date, within the caller's transaction."""
    revision, is_recorded = revision_of(connection), sql.inspect(connection).has_table(VERSIONS.name)
    if is_recorded and revision == REVISION:
        return
    from alembic import command  # Slow to import, and needed once a release.
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "lowdim.server.store:migrations")
    if revision and not is_recorded:
        command.stamp(config, revision)
        _leave_shared_table(connection, revision)
    if revision and connection.dialect.name == "postgresql":
        _lock_tables(connection)
    command.upgrade(config, "head")


def _lock_tables(connection: Connection) -> None:
    """Take all our tables or none, so that an upgrade never deadlocks with running servers, or holds them up long."""
    names = ", ".join(sorted(metadata.tables.keys() & sql.inspect(connection).get_table_names()))
    while True:
        try:
            with connection.begin_nested():
                connection.exec_driver_sql("SET LOCAL lock_timeout = 100")  # Deadlocks are broken after 1,000 ms.
                connection.exec_driver_sql(f"LOCK TABLE {names}")
                connection.exec_driver_sql("SET LOCAL lock_timeout = DEFAULT")
            return
        except sql.exc.DBAPIError as error:
            if code_of(error.orig or error) != "55P03":
                raise
        log_cause("upgrade_waiting", "another session, such as a backup, is using the tables")
        time.sleep(0.2)


def _leave_shared_table(connection: Connection, revision: str) -> None:
    connection.execute(_SHARED.delete().where(_SHARED.c.version_num == revision))
    if connection.scalar(_SHARED.select()) is None:
        connection.exec_driver_sql(f"DROP TABLE {_SHARED.name}")
