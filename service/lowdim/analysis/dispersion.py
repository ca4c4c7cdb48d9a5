"""PERMDISP: the test of whether groups are equally spread. A PERMANOVA can mistake unequal spread for a shift."""

from collections.abc import Iterator
from itertools import compress

import numpy as np
from pydantic import Field

from lowdim.analysis.group_tests import GROUP, Permuting, about_orders, require_orders
from lowdim.analysis.study import one_way
from lowdim.errors import Caution, DegenerateData, listed, quoted
from lowdim.io.dataset import Dataset
from lowdim.matrix import Array
from lowdim.methods import distances
from lowdim.methods.summary import Record
from lowdim.numerics.design import group_means
from lowdim.numerics.permdisp import (
    Center,
    f_ratio,
    permuted_f_ratios,
    squares_to_centers,
    unbiased,
    unbiased_in_strata,
)
from lowdim.numerics.permutations import Orders, crossed, least_p_value, p_value
from lowdim.options import option

FEWEST = 3  # Fewer samples are all equally far from their centre.
FEWEST_FOR_CENTROID = 10


class PermdispOptions(Permuting):
    """The options of `permdisp`."""

    group: str = option(..., GROUP)
    center: Center = option("median", "A group's centre: its spatial median, or its centroid.")
    bias_adjust: bool = option(True, "Correct for the sizes of the groups. Without it, small ones seem less spread.")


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
    study = one_way(samples.table, options.group, options.strata, options)
    names, (all_groups,) = study.groups or [], study.design.variables
    sizes = np.bincount(all_groups)
    is_tested = sizes >= (FEWEST if options.bias_adjust else 1)
    if np.count_nonzero(is_tested) < 2:
        raise DegenerateData(
            "In a group of one or two, all samples are equally far from the centre, and fewer than two groups of "
            f"{quoted(options.group)} are larger. Send groups of three or more different samples.",
            column=options.group,
        )
    at = np.flatnonzero(is_tested[all_groups])
    groups = crossed(all_groups[at])
    strata = None if study.strata is None else study.strata[at]
    orders = Orders(groups, strata, options.permutations, options.seed)
    require_orders(study, orders, options)

    squared = samples.squared()
    squares = squares_to_centers(squared, all_groups, options.center)[at]
    measured = np.sqrt(squares.clip(min=0))
    to_centers = permuted = unbiased(measured, groups) if options.bias_adjust else measured
    f = f_ratio(to_centers, groups)
    if options.bias_adjust and strata is not None:
        permuted = unbiased_in_strata(measured, groups, strata, squared[np.ix_(at, at)])
    ratios = permuted_f_ratios(permuted, orders)
    return Permdisp(
        f=f,
        p_value=p_value(ratios),
        permutations=len(orders) - 1,
        n_samples=len(groups),
        n_groups=int(is_tested.sum()),
        mean_distances=dict(zip(compress(names, is_tested), group_means(to_centers, groups).tolist(), strict=True)),
        warnings=[
            *study.still_open(samples.warnings, options),
            *about_orders(orders, least_p_value(ratios)),
            *_about_sizes(names, sizes, options),
            *_about_negatives(squares),
        ],
    )


def _about_sizes(names: list[str], sizes: Array, options: PermdispOptions) -> Iterator[Caution]:
    if small := list(compress(names, sizes < FEWEST)):
        outcome = "These took no part" if options.bias_adjust else "These make the p-value too small"
        detail = f"In a group of one or two, all samples are equally far from the centre. {outcome}: {listed(small)}."
        yield Caution(code="small_groups", detail=detail)
    if options.center == "centroid" and ((sizes >= FEWEST) & (sizes < FEWEST_FOR_CENTROID)).any():
        detail = f"In groups of under {FEWEST_FOR_CENTROID}, centroids make the p-value too small. Set center=median."
        yield Caution(code="small_groups", detail=detail, fixes=[{"center": "median"}])


def _about_negatives(squares: Array) -> Iterator[Caution]:
    if count := np.count_nonzero(squares < 0):
        detail = (
            f"The distances are not Euclidean, and {count:,} of the squared distances to a centre came out negative. "
            "They count as zero."
        )
        yield Caution(code="negative_eigenvalues", detail=detail)
