"""Sums of squared distances within groups, for many groupings at once."""

import numpy as np

from lowdim.matrix import Array
from lowdim.numerics.kernels import kernel

SPAN = 128  # Samples that one call of `within_groups` covers.


@kernel
def regroup(orders: Array, group_of_label: Array, start: int, out: Array) -> None:
    """Write the groups that some orders of labels make (n_orders × n_samples) as columns of `out`, from `start`."""
    for i in range(orders.shape[1]):
        for g in range(len(orders)):
            out[i, start + g] = group_of_label[orders[g, i]]


@kernel
def within_groups(squared: Array, groups: Array, weights: Array, start: int, out: Array) -> None:
    """Add to `out` the squared distances from `SPAN` samples to the later samples of their groups, weighted.

    `groups` is n_samples × n_groupings, `weights` has an entry for each group, and `out` one for each grouping. Eight
    samples have 256 subsets. With a row's sum over each, a grouping costs one look-up for eight pairs.
    """
    n_samples, n_groupings = groups.shape
    members = np.zeros((n_groupings, len(weights), SPAN // 8), np.uint8)
    for j in range(min(SPAN, n_samples - start)):
        for g in range(n_groupings):
            members[g, groups[start + j, g], j // 8] |= 1 << j % 8
    sums = np.zeros((SPAN // 8, 256))
    for i in range(start + 1, n_samples):
        for j in range(SPAN):
            square = squared[i, start + j] if start + j < i else 0.0
            size = 1 << j % 8
            without, with_it = sums[j // 8, :size], sums[j // 8, size : 2 * size]
            for subset in range(size):
                with_it[subset] = without[subset] + square
        for g in range(n_groupings):
            mine, even, odd = groups[i, g], 0.0, 0.0
            for at in range(0, SPAN // 8, 2):
                even += sums[at, members[g, mine, at]]
                odd += sums[at + 1, members[g, mine, at + 1]]
            out[g] += (even + odd) * weights[mine]


def load() -> None:
    """Compile the kernels, or load them from the cache."""
    regroup(np.zeros((2, 2), np.uint32), np.zeros(1, np.uint32), 0, np.zeros((2, 2), np.uint32))
    within_groups(np.zeros((2, 2)), np.zeros((2, 2), np.uint32), np.ones(1), 0, np.zeros(2))
