"""A worker process: it runs one task at a time for its server, and ends with it."""

import gc
import io
import os
import pickle
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from lowdim.numerics.parallel import pools_within
from lowdim.persistence.container import PackedModel
from lowdim.resources import Allowance, Restart, as_granted
from lowdim.server import log
from lowdim.server.failures import as_problem
from lowdim.server.process import calm_collector, give_back_memory, reuse_buffers
from lowdim.server.tasks.warmup import first_fit
from lowdim.spool import Blob, disk, remove_in_background

IDLE_SECONDS = 2  # After this long without a task, the last one's models and memory are given back.
Models = dict[tuple[Any, ...], PackedModel]
"""By ID and parts. A large part is known by its file, which the server keeps for as long as it sends that model."""


class _GivingPickler(pickle.Pickler):
    """The server takes over the files of a result."""

    def reducer_override(self, value: Any) -> Any:
        return value.give_away() if isinstance(value, Blob) else NotImplemented


class _TaskReader(pickle.Unpickler):
    """A model that the last task had too is used again, with all that was unpacked and indexed of it."""

    def __init__(self, message: bytes, model_of: Callable[..., PackedModel]) -> None:
        super().__init__(io.BytesIO(message))
        self._model_of = model_of

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        return self._model_of if found is PackedModel else found


def _next_task(server: Connection, models: Models) -> Any:
    """Give a task and its allowance. `models` then holds its models, in place of the last task's."""

    def model_of(*fields: Any) -> PackedModel:
        packed = PackedModel(*fields)
        key = packed.id, *((name, part.content) for name, part in packed.parts.items())
        return models.setdefault(key, earlier.get(key, packed))

    earlier = models.copy()
    models.clear()
    return _TaskReader(server.recv_bytes(), model_of).load()


def main(descriptor: int, disk_bytes: float) -> None:
    """Warm up, and then take tasks from a pipe."""
    for number in (signal.SIGINT, signal.SIGTERM):  # A signal to the whole group must let the server drain.
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_end_with_server, daemon=True).start()
    reuse_buffers()
    remove_in_background()
    disk.folder, disk.n_bytes = Path(os.environ["TMPDIR"]).parent, disk_bytes
    log.configure("error")
    server = Connection(descriptor)
    first_fit()
    calm_collector()
    os.nice(5)  # Small requests on the event loop come first.
    _send(server, "ready", None)
    models = Models()
    while True:
        if not server.poll(IDLE_SECONDS):
            models.clear()
            gc.collect()
            give_back_memory()
        _send(server, *_outcome(server, *_next_task(server, models)))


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
        main(int(sys.argv[1]), float(sys.argv[2]))
    except (EOFError, ConnectionError):
        os._exit(0)
