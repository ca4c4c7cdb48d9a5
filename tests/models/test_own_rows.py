"""A PCoA places its own training rows where it stored them, in whatever form they come again."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist, pdist, squareform

import lowdim
from lowdim.matrix import dense
from lowdim.numerics import tiles
from lowdim.numerics.distances import METRICS
from lowdim.preprocessing.steps import STEPS
from lowdim.table import Table
from tests.harness.answers import counts, near, random_newick

NAMES = [f"otu{at}" for at in range(24)]
SAMPLES = [f"s{at}" for at in range(14)]
TREE = random_newick(NAMES)
CORRECTIONS = ["none", "lingoes", "cailliez"]
PARAMETERS = {"clr": {"pseudocount": 0.5}, "savgol": {"window": 5}}
PREPARATIONS = [
    {},
    *({"preprocess": name} | PARAMETERS.get(name, {}) for name in STEPS),
    {"preprocess": "relative,log1p", "total": 1e4, "top_features": 15},
    {"preprocess": "savgol,l2", "window": 7, "derivative": 1},
    {"preprocess": "savgol", "window": 5, "derivative": 2},
    {"preprocess": "relative", "missing": "mean"},
    {"missing": "iterative", "n_components": 2},
]


def shuffled(rows):
    """A sparse matrix whose entries are out of order, and include zeros."""
    rng = np.random.default_rng(0)
    kept = [rng.permutation(np.flatnonzero((row != 0) | (rng.random(len(row)) < 0.2))) for row in rows]
    cells = np.concatenate([row[at] for row, at in zip(rows, kept, strict=True)])
    return sparse.csr_array((cells, np.concatenate(kept), np.cumsum([0, *map(len, kept)])), rows.shape)


def labelled(form):
    return lambda rows: Table(form(rows), SAMPLES[: len(rows)], NAMES)


EXACT = {
    "dense": labelled(np.array),
    "by column": labelled(np.asfortranarray),
    "sparse": labelled(sparse.csr_array),
    "shuffled": labelled(shuffled),
    "text": lambda rows: pd.DataFrame(rows, SAMPLES[: len(rows)], NAMES).to_csv().encode(),
}
ROUNDED = {
    "float32": labelled(np.float32),
    "sparse float32": labelled(lambda rows: sparse.csr_array(np.float32(rows))),
}
FORMS = EXACT | ROUNDED
AWKWARD = {
    "plain": lambda rows: rows[-1],
    "empty": lambda rows: 0,
    "constant": lambda rows: 0.7,
    "one feature": lambda rows: 0.3 * (np.arange(len(NAMES)) == 0),
    "duplicate": lambda rows: rows[0],
    "multiple": lambda rows: 3 * rows[0],
}


def check(rng, metric, preparation, awkward):
    """Draw the rest of a case, and tell whether it could be fitted."""
    rows = counts(len(SAMPLES), len(NAMES), rng.integers(1000), level=rng.choice([0.7, 20])) * rng.choice([1, 0.1])
    rows[:, :3] += 0.3
    rows[:, 5] = rng.choice([0, 0.1])
    rows[-1] = AWKWARD[awkward](rows)
    if "missing" in preparation:
        rows[[1, 2, 2], [4, 4, 9]] = np.nan
    options = {"metric": metric, "correction": rng.choice(CORRECTIONS), **preparation}
    options |= {"tree": TREE} if METRICS[metric].on_branches else {"scale": rng.random() < 0.4}
    # Rounded, a row and its multiple may come out either way round, and hamming sets them apart.
    forms = EXACT if awkward == "multiple" else FORMS
    first, again = rng.choice(list(forms), 2)
    try:
        model = lowdim.pcoa(forms[first](rows), **options)
    except lowdim.Error:
        return False
    stored, case = np.asarray(model.coordinates), (options, awkward, first, again)
    alone = rng.choice([2, len(rows) - 1])
    for at in (np.arange(len(rows)), [alone]):
        placed = np.asarray(model.transform(forms[again](rows[at])))
        misses = np.abs(placed - stored[at]).max(axis=1)
        if awkward in ("duplicate", "multiple") and model.summary.correction_constant:
            twins = np.isin(at, [0, len(rows) - 1])
            misses[twins] = cdist(placed[twins], stored[[0, -1]]).min(axis=1)
        assert misses.max() < (1e-7 if {first, again} <= set(EXACT) else 1e-4) * np.abs(stored).max(), case
    return True


@pytest.mark.parametrize("metric", METRICS)
def test_of_features(metric, monkeypatch):
    rng, n_fitted = np.random.default_rng(list(METRICS).index(metric)), 0
    for preparation, awkward in product(PREPARATIONS, AWKWARD):
        monkeypatch.setattr(tiles, "SMALL", rng.choice([0, 1000, 10**6]))  # So that the kernels take part.
        n_fitted += check(rng, metric, preparation, awkward)
    assert n_fitted > 20  # The others are refused, such as negative cells under a metric of abundances.


@pytest.mark.parametrize("correction", CORRECTIONS)
@pytest.mark.parametrize("similarity", [False, 100])
def test_of_distances(correction, similarity):
    square = squareform(pdist(counts(len(SAMPLES), 9), "braycurtis"))
    square += np.random.default_rng(0).uniform(0, 1e-7, square.shape)
    frame = pd.DataFrame(100 * (1 - square) if similarity else square, SAMPLES, SAMPLES)
    for first, again in product([pd.DataFrame.copy, lambda rows: rows.astype(np.float32)], repeat=2):
        model = lowdim.pcoa(first(frame), correction=correction, similarity=similarity)
        near(model.transform(again(frame)), model.coordinates, 1e-4)
        near(model.transform(again(frame[3:4])), np.asarray(model.coordinates)[3:4], 1e-4)


def test_under_a_correction_samples_differ_where_the_metric_sees_no_difference():
    rows = counts(20, 12)
    rows[1], rows[2] = 2 * rows[0], rows[0]
    model = lowdim.pcoa(rows, metric="jaccard", correction="lingoes", n_components="all")
    assert model.summary.correction_constant
    near(model.transform(rows[:3]), np.asarray(model.coordinates)[[0, 1, 0]])


@pytest.mark.parametrize("metric", ["hamming", "canberra"])
@pytest.mark.parametrize("column, change", [(0, 1), (1, 1e-3)])
def test_a_row_that_is_only_like_a_training_row_is_measured(metric, column, change):
    rows = counts(20, 12)
    rows[:, 0] = 20_000_101 + 10_000 * np.arange(20)  # Dates, beside which any change is small.
    new = rows[:3] + change * (np.arange(12) == column)
    expected = lowdim.pcoa(squareform(pdist(rows, metric))).transform(cdist(new, rows, metric))
    near(lowdim.pcoa(rows, metric=metric).transform(new), expected, 1e-10)


def test_an_empty_row_lands_on_the_empty_sample_of_a_bray_curtis_fit():
    rows = counts(9, 6, level=3) * (np.arange(9) != 4)[:, None]
    model = lowdim.pcoa(rows, metric="braycurtis")
    near(model.transform(np.zeros((2, 6))), np.asarray(model.coordinates)[[4, 4]])


@pytest.mark.parametrize("preparation", PREPARATIONS[1:-2], ids=str)
def test_steps_round_alike_in_any_form_and_company(preparation):
    rows = counts(len(SAMPLES), len(NAMES), level=2) * 0.7 + 0.7 * (np.arange(len(NAMES)) < 3)
    rows *= 10 if preparation["preprocess"] == "vst" else 1
    pipeline = lowdim.pca(rows, **preparation).pipeline
    expected = pipeline.transform(EXACT["dense"](rows)).values
    for form, count in product(["by column", "sparse", "shuffled"], [1, len(rows)]):
        assert (dense(pipeline.transform(EXACT[form](rows[:count])).values) == expected[:count]).all()
