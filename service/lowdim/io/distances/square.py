"""Distances in any layout, as a square with the same samples in its rows and its columns."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.distance import squareform

from lowdim.errors import InvalidDistances, listed, quoted
from lowdim.io.distances.options import Triangle
from lowdim.labels import Labels, are_names, lookup, numbered, require_unique, same_for_r, take
from lowdim.matrix import Array
from lowdim.resources import check_deadline, expect, reserve
from lowdim.table import Table, require_samples

NAME_A_METRIC = (
    "If the rows are samples and the columns features, name a metric, such as metric=euclidean or braycurtis."
)


def from_condensed(values: Array, labels: Labels | None) -> Table:
    """Give the n × n table of n(n − 1)/2 distances, in the order of SciPy's `pdist` and R's `dist`."""
    n_rows = (1 + math.isqrt(1 + 8 * len(values))) // 2
    if n_rows * (n_rows - 1) != 2 * len(values) or (labels is not None and len(labels) != n_rows):
        raise InvalidDistances(
            f"A flat list of {len(values):,} numbers is not the n(n − 1)/2 distances of "
            f"{'any n' if labels is None else len(labels)} samples. Send a condensed or a square matrix."
        )
    reserve(8 * (n_rows**2 + len(values)))
    expect(cells=2 * n_rows**2)
    labels = labels or numbered(n_rows)
    return Table(squareform(values.astype(np.float64, copy=False), checks=False), labels, labels)


def as_square(table: Table, diagonal: float = 0) -> Table:
    """Give n × n distances with the same samples, in the same order, in rows and columns.

    An empty triangle is mirrored, and an empty diagonal is filled with `diagonal`. The values are writable, contiguous
    float64: the table's own if they already are, else a copy.
    """
    read_as, table = table.read_as, _with_corner_samples(table)
    n_rows, n_columns = table.values.shape
    if n_rows != n_columns:
        raise InvalidDistances(f"Distances are square, and this table is {n_rows:,} × {n_columns:,}. {NAME_A_METRIC}")
    require_samples(n_rows)
    require_unique(table.index, "row")
    reserve((1.1 if table.values.flags.writeable else 2.1) * 8 * n_rows**2)
    expect(cells=4 * n_rows**2)  # The matrix may be reordered, copied, searched and mirrored.
    if list(table.index) != list(table.columns):
        table = _in_row_order(table)
    labels = table.index if are_names(table.index) else table.columns
    values = np.require(table.values, np.float64, ["F" if table.values.flags.f_contiguous else "C", "W"])
    if np.isnan(values[0, 1:]).all() or np.isnan(values[1:, 0]).all():
        np.copyto(values, values.T, where=np.isnan(values))
    np.fill_diagonal(values, np.where(np.isnan(values.diagonal()), diagonal, values.diagonal()))
    return Table(values, labels, labels, table.metadata, read_as)


def _with_corner_samples(table: Table) -> Table:
    """Add the empty last column that a triangle with no diagonal lacks, and the first row that R leaves out."""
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
    """Match the columns to the rows: by name, or by position where one side is only counted or is respelled."""
    at = lookup(table.index, table.columns)
    if -1 not in at:
        reserve(2.1 * table.values.nbytes)
        return table.select(at)
    if not (are_names(table.index) and are_names(table.columns)):
        return table
    if all(map(_are_one_name, table.index, table.columns)) or (max(at) < 0 and _only_count(table.columns)):
        return replace(table, columns=table.index)
    if max(at) < 0 and _only_count(table.index):
        return replace(table, index=table.columns)
    lacking = take(table.index, np.flatnonzero(np.array(at) < 0))
    raise InvalidDistances(
        f"Distances have the same names on rows and columns, but no column is labelled {listed(lacking, 5)}: the "
        f"columns are {listed(table.columns, 5)}. If they are the same samples, name them alike. {NAME_A_METRIC}",
        row=lacking[0],
    )


def _are_one_name(row: str, column: str) -> bool:
    """Tell whether a column has a row's label, as R changes it or as a spreadsheet respells a number: 007 as 7.0."""
    return same_for_r(row, column) or _bare_number(row) == _bare_number(column)


def _bare_number(label: str) -> str:
    return re.sub(r"^0*([0-9]+)(\.0+)?$", r"\1", label)


def _only_count(labels: Labels) -> bool:
    """Tell whether labels are those that R makes up: 1, 2, …, or V1, V2, …, or X1, X2, …."""
    return any(all(label == f"{prefix}{at}" for at, label in enumerate(labels, 1)) for prefix in ("", "V", "X"))


def mirror(values: Array, triangle: Triangle) -> None:
    """Make a square symmetric in place: from one half, or from the mean of the directions that have a number."""
    for at in range(1, len(values)):
        check_deadline()
        lower, upper = values[at, :at], values[:at, at]
        if triangle == "mean":
            lower[:] = upper[:] = np.fmin(lower, upper) / 2 + np.fmax(lower, upper) / 2
        else:
            lower[:] = upper[:] = lower if triangle == "lower" else upper


def only_filled(values: Array) -> Triangle | None:
    """Name the half that has the numbers, if the other is all zeros."""
    lower, upper = _has_numbers_below(values), _has_numbers_below(values.T)
    return None if lower == upper else "lower" if lower else "upper"


def _has_numbers_below(values: Array) -> bool:
    for at in range(1, len(values)):
        check_deadline()
        if values[at, :at].any():
            return True
    return False


def refuse_zero_filled(values: Array) -> None:
    """Refuse a square of which one half is zeros, since a zero is also a distance."""
    if half := only_filled(values):
        raise InvalidDistances(
            f"Only the {half} triangle has distances, and each distance back is zero. "
            f"If the zeros only fill the square, set triangle={half}.",
            fixes=[{"triangle": half}],
        )


def refuse_gaps(table: Table, excluded: Sequence[str]) -> None:
    """Refuse a square with missing distances, and name samples without which it has none."""
    reserve(1.3 * table.values.nbytes)
    expect(cells=3 * table.values.size)
    if not (gaps := np.isnan(table.values)).any():
        return
    row, column = table.locate(gaps)
    gaps |= gaps.T
    leaving = [table.index[at] for at in _covering(gaps)]
    n_others, can_exclude = np.count_nonzero(gaps) // 2 - 1, len(table) - len(leaving) > 2
    others = f", with {n_others:,} more" if n_others else ""
    cure = f", or set exclude to {listed(leaving, 5)}" if can_exclude else ""
    raise InvalidDistances(
        f"The distance from {quoted(row)} to {quoted(column)} is missing{others}. Send every pair{cure}.",
        row,
        column,
        [{"exclude": [*excluded, *leaving]}] if can_exclude else [],
    )


def _covering(gaps: Array) -> list[int]:
    """Give samples that have a part in every gap, by taking each time the one with the most."""
    counts, taken = gaps.sum(axis=1), []
    while counts.max() > 0:
        check_deadline()
        taken.append(at := int(counts.argmax()))
        counts -= gaps[at]
        counts[at] = 0
    return sorted(taken)
