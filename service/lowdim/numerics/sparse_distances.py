"""Sums, or maxima, of one term for each feature, between the rows of sparse matrices.

A rare feature is reached through an inverted index, so only the pairs that share it pay for it. One that many samples
have is quicker in the dense kernel.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from lowdim.matrix import Array, Sparse, row_sums, with_stored
from lowdim.numerics.compiled import load_kernels
from lowdim.numerics.parallel import map_threads, slices
from lowdim.resources import allowance

Tile = Callable[[slice, slice], Array]
"""Gives the distances from a slice of the rows to a slice of the others."""
Compressed = tuple[Array, Array, Array]

TILE = 256
CROWDED = 0.25  # A feature in this share of the samples costs about the same in both kernels.

_AGAINST_ZERO: dict[str, Callable[[Array], Array]] = {"cityblock": np.abs, "sqeuclidean": np.square}
"""An entry's term where the other row has none. For the other sums it is 1."""


@dataclass(frozen=True)
class _Block:
    """The rare features of a tile's rows, and each row's sum over them against a row of zeros."""

    rare: Compressed
    against_zero: Array


@dataclass(frozen=True)
class _IndexedBlock(_Block):
    """The same by feature too, and the crowded features as the dense kernel takes them."""

    index: Compressed
    panel: Array


class SparseIndex:
    """Sparse rows of float64 with no stored zeros, laid out to be measured against.

    `name` is that of a dense kernel and of a sparse one.
    """

    def __init__(self, name: str, others: Sparse) -> None:
        self.name, self.others, self.depth = name, others, load_kernels("distances").DEPTH
        prevalence = np.bincount(others.indices, minlength=others.shape[1]) / others.shape[0]
        self.crowded = np.flatnonzero(prevalence > CROWDED)
        self.blocks = map_threads(self._indexed, slices(others.shape[0], TILE))

    def tiles(self, rows: Sparse) -> Tile:
        """Give tiles from these rows, which may have further features that the others lack."""
        dense_kernel = getattr(load_kernels("distances"), self.name)
        sparse_kernel = getattr(load_kernels("sparse_distances"), self.name)

        @lru_cache(2 * allowance.get().threads)
        def split(start: int) -> tuple[_Block, Array]:
            part = rows[start : start + TILE]
            block = self.blocks[start // TILE] if rows is self.others else self._block(self._rare(part))
            return block, self._dense(part)

        def tile(down: slice, across: slice) -> Array:
            (left, crowded), right = split(down.start), self.blocks[across.start // TILE]
            out: Array = left.against_zero[:, None] + right.against_zero
            sparse_kernel(left.rare, right.rare, right.index, np.zeros(rows.shape[1]), out)
            dense_kernel(crowded, right.panel, out)
            return out

        return tile

    def _indexed(self, at: slice) -> _IndexedBlock:
        part = self.others[at]
        rare, panel = self._rare(part), np.ascontiguousarray(self._dense(part).T)
        return _IndexedBlock(**vars(self._block(rare)), index=_compressed(rare.tocsc()), panel=panel)

    def _block(self, rare: Sparse) -> _Block:
        terms = _AGAINST_ZERO.get(self.name, np.ones_like)(rare.data)
        return _Block(_compressed(rare), row_sums(with_stored(rare, terms)))

    def _rare(self, part: Sparse) -> Sparse:
        is_rare = np.ones(part.shape[1], dtype=bool)
        is_rare[self.crowded] = False
        kept = np.flatnonzero(is_rare[part.indices])
        return type(part)((part.data[kept], part.indices[kept], np.searchsorted(kept, part.indptr)), shape=part.shape)

    def _dense(self, part: Sparse) -> Array:
        crowded = part[:, self.crowded]
        crowded.resize(part.shape[0], len(self.crowded) + -len(self.crowded) % self.depth)
        padded: Array = crowded.toarray()
        return padded


def _compressed(matrix: Sparse) -> Compressed:
    return matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32), matrix.data
