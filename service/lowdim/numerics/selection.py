"""How many components to keep."""

from dataclasses import dataclass

import numpy as np

from lowdim.errors import InvalidOption
from lowdim.table import Array

DEFAULT_COUNT = 10


@dataclass(frozen=True)
class ComponentSelection:
    """The components to keep: a `count`, or enough for a `share` of the variance, or with neither, all."""

    count: int | None = None
    """The number of components."""
    share: float | None = None
    """The share of the total variance to reach."""
    at_most: bool = False
    """Whether a rank below `count` gives fewer components, and not an error."""
    floor: float = 0.0
    """Eigenvalues up to this share of the first do not count."""
    whole_spectrum: bool = False
    """Whether every eigenvalue is computed, however few are kept."""

    def to_solve(self, n_available: int) -> int:
        """Give the number of eigenpairs that a solver must find, of those available."""
        return n_available if self.whole_spectrum else min(self.count or n_available, n_available)

    def needs(self, eigenvalues: Array, total: float) -> int:
        """Give the number of these falling eigenvalues that would be kept if none were zero."""
        if self.share is None:
            return min(self.count or len(eigenvalues), len(eigenvalues))
        reached = np.cumsum(eigenvalues) / total >= self.share - 1e-12
        return int(reached.argmax()) + 1 if reached.any() and self.share < 1 else len(eigenvalues)

    def keep(self, eigenvalues: Array, total: float) -> int:
        """Give the number to keep of these falling, positive eigenvalues. Refuse a `count` above the rank."""
        eigenvalues = eigenvalues[eigenvalues > self.floor * eigenvalues[0]]
        if self.count and self.count > len(eigenvalues) and not self.at_most:
            raise InvalidOption(
                f"n_components is {self.count}, but the data has rank {len(eigenvalues)}. "
                f"Ask for at most {len(eigenvalues)}, or for n_components=all."
            )
        return self.needs(eigenvalues, total)
