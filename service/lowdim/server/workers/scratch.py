"""Each process's temporary folder under the data directory. It is locked while its owner lives."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lowdim.server.locks import locked, try_lock
from lowdim.server.settings import Settings
from lowdim.server.store import reserve


@contextmanager
def room_to_start(settings: Settings) -> Iterator[None]:
    """On a full disk, let a process make its first files out of SQLite's reserve."""
    if settings.data_dir.exists() and reserve.is_full(settings.data_dir):
        from lowdim.server.store.urls import database_url, sqlite_file  # Slow to import.

        if file := sqlite_file(database_url(settings.database_url, settings.data_dir)):
            with reserve.Reserve(file).lent():
                yield
            return
    yield


class Scratch:
    """A folder for one process, whose name is also its name as the owner of jobs."""

    def __init__(self, data_dir: Path) -> None:
        self._parent = data_dir / "spool"
        data_dir.mkdir(parents=True, exist_ok=True, mode=0o700)
        self._parent.mkdir(exist_ok=True, mode=0o700)
        self.owner = secrets.token_hex(8)
        self.path = self._parent / self.owner
        with locked(self._parent):
            self.path.mkdir()
            self._lock = try_lock(self.path)

    def abandoned(self) -> list[Path]:
        """List the folders of processes that have died."""
        found = []
        with locked(self._parent):
            for folder in self._parent.iterdir():
                if (lock := try_lock(folder)) is not None:
                    os.close(lock)
                    found.append(folder)
        return found

    def remove(self, folder: Path) -> None:
        """Remove a folder, with all that is in it."""
        with locked(self._parent):
            shutil.rmtree(folder, ignore_errors=True)
