"""The options that shape the result of `transform`."""

import io
import json

import numpy as np
import pandas as pd
import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

import lowdim
from lowdim.analysis import projection
from lowdim.errors import TooLarge
from lowdim.io import reading, writers
from lowdim.io.dataset import Dataset
from lowdim.io.options import Reading
from lowdim.io.roots import StorageRoots
from lowdim.io.sinks import Sink
from lowdim.io.sources import Files
from lowdim.io.writers import ENCODERS
from lowdim.resources import Allowance, as_granted
from lowdim.table import Table
from tests.harness.server import Server, ok, refused

ROWS = np.random.default_rng(0).integers(1, 50, (12, 3)).astype(float)
FRAME = pd.DataFrame(ROWS, columns=list("xyz"))
MODEL = lowdim.pca(FRAME, n_components=2)
SENT = [
    {"x": 1.5, "y": 2, "z": 3, "big": 2**63 - 1, "zip": "007", "ok": True, "page": 1, "note": "a, b"},
    {"x": 4.0, "y": 5, "z": 9, "big": None, "zip": "10115", "ok": None, "page": 2.5, "note": "NA"},
]
KEPT = ["big", "zip", "ok", "page", "note", "x"]


def encoded(format, tables):
    return b"".join(chunk for blob in ENCODERS[format].write(tables) for chunk in blob.chunks())


def written(format, rows, model=MODEL, **options):
    return encoded(format, projection.transform(model, Dataset.of(rows), projection.TransformOptions(**options)))


def parquet(table):
    pq.write_table(table, file := io.BytesIO())
    return file.getvalue()


def test_unit_length_follows_the_choice_of_components_and_survives_extremes():
    scores = MODEL.transform(ROWS).values
    assert_allclose(MODEL.transform(ROWS, normalize=True).values, scores / np.linalg.norm(scores, axis=1)[:, None])
    assert_allclose(MODEL.transform(ROWS, normalize=True, components="PC2").values, np.sign(scores[:, 1:]))
    unit = lowdim.pca(ROWS, center=False).transform([[0, 0, 0], [1e-200, 0, 0]], normalize=True).values
    assert_allclose(np.linalg.norm(unit, axis=1), [0, 1])


@pytest.mark.parametrize("vector", [None, "v"])
@pytest.mark.parametrize("format", ["json", "records", "jsonl", "csv", "tsv"])
def test_float32_is_written_with_its_own_digits(format, vector):
    shortest = str(np.float32(MODEL.transform(SENT).values[0, 0]))
    text = written(format, SENT, dtype="float32", vector=vector, keep_columns="ok").decode()
    assert f"{shortest}," in text.replace("\t", ",")


def test_what_float32_or_npy_cannot_hold_is_refused():
    with pytest.raises(lowdim.Error, match="too large for float32"):
        MODEL.transform([[1e60, 0, 0]], dtype="float32")
    for options in ({"vector": "v"}, {"keep_columns": "big"}):
        with pytest.raises(lowdim.Error, match="npy is one matrix"):
            written("npy", SENT, **options)


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("format", ENCODERS)
def test_each_format_can_be_posted_back(api, format, count):
    model = api.fit("pca", FRAME.to_dict("records"))
    for options in [{}, {"vector": "v"}][: 1 if format in ("npy", "csv", "tsv", "copy") else 2]:
        reply = api.ask(model, "transform", ROWS[:count], format=format, **options)
        headers = {"Content-Type": reply.headers["content-type"]}
        assert_allclose(api.table(model, "inverse-transform", reply.content, headers=headers), ROWS[:count])


def test_postgresql_copies_in_labels_and_text_as_they_were_sent(api, postgres):
    model, texts = api.fit("pca", FRAME.to_dict("records")), ["-Vx3", "@bob", '=1,"two"\nlines']
    rows = [{"id": text, "note": text, **row} for text, row in zip(texts, FRAME.to_dict("records"), strict=False)]
    reply = api.ask(model, "transform", rows, format="copy", vector="v", keep_columns="note")
    with psycopg.connect(postgres.new_database()) as connection, connection.cursor() as cursor:
        cursor.execute("CREATE TABLE documents (id text, v json, note text)")
        with cursor.copy("COPY documents FROM STDIN (FORMAT csv, HEADER)") as copy:
            copy.write(reply.content)
        labels, vectors, notes = zip(*cursor.execute("SELECT * FROM documents"), strict=True)
    assert list(labels) == list(notes) == texts
    assert_allclose(vectors, api.table(model, "transform", rows))
    assert "'-Vx3" in api.ask(model, "transform", rows, headers={"Accept": "text/csv"}).text


def test_a_vector_is_a_list_of_fixed_size_or_the_text_of_pgvector():
    scores = MODEL.transform(ROWS).values
    table = pq.read_table(io.BytesIO(written("parquet", ROWS, vector="v", dtype="float32")))
    assert table.schema.types == [pa.string(), pa.list_(pa.float32(), 2)]
    assert_allclose(table["v"].to_pylist(), scores, rtol=1e-6)
    assert_allclose(list(map(json.loads, pd.read_csv(io.BytesIO(written("csv", ROWS, vector="v")))["v"])), scores)
    assert_allclose(MODEL.inverse_transform(MODEL.transform(ROWS, vector="v")), MODEL.inverse_transform(scores))


@pytest.mark.parametrize("model", [MODEL, lowdim.pca(FRAME, preprocess="relative")], ids=["plain", "relative"])
@pytest.mark.parametrize(
    "body",
    [
        json.dumps(SENT).encode(),
        json.dumps({"columns": list(SENT[0]), "data": [list(row.values()) for row in SENT]}).encode(),
        parquet(pa.Table.from_pylist(SENT)),
        b'x,y,z,big,zip,ok,page,note\n1.5,2,3,9223372036854775807,007,true,1,"a, b"\n4,5,9,,10115,,2.5,NA\n',
    ],
    ids=["records", "split", "parquet", "csv"],
)
def test_kept_columns_come_back_as_they_were_sent(body, model):
    expected = [{name: row[name] for name in KEPT} for row in SENT]
    lines = list(map(json.loads, written("jsonl", body, model, keep_columns=KEPT).splitlines()))
    assert [{name: row[name] for name in KEPT} for row in lines] == expected
    assert lines[0]["ok"] is True
    assert (
        pq.read_table(io.BytesIO(written("parquet", body, model, keep_columns=KEPT))).select(KEPT).to_pylist()
        == expected
    )
    assert_allclose([row["PC1"] for row in lines], model.transform([[1.5, 2, 3], [4, 5, 9]]).values[:, 0])


def test_odd_values_survive():
    odd = [{"a": 1}, [1, "b"], 10**30, "text"]
    rows = [{"x": 1, "y": 2, "z": at, "PC1": value} for at, value in enumerate(odd)]
    assert [row["PC1_"] for row in json.loads(written("records", rows, keep_columns="PC1"))] == odd
    for format, read in (("csv", pd.read_csv), ("parquet", pd.read_parquet)):
        column = read(io.BytesIO(written(format, rows, keep_columns="PC1")))["PC1_"]
        assert list(column) == ['{"a":1}', '[1,"b"]', str(10**30), "text"]


def test_arrow_types_survive():
    columns = {
        "when": pa.array([1, None], pa.timestamp("ns", "UTC")),
        "small": pa.array([1, 2], pa.uint8()),
        "box": pa.array([[1, 2], [3, 4]]),
        "tags": pa.array([["a"], []]),
    }
    table = pa.table({"x": [1, 2], "y": [3, 4], "z": [5, 6], **columns})
    model = lowdim.pca(FRAME, preprocess="relative")
    assert pa.ipc.open_stream(written("arrows", table, model, keep_columns=list(columns))).read_all().select(
        columns
    ) == pa.table(columns)
    row = json.loads(written("records", table, keep_columns="*", samples="0"))[0]
    assert (row["when"], row["box"], row["tags"]) == ("1970-01-01 00:00:00.000000001Z", [1, 2], ["a"])


def test_a_model_without_names_takes_kept_features_and_passes_over_other_columns():
    model = lowdim.pca(ROWS)
    for table, kept in ((FRAME, "x"), (FRAME.assign(size=ROWS[:, 0] / 7), "size")):
        assert_allclose(model.transform(table, keep_columns=kept), model.coordinates)
    sparse = lowdim.Table(scipy.sparse.csr_array(ROWS), FRAME.index.astype(str).tolist(), list("xyz"))
    assert MODEL.transform(sparse, keep_columns="y").to_pandas()["y"].tolist() == ROWS[:, 1].tolist()


def test_a_late_batch_does_not_change_a_columns_type(monkeypatch):
    monkeypatch.setattr(reading, "AT_ONCE", 0)
    monkeypatch.setattr("lowdim.io.cells.batch_rows", lambda n_columns: 4)
    monkeypatch.setattr("lowdim.io.readers.text_body.BLOCK", 64)
    body = b"x,y,z,code,page\n" + b"1,2,3,5,\n" * 100 + b"1,2,4,A5,7\n"
    table = pq.read_table(io.BytesIO(written("parquet", body, keep_columns="code,page")))
    assert table["code"].to_pylist() == ["5"] * 100 + ["A5"]
    assert table["page"].to_pylist() == [None] * 100 + [7]


def test_the_files_of_a_sink_share_one_schema(tmp_path):
    for year, key in (("2026", pa.array([2**62 + 1] * 12)), ("2027", pa.array([None] * 12))):
        (folder := tmp_path / f"lake/year={year}").mkdir(parents=True)
        pq.write_table(pa.Table.from_pandas(FRAME).append_column("key", key), folder / "a.parquet")
    roots = {"sources": json.dumps({"lake": str(tmp_path / "lake")}), "sinks": json.dumps({"out": str(tmp_path)})}
    with Server(tmp_path / "store", **roots) as api:
        options = {"source": "lake", "sink": "out/v", "keep_columns": ["key", "year"], "vector": "v"}
        ok(api.ask(api.fit("pca", FRAME.to_dict("records")), "transform", options))
    first, second = map(pq.read_table, sorted((tmp_path / "v").glob("*.parquet")))
    assert first.schema == second.schema
    assert [(part["key"][0].as_py(), part["year"][0].as_py()) for part in (first, second)] == [
        (2**62 + 1, "2026"),
        (None, "2027"),
    ]


def test_kept_columns_over_http(api):
    model = api.fit("pca", FRAME.to_dict("records"), n_components=2)
    assert [row["big"] for row in ok(api.ask(model, "outliers", SENT, keep_columns="big", format="records"))] == [
        2**63 - 1,
        None,
    ]
    refused(api.ask(model, "transform", SENT, keep_columns="zap"), 422, "invalid_option", "zap")
    refused(api.ask(model, "transform", ROWS, keep_columns="x"), 422, "invalid_option", "header")
    row = {"id": "a", "lang": "en", "vector": [1, 2, 3]}
    (placed,) = ok(
        api.ask(api.fit("pca", ROWS), "transform", row, keep_columns="lang", vector="vector", format="records")
    )
    assert list(placed) == ["id", "vector", "lang"]


def test_a_sink_that_begins_again_keeps_nothing_of_its_first_try(tmp_path):
    for name in "ab":
        FRAME.to_parquet(tmp_path / f"{name}.parquet")
    roots = StorageRoots({"lake": str(tmp_path)}, {"out": str(tmp_path)}, map)
    sink = Sink.named("out/scores", roots.sinks)
    for source in ("lake/*.parquet", "lake/b.parquet"):
        sink.fill(Files.named(source, roots, Reading(), "new rows"), lambda batch: batch, "pca_0")
    sink.publish()
    assert len(pq.read_table(tmp_path / "scores")) == len(FRAME)


@pytest.mark.parametrize("n_groups", [1, 20])
def test_repeated_text_is_reserved_as_it_unpacks(n_groups):
    text = pa.DictionaryArray.from_arrays([0] * 120, ["w" * 10**4])
    table = pa.table({name: np.arange(120.0) for name in "xyz"} | {"text": text})
    pq.write_table(table, file := io.BytesIO(), row_group_size=120 // n_groups)
    with pytest.raises(TooLarge, match="long text"):
        as_granted(Allowance(5 * 10**6, 5 * 10**6), written, "npy", file.getvalue())


@pytest.mark.parametrize("cell", ["w" * 1000, [0.5] * 100], ids=["text", "list"])
def test_long_kept_columns_are_written_in_batches(cell, monkeypatch):
    monkeypatch.setattr(writers, "BATCH_TEXT", 5000)
    table = Table(ROWS, list("abcdefghijkl"), list("xyz"), {"kept": pa.array([cell] * 12)})
    assert max(map(len, writers._in_batches([table], objects_a_cell=1))) <= 5
    assert [row["kept"] for row in json.loads(encoded("records", [table]))] == [cell] * 12
