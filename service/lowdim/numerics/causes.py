"""The features to blame for an outlier, and what a fit keeps in order to name them for its own rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lowdim.matrix import Array
from lowdim.numerics.limits import FEWEST_FOR_Q, LEVEL, training_q_limit
from lowdim.numerics.parallel import map_threads, row_blocks
from lowdim.numerics.pca_solution import PcaSolution

MOST_CAUSES = 20


def t2_shares(solution: PcaSolution, scores: Array) -> Array:
    """Give the squares of V·Λ^(−½)·t, as rows × features. They are never negative, and sum to T²."""
    shares: Array = np.square(scores / np.sqrt(solution.eigenvalues) @ solution.vectors.T)
    return shares


def q_blame(solution: PcaSolution, residuals: Array) -> Array:
    """Give how far Q would fall if each feature alone were corrected (Alcala and Qin, 2009).

    One wrong cell smears over the residuals of others, but never gives them more of this than it has itself.
    """
    blame: Array = np.square(residuals) * solution.residual_weights
    return blame


def most_to_blame(blame: Array, count: int) -> Array:
    """Give the positions of each row's largest values, falling, as rows × at most `count`."""
    count = min(count, blame.shape[1])
    at = np.sort(np.argpartition(blame, -count, axis=1)[:, -count:], axis=1)
    return np.take_along_axis(at, np.argsort(-np.take_along_axis(blame, at, axis=1), axis=1, kind="stable"), axis=1)


def over_the_limit(solution: PcaSolution, q: Array) -> Array:
    """Give the positions of the training rows whose Q is over its usual limit. NaN is for a row that is not judged."""
    judged = q[~np.isnan(q)]
    has_limit = solution.residual and len(judged) >= FEWEST_FOR_Q
    return np.flatnonzero(q > (training_q_limit(judged, LEVEL) if has_limit else np.inf))


@dataclass(frozen=True)
class LargestResiduals:
    """A few residuals of each training row whose Q is over its limit. Both matrices are rows × `MOST_CAUSES`."""

    rows: Array
    features: Array
    values: Array

    @classmethod
    def of(cls, solution: PcaSolution, q: Array, residuals: Callable[[Array], Array]) -> "LargestResiduals | None":
        """Keep those most to blame. `residuals` takes rows' positions."""
        rows = over_the_limit(solution, q)

        def largest(at: slice) -> tuple[Array, Array]:
            whole = residuals(rows[at])
            features = most_to_blame(q_blame(solution, whole), MOST_CAUSES)
            return features, np.nan_to_num(np.take_along_axis(whole, features, axis=1))

        blocks = map_threads(largest, row_blocks((len(rows), len(solution.vectors)), at_least=32))
        return cls(rows, *map(np.vstack, zip(*blocks, strict=True))) if blocks else None

    def spread(self, at: Array, n_features: int) -> Array:
        """Give these training rows' residuals as far as they are kept, with zeros for the rest."""
        places = np.searchsorted(self.rows, at).clip(max=len(self.rows) - 1)
        residuals = np.zeros((len(at), n_features))
        np.put_along_axis(residuals, self.features[places], self.values[places], axis=1)
        residuals[self.rows[places] != at] = 0
        return residuals
