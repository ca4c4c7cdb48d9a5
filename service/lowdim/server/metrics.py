"""Prometheus metrics. Labels are route templates and statuses, so there are few."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil
from prometheus_client import REGISTRY, CollectorRegistry, Counter, Gauge, Histogram, generate_latest, multiprocess

MEDIA_TYPE = "text/plain; version=0.0.4"

_SHARED = os.environ.get("PROMETHEUS_MULTIPROC_DIR")
for _kind in ("counter", "histogram") if _SHARED else ():
    # The client maps these files. Were they sparse, a new series on a full disk would kill the process.
    with suppress(FileExistsError), open(f"{_SHARED}/{_kind}_{os.getpid()}.db", "xb") as _file:
        _file.write(bytes(2**19))

_BUCKETS = (0.001, 0.005, 0.025, 0.1, 0.5, 2, 10, 60, 300)
_requests = Counter("lowdim_requests", "Requests answered.", ["method", "route", "status"])
_seconds = Histogram(
    "lowdim_request_duration_seconds", "From the headers to the last byte.", ["method", "route"], buckets=_BUCKETS
)
running = Gauge("lowdim_tasks_running", "Large work in worker processes.", multiprocess_mode="livesum")
waiting = Gauge("lowdim_tasks_waiting", "Large work that waits for a worker.", multiprocess_mode="livesum")
dropped_lines = Gauge("lowdim_log_lines_dropped", "Lines that the log's reader missed.", multiprocess_mode="livesum")


@cache
def _series(method: str, route: str, status: int) -> tuple[Counter, Histogram]:
    return _requests.labels(method, route, status), _seconds.labels(method, route)


def observe(method: str, route: str, status: int, seconds: float) -> None:
    """Count a request, and how long it took."""
    count, duration = _series(method, route, status)
    count.inc()
    duration.observe(seconds)


def exposition() -> bytes:
    """Give the metrics of all the server processes, which share a folder when there are several."""
    if not _SHARED:
        return generate_latest(REGISTRY)
    for file in Path(_SHARED).glob("gauge_livesum_*.db"):
        if not psutil.pid_exists(int(file.stem.rpartition("_")[2])):
            file.unlink(missing_ok=True)
    registry = CollectorRegistry()
    multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return generate_latest(registry)
