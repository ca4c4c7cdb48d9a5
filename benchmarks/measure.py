"""Timing, peak memory, and the table of results. Memory is read from Linux's /proc."""

import http.client
import os
import random
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import psutil


@dataclass(frozen=True)
class Side:
    seconds: float
    error: float | None = None
    megabytes: float | None = None


@dataclass(frozen=True)
class Row:
    work: str
    ours: Side
    peer: str = ""
    theirs: Side | None = None

    def __str__(self) -> str:
        both = (self.ours, self.theirs) if self.theirs else (self.ours,)
        cells = [
            self.work,
            _duration(self.ours.seconds),
            f"{self.peer} {_duration(self.theirs.seconds)}" if self.theirs else "",
            f"{self.theirs.seconds / self.ours.seconds:.1f}x" if self.theirs else "",
            " / ".join(f"{side.error:.0e}" for side in both if side.error is not None),
            " / ".join(f"{side.megabytes:,.0f}" for side in both if side.megabytes is not None),
        ]
        return f"| {' | '.join(cells)} |"


HEADER = "| Work | lowdim | Peer | Ratio | Error | Peak MB |\n|---|---|---|---|---|---|"
Rows = Iterator[Row]


def _duration(seconds: float) -> str:
    return (
        f"{seconds * 1e6:.0f} µs"
        if seconds < 1e-3
        else f"{seconds * 1e3:.3g} ms"
        if seconds < 0.9995
        else f"{seconds:.2f} s"
    )


class Draw(random.Random):
    """Fresh shapes and seeds for each run, so that nothing is tuned to one input."""

    def near(self, *sizes: int) -> tuple[int, ...]:
        return tuple(round(size * self.uniform(0.92, 1.08)) for size in sizes)

    def number(self) -> int:
        return self.randrange(2**31)


def _family(pid: int) -> list[Path]:
    own = psutil.Process(pid)
    return [Path(f"/proc/{each.pid}") for each in (own, *([] if pid == os.getpid() else own.children(recursive=True)))]


def megabytes(pid: int, field: str = "VmHWM") -> float:
    """Summed over a server's processes, so the libraries that they share count several times."""
    total = 0
    for folder in _family(pid):
        with suppress(OSError, IndexError):
            total += int((folder / "status").read_text().split(f"{field}:")[1].split()[0])
    return total * 1024 / 1e6


def measure(work: Callable[[], Any], error: Callable[[Any], float] | None = None, pid: int | None = None) -> Side:
    """The median of up to 15 runs in about 3 seconds. In this process, memory is the growth that the work causes."""
    for folder in _family(pid or os.getpid()):
        (folder / "clear_refs").write_text("5")
    before, times = 0 if pid else megabytes(os.getpid(), "VmRSS"), list[float]()
    while len(times) < 15 and sum(times) < (3 if len(times) > 2 else 6):
        result = None
        time.sleep(min(0.3, times[-1] if times else 0.3))  # BLAS threads fall asleep, and logs are flushed.
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    peak = megabytes(pid or os.getpid()) - before
    return Side(statistics.median_low(times), error(result) if error else None, peak)


def relative_error(values: Any, expected: Any) -> float:
    return float(np.abs(np.asarray(values) / expected[: len(values)] - 1).max())


def as_json(value: Any) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)


def send(port: int, path: str, body: bytes | None, headers: dict[str, str] | None = None) -> bytes:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=3600)
    connection.request("GET" if body is None else "POST", path, body, headers or {})
    reply = connection.getresponse()
    content = reply.read()
    connection.close()
    assert reply.status < 300, content[:500]
    return content


JSON = {"Content-Type": "application/json"}
