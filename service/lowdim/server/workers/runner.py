"""Runs a task in the smallest place that holds it. Threads would not do: LAPACK and parsers hold the GIL."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from lowdim.errors import Error, OutOfTime
from lowdim.resources import Allowance, Outgrown, as_granted, ignore_progress
from lowdim.server.settings import Settings
from lowdim.server.workers.admission import Admission
from lowdim.server.workers.worker import DiedIdle, Worker

Result = TypeVar("Result")
Task = Callable[[], Result]
"""A function of a module, with its arguments bound, so that it can be sent to a worker."""
Report = Callable[[float], None]

INLINE_SECONDS, SMALL_MEMORY = 0.015, 2**26
QUICK_SECONDS = 1  # While every slot is taken, small work that ends in this time goes ahead, in the side lane.
SPARE_SECONDS = 60  # How long a worker other than the last may be idle.
GRACE_SECONDS = 0.25  # After a caller hangs up, wait this long before killing its worker.


class Runner:
    """One server process's workers, and its share of the host."""

    def __init__(self, settings: Settings, scratch: Path) -> None:
        self.admission = Admission(settings.data_dir / "locks", settings.cores, settings.queue_size)
        self.cache = settings.data_dir / "cache"
        self._start = partial(Worker, scratch, self.cache, settings.cores)
        self._idle, self._busy = [self._start()], set[Worker]()
        self._threads, self._side_lane = ThreadPoolExecutor(2 * self.admission.count + 2), asyncio.Lock()
        self._side_turns = defaultdict[str, asyncio.Lock](asyncio.Lock)
        memory = settings.memory_bytes
        self._host = Allowance(memory, memory, threads=settings.cores, max_body_bytes=settings.max_body_bytes)
        self._inline = replace(
            self._host, memory=min(memory, SMALL_MEMORY), seconds=INLINE_SECONDS, threads=1, on_event_loop=True
        )

    @property
    def running(self) -> int:
        """Count the tasks that are in workers now."""
        return len(self._busy)

    async def until_warm(self) -> None:
        """Wait until the first worker has loaded its libraries."""
        await asyncio.to_thread(self._idle[0].until_warm)

    async def run_apart(self, task: Task[None]) -> None:
        """Run a chore in a worker of its own, which then ends and so gives back all that it loaded."""
        worker = self._start()
        try:
            with suppress(Error):
                await asyncio.to_thread(worker.call, task, self._host, ignore_progress)
        finally:
            self._end(worker)

    def retire_spare(self) -> None:
        """End a worker that has long been idle, unless it is the last."""
        if len(self._idle) > 1 and time.monotonic() - self._idle[0].idle_since > SPARE_SECONDS:
            self._end(self._idle.pop(0))

    def inline(self, task: Task[Result]) -> Result:
        """Run a task on the event loop. It raises `Outgrown` unless it ends within a few milliseconds."""
        return as_granted(self._inline, task)

    async def offload(
        self, task: Task[Result], need: Outgrown, report: Report, space: str, seconds: float | None = None
    ) -> Result:
        """Run a task in a worker for up to `seconds`, given what it is known to need. Cancelling ends the worker."""
        work = partial(self._in_time, seconds, task, report)
        quick = replace(self._inline, seconds=QUICK_SECONDS, on_event_loop=False)
        if need.memory <= quick.memory and need.seconds <= quick.seconds and self.admission.is_full():
            with suppress(Outgrown):  # A small file or a plot does not wait for a large fit.
                async with self._side_turns[space], self._side_lane:  # So spaces take turns.
                    return await work(quick)
        if need.memory <= (share := self._host.memory / self.admission.count):
            with suppress(Outgrown):
                return await self._in_slot(work, space, share)
        async with self.admission.admit(space, alone=True):
            return await work(self._host)

    async def _in_slot(self, work: Callable[[Allowance], Awaitable[Result]], space: str, memory: float) -> Result:
        while True:
            with suppress(TimeoutError):  # It has made way for another space, and begins again.
                async with self.admission.admit(space, alone=False) as running:
                    return await work(replace(self._host, memory=memory, threads=max(1, self._host.threads // running)))

    async def _in_time(self, seconds: float | None, task: Task[Result], report: Report, granted: Allowance) -> Result:
        try:
            async with asyncio.timeout(seconds):
                return await self._in_worker(task, report, granted)
        except TimeoutError:
            raise OutOfTime(
                f"The work was stopped at the limit of {seconds:g} seconds for a request. "
                "Ask for less, or raise LOWDIM_REQUEST_SECONDS."
            ) from None

    async def _in_worker(self, task: Task[Result], report: Report, granted: Allowance) -> Result:
        report(0)
        for _ in range(len(self._idle)):  # Any of them may have died while it was idle.
            with suppress(DiedIdle):
                return await self._call(self._take(), task, report, granted)
        return await self._call(self._take(), task, report, granted)

    def _take(self) -> Worker:
        return self._idle.pop() if self._idle else self._start()

    async def _call(self, worker: Worker, task: Task[Result], report: Report, granted: Allowance) -> Result:
        self._busy.add(worker)
        work: asyncio.Future[Result] = asyncio.wrap_future(self._threads.submit(worker.call, task, granted, report))
        try:
            return await asyncio.shield(work)
        finally:
            work.add_done_callback(lambda done: done.cancelled() or done.exception())  # Or asyncio would log it.
            await self._give_back(worker, work)

    async def _give_back(self, worker: Worker, work: asyncio.Future[Any]) -> None:
        try:
            if not work.done():
                await asyncio.wait([work], timeout=GRACE_SECONDS)
        finally:
            self._busy.discard(worker)
            if work.done() and worker.alive:
                worker.idle_since = time.monotonic()
                self._idle.append(worker)
            else:
                self._end(worker)
                self._idle = self._idle or [self._start()]

    def _end(self, worker: Worker) -> None:
        worker.kill()
        self._threads.submit(worker.close)

    def close(self) -> None:
        """End every worker."""
        for worker in (*self._idle, *self._busy):
            worker.close()
