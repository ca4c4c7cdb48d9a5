"""A sparse table gives the model that its dense form gives, and is never made dense to get it."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, svds

import lowdim
from lowdim.analysis.outliers import NewOutliersOptions, new_outliers
from lowdim.io.dataset import Dataset
from lowdim.numerics import pca
from lowdim.numerics.selection import ComponentSelection
from lowdim.resources import Allowance, as_granted
from tests.harness.answers import close, counts, near, svd_of

SHAPES = {"svd": (30, 12), "covariance": (3000, 120), "gram": (90, 4000), "krylov": (900, 600), "wide": (500, 1500)}
OPTIONS = [
    {},
    {"scale": True, "whiten": True, "n_components": 20},
    {"center": False, "scale": True},
    {"preprocess": "relative,log1p", "total": 1e4, "top_features": 500},
    {"preprocess": "l2", "center": False},
    {"preprocess": "clr", "pseudocount": 1, "top_features": 50},
]


def table_of(shape, seed=0):
    """Mostly zeros, beside a constant column, an empty one, and one whose mean dwarfs its spread."""
    rows = counts(*shape, seed, level=0.04)
    rows[:, 0], rows[:, 1], rows[:, 2] = 3, 0, 1e7 + rows[:, 3:6].sum(axis=1)
    return rows


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_sparse_and_dense_give_the_same_model(shape, options):
    rows, new = table_of(shape), table_of((7, shape[1]), seed=1)
    if "preprocess" in options or not options.get("center", True):
        rows[:, 2], new[:, 2] = rows[:, 2] % 10, new[:, 2] % 10
    options = options | {"n_components": min(options.get("n_components", 6), shape[1] // 2)}
    ours, theirs = lowdim.pca(sparse.csr_array(rows), **options), lowdim.pca(rows, **options)
    close(ours.eigenvalues, theirs.eigenvalues, 1e-10)
    near(ours.loadings, theirs.loadings)
    near(ours.coordinates, theirs.coordinates)
    for model in (ours, theirs):
        near(model.transform(sparse.csr_array(new)), theirs.transform(new))
        near(model.outliers(sparse.csr_array(new)).values[:, :3], theirs.outliers(new).values[:, :3], 1e-6)
    near(ours.outliers(), theirs.outliers(), 1e-6)
    close(ours.outliers(new).values[:, 3], theirs.outliers(new).values[:, 3], 0.02)


def test_each_solver_is_chosen_for_its_shape():
    chosen = [pca.choose_solver(*shape, 6, sparse.csr_array(table_of(shape)).size) for shape in SHAPES.values()]
    assert chosen == ["svd", "covariance", "gram", "krylov", "krylov"]


def test_single_precision_entries_are_summed_in_double():
    rows = (table_of((900, 600)) / 7).astype(np.float32)
    close(pca.fit(sparse.csr_array(rows), ComponentSelection(5)).eigenvalues, svd_of(rows)[0][:5], 1e-10)


def test_a_tie_wider_than_the_krylov_block_is_found_whole():
    """Twelve equal blocks repeat each eigenvalue twelve times."""
    rows = sparse.block_diag([sparse.csr_array(counts(90, 90, level=0.3))] * 12, format="csr")
    found = pca.fit(rows, ComponentSelection(20), center=False)
    close(found.eigenvalues, np.repeat(svd_of(rows[:90, :90].toarray(), center=False)[0][:2], 12)[:20] * 89 / 1079)


@pytest.mark.parametrize("shape", [(2500, 1800), (300, 15_000)])
def test_a_dominant_column_costs_the_others_no_digits(shape):
    rng = np.random.default_rng(0)
    small = sparse.random_array((shape[0], 150), density=0.1, rng=rng).toarray() * np.r_[1e6, 1 / np.arange(1, 150)]
    rows = sparse.hstack([sparse.csr_array(small), sparse.csr_array((shape[0], shape[1] - 150))], format="csr")
    found, (variances, axes) = pca.fit(rows, ComponentSelection(6)), svd_of(small)
    close(found.eigenvalues, variances[:6])
    near(found.vectors[:150], axes[:, :6], up_to_sign=True)
    close(found.residual, variances[6:].sum(), 0.1)


def test_a_low_rank_is_found():
    kinds = sparse.random_array((4, 3000), density=0.01, rng=np.random.default_rng(0), format="csr")
    model = lowdim.pca(kinds[np.arange(2000) % 7 % 4])
    close(model.eigenvalues, svd_of(kinds[:, np.unique(kinds.indices)].toarray()[np.arange(2000) % 7 % 4])[0][:3])
    assert not model.outliers().values[:, 1].any()


@pytest.fixture(scope="module")
def words():
    rng, rows = np.random.default_rng(0), np.repeat(np.arange(6000), 20)
    columns = (rng.zipf(1.3, len(rows)) + 500 * (rows % 7)) % 50_000
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=(6000, 50_000))


def test_a_table_of_two_gigabytes_takes_a_few_megabytes(words):
    tracemalloc.start()
    model = lowdim.pca(words, n_components=4, preprocess="log1p")
    model.outliers(words)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    logs = words.log1p()
    mean = logs.mean(axis=0)
    centred = LinearOperator(
        logs.shape, lambda v: logs @ v.ravel() - mean @ v.ravel(), lambda u: logs.T @ u.ravel() - mean * u.sum()
    )
    close(model.eigenvalues, np.sort(svds(centred, 4, rng=0)[1])[::-1] ** 2 / 5999)
    assert peak < 100e6


@pytest.mark.parametrize("options", [{"preprocess": "clr", "pseudocount": 1}, {"missing": "iterative"}], ids=str)
def test_what_must_be_dense_says_so(words, options):
    fit = lowdim.pca.__wrapped__
    with pytest.raises(lowdim.Error, match="=".join(next(iter(options.items()))) + " makes the sparse table dense"):
        as_granted(Allowance(host_memory=1e9), fit, words, n_components=2, **options)


@pytest.mark.parametrize("missing", ["drop", "mean", "iterative"])
def test_a_stored_nan_is_a_missing_cell(missing):
    rows = counts(40, 12)
    rows[5, 7] = np.nan
    with pytest.raises(lowdim.Error, match="row '5', column '7'"):
        lowdim.pca(sparse.csr_array(rows))
    ours, theirs = (lowdim.pca(each, missing=missing, n_components=2) for each in (sparse.csr_array(rows), rows))
    near(ours.coordinates, theirs.coordinates)
    if missing != "drop":
        near(ours.outliers(sparse.csr_array(rows)), theirs.outliers(rows))


def test_sparse_rows_update_a_model():
    rows = sparse.csr_array(counts(300, 40, level=0.2))
    grown = lowdim.pca(rows[:200], updatable=True, preprocess="log1p,l2").update(rows[200:])
    close(grown.eigenvalues, lowdim.pca(rows.toarray(), preprocess="log1p,l2").eigenvalues)


@pytest.mark.parametrize("metric", ["euclidean", "braycurtis", "jaccard", "cosine"])
def test_a_pcoa_of_sparse_rows_equals_that_of_dense_ones(metric, tmp_path):
    rows = counts(80, 300, level=0.1)
    lowdim.pcoa(sparse.csr_array(rows), metric=metric, preprocess="hellinger").save(tmp_path / "model.npz")
    ours, theirs = lowdim.load(tmp_path / "model.npz"), lowdim.pcoa(rows, metric=metric, preprocess="hellinger")
    near(ours.coordinates, theirs.coordinates)
    near(ours.loadings, theirs.loadings)
    near(ours.transform(sparse.csr_array(rows[:5])), theirs.coordinates.values[:5])
    assert metric == "euclidean" or sparse.issparse(ours.ordination.training)


def test_a_group_test_takes_sparse_rows():
    rows, about = counts(40, 200, level=0.1), {"site": ["a", "b"] * 20}
    results = [
        lowdim.permanova(each, about, metric="braycurtis", group="site") for each in (sparse.csr_array(rows), rows)
    ]
    close(*([result.pseudo_f, result.p_value] for result in results))


@pytest.mark.parametrize("names", [None, list("abcdef")])
@pytest.mark.parametrize(
    "option, places", [("exclude_features", [5]), ("exclude_features", [1]), ("features", [2, 1, 0])]
)
def test_features_that_the_fit_left_out_stay_out_of_new_rows(names, option, places):
    rows = lowdim.read_table(sparse.csr_array(counts(12, 6, level=9)))
    rows.columns = names or rows.columns
    model = lowdim.pca(rows, preprocess="relative", **{option: [rows.columns[at] for at in places]})
    near(model.transform(rows), model.coordinates)
    near(model.transform(rows, absent_features="zero"), model.coordinates)


@pytest.mark.parametrize("explain", ["t2", "q"])
def test_too_many_shares_of_posted_rows_get_a_cure_that_applies(explain):
    rows = sparse.random_array((400, 3000), density=0.003, rng=0, format="csr")
    options = NewOutliersOptions(explain=explain)
    shares = new_outliers(lowdim.pca(rows, n_components=2), Dataset.of(rows), options)
    with pytest.raises(lowdim.Error, match="Send fewer rows"):
        as_granted(Allowance(host_memory=1e7), list, shares)
