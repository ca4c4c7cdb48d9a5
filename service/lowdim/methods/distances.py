"""Distances between samples: checked when they are sent, or measured from features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from lowdim.errors import Caution, DegenerateData, Fix, InvalidDistances, InvalidOption, InvalidTable, cell, quoted
from lowdim.io.dataset import Dataset
from lowdim.io.distances.options import DistanceReading
from lowdim.io.distances.reading import read_distances
from lowdim.io.distances.square import NAME_A_METRIC
from lowdim.labels import Labels
from lowdim.matrix import Array, Matrix, by_column, marked, stored, with_stored
from lowdim.methods import unifrac
from lowdim.numerics.distances import METRICS, Metric, distances, undefined_rows
from lowdim.numerics.moments import Moments
from lowdim.numerics.parallel import map_unordered, row_blocks
from lowdim.numerics.pcoa import ROUNDING
from lowdim.numerics.phylogeny import Branches, Phylogeny
from lowdim.numerics.rows import Rows
from lowdim.numerics.scaling import Scaling
from lowdim.numerics.symmetry import Fault, square_in_place
from lowdim.options import option
from lowdim.preprocessing import diagnostics
from lowdim.preprocessing.missing import LARGEST
from lowdim.preprocessing.options import Preparing
from lowdim.preprocessing.pipeline import prepare
from lowdim.table import Table

_MIXED_WITH_COMPOSITION = (
    "Bray-Curtis on raw counts mixes that with composition. To compare composition alone, set preprocess=relative"
)
_MORE_ARE_FOUND = (
    "a larger sample finds more features, whatever its composition. If the totals reflect effort, such as sequencing "
    "depth, rarefy the samples to one total first"
)
_HIGHEST_CLASS = 10  # A table with no larger value holds presences or classes of cover, and not counts.


class Measuring(DistanceReading, Preparing):
    """The options of work that starts from distances, or from features and a metric."""

    metric: Metric | Literal["precomputed"] = option("precomputed", "`precomputed` means that the table is distances.")

    @model_validator(mode="after")
    def _check_measuring(self) -> Self:
        is_prepared = self.scale or self.features or self.steps or self.missing != "error"
        if self.metric == "precomputed" and is_prepared:
            raise ValueError("scale, preprocess, top_features, missing and features are for features: name a metric")
        if self.metric == "precomputed" and (self.pivot or self.absent_is_zero):
            raise ValueError("pivot and absent_features are for features: name a metric")
        if self.metric != "precomputed" and self.says_distances:
            raise ValueError("similarity, triangle and distance_column are for distances: leave out metric")
        return self


@dataclass(frozen=True)
class Measurable:
    """Samples whose distances are yet to be checked or measured, so that a fault in their metadata is found first."""

    table: Table
    warnings: list[Caution]
    squared: Callable[[], Array]
    """Gives their squared distances, once."""


@dataclass(frozen=True)
class Reference:
    """The samples that new ones are measured against."""

    rows: Rows
    """As `compared` gives them."""
    labels: Labels


def measurable(dataset: Dataset, options: Measuring) -> Measurable:
    """Read distances, or features under a metric."""
    if options.metric == "precomputed":
        sent = sent_distances(dataset, options)
        return Measurable(sent, list(sent.read_as.warnings), lambda: checked_squares(sent))
    features, tree = sent_features(dataset, options, options.metric)
    prepared = prepare(features, options)
    table, scaling = scaled_features(prepared.table, scale=options.scale)
    warnings = prepared.warnings + about_features(features, prepared.table, scaling, options)
    return Measurable(table, warnings, lambda: square(measured(table, options.metric, unifrac.branches(tree, table))))


def sent_distances(dataset: Dataset, options: Measuring) -> Table:
    """Read a table of distances, which no tree goes with."""
    unifrac.read_tree(dataset, options.metric, scale=options.scale)
    if dataset.beside.feature_metadata:
        raise InvalidOption(
            "Distances have no features for feature_metadata to describe. Name a metric, or leave it out."
        )
    return read_distances(dataset, options)


def sent_features(dataset: Dataset, options: Preparing, metric: Metric) -> tuple[Table, Phylogeny | None]:
    """Read a table of features, and for UniFrac a tree that has them."""
    tree = unifrac.read_tree(dataset, metric, scale=options.scale)
    table = dataset.samples(options)
    if tree:
        unifrac.require_named(table)
        unifrac.require_on_tree(table, unifrac.Tips(tree).find(table.columns), tree, options)
    return table, tree


def scaled_features(table: Table, *, scale: bool) -> tuple[Table, Scaling]:
    """Give features as a metric sees them: divided by their standard deviations if asked, and never centred."""
    scaling = Scaling.of(Moments.of(table.values, diagonal=True), scale=scale)
    return divided(table, scaling.scale), scaling


def divided(table: Table, scales: Array) -> Table:
    """Give each feature over its scale."""
    return replace(table, values=with_stored(table.values, stored(table.values) / by_column(table.values, scales)))


def about_features(sent: Table, prepared: Table, scaling: Scaling, options: Measuring) -> list[Caution]:
    """Warn of what in the features would mislead this metric."""
    metric = METRICS[options.metric]
    warnings = list(diagnostics.about_spread(scaling, prepared.columns, units_matter=metric.units_matter))
    if options.metric == "braycurtis" and not options.preprocess:
        warnings += diagnostics.about_totals(prepared.values, _MIXED_WITH_COMPOSITION)
    elif metric.counts_presence and stored(sent.values).max(initial=0) > _HIGHEST_CLASS:
        warnings += diagnostics.about_totals(sent.values, _MORE_ARE_FOUND)
    return warnings


def compared(values: Matrix, metric: Metric, branches: Branches | None) -> Matrix:
    """Give what a metric compares: the features, or for UniFrac the branches above them."""
    return branches.spread(values, weighted=METRICS[metric].on_branches == "shares") if branches else values


def measured(table: Table, metric: Metric, branches: Branches | None = None, others: Reference | None = None) -> Array:
    """Give the distances among the table's rows, or from them to `others`, unless one is undefined."""
    if (undefined := undefined_rows(table.values, metric)).any():
        row = table.index[int(undefined.argmax())]
        what = METRICS[metric].undefined_for
        raise DegenerateData(f"Row {quoted(row)} is {what}, so its {metric} distance is undefined. Leave it out.", row)
    # Release 1.0.0 fitted such models, and their new rows are still placed.
    refuses_negatives = METRICS[metric].needs_abundances and not (others and others.rows.has_negatives)
    if refuses_negatives and stored(table.values).min(initial=0) < 0:
        at = table.locate(marked(table.values, lambda cells: cells < 0))
        raise InvalidTable(
            f"metric={metric} needs abundances, and the value at {cell(*at)} is negative, as sent or after preprocess. "
            f"Send counts or proportions{'' if branches else ', or set metric=euclidean or cityblock'}.",
            *at,
            fixes=[{"metric": "euclidean"}, {"metric": "cityblock"}] if others is None and not branches else [],
        )
    matrix = distances(compared(table.values, metric, branches), others.rows if others else None, metric)
    if matrix.size and not np.isfinite(matrix.max()):
        row, column = Table(matrix, table.index, others.labels if others else table.index).locate(~np.isfinite(matrix))
        raise DegenerateData(
            f"The {metric} distance between {quoted(row)} and {quoted(column)} is undefined: they sum to zero in "
            "every feature. Leave empty samples out with exclude.",
            row,
            column,
        )
    return matrix


def checked_squares(table: Table) -> Array:
    """Square a square table's distances in its own memory, and refuse it if they are no distances."""
    diagonal = np.abs(table.values.diagonal())
    survey = square_in_place(table.values)
    if survey.asymmetry.size == np.inf or not survey.largest < LARGEST:
        unusable = ~(table.values < LARGEST**2) | np.diag(np.isinf(diagonal))
        raise _at(table.locate(unusable), "is missing or infinite. Send every distance, or exclude a sample.")
    tolerance = ROUNDING * survey.largest
    if diagonal.max() > tolerance:
        label = table.index[int(diagonal.argmax())]
        raise InvalidDistances(
            f"The distance from {quoted(label)} to itself is not zero. {NAME_A_METRIC}", label, label
        )
    if survey.asymmetry.size > tolerance:
        halves = () if table.read_as.format == "pairs" else ("lower", "upper")
        cure = f"Set triangle=mean to average the two{', or lower or upper to use one half' if halves else ''}."
        fixes = [{"triangle": choice} for choice in ("mean", *halves)]
        raise _at(_pair(table, survey.asymmetry), f"differs from the distance back. {cure}", fixes)
    if survey.negative.size > tolerance:
        raise _at(_pair(table, survey.negative), "is negative. Send distances of zero or more.")
    return table.values


def square(matrix: Array) -> Array:
    """Square each cell, in place."""
    map_unordered(lambda at: np.square(matrix[at], out=matrix[at]).size, row_blocks(matrix.shape))
    return matrix


def require_distances(table: Table) -> None:
    """Refuse new samples' distances to the training samples if one is missing, negative or infinite."""
    values = table.values
    if (wrong := ~((values >= -ROUNDING * np.fmax.reduce(values, axis=None)) & (values < np.float64(LARGEST)))).any():
        raise _at(table.locate(wrong), "is missing, negative or infinite. Send the distance to every training sample.")


def _pair(table: Table, fault: Fault) -> tuple[str, str]:
    return table.index[fault.row], table.index[fault.column]


def _at(pair: tuple[str, str], fault: str, fixes: Sequence[Fix] = ()) -> InvalidDistances:
    return InvalidDistances(f"The distance from {quoted(pair[0])} to {quoted(pair[1])} {fault}", *pair, fixes)
