"""What a model keeps about single training rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from lowdim.labels import Labels
from lowdim.matrix import Array
from lowdim.numerics.causes import LargestResiduals
from lowdim.numerics.gaps import Gaps
from lowdim.numerics.pca_solution import PcaSolution, squared_norms
from lowdim.table import Column


@dataclass(frozen=True)
class TrainingRows:
    """Their labels, scores and metadata, and for a PCA what it takes to judge them as outliers."""

    labels: Labels
    scores: Array
    """Rows × components."""
    metadata: dict[str, Column]
    q: Array | None = None
    """Each row's squared distance from the components, where the ordination is a subspace."""
    gaps: Gaps | None = None
    residuals: LargestResiduals | None = None

    def derive(self, signs: Array) -> "TrainingRows":
        """Keep the first `len(signs)` components, times those signs."""
        kept, cut = np.hsplit(self.scores, [len(signs)])
        q = None if self.q is None else self.q + squared_norms(cut)
        return replace(self, scores=kept * signs, q=q, gaps=self.gaps and self.gaps.derive(signs))

    def as_judged(self) -> tuple[Array, Array, Array]:
        """Give the scores, Q and share of a whole row's Q, where a row with gaps counts by the cells that it has."""
        scores, q, q_shares = self.scores, np.array(self.q), np.ones(len(self.scores))
        if (holed := self.gaps) is not None:
            scores, at = scores.copy(), holed.positions
            scores[at], q[at], q_shares[at] = holed.scores, holed.q, holed.q_shares
        return scores, q, q_shares

    def with_residuals(self, solution: PcaSolution, residuals: Callable[[Array], Array]) -> "TrainingRows":
        """Keep the largest residuals of the rows that are over the Q limit. `residuals` takes rows' positions."""
        _, q, q_shares = self.as_judged()
        return replace(self, residuals=LargestResiduals.of(solution, q / q_shares, residuals))

    def residuals_under(self, solution: PcaSolution, n_components: int) -> Callable[[Array], Array]:
        """Give a way to tell what the first so many components leave of some rows, or NaN where too little is known.

        It is what the later components hold, and the few residuals that the fit kept.
        """
        scores, q, _ = self.as_judged()

        def residuals(at: Array) -> Array:
            known = scores[at, n_components:] @ solution.vectors[:, n_components:].T
            is_known = squared_norms(known) > q[at] / 10
            if self.residuals is not None:
                known += self.residuals.spread(at, len(solution.vectors))
                is_known |= np.isin(at, self.residuals.rows)
            return np.where(is_known[:, None], known, np.nan)

        return residuals
