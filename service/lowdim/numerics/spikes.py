"""Components against the noise: how many stand above it, and how far new rows fall short along each.

The eigenvalues after the last strong component are the bulk. It is taken for a Marchenko-Pastur law with their own mean
μ and variance β·μ², so the noise need not be white, and the solver need not have computed them.
"""

from dataclasses import dataclass

import numpy as np

from lowdim.matrix import Array
from lowdim.numerics.held_out import residual_width
from lowdim.numerics.pca_solution import PcaSolution

NOTABLE = 0.9  # A shrinkage below this shows on a plot.


@dataclass(frozen=True)
class Spectrum:
    """The falling, positive eigenvalues that were computed, and what is known of the others."""

    eigenvalues: Array
    n_samples: int
    rank: int
    rest: float = 0
    """The sum of the others."""
    rest_width: float = np.inf
    """(Σλ)² / Σλ² of the others. Where it is not known, they count as equal."""

    @classmethod
    def of(cls, solution: PcaSolution) -> "Spectrum":
        """The spectrum of a PCA."""
        known, scaling, residual = solution.spectrum, solution.scaling, solution.residual
        cut = known[len(solution.eigenvalues) :] / (residual or 1)
        rest, squares = 1 - cut.sum(), 1 / residual_width(solution) - cut @ cut
        if not residual or min(rest, squares) < 1e-9:
            return cls(known, scaling.n_samples, scaling.max_rank)
        return cls(known, scaling.n_samples, scaling.max_rank, rest * residual, rest**2 / squares)

    def n_above_noise(self, most: int) -> int:
        """Count up to the last eigenvalue that is beyond the edge μ·(1 + √β)² of all that follow it.

        The edge is widened by a few steps of the Tracy-Widom scale, and at least half of the rank stays in the bulk.
        """
        n_candidates = min(most, len(self.eigenvalues), self.rank // 2)
        size, mean, beta = self._bulks()[:, 1 : n_candidates + 1]
        edges = mean * np.square(1 + np.sqrt(beta) * (1 + 3 / size ** (2 / 3)))
        return int(np.flatnonzero(self.eigenvalues[:n_candidates] > edges).max(initial=-1)) + 1

    def shrinkage(self) -> Array:
        """For each eigenvalue d, the spread of new rows along its axis over that of the training rows.

        It is 1 / |1 + Σ dᵢ/(d − dᵢ) / (n − 1)| over the bulk (Dey and Lee, 2019). For white noise, that is the factor
        of Lee, Zou and Wright (2010).
        """
        size, mean, beta = self._bulks()[:, self.n_above_noise(self.rank)]
        if not mean:
            return np.ones(len(self.eigenvalues))
        offsets, reach = self.eigenvalues / mean - 1 - beta + 0j, 2 * np.sqrt(beta)
        twice_inverse = offsets + np.sqrt(offsets - reach) * np.sqrt(offsets + reach)
        pulled = twice_inverse + 2 * size / (self.n_samples - 1)
        return np.where((beta > 0) | (offsets != 0), np.abs(twice_inverse) / np.abs(pulled).clip(1e-300), 1).clip(
            1e-3, 1
        )

    def _bulks(self) -> Array:
        """The size, μ and β of what follows the first 0, 1, 2, … eigenvalues, as three rows."""
        unit = self.eigenvalues[0]
        values, rest = self.eigenvalues / unit, self.rest / unit
        sums = np.r_[rest, values[::-1]].cumsum()[::-1]
        squares = np.r_[rest**2 / self.rest_width, np.square(values[::-1])].cumsum()[::-1]
        sizes = (self.rank - np.arange(len(sums))).clip(1)
        betas = (sizes * squares / np.square(sums).clip(1e-300) - 1).clip(0)
        return np.array([sizes, unit * sums / sizes, betas])
