"""One JSON object a line on standard output. Callers pass no user data: no labels, model names, queries or secrets.

A thread does the writing, so a reader that stalls costs lines, and never a request.
"""

import atexit
import logging
import os
import select
import threading
import time
from collections import deque
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, Literal

import orjson

Level = Literal["debug", "info", "warning", "error"]

MOST_WAITING = 20_000
GATHER_SECONDS = 0.01  # Lines share a system call, and the thread seldom takes the GIL.
_RANKS = {"debug": 0, "info": 1, "warning": 2, "error": 3}


class _Writer:
    def __init__(self) -> None:
        self.lowest_rank, self.n_dropped = 0, 0
        self._lines, self._has_lines, self._writing = deque[bytes](), threading.Event(), threading.Lock()
        threading.Thread(target=self._keep_writing, daemon=True).start()

    def add(self, line: bytes) -> None:
        if len(self._lines) >= MOST_WAITING:
            self.n_dropped += 1
            return
        self._lines.append(line)
        if not self._has_lines.is_set():
            self._has_lines.set()

    def is_done(self) -> bool:
        return not (self._lines or self._writing.locked())

    def _keep_writing(self) -> None:
        n_told = 0
        while self._has_lines.wait():
            time.sleep(GATHER_SECONDS)
            self._has_lines.clear()
            with self._writing:
                while self._lines:
                    self._write(self._batch())
                if untold := self.n_dropped - n_told:
                    self._write(_line("lines_dropped", "error", {"count": untold}))
                    n_told += untold

    def _batch(self) -> bytes:
        """Take as many lines as a pipe takes whole, so that processes' lines never mix."""
        batch = self._lines.popleft()
        while self._lines and len(batch) + len(self._lines[0]) <= select.PIPE_BUF:
            batch += self._lines.popleft()
        return batch

    def _write(self, batch: bytes) -> None:
        with suppress(OSError):  # The disk may be full, or the pipe closed.
            while batch:
                batch = batch[os.write(1, batch) :]


class _FromLibraries(logging.Handler):
    """Libraries would write to standard error, which may stall too. Their messages may hold user data."""

    def emit(self, record: logging.LogRecord) -> None:
        level: Level = "error" if record.levelno >= logging.ERROR else "warning"
        event("library", level=level, logger=record.name, place=f"{record.pathname}:{record.lineno}")


_writer = _Writer()


def configure(level: Level) -> None:
    """Leave out lines below a level, and take in what libraries log."""
    _writer.lowest_rank = _RANKS[level]
    logging.getLogger().addHandler(_FromLibraries(logging.WARNING))


def event(name: str, level: Level = "error", **fields: Any) -> None:
    """Write a line, within a few milliseconds."""
    if _RANKS[level] >= _writer.lowest_rank:
        _writer.add(_line(name, level, fields))


def n_dropped() -> int:
    """Count the lines that were dropped, because too many waited for the reader."""
    return _writer.n_dropped


@atexit.register
def flush() -> None:
    """Wait for the last lines, but no more than a second."""
    deadline = time.monotonic() + 1
    while not _writer.is_done() and time.monotonic() < deadline:
        time.sleep(GATHER_SECONDS)


def _line(name: str, level: Level, fields: dict[str, Any]) -> bytes:
    line = {"time": datetime.now(UTC), "level": level, "event": name, **fields}
    return orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE)
