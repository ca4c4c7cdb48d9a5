"""The variance-stabilising transformation of Anders and Huber (2010), with the choices that DESeq2's `vst` makes.

Counts are samples × genes. A gene's dispersion α is that of a negative binomial, whose variance is μ + α·μ². The trend
α = a + b/μ is given as the array (a, b).
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import digamma, gammaln

from lowdim.errors import DegenerateData
from lowdim.matrix import Array
from lowdim.numerics.parallel import map_threads, row_blocks, until_deadline
from lowdim.resources import expect, leave_event_loop, reserve

N_GENES, LEAST_MEAN = 1000, 5  # The trend is fitted to so many genes, among those whose mean count is higher.
LEAST_DISPERSION = 1e-8
MOST_TRIES = 100
_OTHERWISE = "preprocess=vst is for raw counts of many genes. For others, use preprocess=relative,log1p or hellinger."


def geometric_means(counts: Array) -> Array:
    """Give each gene's geometric mean, which is 0 if any sample lacks it."""
    reserve(4 * 8 * counts.size)
    expect(cells=20 * counts.size)
    everywhere = counts.all(axis=0)
    if not everywhere.any():
        raise DegenerateData(f"Every feature is zero in some sample, so there are no size factors. {_OTHERWISE}")
    means = np.zeros(counts.shape[1])
    means[everywhere] = np.exp(np.log(counts[:, everywhere], dtype=np.float64).mean(axis=0))
    return means


def size_factors(counts: Array, means: Array) -> Array:
    """Give each sample's median ratio to the genes' geometric means, or 0 if it has none of those genes."""
    ratios = np.sort(counts[:, means > 0] / means[means > 0], axis=1)
    first, last = np.count_nonzero(ratios == 0, axis=1), ratios.shape[1] - 1
    middle = np.column_stack([(first + last) // 2, (first + last + 1) // 2])
    factors: Array = np.sqrt(np.take_along_axis(ratios, middle, axis=1).prod(axis=1))  # The median is of logarithms.
    return factors


def stabilised(normalised: Array, trend: Array) -> Array:
    """Give normalised counts on a scale where the trend's variance is constant. For large counts it is log₂."""
    a, b = trend
    scaled = a * normalised
    values: Array = np.log2((1 + b + 2 * scaled + 2 * np.sqrt(scaled * (1 + b + scaled))) / (4 * a))
    return values


def dispersion_trend(counts: Array, factors: Array) -> Array:
    """Fit the trend to genes that are spread evenly over the range of mean counts."""
    leave_event_loop()
    means = (1 / factors) @ counts / len(counts)
    genes = _spread_genes(means)
    by_gene, means = np.ascontiguousarray(counts[:, genes].T, dtype=np.float64), means[genes]
    dispersions = np.concatenate(map_threads(lambda at: _dispersions(by_gene[at], factors), row_blocks(by_gene.shape)))
    telling = dispersions > 100 * LEAST_DISPERSION
    if np.count_nonzero(telling) < 3:
        raise DegenerateData(f"The counts vary no more than Poisson noise, so they have no trend. {_OTHERWISE}")
    return _trend(means[telling], dispersions[telling])


def _spread_genes(means: Array) -> Array:
    """Give the genes for the trend. If too few have a high mean, all take part, as DESeq2 advises."""
    rising = np.argsort(means, kind="stable")
    if len(high := rising[means[rising] > LEAST_MEAN]) < N_GENES:
        return rising[means[rising] > 0]
    return np.take(high, np.linspace(0, len(high) - 1, N_GENES).round().astype(np.intp))


def _by_moments(normalised: Array, factors: Array) -> Array:
    """The lower of two estimates of each gene's dispersion, from its variance beyond that of Poisson counts."""
    means = normalised.mean(axis=1)
    floored = np.maximum(means, 1)[:, None]
    by_variance = (normalised.var(axis=1, ddof=1) - means * (1 / factors).mean()) / np.square(means)
    by_residuals = ((np.square(normalised - floored) - floored) / np.square(floored)).sum(axis=1) / (len(factors) - 1)
    lower: Array = np.minimum(by_variance, by_residuals)
    return lower


@dataclass(frozen=True)
class _Likelihood:
    """Each gene's Cox-Reid log-likelihood, as a function of log α. The arrays are genes × samples."""

    counts: Array
    means: Array

    def of(self, genes: Array) -> "_Likelihood":
        return _Likelihood(self.counts[genes], self.means[genes])

    def __call__(self, log_dispersions: Array) -> Array:
        counts, means, size = self.counts, self.means, np.exp(-log_dispersions)[:, None]
        terms = gammaln(counts + size) - gammaln(size) - counts * np.log(means + size) - size * np.log1p(means / size)
        total: Array = terms.sum(axis=1) - np.log((means * size / (means + size)).sum(axis=1)) / 2
        return total

    def slope(self, log_dispersions: Array) -> Array:
        counts, means, size = self.counts, self.means, np.exp(-log_dispersions)[:, None]
        terms = digamma(size) - digamma(counts + size) + np.log1p(means / size) + (counts - means) / (means + size)
        weights = means / (means + size)
        total: Array = (size * terms).sum(axis=1) + np.square(weights).sum(axis=1) / weights.sum(axis=1) / 2
        return total


def _dispersions(counts: Array, factors: Array) -> Array:
    """The most likely dispersion of each row of genes × samples, as far as DESeq2 searches for it.

    It stops short of the peak, and with few samples the exact peaks would move the trend by several per cent.
    """
    normalised, most = counts / factors, max(10, len(factors))
    likelihood = _Likelihood(counts, np.maximum(np.outer(normalised.mean(axis=1), factors), 0.5))
    start = np.log(_by_moments(normalised, factors).clip(LEAST_DISPERSION, most))
    found, n_tries = _ascend(likelihood, start)
    at_start = likelihood(start)
    found = np.where(likelihood(found) - at_start < 1e-6 * np.abs(at_start), start, found)
    unsettled = np.isin(n_tries, (1, MOST_TRIES)) & (found > np.log(10 * LEAST_DISPERSION))
    found[unsettled] = _on_grids(likelihood.of(unsettled), np.log(LEAST_DISPERSION), np.log(most))
    dispersions: Array = np.exp(found).clip(LEAST_DISPERSION, most)
    return dispersions


def _ascend(likelihood: _Likelihood, start: Array) -> tuple[Array, Array]:
    """Follow each gene's slope with Armijo's backtracking. The result is where it stopped, and after how many tries."""
    places, heights, rates = start.copy(), likelihood(start), np.ones(len(start))
    n_tries, n_steps = np.zeros((2, len(start)), int)
    at = np.arange(len(start))
    for _ in until_deadline(range(MOST_TRIES)):
        climbing = likelihood.of(at)
        slopes = climbing.slope(places[at])
        moves = (rates[at] * slopes).clip(-30 - places[at], 10 - places[at])
        gains = climbing(places[at] + moves) - heights[at]
        is_taken = gains >= 1e-4 * moves * slopes
        places[at] += is_taken * moves
        heights[at] += is_taken * gains
        n_tries[at] += 1
        n_steps[at] += is_taken
        rate = np.divide(moves, slopes, out=rates[at], where=slopes != 0)
        rates[at] = np.where(is_taken, np.minimum(1.1 * rate, 1) / np.where(n_steps[at] % 5, 1, 2), rate / 2)
        has_arrived = is_taken & ((gains < 1e-6) | (places[at] < np.log(LEAST_DISPERSION / 10)))
        if not len(at := at[~has_arrived]):
            break
    return places, n_tries


def _on_grids(likelihood: _Likelihood, low: float, high: float) -> Array:
    """Each gene's best of 20 points between the bounds, and then of 20 between that one's neighbours."""
    best, reach = np.full(len(likelihood.counts), (low + high) / 2), (high - low) / 2
    for _ in range(2):
        offsets, reach = np.linspace(-reach, reach, 20, retstep=True)
        best += offsets[np.argmax([likelihood(best + offset) for offset in until_deadline(offsets)], axis=0)]
    return best


def _trend(means: Array, dispersions: Array) -> Array:
    """Fit a + b/μ by a gamma regression, and again without the genes far from it, until it settles.

    Where a or b is not positive, DESeq2 turns to a local regression, and this to the other term alone.
    """
    design, trend = np.column_stack([np.ones(len(means)), 1 / means]), np.array([0.1, 1])
    for _ in range(11):
        ratios = dispersions / (design @ trend)
        near = (ratios > 1e-4) & (ratios < 15)
        before, trend = trend, _gamma_regression(design[near], dispersions[near], trend)
        if trend[0] <= 0:  # A small a only sets the scale. As in DESeq2, it nears log₂ for the top 5% of genes.
            b = (dispersions * means).mean()
            return np.array([b / np.quantile(means, 0.95), b])
        if trend[1] <= 0:  # DESeq2's `fitType="mean"`.
            n_trimmed = len(dispersions) // 1000
            return np.array([np.sort(dispersions)[n_trimmed : len(dispersions) - n_trimmed].mean(), 0])
        if np.square(np.log(trend / before)).sum() < 1e-6:
            break
    return trend


def _gamma_regression(design: Array, values: Array, coefficients: Array) -> Array:
    """Fit a gamma model with the identity link, by reweighted least squares from these coefficients."""
    for _ in range(25):
        weights = 1 / (design @ coefficients)
        before, coefficients = coefficients, np.linalg.lstsq(design * weights[:, None], values * weights)[0]
        while (design @ coefficients <= 0).any():
            coefficients = (before + coefficients) / 2
    return coefficients
