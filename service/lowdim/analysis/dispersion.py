"""PERMDISP: the test of whether groups are equally spread. A PERMANOVA can mistake unequal spread for a shift."""

from collections.abc import Iterator

import numpy as np
from pydantic import Field

from lowdim.analysis.group_tests import GROUP, Permuting, about_orders
from lowdim.analysis.study import one_way
from lowdim.errors import listed
from lowdim.io.dataset import Dataset
from lowdim.labels import take
from lowdim.matrix import Array
from lowdim.methods import distances
from lowdim.methods.summary import Record
from lowdim.numerics.design import group_means
from lowdim.numerics.permdisp import Center, permutest, squares_to_centers
from lowdim.numerics.permutations import Orders
from lowdim.options import option
from lowdim.preprocessing.diagnostics import Caution


class PermdispOptions(Permuting):
    """The options of `permdisp`."""

    group: str = option(..., GROUP)
    center: Center = option("median", "A group's centre: its spatial median, or its centroid.")


class Permdisp(Record):
    """The result of a PERMDISP."""

    f: float
    p_value: float
    permutations: int = Field(description="How many orders were tried, besides the observed one.")
    n_samples: int
    n_groups: int
    mean_distances: dict[str, float] = Field(description="By group: its samples' mean distance to its centre.")
    warnings: list[Caution]


def permdisp(dataset: Dataset, options: PermdispOptions) -> Permdisp:
    """Test whether groups differ in their spread, as vegan's `betadisper` and `permutest` do."""
    samples = distances.measurable(dataset, options)
    study = one_way(samples.table, options.group, None, options)
    names, (groups,) = study.groups or [], study.design.variables
    squares = squares_to_centers(samples.squared(), groups, options.center)
    to_centers = np.sqrt(squares.clip(min=0))
    orders = Orders(np.arange(len(groups)), None, options.permutations, options.seed)
    f, p_value = permutest(to_centers, groups, orders)
    return Permdisp(
        f=f,
        p_value=p_value,
        permutations=len(orders) - 1,
        n_samples=len(groups),
        n_groups=len(names),
        mean_distances=dict(zip(names, group_means(to_centers, groups).tolist(), strict=True)),
        warnings=[*samples.warnings, *about_orders(orders), *_about_spread(names, groups, squares)],
    )


def _about_spread(names: list[str], groups: Array, squares: Array) -> Iterator[Caution]:
    if len(small := np.flatnonzero(np.bincount(groups) < 3)):
        detail = (
            "In a group of one or two, all samples are equally far from the centre, which makes the p-value too "
            f"small. Leave these out with exclude: {listed(take(names, small))}."
        )
        yield Caution(code="small_groups", detail=detail)
    if count := np.count_nonzero(squares < 0):
        detail = (
            f"The distances are not Euclidean, and {count:,} of the squared distances to a centre came out negative. "
            "They count as zero."
        )
        yield Caution(code="negative_eigenvalues", detail=detail)
