"""JSON as services, pandas, R and the biom package write it."""

import gzip
import json

import numpy as np
import pandas as pd
import pytest

import lowdim
from lowdim.io.numbers import parsed
from lowdim.io.options import Reading
from lowdim.io.readers import payload_of
from tests.io.support import read

VALUES = [[1.0, 7.5], [3.0, 2.0], [4.0, 6.0]]
FRAME = pd.DataFrame(VALUES, pd.Index(["p", "q", "r"], name="plot"), ["wet", "dry"])
LINES = FRAME.reset_index().to_json(orient="records", lines=True)


def refusal(body, **options):
    with pytest.raises(lowdim.Error) as caught:
        read(body, **options)
    return caught.value


@pytest.mark.parametrize(
    "body",
    [
        LINES,
        LINES.rstrip(),
        "\ufeff\n" + LINES.replace("\n", " \r\n\r\n"),
        gzip.compress(LINES.encode()),
        FRAME.to_json(orient="table", indent=2),
        FRAME.assign(_row=FRAME.index).to_json(orient="records"),
        FRAME.reset_index().rename(columns={"plot": "id"}).to_json(orient="table"),
    ],
    ids=range(7),
)
def test_forms_of_one_table(body):
    table = read(body)
    assert (table.values.tolist(), list(table.index), list(table.columns)) == (VALUES, ["p", "q", "r"], ["wet", "dry"])
    assert not table.metadata


def test_long_lines_of_lists():
    rows = np.arange(6000.0).reshape(2, -1).tolist()
    assert read("\n".join(map(json.dumps, rows))).values.tolist() == rows


@pytest.mark.parametrize(
    "body",
    ['{"a":1}\n\n{"a":}\n', '{"a":1}\n{"a":2}\n[3]', "[1,2]\r\n\r\n[3]", "[1]\n[2]\n[[3]]", "[1]\n[2]\n[Infinity]"],
)
def test_a_fault_names_its_line(body):
    assert refusal(body).line == 3


def test_a_number_among_rows_is_refused():
    assert "mixed" in refusal("[1, [4, 6]]").detail


def test_the_table_orient_keeps_an_index_of_numbers_and_categories():
    table = read(FRAME.set_axis([10, 20, 35]).assign(dose=pd.Categorical([1, 2, 1])).to_json(orient="table"))
    assert (list(table.index), table.metadata) == (["10", "20", "35"], {"dose": ["1", "2", "1"]})


@pytest.mark.parametrize("n_rows", [2, 40_000])
def test_nan_is_missing_but_not_within_text(n_rows):
    rows, index = [[np.nan, 1.5]] * n_rows, [f'"NaN\\{at}' for at in range(n_rows)]
    table = read(json.dumps({"data": rows, "index": index}))
    np.testing.assert_array_equal(table.values, rows)
    np.testing.assert_array_equal(read(json.dumps(rows)).values, rows)
    assert table.index == index


@pytest.mark.parametrize("key", ["id", "sample"])
@pytest.mark.parametrize("encode", [json.dumps, lambda value: value])
@pytest.mark.parametrize("first", [2**60, 2**70, -(2**63) - 2])
def test_long_ids_stay_exact(key, encode, first):
    ids = [first, first + 1]
    table = read(encode([{key: label, "atoms": 10**23 * at} for at, label in enumerate(ids)]))
    assert (table.index, table.values.tolist()) == (list(map(str, ids)), [[0], [1e23]])
    assert read(encode({"index": ids, "data": [[1, 2] * 3000] * 2})).index == list(map(str, ids))


def test_one_column_of_lists_is_the_features():
    table = read([{"page": 4, "v": [1, 2], "tags": ["a"]}, {"page": 9, "v": None, "tags": []}])
    np.testing.assert_array_equal(table.values, [[1, 2], [np.nan, np.nan]])
    assert (list(table.columns), list(table.metadata)) == (["v[0]", "v[1]"], ["page", "tags"])
    long = read(json.dumps({"columns": ["v", "page"], "data": [[[at, 0.5], 1] for at in range(30_000)]}))
    assert long.values.shape == (30_000, 2)


@pytest.mark.parametrize("other", [[[1], [2, 3]], [[1, 2], [3, 4]]])
def test_lists_in_doubt_are_refused_with_fixes_that_work(other):
    rows = [{"v": vector, "w": cell} for vector, cell in zip(VALUES, other, strict=False)]
    fixes = refusal(rows).fixes
    assert read(rows, **fixes[0]).values.tolist() == VALUES[:2]
    assert all(read(rows, **fix) for fix in fixes)


def test_nested_numbers_are_not_left_out_of_a_fit_in_silence():
    rows = [{"place": {"east": 2}, "x": 1}, {"x": 2, "place": {"east": 5}}]
    assert refusal(rows).fixes == [{"metadata_columns": ["place"]}]
    assert "split" in refusal(FRAME.to_dict()).detail


def test_omitted_keys_are_missing_in_one_row_as_in_many():
    model = lowdim.pca(FRAME, missing="mean")
    holed, zeroed = (model.transform([[2, cell]]).values[0] for cell in (None, 0))
    for rows in (
        [{"wet": 2, "log": [1], "at": {"x": 1}}],
        [{"wet": 2, "log": [1]}, {"wet": 1, "dry": 1, "log": [1, 2]}],
    ):
        np.testing.assert_allclose(model.transform(rows).values[0], holed)
        np.testing.assert_allclose(model.transform(rows, absent_features="zero").values[0], zeroed)


def test_a_misspelt_key_is_not_filled():
    model, rows = lowdim.pca(FRAME, missing="mean"), [{"wet": 2, "dyr": 5}] * 2
    with pytest.raises(lowdim.Error, match="'dyr'") as caught:
        model.transform(rows)
    assert all(len(model.transform(rows, **fix)) == 2 for fix in caught.value.fixes)


@pytest.mark.parametrize("lists", [[[1]], [[1, 2, 3]], [[1], [1, 2]]])
def test_lists_of_another_length_are_not_filled(lists):
    model = lowdim.pca([{"v": row} for row in VALUES], missing="mean")
    with pytest.raises(lowdim.Error, match="lists"):
        model.transform([{"v": cell, "page": 1} for cell in lists])


def new_cells(value):
    return payload_of(json.dumps(value).encode()).open(Reading(), "new rows").whole()


def test_a_whole_float_is_labelled_as_an_integer():
    ids, labels = [1.0, 1e15, 2.5], ["1", "1000000000000000", "2.5"]
    assert read([{"id": label, "x": 1} for label in ids], id_column="id").index == labels
    assert read({"index": ids, "data": VALUES}).index == labels


@pytest.mark.parametrize(
    "value, names",
    [([], []), ({"data": []}, []), ({"columns": ["a"], "data": []}, ["a"]), ({"data": {"a": [], "b": []}}, ["a", "b"])],
)
def test_only_new_rows_may_be_none(value, names):
    cells = new_cells(value)
    assert (cells.numbers.shape, cells.names) == ((0, len(names)), names or None)
    assert "no rows" in refusal(json.dumps(value)).detail


def test_new_rows_leave_their_text_unparsed():
    cells = new_cells([{"id": 7, "x": 1.5, "note": "2.5"}, {"id": 8, "x": 2, "note": None}])
    assert (cells.unparsed, cells.strings, cells.text_cells) == ({0: ["7", "8"], 2: ["2.5", None]}, {2}, None)
    np.testing.assert_array_equal(cells.numbers, [[np.nan, 1.5, np.nan], [np.nan, 2, np.nan]])
    np.testing.assert_array_equal(parsed(cells, ".").numbers, [[7, 1.5, 2.5], [8, 2, np.nan]])


@pytest.mark.parametrize("sides", [["x" * 20_000, ""], [[], None], [{"a": [1]}, 3], [[1], [1, 2]], [[[1], 2], True]])
def test_a_side_field_of_new_rows_may_hold_anything(sides):
    cells = new_cells([{"x": at, "side": side} for at, side in enumerate(sides)])
    assert (cells.names, cells.numbers[:, 0].tolist(), list(cells.unparsed)) == (["x", "side"], [0, 1], [1])


def test_records_with_keys_of_their_own():
    rows = [{f"k{at}": at + 1} for at in range(2000)]
    assert "different keys" in refusal(rows).detail
    np.testing.assert_array_equal(read(rows[:50], absent_features="zero").values, np.diag(np.arange(1, 51)))


def biom(**members):
    return {
        "format": "Biological Observation Matrix 1.0.0",
        "matrix_type": "sparse",
        "shape": [2, 3],
        "rows": [{"id": name, "metadata": {"taxonomy": ["k__Bacteria"]}} for name in ("otu1", "otu2")],
        "columns": [{"id": name, "metadata": None} for name in "abc"],
        "data": [[0, 0, 5], [1, 1, 2], [1, 2, 9]],
    } | members


@pytest.mark.parametrize(
    "members",
    [
        {},
        {"matrix_type": "dense", "data": [[5, 0, 0], [0, 2, 9]]},
        {"data": [[0, 0, 5], [1, 1, 2], [1, 2, 9]] + [[0, 1, 0]] * 30_000},
    ],
)
def test_biom(members):
    table = read(json.dumps(biom(**members)), samples_in="columns")
    assert (np.asarray(table).tolist(), table.index, table.columns) == (
        [[5, 0], [0, 2], [0, 9]],
        [*"abc"],
        ["otu1", "otu2"],
    )


def test_biom_describes_its_samples():
    body = biom(columns=[{"id": name, "metadata": {"site": f"near {name}"}} for name in "abc"])
    assert read(body).metadata == {"site": ["near a", "near b", "near c"]}


@pytest.mark.parametrize(
    "members", [{"data": [[2, 0, 1]]}, {"data": [[-1, 0, 1]]}, {"data": [[0, 1]]}, {"shape": [3, 2]}, {"rows": [1]}]
)
def test_damaged_biom(members):
    assert "BIOM" in refusal(biom(**members)).detail
