"""From a `CellReader` to a `Table`: roles are inferred from the first rows, and applied to all of them alike."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from lowdim.errors import Caution, InvalidTable, quoted
from lowdim.io import doubts
from lowdim.io.cells import CellReader, Cells, Purpose
from lowdim.io.distances.square import from_condensed
from lowdim.io.infer import Reason, Roles, infer, infer_turn, samples_in
from lowdim.io.kept import kept_of_cells, with_kept_columns
from lowdim.io.matrices import matrix_table
from lowdim.io.numbers import decimal_of, has_two_meanings, two_meanings
from lowdim.io.options import Reading
from lowdim.io.plan import ReadPlan
from lowdim.io.reshaping import pivoted, required_labels, turned, without_repeats
from lowdim.io.schema import Columns, Schema
from lowdim.io.stray_text import text_among_numbers
from lowdim.labels import (
    Labels,
    as_labels,
    lookup,
    matching,
    numbered,
    positions,
    require_short,
    split_choices,
    take,
)
from lowdim.table import ReadAs, Table

AT_ONCE = 2**21  # A table of up to this many cells is one batch.


def read_whole(
    reader: CellReader, options: Reading, purpose: Purpose = "features", plan: ReadPlan | None = None
) -> Table:
    """Read all rows as one table, n_samples × n_features. `plan` is that of the model that they are for."""
    return _Reading(reader, options, purpose, plan).whole()


def read_batches(
    reader: CellReader, options: Reading, purpose: Purpose = "features", plan: ReadPlan | None = None, start: int = 0
) -> Iterator[Table]:
    """Read a table in batches of rows. `start` counts the rows of the same file that came before.

    A sparse table is one batch, and so is a long one, or one with its samples in columns.
    """
    reading = _Reading(reader, options, purpose, plan)
    if reader.annotated or (reader.shape[0] * reader.shape[1] <= AT_ONCE and not start):
        return iter([reading.whole()])
    return reading.batches(start)


@dataclass(slots=True)
class _Reading:
    """One opened table, and all that is said of it."""

    reader: CellReader
    options: Reading
    purpose: Purpose
    plan: ReadPlan | None

    def whole(self) -> Table:
        reader, options, purpose, plan = self.reader, self.options, self.purpose, self.plan
        if reader.annotated and purpose != "metadata":
            return self._of_matrix(matrix_table(reader.annotated(), reader.format, options, plan, reader.lists))
        columns = self._columns(reader.whole())
        if not columns.n_rows:
            return self._without_rows()
        if columns.cells.flat and purpose == "distances" and columns.cells.text_cells is None:
            square = from_condensed(columns.numbers[0], columns.cells.index or columns.cells.names)
            return replace(square, read_as=ReadAs(reader.format, **reader.found))
        if pivot := self._pivot(columns):
            return self._of_long(columns, pivot)
        schema = Schema(columns, reader.known_samples)
        if (side := samples_in(schema, options, purpose, plan)) == "columns":
            return self._of_turned(columns)
        return self._first(columns, schema, side)[1]

    def batches(self, start: int) -> Iterator[Table]:
        roles, n_read = None, 0
        for block in self.reader.batches():
            columns, n_read = self._columns(block, n_read), n_read + len(block.numbers)
            if not columns.n_rows:
                continue
            if roles is None:
                schema = Schema(columns, self.reader.known_samples)
                if (
                    self._pivot(columns)
                    or (side := samples_in(schema, self.options, self.purpose, self.plan)) == "columns"
                ):
                    yield self.whole()
                    return
                roles, table = self._first(columns, schema, side, start)
            else:
                columns = without_repeats(columns, self.options.repeated_features)
                table = self._applied(roles, columns, start)
                self._require_as_first(roles, columns, table)
            if len(table):
                yield table
            start += len(table)
        if roles is None:
            yield self._without_rows()

    def _first(self, columns: Columns, schema: Schema, side: str | None, start: int = 0) -> tuple[Roles, Table]:
        """Infer the roles from the first rows, apply them to those, and raise any doubts."""
        options, warnings = self.options, list[Caution]()
        is_doubted = self.purpose == "features" and self.plan is None and not options.strict
        if is_doubted and side is None:
            warnings += doubts.weighed(doubts.about_orientation(schema), self.reader.format)
        if (distinct := without_repeats(columns, options.repeated_features)) is not columns:
            columns, schema = distinct, Schema(distinct)
        roles = infer(schema, options, self.purpose, self.plan)
        table = self._applied(roles, columns, start)
        if is_doubted:
            warnings += doubts.weighed(doubts.about_columns(table, roles, options), self.reader.format)
            table.read_as = replace(table.read_as, warnings=tuple(warnings), roles=roles.as_options(schema))
        return roles, table

    def _applied(self, roles: Roles, columns: Columns, start: int = 0) -> Table:
        """These rows as a table. `start` counts the earlier ones."""
        reader, options = self.reader, self.options
        if roles.label is not None:
            columns = self._without_spacers(columns)
        cells, index = columns.cells, self._index(roles, columns, start)
        values, wordy = columns.values(roles.features)
        if wordy:
            n_optional = 0 if options.features or self.plan else len(roles.features) - 1
            raise text_among_numbers(columns, options, index, roles.names, wordy, n_optional)
        metadata = {roles.names[at]: columns.metadata(at) for at in roles.metadata}
        side = "columns" if cells.is_transposed else "rows"
        line_of = _lines_by_label(cells, roles.names if cells.is_transposed else index)
        read_as = ReadAs(reader.format, roles.id_column, side, **reader.found, ordered=roles.ordered, line_of=line_of)  # type: ignore[arg-type]
        table = Table(values, index, roles.feature_names, metadata, read_as)
        for name, about in cells.feature_metadata.items():
            if max(roles.features, default=0) < len(about):
                table.feature_metadata[name] = take(about, np.array(roles.features, dtype=np.intp))
        if options.kept:
            table.kept = kept_of_cells(table, cells, options)
        return self._with_short_labels(table)

    def _index(self, roles: Roles, columns: Columns, start: int) -> Labels:
        if roles.label is None:
            return as_labels(columns.cells.index, start) if columns.cells.index else numbered(columns.n_rows, start)
        if self.plan and self.options.id_column is None and roles.id_column not in (self.plan.id_column, "", None):
            return as_labels([label or "" for label in columns.written(roles.label)], start)  # Nobody promised these.
        return as_labels(required_labels(columns, roles.label, start), start)

    def _require_as_first(self, roles: Roles, columns: Columns, table: Table) -> None:
        """Refuse numbers in a column that the first rows set aside for having none."""
        for at in (at for at, reason in roles.metadata.items() if reason == Reason.WORDS):
            if np.isnan(columns.numbers[:, at]).all():
                continue
            if columns.n_texts[at]:
                raise text_among_numbers(columns, self.options, table.index, roles.names, [at], len(roles.features))
            name = roles.names[at]
            raise InvalidTable(
                f"Column {quoted(name)} has numbers, but none at its top. List it in metadata_columns, or name the "
                "columns to analyse in features.",
                column=name,
                fixes=[{"metadata_columns": [*self.options.metadata_columns, name]}],
            )

    def _of_turned(self, columns: Columns) -> Table:
        """Options that name columns of the file have done their work in the turn. The others name its rows."""
        columns, options = self._without_spacers(columns), self.options
        turn = infer_turn(Schema(columns), options, self.plan)
        known = positions(columns.names)
        about_rows = [name for name in split_choices(options.metadata_columns, known) if not matching(name, known)]
        left = options.model_copy(update={"id_column": None, "metadata_columns": tuple(about_rows)})
        upright = Columns(turned(columns, turn), columns.na_values, columns.decimal)
        table = replace(self, options=left)._first(upright, Schema(upright), "columns")[1]

        used = {turn.label, *turn.samples}
        left_out = [name for at, name in enumerate(columns.names) if name and at not in used]
        warnings = table.read_as.warnings
        if self.plan is None and not (options.strict or options.samples):
            warnings += (*doubts.weighed(doubts.about_samples(table, upright, options), self.reader.format),)
        label = None if turn.label is None else columns.names[turn.label]
        aside = [*left_out, *table.read_as.roles.get("metadata_columns", ())]
        roles = {"samples_in": "columns", "id_column": label, "metadata_columns": aside}
        table.read_as = replace(table.read_as, annotation_columns=left_out, roles=roles, warnings=warnings)
        return table

    def _pivot(self, columns: Columns) -> Labels:
        """The columns of a long table: as the caller names them, or as the fit did if this table has them."""
        as_at_the_fit = self.plan.options.pivot if self.plan else ()
        return self.options.pivot or (
            as_at_the_fit if as_at_the_fit and -1 not in lookup(as_at_the_fit, columns.names) else ()
        )

    def _of_long(self, columns: Columns, pivot: Labels) -> Table:
        reader = self.reader
        whole, left_out = pivoted(self._without_spacers(columns), pivot, self.options)
        table = matrix_table(whole, reader.format, self.options, self.plan, {})
        id_column = table.read_as.id_column or pivot[0]
        table.read_as = replace(
            table.read_as, **reader.found, id_column=id_column, ordered=False, annotation_columns=left_out
        )
        return self._of_matrix(table)

    def _of_matrix(self, table: Table) -> Table:
        return self._with_short_labels(
            with_kept_columns(table, self.options, self.plan) if self.options.kept else table
        )

    def _without_rows(self) -> Table:
        if self.purpose != "new rows" or self.plan is None:
            raise InvalidTable("The table has a header but no rows of data. Send one row a sample under the header.")
        table = Table(np.empty((0, len(self.plan.features))), [], self.plan.features)
        table.kept = {name: [] for name in split_choices(self.options.kept, ()) if "*" not in name} or None
        return table

    def _columns(self, cells: Cells, n_before: int = 0) -> Columns:
        if line_of := self.reader.line_of:
            cells = replace(cells, line_of=lambda row, _: line_of(n_before + row))
        decimal = self.reader.found.get("decimal") or self.options.decimal
        if not decimal and cells.unparsed and self.plan and self.plan.options.decimal == ",":
            decimal = _shown_decimal(cells, self.plan)
        return Columns(cells, self.options.na_values, decimal)

    def _without_spacers(self, columns: Columns) -> Columns:
        """Empty lines among labelled rows only set them apart. Without labels they stay, or later rows would shift."""
        if "header" not in self.reader.found or (used := columns.cells.without_empty_rows()) is columns.cells:
            return columns
        return Columns(used, columns.na_values, columns.decimal)

    def _with_short_labels(self, table: Table) -> Table:
        """Labels are kept with a model. Those of new rows are not."""
        if self.purpose != "new rows":
            for labels in (table.index, table.columns, list(table.metadata)):
                require_short(labels, self.plan.features if self.plan else ())
        return table


def _shown_decimal(cells: Cells, plan: ReadPlan) -> str | None:
    """The mark in the strings of new rows. After a fit with decimal commas, 1.200 alone could be meant either way."""
    names = cells.names if plan.feature_set else None
    features = [at for at in cells.unparsed if not names or names[at] in plan.feature_set]
    if not cells.strings.issuperset(features):  # Typed numbers among the strings are written with points.
        return None
    columns = [list(filter(None, cells.unparsed[at])) for at in features]
    if not (mark := decimal_of(columns)) and (cell := next(filter(has_two_meanings, chain(*columns)), None)):
        raise two_meanings(cell)
    return mark


def _lines_by_label(cells: Cells, labels: Labels) -> Callable[[str, str], int | None] | None:
    """A way to find a cell's line after its table has been cut or reordered. `labels` are those of the file's rows."""
    if (line_of := cells.line_of) is None:
        return None
    is_transposed = cells.is_transposed

    def line(row: str, _: str) -> int | None:
        (at,) = lookup([row], labels)
        return None if at < 0 else line_of(0, at) if is_transposed else line_of(at, 0)

    return line
