"""The service against R's own answers, which tests/fixtures/r/make.R wrote."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import squareform

from tests.harness.answers import close, near
from tests.harness.server import ok

R = json.loads((Path(__file__).parents[1] / "fixtures/r/answers.json").read_text())


def with_groups(rows):
    return pd.DataFrame(rows).add_prefix("f").assign(group=R["group"]).to_csv(index=False)


MEASUREMENTS, COUNTS = with_groups(R["measurements"]), with_groups(R["counts"])


@pytest.mark.parametrize("theirs", R["prcomp"], ids=lambda fit: f"center={fit['center']}, scale={fit['scale']}")
def test_prcomp_and_predict(api, theirs):
    model = api.fit("pca", MEASUREMENTS, center=theirs["center"], scale=theirs["scale"])
    close(api.table(model, "explained-variance")["std_dev"], theirs["sdev"], 1e-10)
    near(api.table(model, "loadings", kind="eigenvectors"), theirs["rotation"], 1e-10)
    near(api.table(model, "coordinates"), theirs["x"], 1e-10)
    near(api.table(model, "transform", R["new_rows"]), theirs["predicted"], 1e-10)


@pytest.mark.parametrize(("route", "part"), [("loadings", "var"), ("quality", "ind")])
def test_factominer_cos2_and_contributions(api, route, part):
    model, theirs = api.fit("pca", MEASUREMENTS, scale=True, n_components=3), R["factominer"][part]
    near(api.table(model, route, kind="cos2"), theirs["cos2"], 1e-10)
    near(100 * api.table(model, route, kind="contribution"), theirs["contrib"], 1e-10)


@pytest.mark.parametrize("metric", R["cmdscale"])
def test_dist_and_vegdist(api, metric):
    ours = ok(api.post("/v1/distances", COUNTS, metric=metric))["data"]
    near(ours, squareform(R["cmdscale"][metric]["distances"]), 1e-11)


@pytest.mark.parametrize("precomputed", [False, True])
@pytest.mark.parametrize("metric", R["cmdscale"])
def test_cmdscale(api, metric, precomputed):
    theirs = R["cmdscale"][metric]
    if precomputed:
        model = api.fit("pcoa", squareform(theirs["distances"]), n_components=3)
    else:
        model = api.fit("pcoa", COUNTS, metric=metric, n_components=3)
    eigenvalues = np.array(theirs["eig"])
    close(model["eigenvalues"], eigenvalues[:3], 1e-10)
    close(model["explained_variance_ratio"], theirs["relative_eig"], 1e-10)
    near(api.table(model, "coordinates"), theirs["points"], 1e-10)
    assert model["negative_eigenvalues"]["count"] == np.count_nonzero(eigenvalues < -1e-8 * eigenvalues[0])
    assert model["negative_eigenvalues"]["smallest"] == pytest.approx(eigenvalues[-1], abs=1e-10 * eigenvalues[0])


@pytest.mark.parametrize("correction", R["corrections"])
def test_corrections(api, correction):
    theirs = R["corrections"][correction]
    model = api.fit("pcoa", COUNTS, metric="braycurtis", correction=correction, n_components=3)
    close(model["correction_constant"], theirs["constant"])
    close(model["eigenvalues"], theirs["eig"])
    near(api.table(model, "coordinates"), theirs["points"], 1e-8)


@pytest.mark.parametrize("metric", R["cmdscale"])
def test_adonis2(api, metric):
    ours = ok(api.post("/v1/permanova", COUNTS, metric=metric, group="group", permutations=9))
    theirs = R["cmdscale"][metric]["adonis2"]
    close([ours["pseudo_f"], ours["r_squared"]], [theirs["F"], theirs["R2"]], 1e-10)


@pytest.mark.parametrize("theirs", R["stat_ellipse"], ids=lambda drawn: f"{drawn['kind']} at {drawn['level']}")
def test_stat_ellipse(api, theirs):
    """Five points fix an ellipse, and ggplot2's eight all lie on ours."""
    model, kind = api.fit("pca", MEASUREMENTS, scale=True), {"t": "t", "norm": "normal"}[theirs["kind"]]
    ours = api.table(model, "ellipses", group="group", kind=kind, level=theirs["level"])
    assert ours["n"].to_dict() == {"a": 12, "b": 12, "c": 12}
    for group, ellipse in ours.iterrows():
        x, y = (np.array(theirs["paths"][group]) - [ellipse.center_x, ellipse.center_y]).T
        turned = (x + 1j * y) * np.exp(-1j * ellipse.angle)
        close(np.hypot(turned.real / ellipse.radius_major, turned.imag / ellipse.radius_minor), 1)
