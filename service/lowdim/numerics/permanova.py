"""PERMANOVA (Anderson, 2001): do groups differ, by their distances?"""

from dataclasses import dataclass

import numpy as np

from lowdim.errors import DegenerateData
from lowdim.numerics.parallel import each, slices, spread
from lowdim.resources import claim, claim_worker, report
from lowdim.table import Array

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
    """From squared distances, and group numbers that count from 0."""
    claim_worker(squared.size * permutations * 1e-10)
    claim(memory=squared.nbytes + 40 * BATCH * len(squared))
    count, sizes = len(groups), np.bincount(groups)
    rng, within = np.random.default_rng(seed), np.empty(permutations + 1)
    for batch in slices(permutations + 1, BATCH):
        groupings = np.tile(groups.astype(np.uint32), (batch.stop - batch.start, 1))
        shares = list(zip(rng.spawn(8), np.array_split(groupings, 8), strict=True))
        spread(lambda share: share[0].permuted(share[1], axis=1, out=share[1]), shares)
        if batch.start == 0:
            groupings[0] = groups
        within[batch] = _within(squared, np.ascontiguousarray(groupings.T), 1 / sizes)
        report(batch.stop / (permutations + 1))
    total, observed = float(squared.sum()) / (2 * count), float(within[0])
    if not observed:
        raise DegenerateData("Samples within each group are identical, so the F ratio is undefined.")
    return Permanova(
        pseudo_f=(total - observed) / (len(sizes) - 1) / (observed / (count - len(sizes))),
        r_squared=1 - observed / total,
        p_value=float((within <= observed * (1 + 1e-12)).mean()),  # A regrouping that ties counts against it.
        permutations=permutations,
        n_samples=count,
        n_groups=len(sizes),
    )


def _within(squared: Array, groupings: Array, weights: Array) -> Array:
    from lowdim.numerics import kernels

    def partial(start: int) -> Array:
        sums = np.zeros(groupings.shape[1])
        kernels.within_groups(squared, groupings, weights, start, sums)
        return sums

    sums: Array = np.sum(each(partial, range(0, len(squared), kernels.SPAN)), axis=0)
    return sums
