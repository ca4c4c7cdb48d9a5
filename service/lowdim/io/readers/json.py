"""JSON tables: pandas's `split` and `table`, objects in a list or on lines, columns by name, or a bare list."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from lowdim.errors import InvalidTable, cell, quoted
from lowdim.io.annotated import Annotated
from lowdim.io.cells import CellReader, Cells, Purpose
from lowdim.io.layout.names import verbatim_columns
from lowdim.io.options import Reading
from lowdim.io.readers import json_lines, json_text
from lowdim.io.readers.json_cells import Irregular, cells_of, of_flat_list, with_long_integers
from lowdim.io.readers.json_columns import Columns
from lowdim.io.readers.json_document import Document
from lowdim.io.readers.json_nested import Flat, flattened
from lowdim.io.readers.json_records import Records
from lowdim.io.readers.json_text import NUMBERS, Unparsed, as_text
from lowdim.io.readers.sparse import biom
from lowdim.io.readers.sparse.json_entries import Entries
from lowdim.io.readers.triangle import square_of
from lowdim.labels import Labels, positions, present
from lowdim.resources import expect, reserve
from lowdim.spool import Blob

__all__ = ["NO_DATA", "SHAPES", "Document", "parse", "read", "recognises"]

SHAPES = 'Send {"data": [[1, 2], [3, 4]]}, with "columns" and "index" if it has labels, or a list of objects.'
_START = re.compile(rb'\s*(\{|\[\s*([\[\]{"0-9-]|null|NaN\s*[,\]]|true|false|$))')
_FINDERS = (Unparsed.at, Records.at, Columns.at)
_MIXED_ROWS = f"The rows of data are of mixed kinds. {SHAPES}"
_FROM_PANDAS = "From pandas, use to_json(orient='split')."
NO_DATA = f"The JSON object has no data. {SHAPES} {_FROM_PANDAS}"


def recognises(head: bytes, media_type: str) -> bool:
    """Tell whether a file is declared to be JSON, or begins as JSON does and is not declared to be CSV or TSV."""
    declared = media_type.endswith(("json", *json_lines.MEDIA_TYPES))
    return declared or (bool(_START.match(head)) and not media_type.endswith(("csv", "values")))


def parse(blob: Blob) -> Document:
    """Parse a JSON body. A long list of numbers stays `Unparsed` until it is read."""
    if not json_lines.recognises(blob):
        return Document.of(json_text.parse(blob, lambda value: value, _FINDERS))
    if blob.size > json_text.SMALL and blob.data[:1] in b"{[":
        return Document(Records(blob, 0, blob.size, is_lines=True), lines=range(1, blob.size))
    return _of_lines(blob)


def _of_lines(blob: Blob) -> Document:
    rows, lines = json_lines.parse(blob)
    return Document(rows, lines=lines)


def read(document: Document, options: Reading, purpose: Purpose) -> CellReader:
    """Open the table of a JSON document."""
    if isinstance(document.data, biom.Biom):
        return biom.read(document.data)
    data = [document.rest] if document.data is None and document.rest else document.data  # A file of one line.
    names, index = _labels(document.columns, "columns"), _labels(document.index, "index")
    if isinstance(data, Entries):
        _require_labels((matrix := data.matrix()).shape, names, index)
        return CellReader.of_annotated("json", Annotated.of(matrix, index, names))
    parser = _RowParser(document, names, index, options, purpose)
    if isinstance(data, Records | Columns):
        with suppress(Irregular):
            return _reader(parser.regular(data), index, document)
        is_lines = isinstance(data, Records) and data.is_lines
        return read(_of_lines(data.blob) if is_lines else replace(document, data=data.whole()), options, purpose)
    if isinstance(data, Unparsed) and data.nested:
        if names and data.has_list_cells:
            data = data.whole()
        elif purpose == "distances" and _is_triangle(data.rows(next(data.chunks()))):
            data = [row for chunk in data.chunks() for row in data.rows(chunk)]
        else:
            return parser.reader(data)
    cells = _cells(data, parser)
    return _reader(cells, index, document, is_condensed=cells.flat and purpose == "distances")


def _reader(cells: Cells, index: Labels | None, document: Document, *, is_condensed: bool = False) -> CellReader:
    if not is_condensed:
        _require_labels(cells.numbers.shape, cells.names, index)
    reader = CellReader.of("json", replace(cells, index=index) if index else cells)
    return replace(reader, line_of=document.lines.__getitem__) if document.lines else reader


def _cells(data: Any, parser: "_RowParser") -> Cells:
    """Give the cells of data that is read at once."""
    if isinstance(data, Unparsed):
        return Cells(data.flat()[None], names=parser.names, flat=True)
    has_keys = isinstance(data, dict) or (isinstance(data, list) and data and isinstance(data[0], dict))
    zero_absent = parser.options.absent_is_zero
    rows, names, flat = _as_rows(data, parser.names, zero_absent)
    if parser.purpose == "distances" and not has_keys and _is_triangle(rows):
        return Cells(square_of([json_text.flat_numbers(row) for row in rows]), names=names)
    cells = (replace(parser, names=names) if has_keys else parser).parse(rows, len(rows[0]))
    if parser.options.kept:
        cells = _with_sent(cells, _as_rows(data, names, False)[0] if zero_absent else rows, names, parser.options)
    return replace(cells, flat=flat, ordered=parser.names is not None or not has_keys) if flat or has_keys else cells


def _with_sent(cells: Cells, rows: list[list[Any]], names: Labels | None, options: Reading) -> Cells:
    """Give the cells with the values of the columns that `keep_columns` names."""
    if not (options.kept and names and len(names) == len(rows[0])):
        return cells
    expect(objects=len(rows) * len(chosen := present(options.kept, names)))
    return replace(cells, sent={names[at]: np.fromiter((row[at] for row in rows), object, len(rows)) for at in chosen})


def _is_triangle(rows: list[Any]) -> bool:
    return len(rows) > 1 and set(map(type, rows[:2])) == {list} and len(rows[0]) + 1 == len(rows[1]) <= 2


def _as_rows(data: Any, names: Labels | None, zero_absent: bool) -> tuple[list[list[Any]], Labels | None, bool]:
    """Give the rows as lists, the names of the columns, and whether the data was one flat list."""
    if isinstance(data, dict) and set(map(type, data.values())) == {list}:
        if len(set(map(len, data.values()))) > 1:
            raise InvalidTable("The columns of data differ in length. Give each a value, or null, for every row.")
        if absent := [name for name in names or () if name not in data]:
            raise InvalidTable(f"columns names {quoted(absent[0])}, which data does not have.", column=absent[0])
        names = names or list(data)
        data = list(map(list, zip(*map(data.get, names), strict=True)))
    if isinstance(data, dict) and set(map(type, data.values())) == {dict}:
        raise InvalidTable(f"Objects within an object may be either rows or columns. {SHAPES} {_FROM_PANDAS}")
    data = [data] if isinstance(data, dict) and data else data
    if not isinstance(data, list) or not data:
        raise InvalidTable(f"The body has no rows. {SHAPES}")
    kinds = set(map(type, data))
    if kinds == {dict}:
        names = names or list(dict.fromkeys(chain.from_iterable(data)))
        reserve(40 * len(data) * len(names))
        expect(objects=len(data) * len(names))
        data = _with_zeros(data) if zero_absent else data
        return [list(map(record.get, names)) for record in data], names, False
    if list in kinds and len(kinds) > 1:
        raise InvalidTable(_MIXED_ROWS)
    return (data, names, False) if list in kinds else ([data], names, True)


def _with_zeros(records: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Give each record a 0 for the keys that it omits, and under which the others have only numbers."""
    others = {key for record in records for key, value in record.items() if type(value) not in NUMBERS}
    zeros = {key: 0 for key in chain.from_iterable(records) if key not in others}
    return [zeros | record for record in records]


@dataclass(frozen=True)
class _RowParser:
    """Turns JSON rows into cells, and names the place of any fault in them."""

    document: Document
    names: Labels | None
    index: Labels | None
    options: Reading
    purpose: Purpose

    def reader(self, data: Unparsed) -> CellReader:
        """Open a long list of rows, to be parsed a chunk at a time."""
        exact_labels = bool(self.names and (self.options.kept or self._verbatim(self.names)))

        def block(chunk: bytes, start: int = 0, n_columns: int | None = None) -> Cells:
            numbers = None if exact_labels else json_text.accelerated(chunk)
            if numbers is not None and n_columns in (None, numbers.shape[1]):
                return Cells(numbers)
            rows = data.rows(chunk)
            cells = self.parse(rows, n_columns or len(rows[0]), start, whole=False)
            return _with_sent(cells, rows, self.names, self.options)

        def blocks() -> Iterator[Cells]:
            start = 0
            for number, chunk in enumerate(data.chunks()):
                cells = block(chunk, start, n_columns) if number > 0 else first
                end = start + len(cells.numbers)
                if self.index is None or end <= len(self.index):
                    yield replace(cells, names=self.names, index=self.index and self.index[start:end])
                start = end
            _require_labels((start, n_columns), self.names, self.index)

        first = block(head := next(data.chunks()))
        n_rows, n_columns = first.numbers.shape
        _require_labels((len(self.index or ()), n_columns), self.names, self.index)
        return CellReader("json", (int(1.05 * n_rows * data.size / len(head)) + 1, n_columns), blocks)

    def parse(self, rows: list[list[Any]], n_columns: int, start: int = 0, *, whole: bool = True) -> Cells:
        """Give the cells of rows that must each have `n_columns` values. `start` counts the earlier rows.

        Only a `whole` table with names may have lists and objects in its cells.
        """
        self._require_even(rows, n_columns, start)
        values = rows[0] if len(rows) == 1 else list(chain.from_iterable(rows))
        names = self.names if self.names and len(self.names) == n_columns else None
        with suppress(Irregular):  # A cell holds a list or an object.
            if names:
                return self._named(Flat(partial(of_flat_list, values, n_columns), names))
            cells = cells_of(of_flat_list(values, n_columns, ()), (), self._decimal)
            return cells if self.names is None else replace(cells, names=self.names)
        if not (names and whole):
            raise self._nested(values, n_columns, start)
        return self._named(flattened(rows, names, self.options, self.purpose))

    def regular(self, data: Records | Columns) -> Cells:
        """Give the cells of a table that is still text, or raise `Irregular`."""
        if self.names is not None or self.purpose == "metadata":
            raise Irregular
        row = data.first_row
        cells = list(row.values()) if isinstance(row, dict) else row
        n_nested = sum(isinstance(cell, list | dict) for cell in cells)
        if isinstance(row, list):
            if n_nested:
                raise Irregular
            return cells_of(data.split(()), (), self._decimal)
        keys = list(row)
        flat = flattened([cells], keys, self.options, self.purpose)
        kept = [keys[at] for at in present(self.options.kept, keys)]
        # Otherwise a key is there twice, or a list or an object is not to be spread into columns.
        if not (len(flat.names) == data.n_columns and len(flat.vectors) == n_nested and {*kept} <= {*flat.names}):
            raise Irregular
        return replace(self._named(flat.continued_by(data.split), kept), ordered=False)

    @property
    def _decimal(self) -> str:
        return self.options.decimal or "."

    def _named(self, flat: Flat, kept: Labels = ()) -> Cells:
        """Give the cells under the names of `flat`. The `kept` columns also come as they were sent."""
        names, verbatim, document = flat.names, self._verbatim(flat.names), self.document
        places = positions(names) if kept else {}
        sent = {name: places[name] for name in kept}
        values, long = with_long_integers(flat.split, {*verbatim, *sent.values()})
        return replace(
            cells_of(values, {*verbatim, *long}, self._decimal),
            names=names,
            vectors=flat.vectors,
            opaque=flat.opaque,
            index_column=names.index(document.label_key) if not self.index and document.label_key in names else None,
            categories=frozenset(at for at in verbatim if names[at] in document.categories),
            sent={name: np.fromiter(values.objects[at], object) for name, at in sent.items()} or None,
        )

    def _verbatim(self, names: Labels) -> list[int]:
        declared = {self.document.label_key, *self.document.categories}
        places = (at for at, name in enumerate(names) if name in declared)
        return sorted({*verbatim_columns(names, self.options, self.purpose, len(names)), *places})

    def _require_even(self, rows: list[list[Any]], n_columns: int, start: int) -> None:
        if set(map(type, rows)) != {list}:
            raise InvalidTable(_MIXED_ROWS)
        if set(map(len, rows)) != {n_columns} or not n_columns:
            at = next((at for at, row in enumerate(rows) if len(row) != n_columns), 0)
            label, line = _label(self.index, start + at), self._line(at)
            place = f"Line {line:,}" if line else f"Row {quoted(label)}"
            fault = f"has {len(rows[at]):,} cells, and the first has {n_columns:,}" if n_columns else "is empty"
            raise InvalidTable(f"{place} {fault}. Give each row a number, or null, for every column.", label, line=line)

    def _nested(self, values: list[Any], n_columns: int, start: int) -> InvalidTable:
        row, column = divmod(next(at for at, value in enumerate(values) if isinstance(value, list | dict)), n_columns)
        place = _label(self.index, start + row), _label(self.names, column)
        detail = f"There is a list or an object at {cell(*place)}. Send one value a cell."
        return InvalidTable(detail, *place, line=self._line(row))

    def _line(self, row: int) -> int | None:
        return self.document.lines[row] if self.document.lines else None


def _label(labels: Labels | None, at: int) -> str:
    return labels[at] if labels and at < len(labels) else str(at)


def _labels(labels: Any, key: str) -> Labels | None:
    if labels is None or (isinstance(labels, list) and set(map(type, labels)) == {str}):
        return labels
    if not isinstance(labels, list):
        raise InvalidTable(f"{key} must be a list of labels. {SHAPES}")
    return list(map(as_text, labels))


def _require_labels(shape: tuple[int, ...], names: Labels | None, index: Labels | None) -> None:
    for key, labels, n_rows, what in (("index", index, shape[0], "rows"), ("columns", names, shape[1], "columns")):
        if labels is not None and len(labels) != n_rows:
            raise InvalidTable(f"{key} has {len(labels):,} labels for {n_rows:,} {what}. Give one label to each.")
