"""The tree that UniFrac needs, and the place of each feature on it."""

from collections import Counter
from functools import cached_property

import numpy as np

from lowdim.errors import DuplicateLabels, FeatureMismatch, Fix, InvalidOption, InvalidTable, listed, quoted
from lowdim.io.dataset import Dataset
from lowdim.io.options import Reading
from lowdim.io.readers import newick
from lowdim.labels import Labels, are_names, by_spelling, expand, fill_by_spelling, lookup, positions, take
from lowdim.matrix import Array, marked
from lowdim.numerics.distances import METRICS
from lowdim.numerics.phylogeny import Branches, Phylogeny
from lowdim.resources import expect
from lowdim.table import Table

ON_TREES = [name for name, definition in METRICS.items() if definition.on_branches]


def read_tree(dataset: Dataset, metric: str, *, scale: bool) -> Phylogeny | None:
    """Give the tree if the metric takes one. Neither may come without the other."""
    if metric not in ON_TREES:
        if dataset.beside.tree is not None:
            raise InvalidOption(
                f"A tree has no effect on metric={metric}. Set metric={' or '.join(ON_TREES)}, or leave the tree out.",
                fixes=[{"metric": name} for name in ON_TREES],
            )
        return None
    if dataset.beside.tree is None:
        raise InvalidOption(
            f"metric={metric} needs a tree of the features. Send Newick, or a .qza of it, as tree: "
            "in a form, that is -F data=@table.tsv -F tree=@tree.nwk."
        )
    if scale:
        raise InvalidOption(
            "UniFrac adds abundances up along the tree, so they must stay in one unit. Leave out scale.",
            fixes=[{"scale": False}],
        )
    tree, is_rooted = newick.read(dataset.beside.tree)
    if not is_rooted and METRICS[metric].on_branches == "presence":  # Shares differ as much on either side of a branch.
        raise InvalidTable(
            f"The tree forks more than two ways at its top, so it is unrooted, and {metric} depends on the root. "
            "Root it, as `qiime phylogeny midpoint-root` does. If its top is the root, begin the text with [&R]."
        )
    return tree


class Tips:
    """A tree's tips by name, without those that are `taken` by other features."""

    def __init__(self, tree: Phylogeny, taken: Array | None = None) -> None:
        expect(objects=10 * len(tree.names))
        free = np.flatnonzero(np.isin(tree.tips, [] if taken is None else taken, invert=True))
        self._labels, self._nodes = take(tree.names, free), np.append(tree.tips[free], -1)
        self._positions, self._counts = positions(self._labels), Counter(self._labels)

    def find(self, names: Labels) -> Array:
        """Give the node of each name's tip, or −1.

        In Newick an underscore may stand for a space. So a name that is not there may differ in that way from one tip
        that no other name means.
        """
        expect(objects=10 * len(names))
        if name := next((name for name in names if self._counts[name] > 1), None):
            detail = f"{self._counts[name]} tips of the tree are labelled {quoted(name)}. Give each feature one tip."
            raise DuplicateLabels(detail, column=name)
        found = [self._positions.get(name, -1) for name in names]
        if -1 in found:
            fill_by_spelling(found, names, self._spellings, _with_spaces)
        nodes: Array = self._nodes[found]
        return nodes

    @cached_property
    def _spellings(self) -> dict[str, list[int]]:
        expect(objects=10 * len(self._labels))
        return by_spelling(enumerate(self._labels), _with_spaces)


def branches(tree: Phylogeny | None, table: Table) -> Branches | None:
    """Give the branches above a table's features, if there is a tree."""
    return tree.above(Tips(tree).find(table.columns)) if tree else None


def _with_spaces(label: str) -> str:
    return label.replace("_", " ")


def require_named(table: Table) -> None:
    """Refuse features that cannot be looked for on a tree."""
    if not are_names(table.columns):
        raise InvalidTable(
            "UniFrac finds the features on the tree by name, and the table's have none. "
            "Send it with a header, or as a data frame, whose names are those of the tree's tips."
        )


def require_on_tree(table: Table, tips: Array, tree: Phylogeny, options: Reading, n_fitted: int = 0) -> None:
    """Refuse features that the tree lacks, unless they are all zeros. The first `n_fitted` are a model's own."""
    lacking = np.flatnonzero(tips < 0)
    if not len(lacking):
        return
    is_seen = marked(table.values[:, lacking], lambda cells: cells != 0).sum(axis=0) > 0
    if not is_seen.any():
        return
    names = list(take(table.columns, lacking[is_seen | (lacking >= n_fitted)]))  # A model's own may not have been sent.
    if len(names) == len(table.columns):
        raise FeatureMismatch(
            f"The tree has none of the features, which are {listed(names, 4)}. Its tips are {listed(tree.names, 4)}. "
            "Send the tree of these features. If these are the samples, set samples_in the other way.",
            column=names[0],
        )
    fix: Fix = {"exclude_features": [*options.exclude_features, *names]}
    if options.features:
        chosen = expand(options.features, table.columns)
        places = lookup(chosen, table.columns)
        fix = {"features": [name for name, at in zip(chosen, places, strict=True) if at < 0 or tips[at] >= 0]}
    raise FeatureMismatch(
        f"The tree lacks {len(names):,} of the {len(tips):,} features: {listed(names, 8)}. "
        f"Fit with a tree that has them, or leave them out with {next(iter(fix))}.",
        column=names[0],
        fixes=[{**fix, "absent_features": "zero"} if n_fitted else fix],
    )
