import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist, pdist, squareform

from lowdim.numerics.distances import PLAIN_METRICS
from tests.harness.answers import close, counts, gower, near, warned
from tests.harness.server import ok, refused

SITES = pd.DataFrame(counts(25, 12, level=3)).add_prefix("sp").add_prefix("site", axis=0)
NEW = pd.DataFrame(counts(4, 12, seed=1, level=3)).add_prefix("sp")


@pytest.mark.parametrize("metric", PLAIN_METRICS)
def test_features_and_their_distances_give_one_model(api, metric):
    sites, new = (SITES > 0, NEW > 0) if metric == "jaccard" else (SITES, NEW)
    matrix = squareform(pdist(sites, metric))
    ours, given = (
        api.fit("pcoa", SITES.to_csv(), metric=metric, n_components=3),
        api.fit("pcoa", matrix, n_components=3),
    )
    spectrum = np.linalg.eigvalsh(gower(matrix**2))[::-1]
    close(ours["eigenvalues"], spectrum[:3])
    table = api.table(ours, "explained-variance")
    close(table["ratio"], spectrum[:3] / spectrum.sum())
    close(table["ratio_of_positive"], spectrum[:3] / spectrum.clip(0).sum(), 1e-7)
    assert ours["negative_eigenvalues"]["count"] == (spectrum < -1e-8 * spectrum[0]).sum()
    near(api.table(ours, "transform", NEW.to_csv()), api.table(given, "transform", cdist(new, sites, metric)))
    near(api.table(ours, "loadings"), np.corrcoef(SITES.T, api.table(ours, "coordinates").T)[:12, 12:])


def test_without_the_spectrum(api):
    model = api.fit("pcoa", counts(1100, 20), metric="braycurtis")
    assert model["negative_eigenvalues"] is None and "negative_eigenvalues" in warned(model)
    assert api.table(model, "explained-variance")["ratio_of_positive"].isna().all()


def test_species_that_one_side_lacks(api):
    batch, options = NEW.drop(columns="sp0").assign(rare=5.0), {"metric": "braycurtis", "preprocess": "hellinger"}
    model, union = api.fit("pcoa", SITES.to_csv(), **options), api.fit("pcoa", SITES.assign(rare=0).to_csv(), **options)
    refused(
        api.ask(model, "transform", NEW.assign(rare=5.0).to_csv()), 422, "feature_mismatch", "rare", "absent_features"
    )
    placed = api.table(model, "transform", batch.to_csv(), absent_features="zero")
    near(placed, api.table(union, "transform", batch.assign(sp0=0).to_csv()))


def test_excluding_a_sample_takes_its_row_and_column(api):
    square = pd.DataFrame(squareform(pdist(SITES)), SITES.index, SITES.index)
    expected = api.fit("pcoa", square.iloc[1:, 1:].to_csv())["eigenvalues"]
    square.iloc[0, 3] = np.nan
    close(api.fit("pcoa", square.to_csv(), exclude="site0")["eigenvalues"], expected)


@pytest.mark.parametrize(
    ("data", "mention", "pair"),
    [
        ([[0, 1, 2], [1, 0, 1], [5, 1, 0]], "back", ("0", "2")),
        ([[0, 1, 2], [1, 0, -1], [2, -1, 0]], "negative", ("1", "2")),
        ([[0, 1, 2], [1, 0, None], [2, 1, 0]], "missing", ("1", "2")),
        ([[1, 0.2, 0.5], [0.2, 1, 0.1], [0.5, 0.1, 1]], "similarities", ("0", "0")),
        ([[1, 2], [3, 4], [5, 6]], "metric", (None, None)),
        ([1, 2, 3, 4], "condensed", (None, None)),
    ],
)
def test_what_is_no_distance_matrix(api, data, mention, pair):
    problem = refused(api.post("/v1/pcoa", data), 422, "invalid_distances", mention)
    assert (problem.get("row"), problem.get("column")) == pair


@pytest.mark.parametrize("metric", ["braycurtis", "cosine", "correlation"])
def test_an_undefined_distance(api, metric):
    refused(api.post("/v1/distances", [[1, 2], [0, 0], [0, 0]], metric=metric), 422, "degenerate_data", "'1'")


def test_what_a_pcoa_cannot_give(api):
    model = api.fit("pcoa", pdist(SITES))
    for name in ("loadings", "features", "quality", "outliers", "plots/biplot"):
        refused(api.ask(model, name), 422, "not_available")
    refused(api.ask(model, "inverse-transform", [[1, 2]]), 422, "not_available", "/v1/pca")


def test_permanova_of_one_feature_is_anova(api):
    from scipy.stats import f_oneway

    table = SITES[["sp1"]].assign(soil=list("abcab") * 5)
    result = ok(api.post("/v1/permanova", table.to_csv(), metric="euclidean", group="soil"))
    close(result["pseudo_f"], f_oneway(*(group["sp1"] for _, group in table.groupby("soil"))).statistic)
    table.iloc[3, 1] = None
    refused(api.post("/v1/permanova", table.to_csv(), metric="euclidean", group="soil"), 422, "missing_values", "site3")


@pytest.mark.parametrize("options", [{"preprocess": "hellinger"}, {"missing": "mean"}])
def test_training_rows_keep_their_corrected_places_in_any_format(api, options):
    sites = (SITES + 0.1).mask(np.eye(25, 12) > ("missing" not in options))
    model = api.fit("pcoa", sites.to_csv(), metric="braycurtis", correction="lingoes", **options)
    near(api.table(model, "transform", sites.iloc[:, ::-1].to_parquet()), api.table(model, "coordinates"))
