"""From files to a model, in the explorer."""

import json
import os
import re
import subprocess

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from lowdim.methods.fit_pcoa import PcoaOptions
from lowdim.numerics.distances import METRICS
from lowdim.preprocessing.steps import STEPS
from tests.harness.answers import iris
from tests.harness.server import npy, ok, wait_for

COUNTS = "name,s1,s2,s3,s4\noak,9,7,1,0\nash,1,2,6,9\nelm,3,0,2,5\n"
PLOTS = "id,a,b\ns1,1,2\ns2,3,5\ns3,4,4\ns4,7,1\n"
SITES = "sample,soil\ns4,sand\ns1,clay\ns2,clay\ns3,sand\n"
TREE = "((oak:1,ash:2):1,elm:3);"


def test_the_form_has_each_option_of_the_api(explorer, page):
    explorer.open().drop({"iris.csv": iris().to_csv()})
    explorer.sees("#reading", "150 samples")
    names = set(page.eval_on_selector_all("#fit [name]", "all => all.map((each) => each.name)"))
    assert PcoaOptions.model_fields.keys() - names == {"store", "include"}
    expect(explorer.field("metric").locator("option")).to_have_count(len(METRICS) + 1)
    expect(explorer.field("window")).to_have_attribute("placeholder", "11")
    for name, step in STEPS.items():
        for parameter in step.parameters():
            expect(explorer.field(parameter)).to_be_hidden()
        explorer.field("preprocess").select_option(name)
        for parameter in step.parameters():
            expect(explorer.field(parameter)).to_be_visible()


def drop_slowly(explorer, files):
    """Hold back the request that asks what the files are, as a large upload would. Give what lets it go."""
    held = []
    explorer.page.route("**/v1/preview/files", lambda route: held.append(route), times=1)
    explorer.drop(files)
    wait_for(lambda: explorer.page.wait_for_timeout(1) or held)
    return held[0].continue_


def test_files_that_are_dropped_one_after_another_all_count(explorer):
    drop_slowly(explorer.open(), {"plots.csv": PLOTS})
    explorer.drop({"sites.csv": SITES})
    assert explorer.fit()["input"]["metadata_columns"] == ["soil"]


def test_an_option_may_change_while_a_file_is_on_its_way(explorer):
    explorer.open().drop({"plots.csv": PLOTS})
    explorer.sees("#reading", "4 samples")
    let_go = drop_slowly(explorer, {"sites.csv": SITES})
    explorer.field("exclude").evaluate("(field) => field.closest('details')?.setAttribute('open', '')")
    explorer.field("exclude").fill("s4")
    let_go()
    model = explorer.fit()
    assert (model["n_samples"], model["input"]["metadata_columns"]) == (3, ["soil"])


@pytest.mark.parametrize("belongs", [True, False])
def test_a_fit_waits_for_a_file_that_is_on_its_way(explorer, page, belongs):
    explorer.open().drop({"plots.csv": PLOTS})
    explorer.sees("#reading", "4 samples")
    let_go = drop_slowly(explorer, {"sites.csv": SITES if belongs else "id,u,v\nt1,1,2\nt2,5,3\nt3,2,9\n"})
    explorer.click("Fit")
    expect(explorer.button("Cancel")).to_be_visible()
    let_go()
    if belongs:
        assert explorer.model()["input"]["metadata_columns"] == ["soil"]
    else:
        explorer.sees("main", "sites.csv")
        expect(explorer.button("Cancel")).to_be_hidden()
        assert "model=" not in page.url


def test_a_file_that_is_corrected_on_disk_is_asked_for_again(explorer, page, tmp_path):
    (table := tmp_path / "plots, May.csv").write_text("id,a,b,c\ns1,1,2,3\ns2,3,5,1\ns3,4,4,-2\ns4,7,1,2\n")
    (sites := tmp_path / "sites.csv").write_text(SITES)
    explorer.open()
    page.set_input_files("#choose input", [table, sites])
    explorer.field("preprocess").select_option("relative")
    explorer.field("total").fill("100")
    explorer.field("preprocess").select_option("log1p")
    explorer.click("Fit")
    explorer.sees("[data-notes=fit]", "s3")
    table.write_text(table.read_text().replace("-2", "2"))
    os.utime(table, (0, 1e9))
    explorer.click("Fit")
    with page.expect_file_chooser() as chooser:
        explorer.click("Choose “plots, May.csv” again")
    chooser.value.set_files(table)
    model = explorer.fit()
    assert (model["options"]["preprocess"], model["options"]["total"]) == ("relative,log1p", 100)
    assert model["input"]["metadata_columns"] == ["soil"]

    command = page.locator("#fit-curl pre").text_content()
    again = json.loads(subprocess.run(command, shell=True, check=True, cwd=tmp_path, capture_output=True).stdout)
    assert (again["options"], again["eigenvalues"]) == (model["options"], model["eigenvalues"])


def test_any_column_or_sample_can_be_left_out(explorer, page):
    wide = pd.DataFrame(np.random.default_rng(0).integers(1, 99, (9, 60))).add_prefix("g").rename(index="s{}".format)
    wide.loc["s4"] = 0
    wide.loc["Total"] = wide.sum()
    explorer.open().drop({"wide.csv": wide.to_csv()})
    page.get_by_label("Find a column").fill("g57")
    page.get_by_label("g57", exact=True).uncheck()
    explorer.field("preprocess").select_option("hellinger")
    explorer.click("Fit")
    explorer.click("Leave out “Total”")
    explorer.click("Leave out “s4”")
    model = explorer.model()
    assert (model["n_samples"], model["n_features"], model["input"]["metadata_columns"]) == (8, 59, ["g57"])


def test_suggestions_follow_the_sheet_and_enter_fits_what_the_form_shows(explorer, page, tmp_path):
    holed = iris().mask(np.eye(150, 5, dtype=bool))
    with pd.ExcelWriter(book := tmp_path / "book.xlsx") as writer:
        pd.DataFrame([[0, 3, 4], [3, 0, 5], [4, 5, 0]], list("abc"), list("abc")).to_excel(writer, sheet_name="Roads")
        holed.to_excel(writer, sheet_name="Flowers", index=False)
    explorer.open()
    page.set_input_files("#choose input", book)
    expect(explorer.field("sheet")).to_have_value("Roads")
    expect(explorer.field("method")).to_have_value("pcoa")
    explorer.field("sheet").select_option("Flowers")
    explorer.field("missing").select_option("iterative")
    explorer.field("name").press("Enter")
    model = explorer.model()
    assert (model["method"], model["n_samples"], model["n_components"]) == ("pca", 150, 2)
    assert (model["options"]["scale"], model["options"]["missing"]) == (True, "iterative")


def test_a_fit_waits_for_the_reading_of_rs_dist_layout(explorer):
    explorer.open().paste("\tAix\tBonn\tCork\nBonn\t3\t\t\nCork\t4\t5\t\nDover\t6\t5\t4\n")
    model = explorer.fit()
    assert (model["method"], model["n_samples"], model["n_features"]) == ("pcoa", 4, None)


def test_files_take_their_parts_in_any_order(explorer, page):
    explorer.open().drop({"metadata.csv": SITES, "metagenome_counts.csv": COUNTS, "t.txt": TREE})
    model = explorer.fit()
    assert (model["options"]["metric"], model["n_samples"]) == ("unweighted_unifrac", 4)
    page.go_back()
    explorer.click("Remove metadata.csv")
    expect(page.locator("#files li")).to_have_count(2)
    explorer.drop({"later.csv": SITES})
    expect(page.get_by_label("What later.csv is")).to_have_value("metadata")
    explorer.drop({"iris.csv": iris().to_csv()})
    explorer.click("Analyse it instead")
    explorer.sees("#reading", "150 samples")
    expect(page.locator("#files li")).to_have_count(1)


def test_fixes_lead_from_a_table_of_taxa_to_a_model(explorer):
    explorer.open().drop({"taxa.csv": "id,a,b,c\nASV1,1,5,2\nASV2,4,1,1\nASV2,0,2,9\nASV3,7,7,3\n"})
    explorer.click("Samples are in columns")
    explorer.click("Add them up")
    explorer.sees("#reading", "3 samples · 3 features")


def test_another_file_cancels_a_fit(api, explorer, page, tmp_path):
    (file := tmp_path / "large.npy").write_bytes(npy(np.random.default_rng(0).integers(0, 99, (3000, 2800), np.int8)))
    (other := tmp_path / "iris.csv").write_text(iris().to_csv())
    explorer.open()
    page.set_input_files("#choose input", file)
    explorer.field("n_components").fill("2700")
    with page.expect_response(re.compile("/v1/jobs/")) as polled:
        explorer.click("Fit")
    page.set_input_files("#choose input", other)
    wait_for(lambda: ok(api.get(polled.value.url))["status"] == "cancelled", 15)
    explorer.sees("#reading", "150 samples")
    assert "model=" not in page.url
