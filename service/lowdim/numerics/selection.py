"""How many components to keep."""

from dataclasses import dataclass

import numpy as np

from lowdim.errors import InvalidOption
from lowdim.table import Array

DEFAULT_COUNT = 10


@dataclass(frozen=True)
class ComponentSelection:
    """Exactly `count` components, or at most that many; or enough for a `share`; or, with neither, all."""

    count: int | None = None
    share: float | None = None
    at_most: bool = False
    floor: float = 0.0
    """Eigenvalues up to this share of the first do not count."""
    whole_spectrum: bool = False

    def to_solve(self, size: int) -> int:
        return size if self.whole_spectrum else min(self.count or size, size)

    def needs(self, values: Array, total: float) -> int:
        """How many of these eigenvalues would be kept if none were zero."""
        if self.share is None:
            return min(self.count or len(values), len(values))
        reached = np.cumsum(values) / total >= self.share - 1e-12
        return int(reached.argmax()) + 1 if reached.any() and self.share < 1 else len(values)

    def keep(self, values: Array, total: float) -> int:
        """How many to keep of the eigenvalues that are not zero."""
        values = values[values > self.floor * values[0]]
        if self.count and self.count > len(values) and not self.at_most:
            raise InvalidOption(
                f"n_components is {self.count}, but the data has rank {len(values)}. "
                f"Ask for at most {len(values)}, or for n_components=all."
            )
        return self.needs(values, total)
