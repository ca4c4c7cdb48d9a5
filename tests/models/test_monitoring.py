"""Outliers. Run as a module, this prints the rates at which ordinary new rows exceed the Q limit."""

import io
import tempfile
from functools import partial

import numpy as np
import pandas as pd
import pytest

import lowdim
from lowdim.numerics import held_out
from tests.harness.answers import close, near, signal, svd_of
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
    model = api.fit("pca", rows, n_components="all")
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


def embeddings(seed, width, clustered=False):
    """A source of rows with a slowly falling spectrum. Clustered ones have unit length."""
    rng = np.random.default_rng(seed)
    mixing = rng.normal(size=(width, width)) / np.sqrt(np.arange(1, width + 1))[:, None]
    topics = 0.7 * rng.normal(size=(12, width)) @ mixing

    def rows(count):
        plain = rng.normal(size=(count, width)) @ mixing
        mixed = plain + topics[rng.integers(12, size=count)]
        return mixed / np.linalg.norm(mixed, axis=1, keepdims=True) if clustered else plain

    return rows


SOURCES = {
    "falling": embeddings,
    "clustered": partial(embeddings, clustered=True),
    "normal": process,
    "heavy": partial(process, heavy=True),
}


def rate_among_many(source, n_samples, n_features, n_components, fits=16):
    sources = (SOURCES[source](seed, n_features) for seed in range(fits))
    tables = (lowdim.pca(rows(n_samples), n_components=n_components).outliers(rows(600)).values for rows in sources)
    return np.mean([table[:, 1] > table[:, 3] for table in tables])


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("shape", [(250, 256, 48), (150, 50, 40)], ids=str)
def test_the_q_limit_holds_with_many_components(shape, source):
    assert 0.005 < rate_among_many(source, *shape) < 0.02


@pytest.mark.parametrize("shape", [(40, 90, 12), (60, 8, 3), (25, 25, 20)], ids=str)
def test_held_out_q_equals_a_refit_without_the_row(shape):
    rows, n_components = signal(*shape[:2]), shape[2]
    rows[3, 2] += 500
    whole = lowdim.pca(rows, n_components="all")
    solution = whole.derive(n_components=n_components).ordination.solution
    starts = np.r_[:n_components, n_components + held_out.BAND_STARTS]
    squares = np.add.reduceat(np.square(whole.coordinates.values), starts[starts < len(whole.eigenvalues)], axis=1)
    found = held_out._by_downdate(solution, squares, np.arange(n_components))
    for at in range(6):
        others = np.delete(rows, at, axis=0)
        row = rows[at] - others.mean(axis=0)
        close(found[at], row @ row - np.square(row @ svd_of(others)[1][:, :n_components]).cumsum(), 0.02)


def libraries(rng, count):
    """Log counts of two conditions, for the 300 most variable of 1,500 genes."""
    base, effect = rng.lognormal(4, 1.6, 1500), np.exp(rng.normal(size=1500) * (rng.random(1500) < 0.1))
    means, size = base * effect ** (np.arange(count)[:, None] % 2), 1 / (0.03 + 2 / base)
    logs = np.log(rng.negative_binomial(size, size / (size + means)) + 10)
    return logs[:, np.argsort(-logs.var(axis=0))[:300]]


@pytest.mark.parametrize("count", [10, 20, 60])
def test_ordinary_samples_of_a_small_study_are_seldom_outliers(count):
    rng = np.random.default_rng(count)
    assert np.mean([lowdim.pca(libraries(rng, count)).outliers().metadata["outlier"] for _ in range(30)]) < 0.04


@pytest.mark.parametrize(("count", "width"), [(6, 400), (9, 12), (12, 40), (30, 100)])
def test_a_ruined_sample_of_a_small_study_is_found(count, width):
    for rng in map(np.random.default_rng, range(10)):
        rows = rng.normal(size=(count, 1)) * rng.normal(size=width) + 0.4 * rng.normal(size=(count, width))
        rows[4] += 10 * rng.normal(size=width)
        assert lowdim.pca(rows).outliers().metadata["outlier"][4]


def test_a_reply_says_how_many_components_judged(api):
    rows = process(0, 60)
    few, many, chosen = api.fit("pca", rows(40)), api.fit("pca", rows(100)), api.fit("pca", rows(40), n_components=7)
    for body in (None, rows(2)):
        replies = [api.ask(model, "outliers", body) for model in (few, many, chosen)]
        replies.append(api.ask(few, "outliers", body, n_components=10))
        assert [reply.headers["x-components"] for reply in replies] == ["3", "10", "7", "10"]
        near(api.table(few, "outliers", body), api.table(few, "outliers", body, n_components=3))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, Server(f"{scratch}/store") as server:
        for shape in SHAPES:
            cases = [{}, {"scale": True}, {"heavy": True}, {"bad_cell": -999}, {"updatable": True}]
            rates = (alarm_rate(server, *shape, fits=200, n_components=10, **case) for case in cases)
            print(shape, *(f"{rate:.1%}" for rate in rates), sep=" | ")
    for shape in [(300, 384, 64), (500, 384, 64), (1000, 384, 128), (200, 384, 128), (150, 50, 40)]:
        print(shape, *(f"{rate_among_many(source, *shape, fits=50):.1%}" for source in SOURCES), sep=" | ")
