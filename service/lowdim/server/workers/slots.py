"""The host's slots for large work, as locked files, so that every server process sees which space holds each."""

import fcntl
import os
import time
from dataclasses import dataclass
from pathlib import Path

from lowdim.server.locks import try_lock


class Lock:
    """A lock on a file, which is tried and never waited for."""

    def __init__(self, path: Path, *, shared: bool = False) -> None:
        self._path, self._mode = path, fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        self._descriptor: int | None = None

    def hold(self, wanted: bool = True) -> bool:
        """Take or keep the lock, or if it is not `wanted` let go of it. Tell whether it is now held."""
        if wanted and self._descriptor is None:
            self._descriptor = try_lock(self._path, self._mode)
        elif not wanted and self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None
        return self._descriptor is not None

    def release(self) -> None:
        """Let go of the lock, if it is held."""
        self.hold(False)

    def is_free(self) -> bool:
        """Tell whether the lock could be taken."""
        is_free = self.hold()
        self.release()
        return is_free


@dataclass(frozen=True, order=True)
class Holder:
    """A task that runs: when it began, and for whom."""

    since: str
    space: str

    @classmethod
    def now(cls, space: str) -> "Holder":
        """Give a task that begins now."""
        return cls(f"{time.time_ns():020}", space)


class Slots:
    """A slot's holder is written into its file, in place, so that a full disk does not refuse it."""

    def __init__(self, folder: Path, count: int) -> None:
        self._paths = [folder / f"slot-{number}" for number in range(count)]
        for path in self._paths:
            with path.open("ab") as file:
                file.write(b"\n")

    def holders(self) -> list[Holder]:
        """Give the holder of each slot that is taken."""
        taken = (path for path in self._paths if not Lock(path, shared=True).is_free())
        lines = (path.read_text(errors="replace").partition("\n")[0] for path in taken)
        return [Holder(line[:20], line[20:]) for line in lines]

    def take(self, count: int, holder: Holder) -> list[Lock]:
        """Take so many slots, or none."""
        taken: dict[Path, Lock] = {}
        try:
            for path in self._paths:
                if len(taken) < count and (lock := Lock(path)).hold():
                    taken[path] = lock
            if len(taken) < count:
                return []
            for path in taken:
                with path.open("r+") as file:
                    file.write(f"{holder.since}{holder.space}\n")
            locks, taken = list(taken.values()), {}
            return locks
        finally:
            for lock in taken.values():
                lock.release()
