"""The rows of a text table, a block at a time. Their cost goes with the cells, whether the table is tall or wide."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lowdim.errors import InvalidTable, MalformedBody, quoted
from lowdim.io.cells import CellReader, Cells
from lowdim.io.numbers import FORMULA, Notation, parse_plain
from lowdim.io.readers.dialect import BadQuote, as_utf8, lines_of, split_rows, without_open_quotes
from lowdim.io.readers.header import Row, is_comment, trimmed
from lowdim.matrix import Array
from lowdim.numerics.parallel import map_ahead
from lowdim.resources import check_deadline, expect
from lowdim.spool import Blob

BLOCK = 2**21
_NEWLINE, _QUOTE = ord("\n"), ord('"')


def line_at(blob: Blob, position: int) -> int:
    """Give the line, from 1, that holds the byte at this position."""
    expect(cells=position)
    return 1 + sum(blob.data[at : min(at + BLOCK, position)].count(b"\n") for at in range(0, position, BLOCK))


def unreadable(error: BadQuote, lines: list[str], first_line: int = 1) -> MalformedBody:
    """Give the refusal of a row that cannot be split. `first_line` is the number of the first of `lines`."""
    line = first_line + error.start
    return MalformedBody(
        f"Line {line:,} cannot be read: {error}. It is {quoted(lines[error.start].strip())}. "
        'Inside quotes, write a quote as "".',
        line=line,
    )


@dataclass(frozen=True)
class Body:
    """The rows of delimited text between two bytes. A format with other rules overrides `parse` and `rows`."""

    blob: Blob
    start: int
    end: int
    n_columns: int
    names: list[str] | None = None
    delimiter: str = ","
    decimal: str | None = "."
    """None if nothing has told."""
    verbatim: list[int] = field(default_factory=list)
    keeps_empty: bool = False
    """Whether a line of nothing but delimiters is a row."""
    declared: dict[str, Any] = field(default_factory=dict)
    """What the file says of its table, as fields of `Cells`."""
    labels: Collection[int] = ()
    """The columns that are known to be no features."""
    na_values: Sequence[str] = ()

    def reader(self, format: str, **found: Any) -> CellReader:
        """Give the reader of these rows."""
        return CellReader(format, (self._estimate_rows(), self.n_columns), self._blocks, found, line_of=self._line_of)

    def utf8(self, start: int, end: int) -> bytes:
        """The lines between two bytes, as UTF-8."""
        return as_utf8(self.blob.data[start:end])

    def parse(self, block: bytes, start: int) -> Cells:
        """Parse the plain numbers in a block of UTF-8, which begins at the byte `start` of the file."""
        decimal = self.decimal or "."
        if (strings := _regular_cells(block, self.delimiter, self.n_columns)) is not None:
            cells = parse_plain(strings, self.n_columns, decimal, self.verbatim, has_quotes=b'"' in block)
        else:
            expect(objects=2 * block.count(self.delimiter.encode()) + 10 * block.count(b"\n"))
            strings = pa.array(list(chain.from_iterable(row for _, row in self.rows(block, start))), pa.string())
            cells = parse_plain(strings, self.n_columns, decimal, self.verbatim)
        if cells.text_cells is not None and b"'" in block:
            text = pc.replace_substring_regex(cells.text_cells.text, f"^'({FORMULA})", r"\1")
            cells = replace(cells, text_cells=replace(cells.text_cells, text=text))
        return cells if self.keeps_empty else cells.without_empty_rows()

    def rows(self, block: bytes, start: int) -> Iterator[tuple[int, Row]]:
        """Give each row that `parse` gives, as text, after the place of its first line in the block."""
        lines = without_open_quotes(lines_of(block))
        try:
            for line, row in split_rows(lines, self.delimiter):
                if not any(row) and not (
                    self.keeps_empty and len(row) >= self._least_width and lines[line].strip(" \r\n")
                ):
                    continue
                if lines[line].lstrip(" ").startswith("#") and is_comment(row, self.n_columns):
                    continue
                if len(row) < self._least_width or len(trimmed(row)) > self.n_columns:
                    cure = (
                        "Give every row a cell for each column, quote cells that hold the delimiter, and begin a "
                        "line of notes with #."
                    )
                    raise self.ragged(line_at(self.blob, start) + line, lines[line], len(row), cure)
                yield line, row if len(row) == self.n_columns else [*row, *[""] * self.n_columns][: self.n_columns]
        except BadQuote as error:
            raise unreadable(error, lines, line_at(self.blob, start)) from None

    def ragged(self, line: int, text: str, n_cells: int, cure: str) -> InvalidTable:
        """Give the refusal of a line with too few cells, or too many."""
        return InvalidTable(
            f"Line {line:,} has {n_cells:,} cells, where a row has {self.n_columns:,}: {quoted(text.strip())}. {cure}",
            line=line,
        )

    @property
    def _least_width(self) -> int:
        return len(trimmed(self.names)) if self.names else self.n_columns

    def _estimate_rows(self) -> int:
        """Estimate the number of rows from the first lines, erring on the high side."""
        sample = self.blob.data[self.start : min(self.end, self.start + BLOCK // 4)]
        rest = self.end - self.start
        return min(int(1.05 * (sample.count(b"\n") + 1) * rest / max(1, len(sample))), rest // self.n_columns) + 1

    def _blocks(self) -> Iterator[Cells]:
        """Parse the rows a block at a time, on as many threads as the work has."""
        notation = Notation(self.decimal, self.labels, self.na_values)
        for number, cells in enumerate(map_ahead(self._parse_span, self._spans()), 1):
            check_deadline()
            yield notation.formatted(cells, self.verbatim)
            if number % 8 == 0:
                self.blob.release()

    def _line_of(self, row: int) -> int:
        """Find a row's line by reading up to it again, so that a table with no fault pays nothing."""
        for (start, end), cells in zip(self._spans(), self._blocks(), strict=True):
            if row < len(cells.numbers):
                expect(objects=len(cells.numbers) * (10 + 2 * self.n_columns))
                line, _ = next(islice(self.rows(self.utf8(start, end), start), row, None))
                return line_at(self.blob, start) + line
            row -= len(cells.numbers)
        raise IndexError("The table has no such row.")

    def _parse_span(self, span: tuple[int, int]) -> Cells:
        start, end = span
        return replace(self.parse(self.utf8(start, end), start), names=self.names, **self.declared)

    def _spans(self) -> Iterator[tuple[int, int]]:
        """Give the byte ranges of the blocks. Each ends with a row, and so never inside quotes."""
        data, start, size = self.blob.data, self.start, self.end
        while True:
            end = data.find(b"\n", start + BLOCK, size) + 1 or size
            if end < size and data.find(b'"', start, end) >= 0:
                quotes = np.count_nonzero(np.frombuffer(data, np.uint8, end - start, start) == _QUOTE)
                later = end
                while quotes % 2 and later < min(size, end + 2**17):
                    line_end = data.find(b"\n", later, size) + 1 or size
                    quotes, later = quotes + data[later:line_end].count(b'"'), line_end
                end = end if quotes % 2 else later
            yield start, end
            if (start := end) >= size:
                return


def _regular_cells(block: bytes, delimiter: str, n_columns: int) -> pa.Array | None:
    """Split a block into cells with no Python object for each. Give None unless all lines are plain, full rows."""
    block = block if block.endswith(b"\n") else block + b"\n"
    if (b"#" in block and re.search(rb"(?m)^ *#", block)) or (n_columns == 1 and re.search(rb"(?m)^[ \r]*\n", block)):
        return None
    data = np.frombuffer(block, np.uint8)
    ends = np.flatnonzero((data == ord(delimiter)) | (data == _NEWLINE))
    if b'"' in block:
        quotes = np.flatnonzero(data == _QUOTE)
        if not _quotes_wrap_cells(data, quotes, ord(delimiter)):
            return None
        ends = ends[np.searchsorted(quotes, ends) % 2 == 0]
    line_ends = data.take(ends) == _NEWLINE
    if len(ends) != n_columns * np.count_nonzero(line_ends) or not line_ends[n_columns - 1 :: n_columns].all():
        return None
    offsets = np.concatenate([[0], ends + 1], dtype=np.int32, casting="same_kind")
    strings = pa.Array.from_buffers(pa.string(), len(ends), [None, pa.py_buffer(offsets), pa.py_buffer(data)])
    strings = pc.ascii_trim(strings, f"{delimiter} \r\n")
    irregular_spaces = delimiter == " " and (b"\t" in block or pc.min(pc.binary_length(strings)).as_py() == 0)
    return None if irregular_spaces else strings


def _quotes_wrap_cells(data: Array, quotes: Array, delimiter: int) -> bool:
    """Tell whether quotes stand only at the edges of cells.

    If so, a delimiter is inside a cell exactly when an odd number of quotes precede it.
    """
    if len(quotes) % 2:
        return False
    before, after = data[quotes[::2] - 1], data[quotes[1::2] + 1]
    edges = [delimiter, _NEWLINE, _QUOTE]
    return bool(np.isin(before, edges).all() and np.isin(after, [*edges, ord("\r")]).all())
