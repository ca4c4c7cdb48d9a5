"""Filling missing cells by regularised iterative PCA (Josse and Husson, 2012). With no axes, by the mean."""

from dataclasses import dataclass

import numpy as np

from lowdim.errors import InvalidOption
from lowdim.matrix import Array
from lowdim.numerics import pca
from lowdim.numerics.parallel import map_unordered, slices
from lowdim.numerics.pca_solution import PcaSolution
from lowdim.numerics.selection import ComponentSelection
from lowdim.resources import check_deadline, expect, leave_event_loop, report, reserve

MOST_ROUNDS = 500
TOLERANCE = 1e-8  # The change of a filled cell in a round, in its column's standard deviations.


@dataclass(frozen=True)
class Imputer:
    """A model that predicts a row's missing cells from its other cells."""

    center: Array
    scale: Array
    vectors: Array
    """n_features × n_components."""
    shrinkage: Array
    """(λ − σ²)/λ of each axis, where σ² is the mean of the eigenvalues left out."""

    @classmethod
    def by_mean(cls, mean: Array) -> "Imputer":
        """Give the imputer that fills each cell with its feature's mean."""
        return cls(mean, np.ones_like(mean), np.empty((len(mean), 0)), np.empty(0))

    @classmethod
    def along(cls, solution: PcaSolution) -> "Imputer":
        """Give the imputer that fills cells along a PCA's components, each shrunk by its share of noise."""
        scaling, values = solution.scaling, solution.eigenvalues
        noise = solution.residual / max(1, scaling.max_rank - len(values))
        return cls(scaling.center, scaling.scale, solution.vectors, 1 - np.maximum(noise / values, 1e-10))

    def fill(self, rows: Array, missing: Array) -> Array:
        """Give a copy of the rows with the cells that `missing` marks filled.

        Each row gets the fixed point of "fill, project, shrink, restore", from one linear system.
        """
        n_features, n_components = self.vectors.shape
        incomplete = np.flatnonzero(missing.any(axis=1))
        cells_per_row = n_features * max(1, n_components)
        reserve(3 * 8 * rows.size)
        n_cells = len(incomplete) * cells_per_row
        expect(flops=2 * n_cells * n_components, cells=n_cells)  # The product that makes `unseen`.
        filled = rows.astype(np.float64)

        def solve(block: slice) -> None:
            at = incomplete[block]
            gaps = missing[at]
            seen = np.where(gaps, 0, (filled[at] - self.center) / self.scale)
            unseen = (gaps[:, None, :] * self.vectors.T) @ self.vectors
            scores = np.linalg.solve(np.diag(1 / self.shrinkage.clip(1e-10)) - unseen, (seen @ self.vectors)[..., None])
            filled[at] = np.where(gaps, scores[..., 0] @ self.vectors.T * self.scale + self.center, filled[at])

        map_unordered(solve, slices(len(incomplete), max(1, 2**18 // cells_per_row)))
        return filled


def fit_iterative(
    rows: Array, missing: Array, mean: Array, n_components: int, *, center: bool, scale: bool
) -> tuple[Imputer, bool]:
    """Fit a PCA and fill the cells in turn until they settle. Give the last imputer, and whether they did."""
    leave_event_loop()
    filled = Imputer.by_mean(mean).fill(rows, missing)
    first_change = 0.0
    for _ in range(MOST_ROUNDS):
        check_deadline()
        solution = pca.fit(filled, ComponentSelection(n_components), center=center, scale=scale)
        if n_components >= solution.scaling.max_rank:
            raise InvalidOption(
                f"missing=iterative needs an n_components below the rank, which is {solution.scaling.max_rank}."
            )
        imputer, before = Imputer.along(solution), filled
        filled = imputer.fill(rows, missing)
        units = np.where(solution.scaling.std > 0, solution.scaling.std, np.inf)
        change = float((np.abs(filled - before).max(axis=0) / units).max())
        if change <= TOLERANCE:
            return imputer, True
        first_change = first_change or change
        report(0.9 * np.log(first_change / change) / np.log(first_change / TOLERANCE))
    return imputer, False
