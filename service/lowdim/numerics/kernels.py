"""The loops that BLAS cannot do, compiled by Numba. Only workers import this.

Each inner loop runs across outputs, not along a sum, so it vectorises without reordering any arithmetic: a pair of
rows gives the same bits in any tile.
"""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numba
import numpy as np

from lowdim.table import Array

DEPTH = 8  # Features folded into the output at each pass. Callers pad to a multiple with zeros.

Function = TypeVar("Function")

_inline: Callable[[Function], Function] = numba.njit(inline="always")
_compile: Callable[[Function], Function] = numba.njit(nogil=True, cache=True, error_model="numpy")
Term = Callable[[float, float], float]


@_inline
def _gap(a: float, b: float) -> float:
    return abs(a - b)


@_inline
def _squared_gap(a: float, b: float) -> float:
    return (a - b) * (a - b)


@_inline
def _differs(a: float, b: float) -> float:
    return 1.0 if a != b else 0.0


@_inline
def _relative_gap(a: float, b: float) -> float:
    return abs(a - b) / max(abs(a) + abs(b), 1e-307)


@_inline
def _add(a: float, b: float) -> float:
    return a + b


@_inline
def _larger(a: float, b: float) -> float:
    return max(a, b)


@_inline
def _sweep(term: Term, fold: Term, rows: Array, others: Array, out: Array) -> None:
    """Fold term(rows[i, f], others[f, j]) over f into out[i, j]."""
    for f in range(0, len(others), DEPTH):
        y = others[f : f + DEPTH]
        for i in range(len(rows)):
            x0, x1, x2, x3 = rows[i, f], rows[i, f + 1], rows[i, f + 2], rows[i, f + 3]
            x4, x5, x6, x7 = rows[i, f + 4], rows[i, f + 5], rows[i, f + 6], rows[i, f + 7]
            line = out[i]
            for j in range(len(line)):
                low = fold(fold(term(x0, y[0, j]), term(x1, y[1, j])), fold(term(x2, y[2, j]), term(x3, y[3, j])))
                high = fold(fold(term(x4, y[4, j]), term(x5, y[5, j])), fold(term(x6, y[6, j]), term(x7, y[7, j])))
                line[j] = fold(line[j], fold(low, high))


@_compile
def cityblock(rows: Array, others: Array, out: Array) -> None:
    _sweep(_gap, _add, rows, others, out)


@_compile
def sqeuclidean(rows: Array, others: Array, out: Array) -> None:
    _sweep(_squared_gap, _add, rows, others, out)


@_compile
def chebyshev(rows: Array, others: Array, out: Array) -> None:
    _sweep(_gap, _larger, rows, others, out)


@_compile
def canberra(rows: Array, others: Array, out: Array) -> None:
    _sweep(_relative_gap, _add, rows, others, out)


@_compile
def hamming(rows: Array, others: Array, out: Array) -> None:
    """The count of features that differ."""
    _sweep(_differs, _add, rows, others, out)


@_compile
def within_groups(squared: Array, groups: Array, weights: Array, start: int, stop: int, out: Array) -> None:
    """For each grouping (a column of `groups`), add the weighted squared distances from these rows to earlier mates."""
    sums = np.empty(groups.shape[1])
    for i in range(start, stop):
        mine = groups[i]
        sums[:] = 0
        for j in range(0, i - 3, 4):
            d0, d1, d2, d3 = squared[i, j], squared[i, j + 1], squared[i, j + 2], squared[i, j + 3]
            theirs = groups[j : j + 4]
            for g in range(len(sums)):
                low = (d0 if theirs[0, g] == mine[g] else 0.0) + (d1 if theirs[1, g] == mine[g] else 0.0)
                high = (d2 if theirs[2, g] == mine[g] else 0.0) + (d3 if theirs[3, g] == mine[g] else 0.0)
                sums[g] += low + high
        for g in range(len(sums)):
            for j in range(i - i % 4, i):
                sums[g] += squared[i, j] if groups[j, g] == mine[g] else 0.0
            out[g] += sums[g] * weights[mine[g]]


def load() -> Iterator[None]:
    """Compile the kernels one by one, or load them from the cache."""
    square = np.zeros((DEPTH, DEPTH))
    for kernel in (cityblock, sqeuclidean, chebyshev, canberra, hamming):
        kernel(square, square, square.copy())
        yield
    within_groups(square, square.astype(np.int64), np.ones(1), 0, 0, np.zeros(DEPTH))
