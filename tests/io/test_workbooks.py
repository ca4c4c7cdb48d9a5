import io
import re
from zipfile import ZipFile

import pandas as pd
import pytest

import lowdim
from lowdim.errors import Error, TooLarge
from lowdim.io.dataset import Dataset
from lowdim.io.options import Reading
from lowdim.resources import Allowance, allowance
from tests.io import books
from tests.io.books import Page
from tests.io.support import read, saved

ROWS = [[1.5, 2], [3, 5], [4, 4], [7, 1]]
PLAIN = [["id", "x", "y"], *([label, *row] for label, row in zip("abcd", ROWS, strict=True))]


@pytest.fixture(params=[books.xlsx, books.xls, books.ods], ids=lambda write: write.__name__)
def write(request):
    return request.param


def refusal(body, **options):
    with pytest.raises(Error) as caught:
        read(body, **options)
    return caught.value


def test_the_one_visible_sheet_with_numbers_is_read(write):
    table = read(write(Notes=Page([["Read me"]]), Old=Page(PLAIN, visible=False), Data=Page(PLAIN)))
    assert (table.values.tolist(), list(table.index), list(table.columns)) == (ROWS, list("abcd"), list("xy"))
    assert (table.read_as.format, table.read_as.sheet, table.read_as.hidden_rows) == (write.__name__, "Data", None)


def test_of_several_tables_the_first_is_read_and_named(write):
    body = write(May=Page(PLAIN), Notes=Page([["Read me"]]), June=Page(PLAIN))
    assert read(body).read_as.sheet == "May"
    assert read(body, sheet="june").read_as.sheet == "June"
    assert read(body, "metadata").read_as.sheet == "May"


def test_a_wrong_or_empty_sheet_offers_those_with_tables(write):
    body = write(May=Page(PLAIN), Blank=Page([]), June=Page(PLAIN))
    assert refusal(body, sheet="Jun").fixes == [{"sheet": "June"}, {"sheet": "May"}]
    assert [read(body, **fix).values.tolist() for fix in refusal(body, sheet="Blank").fixes] == [ROWS, ROWS]


def test_merged_groups_fill_down_and_a_merged_title_is_no_header(write):
    groups = ["soil", "clay", None, "sand", None]
    rows = [[], [None, "Trial"], [], *([None, *row, group] for row, group in zip(PLAIN, groups, strict=True))]
    table = read(write(Data=Page(rows, [(1, 2, 1, 4), (4, 5, 4, 4), (6, 7, 4, 4)])))
    assert (table.values.tolist(), list(table.columns)) == (ROWS, list("xy"))
    assert table.metadata == {"soil": ["clay", "clay", "sand", "sand"]}


@pytest.mark.parametrize(("names", "columns"), [(["x", "y"], ["x", "y"]), ([2001, 2002], ["2001", "2002"])])
def test_a_band_above_the_header_is_not_the_header(write, names, columns):
    table = read(write(Data=Page([["id", "Size"], [None, *names], *PLAIN[1:]], [(0, 1, 0, 0), (0, 0, 1, 2)])))
    assert (table.values.tolist(), list(table.columns), table.read_as.id_column) == (ROWS, columns, "id")


@pytest.mark.parametrize("engine", ["openpyxl", "odf"])
def test_bands_tell_repeated_names_apart(engine):
    columns = pd.MultiIndex.from_product([["before", "after"], ["x", "y"]])
    frame = pd.DataFrame([row * 2 for row in ROWS], list("abcd"), columns)
    table = read(saved(lambda file: frame.to_excel(file, engine=engine)))
    assert (list(table.columns), list(table.index)) == (["before x", "before y", "after x", "after y"], list("abcd"))


def test_codes_are_read_as_they_are_shown(write):
    rows = [["plot", "x", "y"], *([number, *row] for number, row in zip((1, 2, 30, 400), ROWS, strict=True))]
    table = read(write(Data=Page(rows, padded=(0,))))
    assert (list(table.index), table.values.tolist()) == (["001", "002", "030", "400"], ROWS)


def test_hidden_rows_are_read_and_counted(write):
    table = lowdim.read_table(write(Data=Page([["Trial"], *PLAIN], hidden=(0, 3, 4))))
    assert (table.values.tolist(), table.read_as.hidden_rows) == (ROWS, 2)


def test_lines_are_the_rows_of_the_sheet(write):
    body = write(Data=Page([[], [], *PLAIN[:3], [], ["# checked"], *PLAIN[3:]]))
    assert list(map(Dataset.of(body).open(Reading()).line_of, range(4))) == [4, 5, 8, 9]


def test_a_stray_cell_is_refused_before_its_memory_is_taken(write):
    body = write(Data=Page([*PLAIN, *[[]] * 994, [None] * 255 + [1]]))
    token = allowance.set(Allowance(host_memory=20e6))
    try:
        with pytest.raises(TooLarge, match="IV1000"):
            read(body)
    finally:
        allowance.reset(token)


def test_a_workbook_that_is_cut_short(write):
    assert refusal(write(Data=Page(PLAIN))[:700]).code == "malformed_body"


def test_workbooks_and_parquet_spell_labels_alike(write):
    for ids, labels in (([1.0, 2.5], ["1", "2.5"]), ([1e15, 12345678901.0], ["1000000000000000", "12345678901"])):
        assert read(write(Data=Page([["id", "x"], [ids[0], 1.5], [ids[1], 2]]))).index == labels
        assert read(pd.DataFrame({"id": ids, "x": [1.5, 2]}).to_parquet()).index == labels
    assert read(write(Data=Page([["id", "x"], [True, 1.5], [False, 2]]))).index == ["true", "false"]


def ods_with(attributes, shown):
    """PLAIN, with this cell in place of its 7."""
    calc = "urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0"
    cell = f'<table:table-cell xmlns:calcext="{calc}" {attributes}><text:p>{shown}</text:p></table:table-cell>'
    with ZipFile(io.BytesIO(books.ods(Data=Page(PLAIN)))) as plain, ZipFile(file := io.BytesIO(), "w") as changed:
        seven = r'<table:table-cell [^>]*office:value="7"[^>]*?(/>|>.*?</table:table-cell>)'
        changed.writestr("mimetype", plain.read("mimetype"))
        changed.writestr("content.xml", re.sub(seven, cell, plain.read("content.xml").decode()))
    return file.getvalue()


@pytest.mark.parametrize("mark", ['calcext:value-type="error"', ""], ids=["LibreOffice", "OpenOffice"])
def test_an_error_in_an_ods_cell_is_no_zero(mark):
    attributes = f'office:value-type="float" office:value="0" {mark}'
    for shown in ("#DIV/0!", "#WERT!", "Err:502"):
        assert shown in refusal(ods_with(attributes, shown)).detail
    assert pd.isna(read(ods_with(attributes, "#N/A")).values[3, 0])
    assert read(ods_with('office:value-type="float" office:value="0"', "-")).values[3, 0] == 0
