"""OpenDocument's ods.

Calamine tells neither its merged cells nor its hidden rows, and expands repeated cells before their memory can be
reserved. Each needs a walk over the XML, which then may as well take the values.
"""

import re
from dataclasses import dataclass, field
from typing import Any
from xml.etree.ElementTree import Element, iterparse
from zipfile import ZipFile

from lowdim.io.readers.workbooks.sheet import Book, Merge, Sheet, reserve_extent
from lowdim.resources import check_deadline

_OFFICE, _STYLE, _TABLE, _TEXT = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("office", "style", "table", "text")
)
_CODE = re.compile(r"([^\W\d][^\d]*)?(0[0-9]+|(?<=[^\W\d])[0-9]{2,})")
_CALC_TYPE = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}value-type"
_ERROR = re.compile(r"#[^\W\d].*|Err:[0-9]+")
_LAST_ROW = 2**24  # LibreOffice's limit.


def recognises(archive: ZipFile) -> bool:
    """Tell whether a zip archive is an OpenDocument spreadsheet."""
    if "mimetype" not in archive.namelist():
        return False
    with archive.open("mimetype") as file:
        return b"opendocument.spreadsheet" in file.read(100)


def open_book(archive: ZipFile) -> Book:
    """Read a workbook. All its sheets are in one file."""
    grids, visible, hiding, grid = dict[str, _Grid](), list[str](), set[str | None](), _Grid()
    with archive.open("content.xml") as file:
        for _, element in iterparse(file):
            if element.tag == f"{_TABLE}table-row":
                check_deadline()
                grid.add(element)
                element.clear()
            elif element.tag == f"{_TABLE}table":
                name = element.get(f"{_TABLE}name", "")
                grids[name], grid = grid, _Grid()
                visible += [] if element.get(f"{_TABLE}style-name", "") in hiding else [name]
            elif element.tag == f"{_STYLE}style" and any(part.get(f"{_TABLE}display") == "false" for part in element):
                hiding.add(element.get(f"{_STYLE}name"))
    return Book("ods", list(grids), visible, lambda name: grids[name].sheet(name))


@dataclass
class _Grid:
    """A sheet's rows as the file has them, where runs of equal rows and cells are written once."""

    n_rows: int = 0
    runs: list[tuple[range, list[tuple[range, Any]]]] = field(default_factory=list)
    merges: list[Merge] = field(default_factory=list)
    hidden: list[range] = field(default_factory=list)

    def add(self, row: Element) -> None:
        """Take the next run of rows."""
        rows, cells, column = _run(row, "rows-repeated", self.n_rows), [], 0
        for cell in row:
            columns = _run(cell, "columns-repeated", column)
            if cell.tag == f"{_TABLE}table-cell" and (value := _value(cell)) != "":
                cells.append((columns, value))
                if f"{_TABLE}number-rows-spanned" in cell.attrib or f"{_TABLE}number-columns-spanned" in cell.attrib:
                    self.merges.append(
                        Merge(_run(cell, "rows-spanned", rows[0]), _run(cell, "columns-spanned", column))
                    )
            column = columns.stop
        if cells:
            self.runs.append((rows, cells))
            self.hidden += [rows] if row.get(f"{_TABLE}visibility") in ("collapse", "filter") else []
        self.n_rows = rows.stop

    def sheet(self, name: str) -> Sheet:
        """Write the runs out."""
        if self.runs:
            reserve_extent(name, self.runs[-1][0].stop, max(cells[-1][0].stop for _, cells in self.runs))
        rows: dict[int, list[Any]] = {}
        for places, cells in self.runs:
            row: list[Any] = []
            for columns, value in cells:
                row += [""] * (columns.start - len(row)) + [value] * len(columns)
            rows |= dict.fromkeys(places, row)
        return Sheet.cropped(name, rows).with_looks(self.merges, (at for run in self.hidden for at in run))


def _run(element: Element, count: str, start: int) -> range:
    return range(start, start + min(max(1, int(element.get(f"{_TABLE}number-{count}", 1))), _LAST_ROW))


def _value(cell: Element) -> Any:
    kind = cell.get(f"{_OFFICE}value-type")
    shown = "\n".join(_text(part) for part in cell if part.tag == f"{_TEXT}p")
    # A failed formula is saved with the value 0. LibreOffice marks it, and OpenOffice only shows the error.
    if cell.get(_CALC_TYPE) == "error" or (cell.get(f"{_OFFICE}value") == "0" and _ERROR.fullmatch(shown)):
        return shown or "#N/A"
    if kind in ("float", "percentage", "currency"):
        number = float(cell.attrib[f"{_OFFICE}value"])
        code = _CODE.fullmatch(shown) if kind == "float" else None
        return shown if code and float(code[2]) == number else number
    if kind == "boolean":
        return cell.get(f"{_OFFICE}boolean-value") == "true"
    if kind == "date":
        return cell.get(f"{_OFFICE}date-value", shown).replace("T", " ").removesuffix(" 00:00:00")
    return shown or cell.get(f"{_OFFICE}string-value", "")


def _text(element: Element) -> str:
    if element.tag == f"{_TEXT}s":
        return " " * min(int(element.get(f"{_TEXT}c", 1)), 100)
    if element.tag in (f"{_TEXT}tab", f"{_TEXT}line-break"):
        return " "
    return (element.text or "") + "".join(_text(part) + (part.tail or "") for part in element)
