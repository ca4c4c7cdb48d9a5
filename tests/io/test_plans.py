"""New rows are read by the model's plan, and never by their looks."""

import json

import numpy as np
import pandas as pd
import pytest

import lowdim
from lowdim.errors import InvalidTable
from tests.harness.answers import close, counts, near, signal, svd_of
from tests.harness.server import npy, ok, refused
from tests.io.test_infer import FORMATS

WIDE = pd.DataFrame(signal(12, 3).round(3), [f"s{at}" for at in range(12)], list("xyz"))
LONG = WIDE.assign(soil=["clay", "sand"] * 6).rename_axis("who").reset_index().melt(["who", "soil"], var_name="what")
PIVOT = {"pivot": "who,what,value"}
ROW = {"x": 1, "y": 2, "z": 3}


def saved_and_loaded(model, folder):
    model.save(folder / "model")
    return lowdim.load(folder / "model")


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    ("others", "labels"),
    [
        ({"user_id": ["ann", "ann"]}, ["ann", "ann"]),
        ({"user_id": [7, 7], "id": ["a", "b"]}, ["a", "b"]),
        ({"user_id": ["ann", None], "n": [1, 2]}, ["ann", ""]),
        ({"id": ["ASV1", "ASV2"], "year": [3, 4], "text": ["word " * 4000, "Total"]}, ["ASV1", "ASV2"]),
    ],
)
def test_labels_and_side_fields_never_change_the_answer(format, others, labels):
    model, rows = lowdim.pca(WIDE.reset_index(drop=True)), pd.DataFrame([ROW] * 2).assign(**others)
    placed = model.transform(FORMATS[format](rows))
    assert list(placed.index) == labels
    near(placed, model.transform([[1, 2, 3]] * 2))


def test_a_first_column_of_text_labels_rows_only_where_columns_have_an_order():
    model, rows = lowdim.pca(WIDE), pd.DataFrame([{"soil": "clay"} | ROW] * 2)
    assert [list(model.transform(FORMATS[name](rows)).index) for name in ("csv", "records")] == [
        ["clay"] * 2,
        ["0", "1"],
    ]
    assert len(model.transform(rows, samples="soil:clay")) == 2


@pytest.mark.parametrize(
    "body",
    ["[]", '{"data": []}', '{"columns": ["x"], "data": []}', "x,y,z\n", WIDE[:0].to_parquet(), npy(WIDE.values[:0])],
    ids=["list", "data", "split", "csv", "parquet", "npy"],
)
def test_an_empty_batch_gives_an_empty_table(api, body):
    pca, pcoa = api.fit("pca", WIDE.to_csv(), preprocess="l2"), api.fit("pcoa", WIDE.to_csv(), metric="cityblock")
    assert api.table(pca, "transform", body, normalize=True).shape == (0, 3)
    assert api.table(pcoa, "transform", body).shape == (0, pcoa["n_components"])
    assert api.table(pca, "outliers", body, top=1).shape == (0, 7)
    for format in ("csv", "records", "jsonl", "npy", "parquet", "arrows"):
        assert api.ask(pca, "transform", body, format=format).is_success
    refused(api.post("/v1/pca", body), 422, "invalid_table")


def test_a_model_that_was_told_its_samples_are_columns_turns_later_matrices(tmp_path):
    square = signal(4, 4)
    model = saved_and_loaded(lowdim.pca(square, samples_in="columns"), tmp_path)
    near(model.transform(square), model.coordinates)
    near(model.transform(square[:, :2]), model.coordinates.values[:2])
    for rows in (square.T[:2], square.T[0]):  # These can only be rows.
        near(model.transform(rows), model.coordinates.values[: rows.size // 4])
    near(model.transform(square.T, samples_in="rows"), model.coordinates)


def test_columns_that_described_the_features_are_no_samples_later(tmp_path):
    body = WIDE.T.assign(score=[9, 8, 7]).rename_axis("gene").to_csv().encode()
    model = saved_and_loaded(lowdim.pca(body, metadata_columns="score"), tmp_path)
    near(model.transform(body), model.coordinates)


def test_strict_takes_no_text_and_no_other_column(api):
    model = api.fit("pca", WIDE.assign(soil="clay").to_csv(), strict=True, metadata_columns="soil")
    refused(api.post("/v1/pca", WIDE.assign(soil="clay").to_csv(), strict=True), 422, "invalid_table", "soil")
    ok(api.ask(model, "transform", [ROW | {"soil": "sand"}]))
    (fix,) = refused(api.ask(model, "transform", [ROW | {"id": "a"}]), 422, "feature_mismatch", "'id'")["fixes"]
    for options in (fix, {"id_column": "id"}, {"keep_columns": "id"}, {"strict": False}):
        ok(api.ask(model, "transform", [ROW | {"id": "a"}], **options))


@pytest.mark.parametrize("format", FORMATS)
def test_a_long_table_equals_its_wide_form(format, tmp_path):
    long = LONG.assign(unit=LONG["what"] + "/s", at=range(36)).sample(frac=1, random_state=0)
    model = saved_and_loaded(lowdim.pca(FORMATS[format](long), **PIVOT), tmp_path)
    close(model.eigenvalues, svd_of(WIDE)[0])
    found = model.summary.input
    assert (found.metadata_columns, found.feature_metadata_columns, found.annotation_columns) == (
        ["soil"],
        ["unit"],
        ["at"],
    )
    stored = model.coordinates.to_pandas()
    assert stored["soil"].to_dict() == LONG.groupby("who")["soil"].first().to_dict()
    for rows in (FORMATS[format](LONG), WIDE):
        near(model.transform(rows), stored.loc[WIDE.index].iloc[:, :3])


def test_a_pair_that_a_long_table_lacks_is_missing_or_zero():
    wide = pd.DataFrame(counts(12, 5), WIDE.index, list("abcde")).loc[lambda table: table.any(axis=1)]
    long = wide.rename_axis("who").reset_index().melt("who", var_name="what").query("value > 0")
    with pytest.raises(lowdim.Error, match="missing") as raised:
        lowdim.pca(long, **PIVOT)
    assert raised.value.fixes[0] == {"absent_features": "zero"}
    model = lowdim.pca(long, **PIVOT, absent_features="zero")
    close(model.eigenvalues, svd_of(wide)[0])
    near(model.transform(long[long["who"] == wide.index[0]]), model.transform(wide[:1]))


def test_a_large_long_table_of_counts_stays_sparse():
    rng = np.random.default_rng(0)
    long = pd.DataFrame({"who": np.arange(6000) // 4, "what": rng.permutation(6000) % 1499, "value": 1})
    table = lowdim.read_table(long, **PIVOT, absent_features="zero", repeated_features="sum")
    assert (table.values.shape, table.values.sum(), table.values.size < 6001) == ((1500, 1499), 6000, True)


def test_faults_of_a_long_table_are_named(api):
    twice, worded = pd.concat([LONG, LONG[:1]]), LONG.astype({"value": object}).replace({LONG["value"][3]: "<LOD"})
    refused(api.post("/v1/pca", twice.to_csv(index=False), **PIVOT), 422, "duplicate_labels", "'s0'", "'x'")
    assert refused(api.post("/v1/pca", worded.to_csv(index=False), **PIVOT), 422, "invalid_table", "<LOD")["line"] == 5
    for pivot in ("who,what", "who,who,value", "who,what,nothing"):
        refused(api.post("/v1/pca", LONG.to_csv(index=False), pivot=pivot), 422, "invalid_option")
    records = json.loads(LONG.rename(columns={"who": "id"}).to_json(orient="records"))
    assert refused(api.post("/v1/pca", records), 422, "duplicate_labels")["fixes"][0] == {
        "pivot": ["id", "what", "value"]
    }


def test_strings_in_new_rows_are_read_with_the_mark_that_they_show():
    rows = [{"a": "1.200,5", "b": "3,5"}, {"a": "2.200,5", "b": "4,5"}, {"a": "1.700,5", "b": "9,5"}]
    model = lowdim.pca(rows)
    expected = model.transform([{"a": 1200, "b": 3.5}]).values
    for a, b in [("1.200", "3,5"), ("1.200,0", 3.5), ("1200", "3.5")]:
        np.testing.assert_allclose(model.transform([{"a": a, "b": b}]).values, expected)
    with pytest.raises(InvalidTable, match="may group thousands"):
        model.transform([{"a": "1.200", "b": "3"}])
    with pytest.raises(InvalidTable, match="4,5"):
        model.transform([{"a": 1.234, "b": "4,5"}, {"a": "7", "b": "4,5"}])
