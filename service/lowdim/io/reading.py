"""From a `CellReader` to a `Table`, whole or in batches."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from lowdim.errors import InvalidTable
from lowdim.io.cells import CellReader, Cells, Purpose
from lowdim.io.layout.columns import ColumnRoles, plain_table
from lowdim.io.layout.keeping import kept_of_cells, with_kept
from lowdim.io.layout.orientation import has_samples_in_columns
from lowdim.io.layout.profile import ColumnProfile
from lowdim.io.layout.repeats import without_repeats
from lowdim.io.layout.roles import find_roles, label_of
from lowdim.io.layout.settled import settled_table
from lowdim.io.layout.square import from_condensed
from lowdim.io.layout.transposing import transposed
from lowdim.io.numbers import parsed
from lowdim.io.options import Reading
from lowdim.io.plan import ReadPlan
from lowdim.labels import Labels, lookup, require_short
from lowdim.table import ReadAs, Table

AT_ONCE = 2**21  # A table of up to this many cells is one batch.


def read_whole(
    reader: CellReader, options: Reading, purpose: Purpose = "features", plan: ReadPlan | None = None
) -> Table:
    """Read all rows as one table, n_samples × n_features. `plan` names the features of a model."""
    return _with_short_labels(_whole(reader, options, purpose, plan), plan)


def _whole(reader: CellReader, options: Reading, purpose: Purpose, plan: ReadPlan | None) -> Table:
    if reader.annotated and purpose != "metadata":
        whole = settled_table(reader.annotated(), reader.format, options, plan, reader.lists)
        return with_kept(whole, options, plan) if options.kept else whole
    cells = _with_rows(_placed(reader.whole(), reader))
    if cells.flat and purpose == "distances" and cells.text_cells is None:
        return _described(from_condensed(cells.numbers[0], cells.index or cells.names), reader, options)
    if purpose != "metadata" and (table := plain_table(cells, options, plan)) is not None:
        return _described(table, reader, options, cells)
    profile, is_turned = _oriented(cells, reader, options, purpose, plan)
    left_out: list[str] = []
    if is_turned:
        cells, options, left_out = transposed(profile, options, plan)
        profile = ColumnProfile(cells, options.na_values)
    profile = without_repeats(profile, options)
    roles = find_roles(profile, options, purpose, plan)
    return _described(roles.table(profile, options), reader, options, profile.cells, roles, left_out)


def read_batches(reader: CellReader, options: Reading, plan: ReadPlan | None = None, start: int = 0) -> Iterator[Table]:
    """Read a table in batches of rows. The first batch settles the roles of the columns.

    `start` counts the rows of the same file that came before. A sparse table is one batch, and so is one with its
    samples in columns.
    """
    if reader.annotated or (reader.shape[0] * reader.shape[1] <= AT_ONCE and not start):
        yield read_whole(reader, options, plan=plan)
        return
    roles, n_read = None, 0
    for block in reader.batches():
        cells, n_read = _placed(block, reader, n_read), n_read + len(block.numbers)
        if roles is not None and roles.label is not None and cells.is_saved:
            cells = cells.without_empty_rows()
        if not len(cells.numbers):
            continue
        if roles is None:
            profile, is_turned = _oriented(cells, reader, options, "features", plan)
            if is_turned:
                yield read_whole(reader, options, plan=plan)
                return
            roles = find_roles(profile := without_repeats(profile, options), options, "features", plan)
        else:
            profile = without_repeats(ColumnProfile(cells, options.na_values), options)
        table = _described(roles.table(profile, options, start), reader, options, profile.cells, roles)
        yield _with_short_labels(table, plan)
        start += profile.n_rows
    if roles is None:
        raise _no_rows()


def _with_short_labels(table: Table, plan: ReadPlan | None) -> Table:
    """Every format passes here. A model that has longer names already may still be sent them."""
    for labels in (table.index, table.columns, list(table.metadata)):
        require_short(labels, plan.features if plan else ())
    return table


def _placed(cells: Cells, reader: CellReader, n_before: int = 0) -> Cells:
    """Tell the cells of text or a sheet where they came from."""
    cells = parsed(cells, reader.found.get("decimal", "."))
    if "header" not in reader.found:
        return cells
    line_of = reader.line_of
    return replace(cells, is_saved=True, line_of=line_of and (lambda row, _: line_of(n_before + row)))


def _oriented(
    cells: Cells, reader: CellReader, options: Reading, purpose: Purpose, plan: ReadPlan | None
) -> tuple[ColumnProfile, bool]:
    """Give the cells without spacers, and whether their samples are in columns.

    The empty rows of text or a workbook are spacers if the other rows have labels. Without labels they stay, or later
    rows would shift into their places.
    """
    used = cells.without_empty_rows() if cells.is_saved else cells
    profile = ColumnProfile(used if len(used.numbers) else cells, options.na_values)
    is_turned = purpose != "metadata" and has_samples_in_columns(profile, options, purpose, plan, reader.known_samples)
    if used is cells or is_turned or label_of(profile, options, plan) is not None:
        return profile, is_turned
    return ColumnProfile(cells, options.na_values), False


def _described(
    table: Table,
    reader: CellReader,
    options: Reading,
    cells: Cells | None = None,
    roles: ColumnRoles | None = None,
    left_out: Labels = (),
) -> Table:
    table.read_as = ReadAs(
        reader.format,
        roles.id_column if roles else None,
        "columns" if cells and cells.is_transposed else "rows",
        **reader.found,
        ordered=roles.ordered if roles else True,
        annotation_columns=left_out,
        line_of=_lines_by_label(table, cells, roles),
    )
    if options.kept and cells:
        table.kept = kept_of_cells(table, cells, options)
    return table


def _lines_by_label(
    table: Table, cells: Cells | None, roles: ColumnRoles | None
) -> Callable[[str, str], int | None] | None:
    """Give a way to find a cell's line after its table has been cut or reordered."""
    if cells is None or (line_of := cells.line_of) is None:
        return None
    labels = (roles.names if roles else table.columns) if cells.is_transposed else table.index
    is_transposed = cells.is_transposed

    def line(row: str, _: str) -> int | None:
        (at,) = lookup([row], labels)
        return None if at < 0 else line_of(0, at) if is_transposed else line_of(at, 0)

    return line


def _with_rows(cells: Cells) -> Cells:
    if not len(cells.numbers):
        raise _no_rows()
    return cells


def _no_rows() -> InvalidTable:
    return InvalidTable("The table has a header but no rows of data. Send one row a sample under the header.")
