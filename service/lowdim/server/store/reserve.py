"""Disk that is kept back beside a SQLite database, since even a delete must write to the log before it frees any."""

import os
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from lowdim.errors import FULL_DISK
from lowdim.server.locks import locked

LEAST = 2**22
MARGIN = 2**20  # A disk with less than this free counts as full.
_BLOCK = 2**16


def sole_writer(database: Path) -> AbstractContextManager[None]:
    """The lock under which one process at a time changes a database or its reserve."""
    return locked(Path(f"{database}-lock"))


def is_full(folder: Path) -> bool:
    """Tell whether a folder's disk has next to no room."""
    return shutil.disk_usage(folder).free < MARGIN


class Reserve:
    """A file that holds nothing but room, so that neither lowdim nor another program can use that up."""

    def __init__(self, database: Path) -> None:
        self._database, self._path = database, Path(f"{database}-reserve")

    @property
    def size(self) -> int:
        """The bytes that it holds now."""
        return size_of(self._path)

    def grow(self, size: int) -> bool:
        """Take as much of `size` bytes as the disk has, and tell whether that was all."""
        if (held := self.size) >= size:
            return True
        descriptor, step = os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o600), max(size, _BLOCK)
        try:
            while held < size and step:
                step = min(step, max(size - held, _BLOCK))
                if _allocate(descriptor, held, step):
                    held += step
                else:
                    step = max(step // 2, _BLOCK) if step > _BLOCK else 0
        finally:
            os.close(descriptor)
        return held >= size

    def shrink(self, size: int) -> None:
        """Give all but `size` bytes back to the disk."""
        if self.size > size:
            os.truncate(self._path, size)

    @contextmanager
    def lent(self) -> Iterator[None]:
        """Free the room for a while, and then take back what is left of it."""
        with sole_writer(self._database):
            size = self.size
            self.shrink(0)
            try:
                yield
            finally:
                self.grow(size)


def size_of(file: Path) -> int:
    """A file's bytes, or 0 if it does not exist."""
    with suppress(OSError):
        return file.stat().st_size
    return 0


def _allocate(descriptor: int, start: int, size: int) -> bool:
    """Add blocks at a file's end, all or none."""
    try:
        if hasattr(os, "posix_fallocate"):
            os.posix_fallocate(descriptor, start, size)
        else:  # macOS
            for at in range(start, start + size, _BLOCK):
                os.pwrite(descriptor, bytes(_BLOCK), at)
    except OSError as error:
        os.ftruncate(descriptor, start)
        if error.errno not in FULL_DISK:
            raise
        return False
    return True
