from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from lowdim.plots.frame import Frame
from lowdim.plots.labelling import Labeller
from tests.harness.answers import iris, near, signal
from tests.harness.server import npy, ok, refused


def texts(reply):
    assert reply.is_success, reply.text
    return ["".join(node.itertext()) for node in ElementTree.fromstring(reply.content).iterfind(".//{*}text")]


@pytest.fixture(scope="module")
def flowers(api):
    return api.fit("pca", iris().to_csv(), scale=True)


def test_a_scatter_shows_the_coordinates_on_equal_scales(api, flowers):
    spec = ok(api.ask(flowers, "plots/scatter", x="PC3", group="species", ellipses="t"))
    near(pd.DataFrame(spec["datasets"]["rows"])[["x", "y"]], api.table(flowers, "coordinates", components="PC3,PC1"))
    across, up = (np.ptp(spec["layer"][0]["encoding"][name]["scale"]["domain"]) for name in "xy")
    assert across / spec["width"] == pytest.approx(up / spec["height"])
    assert len({row["group"] for row in spec["datasets"]["ellipses"]}) == 3


def test_features_are_drawn_in_their_own_units(api, flowers):
    spec = ok(api.ask(flowers, "plots/biplot", space="features", x="petal_length", y="petal_width"))
    near(pd.DataFrame(spec["datasets"]["rows"])[["x", "y"]], iris().iloc[:, 2:4])
    cut = api.fit("pca", iris().to_csv(), n_components=2)
    refused(api.ask(cut, "plots/pairs", space="features"), 422, "not_available", "n_components=all")


def test_thinning_keeps_the_extremes_and_says_so(api):
    model = api.fit("pca", npy(signal(20_000, 3)))
    spec, scores = ok(api.ask(model, "plots/scatter", sample=500)), api.table(model, "coordinates").iloc[:, :2]
    shown = pd.DataFrame(spec["datasets"]["rows"])[["x", "y"]]
    assert len(shown) == 500 and "500 of 20,000" in spec["title"]["text"][0]
    near(shown.agg(["min", "max"]), scores.agg(["min", "max"]))


def test_one_component_and_very_many_groups(api):
    table = pd.DataFrame(signal(200, 3)).assign(site=[f"s{at % 70}" for at in range(200)])
    model = api.fit("pca", table.add_prefix("c").to_csv(), n_components=1)
    assert "(31 others)" in texts(api.ask(model, "plots/scatter", group="csite", format="svg"))
    refused(api.ask(model, "plots/biplot"), 422, "not_available", "two components")


def test_loadings_as_an_image(api, flowers):
    assert api.ask(flowers, "plots/loadings", shape="2x2", headers={"Accept": "image/png"}).content.startswith(
        b"\x89PNG"
    )
    refused(api.ask(flowers, "plots/loadings", shape="3x2"), 422, "invalid_option", "4 features")


def test_crowded_labels_do_not_collide():
    points = np.random.default_rng(0).normal(size=(25, 2)) / 8
    frame = Frame(np.array([-1, 1]), np.array([-1, 1]))
    labeller = Labeller.among(frame, points)
    labeller.add(points, ["label"] * 25)
    placed = pd.DataFrame(labeller.records)
    spots = frame.pixels(placed[["x", "y"]].to_numpy())
    apart = np.subtract.outer(spots, spots)[np.triu_indices(len(spots), 1)]
    assert len(placed) == 25 and ((abs(apart.real) > 23) | (abs(apart.imag) > 11)).all()


def test_posted_rows_are_placed_as_transform_places_them(api, flowers):
    rows = (3 * iris().iloc[:2, :4]).set_axis(["far", "farther"]).to_csv(sep=";")
    spec = ok(api.ask(flowers, "plots/biplot", rows, delimiter=";", x="PC3"))
    new = pd.DataFrame(spec["datasets"]["new"])
    near(new[["x", "y"]], api.table(flowers, "transform", rows, components="PC3,PC1"))
    assert all(new[name].between(*spec["layer"][0]["encoding"][name]["scale"]["domain"]).all() for name in "xy")
    assert {"far", "farther", "New rows"} <= set(texts(api.ask(flowers, "plots/pairs", rows, format="svg")))
    ok(api.ask(flowers, "plots/scatter", iris().head(2).assign(run=7).to_csv(), metadata_columns="run"))
    assert api.ask(flowers, "plots/outliers", rows, headers={"Accept": "application/pdf"}).content.startswith(b"%PDF")
    refused(api.ask(flowers, "plots/scree", rows), 422, "invalid_option", "shows no rows")
    refused(api.ask(flowers, "plots/scatter", delimiter=";"), 422, "invalid_option", "delimiter")
