"""Distances between samples: checked when they are sent, or measured from features."""

import math
from dataclasses import replace

import numpy as np
from scipy.spatial.distance import squareform

from lowdim.budget import claim
from lowdim.errors import DegenerateData, InvalidDistances, InvalidTable, cell, listed, quoted
from lowdim.models.features import LARGEST, require_samples
from lowdim.numerics.distances import Metric, distances, undefined_rows
from lowdim.numerics.parallel import each, row_blocks
from lowdim.numerics.pcoa import ROUNDING
from lowdim.numerics.symmetry import Fault, square_in_place
from lowdim.table import Array, Labels, Table, are_names, lookup, numbered, require_unique, same_for_r, take

NAME_A_METRIC = (
    "If the rows are samples and the columns features, name a metric, such as metric=euclidean or braycurtis."
)


def measured(table: Table, metric: Metric, others: Array | None = None, other_labels: Labels | None = None) -> Array:
    """The distances among the table's rows, or from them to `others`."""
    if (undefined := undefined_rows(table.values, metric)).any():
        row = table.index[int(undefined.argmax())]
        what = "all zeros" if metric == "cosine" else "constant"
        raise DegenerateData(f"Row {quoted(row)} is {what}, so its {metric} distance is undefined. Leave it out.", row)
    # Release 1.0.0 fitted such models, and their new rows are still placed.
    if metric in ("braycurtis", "jaccard") and table.values.min() < 0 and (others is None or others.min() >= 0):
        at = table.locate(table.values < 0)
        raise InvalidTable(
            f"metric={metric} needs abundances, and the value at {cell(*at)} is negative, as sent or after preprocess. "
            "Send counts or proportions, or set metric=euclidean or cityblock.",
            *at,
            fixes=[{"metric": "euclidean"}, {"metric": "cityblock"}] if others is None else [],
        )
    matrix = distances(table.values, others, metric)
    if matrix.size and not np.isfinite(matrix.max()):
        row, column = Table(matrix, table.index, other_labels or table.index).locate(~np.isfinite(matrix))
        raise DegenerateData(
            f"The {metric} distance between {quoted(row)} and {quoted(column)} is undefined: they sum to zero in "
            "every feature. Leave empty samples out with exclude.",
            row,
            column,
        )
    return matrix


def from_condensed(values: Array, labels: Labels | None) -> Table:
    """From the upper triangle row by row, as SciPy's `pdist` and R's `dist` hold it."""
    count = (1 + math.isqrt(1 + 8 * len(values))) // 2
    if count * (count - 1) != 2 * len(values) or (labels is not None and len(labels) != count):
        raise InvalidDistances(
            f"A flat list of {len(values):,} numbers is not the n(n − 1)/2 distances of "
            f"{'any n' if labels is None else len(labels)} samples. Send a condensed or a square matrix."
        )
    claim(memory=8 * (count**2 + len(values)), seconds=count**2 * 5e-9)
    labels = labels or numbered(count)
    return Table(squareform(values.astype(np.float64, copy=False), checks=False), labels, labels)


def as_square(table: Table) -> Table:
    """Rows and columns as the same samples in the same order, with an empty triangle mirrored."""
    table = _with_corner_samples(table)
    count, width = table.values.shape
    if count != width:
        raise InvalidDistances(f"Distances are square, and this table is {count:,} × {width:,}. {NAME_A_METRIC}")
    require_samples(count)
    require_unique(table.index, "row")
    claim(memory=(1.1 if table.values.flags.writeable else 2.1) * 8 * count**2, seconds=count**2 * 1e-8)
    if are_names(table.index) and are_names(table.columns) and table.index != table.columns:
        table = _in_row_order(table)
    labels = table.index if are_names(table.index) else table.columns
    values = table.values.T if table.values.flags.f_contiguous and not table.values.flags.c_contiguous else table.values
    values = np.require(values, np.float64, ["C", "W"])
    if np.isnan(values[0, 1:]).all() or np.isnan(values[1:, 0]).all():
        np.copyto(values, values.T, where=np.isnan(values))
    np.fill_diagonal(values, np.where(np.isnan(values.diagonal()), 0, values.diagonal()))
    return Table(values, labels, labels, table.metadata)


def squared(table: Table) -> Array:
    """The squares of a square table's distances, in its own memory, once they are known to be distances."""
    diagonal = np.abs(table.values.diagonal())
    similarities = diagonal.min() > 0 and np.allclose(diagonal, diagonal[0]) and table.values[0].max() <= diagonal[0]
    survey = square_in_place(table.values)
    if survey.asymmetry.size == np.inf or not survey.largest < LARGEST:
        unusable = ~(table.values < LARGEST**2) | np.diag(np.isinf(diagonal))
        raise _at(table.locate(unusable), "is missing or infinite. Send every distance, or exclude a sample.")
    tolerance = ROUNDING * survey.largest
    if diagonal.max() > tolerance:
        label = table.index[int(diagonal.argmax())]
        cure = "These look like similarities: send distances, such as 1 − s." if similarities else NAME_A_METRIC
        raise InvalidDistances(f"The distance from {quoted(label)} to itself is not zero. {cure}", label, label)
    if survey.asymmetry.size > tolerance:
        cure = "Send a symmetric matrix, or one triangle with the other left empty."
        raise _at(_pair(table, survey.asymmetry), f"differs from the distance back. {cure}")
    if survey.negative.size > tolerance:
        raise _at(_pair(table, survey.negative), "is negative. Send distances of zero or more.")
    return table.values


def square(matrix: Array) -> Array:
    """In place."""
    each(lambda at: np.square(matrix[at], out=matrix[at]).size, row_blocks(matrix.shape))
    return matrix


def require_distances(table: Table) -> None:
    """For new samples' distances to the training samples."""
    values = table.values
    if (wrong := ~((values >= -ROUNDING * np.fmax.reduce(values, axis=None)) & (values < np.float64(LARGEST)))).any():
        raise _at(table.locate(wrong), "is missing, negative or infinite. Send the distance to every training sample.")


def _pair(table: Table, fault: Fault) -> tuple[str, str]:
    return table.index[fault.row], table.index[fault.column]


def _at(pair: tuple[str, str], fault: str) -> InvalidDistances:
    return InvalidDistances(f"The distance from {quoted(pair[0])} to {quoted(pair[1])} {fault}", *pair)


def _with_corner_samples(table: Table) -> Table:
    """A triangle with no diagonal lacks its last column, and as R prints it its first row: they would be empty."""
    values, rows, columns = table.values, table.index, table.columns
    if len(values) < 2 or not np.isnan(values[0, 1:]).all():
        return table
    if len(rows) == len(columns) + 1 and np.isnan(values[0, 0]):
        return Table(np.pad(values, ((0, 0), (0, 1)), constant_values=np.nan), rows, rows, table.metadata)
    if len(rows) != len(columns) or not (values.diagonal() > 0).any() or (are_names(rows) and rows[0] != columns[1]):
        return table
    if not are_names(rows) and np.ptp(values.diagonal()) == 0:  # Similarities, which are refused as such.
        return table
    labels = [columns[0], *rows] if are_names(rows) else numbered(len(rows) + 1)
    return Table(np.pad(values, ((1, 0), (0, 1)), constant_values=np.nan), labels, labels)


def _in_row_order(table: Table) -> Table:
    at = lookup(table.index, table.columns)
    if -1 not in at:
        claim(memory=2.1 * table.values.nbytes)
        return table.select(at)
    if all(map(same_for_r, table.index, table.columns)):
        return replace(table, columns=table.index)
    lacking = take(table.index, np.flatnonzero(np.array(at) < 0))
    raise InvalidDistances(
        f"Distances have the same samples in rows and columns, and no column is labelled {listed(lacking, 5)}. "
        + NAME_A_METRIC,
        row=lacking[0],
    )
