"""One function over many parts: on this worker's threads, or on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from lowdim.errors import Error, Unavailable
from lowdim.numerics.parallel import blas, map_ahead
from lowdim.resources import Allowance, Restart, allowance, as_granted, report

Part = TypeVar("Part")
Result = TypeVar("Result")

PATIENCE_SECONDS = 10


def map_parts(scheduler: str | None, function: Callable[[Part], Result], parts: Sequence[Part]) -> Iterator[Result]:
    """Apply a function to each part. The results come in any order, and progress is reported as they do."""
    results = _on_dask(scheduler, function, parts) if scheduler else _on_threads(function, parts)
    for done, result in enumerate(results, 1):
        report(0.95 * done / len(parts))
        yield result


def _on_threads(function: Callable[[Part], Result], parts: Sequence[Part]) -> Iterator[Result]:
    if len(parts) == 1:  # It has all the threads to itself.
        yield function(parts[0])
        return
    with blas().limit(limits=1):
        yield from map_ahead(function, parts)


def _on_dask(scheduler: str, function: Callable[[Part], Result], parts: Sequence[Part]) -> Iterator[Result]:
    """Run on a cluster. Dask repeats the parts of a worker that dies, and drops the rest if this process is killed."""
    import distributed

    dask: Any = distributed
    task = partial(_without_raising, allowance.get().for_one_thread(), function)
    try:
        with dask.Client(scheduler, timeout=PATIENCE_SECONDS, set_as_default=False) as client:
            done: SimpleQueue[Any] = SimpleQueue()
            for future in client.map(task, parts, pure=False):
                future.add_done_callback(done.put)
            for _ in parts:
                if isinstance(result := _next_done(client, done).result(), Exception):
                    raise result
                yield result
    except (OSError, dask.KilledWorker, dask.client.FutureCancelledError) as error:
        raise Unavailable(f"The Dask cluster did not finish the work ({type(error).__name__}). Try again.") from None


def _next_done(client: Any, done: SimpleQueue[Any]) -> Any:
    """Wait for a part. Dask itself would wait for ever on a cluster that has lost all its workers."""
    while True:
        with suppress(Empty):
            return done.get(timeout=PATIENCE_SECONDS)
        client.wait_for_workers(1, timeout=PATIENCE_SECONDS)


def _without_raising(granted: Allowance, function: Callable[[Part], Result], part: Part) -> Result | Exception:
    """Give an error as the result, since Dask logs what a task raises, and an error names users' labels."""
    try:
        return as_granted(granted, function, part)
    except (Error, Restart) as error:
        return type(error)(*error.args)
