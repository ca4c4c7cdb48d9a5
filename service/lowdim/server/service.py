"""The parts of one server process."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar
from weakref import WeakValueDictionary

from lowdim.io.roots import StorageRoots
from lowdim.resources import Outgrown, ignore_progress
from lowdim.server import log
from lowdim.server.auth import Access
from lowdim.server.bodies import Receiver
from lowdim.server.jobs import Jobs
from lowdim.server.settings import Settings
from lowdim.server.store.catalog import Catalog
from lowdim.server.store.database import Database
from lowdim.server.workers.cluster import Cluster, map_parts
from lowdim.server.workers.runner import Report, Runner, Task
from lowdim.server.workers.scratch import Scratch
from lowdim.spool import IN_MEMORY

Result = TypeVar("Result")


class Service:
    """Holds the store, the workers and the settings, for as long as the process serves."""

    def __init__(self, settings: Settings, scratch: Scratch, runner: Runner, database: Database) -> None:
        self.settings, self.runner, self.database, self._scratch = settings, runner, database, scratch
        self.access = Access(settings)
        self.receiver = Receiver(settings, runner.admission.require_room)
        self.catalog = Catalog(database, settings.data_dir)
        self.jobs = Jobs(database, scratch)
        cluster = Cluster(settings.dask_scheduler, settings.dask_timeout_seconds) if settings.dask_scheduler else None
        self.roots = StorageRoots(settings.sources, settings.sinks, partial(map_parts, cluster))
        self._turns = WeakValueDictionary[tuple[str, str], asyncio.Lock]()

    async def run(
        self,
        task: Task[Result],
        body_size: int,
        space: str,
        *,
        inline: bool,
        watch: Callable[[Awaitable[Result]], Awaitable[Result]] | None = None,
        report: Report = ignore_progress,
    ) -> Result:
        """Run a task in a worker, or if `inline` and it proves small, at once.

        `watch` stops the work when its caller has gone. A job has none, holds its place in the queue already,
        and has no limit of time.
        """
        need = Outgrown(seconds=math.inf if body_size > IN_MEMORY else 0)
        if inline and body_size <= IN_MEMORY:
            try:
                return self.runner.inline(task)
            except Outgrown as outgrown:
                need = Outgrown(outgrown.memory, outgrown.seconds)  # Without the traceback, which holds arrays.
        if watch is None:
            return await self.runner.offload(task, need, report, space)
        with self.runner.admission.reserve(space):
            return await watch(self.runner.offload(task, need, report, space, self.settings.request_seconds))

    def turn_at(self, space: str, alias: str) -> asyncio.Lock:
        """Give the lock under which this process's requests build on an alias one after another."""
        return self._turns.setdefault((space, alias), asyncio.Lock())

    def close(self) -> None:
        """End the workers, close the database, and remove this process's files."""
        self.runner.close()
        self.database.close()
        self._scratch.remove(self._scratch.path)
        log.flush()
