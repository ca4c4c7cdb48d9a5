"""New rows land where they belong: with gaps, and where features outnumber samples."""

import numpy as np
import pandas as pd
import pytest

import lowdim
from tests.harness.answers import close, counts, near, signal, warned
from tests.harness.server import npy, ok, refused


def populations(seed, width, apart, noise=1):
    """A source of rows from three populations, in turn."""
    rng = np.random.default_rng(seed)
    centres = apart * rng.normal(size=(3, width))
    return lambda count: centres[np.arange(count) % 3] + noise * rng.normal(size=(count, width))


def holed(rows, share):
    return np.where(np.random.default_rng(0).random(rows.shape) < share, np.nan, rows)


def slope(actual, expected):
    return np.vdot(actual, expected) / np.vdot(expected, expected)


def test_a_gap_takes_its_expected_value_under_probabilistic_pca():
    rows = signal(200, 7)
    values, vectors = np.linalg.eigh(np.cov(rows.T))
    covariance = vectors * np.r_[np.full(5, values[:5].mean()), values[5:]] @ vectors.T
    row, known = rows[0] - rows.mean(axis=0), np.array([0, 3, 4, 6])
    expected = rows.mean(axis=0) + covariance[:, known] @ np.linalg.solve(covariance[np.ix_(known, known)], row[known])
    model = lowdim.pca(rows, n_components=2)
    sent = np.where(np.isin(range(7), known), rows[:1], np.nan)
    near(model.transform(sent, missing="predict"), model.transform(expected[None]))


@pytest.mark.parametrize(
    "options",
    [{}, {"scale": True, "whiten": True}, {"missing": "iterative"}, {"metric": "euclidean"}, {"n_components": None}],
    ids=str,
)
def test_a_row_is_placed_by_the_cells_that_it_has(options):
    rows = populations(0, 2000, 0.35)
    model, new = (
        (lowdim.pcoa if "metric" in options else lowdim.pca)(rows(45), **{"n_components": 2} | options),
        rows(60),
    )
    asked = {} if "missing" in options else {"missing": "predict"}
    assert 0.9 < slope(model.transform(holed(new, 0.7), **asked).values, model.transform(new).values) < 1.1


@pytest.mark.parametrize("steps", ["log1p", "hellinger", "clr", "relative,log1p", "l2"])
def test_gaps_are_predicted_through_the_steps(steps):
    rows = 1 + counts(300, 200, level=30) * np.random.default_rng(0).integers(1, 5, (300, 1))
    model = lowdim.pca(rows[:200], preprocess=steps, n_components=7)
    placed = model.transform(holed(rows[200:], 0.5), missing="predict").values
    assert 0.85 < slope(placed, model.transform(rows[200:]).values) < 1.15


@pytest.mark.parametrize("options", [{}, {"scale": True}, {"metric": "euclidean"}], ids=str)
def test_training_rows_with_gaps_land_with_their_kind(options):
    rows = populations(0, 600, 0.9)(60)
    rows[:6] = holed(rows[:6], 0.8)
    model = (lowdim.pcoa if "metric" in options else lowdim.pca)(rows, n_components=2, missing="iterative", **options)
    stored = model.coordinates.values
    assert 0.85 < slope(stored[:6], stored[6:12]) < 1.15
    near(model.transform(rows), stored)


def test_the_first_fix_for_a_new_row_predicts_and_means_are_offered_only_for_few_gaps(api):
    rows = counts(40, 12)
    few, many = np.where(np.eye(2, 12), np.nan, 1), holed(rows[:2], 0.6)
    pca, pcoa = api.fit("pca", rows), api.fit("pcoa", rows, metric="braycurtis")
    cases = [(pca, few, ["predict", "mean"]), (pca, many, ["predict"]), (pcoa, few, ["mean"]), (pcoa, many, [])]
    for model, sent, policies in cases:
        fixes = refused(api.ask(model, "transform", npy(sent)), 422, "missing_values").get("fixes", [])
        assert fixes == [{"missing": policy} for policy in policies]
        assert all(ok(api.ask(model, "transform", npy(sent), **fix)) for fix in fixes)
    refused(api.ask(pcoa, "transform", npy(few), missing="predict"), 422, "not_available", "iterative")


@pytest.mark.parametrize(
    ("n_rows", "n_gaps", "options", "policies"),
    [
        (3, 1, {}, ["drop", "mean"]),
        (20, 1, {}, ["mean", "drop"]),
        (30, 1, {}, ["mean"]),
        (3, 5, {}, ["drop", "iterative"]),
        (30, 3, {"n_components": 8}, ["iterative"]),
        (3, 5, {"min_variance": 0.8}, ["drop"]),
    ],
)
def test_each_fix_for_gaps_in_a_fit_can_succeed(api, n_rows, n_gaps, options, policies):
    rows = signal(30, 8)
    for at in range(n_rows):
        rows[at, (at + np.arange(n_gaps)) % 8] = np.nan
    fixes = refused(api.post("/v1/pca", npy(rows), **options), 422, "missing_values")["fixes"]
    assert [fix["missing"] for fix in fixes] == policies
    assert not any("filled_with_means" in warned(api.fit("pca", npy(rows), **options | fix)) for fix in fixes)
    warnings = api.fit("pca", npy(rows), missing="mean", **options)["warnings"]
    assert [each["fixes"] for each in warnings if each["code"] == "filled_with_means"] == [fixes] * (n_gaps > 2)


@pytest.mark.parametrize(
    ("count", "width", "apart", "options"),
    [
        (45, 3000, 0.25, {}),
        (90, 1500, 0.3, {"scale": True, "whiten": True}),
        (30, 1000, 0.7, {"keep_rows": True, "n_components": 2}),
        (45, 3000, 0.25, {"metric": "cityblock"}),
    ],
)
def test_corrected_rows_land_with_the_training_rows_of_their_kind(count, width, apart, options):
    rows = populations(1, width, apart, noise=np.linspace(0.5, 1.5, width))
    model, new = (lowdim.pcoa if "metric" in options else lowdim.pca)(rows(count), **options), rows(150)
    tables = model.coordinates, model.transform(new), model.transform(new, correct_shrinkage=True)
    old, plain, corrected = (table.values[:, :2].reshape(-1, 3, 2).mean(axis=0) for table in tables)
    assert slope(plain, old) < 0.85 < slope(corrected, old) < 1.15
    close(tables[1].values / tables[2].values, [model.explained_variance.to_pandas()["shrinkage"]] * 150)


def test_shrinkage_is_that_of_lee_zou_and_wright_for_white_noise():
    model, ratio = lowdim.pca(populations(2, 4000, 0.3)(100), n_components=2), 4000 / 99
    half = (model.eigenvalues + 1 - ratio) / 2
    spikes = half + np.sqrt(half**2 - model.eigenvalues)
    close(model.shrinkage, (spikes - 1) / (spikes + ratio - 1), 0.02)
    close(model.derive(n_components=1).shrinkage, model.shrinkage[:1])
    close(model.derive(rotation="varimax").shrinkage, model.shrinkage, 0.1)


def test_a_fit_warns_and_a_plot_corrects_only_where_rows_shrink(api):
    for width, shrinks in ((2000, True), (10, False)):
        rows = populations(3, width, 0.3)
        model, new = api.fit("pca", npy(rows(40))), npy(rows(5))
        assert ("new_rows_shrink" in warned(model)) == shrinks
        for asked, is_corrected in (({}, shrinks), *(({"correct_shrinkage": on}, on) for on in (False, True))):
            spec = ok(api.ask(model, "plots/scatter", new, **asked))
            expected = api.table(model, "transform", new, correct_shrinkage=is_corrected)
            near(pd.DataFrame(spec["datasets"]["new"])[["x", "y"]], expected[["PC1", "PC2"]], 1e-4)
            assert ("shrinkage" in str(spec)) == is_corrected
    refused(api.ask(model, "plots/outliers", new, correct_shrinkage=True), 422, "invalid_option", "correct_shrinkage")


def test_zero_is_offered_for_an_absent_feature_only_among_abundances():
    model = lowdim.pca(pd.DataFrame(1 + counts(20, 4), columns=list("abcd")))
    rows = {True: ([3, 1, 7], [0.25, 0.7, 0.05], [1.5, 0, 2.5]), False: ([5.1, 3.5, 1.4], [2, -1, 0])}
    for is_offered, examples in rows.items():
        for row in examples:
            with pytest.raises(lowdim.Error) as raised:
                model.transform(pd.DataFrame([row], columns=list("abc")))
            assert raised.value.fixes == [{"absent_features": "zero"}] * is_offered
