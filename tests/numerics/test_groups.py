from itertools import combinations

import numpy as np
import pytest
import skbio
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist, squareform
from sklearn.cluster import DBSCAN

from lowdim.numerics.dbscan import dbscan
from lowdim.numerics.design import Design
from lowdim.numerics.ellipses import ellipse
from lowdim.numerics.permanova import Comparisons, permanova
from tests.harness.answers import close, counts


@given(st.integers(0, 999), st.integers(1, 4), st.floats(0.05, 3), st.integers(1, 25))
def test_dbscan_equals_scikit_learn(seed, width, eps, min_samples):
    rng = np.random.default_rng(seed)
    points = rng.uniform(-6, 6, (12, width))[rng.integers(0, 12, 400)] + rng.normal(size=(400, width)) * rng.choice(
        [0.02, 0.5]
    )
    assert (
        dbscan(points, eps, min_samples).tolist() == DBSCAN(eps, min_samples=min_samples).fit(points).labels_.tolist()
    )


def one_way(squared, groups, permutations):
    comparisons = Comparisons(Design.one_way(groups))
    return permanova(squared, comparisons, comparisons.orders(None, permutations, 0)).whole


def test_permanova_equals_scikit_bio():
    distances, groups = squareform(pdist(counts(303, 20), "braycurtis")), np.arange(303) % 7 % 4
    theirs = skbio.stats.distance.permanova(skbio.DistanceMatrix(distances), groups.tolist(), permutations=0)
    close(one_way(distances**2, groups, 9).pseudo_f, theirs["test statistic"])


def test_the_p_value_is_that_of_every_grouping():
    values = np.array([0.0, 1, 2.5, 6, 3, 5, 7, 9])
    gaps = [abs(2 * values[list(half)].sum() - values.sum()) for half in combinations(range(8), 4)]
    result = one_way(np.subtract.outer(values, values) ** 2, np.repeat([0, 1], 4), 999)
    assert result.p_value == pytest.approx(np.mean(np.array(gaps) >= gaps[0]))


def holds(shape, points):
    _, x, y, major, minor, angle = shape
    turned = (points - [x, y]) @ [1, 1j] * np.exp(-1j * angle)
    return np.hypot(turned.real / major, turned.imag / minor) <= 1


def test_ellipses_cover_what_they_say():
    rng, mixing = np.random.default_rng(0), np.array([[2, 1], [-0.3, 0.5]])
    points = rng.normal(size=(20_000, 2)) @ mixing
    assert holds(ellipse(points, "normal", 0.9), points).mean() == pytest.approx(0.9, abs=0.01)
    means = [holds(ellipse(group, "mean", 0.9), np.zeros(2)) for group in np.split(points, 2500)]
    assert np.mean(means) == pytest.approx(0.9, abs=0.02)


def test_the_t_ellipse_finds_the_scatter_of_a_t_distribution():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(50_000, 2)) * [3, 1] / np.sqrt(rng.chisquare(5, (50_000, 1)) / 5)
    close(ellipse(points, "t", 0.95)[3:5], np.array([3, 1]) * np.sqrt(-2 * np.log(0.05)), 0.02)
