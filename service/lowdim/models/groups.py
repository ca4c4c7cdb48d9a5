"""Groups of rows: named by a metadata column, outlined, found, or tested."""

import numpy as np

from lowdim.budget import claim
from lowdim.errors import DegenerateData, InvalidOption, MissingValues, NotAvailable, cell, quoted
from lowdim.numerics.dbscan import dbscan
from lowdim.numerics.ellipses import FIELDS, EllipseKind, ellipse
from lowdim.table import Array, Column, Table, as_text, pick, positions


def categories(column: Column) -> tuple[list[str], Array]:
    """A column's distinct values in order, and each row's place among them: −1 where it has none."""
    ordered = as_text(np.unique(column)) if isinstance(column, np.ndarray) else sorted(filter(None, set(column)))
    names = [name for name in ordered if name]
    known: dict[str | None, int] = {**positions(names)}  # type: ignore[dict-item]
    return names, np.fromiter((known.get(value, -1) for value in as_text(column)), np.intp, len(column))


def plane(table: Table, x: str | None, y: str | None, what: str = "component") -> Table:
    """Two columns: the named ones, else the first that are free."""
    named = [name and table.columns[pick([name], table.columns, what)[0]] for name in (x, y)]
    spare = [name for name in table.columns[:3] if name not in named]
    names = [name or (spare.pop(0) if spare else None) for name in named]
    if names[0] == names[1]:
        raise InvalidOption(f"x and y are the same {what}. Name two different ones.")
    return table.select(pick([name for name in names if name], table.columns, what))


def ellipses(points: Table, group: str | None, kind: EllipseKind, level: float) -> Table:
    if len(points.columns) < 2:
        raise NotAvailable("Ellipses need two components, and this model has one. Fit it with n_components=2 or more.")
    names, codes = categories(points.column(group)) if group else (["all"], np.zeros(len(points), dtype=np.intp))
    claim(seconds=len(names) * 5e-4 + len(points) * 1e-6)
    order = np.argsort(codes, kind="stable")
    members = np.split(points.values[order], np.searchsorted(codes[order], np.arange(len(names))))[1:]
    shapes = np.array([ellipse(member, kind, level) for member in members], dtype=np.float64)
    return Table(shapes.reshape(len(names), len(FIELDS)), names, FIELDS)


def clusters(points: Table, eps: float, min_samples: int) -> Table:
    return Table(dbscan(points.values, eps, min_samples)[:, None], points.index, ["cluster"])


def group_numbers(table: Table, group: str) -> Array:
    """For a test, which needs every row in a group, and groups to compare."""
    names, codes = categories(column := table.column(group))
    if (codes < 0).any():
        at = table.index[int(codes.argmin())], group
        raise MissingValues(f"There is no group at {cell(*at)}. Fill it, or leave the sample out with exclude.", *at)
    measured = isinstance(column, np.ndarray) and bool((column % 1).any()) and 2 * len(names) > len(table)
    if measured or not 1 < len(names) < len(table):
        raise DegenerateData(
            f"Column {quoted(group)} puts {len(table):,} samples in {len(names):,} groups. "
            "Choose a column of categories, with at least two groups and several samples in some.",
            column=group,
        )
    return codes
