"""Cache-sized blocks, spread over the cores that the work was granted. Every loop here checks the deadline."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from functools import cache, reduce
from operator import iadd
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from lowdim.matrix import Array
from lowdim.resources import allowance, as_granted, check_deadline

Item = TypeVar("Item")
Result = TypeVar("Result")

CACHE_CELLS = 2**16

blas = cache(ThreadpoolController)
_pool = cache(ThreadPoolExecutor)
os.register_at_fork(after_in_child=_pool.cache_clear)  # A forked child has the pools, but not their threads.


@contextmanager
def pools_within(threads: int) -> Iterator[None]:
    """Hold the threads of BLAS, OpenMP and Arrow to a count, for a while. Pools that are smaller stay so."""
    with ExitStack() as limits:
        if larger := [pool.filepath for pool in blas().lib_controllers if pool.num_threads > threads]:
            limits.enter_context(blas().select(filepath=larger).limit(limits=threads))
        if (arrow := sys.modules.get("pyarrow")) and arrow.cpu_count() > threads:
            limits.callback(arrow.set_cpu_count, arrow.cpu_count())
            arrow.set_cpu_count(threads)
        yield


def slices(length: int, step: int) -> list[slice]:
    """Give consecutive slices of `step` positions that cover `range(length)`. The last may be shorter."""
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


def row_blocks(shape: tuple[int, ...], at_least: int = 1) -> list[slice]:
    """Give slices of a matrix's rows that each fit in cache, or hold `at_least` rows if that is more."""
    step = max(at_least, CACHE_CELLS // (shape[1] or 1))
    return [slice(0, shape[0])] if 0 < shape[0] <= step else slices(shape[0], step)


def until_deadline(items: Iterable[Item]) -> Iterator[Item]:
    """Yield the items, and check the deadline before each."""
    for item in items:
        check_deadline()
        yield item


def map_threads(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Give `function(item)` for each item, in order, from threads that each have a serial BLAS.

    A `map_threads` inside another runs serially.
    """
    threads = allowance.get().threads
    if threads == 1 or len(items) < 2:
        return [function(item) for item in until_deadline(items)]
    with blas().limit(limits=1):
        one_thread = allowance.get().for_one_thread()
        return list(_pool(threads).map(lambda item: as_granted(one_thread, function, item), items))


def map_ahead(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Yield `function(item)` for each item, in order, from threads that stay a few items ahead of the reader."""
    granted = allowance.get()
    if granted.threads == 1:
        yield from map(function, until_deadline(items))
        return
    one_thread, running = granted.for_one_thread(), deque[Future[Result]]()
    try:
        for item in until_deadline(items):
            running.append(_pool(granted.threads).submit(as_granted, one_thread, function, item))
            if len(running) > 2 * granted.threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        wait([future for future in running if not future.cancel()])


def in_shares(function: Callable[[Iterable[Item]], Result], items: Sequence[Item]) -> list[Result]:
    """Call `function` once on each thread, with its share of the items, so that it can keep a buffer or a sum."""
    threads = max(1, min(allowance.get().threads, len(items)))
    return map_threads(function, [until_deadline(items[start::threads]) for start in range(threads)])


def summed(partial_sum: Callable[[Iterable[Item]], Array], items: Sequence[Item], n_cells: int = 0) -> Array:
    """Add up each thread's sum over its share. Where sums of `n_cells` would take much memory, BLAS has the threads."""
    if allowance.get().threads * n_cells > 2**23:
        return partial_sum(until_deadline(items))
    return reduce(iadd, in_shares(partial_sum, items))


def map_unordered(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Give `function(item)` for each item, in any order. For many small items it is cheaper than `map_threads`."""
    if len(items) == 1:
        return [function(items[0])]
    shares = in_shares(lambda share: list(map(function, share)), items)
    return [result for share in shares for result in share]
