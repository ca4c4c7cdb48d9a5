"""The columns `cause_1`, `cause_2`, … of a table of outliers."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from lowdim.labels import Labels
from lowdim.matrix import Array
from lowdim.numerics import causes
from lowdim.numerics.limits import rounding_q_limit
from lowdim.numerics.parallel import map_unordered, row_blocks
from lowdim.numerics.pca_solution import PcaSolution
from lowdim.resources import expect, reserve
from lowdim.table import Column, Table


@dataclass(frozen=True)
class Blaming:
    """Names the features behind whichever of a row's T² and Q is further towards its limit, or past it."""

    solution: PcaSolution
    features: Labels
    scores: Array
    residuals: Callable[[Array], Array]
    """Takes rows' positions. It gives NaN for a row whose residuals are not known."""

    def added_to(self, verdicts: Table, rows: Array, top: int) -> Table:
        """Give the table with the causes of the rows at these positions, and nulls for the others."""
        n_cells = len(rows) * len(self.features)
        reserve(32 * top * len(verdicts))
        expect(cells=20 * n_cells, flops=6 * n_cells * self.scores.shape[1], objects=top * len(verdicts))
        blamed = np.full((len(verdicts), top), -1)

        def fill(block: slice) -> None:
            blame = self._blame(rows[block], verdicts.values[rows[block]])
            at = causes.most_to_blame(blame, top)
            blamed[rows[block], : at.shape[1]] = np.where(np.take_along_axis(blame, at, axis=1) > 0, at, -1)

        map_unordered(fill, row_blocks((len(rows), len(self.features)), at_least=16))
        columns: dict[str, Column] = {
            f"cause_{number}": [None if at < 0 else self.features[at] for at in column]
            for number, column in enumerate(blamed.T.tolist(), 1)
        }
        return replace(verdicts, metadata=verdicts.metadata | columns)

    def _blame(self, rows: Array, verdicts: Array) -> Array:
        """Give rows × features, with zeros where nothing can be said."""
        t2, q, t2_limit, q_limit = verdicts.T
        of_q = np.nan_to_num(causes.q_blame(self.solution, self.residuals(rows)))
        only_rounding = q_limit <= (rounding := rounding_q_limit(self.solution))
        of_q[only_rounding[:, None] & (self.solution.scaling.spread == 0) & (of_q > rounding)] = np.inf
        is_of_q = q * t2_limit > t2 * q_limit
        return np.where(is_of_q[:, None], of_q, causes.t2_shares(self.solution, self.scores[rows]))
