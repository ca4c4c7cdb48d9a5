import pytest
from playwright.sync_api import expect, sync_playwright

from tests.web.explorer import PATIENCE, Explorer

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]


@pytest.fixture(scope="module")
def browser(need):
    """Playwright keeps an event loop running until it stops, and other modules' tests start loops of their own."""
    program = need("chromium", "chromium-browser", "google-chrome")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture(scope="module")
def desktop(browser):
    """Its pages share one cache, so that Vega is fetched and compiled once."""
    with browser.new_context() as context:
        yield context


def watched(context):
    """A script error, or anything that the page's policy blocks, closes the page. So the test fails at once."""
    faults, page = [], context.new_page()
    page.set_default_timeout(PATIENCE)

    def fail(fault):
        faults.append(fault)
        page.close()

    page.on("pageerror", fail)
    page.on("console", lambda message: "Content Security Policy" in message.text and fail(message.text))
    yield page
    page.close()
    assert not faults


@pytest.fixture
def page(desktop):
    yield from watched(desktop)


@pytest.fixture
def phone(browser):
    size = {"width": 360, "height": 700}
    with browser.new_context(viewport=size, has_touch=True, is_mobile=True, color_scheme="dark") as context:
        yield from watched(context)


@pytest.fixture
def explorer(page, api):
    return Explorer(page, api)
