"""Rows in the forms that the metrics measure. Each form is made once, so a fitted model pays for it once."""

from functools import cached_property

import numpy as np
import scipy.sparse

from lowdim.matrix import Array, Either, Sparse, by_row, dense, is_sparse, row_sums, stored, with_stored
from lowdim.numerics.parallel import map_unordered, row_blocks
from lowdim.numerics.sparse_distances import SparseIndex
from lowdim.resources import expect, reserve


class Rows:
    """A matrix of float64. A sparse one is `canonical`, so equal rows give equal bits however they were stored."""

    def __init__(self, values: Either) -> None:
        self.is_sparse = is_sparse(values)
        self.values: Either = canonical(values) if self.is_sparse else np.ascontiguousarray(values, dtype=np.float64)
        self.n_features: int = values.shape[1]
        self._indexes: dict[str, SparseIndex] = {}

    def __len__(self) -> int:
        return int(self.values.shape[0])

    @cached_property
    def has_negatives(self) -> bool:
        """Tell whether any cell is below zero."""
        return bool(stored(self.values).min(initial=0) < 0)

    @cached_property
    def density(self) -> float:
        """Give the share of the cells that are not zero."""
        return float(np.count_nonzero(stored(self.values) != 0) / (len(self) * self.n_features))

    @cached_property
    def totals(self) -> Array:
        """Give each row's sum."""
        return row_sums(self.values)

    @cached_property
    def lengths(self) -> Array:
        """Each row's Euclidean length."""
        lengths: Array = np.sqrt(row_sums(with_stored(self.values, np.square(stored(self.values)))))
        return lengths

    def in_form(self, *, sparse: bool) -> "Rows":
        """Give the same rows, sparse or dense."""
        return self if sparse == self.is_sparse else self._other_form

    @cached_property
    def _other_form(self) -> "Rows":
        return Rows(dense(self.values) if self.is_sparse else canonical(self.values))

    @cached_property
    def presence(self) -> "Rows":
        """Give 1 for each cell that is not zero."""
        return Rows(with_stored(self.values, (stored(self.values) != 0).astype(np.float64)))

    @cached_property
    def unit(self) -> "Rows":
        """Give each row over its length."""
        return Rows(_sparse_unit(self.values, 0) if self.is_sparse else _dense_unit(self.values, centre=False))

    @cached_property
    def standardised(self) -> "Rows":
        """Give each row over its length about its mean. Rows that are mostly zeros keep them, and so a mean."""
        if not self.is_sparse:
            return Rows(_dense_unit(self.values, centre=True))
        is_filled = np.diff(self.values.indptr) > self.n_features / 2  # Only then can a mean dwarf the spread.
        means = canonical((is_filled * self.totals / self.n_features)[:, None])
        shifted = Rows(self.values - means @ canonical(np.ones((1, self.n_features))))
        return Rows(_sparse_unit(shifted.values, shifted.totals**2 / self.n_features))

    def index(self, name: str) -> SparseIndex:
        """Give sparse rows as the kernels of this name measure against them."""
        if name not in self._indexes:
            self._indexes[name] = SparseIndex(name, self.values)
        return self._indexes[name]


def canonical(matrix: Either) -> Sparse:
    """Give a matrix as a sparse one of float64, with each row's entries in order and no zeros among them."""
    expect(cells=2 * matrix.size)
    if not is_sparse(matrix):
        return _sparse(matrix)
    if matrix.dtype == np.float64 and matrix.has_sorted_indices and matrix.data.all():
        return matrix
    reserve(32 * matrix.size)
    expect(cells=20 * matrix.size)
    copy = matrix.astype(np.float64)
    copy.eliminate_zeros()
    copy.sort_indices()
    return copy


def _sparse(array: Array) -> Sparse:
    """Do as `csr_array` does, by flat positions, which are much quicker to find than pairs."""
    is_entry = array != 0
    reserve(array.nbytes + array.size + 32 * int(np.count_nonzero(is_entry)))
    at = np.flatnonzero(is_entry)
    starts = np.searchsorted(at, np.arange(len(array) + 1) * array.shape[1])
    return scipy.sparse.csr_array((array[is_entry], at % array.shape[1], starts), array.shape, np.float64)


def _sparse_unit(rows: Sparse, squares_of_mean: Array | float) -> Sparse:
    lengths = np.sqrt(row_sums(with_stored(rows, np.square(rows.data))) - squares_of_mean)
    return with_stored(rows, rows.data / by_row(rows, lengths))


def _dense_unit(rows: Array, *, centre: bool) -> Array:
    unit = np.empty_like(rows)

    def fill(at: slice) -> None:
        block = rows[at] - rows[at].mean(axis=1, keepdims=True) if centre else rows[at]
        np.divide(block, np.sqrt(np.square(block).sum(axis=1, keepdims=True)), out=unit[at])

    map_unordered(fill, row_blocks(rows.shape))
    return unit
