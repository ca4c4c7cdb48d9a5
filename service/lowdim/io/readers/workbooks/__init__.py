"""Workbooks: xlsx, xls and ods. The cells of a sheet go by the same rules as those of a text file."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import islice
from typing import Any

from python_calamine import CellError

from lowdim.errors import Error, Fix, InvalidOption, InvalidTable, MalformedBody, TooLarge, quoted, unknown
from lowdim.io.cells import CellReader, Purpose
from lowdim.io.numbers import Notation, parse_rows
from lowdim.io.options import Reading
from lowdim.io.plan import ReadPlan
from lowdim.io.readers import foreign
from lowdim.io.readers.dialect import likely_decimal, shown_decimal
from lowdim.io.readers.header import Head, find_header, is_comment
from lowdim.io.readers.text import HEAD_ROWS
from lowdim.io.readers.workbooks import ods, xls, xlsx
from lowdim.io.readers.workbooks.merges import unmerge
from lowdim.io.readers.workbooks.sheet import Book, Sheet, is_number
from lowdim.labels import lookup
from lowdim.resources import Restart, allowance, expect, leave_event_loop, reserve
from lowdim.spool import Blob

SIGNATURES = (b"PK\x03\x04", xls.SIGNATURE)
_MARK = re.compile("[.,][0-9]")


def read(blob: Blob, options: Reading, purpose: Purpose, plan: ReadPlan | None = None) -> CellReader:
    """Open the sheet that the options name, or else the fit's, or else the first visible sheet with numbers."""
    leave_event_loop()
    with _readable(), _opened(blob) as book:
        wanted = options.sheet
        if wanted is None and plan and len(book.names) > 1:
            wanted = plan.options.sheet
        sheet = _first_table(book) if wanted is None else _named(book, wanted)
    unmerge(sheet)
    return _cells(book.format, sheet, options, purpose, plan)


def sheet_names(blob: Blob) -> list[str]:
    """Name a workbook's sheets, the hidden ones too."""
    with _readable(), _opened(blob) as book:
        return list(book.names)


def _cells(format: str, sheet: Sheet, options: Reading, purpose: Purpose, plan: ReadPlan | None) -> CellReader:
    values, n_columns = sheet.rows, len(sheet.rows[0])
    head = [[_as_text(value, ".") for value in row] for row in values[: 4 * HEAD_ROWS]]
    hashed = {at for at, row in enumerate(head) if row[0].startswith("#")}
    all_text = {at for at, row in enumerate(values[: len(head)]) if all(isinstance(value, str) for value in row)}
    header = find_header(Head(head, hashed, all_text, options.na_values), options, purpose, plan)

    # Only cells that are typed as text have a decimal mark.
    marked = (
        row for row in values[header.start :] if _MARK.search(" ".join([value for value in row if type(value) is str]))
    )
    typed = [[value.strip() if type(value) is str else "" for value in row] for row in islice(marked, 25 * HEAD_ROWS)]
    decimal = options.decimal or shown_decimal(typed, header.labels) or likely_decimal(typed, header.labels, "\t", plan)
    rows = [[_as_text(value, decimal or ".") for value in row] for row in values]
    body = [at for at in range(header.start, len(rows)) if not is_comment(rows[at], n_columns)]
    body = body if purpose == "new rows" else [at for at in body if any(rows[at])]
    notation = Notation(decimal, header.labels, options.na_values)
    cells = parse_rows([rows[at] for at in body], n_columns, notation, header.verbatim)
    cells = replace(cells, names=header.names, **header.declared)
    lines = [sheet.top + at + 1 for at in body]
    n_hidden = len(sheet.hidden.intersection(body))
    reader = CellReader.of(
        format, cells, sheet=sheet.name, header=header.names is not None, hidden_rows=n_hidden or None
    )
    return replace(reader, line_of=lines.__getitem__)


def _as_text(value: Any, decimal: str) -> str:
    if isinstance(value, float):
        text = repr(value).removesuffix(".0")
        return text if decimal == "." else text.replace(".", ",")
    if isinstance(value, bool):
        return str(value).lower()
    return value.value if isinstance(value, CellError) else str(value).strip()


@contextmanager
def _readable() -> Iterator[None]:
    """Refuse a damaged workbook. Its parsers fail in any way at all, and a panic in Rust is not even an `Exception`."""
    try:
        yield
    except (Error, Restart, MemoryError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException:
        raise MalformedBody("The workbook is damaged or cut short. Send it whole, with --data-binary.") from None


@contextmanager
def _opened(blob: Blob) -> Iterator[Book]:
    if blob.data[:4] == xls.SIGNATURE:
        yield xls.open_book(blob)
        return
    with blob.open() as file, zipfile.ZipFile(file) as archive:
        if not (xlsx.recognises(archive) or ods.recognises(archive)):
            raise foreign.container(archive.namelist())
        if (unpacked := sum(member.file_size for member in archive.infolist())) > allowance.get().max_body_bytes:
            raise TooLarge("The workbook unpacks to more than the limit on a body. Save the table as CSV or Parquet.")
        reserve(2 * unpacked)
        expect(cells=unpacked, objects=unpacked / 10)  # A cell is about 30 bytes of XML, and becomes three objects.
        yield xlsx.open_book(blob, archive) if xlsx.recognises(archive) else ods.open_book(archive)


def _first_table(book: Book) -> Sheet:
    """Give the first visible sheet with numbers, or failing that the first with any cells."""
    best = None
    for sheet in map(book.sheet, book.visible):
        if _has_numbers(sheet):
            return sheet
        best = best or (sheet if sheet.rows else None)
    if best is None:
        fixes = _other_sheets(book, "")
        raise InvalidTable("Every visible sheet is empty. Name the one that holds the table in sheet.", fixes=fixes)
    return best


def _named(book: Book, wanted: str) -> Sheet:
    if (at := lookup([wanted], book.names)[0]) < 0:
        raise InvalidOption(unknown("sheet", wanted, book.names).detail, fixes=_other_sheets(book, wanted))
    if not (sheet := book.sheet(book.names[at])).rows:
        detail = f"The sheet {quoted(sheet.name)} is empty. Name the one that holds the table in sheet."
        raise InvalidTable(detail, fixes=_other_sheets(book, wanted))
    return sheet


def _other_sheets(book: Book, wanted: str) -> list[Fix]:
    """Offer the sheets with numbers, or failing that those with any cells, the nearest in name first."""
    filled = {sheet.name: _has_numbers(sheet) for sheet in map(book.sheet, book.names) if sheet.rows}
    names = [name for name in filled if filled[name]] or list(filled)
    names.sort(key=lambda name: -SequenceMatcher(None, wanted[:100].lower(), name[:100].lower()).ratio())
    return [{"sheet": name} for name in names]


def _has_numbers(sheet: Sheet) -> bool:
    return sum(sum(map(is_number, row)) > 1 for row in sheet.rows[: 4 * HEAD_ROWS]) > 1
