"""Warnings and their fixes, in the explorer."""

import numpy as np
import pandas as pd
from playwright.sync_api import expect

from tests.harness.answers import near
from tests.harness.server import ok
from tests.web.test_looking import PLANTS

HOLED = PLANTS.copy()
HOLED.iloc[0, :3] = np.nan


def test_a_fix_fits_a_model_again(api, explorer, page):
    model = api.fit("pca", HOLED.to_csv(), missing="mean")
    explorer.open(f"?model={model['id']}").sees("[data-notes=model]", "These rows lack")
    explorer.click("Drop those rows")
    expect(page.locator("#files-dialog")).to_be_visible()
    explorer.drop({"plants.csv": HOLED.to_csv()})
    explorer.click("Continue")
    dropped = explorer.model(after=model)
    assert (dropped["n_samples"], dropped["options"]["missing"]) == (29, "drop")

    page.go_back()
    page.go_back()
    explorer.click("Change the options")  # The page has the file now.
    explorer.sees("[data-notes=findings]", "These rows lack")
    explorer.click("Fill by iterative PCA, use 2 components")
    expect(page.locator("[data-notes=findings]")).not_to_contain_text("These rows lack")
    filled = explorer.fit()
    assert (filled["n_samples"], filled["n_components"], filled["options"]["missing"]) == (30, 2, "iterative")


def test_fixes_run_a_group_test_again_and_add_up(api, explorer, page):
    few = HOLED.iloc[[*range(5), *range(15, 19)]]
    explorer.open().drop({"plants.csv": few.to_csv()})
    explorer.field("missing").select_option("mean")
    explorer.fit()
    explorer.field("group", "#tests").select_option("constructor")
    explorer.field("center", "#tests").select_option("centroid")
    explorer.click("Are they equally spread? (PERMDISP)")
    page.locator("#tests").get_by_role("button", name="Drop those rows").click()
    explorer.click("Take each group's median as its centre")
    asked = {"metric": "euclidean", "scale": True, "group": "constructor", "missing": "drop"}
    explorer.sees("#results", f"{ok(api.post('/v1/permdisp', few.to_csv(), **asked))['f']:.4g}")
    expect(explorer.field("center", "#tests")).to_have_value("median")
    expect(page.locator("[data-notes=tests] button")).to_have_count(0)


def test_the_form_offers_the_fixes_of_a_preview(explorer, page):
    fixes = {
        "Analyse every number column": {"features": ["*"]},
        "Set “seed” aside, analyse every other number column": {"features": ["*"], "metadata_columns": ["seed"]},
        "Analyse “stem”, “leaf”": {"features": ["stem", "leaf"]},
        "Samples are in columns": {"samples_in": "columns"},
        "Make a table of “n”, by “site” and “species”": {"pivot": ["site", "species", "n"]},
        "Leave out “p3”": {"exclude": ["p3"]},
    }
    warning = {"code": "label_like_feature", "detail": "A doubt.", "fixes": list(fixes.values())}

    def with_warning(route):
        route.fulfill(
            json=ok(explorer.server.post("/v1/preview", PLANTS.to_csv(), all_labels=True)) | {"warnings": [warning]}
        )

    page.route("**/v1/preview", with_warning, times=1)
    explorer.open().drop({"plants.csv": PLANTS.to_csv()})
    expect(page.locator("[data-notes=findings] button")).to_have_text(list(fixes))
    explorer.click("Leave out “p3”")
    explorer.sees("#reading", "29 samples")
    expect(page.locator("[data-notes=findings]")).to_be_empty()


def test_new_rows_with_gaps_are_placed_by_a_fix(api, explorer, page):
    model, new = api.fit("pca", PLANTS.to_csv(), n_components=2), HOLED.head(2).to_csv()
    explorer.open(f"?model={model['id']}").drawn()
    explorer.drop({"new.csv": new})
    explorer.click("Place rows by the cells that they have")
    explorer.sees("[data-notes=placed]", "2 new rows from “new.csv”. Beyond the limits")
    explorer.sees("#plot-curl", "missing=predict")
    explorer.drawn()
    expect(page.locator("[data-notes=plot]")).to_be_empty()
    page.locator("#table").select_option("new rows")
    placed = pd.read_csv(explorer.download("Download CSV"), index_col="id")
    near(placed, api.table(model, "transform", new, missing="predict"))
