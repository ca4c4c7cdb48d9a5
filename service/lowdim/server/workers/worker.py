"""The server's handle on one worker process. Its methods block, so they are called on a thread."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from multiprocessing import Pipe
from pathlib import Path
from typing import Any

import psutil

from lowdim.errors import TooLarge, Unavailable
from lowdim.resources import Allowance, Outgrown
from lowdim.spool import disk, size_of

ENVIRONMENT = {
    # NumPy and SciPy each have a BLAS, whose idle threads would otherwise spin for 30 ms against the other's.
    "OPENBLAS_THREAD_TIMEOUT": "20",
}
POOLS = [f"{name}_NUM_THREADS" for name in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "RAYON")]  # Arrow reads OMP's.
POOLS += ["VECLIB_MAXIMUM_THREADS", "TOKIO_WORKER_THREADS"]
LIBRARIES = 320 * 2**20  # What a worker may hold beside its work.


def _pool_sizes(cores: int) -> dict[str, str]:
    """Libraries size their pools by the machine. Hold each to our cores, or to less where the operator has said so."""
    given = {name: os.environ.get(name) or os.environ.get("OMP_NUM_THREADS", "") for name in POOLS}
    return {name: size if size.isdecimal() and 0 < int(size) < cores else str(cores) for name, size in given.items()}


class DiedIdle(Unavailable):
    """The worker was gone before it had begun, so another may do the work."""


class Worker:
    """A child process with a pipe of its own, so that its death costs one request."""

    def __init__(self, scratch: Path, cache: Path, cores: int) -> None:
        self._scratch, self._lock, self.killed = scratch, threading.Lock(), False
        self.idle_since = time.monotonic()
        self._pipe, theirs = Pipe()
        arguments = [str(theirs.fileno()), str(disk.n_bytes)]
        folders = {"TMPDIR": str(scratch), "NUMBA_CACHE_DIR": str(cache)}
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "lowdim.server.workers.child", *arguments],
                env=ENVIRONMENT | dict(os.environ) | _pool_sizes(cores) | folders,
                stdin=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
            )
        self._usage = psutil.Process(self._process.pid)

    @property
    def alive(self) -> bool:
        """Tell whether it can take another task."""
        return not self.killed and self._process.poll() is None

    def until_warm(self) -> None:
        """Wait until it has loaded its libraries, which it says with its first message."""
        self._pipe.poll(60)

    def call(self, task: Callable[[], Any], granted: Allowance, report: Callable[[float], None]) -> Any:
        """Run a task there, and give its result or raise its error."""
        begun = False
        with self._lock:
            try:
                self._pipe.send((task, granted))
                while (message := self._receive(granted))[0] in ("ready", "progress"):
                    if message[0] == "progress":
                        begun = True
                        report(message[1])
            except (EOFError, OSError, psutil.Error):
                self.kill()
                if not begun:
                    raise DiedIdle("No worker process could take this work. Try again.") from None
                raise Unavailable("The process that did this work ended, and nothing was stored. Try again.") from None
        if message[0] == "error":
            raise message[1]
        return message[1]

    def _receive(self, granted: Allowance) -> Any:
        """Wait for a message. Stop work that takes more than it reserved, since a packed file can hide its size."""
        while not self._pipe.poll(0.05):
            if self._own_memory() > granted.memory + LIBRARIES:
                self.kill()
                if granted.memory < granted.host_memory:
                    raise Outgrown(granted.host_memory)
                raise TooLarge(
                    f"This needs more memory than the limit of {granted.memory / 1e6:,.0f} MB. "
                    "Send a smaller table, or raise LOWDIM_MEMORY_BYTES."
                )
        return self._pipe.recv()

    def _own_memory(self) -> int:
        """Leave out mapped files. macOS does not count them apart, so there all that it may have mapped is left out."""
        used = self._usage.memory_info()
        return int(used.rss - (used.shared if hasattr(used, "shared") else size_of(self._scratch)))

    def kill(self) -> None:
        """End the process at once."""
        self.killed = True
        self._process.kill()

    def close(self) -> None:
        """End the process, and remove the files that it left."""
        self.kill()
        with self._lock:
            self._pipe.close()
        self._process.communicate()
        for file in self._scratch.glob(f"{self._process.pid}-*"):
            file.unlink(missing_ok=True)
