"""Filling missing cells by regularised iterative PCA (Josse and Husson, 2012). With no axes, by the mean."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lowdim.errors import InvalidOption
from lowdim.matrix import Array
from lowdim.numerics import pca
from lowdim.numerics.parallel import map_unordered, row_blocks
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

    def predicting(self, n_samples: int) -> "Imputer":
        """The imputer of probabilistic PCA, in which the noise is shared among all features.

        The rounds of a fit share it among no more than the rank. That keeps them steady, but where features outnumber
        samples it would draw a row with gaps to the origin.
        """
        n_features, n_components = self.vectors.shape
        share = max(1, min(n_samples - 1, n_features) - n_components) / max(1, n_features - n_components)
        return replace(self, shrinkage=1 - share * (1 - self.shrinkage))

    def fill(self, rows: Array, missing: Array) -> Array:
        """Give a copy of the rows with the cells that `missing` marks filled.

        Each row gets the fixed point of "fill, project, shrink, restore", from one linear system.
        """
        n_features, n_components = self.vectors.shape
        reserve(3 * 8 * rows.size)
        expect(cells=4 * rows.size, flops=2 * (rows.size + n_components * np.count_nonzero(missing)) * n_components)
        filled = np.where(missing, self.center, rows)
        if not n_components:
            return filled

        def solve(at: Array) -> None:
            gaps = (np.flatnonzero(missing[at]) % n_features).reshape(len(at), -1)
            expected = self._in_gaps(self.vectors[gaps], (filled[at] - self.center) @ self._weights)
            filled[at[:, None], gaps] += expected * self.scale[gaps]

        map_unordered(solve, list(self._blocks(np.count_nonzero(missing, axis=1))))
        return filled

    @cached_property
    def _weights(self) -> Array:
        weights: Array = self.vectors / self.scale[:, None]
        return weights

    def _blocks(self, n_gaps: Array) -> Iterator[Array]:
        """Give the positions of incomplete rows, in blocks whose rows have equally many gaps."""
        n_features, n_components = self.vectors.shape
        for count in np.unique(n_gaps[n_gaps > 0]):
            rows = np.flatnonzero(n_gaps == count)
            yield from (rows[at] for at in row_blocks((len(rows), max(n_features, count * n_components))))

    def _in_gaps(self, loadings: Array, scores: Array) -> Array:
        """Give W·(S⁻¹ − Wᵀ·W)⁻¹·t for each row's gaps' loadings W, and the scores t of its other cells.

        With fewer gaps than components, (I − W·S·Wᵀ)⁻¹·W·S·t is the same, and a smaller system.
        """
        _, n_gaps, n_components = loadings.shape
        shrinkage = self.shrinkage.clip(1e-10)
        if n_gaps < n_components:
            shrunk = loadings * shrinkage
            return np.linalg.solve(np.eye(n_gaps) - shrunk @ loadings.mT, shrunk @ scores[..., None])[..., 0]
        whole = np.linalg.solve(np.diag(1 / shrinkage) - loadings.mT @ loadings, scores[..., None])
        return np.asarray(loadings @ whole)[..., 0]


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
