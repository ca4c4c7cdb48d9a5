"""Which row is the header, what lies under it, and how a model's plan reads later text and sheets."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lowdim.errors import Error
from lowdim.io.numbers import parsed
from lowdim.io.options import Reading
from lowdim.io.plan import ReadPlan
from lowdim.io.readers import payload_of, text
from lowdim.labels import numbered
from tests.io.books import Page, xlsx
from tests.io.support import read

CASES = {
    "given as absent": ("1,2,3\n.1,.4,.2\n.3,.1,.9", {"header": False}, {"index": ["0", "1", "2"]}),
    "lone column": ("word\nthe\nname", {"purpose": "metadata"}, {"index": ["the", "name"]}),
    "from qualtrics": (
        "StartDate,ResponseId,Q1\nStart Date,Response ID,Why?\n2026-01-05,R_1,4",
        {},
        {"index": ["R_1"]},
    ),
    "several rows": (",a,a,b\n,x,y,x\nu,1,2,3\nv,3,5,4", {}, {"index": ["u", "v"], "features": ["a x", "a y", "b x"]}),
    "usual corner": ("Sample,7,9\na,1,2\nb,3,5", {}, {"features": ["7", "9"]}),
    "names above numbers": ("Trial of May\nx,y\n1,2\n3,5", {}, {"features": ["x", "y"]}),
    "names in a comment": ("# x y\n1 2\n3 5", {}, {"features": ["x", "y"]}),
    "one name beside a corner": (
        ",soil\na,clay\nb,sand",
        {"purpose": "metadata"},
        {"index": ["a", "b"], "metadata": ["soil"]},
    ),
    "given as present": ("7,9\n1,2\n3,5", {"header": True}, {"features": ["7", "9"]}),
    "only text": ("bed,soil\na,clay\nb,sand", {}, {"refusal": "its columns are 'bed', 'soil'"}),
    "alone or with gaps": ("1,,3\n4,5,7\n2,9,1", {}, {"index": ["0", "1", "2"]}),
    "quoted numbers": ('"7","9"\n1,2\n3,5', {}, {"features": ["7", "9"]}),
    "corner above names": (",7,9\na,1,2\nb,3,5", {}, {"features": ["7", "9"]}),
    "corner above row numbers": (",7,9\n0,1,2\n1,3,5", {}, {"features": ["7", "9"]}),
    "corner or missing cell": (",7,7\n4,1,2\n6,3,5", {}, {"refusal": "header=true"}),
    "all rows evenly spaced": ("1,2,3\n4,5,6\n7,8,9", {}, {"index": ["0", "1", "2"]}),
    "zero and one": ("0,1\n.1,.4\n.3,.1\n.5,.2\n.7,.9\n.2,.6", {}, {"refusal": "header=true"}),
    "years": ("1990,2000,2005\n15,21,3\n2,33,1", {}, {"refusal": "header=true"}),
    "scale after a word": ("band,400,410,420\na,15,21,3\nb,2,33,1", {}, {"refusal": "header=true"}),
    "evenly spaced first row": ("400,410,420\n.1,.4,.2\n.3,.1,.9", {}, {"refusal": "header=true"}),
    "no header": ("1,2\n3,5\n4,4", {}, {"index": ["0", "1", "2"], "features": ["0", "1"]}),
    "a hash for a corner": ("#,500,513\n1,.5,.2\n2,.3,.1", {}, {"index": ["1", "2"], "features": ["500", "513"]}),
    "a scale in a comment": ("# 400 410 420\n.1 .4 .2\n.3 .1 .9", {}, {"features": ["400", "410", "420"]}),
    "a row in a comment": ("# 3,1,9\n.1,.4,.2\n.3,.1,.9", {}, {"features": ["0", "1", "2"]}),
    "counts in a comment": ("# 2 3\n.1 .4 .2\n.3 .1 .9", {}, {"features": ["0", "1", "2"]}),
    "dashes for units": ("id,x,y\n,-,-\na,1,2\nb,3,5", {}, {"index": ["a", "b"]}),
    "dashes for gaps": ("x,y\n-,-\n1,2\n3,5", {"na_values": ["-"]}, {"index": ["0", "1", "2"]}),
    "quantiles": ("a,b,5%,95%\n1,2,3,5\n3,5,1,4", {}, {"features": ["a", "b", "5%", "95%"]}),
    "spaces and then a tab": ('1.5  2.5\t"a b"\n3.5  1.0\t"c d e"', {}, {"index": ["0", "1"], "features": ["0", "1"]}),
    "spaces within tabs": ("x\tplace\n1\t1.5 2.5\n3\t3.5 1.0", {"features": ["x"]}, {"metadata": ["place"]}),
}


@pytest.mark.parametrize("case", CASES)
def test_the_header_is_found(case):
    body, options, expected = CASES[case]
    if "refusal" in expected:
        with pytest.raises(Error, match=expected["refusal"]):
            read(body + "\n", **options)
        return
    table = read(body + "\n", **options)
    found = {"index": list(table.index), "features": list(table.columns), "metadata": list(table.metadata)}
    assert expected.items() <= found.items()


def opened(body, plan=None, **options):
    payload = payload_of(body.encode() if isinstance(body, str) else body)
    return payload.open_for(Reading(**options), plan, "new rows") if plan else payload.open(Reading(**options))


@pytest.mark.parametrize(
    ("row", "units"),
    [
        (",m,degC,mg/L", [None, "m", "degC", "mg/L"]),
        ("-,mm,kg,m/s", [None, "mm", "kg", "m/s"]),
        (",(cm),[%],-", [None, "cm", "%", None]),
        (",,µS/cm,", [None, None, "µS/cm", None]),
        (",m,m,m", [None, "m", "m", "m"]),
        (",kg/m³,cells/mL,shells", [None, "kg/m³", "cells/mL", "shells"]),
        ("Units,bags,1,", None),
        ("Units,bags,crates,", [None, "bags", "crates", None]),
        *((row, None) for row in ("Site,wet,dry,wet", ",wet,dry,wet", "Sex,m,f,m", ",m,f,m", ",M,F,M", ",A,C,A")),
        *((row, None) for row in (",min,max,min", "s0,ND,<LOD,ND", ",(ND),n/d,<5", ",NA,n/a,", "s0,-,-,-")),
    ],
)
def test_a_row_of_units(row, units):
    lines = ["site,x,y,z", row, "a,1,3,4", "b,2,5,4"]
    for body in ("\n".join(lines), xlsx(only=Page([line.split(",") for line in lines]))):
        cells = opened(body).whole()
        assert (cells.feature_metadata.get("unit"), len(cells.numbers)) == (units, 2 if units else 3)


def plan_of(features, **options):
    return ReadPlan(features, options=Reading(**options))


GRID = plan_of(["400", "410", "420"], header=True)
COMMAS = plan_of(["x", "y"], header=True, decimal=",")


@pytest.mark.parametrize(
    ("plan", "body", "rows"),
    [
        (plan_of(["x", "y"]), "x,y\n", []),
        (plan_of(["x", "y"]), "x;y", []),
        (plan_of(["x", "y"]), "x,y\nmm,kg\n1,2\n", [[1, 2]]),
        (plan_of(["x", "y", "z"]), "400,410,420\n.1,.4,.2\n", [[400, 410, 420], [0.1, 0.4, 0.2]]),
        (plan_of(["x", "y"]), '"7","9"\n1,2\n', [[7, 9], [1, 2]]),
        (plan_of(["x", "y"], delimiter="|"), "1,2\n", [[1, 2]]),
        (GRID, "400,410,420\n.1,.4,.2\n", [[0.1, 0.4, 0.2]]),
        (GRID, "400,410,420\n", []),
        (GRID, "400,410,7\n", [[400, 410, 7]]),
        (COMMAS, "x\ty\n1,250\t2.500\n", [[1.25, 2500]]),
        (COMMAS, "x\ty\n1,250\t2.5\n", [[1250, 2.5]]),
        (COMMAS, "x,y\n1.250,2.500\n", [[1.25, 2.5]]),
        (plan_of(["x", "y"], header=True), 'x,y\n"1,250",2\n', [[1250, 2]]),
    ],
)
def test_new_rows_are_read_by_the_plan(plan, body, rows):
    assert opened(body, plan).whole().numbers.tolist() == rows


def test_the_callers_options_outrank_the_plan():
    assert opened("x\ty\n1,250\t2\n", COMMAS, decimal=".").whole().numbers.tolist() == [[1250, 2]]
    assert len(opened("400,410,420\n1,4,2\n", GRID, header=False).whole().numbers) == 2


def test_numbers_that_may_be_another_grid():
    with pytest.raises(Error, match="header=true"):
        opened("500,510,520\n.1,.4,.2\n", GRID)


def test_the_sheet_of_the_fit():
    plan, page = plan_of(["x", "y"], sheet="clean"), Page([["x", "y"], [1, 2], [3, 5]])
    assert opened(xlsx(raw=page, clean=page), plan).found["sheet"] == "clean"
    assert opened(xlsx(raw=page, clean=page), plan, sheet="raw").found["sheet"] == "raw"
    assert opened(xlsx(raw=page), plan).found["sheet"] == "raw"
    with pytest.raises(Error) as caught:
        opened(xlsx(raw=page, new=page), plan)
    assert sorted(fix["sheet"] for fix in caught.value.fixes) == ["new", "raw"]


NUMBERS = st.sampled_from(["0", "1", "-2.5", "1e3", "1.250", " 7", str(2**70)]) | st.floats(-1e9, 1e9).map(repr)
ODD = ["", "NA", "007", "+1", ".5", "1_0", "1e999", "true", "a b", "é", "#1", "# a", "'=1", "12%", '"1,5"', '"a""b"']


@st.composite
def requests(draw):
    features = draw(st.sampled_from([["x", "y"], ["1", "0"], numbered(2)]))
    names = draw(st.permutations([*features, *draw(st.sampled_from([[], ["id"], ["note", " site"]]))]))
    odd = NUMBERS | st.sampled_from(ODD)
    cells = [odd if name not in features or draw(st.integers(0, 5)) == 0 else NUMBERS for name in names]
    rows = [names][: draw(st.integers(0, 3))] + draw(st.lists(st.tuples(*cells), min_size=1, max_size=3))
    delimiter, end = draw(st.sampled_from(",;\t")), draw(st.sampled_from(["\n", "\r\n"]))
    plan = plan_of(features, header=draw(st.sampled_from([None, True])), decimal=draw(st.sampled_from([None, ","])))
    return "".join(delimiter.join(row) + end for row in rows), plan


def seen(reader, plan):
    cells = parsed(reader.whole(), ".")
    others = {at for at, name in enumerate(cells.names or ()) if name not in plan.feature_set}
    texts = cells.text_cells
    places = zip(texts.rows.tolist(), texts.columns.tolist(), strict=True) if texts else ()
    written = dict(zip(places, texts.text.to_pylist() if texts else (), strict=True))
    words = {at: cell for at, cell in written.items() if np.isnan(cells.numbers[at]) or (at[1] in others and not at[1])}
    return cells.names, cells.numbers, words, [reader.line_of(row) for row in range(len(cells.numbers))]


@given(requests())
@settings(max_examples=200, derandomize=True, deadline=None)
def test_few_rows_give_the_cells_that_many_do(request):
    body, plan = request
    if few := text._few_rows(payload_of(body.encode()).content, Reading(), plan):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(text, "FEW_BYTES", 0)
            np.testing.assert_equal(seen(few, plan), seen(opened(body, plan), plan))
