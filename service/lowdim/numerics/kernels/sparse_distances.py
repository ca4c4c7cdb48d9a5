"""Distances between sparse rows, at a cost that follows the features which two rows share.

Each kernel takes `rows` and `others` by row, and `index`, which is `others` by feature. `out` (n_rows × n_others) comes
in as what the distances would be if no two rows shared a feature. `rows` may have more features than `others`, and
`spare` has a zero for each. No index is checked against its bounds.
"""

from collections.abc import Callable

import numpy as np

from lowdim.matrix import Array
from lowdim.numerics.kernels import add, inline, kernel, larger

CLOSE = 1e-4  # A sum that cancels to below this share of its start is measured again directly.

Compressed = tuple[Array, Array, Array]
"""The `indptr`, `indices` and `data` of a sparse matrix. Unsigned indices spare Numba a test for negative ones."""
Term = Callable[[float, float], float]


@inline
def _gap(x: float, y: float) -> float:
    return abs(x - y)


@inline
def _squared_gap(x: float, y: float) -> float:
    return (x - y) * (x - y)


@inline
def _difference(x: float, y: float) -> float:
    return 1.0 if x != y else 0.0


@inline
def _relative_gap(x: float, y: float) -> float:
    if x == 0 or y == 0:
        return 1.0 if x != y else 0.0
    return abs(x - y) / (abs(x) + abs(y))


@inline
def _direct(term: Term, fold: Term, rows: Compressed, i: int, others: Compressed, j: int, spare: Array) -> float:
    """Fold the terms of one pair over the features that either row has. `spare` is left as zeros."""
    starts, features, values = rows
    other_starts, other_features, other_values = others
    for at in range(other_starts[j], other_starts[j + 1]):
        spare[other_features[at]] = other_values[at]
    total = 0.0
    for at in range(starts[i], starts[i + 1]):
        total = fold(total, term(values[at], spare[features[at]]))
        spare[features[at]] = 0
    for at in range(other_starts[j], other_starts[j + 1]):
        total = fold(total, term(0.0, spare[other_features[at]]))
        spare[other_features[at]] = 0
    return total


@inline
def _sum(term: Term, rows: Compressed, others: Compressed, index: Compressed, spare: Array, out: Array) -> None:
    """For each feature that a pair shares, put its term in place of the two that counted it against zero."""
    starts, features, values = rows
    index_starts, samples, index_values = index
    for i in range(len(out)):
        line = out[i].copy()
        for at in range(starts[i], starts[i + 1]):
            feature, x = features[at], values[at]
            if feature + 1 < len(index_starts):
                for entry in range(index_starts[feature], index_starts[feature + 1]):
                    y = index_values[entry]
                    line[samples[entry]] += term(x, y) - term(x, 0.0) - term(0.0, y)
        for j in range(len(line)):
            if line[j] < CLOSE * out[i, j]:
                line[j] = _direct(term, add, rows, i, others, j, spare)
            out[i, j] = line[j]


@kernel
def cityblock(rows: Compressed, others: Compressed, index: Compressed, spare: Array, out: Array) -> None:
    """Set `out` to Σ|x − y|."""
    _sum(_gap, rows, others, index, spare, out)


@kernel
def sqeuclidean(rows: Compressed, others: Compressed, index: Compressed, spare: Array, out: Array) -> None:
    """Set `out` to Σ(x − y)²."""
    _sum(_squared_gap, rows, others, index, spare, out)


@kernel
def canberra(rows: Compressed, others: Compressed, index: Compressed, spare: Array, out: Array) -> None:
    """Set `out` to Σ|x − y| / (|x| + |y|)."""
    _sum(_relative_gap, rows, others, index, spare, out)


@kernel
def hamming(rows: Compressed, others: Compressed, index: Compressed, spare: Array, out: Array) -> None:
    """Set `out` to the number of features that differ."""
    _sum(_difference, rows, others, index, spare, out)


@kernel
def chebyshev(rows: Compressed, others: Compressed, index: Compressed, spare: Array, out: Array) -> None:
    """Set `out` to max|x − y|. A maximum cannot be taken back, so every pair is measured directly."""
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            out[i, j] = _direct(_gap, larger, rows, i, others, j, spare)


def load() -> None:
    """Compile the kernels, or load them from the cache."""
    empty = np.zeros(2, np.uint32), np.zeros(0, np.uint32), np.zeros(0)
    for distance in (cityblock, sqeuclidean, chebyshev, canberra, hamming):
        distance(empty, empty, empty, np.zeros(1), np.zeros((1, 1)))
