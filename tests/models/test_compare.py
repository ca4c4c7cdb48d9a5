"""`compare`, and the export as a matrix and an offset."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import subspace_angles
from scipy.spatial import procrustes
from scipy.spatial.distance import pdist

import lowdim
from lowdim.analysis.affine import affine_map
from tests.harness.server import ok, refused

RANDOM = np.random.default_rng(0)
OLD = pd.DataFrame(RANDOM.gamma(np.arange(1, 10), size=(30, 9)), [f"s{at}" for at in range(30)], list("abcdefghi"))
NEW = (OLD + RANDOM.gamma(2, size=OLD.shape)).iloc[:4:-1]


def pca(table, **options):
    return lowdim.pca(table, **{"n_components": 3} | options)


def angles(first, second):
    ours, theirs = (model.loadings.to_pandas() for model in (first, second))
    shared = ours.index.intersection(theirs.index)
    return subspace_angles(ours.loc[shared], theirs.loc[shared])[::-1]


@pytest.mark.parametrize(
    "other",
    [
        pca(NEW),
        pca(NEW.iloc[:, ::-1], n_components=2, whiten=True),
        pca(NEW.iloc[:, 2:], n_components=4, keep_rows=False),
        pca(NEW, top_features=6),
        pca(NEW).derive(rotation="varimax"),
    ],
)
def test_features_are_matched_by_name(other):
    model, shared = pca(OLD), list(other.loadings.index)
    found = model.compare(other)
    assert_allclose(found.principal_angles, angles(model, other), atol=1e-7)
    assert_allclose(found.mean_shift, np.linalg.norm((NEW.mean() - OLD.mean())[shared]) / np.sqrt(OLD.var().sum()))


def test_small_angles_are_exact():
    assert max(pca(OLD).compare(lowdim.pcoa(OLD, metric="euclidean", n_components=3)).principal_angles) < 1e-13


def test_the_shift_is_in_the_first_models_units():
    found = pca(OLD, scale=True).compare(pca(NEW))
    assert found.principal_angles is None
    assert_allclose(found.mean_shift, np.linalg.norm((NEW.mean() - OLD.mean()) / OLD.std()) / 3)
    assert_allclose(
        lowdim.pcoa(OLD, metric="euclidean").compare(pca(NEW)).mean_shift, pca(OLD).compare(pca(NEW)).mean_shift
    )


@pytest.mark.parametrize("other", [pca(NEW, whiten=True), lowdim.pcoa(NEW, metric="braycurtis", n_components=2)])
def test_procrustes_equals_scipys(other):
    theirs = other.coordinates.to_pandas()
    ours = pca(OLD).coordinates.to_pandas().loc[theirs.index]
    found = pca(OLD).compare(other).procrustes
    assert found.n_samples == 25
    assert_allclose(found.m_squared, procrustes(ours, np.pad(theirs, ((0, 0), (0, 3 - theirs.shape[1]))))[2])


def test_what_would_mislead_is_null():
    for first, second in [
        (pca(OLD), pca(NEW, preprocess="log1p")),
        (pca(OLD, preprocess="clr"), pca(NEW.iloc[:, 1:], preprocess="clr")),
        (pca(OLD), pca(NEW.add_prefix("other"))),
        (pca(OLD.to_numpy()), pca(NEW.to_numpy()[:, 1:])),
        (pca(OLD), lowdim.pcoa(pdist(NEW))),
    ]:
        found = first.compare(second)
        assert (found.principal_angles, found.mean_shift) == (None, None)
    assert pca(OLD).compare(pca(NEW.iloc[:, :3])).principal_angles is None
    unnamed = pca(OLD.to_numpy()).compare(pca(NEW))
    assert unnamed.procrustes is None
    assert_allclose(unnamed.principal_angles, angles(pca(OLD), pca(NEW)), atol=1e-7)


def test_the_etag_follows_the_other_alias(api):
    model = api.fit("pca", OLD.to_numpy())
    api.fit("pca", OLD.to_numpy(), alias="drifting")
    first = api.ask(model, "compare", to="drifting")
    assert (ok(first)["mean_shift"], first.headers["X-Model-Id"]) == (0, model["id"])
    known = {"If-None-Match": first.headers["ETag"]}
    assert api.ask(model, "compare", to="drifting", headers=known).status_code == 304
    api.fit("pca", NEW.to_numpy(), alias="drifting", move_alias=True)
    assert ok(api.ask(model, "compare", to="drifting", headers=known))["mean_shift"] > 0
    refused(api.ask(model, "compare", to="nothing"), 404, "not_found")
    refused(api.ask(model, "compare"), 422, "invalid_option", "to")


@pytest.mark.parametrize(
    "model",
    [
        pca(OLD, scale=True, whiten=True, center=False),
        pca(OLD, scale=True).derive(rotation="varimax"),
        pca(OLD, top_features=5),
        pca(OLD, preprocess="savgol", window=5, derivative=1, top_features=6, scale=True),
        pca(OLD, preprocess="savgol", window=9, n_components=2),
        lowdim.pcoa(OLD, metric="euclidean", scale=True),
    ],
)
def test_the_affine_map_equals_transform(model):
    export = affine_map(model)
    assert_allclose(NEW[export["features"]] @ export["matrix"] + export["offset"], model.transform(NEW), atol=1e-11)


@pytest.mark.parametrize("model", [pca(OLD, preprocess="log1p"), lowdim.pcoa(OLD, metric="cosine")])
def test_other_models_have_no_affine_map(model):
    with pytest.raises(lowdim.Error) as refusal:
        affine_map(model)
    assert refusal.value.code == "not_available"
