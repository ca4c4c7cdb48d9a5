"""The loops that BLAS cannot do, compiled by Numba. Reach them through `compiled.load_kernels`.

A distance kernel's inner loop runs across outputs, not along a sum, so it vectorises without reordering any
arithmetic: a pair of rows gives the same bits in any tile. Each takes `rows` (n_rows × n_features) and the
transposed `others` (n_features × n_others), and accumulates into `out` (n_rows × n_others).
"""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numba
import numpy as np

from lowdim.table import Array

SPAN = 128  # Samples that one call of `within_groups` covers.
DEPTH = 8  # Features folded into the output at each pass. Callers pad to a multiple with zeros.

Function = TypeVar("Function")

_inline: Callable[[Function], Function] = numba.njit(inline="always")
_compile: Callable[[Function], Function] = numba.njit(nogil=True, cache=True, error_model="numpy")
Terms = Callable[[float, float, float, float], float]
"""What two features add to a distance, from (x₀, y₀, x₁, y₁)."""
Fold = Callable[[float, float], float]


@_inline
def _gaps(a: float, b: float, c: float, d: float) -> float:
    return abs(a - b) + abs(c - d)


@_inline
def _larger_gap(a: float, b: float, c: float, d: float) -> float:
    return max(abs(a - b), abs(c - d))


@_inline
def _squared_gaps(a: float, b: float, c: float, d: float) -> float:
    return (a - b) * (a - b) + (c - d) * (c - d)


@_inline
def _differences(a: float, b: float, c: float, d: float) -> float:
    return (1.0 if a != b else 0.0) + (1.0 if c != d else 0.0)


@_inline
def _relative_gaps(a: float, b: float, c: float, d: float) -> float:
    """Add two Canberra terms over a common denominator, since division is slow. Two zeros add nothing."""
    first, second = max(abs(a) + abs(b), 1e-150), max(abs(c) + abs(d), 1e-150)
    return (abs(a - b) * second + abs(c - d) * first) / (first * second)


@_inline
def _add(a: float, b: float) -> float:
    return a + b


@_inline
def _larger(a: float, b: float) -> float:
    return max(a, b)


@_inline
def _sweep(terms: Terms, fold: Fold, rows: Array, others: Array, out: Array) -> None:
    """Fold the terms of rows[i, f] and others[f, j] over f into out[i, j]."""
    for f in range(0, len(others), DEPTH):
        y = others[f : f + DEPTH]
        for i in range(len(rows)):
            x0, x1, x2, x3 = rows[i, f], rows[i, f + 1], rows[i, f + 2], rows[i, f + 3]
            x4, x5, x6, x7 = rows[i, f + 4], rows[i, f + 5], rows[i, f + 6], rows[i, f + 7]
            line = out[i]
            for j in range(len(line)):
                low = fold(terms(x0, y[0, j], x1, y[1, j]), terms(x2, y[2, j], x3, y[3, j]))
                high = fold(terms(x4, y[4, j], x5, y[5, j]), terms(x6, y[6, j], x7, y[7, j]))
                line[j] = fold(line[j], fold(low, high))


@_compile
def cityblock(rows: Array, others: Array, out: Array) -> None:
    """Add Σ|x − y| to `out`."""
    _sweep(_gaps, _add, rows, others, out)


@_compile
def sqeuclidean(rows: Array, others: Array, out: Array) -> None:
    """Add Σ(x − y)² to `out`."""
    _sweep(_squared_gaps, _add, rows, others, out)


@_compile
def chebyshev(rows: Array, others: Array, out: Array) -> None:
    """Raise `out` to max|x − y|."""
    _sweep(_larger_gap, _larger, rows, others, out)


@_compile
def canberra(rows: Array, others: Array, out: Array) -> None:
    """Add Σ|x − y| / (|x| + |y|) to `out`."""
    _sweep(_relative_gaps, _add, rows, others, out)


@_compile
def hamming(rows: Array, others: Array, out: Array) -> None:
    """Add the number of features that differ to `out`."""
    _sweep(_differences, _add, rows, others, out)


@_compile
def within_groups(squared: Array, groups: Array, weights: Array, start: int, out: Array) -> None:
    """Add to `out` the squared distances from `SPAN` samples to the later samples of their groups, weighted.

    `groups` is n_samples × n_groupings, `weights` has an entry for each group, and `out` one for each grouping. Eight
    samples have 256 subsets. With a row's sum over each, a grouping costs one look-up for eight pairs.
    """
    n_samples, n_groupings = groups.shape
    members = np.zeros((n_groupings, len(weights), SPAN // 8), np.uint8)
    for j in range(min(SPAN, n_samples - start)):
        for g in range(n_groupings):
            members[g, groups[start + j, g], j // 8] |= 1 << j % 8
    sums = np.zeros((SPAN // 8, 256))
    for i in range(start + 1, n_samples):
        for j in range(SPAN):
            square = squared[i, start + j] if start + j < i else 0.0
            size = 1 << j % 8
            without, with_it = sums[j // 8, :size], sums[j // 8, size : 2 * size]
            for subset in range(size):
                with_it[subset] = without[subset] + square
        for g in range(n_groupings):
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
