"""Arrow columns as Polars, Spark and others write them are read, or refused by name."""

import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from lowdim.errors import InvalidTable
from tests.harness.answers import SQUARE, close, near, svd_of
from tests.harness.server import refused
from tests.io.support import read, saved

ROWS = np.array([[1.0, 0, 2, 0], [3, 5, 0, 1], [0, 0, 4, 4], [2, 7, 1, 0], [0, 1, 0, 9]])
KEYS = [uuid.UUID(int=2**127 + number) for number in range(4)]


def spark_vector(row, sparse):
    places = np.flatnonzero(row).tolist()
    if sparse:
        return {"type": 0, "size": len(row), "indices": places, "values": row[places].tolist()}
    return {"type": 1, "size": None, "indices": None, "values": row.tolist()}


def arrow(**columns):
    table = pa.table(columns)

    def write(file):
        with pa.ipc.new_file(file, table.schema) as writer:
            writer.write_table(table, max_chunksize=3)

    return saved(write)


VECTORS = {
    "list_view": pa.array(ROWS.tolist(), pa.list_view(pa.float32())),
    "large_list": pa.array(ROWS.tolist(), pa.large_list(pa.float64())),
    "fixed_shape_tensor": pa.FixedShapeTensorArray.from_numpy_ndarray(ROWS.reshape(5, 2, 2)),
    "arrays of arrays": pa.array(ROWS.reshape(5, 2, 2).tolist(), pa.list_(pa.list_(pa.float64(), 2), 2)),
    "spark": pa.array([spark_vector(row, at % 2 == 0) for at, row in enumerate(ROWS)]),
}


@pytest.mark.parametrize("kind", VECTORS)
def test_one_column_of_vectors_is_the_features(api, kind):
    body = arrow(chunk=[40, 7, 900, 13, 5], embedding=VECTORS[kind], score=[0.5, 90, 3, 7, 1])
    model = api.fit("pca", body)
    close(model["eigenvalues"], svd_of(ROWS)[0])
    assert model["input"]["metadata_columns"] == ["chunk", "score"]
    near(api.table(model, "transform", body), api.table(model, "transform", ROWS))
    near(api.table(api.fit("pca", ROWS), "transform", body), api.table(model, "coordinates"))


def test_spark_vectors_in_parquet(api):
    body = saved(lambda file: pq.write_table(pa.table({"features": VECTORS["spark"]}), file))
    close(api.fit("pca", body)["eigenvalues"], svd_of(ROWS)[0])


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pa.DictionaryArray.from_arrays(pa.array([0, 1, 0, 1], pa.uint8()), pa.array("xy", pa.string_view())), "xyxy"),
        (pc.run_end_encode(pa.array("xxyy")), "xxyy"),
        (pa.array([key.bytes for key in KEYS], pa.uuid()), list(map(str, KEYS))),
        (pa.array([key.bytes for key in KEYS], pa.binary(16)), [key.hex for key in KEYS]),
        (pa.array([["x"], [], ["x", "y"], ["x"]]), ['["x"]', "[]", '["x","y"]', '["x"]']),
    ],
    ids=["categorical", "run ends", "uuid", "bytes", "tags"],
)
def test_other_columns_keep_their_values(api, column, expected):
    model = api.fit("pca", arrow(a=SQUARE[:, 0], b=SQUARE[:, 1], kind=column))
    assert api.table(model, "coordinates", metadata_columns="kind")["kind"].tolist() == list(expected)


def test_run_end_encoded_numbers_are_features(api):
    model = api.fit("pca", arrow(a=pc.run_end_encode(pa.array(SQUARE[:, 0])), b=SQUARE[:, 1]))
    close(model["eigenvalues"], svd_of(SQUARE)[0])


def test_a_structure_of_numbers_is_refused_by_name(api):
    body = arrow(a=SQUARE[:, 0], b=SQUARE[:, 1], place=pd.DataFrame(SQUARE, columns=["x", "y"]).to_dict("records"))
    problem = refused(api.post("/v1/pca", body), 422, "invalid_table", "'place'")
    model = api.fit("pca", body, **problem["fixes"][0])
    assert api.table(model, "coordinates", metadata_columns="place")["place"].iloc[0] == '{"x":6.0,"y":1.0}'
    assert len(api.table(model, "transform", body)) == 4


def parquet(**columns):
    return saved(lambda file: pq.write_table(pa.table(columns), file))


def test_a_list_and_columns_that_both_fit_an_unnamed_model_are_a_question(api):
    model, columns = api.fit("pca", ROWS), dict(zip("abcd", ROWS.T, strict=True))
    body = parquet(**columns, bbox=ROWS[::-1].tolist(), site_id=[1, 1, 2, 2, 3])
    problem = refused(api.post(model["links"]["self"] + "/transform", body), 422, "invalid_table", "'bbox'")
    assert problem["fixes"] == [{"features": list("abcd")}, {"features": ["bbox"]}]
    for fix, rows in zip(problem["fixes"], (ROWS, ROWS[::-1].copy()), strict=True):
        near(api.table(model, "transform", body, **fix), api.table(model, "transform", rows))


def test_several_lists_are_a_question(api):
    body = parquet(page=[40, 7, 900, 13, 5], text=ROWS.tolist(), image=ROWS[:, :2].tolist())
    problem = refused(api.post("/v1/pca", body), 422, "invalid_table", "'text', 'image'")
    assert problem["fixes"] == [{"features": ["text"]}, {"features": ["image"]}, {"features": ["text", "image"]}]
    for fix, rows in zip(problem["fixes"], (ROWS, ROWS[:, :2], np.hstack([ROWS, ROWS[:, :2]])), strict=True):
        model = api.fit("pca", body, **fix)
        near(api.table(model, "transform", body), api.table(api.fit("pca", rows), "coordinates"))


@pytest.mark.parametrize("kind", [float, Decimal])
def test_a_dictionary_of_fractions_is_numbers(kind):
    table = read(arrow(a=[1, 2, 3, 4], b=pa.array(list(map(kind, ["1.5", "2.5", "1.5", "4"]))).dictionary_encode()))
    assert table.values.tolist() == [[1, 1.5], [2, 2.5], [3, 1.5], [4, 4]]


def test_floats_that_pandas_calls_categories_are_metadata():
    table = read(saved(pd.DataFrame({"a": [1, 2], "dose": pd.Categorical([0.5, 1.5])}).to_feather))
    assert table.metadata == {"dose": ["0.5", "1.5"]}


PACKED = [np.float32(row).tobytes() for row in [[0, 0, 0]] * 3 + [[1, 0.1, -3]]]  # Zeros are valid UTF-8.


@pytest.mark.parametrize(
    "column",
    [
        [[True, False]] * 4,
        [{"price": Decimal("1.5")}] * 4,
        PACKED,
        pa.array(PACKED, pa.binary_view()),
        pa.array(PACKED).dictionary_encode(),
    ],
    ids=["list of booleans", "structure of decimals", "bytes", "byte views", "dictionary of bytes"],
)
def test_columns_that_may_hide_numbers_are_refused_by_name(column):
    body = arrow(a=SQUARE[:, 0], b=SQUARE[:, 1], odd=column)
    with pytest.raises(InvalidTable, match="'odd'") as caught:
        read(body)
    assert caught.value.fixes == [{"metadata_columns": ["odd"]}]
    assert list(read(body, **caught.value.fixes[0]).metadata) == ["odd"]


@pytest.mark.parametrize("column", [["é".encode(), b"x", None, b"x"], [key.bytes for key in KEYS]])
def test_bytes_that_are_text_or_keys_are_metadata(column):
    assert list(read(arrow(a=SQUARE[:, 0], b=SQUARE[:, 1], kind=column)).metadata) == ["kind"]


@pytest.mark.parametrize("options", [{}, {"features": ["a,b", "late", "empty"]}])
def test_one_fix_sets_all_uneven_lists_aside(options):
    empty, late = pa.array([[]] * 4, pa.list_(pa.int8())), [[1, 2]] * 3 + [[1]]
    body = arrow(a=SQUARE[:, 0], b=SQUARE[:, 1], dose=[1, 2, 3, 4], empty=empty, late=late)
    options = options | {"metadata_columns": ["dose"]}
    with pytest.raises(InvalidTable, match="'empty', 'late'") as caught:
        read(body, **options)
    [fix] = caught.value.fixes
    assert fix["metadata_columns"] == ["dose", "empty", "late"]
    np.testing.assert_array_equal(read(body, **options | fix).values, SQUARE)


def test_lists_that_turn_uneven_in_a_later_batch_are_refused():
    with pytest.raises(InvalidTable, match="several lengths") as caught:
        read(arrow(a=SQUARE[:, 0], late=[[1, 2]] * 3 + [[1]]))
    assert caught.value.fixes == [{"metadata_columns": ["late"]}]


def test_a_place_in_a_list_may_be_chosen_under_a_name_with_brackets():
    body = saved(lambda file: pq.write_table(pa.table({"depth [m]": ROWS.tolist()}), file))
    np.testing.assert_array_equal(read(body, features=["depth [m][1]", "depth [m][3]"]).values, ROWS[:, 1::2])
