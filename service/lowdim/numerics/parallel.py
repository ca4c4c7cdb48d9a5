"""Cache-sized blocks, spread over the cores that the work was granted."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from lowdim.budget import allowance, as_granted

Item = TypeVar("Item")
Result = TypeVar("Result")

CACHE_CELLS = 2**16

blas = cache(ThreadpoolController)
_pool = cache(ThreadPoolExecutor)


def slices(count: int, step: int) -> list[slice]:
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]


def row_blocks(shape: tuple[int, ...], at_least: int = 1) -> list[slice]:
    return slices(shape[0], max(at_least, CACHE_CELLS // max(1, shape[1])))


def spread(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`map` on threads, each with a serial BLAS. A `spread` inside one runs serially."""
    threads = allowance.get().threads
    if threads == 1 or len(items) < 2:
        return [function(item) for item in items]
    with blas().limit(limits=1):
        return list(_pool(threads).map(partial(as_granted, allowance.get().for_one_thread(), function), items))


def in_shares(function: Callable[[Sequence[Item]], Result], items: Sequence[Item]) -> list[Result]:
    """One call a thread, with its share of the items: for work that keeps a buffer or a running sum."""
    threads = max(1, min(allowance.get().threads, len(items)))
    return spread(function, [items[start::threads] for start in range(threads)])


def each(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`spread` for many small items, with the results in no particular order."""
    return [result for share in in_shares(lambda share: list(map(function, share)), items) for result in share]
