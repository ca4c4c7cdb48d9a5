"""Outliers. Run as a module, this prints the rates at which ordinary new rows exceed the Q limit."""

import io
import tempfile

import numpy as np
import pandas as pd
import pytest

from tests.harness.answers import close, near, signal
from tests.harness.server import Server, npy, ok, refused

SHAPES = [(2000, 20), (200, 20), (60, 20), (100, 500), (50, 2000), (20, 2000)]


def process(seed, n_features, heavy=False):
    """Gives a source of rows with three factors, and noise that is normal or Student's t with 3 degrees."""
    rng = np.random.default_rng(seed)
    mixing = rng.normal(size=(3, n_features)) * [[4], [3], [1.5]]

    def rows(count):
        noise = rng.standard_t(3, (count, n_features)) if heavy else rng.normal(size=(count, n_features))
        return rng.normal(size=(count, 3)) @ mixing + noise

    return rows


def alarms(api, model, rows, statistic="q", **options):
    table = api.table(model, "outliers", npy(rows), **options)
    return (table[statistic] > table[f"{statistic}_limit"]).mean()


def alarm_rate(api, n_samples, n_features, heavy=False, bad_cell=None, fits=25, **options):
    rates = []
    for rows in (process(seed, n_features, heavy) for seed in range(fits)):
        training = rows(n_samples)
        training[5, 3] += bad_cell or 0
        rates.append(alarms(api, api.fit("pca", npy(training), **options), rows(300)))
    return np.mean(rates)


@pytest.mark.parametrize("options", [{}, {"n_components": 3, "scale": True, "keep_rows": False}], ids=str)
@pytest.mark.parametrize(("n_samples", "n_features"), SHAPES)
def test_the_q_limit_holds_its_level(api, n_samples, n_features, options):
    assert 0.002 < alarm_rate(api, n_samples, n_features, **options) < 0.02


@pytest.mark.parametrize("options", [{}, {"scale": True}, {"updatable": True}], ids=str)
@pytest.mark.parametrize("fault", [{"heavy": True}, {"bad_cell": 100}, {"bad_cell": -999}], ids=str)
@pytest.mark.parametrize(("n_samples", "fits"), [(100, 25), (20_000, 6)])
def test_the_q_limit_survives_heavy_tails_and_bad_cells(api, n_samples, fits, fault, options):
    assert 0.002 < alarm_rate(api, n_samples, 20, fits=fits, **fault, **options) < 0.02


@pytest.mark.parametrize("heavy", [False, True])
@pytest.mark.parametrize("sizes", [[2, *[1] * 30, *[20] * 8], [30, 3000], [3000, 3000, 1]], ids=len)
def test_the_q_limit_holds_through_updates(api, sizes, heavy):
    rates = []
    for rows in (process(seed, 20, heavy) for seed in range(8)):
        model = api.fit("pca", npy(rows(sizes[0])), updatable=True)
        for size in sizes[1:]:
            model = ok(api.ask(model, "update", npy(rows(size))))
        rates.append(alarms(api, model, rows(2000)))
    assert 0.002 < np.mean(rates) < 0.02


@pytest.mark.parametrize(("level", "options"), [(0.9, {}), (0.99, {"n_components": 2}), (0.5, {"n_components": 5})])
def test_other_levels_and_fewer_components(api, level, options):
    rows = process(0, 30)
    model = api.fit("pca", npy(rows(5000)))
    for statistic in ("t2", "q"):
        close(alarms(api, model, rows(20_000), statistic, level=level, **options), 1 - level, 0.4)
    own = api.table(model, "outliers", level=level, **options)
    close((own["q"] > own["q_limit"]).mean(), 1 - level, 0.1)


def test_explain_names_the_feature_at_fault(api):
    rows = signal(400, 12, rank=2)
    model, faulty = api.fit("pca", rows, n_components=2), rows[:1] + 6 * np.eye(12)[7]
    table = api.table(model, "outliers", faulty)
    assert table["outlier"].all()
    assert api.table(model, "outliers", faulty, explain="q").iloc[0].idxmax() == "7"
    for statistic in ("t2", "q"):
        close(api.table(model, "outliers", faulty, explain=statistic).sum(axis=1), table[statistic])
    close(api.table(model, "outliers", explain="t2").sum(axis=1), api.table(model, "outliers")["t2"])
    refused(api.ask(model, "outliers", explain="q"), 422, "not_available", "POST")


@pytest.mark.parametrize("options", [{}, {"n_components": 2, "scale": True}, {"updatable": True}], ids=str)
def test_a_stuck_sensor_that_moves_is_an_outlier(api, options):
    rows = np.c_[signal(200, 3), np.full(200, 5.0)]
    table = api.table(api.fit("pca", rows, **options), "outliers", rows.mean(axis=0) * [[1, 1, 1, 1], [1, 1, 1, 3]])
    assert table["outlier"].tolist() == [False, True]


def test_a_row_that_breaks_an_exact_relation_is_an_outlier(api):
    parts = signal(100, 2) + 1e4
    rows = np.c_[parts, parts.sum(axis=1)]
    model = api.fit("pca", rows, missing="mean")
    table = api.table(model, "outliers", [*rows, rows[0] + [0, 0, 0.003], rows[0] * [1, np.nan, 1]])
    close(table["q"].iloc[100], 0.003**2 / 3, 1e-6)
    assert np.flatnonzero(table["q"] > table["q_limit"]).tolist() == [100]


@pytest.mark.parametrize("options", [{"n_components": 3}, {"scale": True}, {"n_components": 3, "missing": "iterative"}])
def test_rows_with_gaps_are_judged_on_the_cells_they_have(api, options):
    rows, rng = process(1, 16), np.random.default_rng(0)
    training, new = (np.where(rng.random((3000, 16)) < 0.1, np.nan, rows(3000)) for _ in range(2))
    training[0], new[0], new[1, 3:], new[2, :2] = np.nan, np.nan, np.nan, [np.nan, 40]
    model = api.fit("pca", npy(training), **{"missing": "mean"} | options)
    for table, sent in ((api.table(model, "outliers"), training), (api.table(model, "outliers", npy(new)), new)):
        assert table["n_missing"].tolist() == np.isnan(sent).sum(axis=1).tolist()
        assert table.iloc[0][["t2", "q", "outlier"]].isna().all()
        assert 0.002 < (table["q"] > table["q_limit"]).mean() < 0.02
    assert table["outlier"].iloc[1:3].tolist() == [None, True]
    assert api.ask(model, "plots/outliers", format="svg").is_success


@pytest.mark.parametrize("format", ["csv", "npy", "parquet", "records"])
def test_a_row_that_cannot_be_judged_is_null_in_each_format(api, format):
    reply = api.ask(api.fit("pca", signal(50, 4), missing="mean"), "outliers", [[None] * 4], format=format)
    read = {"csv": pd.read_csv, "npy": np.load, "parquet": pd.read_parquet, "records": pd.read_json}[format]
    assert pd.isna(np.asarray(read(io.BytesIO(reply.content)))[0, -2])


@pytest.mark.parametrize("n_samples", [6, 11])
def test_a_failed_sample_in_a_small_study_is_found_by_the_fix(api, n_samples):
    rows = signal(n_samples, 400)
    rows[4] = signal(1, 400, seed=1)
    model = api.fit("pca", rows)
    for name, body in (("outliers", None), ("outliers", rows), ("plots/outliers", None)):
        (fix,) = refused(api.ask(model, name, body), 422, "not_available", "n_components")["fixes"]
        assert api.ask(model, name, body, **fix).is_success
    assert np.flatnonzero(api.table(model, "outliers", **fix)["outlier"]).tolist() == [4]
    near(api.table(model, "outliers", **fix), api.table(api.fit("pca", rows, **fix), "outliers"))


def test_a_stuck_sensor_that_wakes_is_flagged_beside_other_residuals(api):
    rows = process(0, 20)
    training, new = rows(300), rows(200)
    training[:, 7] = new[:, 7] = 5
    new[3, 7] = 5.5
    flags = api.table(api.fit("pca", training, n_components=3), "outliers", new)["outlier"]
    assert flags.iloc[3] and flags.sum() < 15


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, Server(f"{scratch}/store") as server:
        for shape in SHAPES:
            cases = [{}, {"scale": True}, {"heavy": True}, {"bad_cell": -999}, {"updatable": True}]
            print(shape, *(f"{alarm_rate(server, *shape, fits=200, **case):.1%}" for case in cases), sep=" | ")
