"""Which cells are labels, features and metadata, and what is refused."""

import numpy as np
import openpyxl
import pandas as pd
import pytest

from lowdim.errors import Error
from tests.harness.server import npy
from tests.io.support import read, saved

ROWS = [[1, 2], [3, 5], [4, 4]]


@pytest.mark.parametrize(
    ("body", "index", "columns", "metadata"),
    [
        ("1,2\n3,5\n4,4", "012", "01", ""),
        ("1   2 \n 3\t5\n4 4\n", "012", "01", ""),
        ("1,2,\n3,5,\n4,4,\n", "012", "01", ""),
        ("a,1,2\nb,3,5\nc,4,4\n", "abc", "01", ""),
        ("x,y\n1,2,\n3,5,\n4,4,\n", "012", "xy", ""),
        ("x,y\na,1,2\nb,3,5\nc,4,4\n", "abc", "xy", ""),
        (",0,1\n0,1,2\n1,3,5\n2,4,4\n", "012", "01", ""),
        ("x,ID,y\n1,7,2\n3,8,5\n4,9,4\n", "789", "xy", ""),
        ("patient_id,x,y\n7,1,2\n8,3,5\n9,4,4\n", "789", "xy", ""),
        ("site_id,x,y\n7,1,2\n7,3,5\n9,4,4\n", "012", "xy", ["site_id"]),
        ("plot,x,y\n01,1,2\n2A,3,5\n3,4,4\n", ["01", "2A", "3"], "xy", ""),
        ("g,x,y,d,b\nu,1,2,2026-01-02,TRUE\nu,3,5,2026-01-03,FALSE\nv,4,4,,TRUE\n", "012", "xy", "gdb"),
        ("Trial, May\nRun,42,,\n\n,x,y,\na,1,2,\n,,,\nb,3,5,\nc,4,4,\n", "abc", "xy", ""),
        ("sep=;\nx;y\n1,0;2\n3;5,0\n4;4\n", "012", "xy", ""),
        ("# x y\n1 2\n3 5\n4 4\n", "012", "xy", ""),
        ('"7","9"\n1,2\n3,5\n4,4\n', "012", "79", ""),
        ("Sample,7,9\na,1,2\nb,3,5\nc,4,4\n", "abc", "79", ""),
        ("colour,x,y\n#FF0000,1,2\n#00FF00,3,5\n#AABBCC,4,4\n", ["#FF0000", "#00FF00", "#AABBCC"], "xy", ""),
        (",plot,x,y\n,01,1,2\n,02,3,5\n,03,4,4\n", ["01", "02", "03"], "xy", ""),
        ("x,zip,y\n1,01234,2\n3,10115,5\n4,10115,4\n", "012", "xy", ["zip"]),
        ("NO,y\n1,2\n3,5\n4,4\n", "012", ["NO", "y"], ""),
        ("label,Group,numOtus,x,y\n0.03,a,2,1,2\n0.03,b,2,3,5\n0.03,c,2,4,4\n", "abc", "xy", ["label", "numOtus"]),
        (saved(pd.DataFrame({"v": ROWS, "g": pd.Categorical([1, 1, 2])}).to_parquet), "012", ["v[0]", "v[1]"], "g"),
        ("#x,y\n1,2\n3,5\n4,4\n", "012", "xy", ""),
        ("#SampleID\tx\ty\n#q2:types\tnumeric\tnumeric\na\t1\t2\nb\t3\t5\nc\t4\t4\n", "abc", "xy", ""),
        ("# From biom\n#OTU ID\ta\tb\tc\ttaxonomy\nx\t1\t3\t4\tk; p\ny\t2\t5\t4\tk; q\n", "abc", "xy", ""),
        ('[{"x": 1, "y": 2, "z": "10115"}, {"y": 5, "x": 3, "z": "10115"}, {"x": 4, "y": 4}]', "012", "xy", "z"),
        ('{"data": [["1", "2"], ["3", "5"], ["4", "4"]]}', "012", "01", ""),
        ('{"data": {"x": [1, 3, 4], "y": [2, 5, 4]}, "index": [7, 8, 9]}', "789", "xy", ""),
        (npy(np.asfortranarray(ROWS, dtype=">i2")), "012", "01", ""),
        (saved(pd.DataFrame(ROWS, range(3, 9, 2), ["x", "y"]).to_parquet), "357", "xy", ""),
    ],
)
def test_one_table_in_many_forms(body, index, columns, metadata):
    table = read(body)
    assert table.values.tolist() == ROWS
    assert (list(table.index), list(table.columns), list(table.metadata)) == (
        list(index),
        list(columns),
        list(metadata),
    )


@pytest.mark.parametrize(
    ("body", "code", "place", "mention"),
    [
        ("id,x,y\na,1,2\nb,3,<LOD\nc,4,4\n", "invalid_table", ("b", "y"), "na_values"),
        ("id,x,y\na,1,<LOD\nb,3,n.d.\nc,4,4\n", "invalid_table", ("a", "y"), "metadata_columns"),
        ("x,y\n$12,2\n€13,3\n$15,4\n", "invalid_table", ("0", "x"), "plain number"),
        ("x,y\n1,2.5 kg\n3,3.5 kg\n5,4 kg\n", "invalid_table", ("0", "y"), "units"),
        ('x,y\n1,"1,200"\n3,"2,400"\n', "invalid_table", (None, None), "decimal"),
        ("1.2.3,2,3\n4,5,6\n7,8,1\n", "invalid_table", ("0", "0"), "number"),
        ("a;b\n1;2\n#NV;1\n7;7\n", "invalid_table", ("1", "a"), "number"),
        ("A,ND,3\nB,2,3\nC,5,7\n", "invalid_table", ("A", "0"), "na_values"),
        ("Pb,y\n<LOD,2\nn.d.,3\n0.4,9\n", "invalid_table", ("0", "Pb"), "number"),
        ("x,y\n1,1.5kg\n3,2kg\n", "invalid_table", ("0", "y"), "units"),
        ("Team,1990,2000,2005\nA,15,21,3\nB,2,33,1\n", "invalid_table", (None, None), "header=true"),
        ("x,y\n1,2\n3,inf\n", "invalid_table", ("1", "y"), "finite"),
        ("x,y\n1,2\n3\n4,5\n", "invalid_table", (None, None), "Line 3"),
        ("x,y\n1,2\n3,4,5\n4,5\n", "invalid_table", (None, None), "Line 3"),
        ('x,y,z\n1,2,a\n3,4,"b\n4,5,c\n', "malformed_body", (None, None), "quote"),
        ("400,410,420\n.1,.4,.2\n.3,.1,.9\n", "invalid_table", (None, None), "header=true"),
        ("x;y\n1.200;5\n2.400;7\n", "invalid_table", (None, None), "thousands"),
        ("x,y1,23,54,4", "invalid_table", (None, None), "--data-binary"),
        ("x,y\n1,2\n" + "9" * 100_000 + "x,1\n", "invalid_table", ("1", "x"), "number"),
        ("x,y\n", "invalid_table", (None, None), "no rows"),
        ("x,x\n1,2\n3,4\n", "duplicate_labels", (None, "x"), "'x'"),
        ('{"data": [[1, Infinity]]}', "malformed_body", (None, None), "null"),
        ("[" + "[1,2]," * 3000 + "[1,[2]]]", "invalid_table", ("3000", "1"), "list"),
        ("[" + "[1,2]," * 3000 + "[1],[2,3,4]]", "invalid_table", ("3000", None), "cells"),
        ("[" + "[1,2]," * 3000 + "]", "malformed_body", (None, None), "comma"),
        (b"\xd0\xcf\x11\xe0" + bytes(60), "malformed_body", (None, None), "workbook is damaged"),
        (npy(np.array([{}, []], dtype=object)), "unsupported_format", (None, None), "objects"),
        (npy(np.eye(3))[:-1], "malformed_body", (None, None), "cut short"),
        (saved(pd.DataFrame(ROWS).to_parquet)[:-9], "malformed_body", (None, None), "Parquet"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_refusals_name_the_cause(body, code, place, mention):
    with pytest.raises(Error) as caught:
        read(body)
    assert (caught.value.code, (caught.value.row, caught.value.column)) == (code, place)
    assert mention in caught.value.detail


def test_options_settle_what_is_ambiguous():
    table = read(
        'n,x,"a,b",y\n1,-999,2,<LOD\n2,4,5,6\n', id_column="n", na_values=["-999", "<lod"], metadata_columns=["a,b"]
    )
    assert (list(table.index), list(table.metadata)) == (["1", "2"], ["a,b"])
    np.testing.assert_array_equal(table.values, [[np.nan, np.nan], [4, 6]])


def test_a_row_of_text_above_samples_in_columns_is_metadata():
    table = read("gene,a,b,c\ndiet,fat,fat,lean\nx,1,3,4\ny,2,5,4\n", samples_in="columns")
    assert (table.values.tolist(), table.metadata) == (ROWS, {"diet": ["fat", "fat", "lean"]})


def test_a_workbook_with_notes_first_and_its_table_off_the_corner():
    book = openpyxl.Workbook()
    book.active["A1"] = "Read me"
    sheet = book.create_sheet("Data")
    for row in (
        [],
        [None, "Trial"],
        [],
        [None, "site", "x", "y"],
        *([None, label, *row] for label, row in zip("abc", ROWS, strict=True)),
    ):
        sheet.append(row)
    table = read(saved(book.save))
    assert (table.values.tolist(), list(table.index), list(table.columns)) == (ROWS, list("abc"), list("xy"))


def test_npy_is_read_without_a_copy():
    body = npy(np.eye(4))
    assert np.shares_memory(read(body).values, np.frombuffer(body, np.uint8))


@pytest.mark.parametrize(
    ("body", "labels"),
    [
        ("0,3.5,4.5\n3.5,0,5.5\n4.5,5.5,0\n", "012"),
        (",c,a,b\na,4.5,0,3.5\nb,5.5,3.5,0\nc,0,4.5,5.5\n", "abc"),
        (",a,b,c\na,0,3.5,4.5\nb,,0,5.5\nc,,,0\n", "abc"),
        (",a,b,c\na,,,\nb,3.5,,\nc,4.5,5.5,\n", "abc"),
        ("a\t0\nb\t3.5\t0\nc\t4.5\t5.5\t0\n", "abc"),
        ("a\nb 3.5\nc 4.5 5.5\n", "abc"),
        ("    a   b\nb 3.5\nc 4.5 5.5\n", "abc"),
        ("3.5\n4.5 5.5\n", "012"),
        ("3\n0\n3.5\t0\n4.5\t5.5\t0\n", "012"),
        ("3\n1\t0\n2\t3.5\t0\n3\t4.5\t5.5\t0\n", "123"),
        ("3\n1\n2\t3.5\n3\t4.5\t5.5\n", "123"),
        ("7\n8\t3.5\n9\t4.5\t5.5\n", "789"),
        ("    1   2\n2 3.5\n3 4.5 5.5\n", "123"),
        ('"","1","2","3"\n"1",0,NA,NA\n"2",3.5,0,NA\n"3",4.5,5.5,0\n', "123"),
        (",1,2,3\n1,,,\n2,3.5,,\n3,4.5,5.5,\n", "123"),
        ("a,,\nb,3.5,\nc,4.5,5.5\n", "abc"),
        (",0.5,1.5,4.0\n0.5,0,3.5,4.5\n1.5,3.5,0,5.5\n4.0,4.5,5.5,0\n", ["0.5", "1.5", "4.0"]),
        ("state,WA,ID,OR\nWA,0,3.5,4.5\nID,3.5,0,5.5\nOR,4.5,5.5,0\n", ["WA", "ID", "OR"]),
        ("3\nSite 1 0 3.5 4.5\nSite 2 3.5 0 5.5\nSite 3 4.5 5.5 0\n", ["Site 1", "Site 2", "Site 3"]),
        ("3\nAlphaAlpha0.0 3.5 4.5\nb 3.5 0 5.5\nc 4.5 5.5\n 0\n", ["AlphaAlpha", "b", "c"]),
        ("3\n7\n8\t3.5\n9\t4.5\t5.5\n", "789"),
        ("  3\nSquir Monk\nb   3.5\nc   4.5\n    5.5\n", ["Squir Monk", "b", "c"]),
        ("3\na 0 3.5 4.5\nb 3.5 0 5.5\nc 4.5 5.5 0\n", "abc"),
        ('{"data": [3.5, 4.5, 5.5], "index": ["a", "b", "c"]}', "abc"),
        ("[[0], [3.5, 0], [4.5, 5.5, 0]]", "012"),
        (npy(np.array([3.5, 4.5, 5.5])), "012"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_distances_in_many_forms(body, labels):
    table = read(body, "distances")
    assert (table.values.tolist(), list(table.index)) == ([[0, 3.5, 4.5], [3.5, 0, 5.5], [4.5, 5.5, 0]], list(labels))
