"""Chains of steps, against SciPy, scikit-learn and DESeq2, and again for new rows."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats
from sklearn.preprocessing import normalize

import lowdim
from tests.harness.answers import close, counts, near, svd_of, warned
from tests.harness.server import npy, ok, refused

DESEQ2 = json.loads((Path(__file__).parents[1] / "fixtures/r/vst.json").read_text())
ROWS = counts(60, 40, level=3)


def top(rows, count):
    return rows[:, np.sort(np.argsort(-rows.var(axis=0))[:count])]


def prepared(rows, new=None, **options):
    """What the fitted pipeline makes of rows."""
    pipeline = lowdim.pca(rows, **options).pipeline
    return pipeline.transform(lowdim.read_table(rows if new is None else new)).values


CHAINS = [
    ({"preprocess": "relative,log1p", "total": 1e4}, np.log1p(1e4 * normalize(ROWS, "l1"))),
    ({"preprocess": ["log1p", "l2"], "top_features": 9}, top(normalize(np.log1p(ROWS)), 9)),
    ({"preprocess": "snv"}, stats.zscore(ROWS, axis=1, ddof=1)),
    ({"preprocess": "savgol,snv"}, stats.zscore(signal.savgol_filter(ROWS, 11, 2), axis=1, ddof=1)),
    ({"top_features": 1000}, ROWS),
]


@pytest.mark.parametrize("options, expected", CHAINS, ids=[str(options) for options, _ in CHAINS])
def test_a_chain_is_applied_in_order_stored_and_repeated(options, expected, tmp_path):
    lowdim.pca(ROWS, scale=True, n_components=3, **options).save(tmp_path / "model.npz")
    model = lowdim.load(tmp_path / "model.npz")
    close(model.eigenvalues, svd_of(expected, scale=True)[0][:3])
    near(model.transform(ROWS[:4]), model.coordinates.values[:4])
    assert model.summary.n_features == len(model.loadings) == expected.shape[1]


@pytest.mark.parametrize("derivative", [0, 1, 2])
@pytest.mark.parametrize("window", [3, 15, 39])
def test_savgol_equals_scipy(window, derivative):
    found = prepared(ROWS, preprocess="savgol", window=window, derivative=derivative)
    near(found, signal.savgol_filter(ROWS, window, 2, deriv=derivative), 1e-10)


@pytest.mark.parametrize("step", ["snv", "savgol"])
def test_a_property_beside_wavelengths_is_no_part_of_the_spectrum(step):
    spectra = pd.DataFrame(ROWS, columns=[f"{nm} nm" for nm in range(980, 1020)])
    table = spectra.assign(octane=85 + ROWS[:, 0] / 7)
    with pytest.raises(lowdim.Error, match="octane") as refusal:
        lowdim.pca(table, preprocess=step)
    fixed = lowdim.pca(table, preprocess=step, **refusal.value.fixes[0])
    near(fixed.transform(table), lowdim.pca(spectra, preprocess=step).coordinates)


@pytest.mark.parametrize("form", ["{}", "X{}", "{} nm", "NIR.{}.nm"])
def test_wavelengths_out_of_order_are_sorted_by_the_fix(form):
    spectra = pd.DataFrame(ROWS, columns=[form.format(nm) for nm in range(980, 1020)])
    with pytest.raises(lowdim.Error, match="out of order") as refusal:
        lowdim.pca(spectra.sort_index(axis=1), preprocess="savgol")
    fixed = lowdim.pca(spectra.sort_index(axis=1), preprocess="savgol", **refusal.value.fixes[0])
    close(fixed.eigenvalues, lowdim.pca(spectra, preprocess="savgol").eigenvalues)


@pytest.mark.parametrize("case", ["many_genes", "few_genes", "close_replicates", "two_samples"])
def test_vst_equals_deseq2(case):
    found = prepared(np.array(DESEQ2[case]["counts"]), preprocess="vst")
    near(found[:, :40], DESEQ2[case]["first_genes"], 5e-5)


def test_vst_stays_near_deseq2_where_no_trend_can_be_fitted():
    case = DESEQ2["near_poisson"]
    found, expected = prepared(np.array(case["counts"]), preprocess="vst")[:, :40], np.array(case["first_genes"])
    found, expected = (each - each.mean(axis=0) for each in (found, expected))
    assert np.corrcoef(found.flat, expected.flat)[0, 1] > 0.95 and 0.5 < found.std() / expected.std() < 2


def test_vst_of_a_new_sample_does_not_depend_on_its_depth_or_its_company():
    rows = np.array(DESEQ2["few_genes"]["counts"], float)
    whole = prepared(rows, preprocess="vst")
    near(prepared(rows, 3 * rows[:1], preprocess="vst"), whole[:1], 1e-12)


@pytest.mark.parametrize(
    "rows, options, words",
    [
        (ROWS * (np.arange(40) != np.arange(60)[:, None]), {"preprocess": "vst"}, "no size factors"),
        (ROWS - 1, {"preprocess": "vst"}, "never negative"),
        (np.vstack([ROWS, np.full(40, 0.1)]), {"preprocess": "snv"}, "Row '60' is flat"),
        (ROWS, {"preprocess": "savgol", "window": 41}, "there are 40 features"),
        (ROWS, {"preprocess": "savgol", "window": 4}, "odd"),
        (ROWS, {"preprocess": "log1p", "total": 5}, "total is for preprocess=relative"),
        (ROWS, {"preprocess": "none,log1p"}, "none alone"),
        (ROWS, {"preprocess": "vst", "updatable": True}, "preprocess=vst learns a trend"),
        (ROWS, {"top_features": 5, "updatable": True}, "top_features learns each feature's variance"),
    ],
)
def test_a_refusal_names_its_cause(rows, options, words):
    with pytest.raises(lowdim.Error, match=words):
        lowdim.pca(rows, **options)


@pytest.mark.parametrize("derivative", [0, 1, 2])
def test_savgol_keeps_a_flat_row_flat(derivative):
    flat = np.full((1, 40), 0.7)
    assert (prepared(ROWS, flat, preprocess="savgol", derivative=derivative) == (0 if derivative else flat)).all()


def test_a_chain_that_learns_nothing_streams():
    options = {"preprocess": "snv,savgol", "derivative": 1}
    grown = lowdim.pca(ROWS[:45], updatable=True, **options).update(ROWS[45:])
    close(grown.eigenvalues, lowdim.pca(ROWS, **options).eigenvalues)


def test_a_large_table_passes_in_blocks():
    rows = counts(700, 900, level=2)
    near(prepared(rows, preprocess="relative,log1p", top_features=30), top(np.log1p(normalize(rows, "l1")), 30), 1e-12)
    rows[650, 7] = -1
    with pytest.raises(lowdim.Error, match="row '650', column '7'"):
        lowdim.pca(rows, preprocess="relative", top_features=30)


def test_only_rows_in_their_own_units_are_restored():
    table = pd.DataFrame(ROWS).add_prefix("gene ")
    model = lowdim.pca(table, preprocess="log1p", top_features=5)
    restored = model.inverse_transform(model.coordinates).to_pandas()
    near(restored, table[restored.columns])
    for name in ("relative", "snv", "savgol", "l2", "log1p,l2"):
        with pytest.raises(lowdim.Error, match="cannot be undone"):
            lowdim.pca(table, preprocess=name).inverse_transform([[1] * 10])


def test_gaps_are_filled_before_features_are_chosen():
    rows = ROWS.copy()
    rows[3, ROWS.var(axis=0).argmin()] = rows[4, ROWS.var(axis=0).argmax()] = np.nan
    model = lowdim.pca(rows, missing="mean", top_features=12, n_components=2)
    near(model.transform(rows), model.coordinates)
    near(model.outliers(rows).values[:, :2], model.outliers().values[:, :2])
    assert model.outliers().metadata["n_missing"][:6].tolist() == [0, 0, 0, 1, 1, 0]


def test_a_first_axis_that_follows_depth_is_named(api):
    rng = np.random.default_rng(0)
    rows = rng.poisson(np.outer(rng.uniform(1, 4, 30), rng.lognormal(2, 1.5, 80)))
    assert "follows_totals" in warned(api.fit("pca", npy(rows), preprocess="log1p"))
    assert "follows_totals" in warned(api.fit("pcoa", npy(rows), metric="euclidean"))
    assert "follows_totals" not in warned(api.fit("pca", npy(rows), preprocess="relative,log1p"))
    ratings = np.clip(np.round(3 + rng.normal(size=(200, 1)) + rng.normal(size=(200, 20))), 1, 5)
    assert "follows_totals" not in warned(api.fit("pca", npy(ratings)))


def test_features_are_shown_by_their_metadata(api):
    table = pd.DataFrame(ROWS).add_prefix("ENSG")
    about = pd.DataFrame({"id": table.columns, "symbol": [f"GENE{at}" for at in range(40)]})[::-1]
    files = {"data": table.to_csv(index=False), "feature_metadata": about.to_csv(index=False)}
    model = api.fit("pca", files=files, preprocess="log1p", top_features=6)
    assert model["options"]["preprocess"] == "log1p"
    for name in ("loadings", "features"):
        shown = api.table(model, name, metadata_columns="symbol")
        assert list(shown["symbol"]) == [label.replace("ENSG", "GENE") for label in shown.index]
        assert len(shown) == 6 and "symbol" not in api.table(model, name)
    copy = ok(api.post("/v1/models/import", api.ask(model, "export").content))
    assert "GENE" in api.ask(copy, "plots/biplot", feature_labels="symbol").text
    renamed = about.assign(symbol=about["symbol"].str.lower()).to_csv(index=False)
    derived = ok(api.post(f"/v1/models/{model['id']}/derive", files={"feature_metadata": renamed}))
    assert "gene" in api.ask(derived, "plots/loadings", feature_labels="symbol").text
    refused(api.ask(model, "plots/loadings", feature_labels="name"), 422, "invalid_option", "symbol")


@pytest.mark.parametrize("middle, spread, top", [(0, 1, 1), (0, 1, 3), (55, 18, 100)])
def test_a_survey_whose_items_agree_is_not_taken_for_counts(middle, spread, top):
    rng = np.random.default_rng(0)
    answers = middle + spread * (rng.normal(size=(200, 1)) + rng.normal(size=(200, 12)))
    assert lowdim.pca(answers.round().clip(0, top)).summary.warnings == []


def test_inference_tools_are_told_the_width_that_the_fit_took(api):
    model = api.fit("pca", npy(ROWS), top_features=4)
    assert ok(api.get(f"/v2/models/{model['id']}"))["inputs"][0]["shape"] == [-1, 40]
