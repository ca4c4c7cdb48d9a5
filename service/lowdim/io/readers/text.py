"""CSV, TSV and space-separated text. Its cost goes with the cells, whether the table is tall or wide."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lowdim.errors import InvalidTable, MalformedBody
from lowdim.io.cells import CellReader, Cells, Purpose
from lowdim.io.layout.head import Row, is_comment, is_number, trimmed
from lowdim.io.layout.header import find_header
from lowdim.io.numbers import FORMULA, parse_cells, parse_rows
from lowdim.io.options import Reading
from lowdim.io.readers import triangle
from lowdim.io.readers.dialect import DELIMITERS, decoded, find_decimal, find_delimiter, split_rows
from lowdim.numerics.parallel import map_ahead
from lowdim.resources import check_deadline, expect, reserve
from lowdim.spool import Blob, spooled
from lowdim.table import Array

BLOCK = 2**21
HEAD_ROWS, HEAD_BYTES = 40, 2**18
_NEWLINE, _QUOTE = ord("\n"), ord('"')
_CONTROL = re.compile(rb"[\0-\x08\x0e-\x19]")
# Windows calls a CSV file vnd.ms-excel, and curl calls anything a form.
_MEDIA_TYPE = re.compile(
    r"|text/(?!html|xml).*|application/(.*(csv|gzip)|octet-stream|vnd.ms-excel|x-www-form-urlencoded)"
)


def recognises(head: bytes, media_type: str) -> bool:
    """Tell whether a file has no control bytes at its start, and is declared as nothing that rules out text."""
    return not _CONTROL.search(head) and bool(_MEDIA_TYPE.fullmatch(media_type))


def read(blob: Blob, options: Reading, purpose: Purpose) -> CellReader:
    """Open a text table. Its delimiter, decimal mark and header are found from its first lines."""
    expect(cells=5 * blob.size)  # Splitting and parsing pass over the bytes about five times.
    if blob.data.find(b"\n", 0, BLOCK) < 0 <= blob.data.find(b"\r", 0, BLOCK):  # Excel for Mac.
        blob = spooled(chunk.replace(b"\r", b"\n") for chunk in blob.chunks())
    ends, lines = _head(blob)
    delimiter = DELIMITERS.get(options.delimiter or "", options.delimiter) or find_delimiter(lines)
    starts, rows = _head_rows(lines, delimiter)
    found = {"delimiter": delimiter, "decimal": options.decimal or _decimal(blob, rows, delimiter)}
    if purpose == "distances" and triangle.begins(rows):
        return triangle.read(_all_lines(blob), delimiter, found["decimal"])
    _require_line_ends(lines, rows)
    hashed = {at for at, start in enumerate(starts) if lines[start].lstrip(" ").startswith("#")}
    in_quotes = {at for at, start in enumerate(starts) if lines[start].count('"') >= 2 * len(rows[at])}
    header = find_header(rows, hashed, in_quotes, options, purpose)
    keeps_empty, start = purpose == "new rows", header.start
    while keeps_empty and header.names is None and start and rows[start - 1] == [""] * header.n_columns:
        start -= 1
    line = starts[start] if start < len(starts) else len(lines)
    body = _Body(
        blob, ends[line], delimiter, found["decimal"], header.names, header.n_columns, header.verbatim, keeps_empty
    )
    return CellReader(
        {"\t": "tsv", " ": "text"}.get(delimiter, "csv"),
        (body.estimate_rows(), header.n_columns),
        body.blocks,
        found | {"header": header.names is not None},
    )


def _head(blob: Blob) -> tuple[list[int], list[str]]:
    """Give the byte offsets that bound the first lines, and the text of those lines."""
    ends, n_content = [0], 0
    while ends[-1] < blob.size and n_content < HEAD_ROWS and (n_content < 6 or ends[-1] < HEAD_BYTES):
        if blob.data[ends[-1] : ends[-1] + 1] not in b"#\r\n":
            n_content += 1
        ends.append(blob.data.find(b"\n", ends[-1]) + 1 or blob.size)
        reserve(40 * ends[-1])
        if len(ends) > 100_000:
            raise InvalidTable("The first 100,000 lines are comments or empty. Send the table without them.")
    return ends, _lines(_as_utf8(blob.data[: ends[-1]]))


def _as_utf8(data: bytes) -> bytes:
    return data if data.isascii() else decoded(data).encode()


def _lines(data: bytes) -> list[str]:
    return io.StringIO(data.decode(), newline="\n").readlines()


def _all_lines(blob: Blob) -> Iterator[str]:
    with blob.open() as file:
        while lines := file.readlines(BLOCK):
            yield from _lines(_as_utf8(b"".join(lines)))


def _without_open_quotes(lines: list[str]) -> list[str]:
    """Give the lines without the unpaired quotes of comments, which must not open a quoted cell."""
    return [line.replace('"', "") if line.startswith("#") and line.count('"') % 2 else line for line in lines]


def _head_rows(lines: list[str], delimiter: str) -> tuple[list[int], list[Row]]:
    pairs: list[tuple[int, Row]] = []
    try:
        pairs.extend(split_rows(_without_open_quotes(lines), delimiter))
    except csv.Error as error:
        if len(pairs) < 2:  # Later, the head may just have ended inside a quoted cell.
            raise _unreadable(error, pairs[-1][0] + 2 if pairs else 1) from None
    return [start for start, _ in pairs], [row for _, row in pairs]


def _decimal(blob: Blob, rows: list[Row], delimiter: str) -> str:
    if mark := find_decimal(rows, delimiter):
        return mark
    later = re.compile(rb"[;\n] ?-?[0-9]+,[0-9]+ ?[;\r\n]")
    return "," if delimiter == ";" and later.search(blob.data, 0, 8 * BLOCK) else "."


def _require_line_ends(lines: list[str], rows: list[Row]) -> None:
    if len(lines) == 1 and not lines[0].endswith("\n") and rows and not all(map(is_number, rows[0][1:])):
        raise InvalidTable(
            "The body is one line of text. `curl -d @file` strips a file's line ends: use `--data-binary @file`. "
            "A table needs rows of numbers under its header."
        )


def _unreadable(error: csv.Error, line: int) -> MalformedBody:
    reason = str(error).partition(" - ")[0]
    return MalformedBody(f'The text cannot be read near line {line:,}: {reason}. Inside quotes, write a quote as "".')


@dataclass(frozen=True)
class _Body:
    """The rows of a text table, from the byte `start` on."""

    blob: Blob
    start: int
    delimiter: str
    decimal: str
    names: list[str] | None
    n_columns: int
    verbatim: list[int]
    keeps_empty: bool
    """Whether a line of nothing but delimiters is a row."""

    def estimate_rows(self) -> int:
        """Estimate the number of rows from the first lines, erring on the high side."""
        sample = self.blob.data[self.start : self.start + BLOCK // 4]
        rest = self.blob.size - self.start
        return min(int(1.05 * (sample.count(b"\n") + 1) * rest / max(1, len(sample))), rest // self.n_columns) + 1

    def blocks(self) -> Iterator[Cells]:
        """Parse the rows a block at a time, on as many threads as the work has."""
        for number, cells in enumerate(map_ahead(self._parse_block, self._spans()), 1):
            check_deadline()
            yield cells
            if number % 8 == 0:
                self.blob.release()

    def _spans(self) -> Iterator[tuple[int, int]]:
        """Give the byte ranges of the blocks. Each ends with a row, and so never inside quotes."""
        data, start, size = self.blob.data, self.start, self.blob.size
        while True:
            end = data.find(b"\n", start + BLOCK) + 1 or size
            if end < size and data.find(b'"', start, end) >= 0:
                quotes = np.count_nonzero(np.frombuffer(data, np.uint8, end - start, start) == _QUOTE)
                later = end
                while quotes % 2 and later < min(size, end + 2**17):
                    line_end = data.find(b"\n", later) + 1 or size
                    quotes, later = quotes + data[later:line_end].count(b'"'), line_end
                end = end if quotes % 2 else later
            yield start, end
            if (start := end) >= size:
                return

    def _parse_block(self, span: tuple[int, int]) -> Cells:
        block = _as_utf8(self.blob.data[span[0] : span[1]])
        if (strings := _regular_cells(block, self.delimiter, self.n_columns)) is not None:
            cells = parse_cells(strings, self.n_columns, self.decimal, self.verbatim, quoted=b'"' in block)
        else:
            expect(objects=2 * block.count(self.delimiter.encode()) + 10 * block.count(b"\n"))
            cells = parse_rows(list(self._rows(block, span[0])), self.n_columns, self.decimal, self.verbatim)
        if cells.text_cells is not None and b"'" in block:
            text = pc.replace_substring_regex(cells.text_cells.text, f"^'({FORMULA})", r"\1")
            cells = replace(cells, text_cells=replace(cells.text_cells, text=text))
        return replace(cells if self.keeps_empty else cells.without_empty_rows(), names=self.names)

    def _rows(self, block: bytes, start: int) -> Iterator[Row]:
        lines, line = _without_open_quotes(_lines(block)), 0
        try:
            for line, row in split_rows(lines, self.delimiter):
                if not any(row) and not (
                    self.keeps_empty and len(row) >= self._least_width and lines[line].strip(" \r\n")
                ):
                    continue
                if lines[line].lstrip(" ").startswith("#") and is_comment(row, self.n_columns):
                    continue
                if len(row) < self._least_width or len(trimmed(row)) > self.n_columns:
                    raise InvalidTable(
                        f"Line {self._line_number(start) + line:,} has {len(row):,} cells, where other rows have "
                        f"{self.n_columns:,}. Give every row a cell for each column, quote cells that hold the "
                        "delimiter, and begin a line of notes with #."
                    )
                yield row if len(row) == self.n_columns else [*row, *[""] * self.n_columns][: self.n_columns]
        except csv.Error as error:
            raise _unreadable(error, self._line_number(start) + line + 1) from None

    @property
    def _least_width(self) -> int:
        return len(trimmed(self.names)) if self.names else self.n_columns

    def _line_number(self, position: int) -> int:
        data = self.blob.data
        return 1 + sum(data[at : min(at + BLOCK, position)].count(b"\n") for at in range(0, position, BLOCK))


def _regular_cells(block: bytes, delimiter: str, n_columns: int) -> pa.Array | None:
    """Split a block into cells with no Python object for each. Give None unless all lines are plain, full rows."""
    if (b"#" in block and re.search(rb"(?m)^ *#", block)) or (n_columns == 1 and re.search(rb"(?m)^[ \r]*\n", block)):
        return None
    data = np.frombuffer(block if block.endswith(b"\n") else block + b"\n", np.uint8)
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
