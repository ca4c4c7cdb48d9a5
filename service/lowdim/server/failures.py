"""Unexpected exceptions, as errors that a caller can be told."""

import time
import traceback
from functools import lru_cache

from lowdim.errors import FULL_DISK, Error, PeerFailure, StorageFull, TooLarge, Unavailable
from lowdim.server import log


def log_cause(event: str, cause: str, **fields: str) -> None:
    """Log why something that the server needs has failed: once a minute, however many requests meet it."""
    _log_once(time.monotonic() // 60, event, cause[:1000], **fields)


@lru_cache(maxsize=64)
def _log_once(_minute: float, event: str, cause: str, **fields: str) -> None:
    log.event(event, "error", cause=cause, **fields)


def as_problem(error: BaseException) -> Error:
    """Give any failure as an error. A bug is logged by its type and place, since its message may hold user data."""
    if isinstance(error, PeerFailure):
        log_cause("peer_error", error.cause)
        return Unavailable(error.detail)
    if isinstance(error, Error):
        return error
    if isinstance(error, MemoryError):
        return TooLarge("The work ran out of memory. Send a smaller table.")
    if isinstance(error, OSError) and error.errno in FULL_DISK:
        return StorageFull(
            "The server's disk is full, and nothing was stored. Delete models or free space, then retry."
        )
    places = [f"{frame.filename}:{frame.lineno}" for frame in traceback.extract_tb(error.__traceback__)]
    log.event("error", type=type(error).__name__, traceback=places)
    return Error("The server failed, and nothing was stored. This is a bug: please report it with the X-Request-Id.")
