import numpy as np
import pytest
import skbio
from scipy.spatial.distance import cdist, pdist, squareform

from lowdim.numerics import pcoa, products
from lowdim.numerics.selection import ComponentSelection
from tests.harness.answers import close, counts, gower, near, signal, svd_of


def bray_curtis(n_samples):
    return squareform(pdist(counts(n_samples, 30), "braycurtis"))


@pytest.mark.parametrize("n_samples", [12, 150, 900])
@pytest.mark.filterwarnings("ignore:.*negative eigenvalues")
def test_equals_scikit_bio(n_samples):
    distances = bray_curtis(n_samples)
    theirs = skbio.stats.ordination.pcoa(skbio.DistanceMatrix(distances), method="eigh", dimensions=4)
    ours = pcoa.fit(distances**2, ComponentSelection(4))
    close(ours.eigenvalues, theirs.eigvals)
    near(ours.coordinates, theirs.samples, up_to_sign=True)
    near(ours.project(distances), ours.coordinates)
    close(ours.trace, np.trace(gower(distances**2)))


@pytest.mark.parametrize("n_samples", [40, 700])
def test_gower_places_points_where_pca_does(n_samples):
    rows, new = signal(n_samples, 5), signal(6, 5, seed=1) * 3
    solution = pcoa.fit(squareform(pdist(rows, "sqeuclidean")), ComponentSelection(10, at_most=True))
    near(solution.project(cdist(new, rows)), (new - rows.mean(axis=0)) @ svd_of(rows)[1], up_to_sign=True)


@pytest.mark.parametrize("n_samples", [20, 520])
@pytest.mark.parametrize("correction", ["lingoes", "cailliez"])
def test_corrections_equal_their_definitions(n_samples, correction):
    distances, off_diagonal = bray_curtis(n_samples), 1 - np.eye(n_samples)
    if correction == "lingoes":
        constant = -np.linalg.eigvalsh(gower(distances**2))[0]
        squared = distances**2 + 2 * constant * off_diagonal
    else:
        blocks = [
            [np.zeros((n_samples, n_samples)), 2 * gower(distances**2)],
            [-np.eye(n_samples), -4 * gower(distances)],
        ]
        constant = np.linalg.eigvals(np.block(blocks)).real.max()
        squared = (distances + constant * off_diagonal) ** 2
    solution = pcoa.fit(distances**2, ComponentSelection(3), correction, spectrum=True)
    close(solution.constant, constant)
    close(solution.eigenvalues, np.linalg.eigvalsh(gower(squared))[:-4:-1])
    assert solution.lowest == 0
    near(solution.project(distances), solution.coordinates)


@pytest.mark.parametrize("correction", ["lingoes", "cailliez"])
def test_euclidean_distances_need_no_correction(correction):
    assert pcoa.fit(squareform(pdist(signal(600, 8), "sqeuclidean")), ComponentSelection(2), correction).constant == 0


@pytest.mark.parametrize("spectrum", [True, False])
@pytest.mark.parametrize("n_samples", [100, 333, 1500])
def test_equal_distances_tie_every_axis(n_samples, spectrum):
    solution = pcoa.fit(1 - np.eye(n_samples), ComponentSelection(10), "cailliez", spectrum=spectrum)
    near(solution.coordinates.T @ solution.coordinates, np.eye(10) / 2, 1e-10)
    near(solution.project(1 - np.eye(n_samples)), solution.coordinates)


@pytest.mark.parametrize(("n_components", "order"), [(3, "C"), (20, "F")])
def test_half_of_a_large_matrix_gives_what_lapack_does(n_components, order):
    squared = np.asarray(bray_curtis(products.LARGE_SYMMETRIC + 51) ** 2, order=order)
    values = np.linalg.eigvalsh(whole := gower(squared))
    ours = pcoa.fit(squared, ComponentSelection(n_components))
    close(ours.eigenvalues, values[::-1][:n_components])
    near(whole @ ours.coordinates, ours.coordinates * ours.eigenvalues)
    assert values[0] <= ours.lowest < 0.99 * values[0]
