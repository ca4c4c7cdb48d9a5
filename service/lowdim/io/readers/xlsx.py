"""Excel workbooks. Their cells go by the same rules as those of a text file."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from xml.etree import ElementTree

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from lowdim.errors import InvalidTable, MalformedBody, TooLarge, UnsupportedFormat, quoted, unknown
from lowdim.io.cells import CellReader, Purpose
from lowdim.io.layout.head import is_comment
from lowdim.io.layout.header import find_header
from lowdim.io.numbers import parse_rows
from lowdim.io.options import Reading
from lowdim.io.readers.dialect import find_decimal
from lowdim.io.readers.text import HEAD_ROWS
from lowdim.resources import allowance, expect, leave_event_loop, reserve
from lowdim.spool import Blob

CELL_BYTES = 150  # In the workbook reader, as a Python object, and as text.


def read(blob: Blob, options: Reading, purpose: Purpose) -> CellReader:
    """Open the sheet that the options name, or else the first visible one with numbers."""
    leave_event_loop()
    try:
        name, values = _chosen_sheet(blob, options.sheet if purpose != "metadata" else None)
    except (CalamineError, zipfile.BadZipFile, zlib.error, ElementTree.ParseError, KeyError, EOFError, RuntimeError):
        raise MalformedBody("The xlsx file is damaged or cut short. Send it whole, with --data-binary.") from None
    typed = [[value.strip() for value in row if isinstance(value, str)] for row in values[:HEAD_ROWS]]
    decimal = options.decimal or find_decimal(typed, "\t") or "."
    rows = [[_as_text(value, decimal) for value in row] for row in values]
    head = rows[: 4 * HEAD_ROWS]
    hashed = {at for at, row in enumerate(head) if row[0].startswith("#")}
    all_text = {at for at, row in enumerate(values[: len(head)]) if all(isinstance(value, str) for value in row)}
    header = find_header(head, hashed, all_text, options, purpose)
    body = [row for row in rows[header.start :] if not is_comment(row, header.n_columns)]
    cells = parse_rows(body, header.n_columns, decimal, header.verbatim)
    cells = cells if purpose == "new rows" else cells.without_empty_rows()
    return CellReader.of("xlsx", replace(cells, names=header.names), sheet=name, header=header.names is not None)


def _chosen_sheet(blob: Blob, wanted: str | None) -> tuple[str, list[list[Any]]]:
    with blob.open() as file, zipfile.ZipFile(file) as archive, blob.open() as again:
        if "xl/workbook.xml" not in archive.namelist():
            raise UnsupportedFormat("This is a zip archive, and no xlsx workbook. Send the table itself, or gzip it.")
        if (unpacked := sum(member.file_size for member in archive.infolist())) > allowance.get().max_body_bytes:
            raise TooLarge("The workbook unpacks to more than the limit on a body. Save the table as CSV or Parquet.")
        reserve(2 * unpacked)
        expect(cells=unpacked, objects=unpacked / 10)  # A cell is about 30 bytes of XML, and becomes three objects.
        book = CalamineWorkbook.from_filelike(again)
        if wanted is not None and wanted not in book.sheet_names:
            raise unknown("sheet", wanted, book.sheet_names)
        found: tuple[str, list[list[Any]]] | None = None
        for name in [wanted] if wanted is not None else _visible(book):
            _reserve_extent(archive, name)
            values = book.get_sheet_by_name(name, load_merged_cells=False).to_python(preserve_errors=True)
            if sum(sum(type(value) in (int, float) for value in row) > 1 for row in values[: 4 * HEAD_ROWS]) > 1:
                return name, values
            found = found or ((name, values) if values else None)
    if found is None:
        raise InvalidTable("The sheet is empty. Name the one that holds the table in sheet.")
    return found


def _visible(book: CalamineWorkbook) -> Iterator[str]:
    for sheet in book.sheets_metadata:
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible:
            yield sheet.name


def _reserve_extent(archive: zipfile.ZipFile, name: str) -> None:
    """Reserve memory for the whole rectangle around a sheet's cells.

    The workbook reader allocates all of it, so one stray cell can ask for terabytes.
    """
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    links = {
        value for sheet in sheets if sheet.get("name") == name for key, value in sheet.items() if key.endswith("}id")
    }
    for link in ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels")):
        if link.get("Id") in links:
            xml = archive.read("xl/" + link.get("Target", "").removeprefix("/").removeprefix("xl/"))
            rows = re.findall(rb'c r="[A-Z]+([0-9]{1,7})"[^>]*(?<!/)>', xml[-(2**20) :]) or [b"1"]
            letters = max(
                set(re.findall(rb'c r="([A-Z]{1,3})[0-9]+"[^>]*(?<!/)>', xml)), key=lambda s: (len(s), s), default=b"A"
            )
            n_columns = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))
            corner = f"{letters.decode()}{max(map(int, rows))}"
            cure = f"Sheet {quoted(name)} reaches to cell {corner}: clear any stray cells outside the table"
            reserve(CELL_BYTES * n_columns * max(map(int, rows)), cure=cure)


def _as_text(value: Any, decimal: str) -> str:
    if isinstance(value, float):
        text = repr(value).removesuffix(".0")
        return text if decimal == "." else text.replace(".", ",")
    return value.value if isinstance(value, CellError) else str(value).strip()
