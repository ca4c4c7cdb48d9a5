import httpx2
from playwright.sync_api import expect


def test_the_api_page_needs_no_other_host_and_opens_on_a_fits_body(api, page):
    hosts = set()
    page.on("request", lambda request: request.url.startswith("http") and hosts.add(httpx2.URL(request.url).host))
    page.goto(f"{api.url}/docs")
    expect(page.get_by_text("Fit a PCoA")).to_be_visible()
    page.locator("#operations-Fitting-fit_pca .opblock-summary-control").click()
    expect(page.locator(".opblock-section-request-body .body-param__example")).to_be_in_viewport()
    assert hosts == {"127.0.0.1"}
