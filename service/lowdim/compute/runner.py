"""Runs an operation in the smallest place that holds it. Threads would not do: LAPACK and parsers hold the GIL."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from lowdim.budget import Allowance, Outgrown, allowance
from lowdim.compute.admission import Admission
from lowdim.compute.worker import Worker
from lowdim.settings import Settings

Argument = TypeVar("Argument")
Result = TypeVar("Result")

INLINE_SECONDS, INLINE_MEMORY = 0.012, 2**26
GRACE_SECONDS = 0.25  # Work that ends this soon after its caller has gone is not worth a worker's life.


class Runner:
    def __init__(self, settings: Settings, scratch: Path, warm_up: str) -> None:
        self.admission = Admission(settings.data_dir / "locks", settings.cores, settings.queue_size)
        self._start = partial(Worker, scratch, settings.data_dir / "cache", warm_up)
        self._idle, self._busy = [self._start()], set[Worker]()
        self._threads = ThreadPoolExecutor(2 * self.admission.count)
        memory = settings.memory_bytes
        self._host = Allowance(memory, memory, threads=settings.cores, max_body_bytes=settings.max_body_bytes)
        self._inline = replace(self._host, memory=min(memory, INLINE_MEMORY), seconds=INLINE_SECONDS, threads=1)

    async def until_warm(self) -> None:
        await asyncio.to_thread(self._idle[0].until_warm)

    @property
    def running(self) -> int:
        return len(self._busy)

    def inline(self, function: Callable[[Argument], Result], argument: Argument) -> Result:
        """Raises `Outgrown` unless the work is small enough for the event loop."""
        token = allowance.set(self._inline)
        try:
            return function(argument)
        finally:
            allowance.reset(token)

    async def offload(
        self, function: Callable[[Argument], Result], argument: Argument, memory: float, report: Callable[[float], None]
    ) -> Result:
        """In a worker. `memory` is what the work is already known to need. Cancelling it ends the worker."""
        share = self._host.memory / self.admission.count
        if memory <= share:
            try:
                return await self._in_worker(function, argument, share, report)  # type: ignore[no-any-return]
            except Outgrown:
                pass
        return await self._in_worker(function, argument, self._host.memory, report)  # type: ignore[no-any-return]

    async def _in_worker(
        self, function: Callable[..., Any], argument: Any, memory: float, report: Callable[[float], None]
    ) -> Any:
        async with self.admission.admit(alone=memory == self._host.memory) as running:
            report(0)
            granted = replace(self._host, memory=memory, threads=max(1, self._host.threads // running))
            worker = self._take()
            work = asyncio.wrap_future(self._threads.submit(worker.call, function, argument, granted, report))
            try:
                return await asyncio.shield(work)
            finally:
                work.add_done_callback(lambda done: done.cancelled() or done.exception())
                await self._give_back(worker, work)

    def _take(self) -> Worker:
        while self._idle and not self._idle[-1].alive:
            self._threads.submit(self._idle.pop().close)
        worker = self._idle.pop() if self._idle else self._start()
        self._busy.add(worker)
        return worker

    async def _give_back(self, worker: Worker, work: asyncio.Future[Any]) -> None:
        try:
            if not work.done():
                await asyncio.wait([work], timeout=GRACE_SECONDS)
        finally:
            self._busy.discard(worker)
            if work.done() and worker.alive:
                self._idle.append(worker)
            else:
                self._threads.submit(worker.close)
                self._idle = self._idle or [self._start()]

    def close(self) -> None:
        for worker in (*self._idle, *self._busy):
            worker.close()
