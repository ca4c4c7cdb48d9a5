import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import lowdim
from lowdim.methods.integrity import find_fault
from tests.harness.server import ok, refused

R = json.loads((Path(__file__).parents[1] / "fixtures/r/interpreting.json").read_text())
ROWS = np.array(R["rows"])
PLAIN = lowdim.pca(ROWS, scale=True, n_components=3)
ROTATED = PLAIN.derive(rotation="varimax")


def near(ours, theirs):
    assert_allclose(np.asarray(ours), np.asarray(theirs), atol=1e-5)


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize("answer", R["varimax"])
def test_equals_r(answer, whiten):
    model = lowdim.pca(ROWS, scale=answer["scale"], whiten=whiten).derive(n_components=3, rotation="varimax")
    near(model.loadings, answer["loadings"])
    near(model.coordinates, answer["scores"])
    near(model.transform(ROWS), answer["scores"])
    assert_allclose(model.summary.eigenvalues, np.square(answer["loadings"]).sum(axis=0), rtol=1e-6)
    near(model.ordination.loadings("correlation"), np.corrcoef(ROWS.T, model.coordinates.values.T)[:9, 9:])
    near(model.ordination.loadings("contribution").sum(axis=0), 1)


def test_the_subspace_is_the_parent_s():
    model, new = ROTATED.derive(flip="RC2"), ROWS[:5] * 1.5
    near(model.inverse_transform(model.transform(new)), PLAIN.inverse_transform(PLAIN.transform(new)))
    for options in ({}, {"n_components": 2}, {"explain": "t2"}):
        near(model.outliers(**options), PLAIN.outliers(**options))
        near(model.outliers(new, **options), PLAIN.outliers(new, **options))
    near(lowdim.pca(ROWS, scale=True, n_components=3, align_to=model).loadings, PLAIN.loadings)
    near(model.derive(rotation="none").coordinates, PLAIN.coordinates)


def test_flips_names_and_cuts():
    model = PLAIN.derive(rotation="varimax", flip="RC2", names={"RC1": "size"})
    assert model.summary.components == ["size", "RC2", "RC3"]
    near(model.coordinates, ROTATED.coordinates.values * [1, -1, 1])
    near(model.transform(ROWS), model.coordinates)
    with pytest.raises(lowdim.Error, match="cannot be cut") as refusal:
        model.derive(n_components=2)
    fewer = model.derive(n_components=2, **refusal.value.fixes[0])
    near(fewer.coordinates, PLAIN.derive(n_components=2).derive(rotation="varimax").coordinates)


def test_constant_features_take_no_part():
    model = lowdim.pca(np.c_[ROWS, np.full(40, 0.1)], scale=True, n_components=3).derive(rotation="varimax")
    near(model.loadings, [*R["varimax"][0]["loadings"], [0, 0, 0]])


def test_two_scaled_features_reach_the_maximum():
    """Their principal components are the criterion's minimum, and its maximum is the root of their correlations."""
    loadings = lowdim.pca(ROWS[:, :2], scale=True).derive(rotation="varimax").loadings.values
    values, vectors = np.linalg.eigh(np.corrcoef(ROWS[:, :2].T))
    near(np.sort(loadings), np.sort(vectors * np.sqrt(values) @ vectors.T))


def test_what_cannot_be_rotated():
    for model, cure in (
        (lowdim.pcoa(ROWS, metric="euclidean"), "/v1/pca"),
        (lowdim.pca(ROWS, center=False), "center=true"),
        (lowdim.pca(ROWS, n_components=1), "n_components"),
    ):
        with pytest.raises(lowdim.Error, match=cure):
            model.derive(rotation="varimax")


def test_names_and_signs_follow_components_that_change_places_in_an_update():
    rng = np.random.default_rng(0)
    first, more = (
        np.repeat(rng.normal(size=(100, 2)) * sizes, 3, axis=1) + rng.normal(size=(100, 6))
        for sizes in ([4, 2], [2, 9])
    )
    model = lowdim.pca(first, n_components=2, updatable=True)
    updated = model.derive(rotation="varimax", flip="RC1", names={"RC1": "left", "RC2": "right"}).update(more)
    assert updated.summary.components == ["right", "left"]
    whole = lowdim.pca(np.r_[first, more], n_components=2).derive(rotation="varimax", flip="RC2")
    near(updated.transform(more), whole.transform(more))
    assert find_fault(updated) is None


def test_files(tmp_path):
    ROTATED.save(path := tmp_path / "model.npz")
    near(lowdim.load(path).coordinates, ROTATED.coordinates)
    with np.load(path) as file:
        axes = {name.removeprefix("fit.axes."): file[name] for name in file}
    scores = (ROWS - axes["scaling.mean"]) / axes["scaling.std"] @ axes["vectors"]
    near(scores / np.sqrt(axes["spectrum"][:3]) @ axes["fit.rotation"], ROTATED.coordinates)
    for rotation, fault in ((2 * np.eye(3), "rotation"), (np.eye(3), "eigenvalues")):
        assert find_fault(replace(ROTATED, ordination=replace(ROTATED.ordination, rotation=rotation))) == fault


def test_arrows_among_the_features_are_the_rotated_ones(tmp_path):
    model = lowdim.pca(ROWS[:, :3]).derive(rotation="varimax")
    model.plot("biplot", path := tmp_path / "plot.json", space="features")
    arrows = json.loads(path.read_text())["datasets"]["arrows"]
    near([[arrow["u"], arrow["v"]] for arrow in arrows], 2 * model.loadings.values[:2, :2].T)


def test_over_http(api):
    model = ok(
        api.ask(api.fit("pca", {"data": ROWS}, scale=True), "derive", {"rotation": "varimax", "n_components": 3})
    )
    variance = api.table(model, "explained-variance", all=True)
    assert list(variance.index[2:4]) == ["RC3", "PC4"] and "broken_stick" not in variance
    near(variance["cumulative_ratio"].iloc[-1], 1)
    near(api.table(model, "quality", kind="contribution"), np.square(R["varimax"][0]["scores"]) / 39)
    refused(api.ask(model, "quality"), 422, "not_available")
    refused(api.ask(model, "loadings", kind="eigenvectors"), 422, "not_available")
    copy = ok(api.post("/v1/models/import", api.ask(model, "export").content))
    near(api.table(copy, "transform", {"data": ROWS}), R["varimax"][0]["scores"])
    for kind in ("scatter", "biplot", "scree", "loadings", "pairs"):
        assert "RC1" in api.ask(model, f"plots/{kind}").text


def test_a_pcoa_says_that_parallel_analysis_is_for_a_pca():
    with pytest.raises(lowdim.Error, match="parallel is for a PCA"):
        lowdim.pcoa(np.eye(4), metric="euclidean", n_components="parallel")
