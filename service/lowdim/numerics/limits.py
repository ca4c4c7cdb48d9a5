"""Control limits for Hotelling's T² and the residual Q.

The Q limit assumes no law for the noise. It is read off the largest held-out Q of the training rows.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv, fdtri, ndtri

from lowdim.matrix import Array
from lowdim.numerics import held_out
from lowdim.numerics.moments import ScatterRoot
from lowdim.numerics.pca_solution import PcaSolution
from lowdim.numerics.scaling import EPSILON
from lowdim.resources import check_deadline, expect

LEVEL = 0.99
FEWEST_FOR_Q = 8  # Fewer training rows say nothing of how large one's own Q may be.
SAMPLE_SIZE = 3000  # Of this many rows, 30 lie beyond a 99% limit.
EVERY_RANK = 24  # The largest values are all kept, and the others at ranks that grow geometrically.
ROWS_A_COMPONENT = 5  # With fewer, held-out Q tells more of the unsteady fit than of the rows.
GROSS_GAP = 7  # A gap between the largest values of this many usual gaps parts bad rows from ordinary ones.


def sample_size(solution: PcaSolution) -> int:
    """Give the number of rows to estimate the distribution of Q from. Scaled rows are looked at cell by cell."""
    scaling = solution.scaling
    return int(np.clip(2**25 // len(scaling.mean), 300, SAMPLE_SIZE)) if scaling.scaled else SAMPLE_SIZE


def t2_limit(n_samples: int, n_components: int, level: float, *, new: bool) -> float:
    """Give Hotelling's T² limit for new rows or training rows, or NaN if the samples are too few to set one."""
    n, k = n_samples, n_components
    if new:
        return float(k * (n**2 - 1) / (n * (n - k)) * fdtri(k, n - k, level)) if n > k else float("nan")
    return float((n - 1) ** 2 / n * betaincinv(k / 2, (n - k - 1) / 2, level)) if n > k + 1 else float("nan")


def training_q_limit(q: Array, level: float) -> float:
    """Give the limit for the training rows' own Q. The largest Q is left out, so that it can exceed the limit."""
    expect(cells=q.size * len(q).bit_length())
    others = np.sort(q)[-2::-1]
    return upper_quantile(others, np.arange(1, len(others) + 1), level)


def rounding_q_limit(solution: PcaSolution) -> float:
    """Give the Q that rounding can leave in a row that keeps the training rows' exact relations."""
    scaling = solution.scaling
    return 1e-12 * scaling.total_variance + float(np.square(100 * EPSILON * scaling.center / scaling.scale).sum())


def upper_quantile(values: Array, ranks: Array, level: float) -> float:
    """Give the value that a further draw stays under with the probability `level`, from a sample's falling values.

    Where too few of them lie beyond it, the tail is continued by Hill's estimator. Its predictive form is exact for
    a Pareto tail, and cautious for a lighter one.
    """
    logs = np.log(values.clip(1e-305))
    n_gross = _count_gross(logs)
    logs, ranks = logs[n_gross:], ranks[n_gross:] - n_gross
    rank = (ranks[-1] + 1) * (1 - level)
    n_tail = min(int(np.clip(0.7 * np.sqrt(ranks[-1]), 3, 10)), len(logs) - 1)
    if rank >= n_tail + 1 or not n_tail:
        return float(np.exp(np.interp(rank, ranks, logs)))
    excess = (logs[:n_tail] - logs[n_tail]).sum() * (((n_tail + 1) / rank) ** (1 / n_tail) - 1)
    excess *= min(1, (ranks[-1] + 20) / 50)  # In a small sample, a row far out also draws the others' values in.
    return float(np.exp(min(logs[n_tail] + excess, 700)))


def _count_gross(logs: Array) -> int:
    """Count the largest values that stand apart from the rest, as a row with a mistyped cell does."""
    gaps = -np.diff(logs[:21])
    gaps *= np.arange(1, len(gaps) + 1)  # In a Pareto tail, these all have one distribution.
    n_suspects = max(1, len(gaps) // 4)
    if len(gaps) < 4 or not (usual := gaps[n_suspects:].mean()):
        return 0
    return int(np.flatnonzero(gaps[:n_suspects] > GROSS_GAP * usual).max(initial=-1)) + 1


@dataclass(frozen=True)
class QDistribution:
    """Order statistics of the training rows' held-out Q, under the first 1, 2, … components."""

    ranks: Array
    """From 1, the largest, to the size of the sample."""
    values: Array
    """Ranks × components."""

    @classmethod
    def of_rows(cls, solution: PcaSolution, rows: Array) -> "QDistribution":
        """Estimate it from training rows, as they were prepared for the fit."""
        return cls.of_scores(solution, *solution.measure(rows), held_out.rescaling_factors(solution, rows))

    @classmethod
    def of_scores(cls, solution: PcaSolution, scores: Array, q: Array, factors: Array | None = None) -> "QDistribution":
        """Estimate it from training rows' scores and Q. Each row's held-out Q is multiplied by its factor."""
        expect(cells=scores.size * len(scores).bit_length())  # The sort.
        values = held_out.held_out_q(solution, scores, q)
        if factors is not None:
            values *= factors[:, None]
        ranks = _ranks(len(values))
        return cls(ranks, np.sort(np.ascontiguousarray(values.T)).T[-ranks])

    @classmethod
    def of_spectrum(cls, solution: PcaSolution, size: int | None = None) -> "QDistribution":
        """Estimate it where nothing is left of the rows, from made-up normal rows with the same spectrum."""
        ranks = _ranks(size or min(solution.scaling.n_samples, SAMPLE_SIZE))
        squares = held_out.normal_squares(solution, SAMPLE_SIZE)
        made_up = held_out.held_out_q(solution, *held_out.scores_and_q(squares, len(solution.eigenvalues)))
        return cls(ranks, np.quantile(made_up, 1 - ranks / (ranks[-1] + 1), axis=0))

    def limit_and_median(self, solution: PcaSolution, level: float) -> tuple[float, float]:
        """Of the Q of new rows. `solution` may be cut to fewer components than were fitted."""
        last = len(solution.eigenvalues) - 1
        factor = float(held_out.rotation_factors(solution, np.array([last]))[0])
        limit, median = (factor * upper_quantile(self.values[:, last], self.ranks, share) for share in (level, 0.5))
        unseen = ndtri(level) * np.sqrt(held_out.unseen_spread(solution))
        return float(median * np.exp(np.copysign(np.hypot(np.log(limit / median), unseen), unseen))), median

    def cut(self, n_components: int) -> "QDistribution":
        """Give the distribution for a model that keeps only the first `n_components`."""
        return QDistribution(self.ranks, self.values[:, :n_components])

    def carried_over(self, rows: ScatterRoot, before: PcaSolution, after: PcaSolution) -> "QDistribution":
        """Give the distribution for the same rows after an update has moved the axes.

        Its shape is kept, and its size follows the rows' mean Q. Normal rows stand in for the components
        that those rows were too few to judge.
        """
        mean_before, mean_after = (held_out.mean_held_out_q(solution, rows) for solution in (before, after))
        n_known = min(np.count_nonzero(mean_before), len(mean_after), before.scaling.n_samples // ROWS_A_COMPONENT)
        values = np.zeros((len(self.ranks), len(mean_after)))
        if mean_after[n_known:].any():
            values = QDistribution.of_spectrum(after, int(self.ranks[-1])).values
        values[:, :n_known] = self.values[:, :n_known] * (mean_after[:n_known] / mean_before[:n_known])
        return QDistribution(self.ranks, values)

    def mixed(self, other: "QDistribution", share: float) -> "QDistribution":
        """Give the distribution of two sets of rows together, where `other` stands for `share` of them."""
        parts = ((self, 1 - share), (other, share))
        size = min(round(part.ranks[-1] / weight) for part, weight in parts)
        ranks, pooled = _ranks(size), -np.sort(-np.vstack([self.values, other.values]), axis=0)
        values = np.empty((len(ranks), pooled.shape[1]))
        for at, falling in enumerate(pooled.T):
            check_deadline()
            places = sum(size * weight * part._share_above(falling, at) for part, weight in parts)
            values[:, at] = np.interp(ranks, places, falling)
        return QDistribution(ranks, values)

    def _share_above(self, q: Array, column: int) -> Array:
        """Give the share of the sample that is at least each `q`, in one column of `values`."""
        ranks = np.interp(-q, -self.values[:, column], self.ranks, left=0)
        shares: Array = np.floor(ranks + 1e-9) / self.ranks[-1]
        return shares


def _ranks(size: int) -> Array:
    """Give the ranks to keep of a sample of this size: all the first ones, and then ever fewer."""
    spaced = np.geomspace(min(EVERY_RANK, size), size, 40).round().astype(np.int64)
    return np.union1d(np.arange(1, spaced[0]), spaced)
