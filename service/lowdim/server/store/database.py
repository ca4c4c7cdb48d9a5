"""Connections, transactions and migrations, kept off the event loop."""

import asyncio
import os
import sqlite3
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

import sqlalchemy as sql
from sqlalchemy import Connection

from lowdim.errors import Conflict, DamagedModel, Error, NotFound, StorageFull, Unavailable
from lowdim.server import log
from lowdim.server.locks import locked
from lowdim.server.store.schema import REVISION

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Statements = Callable[Concatenate[Connection, Arguments], Result]

READERS, LOADERS, WRITERS = 4, 2, 4
LONG_LOG, VACUUM_PAGES = 2**22, 256
_MIGRATION_LOCK = 0x6C6F7764696D  # "lowdim"
_NEW_FILE = ("page_size = 16384", "auto_vacuum = INCREMENTAL")
_PRAGMAS = (
    "journal_mode = WAL",
    "synchronous = FULL",  # A commit outlives a power cut.
    "foreign_keys = ON",
    "secure_delete = FAST",  # `erase` cuts off whole free pages, since overwriting them would need free disk.
    "wal_autocheckpoint = 0",  # Done by `_checkpoint`, after the caller has its answer.
    f"journal_size_limit = {16 * LONG_LOG}",
)


class Clash(Exception):
    """A write broke a constraint, as when another request has just stored the same idempotency key."""


def database_url(given: str | None, data_dir: Path) -> sql.URL:
    """Give the URL to connect to: the operator's, or that of the SQLite file in the data directory."""
    url = sql.make_url(given) if given else sql.URL.create("sqlite", database=str(data_dir / "lowdim.sqlite3"))
    if url.get_backend_name() in ("postgres", "postgresql"):
        patience = {"connect_timeout": "5", "tcp_user_timeout": "15000", "keepalives_idle": "10"}
        return url.set(drivername="postgresql+psycopg", query=patience | dict(url.query))
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise Unavailable("LOWDIM_DATABASE_URL must be postgresql://… or sqlite:///path.")
    return url


class Database:
    """Pools of connections and threads. Work is a function of a connection."""

    def __init__(self, url: sql.URL) -> None:
        self.file = Path(url.database or "") if url.get_backend_name() == "sqlite" else None
        self._engine = sql.create_engine(
            url,
            pool_size=READERS + LOADERS + WRITERS,
            pool_pre_ping=not self.file,
            hide_parameters=True,
            connect_args={"timeout": 60, "isolation_level": None} if self.file else {},
        )
        self._readers, self._writers = ThreadPoolExecutor(READERS), ThreadPoolExecutor(1 if self.file else WRITERS)
        self._loaders = ThreadPoolExecutor(LOADERS)
        self.has_remains = bool(self.file)
        """Whether bytes of deleted models may be left, as after a crash or while a reader holds the log."""
        if self.file:
            sql.event.listen(self._engine, "connect", _configure_sqlite)

    async def read(
        self, work: Statements[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        """Run short work that only reads."""
        return await asyncio.wrap_future(
            self._readers.submit(self._read, lambda connection: work(connection, *args, **kwargs))
        )

    async def read_at_length(self, work: Callable[[Connection], Result]) -> Result:
        """Run long work that only reads, on threads of its own, so that it holds up no short read."""
        return await asyncio.wrap_future(self._loaders.submit(self._read, work))

    def _read(self, work: Callable[[Connection], Result]) -> Result:
        with _translated(), self._engine.connect() as connection:
            return work(connection)

    async def write(
        self, work: Statements[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        """Run work in one transaction, which is durable when this returns."""

        def run() -> Result:
            with self.transaction() as connection:
                return work(connection, *args, **kwargs)

        try:
            return await asyncio.wrap_future(self._writers.submit(run))
        finally:
            if self.file and self._log_size() > LONG_LOG:
                self._writers.submit(self._checkpoint)

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """Open a transaction on the calling thread."""
        with _translated(), self._sole_writer(), self._engine.begin() as connection:
            if self.file:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def migrate(self) -> None:
        """Bring the schema up to date. Servers take turns, and one that is killed here changes nothing."""
        if self.file:
            _make_private(self.file)
        with self.transaction() as connection:
            if not self.file:
                connection.execute(sql.select(sql.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            versioned = sql.inspect(connection).has_table("alembic_version")
            revision = connection.scalar(sql.text("SELECT version_num FROM alembic_version")) if versioned else ""
            if revision > REVISION:
                raise Unavailable(f"The database is of a later release (schema {revision}). Upgrade lowdim.")
            if revision != REVISION:
                _upgrade(connection)

    def copy_to(self, target: Path) -> None:
        """Make a consistent copy, while others go on writing. It gets its name only when it is whole."""
        if not (self.file and self.file.exists()):
            raise NotFound("There is no SQLite store here. Set LOWDIM_DATA_DIR; for PostgreSQL, use pg_dump.")
        if target.exists():
            raise Conflict(f"{target} exists, and is never overwritten. Name a new file.")
        partial = target.with_name(f".{target.name}.partial")
        os.close(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600))
        with _translated(), self._engine.connect() as connection, partial.open("rb") as file:
            connection.exec_driver_sql("VACUUM INTO ?", (str(partial),))
            os.fsync(file.fileno())
        partial.rename(target)
        self.close()

    def close(self) -> None:
        """Wait for running work, and close every connection."""
        for threads in (self._readers, self._loaders, self._writers):
            threads.shutdown()
        with self._sole_writer():
            self._engine.dispose()

    def _sole_writer(self) -> AbstractContextManager[None]:
        """Lock out other processes: before 3.51.3, SQLite can corrupt a database written during a checkpoint."""
        return locked(self.file.with_name(self.file.name + "-lock")) if self.file else nullcontext()

    def _log_size(self) -> int:
        with suppress(OSError):
            return Path(f"{self.file}-wal").stat().st_size
        return 0

    async def erase(self) -> None:
        """Take deleted models' bytes out of the file and its log, in steps that let other writes in between."""
        if not self.file:
            return
        self.has_remains = True
        with suppress(Error):  # On a full disk, the delete itself still stands.
            while await asyncio.wrap_future(self._writers.submit(self._erase_some)):
                pass

    def _erase_some(self) -> bool:
        """Tell whether another step would erase more."""
        with self._alone() as sqlite:
            before = _free_pages(sqlite)
            sqlite.executescript(f"PRAGMA incremental_vacuum({VACUUM_PAGES})")
            is_emptied, has_more = _empty_log(sqlite), 0 < _free_pages(sqlite) < before
            self.has_remains = has_more or not is_emptied
            return has_more

    def _checkpoint(self) -> None:
        with suppress(Error, RuntimeError), self._alone() as sqlite:
            if self._log_size() > LONG_LOG:
                _empty_log(sqlite)

    @contextmanager
    def _alone(self) -> Iterator[Any]:
        with _translated(), self._sole_writer(), self._engine.connect() as connection:
            yield connection.connection.driver_connection


def _free_pages(sqlite: sqlite3.Connection) -> int:
    return int(sqlite.execute("PRAGMA freelist_count").fetchone()[0])


def _empty_log(sqlite: sqlite3.Connection) -> bool:
    """Move the log into the database, and tell whether that was done: a reader may hold it up."""
    sqlite.execute("PRAGMA busy_timeout = 100")
    try:
        return not sqlite.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
    finally:
        sqlite.execute("PRAGMA busy_timeout = 60000")


def _make_private(file: Path) -> None:
    """SQLite gives its log the mode of the database, and a new database one that everyone can read."""
    os.close(os.open(file, os.O_RDONLY | os.O_CREAT, 0o600))
    for path in (file, Path(f"{file}-wal"), Path(f"{file}-shm")):
        with suppress(FileNotFoundError, PermissionError):
            if path.stat().st_mode & 0o007:
                path.chmod(0o600)


def _configure_sqlite(connection: sqlite3.Connection, _: Any) -> None:
    is_new = not connection.execute("PRAGMA page_count").fetchone()[0]
    for pragma in _NEW_FILE * is_new + _PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")
    connection.create_function("lower", 1, lambda text: text and text.casefold())  # Its own knows only ASCII.


def _upgrade(connection: Connection) -> None:
    from alembic import command  # Slow to import, and needed once a release.
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "lowdim.server.store:migrations")
    command.upgrade(config, "head")


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except sql.exc.IntegrityError:
        raise Clash from None
    except (sql.exc.DBAPIError, sql.exc.TimeoutError, sqlite3.Error) as error:
        cause = getattr(error, "orig", error)
        code = getattr(cause, "sqlite_errorname", None) or getattr(cause, "sqlstate", None) or type(cause).__name__
        log.event("database_error", code=code)
        if code in ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE", "53100"):
            raise StorageFull(
                "The database's disk is full, and nothing was stored. Free some space, then retry."
            ) from None
        if code in ("SQLITE_CORRUPT", "SQLITE_NOTADB", "XX001", "XX002"):
            raise DamagedModel("The database is damaged. Restore it from a backup.") from None
        raise Unavailable(f"The database cannot be reached ({code}). Try again in a few seconds.") from None
