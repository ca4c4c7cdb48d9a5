"""Groups of rows: named by a metadata column, outlined by ellipses, or found by DBSCAN."""

import re

import numpy as np

from lowdim.analysis.tables import Choosing, Page, Paging, make_room_for, of_components
from lowdim.errors import InvalidOption, NotAvailable, quoted, shorten
from lowdim.labels import pick, pick_one
from lowdim.matrix import Array
from lowdim.methods.model import Model
from lowdim.numerics.dbscan import dbscan
from lowdim.numerics.ellipses import FIELDS, EllipseKind, ellipse
from lowdim.options import Count, Level, Options, option
from lowdim.resources import expect
from lowdim.table import Column, Table, as_text

MOST_CODES = 12  # Up to this many distinct numbers may be categories, such as years, digits or doses.
_CODE_WORDS = "id|code|group|class|cluster|subject|patient|site|plot|block|batch|run|lane|plate|flow ?cell|chip|cage"
_CODE_NAME = re.compile(rf"(?i:(.*[ _.-])?({_CODE_WORDS})([ _.-]?(no\.?|number))?)|.*(ID|Id)")


def categories(column: Column) -> tuple[list[str], Array]:
    """Give a column's distinct values in order, and each row's place among them: −1 where it has none."""
    expect(objects=3 * len(column))
    ordered = as_text(np.unique(column)) if isinstance(column, np.ndarray) else sorted(filter(None, set(column)))
    names = [name for name in ordered if name]
    places: dict[str | None, int] = {name: at for at, name in enumerate(names)}
    return names, np.fromiter((places.get(value, -1) for value in as_text(column)), np.intp, len(column))


def declared_factor(table: Table, choice: str) -> str | None:
    """Give the name within `factor(name)`, unless the whole choice is a column's name."""
    declared = None if choice in table.metadata else re.fullmatch(r"factor\((.+)\)", choice)
    return declared[1] if declared else None


def groups_of(table: Table, group: str) -> tuple[list[str], Array]:
    """Give the `categories` of the column that `group` names, unless its numbers are plainly measurements."""
    if name := declared_factor(table, group):
        return categories(table.column(name))
    names, codes = categories(column := table.column(group))
    if not (isinstance(column, np.ndarray) and _is_measured(group, column[codes >= 0], np.bincount(codes[codes >= 0]))):
        return names, codes
    fault = f"group needs categories, and {quoted(group)} holds {len(names):,} different numbers, like a measurement."
    if 4 * len(names) > 3 * len(table):  # Most would be groups of one.
        raise InvalidOption(f"{fault} Name another column.", column=group)
    cure = f"Name another column, or set group={shorten(f'factor({group})')} if each number is a group."
    raise InvalidOption(f"{fault} {cure}", column=group, fixes=[{"group": f"factor({group})"}])


def _is_measured(name: str, numbers: Array, sizes: Array) -> bool:
    """Codes recur. They are few, or whole numbers that recur about equally often, or have a name such as `subject`."""
    seldom_recur, are_many = 2 * len(sizes) > len(numbers), len(sizes) > MOST_CODES
    if (numbers % 1).any():
        return seldom_recur or are_many
    are_uneven = are_many and bool(sizes.min() == 1 or sizes.max() > 3 * sizes.min())
    return (are_uneven or (seldom_recur and len(sizes) > 4)) and not names_codes(name)


def names_codes(name: str) -> bool:
    """Tell whether whole numbers under this name stand for groups, as under `subject` or `batch`."""
    return bool(_CODE_NAME.fullmatch(name))


class Plane(Options):
    """Two components, across and up."""

    x: str | None = option(None, "The component across. By default the first.")
    y: str | None = option(None, "The component up. By default the second.")

    def columns_of(self, table: Table, what: str = "component") -> Table:
        """Give the two named columns. One that is not named is the first that is free."""
        axes = (("x", self.x), ("y", self.y))
        named = [name and table.columns[pick_one(name, table.columns, what, axis)] for axis, name in axes]
        spare = [name for name in table.columns[:3] if name not in named]
        names = [name or (spare.pop(0) if spare else None) for name in named]
        if names[0] == names[1]:
            raise InvalidOption(f"x and y are the same {what}. Name two different ones.")
        return table.select(pick([name for name in names if name], table.columns, what))


class EllipsesQuery(Plane, Paging):
    """The options of `ellipses`."""

    group: str | None = option(None, "The metadata column that names the groups. Without it, one ellipse for all.")
    kind: EllipseKind = option("t", "`t` and `normal` are ggplot2's; `mean` is Hotelling's, around the mean.")
    level: Level = option(0.95, "The share that an ellipse covers.")


def ellipses(model: Model, query: EllipsesQuery) -> Page:
    """Give a row for each group of training rows, with the centre, radii and angle of its ellipse."""
    make_room_for(model.training_rows().scores)
    points = query.columns_of(model.coordinates)
    if len(points.columns) < 2:
        raise NotAvailable("Ellipses need two components, and this model has one. Fit it with n_components=2 or more.")
    names, codes = groups_of(points, query.group) if query.group else (["all"], np.zeros(len(points), dtype=np.intp))
    order = np.argsort(codes, kind="stable")
    members = np.split(points.values[order], np.searchsorted(codes[order], np.arange(len(names))))[1:]
    shapes = np.array([group_ellipse(member, query.kind, query.level) for member in members])
    return query.page(Table(shapes.reshape(len(names), len(FIELDS)), names, FIELDS))


def group_ellipse(points: Array, kind: EllipseKind, level: float) -> Array:
    """Give the `FIELDS` of the ellipse around one group's points."""
    expect(cells=100 * points.size)
    return np.array(ellipse(points, kind, level), dtype=np.float64)


class ClustersQuery(Choosing, Paging):
    """The options of `clusters`."""

    eps: float = option(..., "The greatest distance between neighbours.", gt=0)
    min_samples: Count = option(5, "The neighbours, itself included, that make a row a core point.")


def clusters(model: Model, query: ClustersQuery) -> Page:
    """Give each training row's cluster by DBSCAN on its coordinates, or −1 for noise."""
    points = of_components(model.coordinates, query.components)
    return query.page(Table(dbscan(points.values, query.eps, query.min_samples)[:, None], points.index, ["cluster"]))
