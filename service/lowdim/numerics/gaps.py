"""Rows with missing cells, judged on the cells that they have.

Each gap takes the value that the model expects beside the row's other cells, so that it adds nothing unusual.
"""

from dataclasses import dataclass, replace

import numpy as np

from lowdim.numerics.impute import Imputer
from lowdim.numerics.pca_solution import PcaSolution, squared_norms
from lowdim.table import Array


def completed(axes: PcaSolution, rows: Array, missing: Array) -> Array:
    """Give the rows with each missing cell at its expected value under probabilistic PCA."""
    return Imputer(axes.scaling.center, axes.scaling.scale, axes.vectors, _shrinkage(axes)).fill(rows, missing)


def q_shares(axes: PcaSolution, missing: Array) -> Array:
    """Give the share of a whole row's Q that each row is expected to have, or NaN if it has too few cells to judge."""
    (n_features, n_components), n_present = axes.vectors.shape, (~missing).sum(axis=1)
    noise = (axes.scaling.variances - np.square(axes.vectors) @ axes.eigenvalues).clip(0)
    noise /= (1 - squared_norms(axes.vectors)).clip(1e-6)
    noise = noise / noise.mean() if axes.residual and noise.any() else np.ones(n_features)
    fitted = _shrinkage(axes).sum()
    freedom = np.maximum(n_present - fitted, 1) / max(n_features - fitted, 1)
    shares = np.minimum(freedom * (~missing @ noise) / np.maximum(n_present, 1), 1)
    too_few = (n_present <= n_components) & (2 * n_present <= n_features)
    return np.where(too_few, np.nan, shares.clip(1e-6))


def _shrinkage(axes: PcaSolution) -> Array:
    noise = axes.residual / max(1, len(axes.vectors) - len(axes.eigenvalues)) or 1e-8 * axes.eigenvalues[-1]
    shrinkage: Array = 1 - (noise / axes.eigenvalues).clip(1e-13, 1)
    return shrinkage


@dataclass(frozen=True)
class Gaps:
    """The training rows whose missing cells the fit filled, as they are judged for outliers."""

    positions: Array
    counts: Array
    """The missing cells in each."""
    scores: Array
    q: Array
    q_shares: Array

    @classmethod
    def of(cls, axes: PcaSolution, rows: Array, missing: Array, unknown: Array) -> "Gaps":
        """`unknown` marks the cells that the missing ones leave unknown after preprocessing."""
        at = np.flatnonzero(missing.any(axis=1))
        scores, q = axes.measure(completed(axes, rows[at], unknown[at]))
        return cls(at, missing[at].sum(axis=1), scores, q, q_shares(axes, unknown[at]))

    def derive(self, signs: Array) -> "Gaps":
        """Keep the first `len(signs)` components, times those signs."""
        kept, cut = np.hsplit(self.scores, [len(signs)])
        return replace(self, scores=kept * signs, q=self.q + squared_norms(cut))
