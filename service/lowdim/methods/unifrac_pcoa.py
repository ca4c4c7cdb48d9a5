"""PCoA under UniFrac."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from typing_extensions import override

from lowdim.matrix import Array, Sparse
from lowdim.methods import distances, unifrac
from lowdim.methods.distances import Reference
from lowdim.methods.pcoa import MetricPcoa
from lowdim.numerics.phylogeny import Branches, Phylogeny
from lowdim.numerics.rows import Rows
from lowdim.preprocessing.options import NewRows
from lowdim.table import Table


@dataclass(frozen=True)
class UnifracPcoa(MetricPcoa):
    """It keeps the whole tree, since new samples may have features that the training samples lacked."""

    training: Sparse
    tree: Phylogeny
    tips: Array
    """The node of each feature, or −1 for one that is all zeros and not in the tree."""

    @override
    def admit(self, table: Table, options: NewRows) -> None:
        unifrac.require_on_tree(table, self._tips_of(table), self.tree, options, n_fitted=len(self.tips))

    @override
    def _measured(self, table: Table) -> Array:
        tips = self._tips_of(table)
        branches, reference = self._on_own_tips if len(tips) == len(self.tips) else self._on_all_tips
        return distances.measured(table, self.metric, branches.for_tips(tips), reference)

    def _tips_of(self, table: Table) -> Array:
        further = table.columns[len(self.tips) :]
        return np.append(self.tips, self._other_tips.find(further)) if further else self.tips

    @cached_property
    def _other_tips(self) -> unifrac.Tips:
        return unifrac.Tips(self.tree, taken=self.tips)

    @cached_property
    def _on_own_tips(self) -> tuple[Branches, Reference]:
        return self._on(self.tree.above(self.tips))

    @cached_property
    def _on_all_tips(self) -> tuple[Branches, Reference]:
        """A further feature may fork off anywhere, so the branches that pruning joined are kept apart."""
        return self._on(self.tree.above(self.tree.tips))

    def _on(self, branches: Branches) -> tuple[Branches, Reference]:
        rows = Rows(distances.compared(self.training, self.metric, branches.for_tips(self.tips)))
        return branches, Reference(rows, self.samples)
