import gzip
import io

import numpy as np
import pandas as pd
import pytest

from tests.harness.server import ok, refused


def preview(api, body, **options):
    return ok(api.post("/v1/preview", body, **options))


def test_a_table_with_a_title_decimal_commas_and_a_gap(api):
    seen = preview(api, "Trial of May\n\nplot;höhe;masse;sorte\n001;1,5;20;A\n002;2,25;31;B\n003;3;;A\n")
    read_as = {
        "format": "csv",
        "delimiter": ";",
        "decimal": ",",
        "header": True,
        "samples_in": "rows",
        "id_column": "plot",
        "features": ["höhe", "masse"],
        "metadata_columns": ["sorte"],
    }
    assert {name: seen["input"][name] for name in read_as} == read_as
    assert (seen["n_samples"], seen["n_features"], seen["incomplete_rows"]) == (3, 2, 1)
    assert (seen["is_distances"], seen["label_like_features"]) == (False, [])
    assert seen["head"] == {
        "columns": ["höhe", "masse", "sorte"],
        "index": ["001", "002", "003"],
        "data": [[1.5, 20, "A"], [2.25, 31, "B"], [3, None, "A"]],
    }


def test_samples_in_columns(api):
    seen = preview(api, "#OTU ID\ts1\ts2\notu1\t1\t2\notu2\t3\t4\notu3\t5\t7\n")
    assert (seen["input"]["samples_in"], seen["n_samples"], seen["n_features"]) == ("columns", 2, 3)
    assert seen["head"] == {"columns": ["otu1", "otu2", "otu3"], "index": ["s1", "s2"], "data": [[1, 3, 5], [2, 4, 7]]}


def test_a_square_of_distances(api):
    seen = preview(api, ",a,b,c\na,0,3,4\nb,3,0,5\nc,4,5,0\n")
    assert seen["is_distances"] is True
    assert seen["head"] == {"columns": list("abc"), "index": list("abc"), "data": [[0, 3, 4], [3, 0, 5], [4, 5, 0]]}


def test_the_empty_half_of_a_triangle_is_not_missing(api):
    seen = preview(api, "3\na\nb 3\nc 4 5\n")
    assert (seen["input"]["format"], seen["is_distances"], seen["incomplete_rows"]) == ("phylip", True, 0)
    assert seen["head"]["index"] == list("abc")
    assert seen["head"]["data"][2][:2] == [4, 5]


YEARS = "year,yield\n" + "".join(f"{2000 + at},{at * at % 7}.5\n" for at in range(20)) + "2020,\n"


def test_the_counts_cover_the_table_and_the_head_six_rows(api):
    seen = preview(api, YEARS)
    assert (seen["n_samples"], seen["incomplete_rows"], seen["label_like_features"]) == (21, 1, ["year"])
    assert seen["head"]["data"] == [[2000, 0.5], [2001, 1.5], [2002, 4.5], [2003, 2.5], [2004, 2.5], [2005, 4.5]]


def test_it_warns_of_the_table_as_a_fit_does(api):
    coded = "a,b\n1.5,2\n-999,4\n2.5,3\n3.5,7\n"
    assert preview(api, coded)["warnings"] == api.fit("pca", coded, scale=True)["warnings"] != []
    assert preview(api, "3\na\nb 3\nc 4 5\n")["warnings"] == []


def test_reading_options_apply(api):
    seen = preview(api, YEARS, id_column="year", exclude="2000,2020")
    assert (seen["n_samples"], seen["n_features"], seen["incomplete_rows"]) == (19, 1, 0)
    assert seen["head"]["index"] == ["2001", "2002", "2003", "2004", "2005", "2006"]


def test_all_labels_go_past_the_fiftieth(api):
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(4, 60)), list("abcd")).add_prefix("g").assign(soil="clay")
    labels = preview(api, wide.to_csv(), all_labels=True, metadata_columns="g57", exclude="b")["labels"]
    assert labels == {
        "samples": list("acd"),
        "features": [f"g{at}" for at in range(60) if at != 57],
        "metadata": ["g57", "soil"],
        "set_aside": ["g57"],
    }


@pytest.mark.parametrize(
    ("body", "suggested"),
    [
        ("a,b\n1.5,20\n2,31\n3,29\n", {"scale": True}),
        ("a,b\n1.5,20\n2,31\n3,\n", {"scale": True, "missing": "mean"}),
        ("oak,ash\n0,2\n9,0\n0,7\n5,1\n", {}),
        (",a,b,c\na,0,3,4\nb,3,0,5\nc,4,5,0\n", {"metric": "precomputed"}),
    ],
)
def test_options_are_suggested(api, body, suggested):
    assert preview(api, body)["suggested"] == suggested


FILES = {
    "counts": "name,s1,s2,s3,s4\noak,9,7,1,0\nash,1,2,6,9\nelm,3,0,2,5\n",
    "by sample": "id,oak,ash,elm\ns1,9,1,3\ns2,7,2,0\ns3,1,6,2\ns4,0,9,5\n",
    "genes": "gene_id,s1,s2,s3,s4\noak,9,7,1,0\nash,1,2,6,9\nelm,3,0,2,5\n",
    "distances": "4\ns1\ns2 3\ns3 4 5\ns4 6 5 4\n",
    "sites": "sample,soil,pH\ns4,sand,6.5\ns1,clay,7\ns2,clay,7.2\ns3,sand,5\n",
    "taxa": "taxon,family\noak,Fagaceae\nash,Oleaceae\nelm,Ulmaceae\n",
    "tree": "[&R] ((oak:1,ash:2):1,elm:3);\n",
    "other": "id,x,y\nu,1,2\nv,3,5\n",
    "junk": "\x00\x01\x02",
    "matrix": "%%MatrixMarket matrix coordinate integer general\n3 2 3\n1 1 5\n2 1 1\n3 2 7\n",
    "barcodes": "AAACCTGAGA-1\nAAACCTGCAT-1\n",
    "features": "ENSG01\tA\tGene Expression\nENSG02\tB\tGene Expression\nENSG03\tC\tGene Expression\n",
}


def files_of(api, *contents):
    return ok(api.http.post("/v1/preview/files", files=[("file", ("x", content)) for content in contents]))["files"]


@pytest.mark.parametrize(
    "parts",
    [
        {"sites": "metadata", "counts": "data"},
        {"tree": "tree", "taxa": "feature_metadata", "sites": "metadata", "counts": "data"},
        {"taxa": "feature_metadata", "by sample": "data", "sites": "metadata"},
        {"taxa": "feature_metadata", "genes": "data"},
        {"sites": "metadata", "distances": "data"},
        {"other": None, "junk": None, "by sample": "data"},
        {"counts": "data", "genes": None},
        {"barcodes": "metadata", "features": "feature_metadata", "matrix": "data"},
        {"junk": "data"},
    ],
    ids=", ".join,
)
def test_files_are_told_apart_by_their_content(api, parts):
    found = files_of(api, *(FILES[name].encode() for name in parts))
    assert [file["part"] for file in found] == list(parts.values())


def test_only_the_first_of_two_trees_is_used(api):
    found = files_of(api, *(FILES[name].encode() for name in ("tree", "counts", "tree")))
    assert [file["part"] for file in found] == ["tree", "data", None]


def test_a_workbooks_sheets_are_listed(api):
    with pd.ExcelWriter(book := io.BytesIO()) as writer:
        for name in ("Notes", "May"):
            pd.DataFrame().to_excel(writer, sheet_name=name)
    (file,) = files_of(api, book.getvalue())
    assert (file["sheets"], file["unused_options"]) == (["Notes", "May"], ["delimiter", "layer"])


def test_files_come_as_a_form(api):
    refused(api.post("/v1/preview/files", "a,b\n1,2\n"), 422, "invalid_option", "-F file=@file")


def test_the_form_of_files_may_be_gzipped(api):
    form = b'--b\r\nContent-Disposition: form-data; name="file"\r\n\r\nx,y\n1,2\r\n--b--\r\n'
    headers = {"Content-Type": "multipart/form-data; boundary=b", "Content-Encoding": "gzip"}
    assert ok(api.post("/v1/preview/files", gzip.compress(form), headers=headers))["files"][0]["part"] == "data"
