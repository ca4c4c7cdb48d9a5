"""Python objects are read as the files that hold the same table, and are never changed."""

import copy
import gzip
import subprocess
import sys
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from lowdim.errors import DuplicateLabels, InvalidOption, InvalidTable, UnsupportedFormat
from lowdim.io.distances.square import as_square
from lowdim.io.options import Keeping, Reading
from lowdim.io.readers import payload_of
from lowdim.io.reading import read_whole
from lowdim.labels import are_names, numbered
from lowdim.table import Table, as_text
from tests.io.support import saved

ROWS = [[1.0, 2.0], [3.0, 5.0], [4.0, 4.0]]
COLUMNS = {"id": list("abc"), "x": [1, 3, 4], "y": [2.0, 5.0, 4.0], "g": list("uuv")}
CSV = b"id,x,y,g\na,1,2,u\nb,3,5,u\nc,4,4,v\n"
DISTANCES = [[0, 3.5, 4.5], [3.5, 0, 5.5], [4.5, 5.5, 0]]


class OtherFrame:
    """Offers only Arrow's stream interface, with the string views that Polars uses."""

    def __arrow_c_stream__(self, requested_schema=None):
        views = {name: pa.array(COLUMNS[name], pa.string_view()) for name in ("id", "g")}
        return pa.table(COLUMNS | views).__arrow_c_stream__(requested_schema)


def read(value, purpose="features", **options):
    reading = Reading(**options)
    return read_whole(payload_of(value).open(reading, purpose), reading, purpose)


def parts(table):
    metadata = {name: as_text(column) for name, column in table.metadata.items()}
    return np.asarray(table).tolist(), list(table.index), list(table.columns), metadata


LABELLED = (ROWS, list("abc"), list("xy"), {"g": list("uuv")})


def test_a_path_is_read_where_it_lies(tmp_path):
    path = tmp_path / "table.csv"
    with pytest.raises(FileNotFoundError):
        payload_of(path)
    path.write_bytes(CSV)
    assert payload_of(path).content.content == path
    assert parts(read(path)) == parts(read(str(path))) == LABELLED


@pytest.mark.parametrize(
    "value",
    [
        CSV,
        bytearray(gzip.compress(CSV)),
        COLUMNS,
        {"data": {name: np.array(column) for name, column in COLUMNS.items()}},
        pd.DataFrame(COLUMNS).to_dict("records"),
        pd.DataFrame(COLUMNS).set_index("id").to_dict("split"),
        pd.DataFrame(COLUMNS).set_index("id").rename_axis(None),
        OtherFrame(),
        pa.table(COLUMNS),
        pa.table(COLUMNS).to_reader(2),
        Table(np.array(ROWS), list("abc"), list("xy"), {"g": list("uuv")}),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_labelled_table(value):
    assert parts(read(value)) == LABELLED


@pytest.mark.parametrize(
    "value",
    [
        ROWS,
        tuple(map(tuple, ROWS)),
        list(np.float32(ROWS)),
        [list(row) for row in np.int8(ROWS)],
        np.array(ROWS, ">i2"),
        pd.DataFrame(ROWS),
        sparse.csr_matrix(ROWS),
        sparse.coo_array(np.int64(ROWS)),
        Table(np.array(ROWS), numbered(3), numbered(2)),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_bare_matrix(value):
    table = read(value)
    assert parts(table) == (ROWS, list("012"), list("01"), {})
    assert not are_names(table.index) and not are_names(table.columns)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_floats_are_not_copied_and_cannot_be_written(dtype):
    array = np.array(ROWS, dtype)
    values = read(array).values
    assert np.shares_memory(values, array)
    assert array.flags.writeable and not values.flags.writeable


@pytest.mark.parametrize(
    "wrap",
    [
        lambda array: array,
        lambda array: array[::-1, ::-1],
        lambda array: pd.DataFrame(array, copy=False),
        lambda array: Table(array, list("abc"), list("abc")),
    ],
)
def test_squaring_distances_leaves_the_callers_array(wrap):
    array = np.array(DISTANCES)
    values = as_square(read(wrap(array), "distances")).values
    assert values.sum() == array.sum()
    values **= 2
    assert array.tolist() == DISTANCES


@pytest.mark.parametrize(
    "value",
    [
        np.ma.masked_equal([[1, -9], [3, 5]], -9),
        [[1, float("nan")], [3, 5]],
        [np.array([1, np.nan]), np.array([3, 5])],
        [{"x": 1, "y": pd.NA, "g": date(2026, 1, 2)}, {"x": 3, "y": 5, "g": float("nan")}],
    ],
)
def test_missing_cells(value):
    np.testing.assert_array_equal(read(value).values, [[1, np.nan], [3, 5]])


def test_a_dict_is_left_as_it_was():
    value = {"data": ROWS, "columns": ["x", "y"]}
    before = copy.deepcopy(value)
    assert list(read(value).columns) == ["x", "y"]
    assert value == before


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame(ROWS, [7, 8, 9], [400, 410.5]),
        pd.DataFrame(ROWS, pd.date_range("2026-01-01", periods=3), ["x", 7]),
        pd.DataFrame(ROWS, range(3, 9, 2)).assign(g=pd.Categorical([1.5, 1.5, 2]), flag=[True, False, True]),
    ],
)
@pytest.mark.filterwarnings("ignore:The DataFrame has column names of mixed type")
def test_a_frame_is_read_as_its_parquet_file(frame):
    assert parts(read(frame)) == parts(read(saved(frame.to_parquet)))
    assert read(frame).values.tolist() == ROWS


def test_a_table_keeps_its_roles_and_takes_options():
    metadata = {"age": np.array([31.0, 45, np.nan]), "dose": ["1.5", None, "2"]}
    table = Table(np.array(ROWS), numbered(3), ["id", "site_id"], metadata)
    assert parts(read(table)) == parts(table)
    assert read(table, features=["age", "id"]).values[0].tolist() == [31, 1]
    assert list(read(table, metadata_columns=["id"]).metadata) == ["id", "age", "dose"]
    assert list(read(table, "metadata").metadata) == ["id", "site_id", "age", "dose"]
    genes = Table(np.array(ROWS), list("abc"), list("xy"), metadata)
    assert parts(read(genes, samples_in="columns")) == (np.transpose(ROWS).tolist(), list("xy"), list("abc"), {})


@pytest.mark.parametrize(
    ("value", "problem", "mention"),
    [
        (np.array([["a", "b"]]), UnsupportedFormat, "astype"),
        (np.array(ROWS, object), UnsupportedFormat, "object"),
        (np.array(ROWS, complex), UnsupportedFormat, "complex"),
        (np.zeros((2, 2, 2)), InvalidTable, "shape"),
        ([[1.0, float("inf")]], InvalidTable, "infinite"),
        ([[1, {2}]], UnsupportedFormat, "set"),
        (pd.DataFrame(ROWS, columns=["x", "x"]), DuplicateLabels, "'x'"),
        (pd.DataFrame({"mixed": [1, "a"]}), InvalidTable, "mixed"),
        (pa.chunked_array([[1, 2]]), UnsupportedFormat, "one column"),
        (None, UnsupportedFormat, "NoneType"),
        ({1, 2}, UnsupportedFormat, "a NumPy array"),
    ],
)
def test_refusals(value, problem, mention):
    with pytest.raises(problem, match=mention):
        read(value)


def test_an_option_that_an_object_cannot_use_is_refused():
    with pytest.raises(InvalidOption, match="header"):
        payload_of(np.array(ROWS)).refuse_unused(Reading(header=True))


def test_no_data_frame_library_is_imported():
    code = "import sys, lowdim.io.readers as r; r.payload_of([[1]]); print({'pandas', 'polars'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("names", [range(300), [f"g{at}" for at in range(300)]], ids=["numbered", "named"])
@pytest.mark.parametrize(
    "index", [range(3), range(5, 8), pd.Index(list("abc"), name="id"), pd.Index(list("abc"), name="g7")]
)
def test_a_wide_frame_is_converted_as_arrow_converts_it(names, index):
    frame = pd.DataFrame(np.arange(900.0).reshape(3, 300), index, names)
    frame.iloc[1, 2] = np.nan
    for table in (frame, frame.astype({names[4]: "category", names[9]: int})):
        ours, theirs = payload_of(table).content, pa.Table.from_pandas(table)
        assert ours.equals(theirs)
        assert ours.schema.pandas_metadata["index_columns"] == theirs.schema.pandas_metadata["index_columns"]


def test_a_sparse_frame_stays_sparse():
    frame = pd.DataFrame([[0, 2], [3, 0], [0, 0]], list("abc"), list("xy"))
    table = read_whole(payload_of(frame.astype(pd.SparseDtype(float, 0))).open(Reading()), Reading())
    assert sparse.issparse(table.values) and table.to_pandas().equals(frame.astype(float))


@pytest.mark.parametrize("fill", [0, 4, np.nan])
def test_a_frame_may_mix_sparse_and_dense_columns(fill):
    x = pd.arrays.SparseArray([0, np.nan, 4], fill_value=fill)
    frame = pd.DataFrame({"x": x, "sparse": [2, 5, 4], "g": pd.Categorical([1, 1, 2])}, list("aab"))
    table = read_whole(payload_of(frame).open(Reading()), Reading())
    np.testing.assert_equal(table.values, [[0, 2], [np.nan, 5], [4, 4]])
    assert (table.index, table.metadata) == (list("aab"), {"g": list("112")})
    assert isinstance(frame["x"].dtype, pd.SparseDtype)


def test_polars_integers_of_128_bits():
    frame = pl.DataFrame({"id": [2**70, 2**70 + 1], "x": [-1, 2**70]}, {"id": pl.UInt128, "x": pl.Int128})
    table = read_whole(payload_of(frame).open(Reading()), Reading())
    assert (table.index, table.values.tolist()) == ([str(2**70), str(2**70 + 1)], [[-1], [2**70]])
    for kind in (pl.List(pl.Int128), pl.Array(pl.Int128, 2)):
        lists = pl.DataFrame({"v": [[1, 2], [3, 5], [4, 4]]}, {"v": kind})
        assert read_whole(payload_of(lists).open(Reading()), Reading()).values.tolist() == ROWS
    with pytest.raises(InvalidTable, match="38 digits"):
        payload_of(pl.DataFrame({"x": [2**127 - 1]}, {"x": pl.Int128}))
    for write in (frame.write_parquet, frame.write_ipc):
        with pytest.raises(UnsupportedFormat, match="Int128"):
            payload_of(saved(write)).open(Reading())


def test_many_columns_of_categories_periods_and_lists_are_kept():
    kinds = [pd.Categorical([7, 8, 7]), pd.period_range("2020", periods=3, freq="Y"), ROWS]
    frame = pd.DataFrame({f"c{at}": kinds[at % 3] for at in range(300)})
    options = Keeping(keep_columns=["c*"], features=list(frame)[2::3])
    table = read_whole(payload_of(frame).open(options), options)
    assert table.values.tolist() == np.tile(ROWS, 100).tolist()
    assert list(table.metadata.values()) == [["7", "8", "7"], ["2020", "2021", "2022"]] * 100
    assert set(table.kept) == set(frame)
