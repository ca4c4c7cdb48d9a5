"""PERMANOVA (Anderson, 2001): do groups differ, by their distances?"""

from dataclasses import dataclass

import numpy as np

from lowdim.errors import DegenerateData
from lowdim.matrix import Array
from lowdim.numerics.compiled import load_kernels
from lowdim.numerics.parallel import map_threads, map_unordered, slices, until_deadline
from lowdim.resources import leave_event_loop, report, reserve

BATCH = 1024  # Groupings tested in one pass over the distances.


@dataclass(frozen=True)
class Permanova:
    """The result of a PERMANOVA."""

    pseudo_f: float
    r_squared: float
    p_value: float
    permutations: int
    n_samples: int
    n_groups: int


def permanova(squared: Array, groups: Array, permutations: int, seed: int) -> Permanova:
    """Test whether groups differ, from squared distances (n_samples × n_samples) and each sample's group, from 0."""
    leave_event_loop()
    reserve(squared.nbytes + 40 * BATCH * len(squared))
    n_samples, group_sizes = len(groups), np.bincount(groups)
    rng, within = np.random.default_rng(seed), np.empty(permutations + 1)
    for batch in until_deadline(slices(permutations + 1, BATCH)):
        groupings = np.tile(groups.astype(np.uint32), (batch.stop - batch.start, 1))
        shares = list(zip(rng.spawn(8), np.array_split(groupings, 8), strict=True))
        map_threads(lambda share: share[0].permuted(share[1], axis=1, out=share[1]), shares)
        if batch.start == 0:
            groupings[0] = groups
        within[batch] = _within_groups(squared, np.ascontiguousarray(groupings.T), 1 / group_sizes)
        report(batch.stop / (permutations + 1))
    total, observed = float(squared.sum()) / (2 * n_samples), float(within[0])
    if not observed:
        raise DegenerateData("Samples within each group are identical, so the F ratio is undefined.")
    n_as_tight = int(np.count_nonzero(within <= observed * (1 + 1e-12)))  # The observed grouping and its ties count.
    return Permanova(
        pseudo_f=(total - observed) / (len(group_sizes) - 1) / (observed / (n_samples - len(group_sizes))),
        r_squared=1 - observed / total,
        p_value=n_as_tight / len(within),
        permutations=permutations,
        n_samples=n_samples,
        n_groups=len(group_sizes),
    )


def _within_groups(squared: Array, groupings: Array, weights: Array) -> Array:
    """Give the sum of squares within groups, for each column of `groupings` (n_samples × n_groupings)."""
    kernels = load_kernels("groups")

    def partial_sums(start: int) -> Array:
        sums = np.zeros(groupings.shape[1])
        kernels.within_groups(squared, groupings, weights, start, sums)
        return sums

    sums: Array = np.sum(map_unordered(partial_sums, range(0, len(squared), kernels.SPAN)), axis=0)
    return sums
