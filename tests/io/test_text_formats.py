"""Text formats with a signature, headers of several rows, line numbers and charsets."""

import io

import numpy as np
import pandas as pd
import pytest
from scipy.io import arff

import lowdim
from lowdim.errors import Error
from lowdim.io.options import Reading, Sampling
from lowdim.io.readers import payload_of, text_body
from lowdim.server.tasks.upload import Upload
from lowdim.spool import Blob
from tests.io.support import read

ROWS = [[1, 2], [3, 5], [4, 4]]
LINE_ENDS = pytest.mark.parametrize("end", ["\n", "\r\n", "\r"], ids=repr)
GCT_2 = "#1.2\n2\t3\nName\tDescription\ta\tb\tc\nx\t17\t1\t3\t4\ny\t5' end\t2\t5\t4\n"
GCT_3 = "#1.3\n2\t3\t0\t1\nid\ta\tb\tc\ndose\t0\t0\t5\nx\t1\t3\t4\ny\t2\t5\t4\n"
GEO = (
    '!Series_title\t"A 5" pot"\n\n!Sample_title\t"u"\t"v"\t"w"\n!series_matrix_table_begin\n'
    '"ID_REF"\t"a"\t"b"\t"c"\n"x"\t1\t3\t4\n"y"\t2\t5\t4\n!series_matrix_table_end\n'
)
ARFF = (
    "% A long preface.\n" * 60 + "@RELATION trial\n\n@ATTRIBUTE 'leaf size' REAL\n@attribute y\tinteger\n"
    "@attribute bed {1,2}\n@DATA\n1,2,1\n% A note\n3,?,2\n4,4,2\n"
)


def opened(text, purpose="features"):
    return payload_of(text.encode()).open(Reading(), purpose)


def refusal(text, **options):
    with pytest.raises(Error) as caught:
        read(text, **options)
    return caught.value


@LINE_ENDS
@pytest.mark.parametrize(
    ("text", "n_rows", "columns"),
    [
        (GCT_2, 0, {1}),
        (GCT_2.replace("#1.2\n2\t3", "#1.2\t\t\t\t\n2\t3\t\t\t").replace("\t", ","), 0, {1}),
        (GCT_3, 1, set()),
        (GEO, 0, set()),
    ],
    ids=["1.2", "1.2 from a spreadsheet", "1.3", "GEO"],
)
def test_expression_formats_say_how_they_lie(text, n_rows, columns, end):
    cells = opened(text.replace("\n", end)).whole()
    assert (cells.samples_in, cells.annotation_rows, cells.annotation_columns) == ("columns", n_rows, columns)
    assert (cells.names[-3:], cells.index_column) == (list("abc"), 0)
    assert cells.numbers[n_rows:, -3:].T.tolist() == ROWS


@LINE_ENDS
@pytest.mark.parametrize("words", [['"', "#", "'="], ["The", "the", "THE"], ["7", "NA", "a,b"], ["\xa0", "é", "id"]])
def test_any_word_has_a_vector(words, end):
    table = read(f"3 2{end}" + "".join(f"{word} {x} {y} {end}" for word, (x, y) in zip(words, ROWS, strict=True)))
    assert (table.values.tolist(), list(table.index), table.read_as.format) == (ROWS, words, "word2vec")


@pytest.mark.parametrize(
    "text",
    ["3 2\n4 5\n6 1\n", "2 1\n4 5\n6 1\n", "1 2\na 4 5\nb 6 1\n", "2\na 0 1\nb 1 0\n", "#1.2 mm\n1 2\n4 3\n"],
)
def test_plain_text_is_not_taken_for_another_format(text):
    assert opened(text).format == "text"


@LINE_ENDS
def test_arff_agrees_with_scipy(end):
    expected, _ = arff.loadarff(io.StringIO(ARFF))
    table = read(ARFF.replace("\n", end))
    np.testing.assert_array_equal(table.values, np.c_[expected["leaf size"], expected["y"]])
    assert (list(table.columns), table.metadata) == (["leaf size", "y"], {"bed": ["1", "2", "2"]})


def test_arff_strings_may_hold_anything():
    table = read("@relation r\n@attribute x real\n@attribute s string\n@data\n1, 'it\\'s, 5%'\n2\t\"b c\" % Note\n")
    assert table.metadata == {"s": ["it's, 5%", "b c"]}


@pytest.mark.parametrize(
    ("text", "line", "mention"),
    [
        ("Trial\n\nx,y\n1,2\n# Note\n3,4,5\n4,5\n6,7\n", 6, "'3,4,5'"),
        ('x,y,z\n1,2,"a\nb"\n\n3,4,"b\n4,5,c\n', 5, "'3,4,\"b'"),
        ('\nx,"y\n1,2\n', 2, "quote"),
        ("x,y\n1,2\n2,2\n" + "3," * 500 + "\n4,5\n", 4, "3…'"),
        (GCT_2.replace("2\t3\n", "2\t4\n"), 2, "counts 4 samples"),
        (GCT_2.replace("2\t3\n", "2\n"), 2, "Line 2"),
        (GCT_2 + "z\tna\t1\n", 6, "3 cells"),
        ("3 2\na 1 2\n\nb 3\n", 4, "'b 3'"),
        (ARFF + "1,2\n", 71, "@attribute"),
        (ARFF + "{0 1}\n", None, "sparse"),
        (GEO[:-30], None, "cut short"),
        (GEO.replace('"x"\t1\t3\t4\n"y"\t2\t5\t4\n', ""), None, "supplementary"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_faults_name_their_line(text, line, mention):
    error = refusal(text)
    assert (error.line, mention in error.detail) == (line, True), error.detail


@LINE_ENDS
@pytest.mark.parametrize("block", [8, 2**21])
@pytest.mark.parametrize(
    ("text", "purpose", "lines"),
    [
        ('Trial\n\nid,x,y\n# Note\na,1,2\n\n"b\nb",3,5\n,,\nc,4,4\nd,1,1', "features", [5, 7, 10, 11]),
        ("x,y\n1,2\n,\n\n3,5\n", "new rows", [2, 3, 5]),
        (GCT_3, "features", [4, 5, 6]),
        (GEO, "features", [6, 7]),
        (ARFF, "features", [67, 69, 70]),
        ("2 2\n# 1 2\n\nb 3 5\n", "features", [2, 4]),
    ],
    ids=["csv", "new rows", "GCT", "GEO", "ARFF", "word2vec"],
)
def test_rows_know_their_lines(text, purpose, lines, block, end, monkeypatch):
    monkeypatch.setattr(text_body, "BLOCK", block)
    reader = opened(text.replace("\n", end), purpose)
    assert [reader.line_of(row) for row in range(len(reader.whole().numbers))] == lines


@pytest.mark.parametrize("directive", ["#q2:types", '"#Q2:types"'])
def test_columns_that_qiime_calls_categorical(directive):
    text = f"id\tx\tlot\ty\n{directive}\tnumeric\tCategorical\t\na\t1\t1.10\t2\nb\t3\t1.1\t5\nc\t4\t2\t4\n"
    assert read(text).values.tolist() == ROWS
    assert read(text).metadata["lot"] == read(text, "metadata").metadata["lot"] == ["1.10", "1.1", "2"]


@pytest.mark.parametrize("levels", [None, ["side", "part"]])
@pytest.mark.parametrize("index", [None, pd.Index([7, 3, 5]), pd.Index(list("abc"), name="id"), pd.RangeIndex(3)])
@pytest.mark.parametrize("parts", ["xyx", "xyz"])
def test_columns_of_two_levels(levels, index, parts):
    columns = pd.MultiIndex.from_arrays([list("llr"), list(parts)], names=levels)
    frame = pd.DataFrame([[1, 2, 7], [3, 5, 1], [4, 4, 2]], index, columns)
    table = read(frame.to_csv(index=index is not None))
    assert table.values.tolist() == frame.to_numpy().tolist()
    assert (list(table.columns), list(table.index)) == (list(map(" ".join, columns)), list(map(str, frame.index)))


def test_merged_cells_above_repeated_names():
    assert list(read(",l,,r,\nplot,x,y,x,y\na,1,2,3,4\nb,3,5,4,1\n").columns) == ["l x", "l y", "r x", "r y"]


@pytest.mark.parametrize("corner", ["", "Sample", "compound"])
@pytest.mark.parametrize("row", ["Site,wet,dry,wet", "Label,0,1,0", "Label,u,v,u"])
def test_a_row_of_classes_is_no_header(corner, row):
    cells = opened(f"{corner},a,b,c\n{row}\nx,1,3,4\ny,2,5,4\nz,2,1,1\n").whole()
    assert (cells.names, len(cells.numbers)) == ([corner, "a", "b", "c"], 4)


@pytest.mark.parametrize("text", ["x;y\n1.200;5\n2.400;7\n", "400,410,420\n.1,.4,.2\n.3,.1,.9\n"])
def test_each_fix_reads_an_ambiguous_table(text):
    assert [len(read(text, **fix)) for fix in refusal(text).fixes]


def uploaded(body, content_type):
    dataset, options = Upload(Sampling, Blob(body), content_type).unpack()
    return dataset.samples(options)


TOWNS = "id,x,y\nŁódź,1,2\nPlzeň,3,5\n"


@pytest.mark.parametrize(
    ("encoding", "charset"),
    [("cp1250", "windows-1250"), ("iso8859-2", '"ISO-8859-2"'), ("utf-16-le", "UTF-16LE"), ("utf-8-sig", "latin1")],
)
def test_a_declared_charset(encoding, charset):
    assert uploaded(TOWNS.encode(encoding), f"text/csv; charset={charset}").index == ["Łódź", "Plzeň"]


def test_each_part_has_its_own_charset():
    def part(name, text, charset):
        head = f'--b\r\nContent-Type: text/csv; charset={charset}\r\nContent-Disposition: form-data; name="{name}"'
        return f"{head}\r\n\r\n{text}\r\n".encode(charset)

    body = part("data", TOWNS, "cp1250") + part("metadata", "id,g\nPlzeň,ž\nŁódź,ś\n", "iso-8859-2") + b"--b--\r\n"
    assert uploaded(body, "multipart/form-data; boundary=b").metadata == {"g": ["ś", "ž"]}


def test_a_charset_is_only_for_text():
    np.save(file := io.BytesIO(), ROWS)
    assert uploaded(file.getvalue(), "application/octet-stream; charset=binary").values.tolist() == ROWS
    with pytest.raises(lowdim.Error, match="is not 'zlib9'"):
        uploaded(TOWNS.encode(), "text/csv; charset=zlib9")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("labels", [["€", "café", "naïve"], ["ñ", "™", "µg/L"], ["„groß“", "ö", "x"]])
def test_labels_that_look_like_no_prose(labels, encoding):
    text = "id,x\n" + "".join(f"{label},{at}\n" for at, label in enumerate(labels))
    assert uploaded(text.encode(encoding), "text/csv; charset=utf-8").index == labels


def test_a_byte_order_mark_outranks_a_charset():
    assert uploaded(TOWNS.encode("utf-16"), "text/csv; charset=latin1").index == ["Łódź", "Plzeň"]


def test_words_that_were_cut_within_a_character():
    words = ["café".encode(), "日本".encode(), "日本".encode()[:-1], "日本".encode()[:-2]]
    body = b"4 2\n" + b"".join(word + b" 1 2\n" for word in words)
    assert read(body).index == ["café", "日本", r"日\xe6\x9c", r"日\xe6"]


@pytest.mark.parametrize("block", [1, text_body.BLOCK])
def test_minus_666_is_missing_only_in_the_annotation_of_gct(block, monkeypatch):
    monkeypatch.setattr(text_body, "BLOCK", block)
    lines = ["#1.3", "2 3 1 2", "id symbol a b c", "dose -666 10 -666.0 1", "drug -666 u v -666"]
    lines += ["x -666 1 3 4", "-666 Y 2 -666 4"]
    table = read("\n".join(lines).replace(" ", "\t"))
    assert (table.columns, table.values.tolist()) == (["x", "-666"], [[1, 2], [3, -666], [4, 4]])
    np.testing.assert_equal(table.metadata, {"dose": [10, np.nan, 1], "drug": ["u", "v", None]})
    assert table.feature_metadata == {"symbol": [None, "Y"]}
