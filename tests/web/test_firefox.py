"""The explorer in Firefox, through geckodriver's own WebDriver API."""

import shutil
from contextlib import suppress

import httpx2
import pytest

from tests.harness.answers import iris
from tests.harness.peers import running
from tests.harness.server import free_port, ok, wait_for

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
DRIVER = shutil.which("geckodriver")
# Nothing listens at this proxy, and loopback does not go through one. So Firefox's own services reach no other host.
OFFLINE = {"network.proxy.type": 1, "network.proxy.socks": "127.0.0.1", "network.proxy.socks_remote_dns": True}


@pytest.fixture
def firefox():
    """Sends a command to a session, and gives its value."""
    port = free_port()
    with (
        running(DRIVER, "--port", port, "--websocket-port", free_port()),
        httpx2.Client(base_url=f"http://127.0.0.1:{port}", timeout=90, trust_env=False) as driver,
    ):

        def is_ready():
            with suppress(httpx2.TransportError):
                return driver.get("/status").is_success

        wait_for(is_ready)
        prefs = OFFLINE | {"network.proxy.socks_port": free_port()}
        wanted = {"moz:firefoxOptions": {"binary": FIREFOX, "args": ["-headless"], "prefs": prefs}}
        session = ok(driver.post("/session", json={"capabilities": {"alwaysMatch": wanted}}))["value"]["sessionId"]
        ok(driver.post(f"/session/{session}/timeouts", json={"implicit": 30_000}))
        yield lambda command, **body: ok(driver.post(f"/session/{session}/{command}", json=body))["value"]
        driver.delete(f"/session/{session}")


@pytest.mark.skipif(not (FIREFOX and DRIVER), reason="Firefox or geckodriver is not installed")
def test_from_a_file_to_a_plot(api, firefox, tmp_path):
    def find(selector):
        (found,) = firefox("element", using="css selector", value=selector).values()
        return f"element/{found}"

    (file := tmp_path / "iris.csv").write_text(iris().to_csv())
    firefox("url", url=api.url)
    firefox(f"{find('#fit:not([hidden]) #choose input')}/value", text=str(file))
    find("#head table")
    firefox(f"{find('#submit')}/click")
    find("#chart svg")
    assert "setosa" in firefox("execute/sync", script="return document.querySelector('#chart').textContent", args=[])
