"""What a user does in the explorer."""

import re

from playwright.sync_api import expect

from tests.harness.server import ok

PATIENCE = 15_000
DROP = """(files) => {
  const dataTransfer = new DataTransfer();
  for (const [name, text] of Object.entries(files)) dataTransfer.items.add(new File([text], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""
PASTE = """(text) => {
  const clipboardData = new DataTransfer();
  clipboardData.setData("text/plain", text);
  document.body.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true }));
}"""
CENTRE = """(label) => {
  const nodes = [...document.querySelectorAll("#chart .mark-symbol.role-mark path")];
  const node = nodes.find((each) => each.__data__.datum.label === label);
  node.scrollIntoView({ block: "center" });
  const { x, y, width, height } = node.getBoundingClientRect();
  return new Promise((resolve) => requestAnimationFrame(() => resolve([x + width / 2, y + height / 2])));
}"""


class Explorer:
    def __init__(self, page, server):
        self.page, self.server = page, server

    def open(self, search=""):
        self.page.goto(f"{self.server.url}/{search}")
        expect(self.page.locator("main h1:visible")).to_be_visible()
        return self

    def drop(self, files):
        self.page.evaluate(DROP, files)

    def paste(self, text):
        self.page.evaluate(PASTE, text)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def click(self, name):
        self.button(name).click()

    def field(self, name, within="#fit"):
        return self.page.locator(f"{within} [name={name}]")

    def sees(self, place, text):
        expect(self.page.locator(place)).to_contain_text(text)

    def fit(self):
        self.click("Fit")
        return self.model()

    def model(self, after=None):
        """The model on the screen, once it is drawn."""
        self.page.wait_for_url(lambda url: "plot=" in url and not (after and after["id"] in url))
        self.drawn()
        return ok(self.server.get("/v1/models/" + re.search(r"model=(\w+)", self.page.url)[1]))

    def drawn(self):
        expect(self.page.locator("#chart[aria-busy=false] svg")).to_be_visible()

    def point(self, label):
        self.drawn()
        return self.page.evaluate(CENTRE, label)

    def download(self, name):
        with self.page.expect_download() as download:
            self.click(name)
        return download.value.path()
