"""One function over many parts: on this worker's threads, or on a Dask cluster."""

import operator
import pickle
import pkgutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from lowdim import __version__
from lowdim.errors import Error, PeerFailure
from lowdim.numerics.parallel import blas, map_ahead
from lowdim.resources import Allowance, Restart, allowance, as_granted, report

Part = TypeVar("Part")
Result = TypeVar("Result")

PATIENCE_SECONDS = 10


@dataclass(frozen=True)
class Cluster:
    """A Dask scheduler's address, and how many seconds may pass with no part finished."""

    scheduler: str
    timeout: float


def map_parts(cluster: Cluster | None, function: Callable[[Part], Result], parts: Sequence[Part]) -> Iterator[Result]:
    """Apply a function to each part. The results come in any order, and progress is reported as they do."""
    results = _on_dask(cluster, function, parts) if cluster else _on_threads(function, parts)
    for done, result in enumerate(results, 1):
        report(0.95 * done / len(parts))
        yield result


def _on_threads(function: Callable[[Part], Result], parts: Sequence[Part]) -> Iterator[Result]:
    if len(parts) == 1:  # It has all the threads to itself.
        yield function(parts[0])
        return
    with blas().limit(limits=1):
        yield from map_ahead(function, parts)


def _on_dask(cluster: Cluster, function: Callable[[Part], Result], parts: Sequence[Part]) -> Iterator[Result]:
    """Run on a cluster. Dask repeats the parts of a worker that dies, and drops the rest if this process is killed."""
    task = partial(_granted, allowance.get().for_one_thread(), function)
    with _client_of(cluster) as client:
        done: SimpleQueue[Any] = SimpleQueue()
        for future in _submit(client, task, parts):
            future.add_done_callback(done.put)
        for _ in parts:
            if isinstance(result := _next_done(client, done, cluster.timeout).result(cluster.timeout), Exception):
                raise result
            yield result


@contextmanager
def _client_of(cluster: Cluster) -> Iterator[Any]:
    """Connect to a cluster, and give its failures as ours."""
    import distributed

    dask: Any = distributed
    try:
        client = dask.Client(cluster.scheduler, timeout=PATIENCE_SECONDS, set_as_default=False)
    except Exception as error:  # A wrong address, or another release of Dask, can raise nearly anything.
        raise _failure("cannot be reached. Try again; if it lasts, tell the operator.", repr(error)) from None
    try:
        yield client
    except ImportError as error:
        raise _failure(f"has a worker without this release of lowdim. {PeerFailure.LASTING}", str(error)) from None
    except (OSError, dask.KilledWorker, dask.client.FutureCancelledError) as error:
        raise _failure("did not finish the work. Try again.", repr(error)) from None
    finally:
        with suppress(OSError):
            client.close(timeout=PATIENCE_SECONDS)


def _failure(fault: str, cause: str) -> PeerFailure:
    return PeerFailure(f"The Dask cluster {fault}", f"Dask: {cause}")


def _submit(client: Any, task: Callable[[Part], Any], parts: Sequence[Part]) -> Any:
    """Send our objects as bytes. The scheduler then needs no lowdim, and a worker without it fails only the task."""
    from dask.task_spec import Task

    entry = Task(None, pkgutil.resolve_name, f"{__name__}:{run_part.__name__}")
    shared = [[argument] * len(parts) for argument in (entry, __version__, pickle.dumps(task))]
    return client.map(operator.call, *shared, list(map(pickle.dumps, parts)), pure=False)


def _granted(granted: Allowance, function: Callable[[Part], Result], part: Part) -> Result:
    return as_granted(granted, function, part)


def run_part(release: str, task: bytes, part: bytes) -> Any:
    """Run a task on a Dask worker. Other releases call this, so its name and its first argument never change.

    An error is given as the result, since Dask logs what a task raises, and an error names users' labels.
    """
    if release != __version__:
        raise ImportError(f"a worker has lowdim {__version__}, and the server has {release}")
    try:
        return pickle.loads(task)(pickle.loads(part))
    except (Error, Restart) as error:
        return type(error)(*error.args)


def _next_done(client: Any, done: SimpleQueue[Any], timeout: float) -> Any:
    """Wait for a part. Dask itself would wait for ever on a cluster that hangs, or has lost all its workers."""
    deadline, had_workers = time.monotonic() + timeout, True
    while (left := deadline - time.monotonic()) > 0:
        with suppress(Empty):
            return done.get(timeout=min(left, PATIENCE_SECONDS))
        with suppress(TimeoutError):  # A busy scheduler has until the deadline.
            if client.scheduler is None:
                raise ConnectionError("the scheduler has gone")
            has_workers = bool(client.sync(client.scheduler.ncores, callback_timeout=PATIENCE_SECONDS))
            if not (has_workers or had_workers):
                raise _failure("has no workers. Try again when it has some.", "the scheduler has no workers")
            had_workers = has_workers
    raise _failure(
        f"finished no part of the work in {timeout:g} seconds. Try again, or split large files.",
        "no task ended within LOWDIM_DASK_TIMEOUT_SECONDS",
    )
