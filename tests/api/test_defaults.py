"""With default settings, no request gets a plausible wrong answer, and nothing that it says is ignored."""

import io

import numpy as np
import pandas as pd
import pytest

from tests.harness.answers import SQUARE, close, counts, iris, near, signal, warned
from tests.harness.server import npy, ok, refused
from tests.io.support import saved

PLOTS = pd.DataFrame(counts(9, 4, level=20), columns=list("wxyz")).add_prefix("plot", axis=0)


def test_the_keys_of_objects_are_never_matched_by_their_order(api):
    model, row = api.fit("pca", PLOTS.to_numpy(), updatable=True), {"z": 4, "w": 1, "y": 3, "x": 2}
    for name, body in (
        ("transform", [row]),
        ("outliers", [row]),
        ("update", {"data": {key: [row[key]] for key in row}}),
    ):
        assert refused(api.ask(model, name, body), 422, "feature_mismatch", "features")["fixes"]
    near(api.table(model, "transform", [row], features="w,x,y,z"), api.table(model, "transform", [1, 2, 3, 4]))


def test_keys_that_count_are_positions(api):
    rows = signal(20, 12)
    records = [dict(sorted(zip(map(str, range(12)), row, strict=True))) for row in rows.tolist()]
    for model in (api.fit("pca", rows), api.fit("pca", records)):
        for body in (rows, records, pd.DataFrame(records).to_csv(index_label="id")):
            near(api.table(model, "transform", body), api.table(model, "coordinates"))


@pytest.mark.parametrize("empty", [0, 2, 4])
@pytest.mark.parametrize(
    "write",
    [
        lambda frame: frame.to_csv(index=False),
        lambda frame: frame.to_csv(index=False, header=False, sep="\t"),
        lambda frame: frame.to_csv(index=False, sep=";", lineterminator="\r\n") + "\r\n# The end\r\n",
    ],
)
def test_a_row_with_no_values_keeps_its_place(api, write, empty):
    model, frame = api.fit("pca", PLOTS.to_csv(), missing="mean"), PLOTS.head().copy()
    frame.iloc[empty] = np.nan
    near(api.table(model, "transform", write(frame)), api.table(model, "transform", frame.to_numpy()))
    refused(
        api.ask(model, "transform", write(frame), missing="error"), 422, "missing_values", f"'{empty}' has no values"
    )


def test_an_empty_row_of_a_workbook_keeps_its_place_unless_rows_have_labels(api):
    model, frame = api.fit("pca", PLOTS.to_csv(), missing="mean"), PLOTS.iloc[[0, 1, 2]].mask(np.eye(3)[:, [1] * 4] > 0)
    assert len(api.table(model, "transform", saved(lambda file: frame.to_excel(file, index=False)))) == 3
    spaced = PLOTS.to_csv().replace("\nplot3", "\n,,,,\nplot3")
    assert list(api.table(model, "transform", spaced).index) == list(PLOTS.index)


@pytest.mark.parametrize("options", [{}, {"updatable": True}], ids=str)
@pytest.mark.parametrize("names", [["sum"], ["mean"], ["mean", "std"], ["sum", "mean", "max"]], ids=str)
def test_rows_that_sum_up_the_others_are_refused_on_every_path(api, names, options):
    holed = PLOTS.mask(np.eye(9, 4) > 0)
    body = pd.concat([holed, holed.agg(names).round(2)]).to_csv()
    problem = refused(api.post("/v1/pca", body, missing="drop", **options), 422, "invalid_table", names[0])
    model = api.fit("pca", body, missing="drop", **options, **problem["fixes"][0])
    assert model["n_samples"] == 5
    if options:
        assert refused(api.ask(model, "update", body), 422, "invalid_table")["fixes"] == problem["fixes"]


def test_a_sample_may_be_named_like_a_summary(api):
    assert api.fit("pca", PLOTS.rename(index={"plot8": "Total"}).to_csv())["n_samples"] == 9


def test_group_is_one_column_of_categories(api):
    flowers = iris().assign(plot=list("ab") * 75, visit=np.arange(150) // 5)
    body, options = flowers.to_csv(index=False), {"metadata_columns": "petal_length,visit"}
    model = api.fit("pca", body, **options)
    for ask in (
        lambda **group: api.post("/v1/permanova", body, metric="euclidean", permutations=9, **options, **group),
        lambda **group: api.ask(model, "ellipses", **group),
        lambda **group: api.ask(model, "plots/scatter", ellipses="t", **group),
    ):
        for group in ("species,plot", "petal_length"):
            fixes = refused(ask(group=group), 422, "invalid_option")["fixes"]
            assert all(ask(**fix).is_success for fix in fixes)
        assert ask(group="visit").is_success


def test_permanova_warns(api):
    distances = pd.DataFrame(**ok(api.post("/v1/distances", PLOTS.to_csv()))).assign(kind=list("aab") * 3)
    assert "looks_like_distances" in warned(
        ok(api.post("/v1/permanova", distances.to_csv(), metric="cosine", group="kind"))
    )
    assert not warned(ok(api.post("/v1/permanova", distances.to_csv(), group="kind")))


@pytest.mark.parametrize("metric", ["braycurtis", "jaccard"])
def test_ecological_metrics_need_abundances(api, metric):
    negative = PLOTS.assign(y=PLOTS["y"] - 99).to_csv()
    assert refused(api.post("/v1/pcoa", negative, metric=metric), 422, "invalid_table", "negative")["column"] == "y"
    model = api.fit("pcoa", (PLOTS * (PLOTS > 18) + np.eye(9, 4)).add([0, 0, 0, 1]).to_csv(), metric=metric)
    refused(api.ask(model, "transform", negative), 422, "invalid_table", "negative")


@pytest.mark.parametrize("options", [{}, {"updatable": True}], ids=str)
@pytest.mark.parametrize("matrix", [PLOTS.corr().round(2), PLOTS.cov()], ids=["correlation", "covariance"])
def test_a_correlation_matrix_is_not_taken_for_samples(api, matrix, options):
    problem = refused(api.post("/v1/pca", matrix.to_csv(), **options), 422, "invalid_table", "correlation")
    assert "fixes" not in problem
    assert api.fit("pca", matrix.to_csv(), **options, samples_in="rows")["n_samples"] == 4


def test_aligned_signs_outlive_updates_that_would_flip_them(api):
    line = np.outer(np.arange(-3, 4), [1.1, -1]) + signal(7, 2) / 1000
    model = api.fit("pca", line, updatable=True, align_to=api.fit("pca", line)["id"])
    for direction in ([1, -2], [9, -4], [10, -30]):
        model = ok(api.ask(model, "update", np.outer([-4, 4], direction)))
        assert api.table(model, "loadings")["PC1"].iloc[0] > 0


def test_rows_are_never_restored_in_other_units(api):
    model = api.fit("pca", PLOTS.to_csv(), preprocess="hellinger")
    refused(api.ask(model, "inverse-transform", [[0.1, 0, 0, 0]]), 422, "not_available", "hellinger")


def test_the_inference_protocol_knows_what_means_missing(api):
    model = api.fit("pca", SQUARE, na_values="-999", missing="mean")
    tensor = {"name": "input", "datatype": "FP64", "shape": [1, 2], "data": [-999, 2]}
    reply = ok(api.post(f"/v2/models/{model['id']}/infer", {"inputs": [tensor]}))
    near([reply["outputs"][0]["data"]], api.table(model, "transform", [None, 2]))


def test_metadata_named_like_a_component_displaces_no_other_column(api):
    model = api.fit("pca", PLOTS.assign(PC1="clay", PC1_="north").to_csv())
    table = api.table(model, "coordinates", metadata_columns="all")
    assert (set(table["PC1_"]), set(table["PC1__"])) == ({"clay"}, {"north"})


def test_derive_takes_metadata(api):
    parent = api.fit("pca", PLOTS.assign(soil="clay", side="north").to_csv())
    sheet = pd.DataFrame({"soil": list("abcdefghi")}, PLOTS.index).iloc[::-1].to_csv(index_label="id").encode()
    table = api.table(
        ok(api.post(parent["links"]["self"] + "/derive", files={"metadata": sheet})),
        "coordinates",
        metadata_columns="all",
    )
    assert ("".join(table["soil"]), set(table["side"])) == ("abcdefghi", {"north"})


@pytest.mark.parametrize(
    ("method", "path", "body", "headers", "mention"),
    [
        ("GET", "MODEL?format=csv", None, {}, "format"),
        ("DELETE", "MODEL?force=true", None, {}, "force"),
        ("DELETE", "MODEL", None, {"If-Match": '"x"'}, "If-Match"),
        ("GET", "/v1/aliases?page_size=1", None, {}, "page_size"),
        ("GET", "MODEL/loadings", {"top": 1}, {}, "body"),
        ("GET", "MODEL/plots/scree?group=soil", None, {}, "group"),
        ("GET", "MODEL/plots/scatter?level=0.9", None, {}, "ellipses"),
        ("GET", "MODEL/plots/scatter?x=PC1,PC2", None, {}, "one component"),
        ("GET", "MODEL/outliers?explain=t2&level=0.9", None, {}, "level"),
        ("POST", "MODEL/derive", {"data": SQUARE}, {}, "data"),
        ("POST", "MODEL/transform", {"data": SQUARE, "metadata": {"g": list("abcd")}}, {}, "metadata"),
        ("POST", "MODEL/update?move_alias=true", SQUARE, {}, "alias"),
        ("POST", "MODEL/update", SQUARE, {"If-Match": '"x"'}, "If-Match"),
        ("POST", "/v1/pca", SQUARE, {"Idempotency-Key": ""}, "empty"),
        ("POST", "/v1/pca?sheet=Data", "1,2\n3,5\n4,4\n", {}, "sheet"),
        ("POST", "/v1/pca?header=true", npy(SQUARE), {}, "header"),
        ("POST", "/v1/pca", {"data": SQUARE, "metadata": {"data": [["a"]] * 4, "scale": True}}, {}, "scale"),
        ("POST", "/v1/distances?n_components=1", SQUARE, {}, "n_components"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_would_have_no_effect_is_refused(api, method, path, body, headers, mention):
    path = path.replace("MODEL", api.fit("pca", SQUARE)["links"]["self"])
    refused(api.send(method, path, body, headers), 422, "invalid_option", mention)


@pytest.mark.parametrize("n_features", [30, 5200])
def test_a_model_without_rows_tells_nothing_of_one(api, n_features):
    rows = signal(9, n_features) * (np.arange(n_features) > 9)
    frame = pd.DataFrame(rows).add_prefix("f").add_prefix("patient-", axis=0)
    first = api.fit("pca", frame[:7].to_csv(), updatable=True, exclude="patient-3")
    last = ok(api.ask(first, "update", frame[7:].to_csv()))
    close(last["total_variance"], np.delete(rows, 3, axis=0).var(axis=0, ddof=1).sum())
    for model in (first, last):
        exported = api.ask(model, "export").content
        file = np.load(io.BytesIO(exported))
        guesses = np.vstack([file["growth.factor.root"], np.zeros(n_features)]) + file["growth.factor.centre.origin"]
        assert b"patient" not in exported
        assert np.linalg.norm(guesses[:, None] - rows, axis=2).min() > 0.05 * model["total_variance"] ** 0.5


@pytest.mark.parametrize("options", [{}, {"updatable": True}], ids=str)
def test_subtotals_are_refused_with_one_whole_fix(api, options):
    north, south = PLOTS[:4], PLOTS[4:]
    sums = [
        part.sum().to_frame(name).T for part, name in ((north, "Total north"), (south, "Total south"), (PLOTS, "Total"))
    ]
    body = pd.concat([north, sums[0], south, *sums[1:]]).to_csv()
    (fix,) = refused(api.post("/v1/pca", body, **options), 422, "invalid_table", "north", "south")["fixes"]
    close(api.fit("pca", body, **options, **fix)["eigenvalues"], api.fit("pca", PLOTS.to_csv())["eigenvalues"])


def test_totals_are_found_under_any_name_and_beside_excluded_samples(api):
    body = pd.concat([PLOTS, PLOTS.sum().to_frame("合計").T]).to_csv()
    assert refused(api.post("/v1/pca", body, exclude="plot1"), 422, "invalid_table")["fixes"] == [
        {"exclude": ["plot1", "合計"]}
    ]


def test_people_may_be_named_like_statistics(api):
    assert api.fit("pca", PLOTS.rename(index={"plot7": "Min", "plot8": "Max"}).to_csv())["n_samples"] == 9


def test_a_correlation_matrix_is_known_in_any_order(api):
    refused(api.post("/v1/pca", PLOTS.corr()[::-1].to_csv()), 422, "invalid_table", "correlation")


def test_options_for_features_are_refused_on_a_model_of_distances(api):
    model = api.fit("pcoa", [[0, 3, 4], [3, 0, 5], [4, 5, 0]])
    for option in ({"missing": "mean"}, {"absent_features": "zero"}):
        refused(api.ask(model, "transform", [1, 2, 3], **option), 422, "invalid_option", *option)
