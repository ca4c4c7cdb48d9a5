"""A tree of the features, and samples as amounts on its branches, which is what UniFrac compares."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse

from lowdim.matrix import Array, Matrix, Sparse, by_column, by_row, n_bytes, row_sums, stacked, with_stored
from lowdim.numerics.parallel import map_ahead, slices, until_deadline
from lowdim.numerics.rows import canonical
from lowdim.resources import allowance, expect, reserve

BLOCK = 64  # Samples that are spread at a time.


@dataclass(frozen=True)
class Phylogeny:
    """A rooted tree. Its nodes are numbered in preorder, so the root is 0, and its parent is −1."""

    parents: Array
    lengths: Array
    """Of the branch above each node. The root may have one too."""
    names: list[str]
    """Of the tips, in order."""

    @cached_property
    def tips(self) -> Array:
        """Give the nodes that have no children. In preorder, any other is followed by its first child."""
        return np.flatnonzero(np.append(self.parents[1:], -1) != np.arange(len(self.parents)))

    def is_in_preorder(self) -> bool:
        """Tell whether the parents describe one tree, in which each node's descendants follow it without a gap."""
        nodes, parents = np.arange(len(self.parents)), self.parents[1:]
        if not (len(nodes) and self.parents[0] == -1 and ((parents >= 0) & (parents < nodes[1:])).all()):
            return False
        ends = nodes + _sums_below(self.parents, np.ones(len(nodes)))
        return bool((ends[1:] <= ends[parents]).all())

    def above(self, tips: Array) -> "Branches":
        """Give the branches above features, from each one's tip, or −1. A run of them with no fork becomes one."""
        n_below = _sums_below(self.parents, np.bincount(tips[tips >= 0], minlength=len(self.parents)))
        is_used = n_below > 0
        starts_run = is_used & (n_below != n_below[self.parents])
        is_used[0] = starts_run[0] = True
        branch_of = np.append(np.cumsum(starts_run) - 1, -1)  # Among the used nodes, those of a run are neighbours.
        lengths = np.bincount(branch_of[:-1][is_used], self.lengths[is_used])
        return Branches(lengths, _climbs(branch_of[self.parents[starts_run]]), branch_of, branch_of[tips])


@dataclass(frozen=True)
class Branches:
    """The part of a tree that a table's features reach."""

    lengths: Array
    climbs: list[Sparse]
    """Matrices whose product takes each branch to itself and to all above it."""
    of_nodes: Array
    """The branch of each node of the tree that is reached, and then −1."""
    of_features: Array
    """The branch that ends in each feature, or −1."""

    def for_tips(self, tips: Array) -> "Branches":
        """Give the same branches for another table, whose tips are among those that they reach."""
        return replace(self, of_features=self.of_nodes[tips])

    def spread(self, abundances: Matrix, *, weighted: bool) -> Sparse:
        """Give samples × branches: each length times the sample's share below it, or times 1 if it has any there."""
        rows, cure = canonical(abundances), "Send fewer samples or features"
        steps = [_moves(self.of_features, len(self.lengths)), *self.climbs]
        n_at_once = min(rows.shape[0], BLOCK * 3 * allowance.get().threads)
        reserve(n_held := 32 * n_at_once * len(self.lengths), cure)

        def spread_block(at: slice) -> Sparse:
            block = rows[at]
            if weighted:
                block = with_stored(block, block.data / by_row(block, row_sums(block)))
            for step in until_deadline(steps):
                expect(cells=10 * block.size + step.size)
                block = block @ step
            block.data = by_column(block, self.lengths) * (block.data if weighted else 1)
            block.eliminate_zeros()
            block.sort_indices()
            return block

        blocks = []
        for block in map_ahead(spread_block, slices(rows.shape[0], BLOCK)):
            reserve(n_held := n_held + 2 * n_bytes(block), cure)
            blocks.append(block)
        return stacked(blocks)


def _climbs(parents: Array) -> list[Sparse]:
    """With P the step to the parent, I + P + P² + … = …(I + P⁴)(I + P²)(I + P), which has log₂(depth) factors."""
    stay = scipy.sparse.eye_array(len(parents), format="csr")
    return [stay + _moves(ancestors, len(parents)) for ancestors in _ancestors(parents)][::-1]


def _ancestors(parents: Array) -> Iterator[Array]:
    """Yield each node's ancestor 1, 2, 4, … levels up, or −1, for as long as any has one."""
    while parents.max() >= 0:
        reserve(1000 * len(parents), "Send a smaller tree")
        expect(cells=20 * len(parents))
        yield parents
        parents = np.append(parents, -1)[parents]


def _sums_below(parents: Array, values: Array) -> Array:
    """Give each node's value plus those of its descendants."""
    for ancestors in _ancestors(parents):
        values = values + np.bincount(ancestors + 1, values, len(values) + 1)[1:]
    return values


def _moves(targets: Array, width: int) -> Sparse:
    """Give the matrix that moves each column to its target, and drops those whose target is −1."""
    moving = np.flatnonzero(targets >= 0).astype(np.int32)
    places = moving, targets[moving].astype(np.int32)
    return scipy.sparse.csr_array((np.ones(len(moving)), places), shape=(len(targets), width))
