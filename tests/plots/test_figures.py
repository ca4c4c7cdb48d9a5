import json
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import lowdim
from lowdim.plots import PLOTS, draw
from lowdim.plots.colours import ORDERED, Palette
from lowdim.plots.curves import are_wavelengths
from lowdim.plots.names import distinct
from lowdim.plots.query import PlotQuery
from tests.harness.answers import near, signal

ODD = ["constructor", "toString", "__proto__", "PC1", "all", "<b>x</b>", 'it\'s "a.b"[0] \\', "image"]
ROWS = pd.DataFrame(signal(48, 20) + np.random.default_rng(1).normal(size=(48, 20))).add_prefix("f")
ROWS = ROWS.rename(index="row{}".format)
ABOUT = pd.DataFrame(
    {
        "site": [f"site{at % 24}" for at in range(48)],
        "soil": ["clay"] * 45 + ["peat"] * 3,
        "dose": [0.5, 2, 10] * 16,
        "pH": (ROWS["f0"] + ROWS["f1"]).where(np.arange(48) % 7 > 0),
    },
    ROWS.index,
)
MODEL = lowdim.pca(ROWS, ABOUT, scale=True, n_components=3)


def spec_of(model, kind, **options):
    return json.loads(draw(model, kind, PlotQuery(**options), "json"))


def notes_of(spec):
    return " ".join(spec["title"]["text"])


def texts_of(model, kind, **options):
    picture = ElementTree.fromstring(draw(model, kind, PlotQuery(**options), "svg"))
    return {"".join(node.itertext()) for tag in ("text", "tspan") for node in picture.iterfind(f".//{{*}}{tag}")}


def colours_of(**options):
    return spec_of(MODEL, "scatter", **options)["layer"][0]["encoding"]["color"]["scale"]["range"]


@pytest.mark.parametrize("kind", PLOTS)
def test_odd_names_stay_text(kind):
    labels = [*ODD, "bell\x07", "x" * 300, *(f"row{at}" for at in range(6))]
    about = pd.DataFrame(signal(16, 8), labels, ODD).assign(constructor=ODD * 2, __proto__=ODD[::-1] * 2)
    model = lowdim.pca(pd.DataFrame(signal(16, 8), labels, ODD), about, n_components=3)
    model = model.derive(names={"PC1": ODD[6], "PC2": "toString", "PC3": "__proto__"})
    options = {"group": "constructor", "symbol": "__proto__", "arrows": ["toString", "all"], "title": "constructor"}
    drawn = texts_of(model, kind, **{name: options[name] for name in options.keys() & PLOTS[kind].options})
    assert any(ODD[6] in text for text in drawn) or kind == "outliers"
    wanted = ["constructor", "toString", "__proto__"] if kind == "scree" else ODD
    assert set(wanted) <= {text.removesuffix(" (η)").strip() for text in drawn}


@pytest.mark.parametrize(
    ("pattern", "parts"),
    [
        ("k__Bacteria; p__Firmicutes; c__Clostridia; g__{}; s__", ["Blautia", "Dorea"]),
        ("k__Bacteria;p__Firmicutes;f__{};g__uncultured_bacterium_of_soil", ["Bacillaceae", "Listeriaceae"]),
        ("Project_2024_sequencing_run_{}_L001_R1_001.trimmed.fastq.gz", ["S1", "S10", "S11", "T1"]),
        ("How satisfied are you with the {} of the service overall?", ["price", "speed"]),
        ("{} and then a long tail that all of the names share", ["first", "second"]),
    ],
)
def test_long_names_keep_what_tells_them_apart(pattern, parts):
    texts = distinct([pattern.format(part) for part in parts], 26)
    assert len(set(texts)) == len(parts)
    assert all(part in text and len(text) <= 26 for part, text in zip(parts, texts, strict=True))


def test_colours_do_not_repeat_and_keep_the_order_of_numbers():
    assert len(set(colours_of(group="site"))) == 24
    assert colours_of(group="dose") == ORDERED[::2] != colours_of(group="factor(dose)")
    assert colours_of(group="soil", colors="rgb(1, 2, 3),1b9e77") == ["rgb(1, 2, 3)", "#1b9e77"]
    assert colours_of(group="soil", colors="peat:Teal")[1] == "teal"
    assert Palette.of(["a, b:red,c:d (e):rgb(1,2,3)"]).by_group == {"a, b": "red", "c:d (e)": "rgb(1,2,3)"}


@pytest.mark.parametrize(
    ("kind", "options", "words"),
    [
        ("scatter", {"colors": "url(x)"}, "no colour"),
        ("scatter", {"colors": ""}, "no colour"),
        ("scatter", {"group": "site", "colors": "dark2"}, "needs 24"),
        ("scatter", {"group": "soil", "colors": "sand:red"}, "no group 'sand'"),
        ("scatter", {"group": "pH", "colors": "red"}, "shows a number"),
        ("scatter", {"symbol": "site"}, "shapes"),
        ("scatter", {"arrows": "soil"}, "holds text"),
        ("loadings", {"style": "line", "top": 3}, "every feature"),
        ("circle", {"group": "soil"}, "does not take group"),
    ],
)
def test_refusals(kind, options, words):
    with pytest.raises(lowdim.Error, match=words):
        spec_of(MODEL, kind, **options)


def test_an_arrow_is_the_regression_on_the_axes():
    (arrow,) = spec_of(MODEL, "scatter", arrows="pH")["datasets"]["fitted"]
    known = ABOUT["pH"].notna()
    sample = MODEL.coordinates.values[known, :2], ABOUT["pH"][known]
    fit = LinearRegression().fit(*sample)
    near([arrow["u"], arrow["v"]], fit.coef_ / np.linalg.norm(fit.coef_) * np.sqrt(fit.score(*sample)))


@pytest.mark.parametrize("model", [MODEL, MODEL.derive(rotation="varimax"), lowdim.pcoa(ROWS, ABOUT, metric="cosine")])
def test_the_circle_and_the_heat_map_show_correlations(model):
    axes = model.coordinates.to_pandas().iloc[:, :2]
    arrows = pd.DataFrame(spec_of(model, "circle")["datasets"]["arrows"]).set_index("label").loc[ROWS.columns]
    near(arrows[["x", "y"]], np.transpose([ROWS.corrwith(axes[name]) for name in axes]))
    cells = pd.DataFrame(spec_of(model, "associations")["datasets"]["cells"])
    near(cells["value"][cells["y"] == "pH"][:2], axes.corrwith(ABOUT["pH"]))
    chosen = spec_of(model, "associations", metadata_columns="pH,factor(dose)")["datasets"]["cells"]
    assert list(dict.fromkeys(cell["y"] for cell in chosen)) == ["pH", "factor(dose) (η)"]


def test_what_is_left_out_is_said():
    notes = notes_of(spec_of(MODEL, "biplot", group="soil", ellipses="t"))
    assert "of 20 features" in notes and "No ellipse for 'peat': fewer than 4 rows" in notes
    assert "title" not in spec_of(MODEL, "biplot", notes=False)


def test_a_size_and_a_zoom_keep_the_scales_equal():
    spec = spec_of(MODEL, "scatter", width=300, height=200, x_range="-3,3", y_range="0,1")
    x, y = (spec["layer"][0]["encoding"][name]["scale"]["domain"] for name in "xy")
    near([spec["width"], spec["height"], *x, *y], [300, 200, -3, 3, -1.5, 2.5])


def test_new_rows_are_judged_by_their_own_limits(tmp_path):
    new = ROWS[:2].mul([1, 9], axis=0)
    MODEL.plot("outliers", path := tmp_path / "plot.json", new)
    spec, verdicts = json.loads(path.read_text()), MODEL.outliers(new)
    near(pd.DataFrame(spec["datasets"]["new"])[["x", "y"]], verdicts.values[:, :2])
    assert [row["outlier"] for row in spec["datasets"]["new"]] == [False, True]
    near([spec["layer"][at]["data"]["values"][0][name] for at, name in ((3, "x"), (4, "y"))], verdicts.values[0, 2:])


def test_new_rows_among_the_features_are_as_they_were_sent(tmp_path):
    lowdim.pca(ROWS[:5], n_components="all").plot("scatter", path := tmp_path / "plot.json", ROWS[5:], space="features")
    near(pd.DataFrame(json.loads(path.read_text())["datasets"]["new"])[["x", "y"]], ROWS.iloc[5:, :2])


def test_negative_eigenvalues_give_no_share_over_one():
    model = lowdim.pcoa(ROWS, metric="cityblock", n_components="all")
    assert sum(model.summary.explained_variance_ratio) > 1.01 and "100.0%" in repr(model)
    bars = pd.DataFrame(spec_of(model, "scree")["datasets"]["bars"])
    near(bars["y"], model.eigenvalues / model.eigenvalues.sum())
    near(bars["reference"].sum(), 1)
    assert "positive eigenvalues" in notes_of(spec_of(model, "scatter"))


def test_wavelengths_are_drawn_as_a_curve():
    model = lowdim.pca(ROWS.set_axis([f"{900 + 2 * at} nm" for at in range(20)], axis=1))
    curve = pd.DataFrame(spec_of(model, "loadings", components="PC2")["datasets"]["curves"])
    near(curve[["x", "y"]], np.c_[900:940:2, model.loadings.values[:, 1]])
    assert "panel0" in spec_of(model, "loadings", top=5)["datasets"]
    assert are_wavelengths([f"X{4000 - 3.9 * at:.1f}" for at in range(50)])
    for pattern in ("V{}", "X{}", "{}", "OTU_1{:02}"):
        assert not are_wavelengths([pattern.format(at) for at in range(1, 50)])
