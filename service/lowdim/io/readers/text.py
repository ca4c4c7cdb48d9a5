"""CSV, TSV and space-separated text: how it is written, and where its header and its rows are."""

import re
from collections.abc import Iterator

from lowdim.errors import InvalidTable
from lowdim.io.cells import CellReader, Purpose
from lowdim.io.layout.head import Row, is_number, trimmed
from lowdim.io.layout.header import find_header
from lowdim.io.options import Reading
from lowdim.io.readers import triangle
from lowdim.io.readers.dialect import (
    DELIMITERS,
    BadQuote,
    as_utf8,
    find_decimal,
    find_delimiter,
    lines_of,
    split_rows,
    without_open_quotes,
)
from lowdim.io.readers.text_body import BLOCK, Body, line_at, unreadable
from lowdim.resources import expect, reserve
from lowdim.spool import Blob, spooled

HEAD_ROWS, HEAD_BYTES = 40, 2**18
MOST_QUOTED_LINES = 2000  # A stray quote, as for inches, lengthens the head by no more.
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
    blob = with_line_feeds(blob)
    ends, lines = _head(blob)
    delimiter = DELIMITERS.get(options.delimiter or "", options.delimiter) or find_delimiter(lines)
    starts, rows = _head_rows(lines, delimiter)
    decimal = options.decimal or _decimal(blob, rows, delimiter)
    if purpose == "distances" and triangle.begins(rows):
        return triangle.read(_all_lines(blob), delimiter, decimal)
    _require_line_ends(lines, rows)
    hashed = {at for at, start in enumerate(starts) if lines[start].lstrip(" ").startswith("#")}
    in_quotes = {at for at, start in enumerate(starts) if lines[start].count('"') >= 2 * len(rows[at])}
    header = find_header(rows, hashed, in_quotes, options, purpose)
    keeps_empty, start = purpose == "new rows", header.start
    while keeps_empty and header.names is None and start and rows[start - 1] == [""] * header.n_columns:
        start -= 1
    line = starts[start] if start < len(starts) else len(lines)
    body = Body(
        blob,
        ends[line],
        blob.size,
        header.n_columns,
        header.names,
        delimiter,
        decimal,
        header.verbatim,
        keeps_empty,
        {"categories": header.categories},
    )
    format = {"\t": "tsv", " ": "text"}.get(delimiter, "csv")
    return body.reader(format, delimiter=delimiter, decimal=decimal, header=header.names is not None)


def with_line_feeds(blob: Blob) -> Blob:
    """Give text whose lines end with a line feed, as those of Excel for Mac do not. Every text format begins here."""
    expect(cells=5 * blob.size)  # Splitting and parsing pass over the bytes about five times.
    if blob.data.find(b"\n", 0, BLOCK) < 0 <= blob.data.find(b"\r", 0, BLOCK):
        return spooled(chunk.replace(b"\r", b"\n") for chunk in blob.chunks())
    return blob


def under_header(blob: Blob, start: int, end: int, options: Reading) -> Body:
    """Give the table between two bytes, for a format that says that it begins with a header and a label column."""
    ends, lines = _head(blob, start)
    lines = [line for line, line_end in zip(lines, ends[1:], strict=True) if line_end <= end]
    delimiter = "\t" if lines and "\t" in lines[0] else find_delimiter(lines)
    starts, rows = _head_rows(lines, delimiter, line_at(blob, start))
    if not (rows and (names := trimmed(rows[0]))):
        line = line_at(blob, start)
        raise InvalidTable(f"Line {line:,} should be the table's header, and is empty. Send the file whole.", line=line)
    decimal = options.decimal or _decimal(blob, rows, delimiter)
    first = ends[starts[1] if len(starts) > 1 else len(lines)]
    return Body(blob, first, end, len(names), names, delimiter, decimal, [0], declared={"index_column": 0})


def _head(blob: Blob, start: int = 0) -> tuple[list[int], list[str]]:
    """Give the byte offsets that bound the first lines, and their text. The lines of a quoted cell count as one."""
    ends, n_content, n_quotes = [start], 0, 0
    while ends[-1] < blob.size and n_content < HEAD_ROWS and (n_content < 6 or ends[-1] - start < HEAD_BYTES):
        ends.append(blob.data.find(b"\n", ends[-1]) + 1 or blob.size)
        reserve(40 * (ends[-1] - start))
        if (line := blob.data[ends[-2] : ends[-1]])[:1] not in b"#\r\n":
            n_quotes += line.count(b'"')
            is_in_cell = n_quotes % 2 and len(ends) < MOST_QUOTED_LINES and ends[-1] - start < HEAD_BYTES
            n_content += not is_in_cell
        if len(ends) > 100_000:
            raise InvalidTable("The first 100,000 lines are comments or empty. Send the table without them.")
    return ends, lines_of(as_utf8(blob.data[start : ends[-1]]))


def _all_lines(blob: Blob) -> Iterator[str]:
    with blob.open() as file:
        while lines := file.readlines(BLOCK):
            yield from lines_of(as_utf8(b"".join(lines)))


def _head_rows(lines: list[str], delimiter: str, first_line: int = 1) -> tuple[list[int], list[Row]]:
    pairs: list[tuple[int, Row]] = []
    try:
        pairs.extend(split_rows(without_open_quotes(lines), delimiter))
    except BadQuote as error:
        if len(pairs) < 2:  # Later, the head may just have ended inside a quoted cell.
            raise unreadable(error, lines, first_line) from None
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
