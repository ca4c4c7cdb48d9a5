"""The explorer's library and keys, and the other pages."""

import re
from pathlib import Path

from playwright.sync_api import expect

from tests.harness.answers import iris
from tests.web.explorer import Explorer

SMALL = "a,b\n1,2\n3,5\n4,4\n"
FULL = {"Authorization": "Bearer full-1"}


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


def test_keys_behind_a_prefix(api, page, keyed):
    def strip_prefix(route):
        """As a proxy would. Vega comes from the server that has bundled it already."""
        path = route.request.url.removeprefix(f"{keyed.url}/tools")
        if path == route.request.url:
            route.abort()
        elif path.endswith("vega.js"):
            route.fulfill(response=route.fetch(url=api.url + path))
        else:
            route.continue_(url=keyed.url + path)

    def enter(key):
        expect(page.locator("#key")).to_be_visible()
        page.locator("#key").fill(key)
        page.keyboard.press("Enter")

    page.route(f"{keyed.url}/**", strip_prefix)
    explorer = Explorer(page, keyed).open("tools/")
    explorer.click("Cancel")
    explorer.click("Enter a key")
    enter("read-1")
    expect(page.locator("dialog[open]")).to_have_count(0)
    explorer.click("Try an example")
    explorer.sees("[data-notes=reading]", "Your key is valid, but not for this")
    explorer.click("Use another key")
    enter("wrong")
    explorer.sees("#key-reason", "not accepted")
    assert page.evaluate("sessionStorage.getItem('lowdim-key')") == "read-1"
    enter("full-1")
    explorer.sees("#reading", "150 samples")
    page.route("**/vega.js", lambda route: route.abort())
    explorer.click("Fit")
    explorer.sees("[data-notes=plot]", "could not be loaded")
    page.unroute("**/vega.js")
    explorer.click("Try again")
    explorer.sees("#chart", "plum")
    assert page.url.startswith(f"{keyed.url}/tools/?model=")
    explorer.click("Forget key")
    expect(page.locator("#key")).to_be_visible()
    assert page.evaluate("sessionStorage.length") == 0


def test_the_documented_dashboard_on_another_origin(page, keyed, board):
    html = re.search(r"```html\n(.*?)```", (Path(__file__).parents[2] / "docs/clients.md").read_text(), re.DOTALL)[1]
    origin, folder = board
    (folder / "index.html").write_text(html.replace("http://localhost:8000", keyed.url).replace("READ_KEY", "read-1"))
    model = keyed.fit("pca", iris().to_csv(), alias="iris", headers=FULL)
    page.goto(origin)
    expect(page.locator("output")).to_contain_text(model["id"])
    expect(page.locator("img")).not_to_have_js_property("naturalWidth", 0)
