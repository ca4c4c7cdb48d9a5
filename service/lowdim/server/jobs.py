"""Jobs: work that goes on after its request was answered, and whose record always says how it ended."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, suppress

from lowdim.errors import Error, Unavailable
from lowdim.server import problems
from lowdim.server.failures import as_problem
from lowdim.server.store import jobs
from lowdim.server.store.database import Database
from lowdim.server.workers.scratch import Scratch

Work = Callable[[str, Callable[[float], None]], Awaitable[object]]
"""Takes its job's ID and a way to report progress. It records its own success, with what it stores."""

LOOK_SECONDS, BEAT_SECONDS, SWEEP_SECONDS = 0.2, 3, 2
_STOPPED = problems.document(
    Unavailable("The server stopped before this job ended, and nothing was stored. Send it again.")
)


class Jobs:
    """The jobs that this process runs, and the sweeper that fails those of dead ones."""

    def __init__(self, database: Database, scratch: Scratch) -> None:
        self._database, self._scratch = database, scratch
        self._watchers: set[asyncio.Task[None]] = set()

    async def start(self, work: Work, place: ExitStack, origin: jobs.Origin) -> jobs.Job:
        """Record a job and begin its work. `place` is the job's place in the queue, which it holds until it ends."""
        with place:
            job, is_new = await self._database.write(jobs.create, self._scratch.owner, origin)
            if is_new:
                watcher, kept = asyncio.create_task(self._watch(job["id"], work)), place.pop_all()
                self._watchers.add(watcher)
                watcher.add_done_callback(self._watchers.discard)
                watcher.add_done_callback(lambda _: kept.close())
        return job

    async def _watch(self, job_id: str, work: Work) -> None:
        progress: float | None = None

        def report(fraction: float) -> None:
            nonlocal progress
            progress = round(max(progress or 0, float(fraction)), 3)

        working = asyncio.ensure_future(work(job_id, report))
        try:
            told, told_at = None, time.monotonic()
            while not (await asyncio.wait([working], timeout=LOOK_SECONDS))[0]:
                with suppress(Error):  # The work may outlast the database's absence.
                    if await self._database.read(jobs.has_ended, job_id):
                        return  # It has just succeeded, or was cancelled, perhaps through another replica.
                    if progress != told or time.monotonic() - told_at > BEAT_SECONDS:
                        told, told_at = progress, time.monotonic()
                        await self._database.clean_up(jobs.beat, job_id, told)
            if error := working.exception():
                # If the database is down, the sweeper fails this job when its heartbeat expires.
                with suppress(Error):
                    await self._database.clean_up(jobs.fail, job_id, problems.document(as_problem(error)))
        finally:
            working.cancel()
            await asyncio.wait([working])

    async def sweep(self) -> None:
        """Fail the jobs of dead servers, and remove the files that those on this host left."""
        folders = await asyncio.to_thread(self._scratch.abandoned)
        owners = [folder.name for folder in folders]
        with suppress(Error):
            if await self._database.read(jobs.has_orphans, owners):
                await self._database.clean_up(jobs.fail_orphans, owners, _STOPPED)
        for folder in folders:
            await asyncio.to_thread(self._scratch.remove, folder)

    async def keep_sweeping(self) -> None:
        """Sweep every few seconds, finish erasing deleted models, and see whether a full disk has room again."""
        while True:
            await asyncio.sleep(SWEEP_SECONDS)
            with suppress(OSError):
                await self.sweep()
                if self._database.has_remains or self._database.is_full():
                    await self._database.erase()

    async def drain(self, seconds: float) -> None:
        """Give running jobs so long to end, and then fail them."""
        if self._watchers and (late := (await asyncio.wait(self._watchers, timeout=seconds))[1]):
            for watcher in late:
                watcher.cancel()
            with suppress(Error):
                await self._database.clean_up(jobs.fail_orphans, [self._scratch.owner], _STOPPED)
