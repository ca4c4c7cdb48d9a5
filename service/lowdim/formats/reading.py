"""From an opened sheet to a table, whole or in batches."""

from collections.abc import Iterator
from dataclasses import dataclass

from lowdim.errors import InvalidTable
from lowdim.formats.census import Census
from lowdim.formats.grid import Grid, Purpose, Sheet
from lowdim.formats.roles import find_roles, plain_table
from lowdim.formats.transpose import has_samples_in_columns, transposed
from lowdim.models.distances import from_condensed
from lowdim.models.features import Expected, Layout, Origin
from lowdim.models.options import Reading
from lowdim.models.summary import Input, first
from lowdim.table import Table

AT_ONCE = 2**21  # Cells.


@dataclass(frozen=True)
class Read:
    """A table or a batch of one, and how it was read."""

    table: Table
    sheet: Sheet
    options: Reading
    id_column: str | None = None
    turned: bool = False

    @property
    def origin(self) -> Origin:
        table = self.table
        described = Input(
            format=self.sheet.format,
            id_column=self.id_column,
            features=first(table.columns),
            metadata_columns=first(list(table.metadata)),
            samples_in="columns" if self.turned else "rows",
            **self.sheet.found,
        )
        return Origin(described, Layout(self.id_column, list(table.metadata), list(self.options.na_values)))


def read_whole(sheet: Sheet, options: Reading, purpose: Purpose = "features", expected: Expected | None = None) -> Read:
    grid = _with_rows(_without_spacers(sheet, sheet.whole(), options, expected))
    if grid.flat and purpose == "distances" and grid.words is None:
        return Read(from_condensed(grid.numbers[0], grid.index or grid.names), sheet, options)
    if turned := purpose != "metadata" and has_samples_in_columns(grid, options):
        grid, options = transposed(grid, options)
        _with_rows(grid)
    if purpose != "metadata" and (table := plain_table(grid, options, expected)) is not None:
        return Read(table, sheet, options, turned=turned)
    census = Census(grid, options.na_values)
    roles = find_roles(census, options, purpose, expected)
    return Read(roles.table(census), sheet, options, roles.id_column, turned)


def read_batches(sheet: Sheet, options: Reading, expected: Expected | None = None, start: int = 0) -> Iterator[Read]:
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
            census = Census(grid, options.na_values)
            if roles is None:
                roles = find_roles(census, options, "features", expected)
                roles = roles if expected else roles.without_empty_features(census)
            yield Read(roles.table(census, start), sheet, options, roles.id_column)
            start += census.count
    if roles is None:
        raise _no_rows()


def _without_spacers(sheet: Sheet, grid: Grid, options: Reading, expected: Expected | None) -> Grid:
    """Drop a sheet's empty rows if the others have labels. Without labels, later rows would shift into their places."""
    if "header" not in sheet.found or (used := grid.without_empty_rows()) is grid or not len(used.numbers):
        return grid
    if has_samples_in_columns(grid, options):
        return used
    return grid if find_roles(Census(used, options.na_values), options, "features", expected).label is None else used


def _with_rows(grid: Grid) -> Grid:
    if not len(grid.numbers):
        raise _no_rows()
    return grid


def _no_rows() -> InvalidTable:
    return InvalidTable("The table has a header but no rows of data. Send one row a sample under the header.")
