import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from lowdim.numerics import rows as row_forms
from lowdim.numerics.distances import METRICS, PLAIN_METRICS, distances, undefined_rows
from lowdim.numerics.rows import Rows
from lowdim.resources import Allowance, as_granted
from tests.harness.answers import close, counts


def uneven(n_samples=270, n_features=90, seed=0):
    """Features from rare to universal, one that no sample has, and a sample that has all the others."""
    rng = np.random.default_rng(seed)
    rows = (1 + counts(n_samples, n_features, seed)) * (
        rng.random((n_samples, n_features)) < 1 / np.arange(1, n_features + 1)
    )
    rows[5] += 1
    rows[:, 7] = 0
    return rows


def untidy(rows):
    """With each row's entries in reverse, and stored zeros."""
    marks = (rows != 0) | (np.arange(rows.size).reshape(rows.shape) % 11 == 0)
    down, back = np.nonzero(marks[:, ::-1])
    across = rows.shape[1] - 1 - back
    return sparse.csr_array((rows[down, across], across, np.append(0, marks.sum(axis=1).cumsum())), rows.shape)


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("metric", PLAIN_METRICS)
def test_any_mix_equals_scipy(metric, signed):
    rows = uneven() * (np.random.default_rng(0).normal(size=(270, 90)) if signed else 1)
    seen, given = rows != 0 if metric == "jaccard" else rows, untidy(rows)
    expected, order = cdist(seen, seen, metric), given.indices.copy()
    np.testing.assert_allclose(distances(given, None, metric), expected, rtol=1e-10, atol=1e-14)
    for left, right in ((given, rows), (rows, given), (sparse.csr_array(rows), given), (given[:2], given)):
        between = distances(left, right, metric)
        np.testing.assert_allclose(between, expected[: len(between)], rtol=1e-10, atol=1e-14)
        assert not between.diagonal().any()
    assert not undefined_rows(given, metric).any() and (given.indices == order).all()


@pytest.mark.parametrize("metric", [name for name in PLAIN_METRICS if METRICS[name].zeros_are_neutral])
def test_further_features_are_zeros_in_the_others(metric):
    rows, others = uneven(seed=1), uneven()[:, :80]
    expected = distances(rows, np.pad(others, ((0, 0), (0, 10))), metric)
    close(distances(sparse.csr_array(rows), sparse.csr_array(others), metric), expected)


@pytest.mark.parametrize("metric", ["euclidean", "braycurtis", "cityblock", "canberra"])
def test_close_pairs_keep_their_digits(metric):
    rows = np.tile(uneven(135), (2, 1)) * (1 + 1e-11 * np.random.default_rng(0).normal(size=(270, 90)))
    close(distances(sparse.csr_array(rows), None, metric), cdist(rows, rows, metric), 1e-10)


def test_correlation_of_filled_rows_far_from_zero():
    rows = uneven()
    expected = cdist(rows, rows, "correlation")
    rows[::2] += 1e8
    np.testing.assert_allclose(distances(sparse.csr_array(rows), None, "correlation"), expected, atol=1e-12)


@pytest.mark.parametrize("metric", ["cosine", "correlation"])
def test_undefined_rows(metric):
    rows = np.array([[0.0, 0, 0], [2, 2, 2], [1, 0, 1]])
    assert (undefined_rows(untidy(rows), metric) == undefined_rows(rows, metric)).all()


def test_an_array_of_mostly_zeros_is_indexed_and_only_once(monkeypatch):
    built, index = [], row_forms.SparseIndex
    monkeypatch.setattr(row_forms, "SparseIndex", lambda *given: built.append(given) or index(*given))
    rows = uneven()
    others = Rows(rows)
    for _ in range(2):
        close(distances(rows, others, "braycurtis"), cdist(rows, rows, "braycurtis"))
    assert len(built) == 1


def test_small_work_stays_on_the_event_loop():
    rows, granted = uneven(), replace(Allowance(), on_event_loop=True)
    found = as_granted(granted, distances, sparse.csr_array(rows[:1]), sparse.csr_array(rows), "cityblock")
    close(found, cdist(rows[:1], rows, "cityblock"))


def test_a_wide_table_is_never_made_dense():
    rows = sparse.random_array((300, 200_000), density=1e-4, format="csr", rng=0)
    for metric in PLAIN_METRICS:
        distances(sparse.csr_array(uneven()), None, metric)  # Numba is loaded before memory is traced.
        tracemalloc.start()
        distances(rows, None, metric)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 8 * 300 * 200_000 / 20
