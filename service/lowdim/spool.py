"""Bytes that may be too many to hold, or to send through a pipe: those live in a file of the temporary folder."""

import io
import math
import mmap
import os
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from typing import Any, BinaryIO

from lowdim.errors import Overloaded, TooLarge

IN_MEMORY = 4 * 2**20
CHUNK = 2**20
MAPPED = 2**24  # A pass over a file keeps about so many of its bytes in memory.

_unwanted: SimpleQueue[Path] = SimpleQueue()
_remover = Thread(target=lambda: _keep_removing(), daemon=True)


@dataclass
class DiskBudget:
    """The bytes that all the files under a folder may take. They are measured, so every process's files count."""

    folder: Path | None = None
    n_bytes: float = math.inf

    def require(self, more: int, whole: int) -> None:
        """Refuse `more` bytes, of a file that will then have `whole`, unless there is room.

        Cached models keep some of the budget for good, so a retry could not help a file that needs nearly all.
        """
        if whole > (largest := 0.75 * self.n_bytes):
            raise TooLarge(
                f"This needs more temporary disk than the limit of {largest / 1e6:,.0f} MB for one file. "
                "Send or ask for less at a time, or raise LOWDIM_DISK_BYTES."
            )
        if self.folder and size_of(self.folder) + more > self.n_bytes:
            raise Overloaded("Uploads and replies fill the temporary disk. Send the request again in a few seconds.")


disk = DiskBudget()


def size_of(folder: Path | str) -> int:
    """Count the bytes in the files under a folder, which may vanish meanwhile."""
    size = 0
    with suppress(FileNotFoundError), os.scandir(folder) as entries:
        for entry in entries:
            with suppress(FileNotFoundError):
                size += size_of(entry.path) if entry.is_dir() else entry.stat().st_size
    return size


def remove_in_background() -> None:
    """From now on, remove files on a thread, since freeing a large one takes long enough to stall an event loop."""
    _remover.start()


def _remove(path: Path) -> None:
    """The collector may call this at any point, even inside a lock, so it takes none: SimpleQueue is reentrant."""
    if _remover.ident is None:
        path.unlink(missing_ok=True)
    else:
        _unwanted.put(path)


def _keep_removing() -> None:
    while True:
        with suppress(OSError):
            _unwanted.get().unlink()


class Blob:
    """Immutable bytes. A blob that owns its file removes it when it is closed or collected."""

    def __init__(self, content: bytes | Path = b"", owned: bool = False) -> None:
        self.content = content
        self.size = len(content) if isinstance(content, bytes) else content.stat().st_size
        self._removal = weakref.finalize(self, _remove, content) if owned and isinstance(content, Path) else None

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process borrows the file."""
        return Blob, (self.content,)

    def give_away(self) -> tuple[Any, ...]:
        """Do as `__reduce__` does, for a process that is to own the file."""
        owned = self._removal and self._removal.detach()
        return (_adopt if owned else Blob), (self.content,)

    def close(self) -> None:
        """Remove the file now, if the blob owns one."""
        if self._removal:
            self._removal()

    @cached_property
    def data(self) -> bytes | mmap.mmap:
        """Give the bytes, or a read-only map of the file."""
        if isinstance(self.content, bytes) or not self.size:
            return self.content if isinstance(self.content, bytes) else b""
        with self.content.open("rb") as file:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)

    def find(self, mark: bytes, start: int, end: int) -> int:
        """Give a mark's first place between `start` and `end`, or else `end`."""
        for at in range(start, end, MAPPED):
            if (found := self.data.find(mark, at, min(end, at + MAPPED + len(mark) - 1))) >= 0:
                return found
            self.release()
        return end

    def release(self) -> None:
        """Drop the mapped pages that have been read, so that a pass over a long file stays flat in memory."""
        if isinstance(self.data, mmap.mmap):
            self.data.madvise(mmap.MADV_DONTNEED)

    def passed(self, start: int, end: int) -> None:
        """Note that a pass has read from `start` to `end`, and `release` once for every `MAPPED` bytes."""
        if start // MAPPED != end // MAPPED:
            self.release()

    def open(self) -> BinaryIO:
        """Give the bytes as a file."""
        return io.BytesIO(self.content) if isinstance(self.content, bytes) else self.content.open("rb")

    def chunks(self, size: int = CHUNK) -> Iterator[bytes]:
        """Give the bytes in pieces."""
        with self.open() as file:
            while chunk := file.read(size):
                yield chunk


def _adopt(path: Path) -> Blob:
    return Blob(path.rename(path.with_name(f"{os.getpid()}-{path.name}")), owned=True)


class Spool:
    """Collects a blob: in memory while it is small. It is enough of a file for zipfile and Arrow."""

    closed = False
    _measured_until = 0

    def __init__(self, in_memory: int = IN_MEMORY) -> None:
        self.size, self._in_memory = 0, in_memory
        self._pieces: list[bytes] = []
        self._file: BinaryIO | None = None

    def flush(self) -> None:
        """Do nothing: `finish` writes the rest."""

    def close(self) -> None:
        """Do nothing, so that a writer that closes its file leaves the blob to `finish`."""

    def tell(self) -> int:
        """Give the count of bytes so far."""
        return self.size

    def write(self, piece: Any) -> int:
        """Append bytes, or any contiguous buffer."""
        size = len(piece) if isinstance(piece, bytes) else memoryview(piece).nbytes
        self.size += size
        if self._file is None and self.size <= self._in_memory:
            self._pieces.append(bytes(piece))
        else:
            if self.size > self._measured_until:
                self._require_room(size)
            (self._file or self._roll_over()).write(piece)
        return size

    def abandon(self) -> None:
        """Remove the file now. A traceback may keep the spool from the collector for long."""
        if self._file:
            self._removal()

    def finish(self) -> Blob:
        """Give all that was written."""
        if self._file is None:
            return Blob(b"".join(self._pieces))
        self._file.close()
        self._removal.detach()
        return Blob(self._path, owned=True)

    def _require_room(self, size: int) -> None:
        """Measuring reads a whole folder, so it is done again only when the file has grown by an eighth."""
        if self._file:
            self._file.flush()
        disk.require(size if self._file else self.size, self.size)
        self._measured_until = self.size + min(self.size // 8, 32 * CHUNK)

    def _roll_over(self) -> BinaryIO:
        handle, name = tempfile.mkstemp(prefix=f"{os.getpid()}-")  # The name says whose it is, should they die.
        self._path, self._file = Path(name), os.fdopen(handle, "wb")
        self._removal = weakref.finalize(self, _abandon, self._file, self._path)
        self._file.writelines(self._pieces)
        self._pieces.clear()
        return self._file


def _abandon(file: BinaryIO, path: Path) -> None:
    with suppress(OSError):  # A full disk refuses the last of the buffer.
        file.close()
    _remove(path)


def spooled(pieces: Iterator[Any] | Sequence[Any], in_memory: int = IN_MEMORY) -> Blob:
    """Join pieces into a blob, which lives in a file if they come to more than `in_memory` bytes."""
    spool = Spool(in_memory)
    for piece in pieces:
        spool.write(piece)
    return spool.finish()
