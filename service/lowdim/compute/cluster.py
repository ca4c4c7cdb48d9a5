"""One function over many parts: on this worker's threads, or on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from lowdim.budget import allowance, report
from lowdim.errors import Unavailable
from lowdim.numerics.parallel import spread

Part = TypeVar("Part")
Result = TypeVar("Result")

PATIENCE_SECONDS = 10


def map_parts(scheduler: str | None, function: Callable[[Part], Result], parts: Sequence[Part]) -> Iterator[Result]:
    """The results in any order, with progress reported as they come."""
    results = _on_dask(scheduler, function, parts) if scheduler else _on_threads(function, parts)
    for done, result in enumerate(results, 1):
        report(0.95 * done / len(parts))
        yield result


def _on_threads(function: Callable[[Part], Result], parts: Sequence[Part]) -> Iterator[Result]:
    step = 2 * allowance.get().threads
    for start in range(0, len(parts), step):
        yield from spread(function, parts[start : start + step])


def _on_dask(scheduler: str, function: Callable[[Part], Result], parts: Sequence[Part]) -> Iterator[Result]:
    """Dask schedules, and repeats the parts of a worker that dies. If this process is killed, it drops the rest."""
    import distributed

    dask: Any = distributed
    try:
        with dask.Client(scheduler, timeout=PATIENCE_SECONDS, set_as_default=False) as client:
            client.wait_for_workers(1, timeout=PATIENCE_SECONDS)
            for future in dask.as_completed(client.map(function, parts, pure=False), loop=client.loop):
                yield future.result()
    except (OSError, dask.KilledWorker, dask.client.FutureCancelledError) as error:
        raise Unavailable(f"The Dask cluster did not finish the work ({type(error).__name__}). Try again.") from None
