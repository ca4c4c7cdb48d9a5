import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import PCA

from lowdim.errors import DegenerateData, InvalidOption
from lowdim.numerics import eigen, pca, single
from lowdim.numerics.moments import Moments, ScatterRoot
from lowdim.numerics.selection import ComponentSelection
from tests.harness.answers import close, near, signal, svd_of, with_spectrum

# A route is the solver, and then Krylov if that solves the solver's matrix.
SHAPES = {
    "svd": (30, 8),
    "covariance": (4000, 40),
    "covariance, then krylov": (1500, 500),
    "gram": (50, 3000),
    "gram, then krylov": (500, 1400),
    "krylov": (1700, 1750),
}
SPECTRA = {
    "falling": lambda size: 1 / np.arange(1, size + 1),
    "flat": lambda size: np.linspace(1, 0.9, size),
    "low rank": lambda size: np.array([5.0, 2, 1]),
    "steep": lambda size: np.logspace(0, -6, min(size, 10)),
    "tied": lambda size: np.r_[np.ones(min(size, 40) - 2), 0.1, 0.01],
}
USUAL = ComponentSelection(10, at_most=True)


@pytest.mark.parametrize(
    ("n_samples", "n_features", "n_components", "solver"),
    [
        (150, 4, 4, "svd"),
        (10, 2000, 10, "svd"),
        (10, 2001, 10, "gram"),
        (200_000, 100, 10, "covariance"),
        (60_000, 784, 50, "covariance"),
        (1000, 20_000, 10, "gram"),
        (1440, 1440, 10, "covariance"),
        (1441, 1441, 10, "krylov"),
        (5000, 20_000, 10, "krylov"),
        (5000, 20_000, 100, "gram"),
        (5000, 5000, 5000, "covariance"),
    ],
)
def test_the_solver_for_a_shape(n_samples, n_features, n_components, solver):
    assert pca.choose_solver(n_samples, n_features, n_components) == solver


@pytest.mark.parametrize("n_components", [5, 6, 10])
@pytest.mark.parametrize("route", SHAPES)
def test_each_shape_takes_its_route(monkeypatch, route, n_components):
    """Exactly one decomposition gives the answer, so a silent fallback fails this test."""
    answered = []

    def watch(module, name):
        original = getattr(module, name)

        def watched(*args, **kwargs):
            answer = original(*args, **kwargs)
            if answer is not None:
                answered.append(name)
            return answer

        monkeypatch.setattr(module, name, watched)

    watch(eigen, "krylov")
    watch(eigen, "direct")
    watch(scipy.linalg, "svd")
    shape = SHAPES[route]
    rows = with_spectrum(*shape, SPECTRA["falling"](min(min(shape) - 1, 300)))
    pca.fit(rows, ComponentSelection(n_components, at_most=True))
    assert pca.choose_solver(*shape, n_components) == route.split(",")[0]
    assert answered == [{"svd": "svd", "covariance": "direct", "gram": "direct"}.get(route, "krylov")]


@pytest.mark.parametrize("spectrum", SPECTRA)
@pytest.mark.parametrize("route", SHAPES)
def test_every_route_finds_a_known_spectrum(route, spectrum):
    n_samples, n_features = SHAPES[route]
    singular = SPECTRA[spectrum](min(n_samples - 1, n_features, 600))
    rows = with_spectrum(n_samples, n_features, singular)
    solution = pca.fit(rows, USUAL)
    close(solution.eigenvalues, singular[:10] ** 2 / (n_samples - 1))
    close(solution.scaling.total_variance, np.square(singular).sum() / (n_samples - 1))
    near(solution.vectors.T @ solution.vectors, np.eye(len(solution.eigenvalues)), 1e-9)
    close(np.square(solution.project(rows)).sum(axis=0), singular[:10] ** 2, 1e-7)
    assert (solution.residual == 0) == (len(singular) <= 10)


@pytest.mark.parametrize(("center", "scale"), [(True, False), (True, True), (False, False), (False, True)])
@pytest.mark.parametrize("route", list(SHAPES)[:5])
def test_every_route_equals_lapack(route, center, scale):
    rows = signal(*SHAPES[route])
    variances, vectors = svd_of(rows, center, scale)
    solution = pca.fit(rows, ComponentSelection(6), center=center, scale=scale)
    close(solution.eigenvalues, variances[:6])
    near(solution.vectors, vectors[:, :6], up_to_sign=True)
    close(solution.residual, variances[6:].sum())
    close(solution.residual_width, variances[6:].sum() ** 2 / np.square(variances[6:]).sum(), 1e-6)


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
    solution = pca.fit(rows, ComponentSelection(7))
    scores, q = solution.measure(new)
    near(scores, theirs.transform(new))  # Both make the largest loading positive.
    close(q, np.square(new - theirs.inverse_transform(scores)).sum(axis=1))


@given(st.integers(3, 400), st.integers(2, 60), st.integers(0, 999), st.floats(-1e6, 1e6), st.floats(1e-9, 1e9))
def test_shifting_rescaling_and_reordering(n_samples, n_features, seed, shift, factor):
    rows = signal(n_samples, n_features, seed)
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


@pytest.mark.parametrize("kind", ["falling", "noise", "far off", "huge", "subnormal", "low rank", "tied"])
@pytest.mark.parametrize(("center", "scale"), [(True, False), (True, True), (False, False)])
def test_float32_rows_get_the_answer_of_their_float64_copy(kind, center, scale):
    made = {
        "falling": lambda: signal(1500, 700),
        "noise": lambda: signal(1500, 700, rank=3),
        "far off": lambda: signal(1500, 700) + 1e5,
        "huge": lambda: signal(1500, 700) * 1e30,
        "subnormal": lambda: signal(1500, 700) * np.r_[1e-42, np.ones(699)],
        "low rank": lambda: np.tile(signal(1500, 5), 140),
        "tied": lambda: with_spectrum(1500, 700, np.r_[5, 4, np.ones(40)]),
    }
    rows = made[kind]().astype(np.float32)
    assert single.suits(rows, 10)
    ours, exact = (pca.fit(each, USUAL, center=center, scale=scale) for each in (rows, rows.astype(float)))
    np.testing.assert_allclose(ours.eigenvalues, exact.eigenvalues, rtol=1e-10)
    np.testing.assert_allclose(ours.residual_width, exact.residual_width, rtol=1e-3)
    distinct = slice(2 if kind == "tied" else None)
    np.testing.assert_allclose(ours.vectors[:, distinct], exact.vectors[:, distinct], atol=1e-9)


@pytest.mark.parametrize(
    ("shape", "kind"), [((1500, 700), np.float32), ((1500, 700), np.float64), ((500, 700), np.float64)]
)
def test_the_width_of_a_faint_residual_is_exact(shape, kind):
    rng = np.random.default_rng(0)
    rows = (np.outer(*map(rng.standard_normal, shape)) + 1.5e-3 * rng.standard_normal(shape)).astype(kind)
    rest = np.square(scipy.linalg.svdvals(rows - rows.mean(axis=0, dtype=float))[1:])
    width = pca.fit(rows, ComponentSelection(1)).residual_width
    assert width == pytest.approx(rest.sum() ** 2 / (rest @ rest), rel=1e-6)
