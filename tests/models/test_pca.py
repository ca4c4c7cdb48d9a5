import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA

from tests.harness.answers import SQUARE, close, iris, near, signal, svd_of, warned
from tests.harness.server import ok, refused

FLOWERS = iris()
NUMBERS = FLOWERS.iloc[:, :4]
CSV = FLOWERS.to_csv(index=False)


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize("count", [40, 30_000], ids=["inline", "in a worker"])
def test_fit_project_and_restore_equal_scikit_learn(api, count, whiten):
    rows, new = signal(count, 30), signal(5, 30, seed=1)
    model, theirs = (
        api.fit("pca", rows, n_components=4, whiten=whiten),
        PCA(4, svd_solver="full", whiten=whiten).fit(rows),
    )
    close(model["explained_variance_ratio"], theirs.explained_variance_ratio_)
    near(api.table(model, "coordinates"), theirs.transform(rows))
    near(placed := api.table(model, "transform", new), theirs.transform(new))
    near(api.table(model, "inverse-transform", placed.to_csv()), theirs.inverse_transform(placed.to_numpy()))


def test_tables_follow_their_definitions(api):
    model = api.fit("pca", CSV, n_components=2)
    scores, centred = api.table(model, "coordinates"), NUMBERS - NUMBERS.mean()
    correlations = np.corrcoef(NUMBERS.T, scores.T)[:4, 4:]
    near(api.table(model, "loadings", kind="correlation"), correlations)
    near(api.table(model, "loadings", kind="cos2"), correlations**2)
    near(api.table(model, "loadings", kind="scaled"), correlations * NUMBERS.std().to_numpy()[:, None])
    near(api.table(model, "quality"), scores.to_numpy() ** 2 / np.square(centred).sum(axis=1).to_numpy()[:, None])
    close(api.table(model, "quality", kind="contribution").sum(), [1, 1])
    close(api.table(model, "explained-variance", all=True)["eigenvalue"], svd_of(NUMBERS)[0])
    near(api.table(model, "features")[["center", "std_dev"]], NUMBERS.agg(["mean", "std"]).T)
    assert list(api.table(model, "loadings", top=1).index) == ["petal_length", "sepal_width"]


def test_correlations_without_centring_are_still_pearsons(api):
    model = api.fit("pca", CSV, center=False)
    expected = np.corrcoef(NUMBERS.T, api.table(model, "coordinates").T)[:4, 4:]
    near(api.table(model, "loadings", kind="correlation"), expected)


def test_paging_thinning_and_metadata(api):
    model = api.fit("pca", CSV)
    whole = api.table(model, "coordinates", metadata_columns="all")
    assert whole["species"].tolist() == FLOWERS["species"].tolist()
    page = api.ask(model, "coordinates", offset=140, limit=20, components="PC3,PC1")
    assert page.headers["x-total-count"] == "150"
    assert pd.DataFrame(**page.json()).equals(whole.iloc[140:, [2, 0]])
    thin = api.table(model, "coordinates", sample=9)
    assert len(thin) == 9 and thin.equals(api.table(model, "coordinates", sample=9))
    assert api.table(model, "coordinates", offset=999).empty


def test_columns_are_matched_by_name_in_any_case(api):
    model = api.fit("pca", CSV)
    expected = api.table(model, "coordinates", limit=1)
    shuffled = FLOWERS.head(1).iloc[:, ::-1].assign(note="1.2.3", extra=5).rename(columns=str.upper)
    near(api.table(model, "transform", shuffled.to_csv(index=False)), expected)
    refused(api.ask(model, "transform", [{"sepal_length": 1, "girth": 2}]), 422, "feature_mismatch", "petal_width")
    refused(api.ask(model, "transform", [1, 2, 3]), 422, "feature_mismatch", "4 features")
    problem = refused(api.ask(model, "transform", [dict(NUMBERS.iloc[0], sepal_length="n.d.")]), 422, "invalid_table")
    assert problem["column"] == "sepal_length"


def test_missing_cells(api):
    holed = NUMBERS.mask(np.random.default_rng(0).random(NUMBERS.shape) < 0.05)
    body = holed.to_csv(index=False, na_rep="-999")
    dropped = api.fit("pca", body, missing="drop", na_values="-999")
    close(dropped["eigenvalues"], svd_of(holed.dropna())[0])
    assert "dropped_rows" in warned(dropped)
    assert api.table(dropped, "features")["missing"].tolist() == holed.isna().sum().tolist()
    refused(api.ask(dropped, "transform", body), 422, "missing_values", "missing=predict")
    filled = api.fit("pca", body, missing="mean", na_values="-999", preprocess="log1p")
    close(filled["eigenvalues"], svd_of(np.log1p(holed.fillna(holed.mean())))[0])
    near(api.table(filled, "transform", body), api.table(filled, "coordinates"))


def test_iterative_filling_reaches_the_textbook_fixed_point(api):
    whole = signal(80, 7)
    holes = np.random.default_rng(0).random(whole.shape) < 0.1
    rows = np.where(holes, 0, whole)
    for _ in range(2000):
        (variances, axes), mean = svd_of(rows), rows.mean(axis=0)
        shrunk = axes[:, :2] * (1 - variances[2:].mean() / variances[:2])
        rows = np.where(holes, (rows - mean) @ shrunk @ axes[:, :2].T + mean, whole)
    model = api.fit("pca", np.where(holes, np.nan, whole), missing="iterative", n_components=2)
    close(model["eigenvalues"], variances[:2], 1e-6)
    near(api.table(model, "transform", np.where(holes, np.nan, whole)), api.table(model, "coordinates"))


@pytest.mark.parametrize(
    ("body", "code"),
    [
        (NUMBERS.assign(flat=7), "constant_features"),
        (NUMBERS * [1, 1, 1000, 1], "dominant_feature"),
        (NUMBERS.assign(run=range(150)), "label_like_feature"),
        (NUMBERS.assign(time=range(1_767_225_600, 1_767_234_600, 60)), "label_like_feature"),
        (NUMBERS.assign(when=[2007, 2008] * 75), "label_like_feature"),
        (pd.DataFrame([[0, 3, 4], [3, 0, 5], [4, 5, 0]], columns=list("abc")), "looks_like_distances"),
    ],
)
def test_warnings(api, body, code):
    assert code in warned(api.fit("pca", body.to_json(orient="split")))
    assert not warned(api.fit("pca", CSV))


def test_a_row_of_totals_is_no_sample(api):
    body = pd.concat([NUMBERS, NUMBERS.sum().to_frame("Total").T]).to_csv()
    refused(api.post("/v1/pca", body), 422, "invalid_table", "Total", "exclude")
    assert api.fit("pca", body, exclude="Total")["n_samples"] == 150


def test_exclude_and_a_metadata_table(api):
    metadata = "plot,soil\n" + "".join(f"{label},{'clay' if label < 'c' else 'sand'}\n" for label in "zdcba")
    files = {"data": pd.DataFrame(SQUARE, list("abcd")).to_csv().encode(), "metadata": metadata.encode()}
    model = api.fit("pca", files=files, exclude="soil:clay")
    assert api.table(model, "coordinates", metadata_columns="soil")["soil"].to_dict() == {"c": "sand", "d": "sand"}
    refused(api.post("/v1/pca", files=files, exclude="soil:loam"), 422, "invalid_option", "soil:loam")
    refused(api.post("/v1/pca", files=files | {"metadata": metadata[:-7].encode()}), 422, "invalid_table", "'a'")


def test_a_cut_model_is_a_fit_of_fewer_components(api):
    for keep_rows in (True, False):
        parent, direct = (api.fit("pca", CSV, n_components=count, keep_rows=keep_rows) for count in (3, 2))
        child = ok(api.ask(parent, "derive", {"n_components": 2, "flip": ["PC2"], "names": {"PC1": "size"}}))
        assert (child["parent"], child["components"]) == (parent["id"], ["size", "PC2"])
        near(api.table(child, "transform", CSV), api.table(direct, "transform", CSV) * [1, -1])
        near(api.table(child, "outliers", CSV), api.table(direct, "outliers", CSV))
    follower = api.fit("pca", {"data": FLOWERS.iloc[9:, ::-1].to_dict("records"), "align_to": child["id"]})
    assert (
        api.table(follower, "loadings")["PC2"]["sepal_width"] < 0 < api.table(direct, "loadings")["PC2"]["sepal_width"]
    )


def test_covariance_and_correlation_equal_pandas(api):
    near(pd.DataFrame(**ok(api.post("/v1/covariance", (NUMBERS + 1e7).to_csv()))), NUMBERS.cov())
    table = pd.DataFrame(**ok(api.post("/v1/correlation", NUMBERS.assign(flat=1).to_csv())))
    near(table.iloc[:4, :4], NUMBERS.corr())
    assert table["flat"].isna().all()


@pytest.mark.parametrize(
    ("options", "mention"),
    [
        ({"n_componets": 1}, "n_components"),
        ({"n_components": True}, "all"),
        ({"n_components": 3}, "rank 2"),
        ({"n_components": 1, "min_variance": 0.5}, "not both"),
        ({"missing": "iterative"}, "n_components"),
        ({"alias": "a", "store": False}, "store"),
        ({"keep_rows": False, "include": ["coordinates"]}, "rows"),
        ({"features": ["x" * 9000]}, "Known"),
    ],
)
def test_bad_options_store_nothing(api, options, mention):
    newest = ok(api.get("/v1/models", page_size=1))
    refused(api.post("/v1/pca", {"data": SQUARE, **options}), 422, "invalid_option", mention)
    assert ok(api.get("/v1/models", page_size=1)) == newest


@pytest.mark.parametrize("options", [{"features": [2, 0, 1]}, {"features": [2, 0]}, {"metadata_columns": [2]}])
def test_unnamed_training_rows_give_their_coordinates(api, options):
    rows = signal(6, 3)
    model = api.fit("pca", {"data": rows, **options})
    near(api.table(model, "transform", rows), api.table(model, "coordinates"))


def test_clr_loses_one_dimension(api):
    assert api.fit("pca", np.random.default_rng(0).poisson(1000, (30, 4)), preprocess="clr")["n_components"] == 3


@pytest.mark.parametrize(
    ("labels", "metadata", "groups"),
    [
        ("0 1 2", "plot,g\n2,z\n0,x\n1,y\n", "xyz"),
        ("a b c", '"","plot","g"\n"1","C","z"\n"2","A","x"\n"3","B","y"\n', "xyz"),
        ("a b c", '{"g": ["x", "x", "y"]}', "xxy"),
        ("01 02 03", "plot,g\n3,z\n1,x\n2,x\n", None),
        ("a b c", "g,plot\nx,S_c\nx,S_a\ny,S_b\n", None),
    ],
)
def test_metadata_never_joins_by_position_when_it_has_labels(api, labels, metadata, groups):
    data = pd.DataFrame(SQUARE[:3], labels.split(), ["u", "v"]).to_csv(index_label="id")
    reply = api.post("/v1/pca", files={"data": data.encode(), "metadata": metadata.encode()})
    if groups is None:
        refused(reply, 422, "invalid_table", "no row for")
    else:
        assert "".join(api.table(ok(reply), "coordinates", metadata_columns="g")["g"]) == groups


def test_a_header_of_the_models_wavelengths_is_no_row(api):
    model = api.fit("pca", "id,400,410,450\na,1,2,3\nb,3,1,9\nc,7,7,1\n")
    near(api.table(model, "transform", "450,400,410\n3,1,2\n"), api.table(model, "coordinates", limit=1))


def test_a_column_of_embeddings(api):
    rows = signal(20, 5)
    table = pd.DataFrame({"tokens": range(21), "embedding": [None, *rows]})
    model = api.fit("pca", table.to_parquet(), features="embedding", missing="drop")
    close(model["eigenvalues"], svd_of(rows)[0])
    longer = pd.DataFrame({"embedding": list(signal(2, 6))}).to_parquet()
    refused(api.ask(model, "transform", longer), 422, "feature_mismatch", "longer")
