"""The same sheets, written as each kind of workbook by a library of its own."""

import io
from dataclasses import dataclass, field

import openpyxl
import xlwt
from odf import opendocument, style, table, text


@dataclass
class Page:
    rows: list
    merges: list = field(default_factory=list)
    """(top, bottom, left, right), inclusive and from 0."""
    hidden: tuple = ()
    padded: tuple = ()
    """The columns with the number format 000."""
    visible: bool = True

    def cells(self):
        return ((r, c, value) for r, row in enumerate(self.rows) for c, value in enumerate(row) if value is not None)


def xlsx(**pages):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, page in pages.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "visible" if page.visible else "hidden"
        for r, c, value in page.cells():
            sheet.cell(r + 1, c + 1, value).number_format = "000" if c in page.padded else "General"
        for top, bottom, left, right in page.merges:
            sheet.merge_cells(None, top + 1, left + 1, bottom + 1, right + 1)
        for r in page.hidden:
            sheet.row_dimensions[r + 1].hidden = True
    return _saved(book)


def xls(**pages):
    book = xlwt.Workbook()
    for name, page in pages.items():
        sheet = book.add_sheet(name, cell_overwrite_ok=True)
        sheet.visibility = int(not page.visible)
        for merge in page.merges:
            sheet.merge(*merge)
        for r, c, value in page.cells():
            sheet.write(r, c, value, xlwt.easyxf(num_format_str="000" if c in page.padded else "General"))
        for r in page.hidden:
            sheet.row(r).hidden = True
    return _saved(book)


def ods(**pages):
    book = opendocument.OpenDocumentSpreadsheet()
    hiding = style.Style(name="hiding", family="table")
    hiding.addElement(style.TableProperties(display="false"))
    book.automaticstyles.addElement(hiding)
    for name, page in pages.items():
        sheet = table.Table(name=name, **({} if page.visible else {"stylename": hiding}))
        for r, values in enumerate(page.rows):
            row = table.TableRow(visibility="collapse" if r in page.hidden else "visible")
            for c, value in enumerate(values):
                row.addElement(_ods_cell(page, r, c, value))
            row.addElement(table.TableCell(numbercolumnsrepeated=16000))  # As LibreOffice ends its rows and sheets.
            sheet.addElement(row)
        sheet.addElement(table.TableRow(numberrowsrepeated=10**6))
        book.spreadsheet.addElement(sheet)
    return _saved(book)


def _ods_cell(page, r, c, value):
    if value is None:
        return table.TableCell()
    about = {"valuetype": "string"} if isinstance(value, str) else {"valuetype": "float", "value": value}
    if isinstance(value, bool):
        about = {"valuetype": "boolean", "booleanvalue": str(value).lower()}
    for top, bottom, left, right in page.merges:
        if (top, left) == (r, c):
            about |= {"numberrowsspanned": bottom - top + 1, "numbercolumnsspanned": right - left + 1}
    cell = table.TableCell(**about)
    cell.addElement(text.P(text=f"{value:03}" if c in page.padded and isinstance(value, int) else str(value)))
    return cell


def _saved(book):
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()
