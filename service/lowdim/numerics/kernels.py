"""The loops that BLAS cannot do, compiled by Numba. Only workers import this.

A distance kernel's inner loop runs across outputs, not along a sum, so it vectorises without reordering any
arithmetic: a pair of rows gives the same bits in any tile.
"""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numba
import numpy as np

from lowdim.table import Array

SPAN = 128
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
def within_groups(squared: Array, groups: Array, weights: Array, start: int, out: Array) -> None:
    """For each grouping (a column of `groups`), add the weighted squares from SPAN samples to their later mates.

    Eight samples have 256 subsets. With a row's sum over each, a grouping costs one look-up for eight pairs.
    """
    count, groupings = groups.shape
    members = np.zeros((groupings, len(weights), SPAN // 8), np.uint8)
    for j in range(min(SPAN, count - start)):
        for g in range(groupings):
            members[g, groups[start + j, g], j // 8] |= 1 << j % 8
    sums = np.zeros((SPAN // 8, 256))
    for i in range(start + 1, count):
        for j in range(SPAN):
            square, size = squared[i, start + j] if start + j < i else 0.0, 1 << j % 8
            without, with_it = sums[j // 8, :size], sums[j // 8, size : 2 * size]
            for subset in range(size):
                with_it[subset] = without[subset] + square
        for g in range(groupings):
            mine, even, odd = groups[i, g], 0.0, 0.0
            for at in range(0, SPAN // 8, 2):
                even += sums[at, members[g, mine, at]]
                odd += sums[at + 1, members[g, mine, at + 1]]
            out[g] += (even + odd) * weights[mine]


def load() -> Iterator[None]:
    """Compile the kernels one by one, or load them from the cache."""
    square = np.zeros((DEPTH, DEPTH))
    for kernel in (cityblock, sqeuclidean, chebyshev, canberra, hamming):
        kernel(square, square, square.copy())
        yield
    within_groups(square, square.astype(np.uint32), np.ones(1), 0, np.zeros(DEPTH))
