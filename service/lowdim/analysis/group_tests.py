"""Tests of whether groups of samples differ."""

from dataclasses import asdict

from lowdim.analysis.groups import groups_of
from lowdim.errors import DegenerateData, MissingValues, cell, quoted
from lowdim.io.dataset import Dataset
from lowdim.matrix import Array
from lowdim.methods import distances
from lowdim.methods.distances import Measuring
from lowdim.methods.summary import Record
from lowdim.numerics import permanova as numerics
from lowdim.options import option
from lowdim.preprocessing.diagnostics import Caution
from lowdim.preprocessing.options import PreparingOnly
from lowdim.table import Table


class PermanovaOptions(PreparingOnly, Measuring):
    """The options of `permanova`."""

    group: str = option(..., "A metadata column of categories, with no gaps. `factor(name)` makes numbers categories.")
    permutations: int = option(999, "How many random regroupings to try.", ge=1, le=1_000_000)
    seed: int = option(0, "Seeds the regroupings.", ge=0, le=2**53)


class Permanova(Record):
    """The result of a PERMANOVA."""

    pseudo_f: float
    r_squared: float
    p_value: float
    permutations: int
    n_samples: int
    n_groups: int
    warnings: list[Caution]


def permanova(dataset: Dataset, options: PermanovaOptions) -> Permanova:
    """Test whether samples lie nearer to their own group than to others."""
    samples = distances.measurable(dataset, options)
    groups = _group_numbers(samples.table, options.group)
    result = numerics.permanova(samples.squared(), groups, options.permutations, options.seed)
    return Permanova(**asdict(result), warnings=samples.warnings)


def _group_numbers(table: Table, group: str) -> Array:
    """Give each sample's group, from 0. A test needs every sample in a group, and groups to compare."""
    names, codes = groups_of(table, group)
    if (codes < 0).any():
        at = table.index[int(codes.argmin())], group
        raise MissingValues(f"There is no group at {cell(*at)}. Fill it, or leave the sample out with exclude.", *at)
    if not 1 < len(names) < len(table):
        raise DegenerateData(
            f"Column {quoted(group)} puts {len(table):,} samples in {len(names):,} groups. "
            "Choose a column of categories, with at least two groups and several samples in some.",
            column=group,
        )
    return codes
