"""Numbers with marks between their thousands, a currency or a per cent sign."""

import pandas as pd
import pytest

from lowdim.errors import Error
from lowdim.io.readers import text_body
from tests.io.books import Page, xlsx
from tests.io.support import read

VALUES = [20291.32, 950.5, -1234567.0, 3.25]


def marks(group, decimal):
    return lambda x: f"{x:,.2f}".translate(str.maketrans(",.", group + decimal))


SPELLINGS = {
    "commas": marks(",", "."),
    "points": marks(".", ","),
    "spaces": marks(" ", ","),
    "no-break spaces": marks("\N{NO-BREAK SPACE}", ","),
    "narrow spaces": marks("\N{NARROW NO-BREAK SPACE}", "."),
    "apostrophes": marks("'", "."),
    "dollars": lambda x: f"{'-' * (x < 0)}${abs(x):,.2f}",
    "accounts": lambda x: f"(${-x:,.2f})" if x < 0 else f"${x:,.2f}",
    "brackets": lambda x: f"({-x:,.2f})" if x < 0 else f"{x:,.2f}",
    "a minus behind": lambda x: marks(".", ",")(abs(x)) + "-" * (x < 0),
    "euros": lambda x: marks(".", ",")(x) + " €",
    "per cent": lambda x: f"{x}%",
}
WRITERS = {
    "csv": lambda frame: frame.to_csv(index=False),
    "semicolons": lambda frame: frame.to_csv(index=False, sep=";"),
    "bare tabs": lambda frame: frame.to_csv(index=False, sep="\t", header=False),
    "bare semicolons": lambda frame: frame.to_csv(index=False, sep=";", header=False),
    "xlsx": lambda frame: xlsx(only=Page([list(frame), *frame.to_numpy().tolist()])),
    "records": lambda frame: frame.to_json(orient="records"),
    "parquet": lambda frame: frame.to_parquet(),
}


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_each_spelling_in_each_format(spelling, writer):
    frame = pd.DataFrame({"x": VALUES, "y": VALUES[::-1]})
    assert read(WRITERS[writer](frame.map(SPELLINGS[spelling]))).values.tolist() == frame.to_numpy().tolist()


@pytest.mark.parametrize(
    ("body", "by_point", "by_comma"),
    [
        ('x,y\n"1,200",5\n"2,400",7\n', 1200, 1.2),
        ("x\ty\n$1,200\t5\n$950\t7\n", 1200, 1.2),
        ("x;y\n1.200;5\n2.400;7\n", 1.2, 1200),
    ],
)
def test_two_meanings_are_refused_with_both_fixes(body, by_point, by_comma):
    with pytest.raises(Error) as caught:
        read(body)
    assert {fix["decimal"]: read(body, **fix).values[0, 0] for fix in caught.value.fixes} == {
        ".": by_point,
        ",": by_comma,
    }


@pytest.mark.parametrize("block", [64, text_body.BLOCK])
@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize(
    ("early", "late", "last", "numbers"),
    [
        ("7", "1,200", "1,200.5", [7, 1200, 1200.5]),
        ("1,200", "1,200", "0,5", [1.2, 1.2, 0.5]),
        ("7", "1.200", "1.200,5", [7, 1200, 1200.5]),
    ],
)
def test_a_late_cell_tells_the_meaning_of_all(early, late, last, numbers, delimiter, block, monkeypatch):
    monkeypatch.setattr(text_body, "BLOCK", block)
    monkeypatch.setattr("lowdim.io.readers.text.BLOCK", 2**21)
    body = pd.DataFrame({"x": [early] * 100 + [late] * 100 + [last], "y": 3}).to_csv(index=False, sep=delimiter)
    assert read(body).values[[0, 100, 200], 0].tolist() == numbers


@pytest.mark.parametrize("block", [1, text_body.BLOCK])
@pytest.mark.parametrize("cells", [("$1", "€2"), ("5%", "$5"), ("1,20,0", "2.5"), ("3.5 kg", "4.5 kg"), ("<5", "7")])
def test_what_is_no_column_of_numbers(cells, block, monkeypatch):
    monkeypatch.setattr(text_body, "BLOCK", block)
    with pytest.raises(Error):
        read(f"x\ty\n1\t{cells[0]}\n2\t{cells[1]}\n", features=["x", "y"])


@pytest.mark.parametrize(
    "cells",
    [
        ("192.168.100.200",) * 2,
        ("612 345 678", "+34 612 345 678"),
        ("05.01.2026", "2026-01-05"),
        ("1.2.3", "1.10.0"),
        ("10%", "none"),
        ("(1)", "(2)"),
    ],
)
def test_codes_are_no_numbers(cells):
    with pytest.raises(Error):
        read(f"x;y\n1,5;{cells[0]}\n2,5;{cells[1]}\n", features=["x", "y"])


def test_labels_and_metadata_stay_as_written():
    body = "id\tdose\tx\n1,200\t5%\t$1\n2,400\t10%\t$2\n"
    table = read(body, metadata_columns=["dose"])
    assert (table.index, table.metadata, table.values.tolist()) == (
        ["1,200", "2,400"],
        {"dose": ["5%", "10%"]},
        [[1], [2]],
    )
    assert read(body, "metadata").metadata["dose"] == ["5%", "10%"]


def test_decimal_commas_in_metadata_alone():
    assert read("x;y;w\n1;2;0,5\n2;3;1,5\n", metadata_columns=["w"]).metadata["w"].tolist() == [0.5, 1.5]


def test_a_mark_of_missing_among_formatted_numbers():
    assert read("x,y\n$1,1\nND,2\nND,2\n$3,4\n", na_values=["ND"]).values[::3].tolist() == [[1, 1], [3, 4]]
