"""The variance-stabilising transformation of Anders and Huber (2010), with the choices that DESeq2's `vst` makes.

Counts are samples × genes. A gene's dispersion α is that of a negative binomial, whose variance is μ + α·μ². The trend
α = a + b/μ is given as the array (a, b).
"""

from collections.abc import Callable

import numpy as np
from scipy.special import gammaln

from lowdim.errors import DegenerateData
from lowdim.matrix import Array
from lowdim.numerics.parallel import map_threads, row_blocks, until_deadline
from lowdim.resources import expect, leave_event_loop, reserve

N_GENES, LEAST_MEAN = 1000, 5  # The trend is fitted to so many genes, among those whose mean count is higher.
LEAST_DISPERSION = 1e-8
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
    parts = map_threads(lambda at: _dispersions(by_gene[at], np.outer(means[at], factors)), row_blocks(by_gene.shape))
    dispersions = np.concatenate(parts)
    telling = (dispersions > 100 * LEAST_DISPERSION) & _exceed_poisson(by_gene / factors, factors)
    if np.count_nonzero(telling) < 3:
        raise DegenerateData(f"The counts vary no more than Poisson noise, so they have no trend. {_OTHERWISE}")
    return _trend(means[telling], dispersions[telling])


def _spread_genes(means: Array) -> Array:
    """Give the genes for the trend. If too few have a high mean, all take part, as DESeq2 advises."""
    rising = np.argsort(means, kind="stable")
    if len(high := rising[means[rising] > LEAST_MEAN]) < N_GENES:
        return rising[means[rising] > 0]
    return np.take(high, np.linspace(0, len(high) - 1, N_GENES).round().astype(np.intp))


def _exceed_poisson(normalised: Array, factors: Array) -> Array:
    """Tell which genes vary more than Poisson counts, by their moments. DESeq2 fits no dispersion to the others."""
    means, floored = normalised.mean(axis=1), np.maximum(normalised.mean(axis=1, keepdims=True), 1)
    by_variance = normalised.var(axis=1, ddof=1) > means * (1 / factors).mean()
    exceed: Array = by_variance & ((np.square(normalised - floored) - floored).sum(axis=1) > 0)
    return exceed


def _dispersions(counts: Array, means: Array) -> Array:
    """Give the dispersion of highest Cox-Reid likelihood for each row of genes × samples."""
    means = np.maximum(means, 0.5)

    def likelihood(log_dispersions: Array) -> Array:
        size = np.exp(-log_dispersions)[:, None]
        terms = gammaln(counts + size) - gammaln(size) - counts * np.log(means + size) - size * np.log1p(means / size)
        total: Array = terms.sum(axis=1) - np.log((means * size / (means + size)).sum(axis=1)) / 2
        return total

    grid = np.linspace(np.log(LEAST_DISPERSION), np.log(max(10, counts.shape[1])), 12)
    best = np.argmax([likelihood(np.full(len(counts), point)) for point in until_deadline(grid)], axis=0)
    low, high = grid[np.maximum(best - 1, 0)], grid[np.minimum(best + 1, len(grid) - 1)]
    dispersions: Array = np.exp(_peak(likelihood, low, high))
    return dispersions


def _peak(function: Callable[[Array], Array], low: Array, high: Array) -> Array:
    """Find where each of many functions is highest between its bounds, by golden sections."""
    best: Array = low + (3 - np.sqrt(5)) / 2 * (high - low)
    highest = function(best)
    for _ in until_deadline(range(22)):
        mirrored = low + high - best
        value = function(mirrored)
        best, other = np.where(value > highest, (mirrored, best), (best, mirrored))
        highest = np.maximum(highest, value)
        low, high = np.where(other < best, (other, high), (low, other))
    return best


def _trend(means: Array, dispersions: Array) -> Array:
    """Fit a + b/μ by a gamma regression, and again without the genes far from it, until it settles.

    Where dispersion does not fall with the mean, the trend is their mean, which is DESeq2's `fitType="mean"`.
    """
    design, trend = np.column_stack([np.ones(len(means)), 1 / means]), np.array([0.1, 1])
    for _ in range(11):
        ratios = dispersions / (design @ trend)
        near = (ratios > 1e-4) & (ratios < 15)
        before, trend = trend, _gamma_regression(design[near], dispersions[near], trend)
        if not (trend > 0).all():
            return np.array([dispersions.mean(), 0])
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
