"""Rows with missing cells, judged on the cells that they have.

Each gap takes the value that the model expects beside the row's other cells, so that it adds nothing unusual.
"""

from dataclasses import dataclass, replace

import numpy as np

from lowdim.matrix import Array
from lowdim.numerics.impute import Imputer
from lowdim.numerics.pca_solution import PcaSolution, squared_norms


def completed(solution: PcaSolution, rows: Array, missing: Array) -> Array:
    """Give the rows with each missing cell at its expected value under probabilistic PCA."""
    scaling = solution.scaling
    return Imputer(scaling.center, scaling.scale, solution.vectors, _shrinkage(solution)).fill(rows, missing)


def q_shares(solution: PcaSolution, missing: Array) -> Array:
    """Give the share of a whole row's Q that each row is expected to have, or NaN if it has too few cells to judge."""
    n_features, n_components = solution.vectors.shape
    n_present = n_features - np.count_nonzero(missing, axis=1)
    noise = (solution.scaling.variances - np.square(solution.vectors) @ solution.eigenvalues).clip(0)
    noise /= (1 - squared_norms(solution.vectors)).clip(1e-6)
    noise = noise / noise.mean() if solution.residual and noise.any() else np.ones(n_features)
    fitted = _shrinkage(solution).sum()
    freedom = np.maximum(n_present - fitted, 1) / max(n_features - fitted, 1)
    shares = np.minimum(freedom * (~missing @ noise) / np.maximum(n_present, 1), 1)
    too_few = (n_present <= n_components) & (2 * n_present <= n_features)
    return np.where(too_few, np.nan, shares.clip(1e-6))


def _shrinkage(solution: PcaSolution) -> Array:
    """Give (λ − σ²)/λ for each component, where σ² is the variance of the noise in probabilistic PCA."""
    n_features, n_components = solution.vectors.shape
    noise = solution.residual / max(1, n_features - n_components)
    if not noise:
        noise = 1e-8 * solution.eigenvalues[-1]
    shrinkage: Array = 1 - (noise / solution.eigenvalues).clip(1e-13, 1)
    return shrinkage


@dataclass(frozen=True)
class Gaps:
    """The training rows whose missing cells the fit filled, as they are judged for outliers."""

    positions: Array
    n_missing: Array
    """The missing cells in each."""
    scores: Array
    q: Array
    q_shares: Array

    @classmethod
    def of(cls, solution: PcaSolution, rows: Array, missing: Array, unknown: Array) -> "Gaps":
        """Give the scores and Q of the rows that have `missing` cells.

        `unknown` marks the cells that the missing ones leave unknown after preprocessing. Both masks are shaped as
        `rows`.
        """
        at = np.flatnonzero(missing.any(axis=1))
        scores, q = solution.measure(completed(solution, rows[at], unknown[at]))
        return cls(at, missing[at].sum(axis=1), scores, q, q_shares(solution, unknown[at]))

    def derive(self, signs: Array) -> "Gaps":
        """Keep the first `len(signs)` components, times those signs."""
        kept, cut = np.hsplit(self.scores, [len(signs)])
        return replace(self, scores=kept * signs, q=self.q + squared_norms(cut))
