"""One JSON object a line on standard output. Callers pass no user data: no labels, names, queries or keys."""

import asyncio
import os
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import orjson

_PIPE_LINES = 12  # Together under 4 KB, which a pipe takes whole, so that processes' lines never mix.
_waiting: list[bytes] = []


def event(name: str, **fields: Any) -> None:
    """Write a line now."""
    _write([_line(name, fields)])


def soon(name: str, **fields: Any) -> None:
    """Write a line at the end of this turn of the event loop, so that its lines share a system call."""
    if not _waiting:
        asyncio.get_running_loop().call_soon(_flush)
    _waiting.append(_line(name, fields))


def _line(name: str, fields: dict[str, Any]) -> bytes:
    return orjson.dumps({"time": datetime.now(UTC), "event": name, **fields}, option=orjson.OPT_APPEND_NEWLINE)


def _flush() -> None:
    while _waiting:
        _write(_waiting[:_PIPE_LINES])
        del _waiting[:_PIPE_LINES]


def _write(lines: list[bytes]) -> None:
    with suppress(OSError):  # A full disk or a closed pipe must not fail the request.
        os.write(1, b"".join(lines))
