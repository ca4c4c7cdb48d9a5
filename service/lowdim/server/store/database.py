"""Connections, transactions and migrations, kept off the event loop."""

import asyncio
import os
import sqlite3
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

import sqlalchemy as sql
from sqlalchemy import Connection

from lowdim.errors import Conflict, Error, NotFound, StorageFull, Unavailable
from lowdim.io.durable import sync
from lowdim.server.store import reserve, revisions
from lowdim.server.store.refusals import READ_ONLY, code_of, disk_full, translated
from lowdim.server.store.schema import models
from lowdim.server.store.urls import sqlite_file

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Statements = Callable[Concatenate[Connection, Arguments], Result]

READERS, LOADERS, WRITERS = 4, 2, 4
CONNECTIONS = READERS + LOADERS + WRITERS
LONG_LOG = 2**22
VACUUM_PAGES, FEW_PAGES = 256, 32  # A step of the second size fits into the reserve.
_MIGRATION_LOCK = 0x6C6F7764696D  # "lowdim"
_NEW_FILE = ("page_size = 16384", "auto_vacuum = INCREMENTAL")
_PRAGMAS = (
    "journal_mode = WAL",
    "synchronous = FULL",  # A commit outlives a power cut.
    "fullfsync = ON",  # On macOS too.
    "foreign_keys = ON",
    "secure_delete = FAST",  # `erase` cuts off whole free pages, since overwriting them would need free disk.
    "temp_store = MEMORY",  # A delete's statement journal must not need disk either.
    "wal_autocheckpoint = 0",  # Done by `_checkpoint`, after the caller has its answer.
    f"journal_size_limit = {16 * LONG_LOG}",
)


class Database:
    """Pools of connections and threads. Work is a function of a connection."""

    def __init__(self, url: sql.URL) -> None:
        self.file = sqlite_file(url)
        self._reserve = reserve.Reserve(self.file or Path())
        self._lacked_room = False  # At the last checkpoint. Only trying shows a quota.
        self._engine = _sqlite_engine(url) if self.file else _postgres_engine(url)
        self._readers, self._writers = ThreadPoolExecutor(READERS), ThreadPoolExecutor(1 if self.file else WRITERS)
        self._loaders = ThreadPoolExecutor(LOADERS)
        self.has_remains = bool(self.file)
        """Whether bytes of deleted models may be left, as after a crash or while a reader holds the log."""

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
        with translated(), self._engine.connect() as connection:
            return work(connection)

    async def write(
        self, work: Statements[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        """Run work in one transaction, which is durable when this returns."""
        return await self._write(lambda connection: work(connection, *args, **kwargs), frees=False)

    async def clean_up(
        self, work: Statements[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        """Do as `write` does, also on a full disk. It is for deletes, and for the record of jobs that have begun."""
        return await self._write(lambda connection: work(connection, *args, **kwargs), frees=True)

    async def _write(self, work: Callable[[Connection], Result], *, frees: bool) -> Result:
        def commit() -> Result:
            with self._begin() as connection:
                if not frees and self.is_full():
                    raise disk_full()
                result = work(connection)
                if self.file and not self._reserve.grow(self._room_to_keep(connection, for_deletes=not frees)):
                    raise disk_full()
                return result

        try:
            return await asyncio.wrap_future(self._writers.submit(self._with_room, commit, frees))
        finally:
            if self._has_long_log():
                self._writers.submit(self._shorten_log)

    def _with_room(self, change: Callable[[], Result], frees: bool) -> Result:
        """Make a change. If the disk is full, try again with an empty log, and if it `frees`, with the reserve."""
        with self._sole_writer():
            try:
                return change()
            except StorageFull:
                if not self.file:
                    raise
            self._checkpoint()
            try:
                if frees:
                    self._reserve.shrink(self._read(partial(self._room_to_keep, for_deletes=False)))
                return change()
            finally:
                self._checkpoint()

    def _room_to_keep(self, connection: Connection, *, for_deletes: bool = True) -> int:
        """The bytes by which a checkpoint will grow the file, and those that a delete may add to the log.

        A delete rewrites the pages that lead to a model's chunks, which are at most 1/400 of its size.
        """
        sqlite = _driver(connection)
        size = _pragma(sqlite, "page_count") * _pragma(sqlite, "page_size")
        growth = max(0, size - reserve.size_of(self.file or Path()))
        return growth + (reserve.LEAST + size // 256 if for_deletes else 0)

    def is_full(self) -> bool:
        """Tell whether SQLite's disk has room only for deletes."""
        return self.file is not None and (self._lacked_room or reserve.is_full(self.file.parent))

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """Open a transaction on the calling thread."""
        with self._sole_writer(), self._begin() as connection:
            yield connection

    @contextmanager
    def _begin(self) -> Iterator[Connection]:
        with translated(), self._engine.begin() as connection:
            if self.file:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    async def require_writable(self) -> None:
        """Raise unless a delete would be taken. It writes nothing, and waits for no writer."""
        if self.file:
            if not os.access(self.file, os.W_OK):
                raise Unavailable("The database's file is gone, or cannot be written. Tell the server's operator.")
        else:
            await self.read(lambda connection: connection.execute(models.delete().where(sql.false())).close())

    def migrate(self) -> None:
        """Bring the schema up to date. Servers take turns, and one that is killed here changes nothing."""
        if self.file:
            self._claim(self.file)
        with self.transaction() as connection:
            if not self.file:
                connection.execute(sql.select(sql.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            revisions.upgrade(connection)
        if self.file:
            with self._sole_writer():
                self._checkpoint()

    def _claim(self, file: Path) -> None:
        """Look at a file before we change its mode and its journal, since it may be another application's."""
        plain = sql.create_engine(self._engine.url, poolclass=sql.NullPool, connect_args={"timeout": 60})
        try:
            with translated(), self._sole_writer():
                if reserve.is_full(file.parent):  # Even to read, SQLite makes an index of its log.
                    self._reserve.shrink(max(0, self._reserve.size - reserve.MARGIN))
                if file.exists():
                    with plain.connect() as connection:
                        revisions.revision_of(connection)
                _make_private(file)
                self._engine.connect().close()  # The pool keeps that index from now on.
        except OSError as error:
            raise Unavailable(f"The database {file} cannot be opened: {error.strerror}.") from None

    def copy_to(self, target: Path) -> None:
        """Make a consistent copy, while others go on writing. It gets its name only when it is whole."""
        if not (self.file and self.file.exists()):
            raise NotFound("There is no SQLite store here. Set LOWDIM_DATA_DIR; for PostgreSQL, use pg_dump.")
        if target.exists():
            raise Conflict(f"{target} exists, and is never overwritten. Name a new file.")
        draft = target.with_name(f".{target.name}.partial")
        os.close(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600))
        with translated(), self._engine.connect() as connection:
            connection.exec_driver_sql("VACUUM INTO ?", (str(draft),))
        sync(draft)
        draft.rename(target)
        sync(target.parent)
        self.close()

    def close(self) -> None:
        """Wait for running work, and close every connection."""
        for threads in (self._readers, self._loaders, self._writers):
            threads.shutdown()
        with self._sole_writer():
            self._engine.dispose()

    def _sole_writer(self) -> AbstractContextManager[None]:
        """Lock out other processes: before 3.51.3, SQLite can corrupt a database written during a checkpoint."""
        return reserve.sole_writer(self.file) if self.file else nullcontext()

    def _has_long_log(self) -> bool:
        return self.file is not None and reserve.size_of(Path(f"{self.file}-wal")) > LONG_LOG

    async def erase(self) -> None:
        """Take deleted models' bytes out of the file and its log, in steps that let other writes in between."""
        if not self.file:
            return
        self.has_remains = True
        with suppress(Error):  # The delete itself still stands.
            while await asyncio.wrap_future(self._writers.submit(self._erase_some)):
                pass

    def _erase_some(self) -> bool:
        """Tell whether another step would erase more."""
        steps = iter((VACUUM_PAGES, FEW_PAGES))
        has_more = self._with_room(lambda: self._read(partial(_vacuum, pages=next(steps))), frees=True)
        with self._sole_writer():
            self.has_remains = not self._checkpoint() or has_more
        return has_more

    def _shorten_log(self) -> None:
        with self._sole_writer():
            if self._has_long_log():
                self._checkpoint()

    def _checkpoint(self) -> bool:
        """Empty the log, if need be into the reserve's room, and renew the reserve. Tell whether the log is empty."""
        with suppress(Error):
            try:
                return self._read(_empty_log)
            except StorageFull:
                self._reserve.shrink(0)
                return self._read(_empty_log)
            finally:
                size = self._read(self._room_to_keep)
                self._lacked_room = not self._reserve.grow(size + reserve.MARGIN)
                self._reserve.shrink(size)
        return False


def _driver(connection: Connection) -> sqlite3.Connection:
    return cast(sqlite3.Connection, connection.connection.driver_connection)


def _pragma(sqlite: sqlite3.Connection, name: str) -> int:
    return int(sqlite.execute(f"PRAGMA {name}").fetchone()[0])


def _vacuum(connection: Connection, pages: int) -> bool:
    """Cut so many free pages off the database, and tell whether more could follow."""
    sqlite = _driver(connection)
    before = _pragma(sqlite, "freelist_count")
    sqlite.executescript(f"PRAGMA incremental_vacuum({pages})")
    return 0 < _pragma(sqlite, "freelist_count") < before


def _empty_log(connection: Connection) -> bool:
    """Move the log into the database, and tell whether that was done: a reader may hold it up."""
    sqlite = _driver(connection)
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


def _sqlite_engine(url: sql.URL) -> sql.Engine:
    arguments = {"timeout": 60, "isolation_level": None}
    engine = sql.create_engine(url, pool_size=CONNECTIONS, hide_parameters=True, connect_args=arguments)
    sql.event.listen(engine, "connect", _configure_sqlite)
    return engine


def _configure_sqlite(connection: sqlite3.Connection, _: Any) -> None:
    is_new = not connection.execute("PRAGMA page_count").fetchone()[0]
    for pragma in _NEW_FILE * is_new + _PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")
    connection.create_function("lower", 1, lambda text: text and text.casefold())  # Its own knows only ASCII.


def _postgres_engine(url: sql.URL) -> sql.Engine:
    """Nothing outlives a transaction, not even a prepared statement: PgBouncer gives the next another session."""
    engine = sql.create_engine(
        url,
        pool_size=CONNECTIONS,
        pool_pre_ping=True,
        hide_parameters=True,
        isolation_level="READ COMMITTED",  # Whatever the default: after a lock, we must see what its holder wrote.
        connect_args={"prepare_threshold": None},
    )
    sql.event.listen(engine, "handle_error", _drop_read_only)
    return engine


def _drop_read_only(failure: sql.engine.ExceptionContext) -> None:
    """Empty the pool when its server has become a standby, so that new connections find the primary."""
    if code_of(failure.original_exception) == READ_ONLY:
        failure.is_disconnect = True
