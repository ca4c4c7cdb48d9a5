"""A worker process: it runs one task at a time for its server, and ends with it."""

import gc
import io
import os
import pickle
import pkgutil
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from lowdim.numerics.parallel import pools_within
from lowdim.resources import Allowance, Restart, as_granted
from lowdim.server import log
from lowdim.server.failures import as_problem
from lowdim.server.process import give_back_memory, reuse_buffers
from lowdim.spool import Blob, disk, remove_in_background

IDLE_SECONDS = 2


class _GivingPickler(pickle.Pickler):
    """The server takes over the files of a result."""

    def reducer_override(self, value: Any) -> Any:
        return value.give_away() if isinstance(value, Blob) else NotImplemented


def main(descriptor: int, warm_up: str, disk_bytes: float) -> None:
    """Warm up by the steps of the named function, and then take tasks from a pipe."""
    for number in (signal.SIGINT, signal.SIGTERM):  # A signal to the whole group must let the server drain.
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_end_with_server, daemon=True).start()
    reuse_buffers()
    remove_in_background()
    disk.folder, disk.n_bytes = Path(os.environ["TMPDIR"]).parent, disk_bytes
    log.configure("error")
    server = Connection(descriptor)
    steps: Iterator[None] = pkgutil.resolve_name(warm_up)()
    next(steps)
    os.nice(5)  # Small requests on the event loop come first.
    _send(server, "ready", None)
    while True:
        while not server.poll() and next(steps, False) is None:
            gc.freeze()
        if not server.poll(IDLE_SECONDS):
            gc.collect()
            give_back_memory()
        _send(server, *_outcome(server, *server.recv()))


def _outcome(server: Connection, task: Callable[[], Any], granted: Allowance) -> tuple[str, Any]:
    granted = replace(granted, report=lambda progress: _send(server, "progress", progress))
    _send(server, "progress", 0)
    try:
        with pools_within(granted.threads):
            return "result", as_granted(granted, task)
    except BaseException as error:  # A panic in Rust is no `Exception`.
        told = error if isinstance(error, Restart) else as_problem(error)
        traceback.clear_frames(error.__traceback__)  # So that its files go now.
        return "error", type(told)(*told.args)  # Without its traceback, which holds the work's arrays.


def _send(server: Connection, kind: str, value: Any) -> None:
    message = io.BytesIO()
    _GivingPickler(message, pickle.HIGHEST_PROTOCOL).dump((kind, value))
    server.send_bytes(message.getbuffer())


def _end_with_server() -> None:
    os.read(sys.stdin.fileno(), 1)  # Nothing is ever written: this returns when the server's end closes.
    os._exit(0)


if __name__ == "__main__":
    try:
        main(int(sys.argv[1]), sys.argv[2], float(sys.argv[3]))
    except (EOFError, ConnectionError):
        os._exit(0)
