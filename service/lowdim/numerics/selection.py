"""How many components to keep."""

from dataclasses import dataclass

import numpy as np

from lowdim.errors import InvalidOption
from lowdim.matrix import Array

DEFAULT_N_COMPONENTS = 10


@dataclass(frozen=True)
class ComponentSelection:
    """The components to keep: `n_components`, or enough for `min_variance`, or with neither, all."""

    n_components: int | None = None
    min_variance: float | None = None
    """The share of the total variance to reach."""
    at_most: bool = False
    """Whether a rank below `n_components` gives fewer components, and not an error."""
    floor: float = 0.0
    """Eigenvalues up to this share of the first do not count."""
    whole_spectrum: bool = False
    """Whether every eigenvalue is computed, however few are kept."""

    def to_solve(self, n_available: int) -> int:
        """Give the number of eigenpairs that a solver must find, of those available."""
        return n_available if self.whole_spectrum else min(self.n_components or n_available, n_available)

    def needs(self, eigenvalues: Array, total: float) -> int:
        """Give the number of these falling eigenvalues that would be kept if none were zero."""
        if self.min_variance is None:
            return min(self.n_components or len(eigenvalues), len(eigenvalues))
        reached = np.cumsum(eigenvalues) / total >= self.min_variance - 1e-12
        return int(reached.argmax()) + 1 if reached.any() and self.min_variance < 1 else len(eigenvalues)

    def keep(self, eigenvalues: Array, total: float) -> int:
        """Give the number to keep of these falling, positive eigenvalues. Refuse `n_components` above the rank."""
        eigenvalues = eigenvalues[eigenvalues > self.floor * eigenvalues[0]]
        if self.n_components and self.n_components > len(eigenvalues) and not self.at_most:
            raise InvalidOption(
                f"n_components is {self.n_components}, but the data has rank {len(eigenvalues)}. "
                f"Ask for at most {len(eigenvalues)}, or for n_components=all."
            )
        return self.needs(eigenvalues, total)
