"""Spaces and line breaks inside cells do not mislead the search for the delimiter."""

import pytest

from tests.io.support import read

CELLS = [("plot 1", "plot 2"), ("1 May", "2 May"), ("1 000", "2 500"), ("555 123 44", "555 321 11"), ("1 a 2", "3 b 4")]


@pytest.mark.parametrize("title", ["", "Trial of May\n\n"])
@pytest.mark.parametrize("gap", [",", ", ", " , ", ";", "; ", "\t", "|", " | "])
@pytest.mark.parametrize("cells", CELLS)
@pytest.mark.parametrize("n_rows", [2, 40])
def test_spaces_inside_cells(title, gap, cells, n_rows):
    numbers = [[row % 7, row * row % 5] for row in range(n_rows)]
    lines = [gap.join([str(x), cells[x % 2], str(y)]) for x, y in numbers]
    table = read(title + "\n".join([gap.join(["x", "the note", "y"]), *lines]), metadata_columns=["the note"])
    assert (list(table.columns), table.values.tolist()) == (["x", "y"], numbers)


@pytest.mark.parametrize("body", ["x,mass,y\n0,1 000,3\n1,2 500,5\n", "0, 1 000, 3\n1, 2 500, 5\n"])
def test_thousands_between_spaces_are_read(body):
    assert read(body).values.tolist() == [[0, 1000, 3], [1, 2500, 5]]


@pytest.mark.parametrize("head", ["", "x y\n", "Trial of May, with oak, ash\nx y\n", '"x, mm" "y, mm"\n'])
def test_decimal_commas_between_spaces(head):
    assert read(head + "0,1 2,3\n1,5 2,0\n4,1 5,2\n").values.tolist() == [[0.1, 2.3], [1.5, 2], [4.1, 5.2]]


def test_a_wide_table_of_decimal_commas_between_spaces():
    for first in ("1,5", "11,5", "111,5", "1111,5"):
        assert read("\n".join(" ".join([first, *[f"{row},5"] * 400]) for row in (7, 2, 4))).values.shape == (3, 401)


@pytest.mark.parametrize("gap", ",;\t")
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_cells_of_many_lines(gap, end):
    remark = '"' + f'Seen 1 2 3; ""late"", 4,5 | 6{end}' * 50 + '"'
    lines = [gap.join([str(x), remark, str(x * x)]) for x in (4, 1, 3)]
    table = read(end.join([gap.join(["x", "remark", "y"]), *lines]))
    assert (list(table.columns), table.values.tolist()) == (["x", "y"], [[4, 16], [1, 1], [3, 9]])


@pytest.mark.parametrize("n_marks", [1, 2, 5000])
def test_inch_marks_open_no_cell(n_marks):
    lines = [f"""{row % 7};pipe of 5{'"' * (row < n_marks)};{row % 5}""" for row in range(5000)]
    assert read("\n".join(["x;part;y", *lines])).values.tolist() == [[row % 7, row % 5] for row in range(5000)]
