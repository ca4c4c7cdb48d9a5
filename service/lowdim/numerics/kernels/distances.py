"""Distances between dense rows.

A kernel's inner loop runs across outputs, not along a sum, so it vectorises without reordering any arithmetic: a pair
of rows gives the same bits in any tile. Each takes `rows` (n_rows × n_features) and the transposed `others`
(n_features × n_others), and accumulates into `out` (n_rows × n_others).
"""

from collections.abc import Callable

import numpy as np

from lowdim.matrix import Array
from lowdim.numerics.kernels import add, inline, kernel, larger

DEPTH = 8  # Features folded into the output at each pass. Callers pad to a multiple with zeros.

Terms = Callable[[float, float, float, float], float]
"""What two features add to a distance, from (x₀, y₀, x₁, y₁)."""
Fold = Callable[[float, float], float]


@inline
def _gaps(a: float, b: float, c: float, d: float) -> float:
    return abs(a - b) + abs(c - d)


@inline
def _larger_gap(a: float, b: float, c: float, d: float) -> float:
    return max(abs(a - b), abs(c - d))


@inline
def _squared_gaps(a: float, b: float, c: float, d: float) -> float:
    return (a - b) * (a - b) + (c - d) * (c - d)


@inline
def _differences(a: float, b: float, c: float, d: float) -> float:
    return (1.0 if a != b else 0.0) + (1.0 if c != d else 0.0)


@inline
def _relative_gaps(a: float, b: float, c: float, d: float) -> float:
    """Add two Canberra terms over a common denominator, since division is slow. Two zeros add nothing."""
    first, second = max(abs(a) + abs(b), 1e-150), max(abs(c) + abs(d), 1e-150)
    return (abs(a - b) * second + abs(c - d) * first) / (first * second)


@inline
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


@kernel
def cityblock(rows: Array, others: Array, out: Array) -> None:
    """Add Σ|x − y| to `out`."""
    _sweep(_gaps, add, rows, others, out)


@kernel
def sqeuclidean(rows: Array, others: Array, out: Array) -> None:
    """Add Σ(x − y)² to `out`."""
    _sweep(_squared_gaps, add, rows, others, out)


@kernel
def chebyshev(rows: Array, others: Array, out: Array) -> None:
    """Raise `out` to max|x − y|."""
    _sweep(_larger_gap, larger, rows, others, out)


@kernel
def canberra(rows: Array, others: Array, out: Array) -> None:
    """Add Σ|x − y| / (|x| + |y|) to `out`."""
    _sweep(_relative_gaps, add, rows, others, out)


@kernel
def hamming(rows: Array, others: Array, out: Array) -> None:
    """Add the number of features that differ to `out`."""
    _sweep(_differences, add, rows, others, out)


def load() -> None:
    """Compile the kernels, or load them from the cache."""
    square = np.zeros((DEPTH, DEPTH))
    for distance in (cityblock, sqeuclidean, chebyshev, canberra, hamming):
        distance(square, square, square.copy())
