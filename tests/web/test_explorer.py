import re
import subprocess
import sys
from pathlib import Path

import httpx2
import numpy as np
import pandas as pd
from playwright.sync_api import expect

from lowdim.numerics.distances import METRICS
from lowdim.preprocessing.steps import STEPS
from tests.harness.answers import iris, near
from tests.harness.peers import running
from tests.harness.server import Server, free_port, npy, ok, wait_for

FLOWERS = iris().replace("setosa", "<b>x</b>")
DROP = """([name, text]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([text], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""
PASTE = """(text) => {
  const clipboardData = new DataTransfer();
  clipboardData.setData("text/plain", text);
  document.body.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true }));
}"""


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def test_from_a_file_to_a_projection(api, page, tmp_path):
    holed = FLOWERS.assign(when=2007)
    holed.iloc[3, 0] = np.nan
    page.goto(api.url)
    page.evaluate(DROP, ["flowers.csv", holed.to_csv(index=False)])
    button(page, "Set “when” aside").click()
    expect(page.locator("#reading")).to_contain_text("150 samples")
    expect(page.get_by_label("when", exact=True)).not_to_be_checked()
    button(page, "Fit").press("Enter")
    chart = page.locator("#chart")
    for text in ("PC1 (", "petal_length", "<b>x</b>"):
        expect(chart).to_contain_text(text)
    model = {"id": re.search(r"model=(\w+)", page.url)[1]}

    page.evaluate(DROP, ["new.csv", FLOWERS.head(1).rename(index={0: "<i>new</i>"}).to_csv()])
    expect(page.locator("#view")).to_contain_text("1 new row")
    chart.locator(".mark-symbol.role-mark").last.locator("path").dispatch_event("pointermove")
    expect(page.locator("#vg-tooltip-element")).to_contain_text("<i>new</i>")
    assert page.locator("b, i").count() == 0

    with page.expect_download() as download:
        button(page, "Download CSV").click()
    near(pd.read_csv(download.value.path(), index_col="id").iloc[:, :4], api.table(model, "coordinates"))
    for plot, text in (("Scree", "Cumulative"), ("Loadings", "Loading"), ("Outliers", "T²"), ("Pairs", "PC4")):
        button(page, plot).click()
        expect(chart).to_contain_text(text)
    subprocess.run(
        page.locator("#plot-curl pre").text_content(), shell=True, check=True, cwd=tmp_path, capture_output=True
    )
    assert (tmp_path / "pairs.png").read_bytes().startswith(b"\x89PNG")

    page.go_back()
    expect(page.locator("#file-name")).to_have_text("flowers.csv")
    page.go_forward()
    expect(button(page, "Pairs")).to_have_attribute("aria-pressed", "true")
    page.get_by_label("Search models").fill("FLOWERS")
    expect(page.locator("#models li")).to_have_count(1)
    page.on("dialog", lambda dialog: dialog.accept())
    button(page, "Delete flowers").click()
    expect(page.locator("#models")).to_have_text("No model matches.")


def test_an_error_stands_beside_its_cure(api, page):
    page.goto(api.url)
    page.evaluate(PASTE, "x\ty\tz\n1\t2\t<LOD\n3\t5\t1\n4\t4\t2\n")
    expect(page.locator("[data-notes=reading]")).to_contain_text("column 'z'")
    button(page, "Set “z” aside").click()
    expect(page.locator("#reading")).to_contain_text("2 number columns")


def test_distances_are_recognised(api, page):
    page.goto(api.url)
    page.evaluate(PASTE, "3\nAix\nBonn 3\nCork 4 5\n")
    expect(page.get_by_label("Method")).to_have_value("pcoa")
    button(page, "Fit").click()
    expect(page.locator("#chart")).to_contain_text("Bonn")


def test_a_long_fit_is_cancelled(api, page, tmp_path):
    (file := tmp_path / "large.npy").write_bytes(npy(np.random.default_rng(0).integers(0, 99, (3000, 3000), np.int8)))
    page.goto(api.url)
    page.set_input_files("#file", file)
    expect(page.locator("#reading")).to_contain_text("3,000 samples")
    page.get_by_label("Components").fill("2900")
    button(page, "Fit").click()
    expect(page.get_by_label("Progress")).to_have_attribute("value", re.compile("0.+"))
    page.locator("#cancel").click()
    expect(page.locator("[data-notes=fit]")).to_have_text("The fit was cancelled.")
    assert ok(api.get("/v1/jobs"))["jobs"][0]["status"] == "cancelled"


def test_a_key_behind_a_prefix_on_a_narrow_dark_screen(page, tmp_path):
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    with Server(tmp_path, api_keys="right", root_path="/tools") as server:
        page.goto(f"{server.url}/tools")
        for reason, key in (("this tab", "wrong"), ("not accepted", "right")):
            expect(page.locator("dialog[open]")).to_contain_text(reason)
            page.keyboard.type(key + "\n")
        button(page, "Try an example").click()
        expect(page.locator("#reading")).to_contain_text("150 samples")
        button(page, "Fit").click()
        expect(page.locator("#chart")).to_contain_text("plum")
        assert page.url.startswith(f"{server.url}/tools/?model=") and page.evaluate("document.body.scrollWidth") <= 360


def test_the_documented_dashboard_on_another_origin(page, tmp_path):
    html = re.search(r"```html\n(.*?)```", (Path(__file__).parents[2] / "docs/clients.md").read_text(), re.DOTALL)[1]
    origin = f"http://127.0.0.1:{(port := free_port())}"
    with (
        Server(tmp_path / "store", api_keys="full", read_keys="READ_KEY", cors_origins=origin) as server,
        running(sys.executable, "-m", "http.server", "--bind", "127.0.0.1", port, cwd=tmp_path),
    ):
        model = server.fit("pca", iris().to_csv(), alias="iris", headers={"Authorization": "Bearer full"})
        (tmp_path / "index.html").write_text(html.replace("http://localhost:8000", server.url))
        wait_for(lambda: subprocess.run(["curl", "-sf", origin], capture_output=True).returncode == 0)
        page.goto(origin)
        expect(page.locator("output")).to_contain_text(model["id"])
        expect(page.locator("img")).not_to_have_js_property("naturalWidth", 0)


def test_the_api_page_needs_no_other_host(api, page):
    hosts = set()
    page.on("request", lambda request: request.url.startswith("http") and hosts.add(httpx2.URL(request.url).host))
    page.goto(f"{api.url}/docs")
    expect(page.get_by_text("Fit a PCoA")).to_be_visible()
    assert hosts == {"127.0.0.1"}


def test_the_form_offers_each_metric_and_step_of_the_api(page, api):
    page.goto(api.url)
    expect(page.locator("[name=metric] option")).to_have_count(len(METRICS) + 1)
    expect(page.locator("[name=preprocess] option")).to_have_text(["none", *STEPS])


def test_fixes_lead_from_a_table_of_taxa_to_a_model(api, page):
    page.goto(api.url)
    page.evaluate(DROP, ["taxa.csv", "id,a,b,c\nASV1,1,5,2\nASV2,4,1,1\nASV2,0,2,9\nASV3,7,7,3\n"])
    for label in ("Samples are in columns", "Add them up"):
        button(page, label).click()
    expect(page.locator("#reading")).to_contain_text("3 samples · 3 number columns")
    button(page, "Fit").click()
    expect(page.locator("#chart")).to_contain_text("PC1 (")
