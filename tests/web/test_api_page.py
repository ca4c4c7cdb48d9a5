from playwright.sync_api import expect


def test_a_fits_body_is_in_view_when_it_opens_and_can_be_sent(api, page):
    page.goto(f"{api.url}/docs")
    page.locator("#operations-Fitting-fit_pca .opblock-summary-control").click()
    expect(page.locator(".opblock-section-request-body textarea")).to_be_in_viewport()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table tbody .response-col_status")).to_have_text("201")
    page.locator("#operations-Fitting-fit_pca").screenshot(path="/tmp/callers-docs.png")
