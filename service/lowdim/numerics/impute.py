"""Filling missing cells by regularised iterative PCA (Josse and Husson, 2012). With no axes, by the mean."""

from dataclasses import dataclass

import numpy as np

from lowdim.errors import InvalidOption
from lowdim.numerics import pca
from lowdim.numerics.parallel import each, slices
from lowdim.numerics.pca_solution import PcaSolution
from lowdim.numerics.selection import ComponentSelection
from lowdim.resources import claim, claim_worker, report
from lowdim.table import Array

MOST_ROUNDS = 500
TOLERANCE = 1e-8  # The change of a filled cell in a round, in its column's standard deviations.


@dataclass(frozen=True)
class Imputer:
    center: Array
    scale: Array
    vectors: Array
    shrinkage: Array
    """(λ − σ²)/λ of each axis, where σ² is the mean of the eigenvalues left out."""

    @classmethod
    def by_mean(cls, mean: Array) -> "Imputer":
        return cls(mean, np.ones_like(mean), np.empty((len(mean), 0)), np.empty(0))

    @classmethod
    def along(cls, axes: PcaSolution) -> "Imputer":
        scaling, values = axes.scaling, axes.eigenvalues
        noise = axes.residual / max(1, scaling.most_components - len(values))
        return cls(scaling.center, scaling.scale, axes.vectors, 1 - np.maximum(noise / values, 1e-10))

    def fill(self, rows: Array, missing: Array) -> Array:
        """The fixed point of "fill, project, shrink, restore", solved for each row at once."""
        holed, count = np.flatnonzero(missing.any(axis=1)), len(self.shrinkage)
        claim(memory=3 * 8 * rows.size, seconds=len(holed) * rows.shape[1] * (count**2 * 2e-10 + 2e-8))
        filled = rows.astype(np.float64)

        def solve(block: slice) -> None:
            at = holed[block]
            gaps = missing[at]
            seen = np.where(gaps, 0, (filled[at] - self.center) / self.scale)
            unseen = (gaps[:, None, :] * self.vectors.T) @ self.vectors
            scores = np.linalg.solve(np.diag(1 / self.shrinkage.clip(1e-10)) - unseen, (seen @ self.vectors)[..., None])
            filled[at] = np.where(gaps, scores[..., 0] @ self.vectors.T * self.scale + self.center, filled[at])

        each(solve, slices(len(holed), max(1, 2**18 // (rows.shape[1] * max(1, count)))))
        return filled


def iterate(rows: Array, missing: Array, mean: Array, count: int, *, center: bool, scale: bool) -> tuple[Imputer, bool]:
    """The imputer that fitting its own filled rows gives again, and whether it was reached."""
    claim_worker(rows.size * 5e-6)
    filled = Imputer.by_mean(mean).fill(rows, missing)
    first_change = 0.0
    for _ in range(MOST_ROUNDS):
        axes = pca.fit(filled, ComponentSelection(count), center=center, scale=scale)
        if count >= axes.scaling.most_components:
            raise InvalidOption(
                f"missing=iterative needs an n_components below the rank, which is {axes.scaling.most_components}."
            )
        imputer, before = Imputer.along(axes), filled
        filled = imputer.fill(rows, missing)
        change = float(
            (np.abs(filled - before).max(axis=0) / np.where(axes.scaling.std > 0, axes.scaling.std, np.inf)).max()
        )
        if change <= TOLERANCE:
            return imputer, True
        first_change = first_change or change
        report(0.9 * np.log(first_change / change) / np.log(first_change / TOLERANCE))
    return imputer, False
