import numpy as np
import pytest
import skbio
from scipy.spatial.distance import cdist, pdist, squareform

from lowdim.numerics import pcoa
from lowdim.numerics.selection import ComponentSelection
from tests.harness.answers import close, counts, gower, near, signal, svd_of


def bray_curtis(count):
    return squareform(pdist(counts(count, 30), "braycurtis"))


@pytest.mark.parametrize("count", [12, 150, 900])
@pytest.mark.filterwarnings("ignore:.*negative eigenvalues")
def test_equals_scikit_bio(count):
    distances = bray_curtis(count)
    theirs = skbio.stats.ordination.pcoa(skbio.DistanceMatrix(distances), method="eigh", dimensions=4)
    ours = pcoa.fit(distances**2, ComponentSelection(4))
    close(ours.eigenvalues, theirs.eigvals)
    near(ours.coordinates, theirs.samples, up_to_sign=True)
    near(ours.project(distances), ours.coordinates)
    close(ours.trace, np.trace(gower(distances**2)))


@pytest.mark.parametrize("count", [40, 700])
def test_gower_places_points_where_pca_does(count):
    rows, new = signal(count, 5), signal(6, 5, seed=1) * 3
    scaled = pcoa.fit(squareform(pdist(rows, "sqeuclidean")), ComponentSelection(10, at_most=True))
    near(scaled.project(cdist(new, rows)), (new - rows.mean(axis=0)) @ svd_of(rows)[1], up_to_sign=True)


@pytest.mark.parametrize("count", [20, 520])
@pytest.mark.parametrize("correction", ["lingoes", "cailliez"])
def test_corrections_equal_their_definitions(count, correction):
    distances, off_diagonal = bray_curtis(count), 1 - np.eye(count)
    if correction == "lingoes":
        constant = -np.linalg.eigvalsh(gower(distances**2))[0]
        squared = distances**2 + 2 * constant * off_diagonal
    else:
        blocks = [[np.zeros((count, count)), 2 * gower(distances**2)], [-np.eye(count), -4 * gower(distances)]]
        constant = np.linalg.eigvals(np.block(blocks)).real.max()
        squared = (distances + constant * off_diagonal) ** 2
    scaled = pcoa.fit(distances**2, ComponentSelection(3), correction, spectrum=True)
    close(scaled.constant, constant)
    close(scaled.eigenvalues, np.linalg.eigvalsh(gower(squared))[:-4:-1])
    assert scaled.lowest == 0
    near(scaled.project(distances), scaled.coordinates)


@pytest.mark.parametrize("correction", ["lingoes", "cailliez"])
def test_euclidean_distances_need_no_correction(correction):
    assert pcoa.fit(squareform(pdist(signal(600, 8), "sqeuclidean")), ComponentSelection(2), correction).constant == 0


@pytest.mark.parametrize("spectrum", [True, False])
@pytest.mark.parametrize("count", [100, 333, 1500])
def test_equal_distances_tie_every_axis(count, spectrum):
    scaled = pcoa.fit(1 - np.eye(count), ComponentSelection(10), "cailliez", spectrum=spectrum)
    near(scaled.coordinates.T @ scaled.coordinates, np.eye(10) / 2, 1e-10)
    near(scaled.project(1 - np.eye(count)), scaled.coordinates)
