"""Cache-sized blocks, spread over the cores that the work was granted."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from lowdim.resources import allowance, as_granted

Item = TypeVar("Item")
Result = TypeVar("Result")

CACHE_CELLS = 2**16

blas = cache(ThreadpoolController)
_pool = cache(ThreadPoolExecutor)


def slices(count: int, step: int) -> list[slice]:
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]


def row_blocks(shape: tuple[int, ...], at_least: int = 1) -> list[slice]:
    step = max(at_least, CACHE_CELLS // (shape[1] or 1))
    return [slice(0, shape[0])] if 0 < shape[0] <= step else slices(shape[0], step)


def spread(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`map` on threads, each with a serial BLAS. A `spread` inside one runs serially."""
    threads = allowance.get().threads
    if threads == 1 or len(items) < 2:
        return [function(item) for item in items]
    with blas().limit(limits=1):
        one_thread = allowance.get().for_one_thread()
        return list(_pool(threads).map(lambda item: as_granted(one_thread, function, item), items))


def ahead(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """A lazy `map` whose threads stay a few items ahead of its reader."""
    granted = allowance.get()
    if granted.threads == 1:
        yield from map(function, items)
        return
    one_thread, running = granted.for_one_thread(), deque[Future[Result]]()
    try:
        for item in items:
            running.append(_pool(granted.threads).submit(as_granted, one_thread, function, item))
            if len(running) > 2 * granted.threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        wait([future for future in running if not future.cancel()])


def in_shares(function: Callable[[Sequence[Item]], Result], items: Sequence[Item]) -> list[Result]:
    """One call a thread, with its share of the items: for work that keeps a buffer or a running sum."""
    threads = max(1, min(allowance.get().threads, len(items)))
    return spread(function, [items[start::threads] for start in range(threads)])


def each(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`spread` for many small items, with the results in no particular order."""
    if len(items) == 1:
        return [function(items[0])]
    return [result for share in in_shares(lambda share: list(map(function, share)), items) for result in share]
