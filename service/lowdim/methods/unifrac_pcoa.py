"""PCoA under UniFrac."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse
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
        unifrac.require_on_tree(table, self._tips_of(table), self.tree, options, absent_features="zero")

    @override
    def _measured(self, table: Table) -> Array:
        tips = self._tips_of(table)
        branches, reference = self._on_own_tips if len(tips) == len(self.tips) else self._on(tips)
        return distances.measured(table, self.metric, branches, reference)

    def _tips_of(self, table: Table) -> Array:
        further = table.columns[len(self.tips) :]
        return np.append(self.tips, unifrac.find_tips(self.tree, further, self.tips)) if further else self.tips

    @cached_property
    def _on_own_tips(self) -> tuple[Branches, Reference]:
        return self._on(self.tips)

    def _on(self, tips: Array) -> tuple[Branches, Reference]:
        """Give the branches above these tips, and the training samples on them. A further tip splits a branch."""
        branches, rows = self.tree.above(tips), self.training
        widened = scipy.sparse.csr_array((rows.data, rows.indices, rows.indptr), shape=(len(self.samples), len(tips)))
        return branches, Reference(Rows(distances.compared(widened, self.metric, branches)), self.samples)
