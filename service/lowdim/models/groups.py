"""Groups of rows: named by a metadata column, outlined, found, or tested."""

import re

import numpy as np

from lowdim.errors import DegenerateData, InvalidOption, MissingValues, NotAvailable, cell, quoted, shorten
from lowdim.numerics.dbscan import dbscan
from lowdim.numerics.ellipses import FIELDS, EllipseKind, ellipse
from lowdim.resources import claim
from lowdim.table import Array, Column, Table, as_text, pick, pick_one, positions

MOST_CODES = 12  # Up to this many distinct numbers are categories, such as years, digits or doses.
_CODE_NAME = re.compile(r"(?i).*(id|code|group|class|cluster|subject|patient|site|plot|block|batch)")


def groups_of(table: Table, group: str) -> tuple[list[str], Array]:
    """Give the `categories` of the column that `group` names, unless its numbers are plainly measurements."""
    if (declared := re.fullmatch(r"factor\((.+)\)", group)) and group not in table.metadata:
        return categories(table.column(declared[1]))
    names, codes = categories(column := table.column(group))
    if isinstance(column, np.ndarray) and _is_measured(group, column[codes >= 0], np.bincount(codes[codes >= 0])):
        raise InvalidOption(
            f"group needs categories, and {quoted(group)} holds {len(names):,} different numbers, like a measurement. "
            f"Name another column, or set group={shorten(f'factor({group})')} if each number is a group.",
            column=group,
            fixes=[{"group": f"factor({group})"}],
        )
    return names, codes


def _is_measured(name: str, numbers: Array, sizes: Array) -> bool:
    """Codes are few, or are whole numbers that recur about equally often, or have a name such as `subject`."""
    if (numbers % 1).any():
        return len(sizes) > MOST_CODES or 2 * len(sizes) > len(numbers)
    return (
        len(sizes) > MOST_CODES
        and bool(sizes.min() == 1 or sizes.max() > 3 * sizes.min())
        and not _CODE_NAME.fullmatch(name)
    )


def categories(column: Column) -> tuple[list[str], Array]:
    """A column's distinct values in order, and each row's place among them: −1 where it has none."""
    ordered = as_text(np.unique(column)) if isinstance(column, np.ndarray) else sorted(filter(None, set(column)))
    names = [name for name in ordered if name]
    known: dict[str | None, int] = {**positions(names)}  # type: ignore[dict-item]
    return names, np.fromiter((known.get(value, -1) for value in as_text(column)), np.intp, len(column))


def plane(table: Table, x: str | None, y: str | None, what: str = "component") -> Table:
    """Two columns: the named ones, else the first that are free."""
    named = [name and table.columns[pick_one(name, table.columns, what, axis)] for axis, name in (("x", x), ("y", y))]
    spare = [name for name in table.columns[:3] if name not in named]
    names = [name or (spare.pop(0) if spare else None) for name in named]
    if names[0] == names[1]:
        raise InvalidOption(f"x and y are the same {what}. Name two different ones.")
    return table.select(pick([name for name in names if name], table.columns, what))


def ellipses(points: Table, group: str | None, kind: EllipseKind, level: float) -> Table:
    if len(points.columns) < 2:
        raise NotAvailable("Ellipses need two components, and this model has one. Fit it with n_components=2 or more.")
    names, codes = groups_of(points, group) if group else (["all"], np.zeros(len(points), dtype=np.intp))
    claim(seconds=len(names) * 5e-4 + len(points) * 1e-6)
    order = np.argsort(codes, kind="stable")
    members = np.split(points.values[order], np.searchsorted(codes[order], np.arange(len(names))))[1:]
    shapes = np.array([ellipse(member, kind, level) for member in members], dtype=np.float64)
    return Table(shapes.reshape(len(names), len(FIELDS)), names, FIELDS)


def clusters(points: Table, eps: float, min_samples: int) -> Table:
    return Table(dbscan(points.values, eps, min_samples)[:, None], points.index, ["cluster"])


def group_numbers(table: Table, group: str) -> Array:
    """For a test, which needs every row in a group, and groups to compare."""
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
