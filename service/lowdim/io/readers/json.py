"""JSON tables: pandas's `split`, a list of objects, columns by name, or a bare list."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np
import orjson
import pyarrow as pa

from lowdim.errors import InvalidTable, cell, quoted
from lowdim.io.cells import CellReader, Cells, Purpose, TextCells
from lowdim.io.layout.names import verbatim_columns
from lowdim.io.numbers import parse_cells
from lowdim.io.options import Reading
from lowdim.io.readers import json_text
from lowdim.io.readers.json_text import NUMBERS, Unparsed
from lowdim.io.readers.triangle import square_of
from lowdim.resources import expect, reserve
from lowdim.spool import Blob
from lowdim.table import Array, Labels

SHAPES = 'Send {"data": [[1, 2], [3, 4]]}, with "columns" and "index" if it has labels, or a list of objects.'
_START = re.compile(rb'\s*(\{|\[\s*([\[\]{"0-9-]|null|true|false|$))')
NO_DATA = f"The JSON object has no data. {SHAPES} From pandas, use to_json(orient='split')."


@dataclass(frozen=True)
class Document:
    """A parsed JSON body: the keys of its table, and the rest."""

    data: Any = None
    columns: Any = None
    index: Any = None
    rest: dict[str, Any] = field(default_factory=dict)
    """The keys beside the table."""

    @classmethod
    def of(cls, value: Any) -> "Document":
        """Make the document of a JSON value. An object is taken apart in place, and anything else is the data."""
        if not isinstance(value, dict):
            return cls(value)
        return cls(value.pop("data", None), value.pop("columns", None), value.pop("index", None), value)


def recognises(head: bytes, media_type: str) -> bool:
    """Tell whether a file is declared to be JSON, or begins as JSON does and is not declared to be CSV or TSV."""
    return media_type.endswith("json") or (bool(_START.match(head)) and not media_type.endswith(("csv", "values")))


def parse(blob: Blob) -> Document:
    """Parse a JSON body. A long list of numbers stays `Unparsed` until it is read."""
    return Document.of(json_text.parse(blob, lambda value: value))


def read(document: Document, options: Reading, purpose: Purpose) -> CellReader:
    """Open the table of a JSON document."""
    data, names, index = document.data, _labels(document.columns, "columns"), _labels(document.index, "index")
    has_keys = isinstance(data, dict) or (isinstance(data, list) and data and isinstance(data[0], dict))
    ordered = names is not None or not has_keys
    if isinstance(data, Unparsed) and data.nested:
        if purpose != "distances" or not _is_triangle(data.rows(next(data.chunks()))):
            return _RowParser(names, index, options, purpose).reader(data)
        data = [row for chunk in data.chunks() for row in data.rows(chunk)]
    if isinstance(data, Unparsed):
        cells = Cells(data.flat()[None], flat=True)
    else:
        rows, names, flat = _as_rows(data, names)
        if purpose == "distances" and _is_triangle(rows):
            cells = Cells(square_of([json_text.flat_numbers(row) for row in rows]))
        else:
            cells = _RowParser(names, index, options, purpose).parse(rows, len(rows[0]))
        cells = replace(cells, flat=True) if flat else cells
    if not (cells.flat and purpose == "distances"):
        _require_labels(cells.numbers.shape, names, index)
    return CellReader.of("json", replace(cells, names=names, index=index, ordered=ordered) if names or index else cells)


def _is_triangle(rows: list[Any]) -> bool:
    return len(rows) > 1 and set(map(type, rows[:2])) == {list} and len(rows[0]) + 1 == len(rows[1]) <= 2


def _as_rows(data: Any, names: Labels | None) -> tuple[list[list[Any]], Labels | None, bool]:
    """Give the rows as lists, the names of the columns, and whether the data was one flat list."""
    if isinstance(data, dict) and set(map(type, data.values())) == {list}:
        if len(set(map(len, data.values()))) > 1:
            raise InvalidTable("The columns of data differ in length. Give each a value, or null, for every row.")
        if absent := [name for name in names or () if name not in data]:
            raise InvalidTable(f"columns names {quoted(absent[0])}, which data does not have.", column=absent[0])
        names = names or list(data)
        data = list(map(list, zip(*map(data.get, names), strict=True)))
    data = [data] if isinstance(data, dict) and data else data
    if not isinstance(data, list) or not data:
        raise InvalidTable(f"The body has no rows. {SHAPES}")
    kinds = set(map(type, data))
    if kinds == {dict}:
        names = names or list(dict.fromkeys(chain.from_iterable(data)))
        reserve(40 * len(data) * len(names))
        expect(objects=len(data) * len(names))
        return [list(map(record.get, names)) for record in data], names, False
    return (data, names, False) if list in kinds else ([data], names, True)


@dataclass(frozen=True)
class _RowParser:
    """Turns JSON rows into cells, and names the place of any fault in them."""

    names: Labels | None
    index: Labels | None
    options: Reading
    purpose: Purpose

    def reader(self, data: Unparsed) -> CellReader:
        """Open a long list of rows, to be parsed a chunk at a time."""
        exact_labels = bool(self._verbatim(len(self.names or ())))

        def block(chunk: bytes, start: int = 0, n_columns: int | None = None) -> Cells:
            numbers = None if exact_labels else json_text.accelerated(chunk)
            if numbers is not None and n_columns in (None, numbers.shape[1]):
                return Cells(numbers)
            rows = data.rows(chunk)
            return self.parse(rows, n_columns or len(rows[0]), start)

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
        return CellReader("json", (int(1.05 * n_rows * (data.end - data.start) / len(head)) + 1, n_columns), blocks)

    def parse(self, rows: list[list[Any]], n_columns: int, start: int = 0) -> Cells:
        """Give the cells of rows that must each have `n_columns` values. `start` counts the earlier rows."""
        if set(map(type, rows)) != {list}:
            raise InvalidTable(f"The rows of data are of mixed kinds. {SHAPES}")
        if set(map(len, rows)) != {n_columns} or not n_columns:
            at = next((at for at, row in enumerate(rows) if len(row) != n_columns), 0)
            label = _label(self.index, start + at)
            fault = f"has {len(rows[at]):,} cells, and the first has {n_columns:,}" if n_columns else "is empty"
            raise InvalidTable(
                f"Row {quoted(label)} {fault}. Give each row a number, or null, for every column.", label
            )
        values = rows[0] if len(rows) == 1 else list(chain.from_iterable(rows))
        kinds = set(map(type, values))
        if kinds & {list, dict}:
            row, column = divmod(
                next(at for at, value in enumerate(values) if isinstance(value, list | dict)), n_columns
            )
            place = _label(self.index, start + row), _label(self.names, column)
            raise InvalidTable(f"There is a list or an object at {cell(*place)}. Send one value a cell.", *place)
        verbatim = self._verbatim(n_columns)
        if kinds <= NUMBERS and not verbatim:
            return Cells(np.array(values, dtype=np.float64).reshape(-1, n_columns))
        return _mixed(np.array(values, dtype=object).reshape(-1, n_columns), verbatim, self.options.decimal or ".")

    def _verbatim(self, n_columns: int) -> list[int]:
        if self.names is None or len(self.names) != n_columns:
            return []
        return verbatim_columns(self.names, self.options, self.purpose, n_columns)


def _mixed(values: Array, verbatim: list[int], decimal: str) -> Cells:
    """Give the cells of an n_rows × n_columns array of objects. Columns with more than numbers are parsed as text."""
    kinds = [set(map(type, column)) - {type(None)} for column in values.T]
    has_text = np.array([not kind <= NUMBERS for kind in kinds])
    has_text[verbatim] = True
    at, strings = np.flatnonzero(has_text), [column for column, kind in enumerate(kinds) if kind == {str}]
    text = [None if value is None else _as_text(value, decimal) for value in values[:, at].flat]
    kept = np.flatnonzero(np.isin(at, [0, *verbatim, *strings])).tolist()
    read = parse_cells(pa.array(text, pa.string()), len(at), decimal, kept)
    numbers = np.empty(values.shape)
    numbers[:, ~has_text], numbers[:, at] = values[:, ~has_text], read.numbers
    text_cells = read.text_cells and TextCells(read.text_cells.rows, at[read.text_cells.columns], read.text_cells.text)
    return Cells(numbers, text_cells, strings=frozenset(strings))


def _as_text(value: Any, decimal: str = ".") -> str:
    return value if isinstance(value, str) else orjson.dumps(value).decode().replace(".", decimal)


def _label(labels: Labels | None, at: int) -> str:
    return labels[at] if labels and at < len(labels) else str(at)


def _labels(labels: Any, key: str) -> Labels | None:
    if labels is None or (isinstance(labels, list) and set(map(type, labels)) == {str}):
        return labels
    if not isinstance(labels, list):
        raise InvalidTable(f"{key} must be a list of labels. {SHAPES}")
    try:
        return list(map(_as_text, labels))
    except orjson.JSONEncodeError:
        raise InvalidTable(f"{key} is nested too deeply to be labels. {SHAPES}") from None


def _require_labels(shape: tuple[int, ...], names: Labels | None, index: Labels | None) -> None:
    for key, labels, n_rows, what in (("index", index, shape[0], "rows"), ("columns", names, shape[1], "columns")):
        if labels is not None and len(labels) != n_rows:
            raise InvalidTable(f"{key} has {len(labels):,} labels for {n_rows:,} {what}. Give one label to each.")
