from typing import get_args

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from lowdim.numerics.distances import METRICS, PLAIN_METRICS, Metric, distances, undefined_rows
from tests.harness.answers import close, counts, signal

DATA = {
    "small": lambda: counts(21, 13) + np.eye(21, 13),
    "tiled": lambda: counts(300, 61),
    "few features": lambda: signal(1030, 5),
    "signed": lambda: signal(290, 70),
    "mostly zeros": lambda: counts(270, 400, level=0.04),
}


@pytest.mark.parametrize("data", DATA)
@pytest.mark.parametrize("metric", PLAIN_METRICS)
def test_equals_scipy(metric, data):
    rows = DATA[data]()
    seen = rows != 0 if metric == "jaccard" else rows
    expected, ours = cdist(seen, seen, metric), distances(rows, None, metric)
    np.testing.assert_allclose(ours, expected, rtol=1e-11, atol=2e-15)
    assert (ours == ours.T).all()
    between = distances(rows[:-3], rows, metric)
    np.testing.assert_allclose(between, expected[:-3], rtol=1e-11, atol=2e-15)
    assert not between.diagonal().any()


def test_close_pairs_far_from_the_origin():
    rows = np.repeat(signal(3, 80) * 1e5, 100, axis=0) + signal(300, 80, seed=1) * 1e-3 + 1e9
    close(distances(rows, None, "euclidean"), cdist(rows, rows), 1e-10)


def test_the_type_lists_the_table():
    assert get_args(Metric) == tuple(METRICS)


@pytest.mark.parametrize("metric", PLAIN_METRICS)
def test_a_definition_tells_what_a_feature_of_zeros_does(metric):
    rows, definition = counts(8, 9, level=3), METRICS[metric]
    before, after = distances(rows, None, metric), distances(np.pad(rows, ((0, 0), (0, 1))), None, metric)
    if definition.is_mean:
        after *= 10 / 9
    assert np.allclose(before, after) == definition.zeros_are_neutral


@pytest.mark.parametrize("metric", PLAIN_METRICS)
def test_a_definition_tells_whether_units_matter(metric):
    rows = counts(8, 9, level=3)
    is_unchanged = np.allclose(distances(rows, None, metric), distances(1000 * rows, None, metric))
    assert is_unchanged != METRICS[metric].units_matter


@pytest.mark.parametrize("metric", PLAIN_METRICS)
def test_undefined_rows_are_those_that_scipy_cannot_measure(metric):
    rows = np.array([[0.0, 0, 0], [2, 2, 2], [1, 0, 3]])
    assert undefined_rows(rows, metric).tolist() == np.isnan(cdist(rows, [[4, 1, 2]], metric))[:, 0].tolist()
