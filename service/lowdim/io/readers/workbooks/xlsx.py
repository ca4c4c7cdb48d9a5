"""Excel's xlsx. Calamine reads the values, and what it does not tell of their looks is found in the XML."""

import re
from collections.abc import Iterator
from xml.etree import ElementTree
from zipfile import ZipFile

from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from lowdim.io.readers.workbooks.sheet import Book, Merge, Padding, Sheet, reserve_extent
from lowdim.spool import Blob

_MERGE = re.compile(rb'mergeCell ref="([A-Z]{1,3})([0-9]{1,7}):([A-Z]{1,3})([0-9]{1,7})"')
_HIDDEN = re.compile(rb'row (?=[^<>]*\bhidden="(?:1|true)")[^<>]*?\br="([0-9]{1,7})"')


def recognises(archive: ZipFile) -> bool:
    """Tell whether a zip archive is an xlsx workbook."""
    return "xl/workbook.xml" in archive.namelist()


def open_book(blob: Blob, archive: ZipFile) -> Book:
    """Open a workbook, whose sheets can be read as long as its archive is open."""
    with blob.open() as file:
        book = CalamineWorkbook.from_filelike(file)
    paths, paddings = _paths(archive), _paddings(archive)

    def sheet(name: str) -> Sheet:
        xml = archive.read(paths[name])
        reserve_extent(name, *_extent(xml))
        cells = book.get_sheet_by_name(name, load_merged_cells=False)
        found = Sheet(name, cells.to_python(preserve_errors=True), *(cells.start or (0, 0)))
        _pad_codes(found, xml, paddings)
        hidden = _HIDDEN.findall(xml) if b'hidden="1"' in xml or b'hidden="true"' in xml else []
        return found.with_looks(_merges(xml), (int(row) - 1 for row in hidden))

    sheets = [about for about in book.sheets_metadata if about.typ == SheetTypeEnum.WorkSheet]
    visible = [about.name for about in sheets if about.visible == SheetVisibleEnum.Visible]
    return Book("xlsx", [about.name for about in sheets], visible, sheet)


def _paths(archive: ZipFile) -> dict[str, str]:
    """Give each sheet's path in the archive."""
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    paths = {link.get("Id"): "xl/" + link.get("Target", "").removeprefix("/").removeprefix("xl/") for link in links}
    return {
        sheet.get("name", ""): paths[value]
        for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        for key, value in sheet.items()
        if key.endswith("}id") and value in paths
    }


def _paddings(archive: ZipFile) -> dict[int, Padding]:
    """Give the cell styles that show numbers with leading zeros."""
    if "xl/styles.xml" not in archive.namelist() or b"00" not in (xml := archive.read("xl/styles.xml")):
        return {}
    styles = ElementTree.fromstring(xml)
    codes = {code.get("numFmtId"): code.get("formatCode", "") for code in styles.iterfind("{*}numFmts/{*}numFmt")}
    found = (Padding.of(codes.get(style.get("numFmtId"), "")) for style in styles.iterfind("{*}cellXfs/{*}xf"))
    return {at: padding for at, padding in enumerate(found) if padding}


def _pad_codes(sheet: Sheet, xml: bytes, paddings: dict[int, Padding]) -> None:
    if not paddings:
        return
    styles = b"|".join(b"%d" % style for style in paddings)
    for cell in re.finditer(rb'c (?=[^<>]*\bs="(%b)")[^<>]*?\br="([A-Z]{1,3})([0-9]{1,7})"' % styles, xml):
        row, column = int(cell[3]) - 1 - sheet.top, _column_number(cell[2]) - 1 - sheet.left
        if sheet.holds(row, column):
            sheet.rows[row][column] = paddings[int(cell[1])].shown(sheet.rows[row][column])


def _merges(xml: bytes) -> Iterator[Merge]:
    for left, top, right, bottom in _MERGE.findall(xml, max(0, xml.rfind(b"sheetData>"))):
        yield Merge(range(int(top) - 1, int(bottom)), range(_column_number(left) - 1, _column_number(right)))


def _extent(xml: bytes) -> tuple[int, int]:
    """Give the last row and column with a value. Calamine allocates the whole rectangle."""
    rows = re.findall(rb'c r="[A-Z]+([0-9]{1,7})"[^>]*(?<!/)>', xml[-(2**20) :])
    columns = set(re.findall(rb'c r="([A-Z]{1,3})[0-9]+"[^>]*(?<!/)>', xml))
    return max(map(int, rows), default=1), max(map(_column_number, columns), default=1)


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))
