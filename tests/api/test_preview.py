from tests.harness.server import ok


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


def test_reading_options_apply(api):
    seen = preview(api, YEARS, id_column="year", exclude="2000,2020")
    assert (seen["n_samples"], seen["n_features"], seen["incomplete_rows"]) == (19, 1, 0)
    assert seen["head"]["index"] == ["2001", "2002", "2003", "2004", "2005", "2006"]
