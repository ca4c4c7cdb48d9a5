"""The host's memory and cores, shared out as slots among all its server processes."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path

from lowdim.errors import Overloaded
from lowdim.server.locks import try_lock


class Admission:
    """Work takes one slot and its share of the memory, or every slot and all of it."""

    def __init__(self, folder: Path, cores: int, queue_size: int) -> None:
        self._slots = [folder / f"slot-{number}" for number in range(2 if cores < 8 else 4)]
        self._door = folder / "door"  # Held while slots are gathered, so that large work is not starved.
        folder.mkdir(exist_ok=True)
        for path in (self._door, *self._slots):
            path.touch()
        self.count, self.waiting, self._places = len(self._slots), 0, queue_size + len(self._slots)
        self._turn, self._freed = asyncio.Lock(), asyncio.Event()

    def require_room(self) -> None:
        """Refuse further large work if the queue is full."""
        if self._places <= 0:
            raise Overloaded("Too much large work is waiting. Send the request again in a few seconds.")

    def reserve(self) -> ExitStack:
        """Take a place in the queue, from now until the stack is closed."""
        self.require_room()
        self._add_places(-1)
        place = ExitStack()
        place.callback(self._add_places, 1)
        return place

    def _add_places(self, count: int) -> None:
        self._places += count

    def is_full(self) -> bool:
        """Tell whether large work would have to wait."""
        return self.waiting > 0 or not self._free_slots()

    @asynccontextmanager
    async def admit(self, *, alone: bool) -> AsyncIterator[int]:
        """Wait for a slot, or if `alone` for all. Gives the number of tasks that then run on the host."""
        with ExitStack() as held:
            held.callback(self._freed.set)
            self.waiting += 1
            try:
                async with self._turn:
                    running = await self._gather(held, alone)
            finally:
                self.waiting -= 1
            yield running

    async def _gather(self, held: ExitStack, alone: bool) -> int:
        with ExitStack() as door:
            door.callback(os.close, await self._when_free(lambda: try_lock(self._door)))
            for _ in range(self.count if alone else 1):
                held.callback(os.close, await self._when_free(self._any_slot))
            return 1 if alone else self.count - self._free_slots()

    def _free_slots(self) -> int:
        free = [lock for slot in self._slots if (lock := try_lock(slot)) is not None]
        for lock in free:
            os.close(lock)
        return len(free)

    def _any_slot(self) -> int | None:
        return next((lock for slot in self._slots if (lock := try_lock(slot)) is not None), None)

    async def _when_free(self, attempt: Callable[[], int | None]) -> int:
        while (lock := attempt()) is None:
            self._freed.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(0.02):  # Other processes cannot wake us.
                    await self._freed.wait()
        return lock
