"""The product of a standardised table with itself, on its shorter side. The table may be dense or sparse."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from lowdim.matrix import Array, Either, Matrix, by_column, is_sparse, n_bytes, with_stored
from lowdim.numerics import eigen, products, sparse
from lowdim.numerics.lanczos import Operator
from lowdim.numerics.moments import RESOLUTION, Moments
from lowdim.numerics.parallel import map_unordered, row_blocks
from lowdim.numerics.scaling import Scaling
from lowdim.resources import expect, reserve

NOTHING = 1e-18  # Of the first eigenvalue: what the rounding of deflated axes leaves.


@dataclass(frozen=True)
class ShortSide:
    """Z·Zᵀ or Zᵀ·Z over n − 1, for the standardised rows Z = J·data, where J centres."""

    data: Either
    offset: Array
    """The mean that is still in `data`. A small one is cheaper to correct for than to take out."""
    scaling: Scaling
    is_wide: bool

    @classmethod
    def of(cls, rows: Matrix, scaling: Scaling, is_wide: bool) -> "ShortSide":
        """Standardise the rows, or use them without a copy where only a small mean would be taken out."""
        center = scaling.center
        if is_sparse(rows):
            data, offset = sparse.shifted(rows, center, scaling.crowded)
            if scaling.scaled:
                data = with_stored(data, data.data * by_column(data, scaling.weights))
            return cls(data, offset * scaling.weights, scaling, is_wide)
        if rows.dtype == np.float64 and not scaling.scaled and center @ center <= 10 * scaling.total_variance:
            return cls(rows, center, scaling, is_wide)
        return cls(standardised(rows, scaling), np.zeros_like(center), scaling, is_wide)

    @property
    def size(self) -> int:
        """Give the number of rows, and of columns, of the product."""
        return int(self.data.shape[0 if self.is_wide else 1])

    @cached_property
    def _long_rows(self) -> Either:
        """Give the data with its long side down."""
        if not self.is_wide:
            return self.data
        return self.data.T.tocsr() if is_sparse(self.data) else self.data.T

    def times(self, block: Array) -> Array:
        """Give each row of the block times the product, without forming it."""
        if self.is_wide:
            image = self._centred(self._gram_product(self._centred(block), np.zeros(self.size)))
        else:
            image = self._gram_product(block, self.offset)
        return image / (self.scaling.n_samples - 1)

    def _gram_product(self, block: Array, mean: Array) -> Array:
        rows = self._long_rows
        if is_sparse(rows):
            return sparse.gram_product(block, rows, mean)
        image: Array = products.gram_product(block, rows) - np.outer(block @ mean, len(rows) * mean)
        return image

    def krylov(self, n_pairs: int, operator: Operator | None = None) -> eigen.Eigen | None:
        """Give the leading eigenpairs of the product, or of an operator made of it, unless forming it is cheaper."""
        short, long = sorted(self.data.shape)
        if not is_sparse(self.data):
            steps = max(16, int(short / eigen.block_width(n_pairs) / 8 * (1 + 3 * short / long)))
            return eigen.krylov(self.times, self.size, n_pairs, most_steps=steps)
        reserve(3 * n_bytes(self.data) + 8 * self.size * (1.5 * eigen.narrow_capacity(n_pairs) + 8 * sparse.WIDTH))
        steps = max(100, short // 2) + 2 * n_pairs
        return eigen.krylov(operator or self.times, self.size, n_pairs, most_steps=steps, width=sparse.WIDTH)

    def formed(self) -> Array:
        """Give the product as a matrix."""
        data, n_samples = self.data, self.scaling.n_samples
        reserve(2 * n_bytes(data) + 40 * self.size**2, "Ask for fewer components")
        expect(flops=data.size * self.size)
        if self.scaling.centred and not self.is_wide:
            return Moments.of(data).scatter / (n_samples - 1)
        product = sparse.cross_product(self._long_rows) if is_sparse(data) else self._long_rows.T @ self._long_rows
        return self._centred(self._centred(product).T) / (n_samples - 1)

    def axes(self, vectors: Array) -> Array:
        """Give the product's eigenvectors as directions among the features, of any length."""
        if not self.is_wide:
            return vectors
        centred = self._centred(vectors.T)
        if is_sparse(self.data):
            return sparse.times(self._long_rows, np.zeros(self.size), centred.T)
        return np.asarray(centred @ self.data).T

    def deflated(self, n_pairs: int) -> tuple[Array, Array, float] | None:
        """Give eigenvalues that lie too far apart for one product, their vectors, and about the sum of the others.

        Each run of Krylov resolves some, and they are taken out of the operator for the next. That is as exact as an
        SVD, and leaves a sparse table sparse. Fewer than `n_pairs` come back if the rank is lower.
        """
        values, axes = np.empty(0), np.empty((0, self.size))
        while (rest := self.spectrum_beyond(axes)[0]) > NOTHING * values[:1].sum():
            if len(values) == n_pairs:
                return values, axes.T, rest
            if (found := self.krylov(n_pairs - len(values), partial(self._times_beyond, axes))) is None:
                return None
            resolved = found.values > np.sqrt(RESOLUTION) * found.values[0]
            values, axes = np.r_[values, found.values[resolved]], np.vstack([axes, found.vectors.T[resolved]])
        return values, axes.T, 0.0

    def spectrum_beyond(self, axes: Array) -> tuple[float, float]:
        """Estimate Σλ and Σλ² of the eigenvalues that orthonormal rows leave, by random probes (Hutchinson, 1989)."""
        probes = np.random.default_rng(0).choice([-1.0, 1.0], (2 * sparse.WIDTH, self.size))
        image = self._times_beyond(axes, probes)
        return float(np.vdot(probes, image)) / len(probes), float(np.vdot(image, image)) / len(probes)

    def _times_beyond(self, axes: Array, block: Array) -> Array:
        return _off_the_axes(axes, self.times(_off_the_axes(axes, block)))

    def _centred(self, block: Array) -> Array:
        return block - block.mean(axis=1, keepdims=True) if self.scaling.centred else block


def _off_the_axes(axes: Array, block: Array) -> Array:
    for _ in range(2):
        block = block - (block @ axes.T) @ axes
    return block


def standardised(rows: Array, scaling: Scaling) -> Array:
    """Give dense rows centred and scaled, with zeros for a constant feature."""
    data = np.empty(rows.shape)

    def fill(at: slice) -> None:
        np.subtract(rows[at], scaling.center, out=data[at])
        data[at] *= scaling.weights

    map_unordered(fill, row_blocks(rows.shape))
    if scaling.centred:
        data -= data.mean(axis=0)  # What rounding left of a large mean.
    return data
