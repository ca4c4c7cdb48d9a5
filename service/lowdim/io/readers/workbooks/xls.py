"""Excel's old xls, by xlrd. Calamine tells neither its number formats nor its hidden rows."""

import io
from typing import Any

import xlrd
from xlrd.compdoc import CompDoc, CompDocError

from lowdim.errors import UnsupportedFormat
from lowdim.io.readers import foreign
from lowdim.io.readers.workbooks.sheet import Book, Merge, Padding, Sheet
from lowdim.resources import expect, reserve
from lowdim.spool import Blob

SIGNATURE = b"\xd0\xcf\x11\xe0"


def open_book(blob: Blob) -> Book:
    """Open a workbook, and refuse any other of Microsoft's compound files."""
    reserve(30 * blob.size)  # A cell may be as little as six bytes.
    expect(objects=blob.size)
    content = blob.data[:]
    _require_workbook(CompDoc(content, logfile=io.StringIO()))
    try:
        book = xlrd.open_workbook(file_contents=content, formatting_info=True, ragged_rows=True, logfile=io.StringIO())
    except xlrd.XLRDError as error:
        if "encrypted" in str(error):
            raise UnsupportedFormat(foreign.LOCKED) from None
        raise
    codes = {key: format.format_str for key, format in book.format_map.items()}
    paddings = [Padding.of(codes.get(style.format_key) or "") for style in book.xf_list]

    def sheet(name: str) -> Sheet:
        cells = book.sheet_by_name(name)
        rows = {at: [_value(cell, book.datemode, paddings) for cell in cells.row(at)] for at in range(cells.nrows)}
        merges = (Merge(range(top, bottom), range(left, right)) for top, bottom, left, right in cells.merged_cells)
        return Sheet.cropped(name, rows).with_looks(merges, (at for at, row in cells.rowinfo_map.items() if row.hidden))

    return Book("xls", book.sheet_names(), [each.name for each in book.sheets() if not each.visibility], sheet)


def _require_workbook(file: Any) -> None:
    names = [entry.name for entry in file.dirlist]
    if not {"workbook", "book"} & set(map(str.lower, names)):
        raise foreign.container(names, "a Microsoft compound file")
    for entry in file.dirlist:  # xlrd would follow a small stream's sectors round a loop for ever.
        if entry.name.lower() in ("workbook", "book") and entry.tot_size < file.min_size_std_stream:
            sector, seen = entry.first_SID, set()
            while sector >= 0:
                if sector in seen:
                    raise CompDocError
                seen.add(sector)
                sector = file.SSAT[sector]


def _value(cell: Any, date_mode: int, paddings: list[Padding | None]) -> Any:
    match cell.ctype:
        case xlrd.XL_CELL_NUMBER if padding := paddings[cell.xf_index]:
            return padding.shown(cell.value)
        case xlrd.XL_CELL_DATE if 0 <= cell.value < 2_957_000:  # Past that is the year 10000.
            moment = xlrd.xldate_as_datetime(cell.value, date_mode)
            return moment.time() if cell.value < 1 else moment if cell.value % 1 else moment.date()
        case xlrd.XL_CELL_BOOLEAN:
            return bool(cell.value)
        case xlrd.XL_CELL_ERROR:
            return xlrd.error_text_from_code[cell.value]
    return cell.value
