"""How each column is centred and scaled, as R's `scale` does it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lowdim.matrix import Array, Matrix, dense
from lowdim.numerics.moments import Moments
from lowdim.numerics.sparse import CROWDED

EPSILON = float(np.finfo(np.float64).eps)


@dataclass(frozen=True)
class Scaling:
    """The features' means and standard deviations, and whether rows are centred and scaled by them."""

    n_samples: int
    mean: Array
    std: Array
    centred: bool
    scaled: bool

    @classmethod
    def of(cls, moments: Moments, *, center: bool = True, scale: bool = False) -> "Scaling":
        """Give the scaling of the rows that have these moments."""
        n_samples, mean = moments.centre.n_samples, moments.centre.mean
        std = np.sqrt(moments.squares / (n_samples - 1))
        std[std <= 2 * EPSILON * np.abs(mean)] = 0  # 0.1 + 0.2 beside 0.3 is no variation.
        return cls(n_samples, mean, std, center, scale)

    @cached_property
    def center(self) -> Array:
        """Give what is subtracted from each feature: its mean, or 0 without centring."""
        return self.mean if self.centred else np.zeros_like(self.mean)

    @cached_property
    def spread(self) -> Array:
        """Give each feature's root mean square about `center`, over n − 1."""
        correction = np.sqrt(self.n_samples / (self.n_samples - 1))
        return self.std if self.centred else np.hypot(self.std, self.mean * correction)

    @cached_property
    def scale(self) -> Array:
        """Give what each feature is divided by: its spread, or 1 if it has none or is not scaled."""
        return np.where(self.spread > 0, self.spread, 1) if self.scaled else np.ones_like(self.mean)

    @cached_property
    def weights(self) -> Array:
        """Give 1/scale for each feature, and 0 for one with no spread."""
        weights: Array = np.where(self.spread > 0, 1 / self.scale, 0)
        return weights

    @cached_property
    def variances(self) -> Array:
        """Give each standardised feature's mean square, over n − 1."""
        variances: Array = np.square(self.spread * self.weights)
        return variances

    @cached_property
    def crowded(self) -> Array:
        """Give the positions of the features that sparse rows must have their centre taken out of."""
        return np.flatnonzero(np.abs(self.center) > CROWDED * self.spread)

    @property
    def total_variance(self) -> float:
        """Give the total variance of the standardised rows, which is the sum of all eigenvalues."""
        return float(self.variances.sum())

    @property
    def degrees_of_freedom(self) -> int:
        """Give the number of samples, less the one that centring uses up."""
        return self.n_samples - 1 if self.centred else self.n_samples

    @property
    def max_rank(self) -> int:
        """Give the highest rank that the standardised rows can have."""
        return min(self.degrees_of_freedom, int(np.count_nonzero(self.spread)))

    def apply(self, rows: Matrix) -> Array:
        """Give the standardised rows, (rows − center) / scale, as a new array."""
        standardised: Array = dense(rows) - self.center
        if self.scaled:
            standardised /= self.scale
        return standardised
