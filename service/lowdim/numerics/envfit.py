"""Variables fitted to an ordination, as by vegan's `envfit`: how much of each do the axes account for?"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from lowdim.matrix import Array
from lowdim.numerics.compiled import load_kernels
from lowdim.numerics.moments import reciprocal
from lowdim.numerics.parallel import map_ahead, slices, until_deadline
from lowdim.numerics.pca_solution import squared_norms

BATCH_CELLS = 2**20  # Of the random orders that a thread holds at once.
ROUNDING = 1e-10


@dataclass(frozen=True)
class VectorFit:
    """Numbers regressed on the axes."""

    points: Array
    """An orthonormal basis of the centred axes, `_in_pairs`."""
    values: Array
    """Centred, and of unit length."""
    r_squared: float
    by_axis: Array
    """Pearson's correlation with each axis."""

    @classmethod
    def of(cls, axes: Array, n_fitted: int, values: Array) -> Self | None:
        """Fit numbers to the first `n_fitted` of the axes (axes × rows), unless they are too few or all alike."""
        if len(values) < 3 or values.min() == values.max():
            return None
        values = values / np.abs(values).max()
        values = _unit_rows(values[None] - values.mean())[0]
        axes = _unit_rows(_centred(axes))
        basis, sizes, _ = np.linalg.svd(axes[:n_fitted].T, full_matrices=False)
        basis = basis[:, sizes > ROUNDING].T
        is_testable = 0 < len(basis) < len(values) - 1  # With an axis for each row, any numbers fit perfectly.
        r_squared = min(1.0, np.square(basis @ values).sum()) if is_testable else np.nan
        correlations = np.where(axes.any(axis=1), (axes @ values).clip(-1, 1), np.nan)
        return cls(_in_pairs(basis), values, r_squared, correlations)

    def permuted(self, orders: Array) -> Array:
        """Give R² for each order of the rows."""
        load_kernels("envfit").vector_fits(self.points, self.values, orders, out := np.zeros(len(orders)))
        return out


@dataclass(frozen=True)
class FactorFit:
    """Groups of rows, and the share of the axes' sum of squares that lies between them."""

    points: Array
    """The centred axes, with a sum of squares of 1, `_in_pairs`."""
    codes: Array
    sizes: Array
    r_squared: float
    by_axis: Array
    """The correlation ratio η of each axis."""

    @classmethod
    def of(cls, axes: Array, n_fitted: int, codes: Array) -> Self | None:
        """Fit groups, numbered from 0, unless there is only one, or one for each row."""
        sizes = np.bincount(codes).astype(np.float64)
        if not 1 < len(sizes) < len(codes):
            return None
        axes = _centred(axes)
        between = np.array([np.square(np.bincount(codes, axis)) @ (1 / sizes) for axis in axes])
        totals = squared_norms(axes)
        ratios = np.sqrt(between / np.where(totals > 0, totals, np.nan)).clip(0, 1)
        total = totals[:n_fitted].sum() or np.nan
        r_squared = np.minimum(1.0, between[:n_fitted].sum() / total)
        return cls(_in_pairs(axes[:n_fitted] / np.sqrt(total)), codes.astype(np.uint32), sizes, r_squared, ratios)

    def permuted(self, orders: Array) -> Array:
        """Give R² for each order of the rows."""
        load_kernels("envfit").factor_fits(self.points, self.codes, self.sizes, orders, out := np.zeros(len(orders)))
        return out


Fit = VectorFit | FactorFit


def arrow(axes: Array, values: Array) -> Array | None:
    """Give the direction among the axes (axes × rows) in which numbers rise fastest, with a length of √R²."""
    fit = VectorFit.of(axes / (np.abs(axes).max(initial=0) or 1), len(axes), values)
    if fit is None or np.isnan(fit.r_squared):
        return None
    slopes = np.linalg.lstsq(_centred(axes / np.abs(axes).max()).T, fit.values)[0]
    vector: Array = np.sqrt(fit.r_squared) * _unit_rows(slopes[None])[0]
    return vector


def p_values(fits: Sequence[Fit], n_rows: int, permutations: int, seed: int) -> Iterator[tuple[float, Array]]:
    """Yield, after each batch of permutations, the share of them that is done and the p-values so far.

    Each fit has its own rows, at most `n_rows`. One shuffle serves them all, since it is a uniform order of m rows
    after its first m steps. A fit's p-value therefore does not depend on which others are tested.
    """
    kernels, lengths = load_kernels("envfit"), [fit.points.shape[1] for fit in fits]

    def count_as_good(batch: slice) -> tuple[int, Array]:
        uniform = np.random.default_rng([seed, batch.start]).random((batch.stop - batch.start, n_rows))
        orders, n_shuffled, counts = np.zeros(uniform.shape, np.uint32), 0, np.zeros(len(fits))
        for at in until_deadline(np.argsort(lengths)):
            kernels.extend_orders(orders, uniform, n_shuffled, lengths[at])
            n_shuffled, with_ties = lengths[at], fits[at].r_squared * (1 - ROUNDING) - ROUNDING**2
            counts[at] = np.count_nonzero(fits[at].permuted(orders) >= with_ties)
        return batch.stop, counts

    n_as_good = np.ones(len(fits))  # The observed order counts.
    for n_done, counts in map_ahead(count_as_good, slices(permutations, max(1, BATCH_CELLS // n_rows))):
        n_as_good += counts
        yield n_done / permutations, n_as_good / (n_done + 1)


def _centred(axes: Array) -> Array:
    """Centre each axis. One along which these rows differ only by rounding becomes zeros."""
    centred: Array = axes - axes.mean(axis=1, keepdims=True)
    centred[squared_norms(centred) <= ROUNDING**2 * squared_norms(axes)] = 0
    return centred


def _unit_rows(rows: Array) -> Array:
    scaled: Array = rows * reciprocal(np.sqrt(squared_norms(rows)))[:, None]
    return scaled


def _in_pairs(axes: Array) -> Array:
    """Give axes × rows as the kernels take them: pairs of axes × rows × 2. An odd axis is paired with zeros."""
    even = np.pad(axes, ((0, len(axes) % 2), (0, 0)))
    return np.ascontiguousarray(even.reshape(-1, 2, axes.shape[1]).transpose(0, 2, 1))
