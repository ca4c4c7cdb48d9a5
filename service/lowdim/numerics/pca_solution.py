"""Principal axes, and rows seen along them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lowdim.matrix import Array, Matrix, Sparse, is_sparse
from lowdim.numerics import sparse
from lowdim.numerics.parallel import CACHE_CELLS, map_unordered, row_blocks, until_deadline
from lowdim.numerics.scaling import Scaling


@dataclass(frozen=True)
class PcaSolution:
    """A solved PCA: how rows are standardised, the principal axes, and the variance along each."""

    scaling: Scaling
    vectors: Array
    """The axes as orthonormal columns, n_features × n_components."""
    spectrum: Array
    """Every computed eigenvalue, the kept ones first."""
    residual: float
    """The sum of the eigenvalues left out; 0 when the axes span the data."""
    residual_width: float | None
    """(Σλ)² / Σλ² of those left out: how many dimensions the residual effectively has. None if not known."""

    @property
    def eigenvalues(self) -> Array:
        """Give the variance along each kept component."""
        return self.spectrum[: self.vectors.shape[1]]

    @property
    def spans_features(self) -> bool:
        """Tell whether there is an axis for each feature, so that no row can lie off the axes."""
        return bool(self.vectors.shape[0] == self.vectors.shape[1])

    @cached_property
    def _weights(self) -> Array:
        weights: Array = self.vectors / self.scaling.scale[:, None]
        return weights

    @cached_property
    def residual_weights(self) -> Array:
        """Give for each feature 1 over the share of a change in it that the axes leave in the residual."""
        weights: Array = 1 / (1 - squared_norms(self.vectors)).clip(1e-8)
        return weights

    def project(self, rows: Matrix) -> Array:
        """Give the scores of the rows, n_samples × n_components: (rows − center) / scale · vectors."""
        center, weights = self.scaling.center, self._weights
        if is_sparse(rows):
            return sparse.times(*sparse.shifted(rows, center, self.scaling.crowded), weights)
        if rows.size <= CACHE_CELLS:
            return np.asarray((rows - center).dot(weights))
        scores = np.empty((len(rows), weights.shape[1]))
        map_unordered(lambda at: np.matmul(rows[at] - center, weights, out=scores[at]).size, self.blocks_of(rows))
        return scores

    def measure(self, rows: Matrix, *, new: bool = False) -> tuple[Array, Array]:
        """Give the rows' scores (n_samples × n_components), and each row's Q: its squared distance from the axes.

        `new` tells that they are not training rows. Where the axes span the training rows, the Q of those is only
        rounding, and is given as 0.
        """
        is_spanned = self.spans_features if new else not self.residual
        if is_sparse(rows):
            return self._measure_sparse(rows, is_spanned)
        scores, q = np.empty((len(rows), self.vectors.shape[1])), np.empty(len(rows))

        def fill(at: slice) -> None:
            standardised = self.scaling.apply(rows[at])
            np.matmul(standardised, self.vectors, out=scores[at])
            whole = squared_norms(standardised)
            q[at] = whole - squared_norms(scores[at])
            if is_spanned:
                q[at] = 0
            elif (cancelled := q[at] < 1e-6 * whole).any():
                q[at][cancelled] = squared_norms(self.residuals(rows[at][cancelled]))

        map_unordered(fill, self.blocks_of(rows))
        return scores, q

    def _measure_sparse(self, rows: Sparse, is_spanned: bool) -> tuple[Array, Array]:
        """A row's squared norm is |x|² − 2·x·offset + |offset|², in standardised units."""
        shifted, offset = sparse.shifted(rows, self.scaling.center, self.scaling.crowded)
        scores, weights = sparse.times(shifted, offset, self._weights), 1 / np.square(self.scaling.scale)
        if is_spanned:
            return scores, np.zeros(len(scores))
        own, with_offset = sparse.row_products(shifted, weights, offset)
        own += np.square(offset) @ weights
        q = own - 2 * with_offset - squared_norms(scores)
        cancelled = np.flatnonzero(q < 1e-6 * own)
        for at in until_deadline(row_blocks((len(cancelled), rows.shape[1]), at_least=8)):
            q[cancelled[at]] = squared_norms(self.residuals(rows[cancelled[at]]))
        return scores, q

    def residuals(self, rows: Matrix) -> Array:
        """Give what the axes leave of the standardised rows, n_samples × n_features."""
        residuals = self.scaling.apply(rows)
        residuals -= (self.project(rows) if is_sparse(rows) else residuals @ self.vectors) @ self.vectors.T
        return np.zeros_like(residuals) if self.spans_features else residuals

    def restore(self, scores: Array) -> Array:
        """Give the rows (n_samples × n_features) on the axes that have these scores, in the features' own units."""
        rows: Array = scores @ self.vectors.T * self.scaling.scale + self.scaling.center
        return rows

    def correlations(self) -> Array:
        """Give each feature's correlation with each component, n_features × n_components. A constant has 0."""
        scaling = self.scaling
        means = (scaling.mean - scaling.center) / scaling.scale * np.sqrt(scaling.n_samples / (scaling.n_samples - 1))
        score_means = means @ self.vectors
        covariances = self.vectors * self.eigenvalues - np.outer(means, score_means)
        sizes = np.outer(scaling.std / scaling.scale, np.sqrt(np.maximum(self.eigenvalues - score_means**2, 0)))
        correlations: Array = np.divide(covariances, sizes, out=np.zeros_like(sizes), where=sizes > 0).clip(-1, 1)
        return correlations

    def derive(self, signs: Array) -> "PcaSolution":
        """Give the solution with only the first `len(signs)` axes, each times its sign."""
        cut = self.eigenvalues[len(signs) :]
        residual, width = self.residual + float(cut.sum()), self.residual_width
        if len(cut) and width is not None:
            before = (self.residual / residual) ** 2 / width if self.residual else 0
            width = 1 / (before + float(np.square(cut / residual).sum()))
        return replace(self, vectors=self.vectors[:, : len(signs)] * signs, residual=residual, residual_width=width)

    def blocks_of(self, rows: Matrix) -> list[slice]:
        """Give slices of rows. BLAS repacks the axes for each, so it has more rows than there are axes, up to 16 MB."""
        n_features, n_components = self.vectors.shape
        return row_blocks(rows.shape, at_least=min(max(32, 2 * n_components), 1 + 2**21 // n_features))


def squared_norms(rows: Array) -> Array:
    """Give each row's sum of squares."""
    norms: Array = np.vecdot(rows, rows) if rows.flags.c_contiguous else np.einsum("ij,ij->i", rows, rows)
    return norms
