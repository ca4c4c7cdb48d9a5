"""The orders that a permutation test tries: random ones, or every one where there are few."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.special import gammaln

from lowdim.matrix import Array
from lowdim.numerics.parallel import map_threads, slices, until_deadline

BATCH = 1024  # Orders tested in one pass over the distances.
TIE = math.sqrt(np.finfo(np.float64).eps)  # Statistics this near are equal, as in vegan.
SIGNIFICANT = 0.05


class Orders:
    """Ways to deal labels out to samples, within strata. The first is the observed one.

    Samples with the same label are alike to the test, so to swap them makes no new order.
    """

    def __init__(self, labels: Array, strata: Array | None, permutations: int, seed: int) -> None:
        self.labels, self._seed = labels.astype(np.uint32), seed
        self._strata = np.zeros(len(labels), np.intp) if strata is None else strata
        sizes = np.bincount(crossed(self._strata, labels))
        log_distinct = gammaln(np.bincount(self._strata) + 1).sum() - gammaln(sizes + 1).sum()
        distinct = round(math.exp(min(log_distinct, math.log(permutations + 1))))
        self.are_all = distinct < permutations or distinct == 1
        self._count = distinct if self.are_all else permutations + 1

    def __len__(self) -> int:
        return self._count

    def batches(self) -> Iterator[tuple[slice, Array]]:
        """Yield some orders' positions among all, and each sample's label in them (n_orders × n_samples)."""
        rng = np.random.default_rng(self._seed)
        for at in until_deadline(slices(len(self), BATCH)):
            batch = np.tile(self.labels, (at.stop - at.start, 1))
            if self.are_all:
                self._enumerate(batch, np.arange(at.start, at.stop))
            else:
                shares = list(zip(rng.spawn(8), np.array_split(batch, 8), strict=True))
                map_threads(lambda share: self._shuffle(*share), shares)
            if at.start == 0:
                batch[0] = self.labels
            yield at, batch

    @cached_property
    def _members(self) -> list[Array]:
        """For each size of stratum, the samples of those strata (n_strata × size), by rising label."""
        order = np.lexsort((self.labels, self._strata))
        sizes = np.bincount(self._strata)[self._strata[order]]
        return [order[sizes == size].reshape(-1, size) for size in np.unique(sizes)]

    def _shuffle(self, rng: np.random.Generator, batch: Array) -> None:
        if not self._strata.any():
            rng.permuted(batch, axis=1, out=batch)
            return
        for members in self._members:
            batch[:, members] = rng.permuted(batch[:, members], axis=2)

    def _enumerate(self, batch: Array, ranks: Array) -> None:
        """Write the orders of these ranks. A rank has a digit for each stratum whose labels differ."""
        for members in self._members:
            for stratum in members[self.labels[members[:, 0]] != self.labels[members[:, -1]]]:
                labels, counts = np.unique(self.labels[stratum], return_counts=True)
                n_orders = math.prod(map(math.comb, counts.cumsum().tolist(), counts.tolist()))
                ranks, digits = np.divmod(ranks, n_orders)
                batch[:, stratum] = labels[_unranked(digits, counts, n_orders)]


def _unranked(ranks: Array, counts: Array, n_orders: int) -> Array:
    """Give the orders at these places in the dictionary of all orders of `counts[0]` zeros, `counts[1]` ones, …."""
    rows, length = np.arange(len(ranks)), int(counts.sum())
    left, ways = np.tile(counts, (len(ranks), 1)), np.full(len(ranks), n_orders)
    orders = np.empty((len(ranks), length), np.intp)
    for place in range(length):
        starting_with = ways[:, None] * left // (length - place)
        through = starting_with.cumsum(axis=1)
        orders[:, place] = chosen = (through > ranks[:, None]).argmax(axis=1)
        ways = starting_with[rows, chosen]
        ranks = ranks - (through[rows, chosen] - ways)
        left[rows, chosen] -= 1
    return orders


def crossed(*columns: Array) -> Array:
    """Number the distinct combinations of some columns' values, from 0."""
    cells = np.zeros(len(columns[0]), np.intp)
    for column in columns:
        cells = np.unique(cells * len(column) + np.unique(column, return_inverse=True)[1], return_inverse=True)[1]
    return cells


def p_value(statistics: Array) -> float:
    """The share of orders whose statistic reaches that of the first, which is the observed one."""
    return _share_reaching(statistics, statistics[0])


def least_p_value(statistics: Array) -> float:
    """The p-value of the most extreme order. Orders that only swap the names of equal groups tie with it."""
    return _share_reaching(statistics, np.nan_to_num(statistics).max())


def _share_reaching(statistics: Array, value: float) -> float:
    return float(np.mean(statistics >= value - TIE * max(1, abs(value))))


def benjamini_hochberg(p_values: Array) -> Array:
    """Adjust p-values for the false discovery rate, as R's `p.adjust` does. A NaN is no test, and stays."""
    tested = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    raised = p_values[tested] * len(tested) / np.arange(1, len(tested) + 1)
    adjusted = p_values.copy()
    adjusted[tested] = np.minimum.accumulate(raised[::-1])[::-1]
    return adjusted
