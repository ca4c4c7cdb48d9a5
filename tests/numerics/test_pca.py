import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import PCA

from lowdim.errors import DegenerateData, InvalidOption
from lowdim.numerics import eigen, pca
from lowdim.numerics.moments import Moments, ScatterRoot
from lowdim.numerics.selection import ComponentSelection
from tests.harness.answers import close, near, signal, svd_of, with_spectrum

# Each shape takes another route.
SHAPES = {
    "svd": (30, 8),
    "moments": (4000, 40),
    "moments, then krylov": (1500, 500),
    "gram": (50, 3000),
    "gram, then krylov": (480, 1400),
    "krylov on the data": (1700, 1750),
}
SPECTRA = {
    "falling": lambda size: 1 / np.arange(1, size + 1),
    "flat": lambda size: np.linspace(1, 0.9, size),
    "low rank": lambda size: np.array([5.0, 2, 1]),
    "steep": lambda size: np.logspace(0, -6, min(size, 10)),
    "tied": lambda size: np.r_[np.ones(min(size, 40) - 2), 0.1, 0.01],
}
USUAL = ComponentSelection(10, at_most=True)


@pytest.mark.parametrize("spectrum", SPECTRA)
@pytest.mark.parametrize("route", SHAPES)
def test_every_route_finds_a_known_spectrum(route, spectrum):
    count, width = SHAPES[route]
    singular = SPECTRA[spectrum](min(count - 1, width, 600))
    rows = with_spectrum(count, width, singular)
    axes = pca.fit(rows, USUAL)
    close(axes.eigenvalues, singular[:10] ** 2 / (count - 1))
    close(axes.scaling.total, np.square(singular).sum() / (count - 1))
    near(axes.vectors.T @ axes.vectors, np.eye(len(axes.eigenvalues)), 1e-9)
    close(np.square(axes.project(rows)).sum(axis=0), singular[:10] ** 2, 1e-7)
    assert (axes.residual == 0) == (len(singular) <= 10)


@pytest.mark.parametrize(("center", "scale"), [(True, False), (True, True), (False, False), (False, True)])
@pytest.mark.parametrize("route", list(SHAPES)[:5])
def test_every_route_equals_lapack(route, center, scale):
    rows = signal(*SHAPES[route])
    variances, vectors = svd_of(rows, center, scale)
    axes = pca.fit(rows, ComponentSelection(6), center=center, scale=scale)
    close(axes.eigenvalues, variances[:6])
    near(axes.vectors, vectors[:, :6], up_to_sign=True)
    close(axes.residual, variances[6:].sum())
    close(axes.residual_width, variances[6:].sum() ** 2 / np.square(variances[6:]).sum(), 1e-6)


@pytest.mark.parametrize(("offset", "unit"), [(1e9, 1), (0, 1e-12), (0, 1e120), (0, 1e-120)])
@pytest.mark.parametrize("route", list(SHAPES)[:5])
def test_offsets_and_units(route, offset, unit):
    rows = signal(*SHAPES[route]) * unit + offset
    close(pca.fit(rows, ComponentSelection(5)).eigenvalues / unit**2, svd_of(rows / unit)[0][:5])


@pytest.mark.parametrize("route", list(SHAPES)[:5])
def test_rounding_under_an_offset_is_no_component(route):
    assert len(pca.fit(with_spectrum(*SHAPES[route], [900, 500]) + 1e9, USUAL).eigenvalues) == 2


def test_scores_equal_scikit_learn():
    rows, new = signal(300, 25), signal(9, 25, seed=1)
    theirs = PCA(7, svd_solver="full").fit(rows)
    axes = pca.fit(rows, ComponentSelection(7))
    scores, q = axes.measure(new)
    near(scores, theirs.transform(new))  # Both make the largest loading positive.
    close(q, np.square(new - theirs.inverse_transform(scores)).sum(axis=1))


@given(st.integers(3, 400), st.integers(2, 60), st.integers(0, 999), st.floats(-1e6, 1e6), st.floats(1e-9, 1e9))
def test_shifting_rescaling_and_reordering(count, width, seed, shift, factor):
    rows = signal(count, width, seed)
    moved = np.random.default_rng(seed).permutation((rows + shift) * factor)
    before, after = pca.fit(rows, ComponentSelection(2)), pca.fit(moved, ComponentSelection(2))
    close(after.eigenvalues, before.eigenvalues * factor**2, 1e-7)
    near(after.vectors, before.vectors, 1e-6)


def test_a_count_above_the_rank_states_the_rank():
    with pytest.raises(InvalidOption, match="rank 3"):
        pca.fit(with_spectrum(900, 30, [3, 2, 1]), ComponentSelection(4))


def test_rows_that_differ_by_rounding_are_degenerate():
    with pytest.raises(DegenerateData):
        pca.fit(np.array([[0.1 + 0.2, 1], [0.3, 1], [0.3, 1]]), USUAL, scale=True)


@given(st.lists(st.integers(1, 80), min_size=2, max_size=6), st.integers(0, 99))
def test_moments_and_factors_merge(sizes, seed):
    rows = signal(sum(sizes), 7, seed) + 1e9
    first, *rest = np.split(rows, np.cumsum(sizes)[:-1])
    exact = rows - 1e9
    scatter = np.cov(exact.T) * (len(rows) - 1)
    near(sum(map(Moments.of, rest), Moments.of(first)).scatter, scatter, 1e-12)
    near(sum(map(ScatterRoot.of, rest), ScatterRoot.of(first)).moments().scatter, scatter, 1e-12)


def test_krylov_finds_the_largest_signed_eigenvalues():
    values = np.r_[50, 40, 30, np.linspace(1, -1, 894), -300, -400, -500]
    basis = np.linalg.qr(np.random.default_rng(0).normal(size=(900, 900))).Q
    matrix = basis * values @ basis.T
    found = eigen.krylov(lambda block: block @ matrix, 900, 3)
    close([*found.values, found.lowest], [50, 40, 30, -500])
