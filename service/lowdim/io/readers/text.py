"""CSV, TSV and space-separated text: how it is written, and where its header and its rows are."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import chain

import numpy as np

from lowdim.errors import InvalidTable
from lowdim.io.cells import CellReader, Cells, Purpose
from lowdim.io.numbers import has_two_meanings, is_number, is_plain_number, parse_few
from lowdim.io.options import Reading
from lowdim.io.plan import ReadPlan
from lowdim.io.readers import triangle
from lowdim.io.readers.dialect import (
    DELIMITERS,
    BadQuote,
    as_utf8,
    find_delimiter,
    likely_decimal,
    lines_of,
    shown_decimal,
    split_rows,
    without_open_quotes,
)
from lowdim.io.readers.header import SAMPLED_COLUMNS, Head, Row, find_header, is_comment, trimmed
from lowdim.io.readers.text_body import BLOCK, Body, line_at, unreadable
from lowdim.resources import expect, reserve
from lowdim.spool import Blob, spooled

HEAD_ROWS, HEAD_BYTES = 40, 2**18
MOST_QUOTED_LINES = 2000  # A stray quote, as for inches, lengthens the head by no more.
FEW_BYTES, MOST_OTHERS = 2**15, 50
_FORMATS = {"\t": "tsv", " ": "text"}
# A number with a point; then one with a comma, and one whose mark has one meaning. A fixed first byte is found fast.
_POINT = re.compile(rb"\.(?<=[0-9]\.)[0-9]")
_IN_CELLS = re.compile(rb",(?<=[0-9],)[0-9]"), re.compile(rb"[.,](?<=[0-9].)(?![0-9]{3}[^0-9.,])[0-9]")
_IN_QUOTES = (
    re.compile(rb'"[^\w",\n]{0,8}[0-9][0-9. ]{0,20},[0-9]'),
    re.compile(rb'"[^\w",\n]{0,8}[0-9]{1,3}[.,](?![0-9]{3}[^0-9.,])[0-9]'),
)
_CONTROL = re.compile(rb"[\0-\x08\x0e-\x19]")
# Windows calls a CSV file vnd.ms-excel, and curl calls anything a form.
_MEDIA_TYPE = re.compile(
    r"|text/(?!html|xml).*|application/(.*(csv|gzip)|octet-stream|vnd.ms-excel|x-www-form-urlencoded)"
)


def recognises(head: bytes, media_type: str) -> bool:
    """Tell whether a file has no control bytes at its start, and is declared as nothing that rules out text."""
    return not _CONTROL.search(head) and bool(_MEDIA_TYPE.fullmatch(media_type))


def read(blob: Blob, options: Reading, purpose: Purpose, plan: ReadPlan | None = None) -> CellReader:
    """Open a text table. What the options and a model's plan leave open is found from its first lines."""
    if plan and purpose == "new rows" and blob.size <= FEW_BYTES and (reader := _few_rows(blob, options, plan)):
        return reader
    blob = with_line_feeds(blob)
    ends, lines = _head(blob)
    delimiter = DELIMITERS.get(options.delimiter or "", options.delimiter) or find_delimiter(lines, plan)
    starts, rows = _head_rows(lines, delimiter)
    if purpose == "distances" and triangle.begins(rows):
        decimal = options.decimal or _decimal(blob, ends[-1], rows, (), delimiter, plan)
        return triangle.read(_all_lines(blob), delimiter, decimal or ".")
    _require_line_ends(lines, rows, plan)
    hashed = {at for at, start in enumerate(starts) if lines[start].lstrip(" ").startswith("#")}
    in_quotes = {at for at, start in enumerate(starts) if lines[start].count('"') >= 2 * len(rows[at])}
    header = find_header(Head(rows, hashed, in_quotes, options.na_values, delimiter == " "), options, purpose, plan)
    data = (
        rows
        if purpose == "metadata"
        else [row for row in rows[header.start :] if row and not is_comment(row, header.n_columns)]
    )
    decimal = options.decimal or _decimal(blob, ends[-1], data, header.labels, delimiter, plan)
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
        header.declared,
        header.labels,
        options.na_values,
    )
    format = _FORMATS.get(delimiter, "csv")
    return body.reader(format, delimiter=delimiter, decimal=decimal or ".", header=header.names is not None)


def _few_rows(blob: Blob, options: Reading, plan: ReadPlan) -> CellReader | None:
    """A few new rows that leave nothing to find: a line for each, with plain numbers for all the model's features.

    They are under a header that holds the features, or are the features alone. None for any other text.
    """
    if not (split := _even_rows(blob.data[:], options, plan)) or options.id_column in plan.feature_set:
        return None
    delimiter, rows = split
    first, features = rows[0], plan.feature_set
    names: Row | None = None
    others: list[int] = []
    if features and first == plan.features:
        names = rows.pop(0)
    elif features and features <= (distinct := set(first)):
        extra = distinct - features
        if len(distinct) < len(first) or len(extra) > MOST_OTHERS:
            return None
        if any(name != name.strip().lstrip("'") for name in extra):
            return None
        names, others = rows.pop(0), sorted(map(first.index, extra))
    elif len(first) != len(plan.features) or options.id_column or options.metadata_columns:
        return None
    elif len(rows) > 1 and (plan.named_by_numbers or first[0] == "0" or plan.options.samples_in == "columns"):
        return None  # The first row may be names.
    elif plan.named_by_numbers and features.issubset(map(str.strip, first)):
        return None
    if not rows or options.header == (names is None):
        return None

    unparsed: dict[int, list[str | None]] = {at: [] for at in others}
    for at in others:
        for row in rows:
            cell, row[at] = row[at].strip(), "0"
            if cell.startswith(("'", "#")) or (is_number(cell) and not is_plain_number(cell)):
                return None
            unparsed[at].append(cell)
    if (numbers := parse_few(rows[0] if len(rows) == 1 else list(chain.from_iterable(rows)))) is None:
        return None
    numbers = numbers.reshape(len(rows), -1)
    for at in others:
        numbers[:, at] = np.nan
    cells, first_line = Cells(numbers, names=names, unparsed=unparsed), 2 if names else 1
    format, shape = _FORMATS.get(delimiter, "csv"), (len(rows), len(first))
    found = {"delimiter": delimiter, "decimal": ".", "header": names is not None}
    return CellReader(format, shape, lambda: iter([cells]), found, lambda: cells, lambda row: first_line + row)


def _even_rows(data: bytes, options: Reading, plan: ReadPlan) -> tuple[str, list[Row]] | None:
    """The delimiter and the rows of UTF-8 whose lines are all rows of one width, and whose points are decimal."""
    try:
        text = data.decode().replace("\r\n", "\n")
        lines = text.removesuffix("\n").split("\n")
        delimiter = "\t" if "\t" in lines[0] else ";" if ";" in lines[0] else ","
        if '"' in text:
            rows = [row for _, row in split_rows(lines, delimiter)]
        else:
            rows = [line.split(delimiter) for line in lines]
    except (UnicodeDecodeError, BadQuote):
        return None
    if "\r" in text or ("#" in text and any(line.startswith("#") for line in lines)):
        return None
    if options.delimiter and DELIMITERS.get(options.delimiter, options.delimiter) != delimiter:
        return None
    if options.decimal == "," or (plan.options.decimal == "," and delimiter != ","):
        return None
    if delimiter == ";" and plan.options.header is None:
        return None  # Its points may group thousands.
    is_even = len(rows) == len(lines) and len(set(map(len, rows))) == 1 < len(rows[0])
    return (delimiter, rows) if is_even else None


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
    decimal = options.decimal or _decimal(blob, ends[-1], rows[1:], [0], delimiter)
    first = ends[starts[1] if len(starts) > 1 else len(lines)]
    return Body(blob, first, end, len(names), names, delimiter, decimal, [0], declared={"index_column": 0}, labels=[0])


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


def _decimal(
    blob: Blob, end: int, rows: list[Row], labels: Collection[int], delimiter: str, plan: ReadPlan | None = None
) -> str | None:
    """The decimal mark of all blocks: by the rows before the byte `end`, or else by the next that have a mark."""
    if mark := shown_decimal(rows, labels):
        return mark
    limit, (with_comma, telling) = end + 8 * BLOCK, _IN_QUOTES if delimiter == "," else _IN_CELLS
    is_unsure = any("," in cell and has_two_meanings(cell) for row in rows for cell in row[:SAMPLED_COLUMNS])
    may_have_comma = blob.data.find(b'"' if delimiter == "," else b",", end, limit) >= 0
    if delimiter == ";" or is_unsure or (may_have_comma and with_comma.search(blob.data, end, limit)):
        for pattern in (with_comma, _POINT, telling):
            if found := pattern.search(blob.data, end, limit):
                _, lines = _head(blob, blob.data.rfind(b"\n", 0, found.start()) + 1)
                with suppress(BadQuote):
                    rows = rows + [row for _, row in split_rows(lines, delimiter) if row and row[0][:1] != "#"]
    return shown_decimal(rows, labels) or likely_decimal(rows, labels, delimiter, plan)


def _require_line_ends(lines: list[str], rows: list[Row], plan: ReadPlan | None) -> None:
    if len(lines) != 1 or lines[0].endswith("\n") or not rows or all(map(is_number, rows[0][1:])):
        return
    features = plan.feature_set if plan else frozenset()
    is_header = features and features.issubset(rows[0]) and not any(map(is_number, set(rows[0]) - features))
    if not is_header:
        raise InvalidTable(
            "The body is one line of text. `curl -d @file` strips a file's line ends: use `--data-binary @file`. "
            "A table needs rows of numbers under its header."
        )
