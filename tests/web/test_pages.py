"""The explorer's library and keys, and the other pages."""

import re
import subprocess
import sys
from pathlib import Path

import httpx2
from playwright.sync_api import expect

from tests.harness.answers import iris
from tests.harness.peers import running
from tests.harness.server import free_port, wait_for
from tests.web.explorer import Explorer

SMALL = "a,b\n1,2\n3,5\n4,4\n"
FULL = {"Authorization": "Bearer full"}


def test_the_library_keeps_its_length_and_its_focus(api, explorer, page):
    for number in range(17):
        api.fit("pca", SMALL, name=f"shelf {number}")
    explorer.open()
    page.get_by_label("Search models").fill("SHELF")
    explorer.sees("#models", "shelf 2")
    explorer.click("Show more")
    expect(page.locator("#models a", has_text="shelf 1PCA")).to_be_focused()
    page.on("dialog", lambda dialog: dialog.accept())
    explorer.click("Delete shelf 1")
    expect(page.locator("#models a").last).to_be_focused()
    page.keyboard.press("Enter")
    explorer.sees("#model h1", "shelf 0")
    expect(page.locator("#models li")).to_have_count(16)


def test_a_model_with_only_an_alias_goes_by_it_and_can_be_deleted(api, explorer, page):
    model = api.fit("pca", SMALL, alias="on-the-line")
    explorer.open(f"?model={model['id']}").sees("#model h1", "on-the-line")
    page.on("dialog", lambda dialog: dialog.accept() if "stop working" in dialog.message else dialog.dismiss())
    explorer.click("Delete on-the-line")
    expect(page.locator("#fit")).to_be_visible()
    assert api.get(f"/v1/models/{model['id']}").status_code == 404


def test_keys_behind_a_prefix(page, keyed):
    def enter(key):
        expect(page.locator("#key")).to_be_visible()
        page.locator("#key").fill(key)
        page.keyboard.press("Enter")

    explorer = Explorer(page, keyed).open("tools")
    explorer.click("Cancel")
    explorer.click("Enter a key")
    enter("READ_KEY")
    expect(page.locator("dialog[open]")).to_have_count(0)
    explorer.click("Try an example")
    explorer.sees("[data-notes=reading]", "Your key is valid, but not for this")
    explorer.click("Use another key")
    enter("wrong")
    explorer.sees("#key-reason", "not accepted")
    assert page.evaluate("sessionStorage.getItem('lowdim-key')") == "READ_KEY"
    enter("full")
    explorer.sees("#reading", "150 samples")
    explorer.click("Fit")
    explorer.sees("#chart", "plum")
    assert page.url.startswith(f"{keyed.url}/tools/?model=")
    explorer.click("Forget key")
    expect(page.locator("#key")).to_be_visible()
    assert page.evaluate("sessionStorage.length") == 0


def test_the_documented_dashboard_on_another_origin(page, keyed, tmp_path):
    html = re.search(r"```html\n(.*?)```", (Path(__file__).parents[2] / "docs/clients.md").read_text(), re.DOTALL)[1]
    origin = f"http://127.0.0.1:{(port := free_port())}"
    with running(sys.executable, "-m", "http.server", "--bind", "127.0.0.1", port, cwd=tmp_path):
        model = keyed.fit("pca", iris().to_csv(), alias="iris", headers=FULL)
        (tmp_path / "index.html").write_text(html.replace("http://localhost:8000", keyed.url))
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
