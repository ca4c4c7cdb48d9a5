"""JSON tables: pandas's `split`, a list of objects, columns by name, or a bare list."""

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
from lowdim.io.numbers import grid_of_cells
from lowdim.io.options import Reading
from lowdim.io.readers import json_text
from lowdim.io.readers.json_text import NUMBERS, Unparsed
from lowdim.io.readers.triangle import square_of
from lowdim.resources import claim
from lowdim.spool import Blob
from lowdim.table import Array, Labels

SHAPES = 'Send {"data": [[1, 2], [3, 4]]}, with "columns" and "index" if it has labels, or a list of objects.'


@dataclass(frozen=True)
class Document:
    data: Any = None
    columns: Any = None
    index: Any = None
    rest: dict[str, Any] = field(default_factory=dict)
    """The keys beside the table."""

    @classmethod
    def of(cls, value: Any) -> "Document":
        if not isinstance(value, dict):
            return cls(value)
        return cls(value.pop("data", None), value.pop("columns", None), value.pop("index", None), value)


def parse(blob: Blob) -> Document:
    return Document.of(json_text.parse(blob, lambda value: value))


def read(document: Document, options: Reading, purpose: Purpose) -> CellReader:
    data, names, index = document.data, _labels(document.columns, "columns"), _labels(document.index, "index")
    has_keys = isinstance(data, dict) or (isinstance(data, list) and data and isinstance(data[0], dict))
    ordered = names is not None or not has_keys
    if isinstance(data, Unparsed) and data.nested:
        if purpose != "distances" or not _is_triangle(data.rows(next(data.chunks()))):
            return _Cells(names, index, options, purpose).sheet(data)
        data = [row for chunk in data.chunks() for row in data.rows(chunk)]
    if isinstance(data, Unparsed):
        grid = Cells(data.flat()[None], flat=True)
    else:
        rows, names, flat = _as_rows(data, names)
        if purpose == "distances" and _is_triangle(rows):
            grid = Cells(square_of([json_text.flat_numbers(row) for row in rows]))
        else:
            grid = _Cells(names, index, options, purpose).grid(rows, len(rows[0]))
        grid = replace(grid, flat=True) if flat else grid
    if not (grid.flat and purpose == "distances"):
        _require_labels(grid.numbers.shape, names, index)
    return CellReader.of("json", replace(grid, names=names, index=index, ordered=ordered) if names or index else grid)


def _is_triangle(rows: list[Any]) -> bool:
    return len(rows) > 1 and set(map(type, rows[:2])) == {list} and len(rows[0]) + 1 == len(rows[1]) <= 2


def _as_rows(data: Any, names: Labels | None) -> tuple[list[list[Any]], Labels | None, bool]:
    """Rows as lists, the columns' names, and whether it was one flat list."""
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
        claim(memory=40 * len(data) * len(names), seconds=len(data) * len(names) * 1e-7)
        return [list(map(record.get, names)) for record in data], names, False
    return (data, names, False) if list in kinds else ([data], names, True)


@dataclass(frozen=True)
class _Cells:
    """Makes grids of rows, and names the place of a fault in them."""

    names: Labels | None
    index: Labels | None
    options: Reading
    purpose: Purpose

    def sheet(self, data: Unparsed) -> CellReader:
        exact_labels = bool(self._verbatim(len(self.names or ())))

        def block(chunk: bytes, start: int = 0, width: int | None = None) -> Cells:
            numbers = None if exact_labels else json_text.accelerated(chunk)
            if numbers is not None and width in (None, numbers.shape[1]):
                return Cells(numbers)
            rows = data.rows(chunk)
            return self.grid(rows, width or len(rows[0]), start)

        def blocks() -> Iterator[Cells]:
            start = 0
            for number, chunk in enumerate(data.chunks()):
                grid = block(chunk, start, width) if number else first
                end = start + len(grid.numbers)
                if self.index is None or end <= len(self.index):
                    yield replace(grid, names=self.names, index=self.index and self.index[start:end])
                start = end
            _require_labels((start, width), self.names, self.index)

        first = block(head := next(data.chunks()))
        count, width = first.numbers.shape
        _require_labels((len(self.index or ()), width), self.names, self.index)
        return CellReader("json", (int(1.05 * count * (data.end - data.start) / len(head)) + 1, width), blocks)

    def grid(self, rows: list[list[Any]], width: int, start: int = 0) -> Cells:
        if set(map(type, rows)) != {list}:
            raise InvalidTable(f"The rows of data are of mixed kinds. {SHAPES}")
        if set(map(len, rows)) != {width} or not width:
            at = next((at for at, row in enumerate(rows) if len(row) != width), 0)
            label = _label(self.index, start + at)
            fault = f"has {len(rows[at]):,} cells, and the first has {width:,}" if width else "is empty"
            raise InvalidTable(
                f"Row {quoted(label)} {fault}. Give each row a number, or null, for every column.", label
            )
        cells = rows[0] if len(rows) == 1 else list(chain.from_iterable(rows))
        kinds = set(map(type, cells))
        if kinds & {list, dict}:
            row, column = divmod(next(at for at, value in enumerate(cells) if isinstance(value, list | dict)), width)
            place = _label(self.index, start + row), _label(self.names, column)
            raise InvalidTable(f"There is a list or an object at {cell(*place)}. Send one value a cell.", *place)
        verbatim = self._verbatim(width)
        if kinds <= NUMBERS and not verbatim:
            return Cells(np.array(cells, dtype=np.float64).reshape(-1, width))
        return _mixed(np.array(cells, dtype=object).reshape(-1, width), verbatim, self.options.decimal or ".")

    def _verbatim(self, width: int) -> list[int]:
        if self.names is None or len(self.names) != width:
            return []
        return verbatim_columns(self.names, self.options, self.purpose, width)


def _mixed(cells: Array, verbatim: list[int], decimal: str) -> Cells:
    """Numbers stay as they are, and the columns that hold anything else are read as text is."""
    kinds = [set(map(type, column)) - {type(None)} for column in cells.T]
    wordy = np.array([not kind <= NUMBERS for kind in kinds])
    wordy[verbatim] = True
    at, strings = np.flatnonzero(wordy), [column for column, kind in enumerate(kinds) if kind == {str}]
    text = [None if value is None else _as_text(value, decimal) for value in cells[:, at].flat]
    kept = np.flatnonzero(np.isin(at, [0, *verbatim, *strings])).tolist()
    read = grid_of_cells(pa.array(text, pa.string()), len(at), decimal, kept)
    numbers = np.empty(cells.shape)
    numbers[:, ~wordy], numbers[:, at] = cells[:, ~wordy], read.numbers
    words = read.words and TextCells(read.words.rows, at[read.words.columns], read.words.text)
    return Cells(numbers, words, strings=frozenset(strings))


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
    for key, labels, count, what in (("index", index, shape[0], "rows"), ("columns", names, shape[1], "columns")):
        if labels is not None and len(labels) != count:
            raise InvalidTable(f"{key} has {len(labels):,} labels for {count:,} {what}. Give one label to each.")
