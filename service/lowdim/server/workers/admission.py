"""The host's memory and cores, shared out as slots among all its server processes, and fairly among spaces."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path

from lowdim.errors import Overloaded
from lowdim.server.workers.slots import Holder, Lock, Slots

LOOK_SECONDS, LOOKS_BEFORE_YIELDING = 0.25, 8  # Short work ends by itself in that time.


class Admission:
    """Work takes one slot and its share of the memory, or every slot and all of it.

    A space may use all that no other wants. The next slot goes to the space that holds the fewest, and when one that
    holds none is kept waiting, the newest task of the one that holds the most makes way.
    """

    def __init__(self, folder: Path, cores: int, queue_size: int) -> None:
        self.count, self.waiting = 2 if cores < 8 else 4, 0
        folder.mkdir(exist_ok=True)
        self._slots = Slots(folder, self.count)
        self._door = folder / "door"  # Held by the next in line, so that work which needs every slot is not starved.
        self._wanted = folder / "wanted"  # Held by all who wait for a space that has no slot.
        for path in (self._door, self._wanted):
            path.touch()
        self._n_places, self._places = queue_size + self.count, Counter[str]()
        self._turns, self._line = defaultdict[str, asyncio.Lock](asyncio.Lock), list[str]()
        self._changed = asyncio.Event()

    def require_room(self, space: str) -> None:
        """Refuse further large work if the queue is full, unless this space has less than its share of it."""
        n_others = sum(count > 0 for other, count in self._places.items() if other != space)
        if self._places.total() >= self._n_places and self._places[space] >= self._n_places / (n_others + 1):
            raise Overloaded("Too much large work is waiting. Send the request again in a few seconds.")

    def reserve(self, space: str) -> ExitStack:
        """Take a place in the queue, from now until the stack is closed."""
        self.require_room(space)
        self._places[space] += 1
        place = ExitStack()
        place.callback(self._places.subtract, [space])
        return place

    def is_full(self) -> bool:
        """Tell whether large work would have to wait."""
        return self.waiting > 0 or len(self._slots.holders()) == self.count

    @asynccontextmanager
    async def admit(self, space: str, *, alone: bool) -> AsyncIterator[int]:
        """Wait for a slot, or if `alone` for all. Gives the number of tasks that then run on the host.

        Work that must make way for another space is cancelled, and ends in `TimeoutError`.
        """
        with ExitStack() as held:
            held.callback(self._changed.set)
            self.waiting += 1
            try:
                async with self._turns[space]:
                    holder = await self._gather(held, space, self.count if alone else 1)
            finally:
                self.waiting -= 1
            async with asyncio.timeout(None) as stay:
                watching = asyncio.create_task(self._make_way(holder, stay))
                try:
                    yield 1 if alone else len(self._slots.holders())
                finally:
                    watching.cancel()

    async def _gather(self, held: ExitStack, space: str, count: int) -> Holder:
        door, wanted = Lock(self._door), Lock(self._wanted, shared=True)
        self._line.append(space)
        try:
            while True:
                busy = [holder.space for holder in self._slots.holders()]
                may_go = wanted.hold(space not in busy) or Lock(self._wanted).is_free()
                is_next = door.hold(may_go and space == min(self._line, key=busy.count))
                if is_next and (slots := self._slots.take(count, holder := Holder.now(space))):
                    for slot in slots:
                        held.callback(slot.release)
                    return holder
                self._changed.clear()
                with suppress(TimeoutError):
                    async with asyncio.timeout(0.02):  # Other processes cannot wake us.
                        await self._changed.wait()
        finally:
            self._line.remove(space)
            door.release()
            wanted.release()
            self._changed.set()

    async def _make_way(self, holder: Holder, stay: asyncio.Timeout) -> None:
        n_looks = 0
        while n_looks < LOOKS_BEFORE_YIELDING:
            await asyncio.sleep(LOOK_SECONDS)
            n_looks = n_looks + 1 if self._is_in_the_way(holder) else 0
        stay.reschedule(0)

    def _is_in_the_way(self, holder: Holder) -> bool:
        """A space's oldest task is never in the way, so each space gets on."""
        if Lock(self._wanted).is_free() or len(holders := self._slots.holders()) < self.count:
            return False
        n_tasks = Counter(each.space for each in set(holders))
        return n_tasks[holder.space] > 1 and holder == max(holders, key=lambda each: (n_tasks[each.space], each))
