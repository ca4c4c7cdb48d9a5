from playwright.sync_api import expect


def test_a_fits_body_is_in_view_when_it_opens(api, page):
    page.goto(f"{api.url}/docs")
    page.locator("#operations-Fitting-fit_pca .opblock-summary-control").click()
    expect(page.locator(".opblock-section-request-body .body-param__example")).to_be_in_viewport()
