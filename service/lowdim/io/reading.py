"""From an opened sheet to a table, whole or in batches."""

from collections.abc import Iterator

from lowdim.errors import InvalidTable
from lowdim.io.cells import CellReader, Cells, Purpose
from lowdim.io.layout.orientation import has_samples_in_columns, transposed
from lowdim.io.layout.profile import ColumnProfile
from lowdim.io.layout.roles import ColumnRoles, find_roles, plain_table
from lowdim.io.layout.square import from_condensed
from lowdim.io.options import Expected, Reading
from lowdim.table import ReadAs, Table

AT_ONCE = 2**21  # Cells.


def read_whole(
    sheet: CellReader, options: Reading, purpose: Purpose = "features", expected: Expected | None = None
) -> Table:
    grid = _with_rows(_without_spacers(sheet, sheet.whole(), options, expected))
    if grid.flat and purpose == "distances" and grid.words is None:
        return _described(from_condensed(grid.numbers[0], grid.index or grid.names), sheet)
    if turned := purpose != "metadata" and has_samples_in_columns(grid, options):
        grid, options = transposed(grid, options)
        _with_rows(grid)
    if purpose != "metadata" and (table := plain_table(grid, options, expected)) is not None:
        return _described(table, sheet, turned=turned)
    profile = ColumnProfile(grid, options.na_values)
    roles = find_roles(profile, options, purpose, expected)
    return _described(roles.table(profile), sheet, roles, turned=turned)


def read_batches(
    sheet: CellReader, options: Reading, expected: Expected | None = None, start: int = 0
) -> Iterator[Table]:
    """The first batch settles the columns' roles. `start` counts the rows of the same file that came before."""
    if sheet.shape[0] * sheet.shape[1] <= AT_ONCE and not start:
        yield read_whole(sheet, options, expected=expected)
        return
    roles = None
    for grid in sheet.batches():
        if roles is None or roles.label is not None:
            grid = _without_spacers(sheet, grid, options, expected)
        if has_samples_in_columns(grid, options):
            yield read_whole(sheet, options, expected=expected)
            return
        if len(grid.numbers):
            profile = ColumnProfile(grid, options.na_values)
            if roles is None:
                roles = find_roles(profile, options, "features", expected)
                roles = roles if expected else roles.without_empty_features(profile)
            yield _described(roles.table(profile, start), sheet, roles)
            start += profile.count
    if roles is None:
        raise _no_rows()


def _described(table: Table, sheet: CellReader, roles: ColumnRoles | None = None, *, turned: bool = False) -> Table:
    id_column, ordered = (roles.id_column, roles.ordered) if roles else (None, True)
    table.read_as = ReadAs(sheet.format, id_column, "columns" if turned else "rows", **sheet.found, ordered=ordered)
    return table


def _without_spacers(sheet: CellReader, grid: Cells, options: Reading, expected: Expected | None) -> Cells:
    """Drop a sheet's empty rows if the others have labels. Without labels, later rows would shift into their places."""
    if "header" not in sheet.found or (used := grid.without_empty_rows()) is grid or not len(used.numbers):
        return grid
    if has_samples_in_columns(grid, options):
        return used
    return (
        grid
        if find_roles(ColumnProfile(used, options.na_values), options, "features", expected).label is None
        else used
    )


def _with_rows(grid: Cells) -> Cells:
    if not len(grid.numbers):
        raise _no_rows()
    return grid


def _no_rows() -> InvalidTable:
    return InvalidTable("The table has a header but no rows of data. Send one row a sample under the header.")
