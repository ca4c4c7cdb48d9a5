"""The count and the names of a derived model's components."""

import numpy as np
import pytest

import lowdim
from tests.harness.answers import close, near, signal, svd_of

ROWS = signal(4, 12)
MORE = 30 * np.random.default_rng(1).normal(size=(200, 12))


@pytest.mark.parametrize("rotation", [None, "varimax"])
@pytest.mark.parametrize("options", [{}, {"n_components": "all"}, {"min_variance": 0.9}], ids=str)
def test_the_present_count_holds_for_updates(options, rotation):
    model = lowdim.pca(ROWS, updatable=True, **options).derive(rotation=rotation)
    count = model.summary.n_components
    assert model.update(MORE).summary.n_components > count
    grown = model.derive(n_components=count).update(MORE).derive(rotation="none")
    close(grown.eigenvalues, svd_of(np.vstack([ROWS, MORE]))[0][:count])


def test_the_count_of_parallel_analysis_can_be_fixed(tmp_path):
    model = lowdim.pca(signal(80, 12, rank=2), n_components="parallel", seed=3)
    model.derive(n_components=model.summary.n_components).save(tmp_path / "model.npz")
    fixed = lowdim.load(tmp_path / "model.npz")
    assert fixed.summary.options["n_components"] == model.summary.n_components
    near(fixed.explained_variance, model.explained_variance)


@pytest.mark.parametrize(
    "updatable, name", [(True, "PC2020"), (True, "PC13"), (True, "PCo3"), (True, "PC03"), (False, "PC5")]
)
def test_a_name_that_no_component_can_have_is_free(updatable, name):
    model = lowdim.pca(ROWS, n_components=2, updatable=updatable).derive(names={"PC1": name})
    model = model.update(MORE) if updatable else model
    listed = model.ordination.explained_variance(whole=True).index
    assert listed[0] == name and len(set(listed)) == len(listed)


@pytest.mark.parametrize(
    "model, names, words",
    [
        (lowdim.pca(ROWS), {"PC1": "PC2"}, "'PC2' .* number 2[.]"),
        (lowdim.pca(ROWS, n_components=2), {"PC1": "PC3"}, "'PC3' .*all=true"),
        (lowdim.pca(ROWS, updatable=True), {"PC1": "PC12"}, "'PC12' .*update"),
        (lowdim.pca(ROWS, n_components=2).derive(rotation="varimax"), {"RC1": "PC3"}, "'PC3'"),
        (lowdim.pcoa(ROWS, metric="cityblock", n_components=2), {"PCo1": "PCo3"}, "'PCo3'"),
    ],
)
def test_the_name_of_another_component_is_refused(model, names, words):
    with pytest.raises(lowdim.Error, match=words):
        model.derive(names=names)
