"""Names and types decide how a table is read. Its values, its format and its length do not."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lowdim
from lowdim.io import cells, reading
from lowdim.io.dataset import Batches, Dataset
from lowdim.io.options import Reading
from lowdim.io.readers import text_body
from lowdim.table import concatenate
from tests.harness.answers import near, signal
from tests.harness.server import ok
from tests.io.support import read, saved

FORMATS = {
    "csv": lambda frame: frame.to_csv(index=False).encode(),
    "records": lambda frame: frame.to_json(orient="records").encode(),
    "lines": lambda frame: frame.to_json(orient="records", lines=True).encode(),
    "split": lambda frame: frame.to_json(orient="split", index=False).encode(),
    "parquet": lambda frame: frame.to_parquet(index=False),
    "frame": lambda frame: frame,
}


def outcome(table):
    return list(table.index), list(table.columns), list(table.metadata)


@pytest.mark.parametrize(
    ("body", "options", "index", "features", "metadata"),
    [
        # Labels
        ("x,n\n1,7\n3,8", {"id_column": "n"}, "78", "x", ""),
        ("label,Group,numOtus,x\n0.03,a,1,4\n0.03,b,1,5", {}, "ab", "x", ["label", "numOtus"]),
        ('{"index": ["a", "b"], "data": {"id": [7, 8], "x": [1, 3]}}', {}, "ab", "x", ["id"]),
        (",id,x\n1,a,4\n2,b,6", {}, "ab", "x", ["Unnamed: 0"]),
        (",id,x\n1,a,4\n2,a,6", {}, "12", "x", ["id"]),
        (",x,y\na,1,2\nb,3,5", {}, "ab", "xy", ""),
        ("x,ID\n1,7\n3,8", {}, "78", "x", ""),
        ("x,ID\n1,7.5\n3,8", {}, "01", ["x", "ID"], ""),
        ("g,x\na,1\nb,3", {"metadata_columns": ["g"]}, "01", "x", "g"),
        ("plot,x\na,1\nb,3", {}, "ab", "x", ""),
        ("plot,x\na,1\na,3", {}, "01", "x", ["plot"]),
        ("No.,x,y\n7,1,2\n8,3,5", {}, "78", "xy", ""),
        ("No.,x,y\n7,1,2\n7,3,5", {}, "01", "xy", ["No."]),
        ("bed,x\n01,1\n02,3", {}, ["01", "02"], "x", ""),
        (f"note,x\n{'a' * 20_000},1\nb,3", {}, "01", "x", ["note"]),
        # Features and metadata
        ("x,dose\n1,2\n3,5", {"metadata_columns": ["dose"]}, "01", "x", ["dose"]),
        ("x,y,z\n1,2,3\n3,5,4", {"features": ["z", "x"]}, "01", "zx", "y"),
        ("x,note,y\n1,,2\n3,NA,5", {}, "01", "xy", ["note"]),
        ("Type,x,y\n1,1.5,2\n700,3,5", {}, "01", "xy", ["Type"]),
        ("Type,x\n1,1.5\n2,3", {}, "01", ["Type", "x"], ""),
        ("x,y,region\n1.5,2,1\n3,5,2", {}, "01", "xy", ["region"]),
        ("x,y,species\n1,2,1\n3,5,2", {}, "01", ["x", "y", "species"], ""),
        ("x,y,year\n1,2,7\n3,5,2008", {}, "01", "xy", ["year"]),
        ("Time (s),x,y\n0.5,1,2\n7,3,5", {}, "01", "xy", ["Time (s)"]),
        ("x,y,time\n1,2,0.5\n3,5,7", {}, "01", ["x", "y", "time"], ""),
        ('[{"x": 1, "sku": "A1"}, {"x": 3, "sku": "17"}]', {}, "01", "x", ["sku"]),
        ('[{"1": 2, "0": 1}, {"1": 5, "0": 3}]', {}, "01", "01", ""),
        # Lists
        ('[{"page": 4, "v": [1, 2]}, {"page": 9, "v": [3, 5]}]', {}, "01", ["v[0]", "v[1]"], ["page"]),
        ('[{"p": 0.5, "pixels": [1]}, {"p": 9, "pixels": [3]}]', {}, "01", ["pixels[0]"], "p"),
        ('[{"x": 0.5, "v": [1]}, {"x": 9, "v": [3]}]', {}, "01", "x", ["v[0]"]),
        ('[{"x": 4, "tags": [1]}, {"x": 9, "tags": [3]}]', {}, "01", "x", ["tags"]),
        ('[{"x": 4, "tags": []}, {"x": 9, "tags": [3, 4]}, {"x": 2, "tags": [1]}]', {}, "012", "x", ["tags"]),
        # Booleans
        ("x,on\n1,TRUE\n3,FALSE", {}, "01", "x", ["on"]),
        ("x,on\n1,TRUE\n3,FALSE", {"features": ["*"]}, "01", "x", ["on"]),
        ("x,on\n1,TRUE\n3,FALSE", {"features": ["x", "o*"]}, "01", ["x", "on"], ""),
        ("a,b,g\ntrue,false,u\nfalse,false,u", {}, "01", "ab", "g"),
        # Which way round
        ("row,a,b\nx,1,2\ny,3,5", {"samples_in": "columns"}, "ab", "xy", ""),
        ("gene_id,a,b\nx,1,2\ny,3,5", {}, "ab", "xy", ""),
        ('[{"gene_id": "x", "a": 1, "b": 2}, {"gene_id": "y", "a": 3, "b": 5}]', {}, "ab", "xy", ""),
        (",a,b\nx,1,2\n__no_feature,3,5\n__ambiguous,0,1", {}, "ab", "x", ["__no_feature", "__ambiguous"]),
        ('[{"id": "N_unmapped", "x": 1}, {"id": "b", "x": 3}]', {}, ["N_unmapped", "b"], "x", ""),
        (",SRR100001,SRR100002\nASV1,1,2\nASV2,3,5", {}, ["SRR100001", "SRR100002"], ["ASV1", "ASV2"], ""),
        # Nothing guessed
        ("id,year,x\n7,2020,1\n8,2021,3", {"strict": True}, "01", ["id", "year", "x"], ""),
        ("gene,a,b\nx,1,2\ny,3,5", {"strict": True, "id_column": "gene"}, "xy", "ab", ""),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_a_schema_gets(body, options, index, features, metadata):
    assert outcome(read(body, **options)) == (list(index), list(features), list(metadata))


def test_booleans_are_zero_and_one():
    for body in ("a,b\nTRUE,false\nFalse,\n", '[{"a": true, "b": false}, {"a": false}]'):
        np.testing.assert_array_equal(read(body).values, [[1, 0], [0, np.nan]])


@pytest.mark.parametrize(
    ("table", "mention"),
    [
        ({"v": [[1.5, 2], [3, 5]], "box": [[0.5, 9], [4, 7]]}, "'v', 'box' each hold lists"),
        ({"x": [1, 3], "place": [{"east": 1.5}, {"east": 2.5}]}, "'place' hold structures or bytes"),
        ({"id": ["a", "b"], "soil": ["clay", "sand"]}, "no column of numbers"),
    ],
)
def test_a_schema_that_leaves_the_features_open_is_refused(table, mention):
    with pytest.raises(lowdim.Error, match=mention):
        read(pa.table(table))


NAMES = ["id", "user_id", "sample", "name", "year", "time", "batch", "region", "species", "zip", "label", "note"]
NAMES += ["category", "count", "depth", "Total", "block", "rep", "timestamp", "index"]
VALUES = {
    "whole": [
        lambda rng, n: np.arange(n) + 1,
        lambda rng, n: rng.integers(0, 3, n),
        lambda rng, n: rng.integers(1990, 2030, n),
        lambda rng, n: rng.permutation(10**6)[:n],
    ],
    "fraction": [lambda rng, n: rng.normal(size=n).round(3) + 0.0004, lambda rng, n: np.arange(n) + 0.25],
    "text": [
        lambda rng, n: [f"u{at}" for at in range(n)],
        lambda rng, n: rng.choice(["wet", "dry"], n),
        lambda rng, n: ["N_unmapped", *(f"u{at}" for at in range(n - 2)), "Total"],
    ],
    "boolean": [lambda rng, n: rng.random(n) < 0.5],
}
SCHEMAS = st.lists(
    st.tuples(st.sampled_from(NAMES), st.sampled_from(list(VALUES))), max_size=5, unique_by=lambda it: it[0]
)


def frame_of(schema, seed, n_rows=24):
    """The schema's columns, and then three measurements."""
    rng = np.random.default_rng(seed)
    columns = {name: VALUES[kind][rng.integers(len(VALUES[kind]))](rng, n_rows) for name, kind in schema}
    return pd.DataFrame(columns | dict(zip("xyz", signal(n_rows, 3, seed).round(3).T, strict=True)))


@given(SCHEMAS, st.integers(0, 999), st.sampled_from(["records", "parquet"]))
def test_two_tables_of_one_schema_get_one_analysis(schema, seed, format):
    first, second = (read(FORMATS[format](frame_of(schema, seed + at, 24 + at))) for at in (0, 1))
    assert (list(first.columns), len(first) + 1) == (list(second.columns), len(second))


@given(SCHEMAS, st.integers(0, 999))
def test_one_table_gets_one_analysis_in_every_format(schema, seed):
    frame = frame_of(schema, seed)
    expected = read(frame)
    for write in FORMATS.values():
        try:
            table = read(write(frame))
        except lowdim.Error as refusal:  # A strong doubt, which the other formats give as a warning.
            assert write is FORMATS["csv"] and refusal.detail in [
                warning.detail for warning in expected.read_as.warnings
            ]
        else:
            assert str(outcome(table)).lower() == str(outcome(expected)).lower()  # pandas writes True, and JSON true.
            near(table, expected, 1e-12)


@pytest.mark.parametrize("format", ["csv", "lines", "records", "parquet"])
@pytest.mark.parametrize("seed", range(3))
def test_batches_give_the_table_that_is_read_whole(format, seed, monkeypatch):
    schema = [("note", "text"), ("batch", "whole"), ("depth", "fraction"), ("on", "boolean")]
    frame = frame_of(schema, seed, 30_000).assign(depth=signal(30_000, 1).round(2))
    body, options = FORMATS[format](frame), Reading(samples_in="rows")
    whole = read(body, samples_in="rows")
    monkeypatch.setattr(reading, "AT_ONCE", 0)
    monkeypatch.setattr(cells, "batch_rows", lambda _: 1000)
    monkeypatch.setattr(text_body, "BLOCK", 2**16)
    joined = concatenate(list(Batches(Dataset.of(body).open(options), options)))
    assert outcome(joined) == outcome(whole)
    near(joined, whole, 0)


PLANNED = {
    "title": "Trial of May\n\nplot;x;y;batch;soil\n001;1,5;2;1;A\n002;2,25;3;2;B\n003;3;9;1;A\n",
    "bare": "a,1,2,u\nb,3,5,u\nc,4,4,v\n",
    "corner": ",x,y,year\na,1,2,2020\nb,3,5,2021\nc,4,4,2020\n",
    "genes": "gene,Length,name,a,b,c\ndiet,,,fat,fat,lean\nx,90,p,1,3,4\ny,80,q,2,5,4\nTotal,,,3,8,8\n",
    "vectors": '[{"id": 5, "page": 1, "v": [1, 2]}, {"id": 6, "page": 4, "v": [3, 5]}]',
    "index": saved(pd.DataFrame({"x": [1, 3, 4], "y": [2, 5, 4], "on": [True] * 3}, list("abc")).to_parquet),
    "sheet": saved(lambda file: frame_of([("sample", "text"), ("rep", "whole")], 0, 5).to_excel(file, index=False)),
}


@pytest.mark.parametrize("name", PLANNED)
def test_a_plan_repeats_the_reading(api, name):
    found = ok(api.post("/v1/preview", PLANNED[name]))
    again = ok(api.post("/v1/preview", PLANNED[name], **found["plan"], strict=True))
    assert again["head"] == found["head"] and not again["warnings"]
