"""A stored model, in the explorer."""

import re
import subprocess

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.harness.answers import near
from tests.harness.server import ok
from tests.web.explorer import Explorer


def plants():
    """Thirty plants whose four measures go together, but for the last one's `leaf`."""
    random = np.random.default_rng(1)
    size = random.normal(np.repeat([-1, 1], 15), 0.5)[:, None]
    table = pd.DataFrame(size + random.normal(0, 0.2, (30, 4)), columns=["stem", "leaf", "root", "seed"])
    table.iloc[-1, 1] += 9
    table = table.round(3).rename(index="p{}".format)
    return table.assign(constructor=np.repeat(["<b>x</b>", "y"], 15), PC1=list("abc") * 10, all=list("uv") * 15)


PLANTS = plants()
SHUFFLED = PLANTS.assign(stem=PLANTS["stem"].to_numpy()[::-1])


@pytest.fixture(scope="module")
def model(api):
    return api.fit("pca", PLANTS.to_csv(), n_components=2, name="plants")


def test_a_link_opens_and_pickers_outlast_a_reload(explorer, page, model):
    explorer.open(f"?model={model['id']}&x=PC2").sees("#chart", "<b>x</b>")
    expect(explorer.field("y", "#pickers")).to_have_value("PC1")
    explorer.field("group", "#pickers").select_option("PC1")
    explorer.field("symbol", "#pickers").select_option("all")
    page.get_by_text("More about this plot").click()
    explorer.field("space", "#more-pickers").select_option("features")
    expect(explorer.field("x", "#pickers")).to_contain_text("stem")
    explorer.click("Loadings")
    expect(explorer.field("x", "#pickers").locator("option")).to_have_text(["PC1", "PC2"])
    explorer.field("components", "#more-pickers").select_option("PC2")
    expect(explorer.field("x", "#pickers")).to_be_hidden()
    explorer.click("Remove PC2")
    explorer.click("Scree")
    explorer.drawn()
    page.reload()
    for plot in ("Pairs", "Loadings", "Circle", "Associations", "Outliers", "Biplot"):
        explorer.click(plot)
        explorer.drawn()
    expect(explorer.field("group", "#pickers")).to_have_value("PC1")
    assert page.locator("b").count() == 0


def test_downloads_hold_the_placed_rows_and_the_zoom(api, explorer, page, model, tmp_path):
    new = PLANTS.head(2).rename(index={"p0": "<i>new</i>"}).assign(root=[-1, 30])
    explorer.open(f"?model={model['id']}").drawn()
    explorer.drop({"new.csv": new.to_csv()})
    explorer.sees("[data-notes=placed]", "2 new rows from “new.csv”. Beyond the limits: 1.")
    explorer.sees("#placed", "beyond: root")
    page.locator("#table").select_option("new rows")
    placed = ok(api.post(f"/v1/models/{model['id']}/transform", new.to_csv()))
    near(pd.read_csv(explorer.download("Download CSV"), index_col="id"), placed["data"])

    whole = explorer.download("Download SVG").read_text()
    page.mouse.move(*explorer.point("p3"))
    page.mouse.wheel(0, -200)
    explorer.sees("#plot-curl", "x_range")
    zoomed = explorer.download("Download SVG").read_text()
    ticks = page.locator("#chart .role-axis-label").first.locator("text").all_text_contents()
    assert "&lt;i&gt;new" in whole and zoomed != whole and all(f">{tick}<" in zoomed for tick in ticks)
    (tmp_path / "new.csv").write_text(new.to_csv())
    command = page.locator("#plot-curl pre").text_content()
    subprocess.run(command, shell=True, check=True, cwd=tmp_path, capture_output=True)
    assert (tmp_path / "biplot.png").read_bytes().startswith(b"\x89PNG")

    explorer.drop({"wrong.csv": "stem,bark\n1,2\n"})
    explorer.sees("[data-notes=placed]", "leaf")
    explorer.drawn()
    expect(page.locator("#view")).not_to_contain_text("<i>new")


def test_an_outlier_is_explained_and_left_out(explorer, page, model, tmp_path):
    (file := tmp_path / "plants.csv").write_text(PLANTS.to_csv())
    explorer.open(f"?model={model['id']}&plot=outliers")
    page.mouse.click(*explorer.point("p29"))
    explorer.sees("#selected", re.compile("An outlier.*T².*Most to blame: “leaf”"))
    page.get_by_label("Sample to select").fill("p3")
    page.keyboard.press("Enter")
    explorer.click("Leave out 2 samples and refit")
    expect(page.locator("#files-dialog")).to_be_visible()
    explorer.drop({"plants.csv": SHUFFLED.to_csv()})
    explorer.click("Continue")
    explorer.sees("[data-notes=asked]", "This is not what the model was made from. Its numbers differ.")
    page.set_input_files("#files-again", file)
    expect(explorer.button("Use it anyway")).to_be_hidden()
    explorer.click("Continue")
    refitted = explorer.model(after=model)
    assert (refitted["n_samples"], refitted["n_components"]) == (28, 2)
    assert (refitted["options"]["exclude"], refitted["options"]["scale"]) == (["p29", "p3"], False)


def test_axes_and_group_tests(api, explorer, page):
    explorer.open().drop({"plants.csv": PLANTS.to_csv()})
    first = explorer.fit()
    explorer.click("Flip")
    flipped = explorer.model(after=first)
    near(api.table(flipped, "coordinates").iloc[:, 0], -api.table(first, "coordinates").iloc[:, 0])
    explorer.field("title", "#axes").fill("Size")
    explorer.click("Rename")
    explorer.sees("#chart", "Size (")
    named = explorer.model(after=flipped)
    explorer.click("Rotate by varimax")
    assert explorer.model(after=named)["components"][0] == "RC1"

    explorer.field("terms", "#tests").fill("constructor + all")
    explorer.click("Do groups differ? (PERMANOVA)")
    asked = {"metric": "euclidean", "scale": True, "terms": "constructor,all"}
    for term in ok(api.post("/v1/permanova", PLANTS.to_csv(), **asked))["terms"]:
        explorer.sees("#results", f"{term['pseudo_f']:.4g}")
    page.reload()
    explorer.click("Are they equally spread? (PERMDISP)")
    expect(page.locator("#files-dialog")).to_be_visible()
    explorer.drop({"plants.csv": SHUFFLED.to_csv()})
    explorer.click("Continue")
    explorer.click("Use it anyway")
    explorer.sees("[data-notes=tests]", "other files than the model's")
    explorer.click("Choose the files again")
    expect(page.locator("#files-dialog")).to_be_visible()
    explorer.drop({"plants.csv": PLANTS.to_csv()})
    explorer.click("Continue")
    explorer.sees("#results", "<b>x</b>")
    explorer.click("Test each column against the axes")
    explorer.sees("#results", "category")


def test_a_tap_shows_a_tooltip_on_a_phone(api, phone, model):
    explorer = Explorer(phone, api).open(f"?model={model['id']}")
    x, y = explorer.point("p29")
    phone.touchscreen.tap(x - 8, y + 8)
    explorer.sees("#vg-tooltip-element.visible", "p29")
    explorer.sees("#selected", "p29")
    assert phone.evaluate("document.documentElement.scrollWidth") <= 360
