"""Prometheus metrics. Labels are route templates and statuses, so there are few."""

import os
from functools import cache

from prometheus_client import REGISTRY, CollectorRegistry, Counter, Gauge, Histogram, generate_latest, multiprocess

MEDIA_TYPE = "text/plain; version=0.0.4"

_BUCKETS = (0.001, 0.005, 0.025, 0.1, 0.5, 2, 10, 60, 300)
_requests = Counter("lowdim_requests", "Requests answered.", ["method", "route", "status"])
_seconds = Histogram(
    "lowdim_request_duration_seconds", "From the headers to the last byte.", ["method", "route"], buckets=_BUCKETS
)
running = Gauge("lowdim_tasks_running", "Large work in worker processes.", multiprocess_mode="livesum")
waiting = Gauge("lowdim_tasks_waiting", "Large work that waits for a worker.", multiprocess_mode="livesum")


@cache
def _series(method: str, route: str, status: int) -> tuple[Counter, Histogram]:
    return _requests.labels(method, route, status), _seconds.labels(method, route)


def observe(method: str, route: str, status: int, seconds: float) -> None:
    count, duration = _series(method, route, status)
    count.inc()
    duration.observe(seconds)


def exposition() -> bytes:
    """Of all the server processes, which share a folder when there are several."""
    if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
        return generate_latest(REGISTRY)
    registry = CollectorRegistry()
    multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return generate_latest(registry)
