"""Distances in any layout, as a square with the same samples in its rows and its columns."""

import math
from dataclasses import replace

import numpy as np
from scipy.spatial.distance import squareform

from lowdim.errors import InvalidDistances, listed
from lowdim.resources import claim
from lowdim.table import (
    Array,
    Labels,
    Table,
    are_names,
    lookup,
    numbered,
    require_samples,
    require_unique,
    same_for_r,
    take,
)

NAME_A_METRIC = (
    "If the rows are samples and the columns features, name a metric, such as metric=euclidean or braycurtis."
)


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
    read_as, table = table.read_as, _with_corner_samples(table)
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
    return Table(values, labels, labels, table.metadata, read_as)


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
