"""From a `CellReader` to a `Table`, whole or in batches."""

from collections.abc import Iterator

from lowdim.errors import InvalidTable
from lowdim.io.cells import CellReader, Cells, Purpose
from lowdim.io.layout.columns import ColumnRoles, plain_table
from lowdim.io.layout.orientation import has_samples_in_columns, transposed
from lowdim.io.layout.profile import ColumnProfile
from lowdim.io.layout.roles import find_roles
from lowdim.io.layout.square import from_condensed
from lowdim.io.options import Expected, Reading
from lowdim.table import ReadAs, Table

AT_ONCE = 2**21  # A table of up to this many cells is one batch.


def read_whole(
    reader: CellReader, options: Reading, purpose: Purpose = "features", expected: Expected | None = None
) -> Table:
    """Read all rows as one table, n_samples × n_features. `expected` names the features of a model."""
    cells = _with_rows(_without_spacers(reader, reader.whole(), options, expected))
    if cells.flat and purpose == "distances" and cells.text_cells is None:
        return _described(from_condensed(cells.numbers[0], cells.index or cells.names), reader)
    is_transposed = purpose != "metadata" and has_samples_in_columns(cells, options)
    if is_transposed:
        cells, options = transposed(cells, options)
        _with_rows(cells)
    if purpose != "metadata" and (table := plain_table(cells, options, expected)) is not None:
        return _described(table, reader, is_transposed=is_transposed)
    profile = ColumnProfile(cells, options.na_values)
    roles = find_roles(profile, options, purpose, expected)
    return _described(roles.table(profile), reader, roles, is_transposed=is_transposed)


def read_batches(
    reader: CellReader, options: Reading, expected: Expected | None = None, start: int = 0
) -> Iterator[Table]:
    """Read a table in batches of rows. The first batch settles the roles of the columns.

    `start` counts the rows of the same file that came before. A table with its samples in columns is one batch.
    """
    if reader.shape[0] * reader.shape[1] <= AT_ONCE and not start:
        yield read_whole(reader, options, expected=expected)
        return
    roles = None
    for cells in reader.batches():
        if roles is None or roles.label is not None:
            cells = _without_spacers(reader, cells, options, expected)
        if has_samples_in_columns(cells, options):
            yield read_whole(reader, options, expected=expected)
            return
        if len(cells.numbers):
            profile = ColumnProfile(cells, options.na_values)
            if roles is None:
                roles = find_roles(profile, options, "features", expected)
                roles = roles if expected else roles.without_empty_features(profile)
            yield _described(roles.table(profile, start), reader, roles)
            start += profile.n_rows
    if roles is None:
        raise _no_rows()


def _described(
    table: Table, reader: CellReader, roles: ColumnRoles | None = None, *, is_transposed: bool = False
) -> Table:
    id_column, ordered = (roles.id_column, roles.ordered) if roles else (None, True)
    table.read_as = ReadAs(
        reader.format, id_column, "columns" if is_transposed else "rows", **reader.found, ordered=ordered
    )
    return table


def _without_spacers(reader: CellReader, cells: Cells, options: Reading, expected: Expected | None) -> Cells:
    """Drop the empty rows of text or a workbook, if the other rows have labels.

    Without labels they stay, or later rows would shift into their places.
    """
    if "header" not in reader.found or (used := cells.without_empty_rows()) is cells or not len(used.numbers):
        return cells
    if has_samples_in_columns(cells, options):
        return used
    roles = find_roles(ColumnProfile(used, options.na_values), options, "features", expected)
    return cells if roles.label is None else used


def _with_rows(cells: Cells) -> Cells:
    if not len(cells.numbers):
        raise _no_rows()
    return cells


def _no_rows() -> InvalidTable:
    return InvalidTable("The table has a header but no rows of data. Send one row a sample under the header.")
