"""How each column is centred and scaled, as R's `scale` does it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lowdim.numerics.moments import Moments
from lowdim.table import Array

EPSILON = float(np.finfo(np.float64).eps)


@dataclass(frozen=True)
class Scaling:
    count: int
    mean: Array
    std: Array
    centred: bool
    scaled: bool

    @classmethod
    def of(cls, moments: Moments, *, center: bool = True, scale: bool = False) -> "Scaling":
        count, mean = moments.centre.count, moments.centre.mean
        std = np.sqrt(moments.squares / (count - 1))
        std[std <= 2 * EPSILON * np.abs(mean)] = 0  # 0.1 + 0.2 beside 0.3 is no variation.
        return cls(count, mean, std, center, scale)

    @cached_property
    def center(self) -> Array:
        return self.mean if self.centred else np.zeros_like(self.mean)

    @cached_property
    def spread(self) -> Array:
        """The root mean square about the centre, over n − 1."""
        return self.std if self.centred else np.hypot(self.std, self.mean * np.sqrt(self.count / (self.count - 1)))

    @cached_property
    def scale(self) -> Array:
        return np.where(self.spread > 0, self.spread, 1) if self.scaled else np.ones_like(self.mean)

    @cached_property
    def weights(self) -> Array:
        """1/scale, and 0 for columns with nothing to analyse."""
        weights: Array = (self.spread > 0) / self.scale
        return weights

    @cached_property
    def variances(self) -> Array:
        variances: Array = np.square(self.spread * self.weights)
        return variances

    @property
    def total(self) -> float:
        return float(self.variances.sum())

    @property
    def most_components(self) -> int:
        return min(self.count - self.centred, int(np.count_nonzero(self.spread)))

    def apply(self, rows: Array) -> Array:
        standardised: Array = rows - self.center
        if self.scaled:
            standardised /= self.scale
        return standardised
