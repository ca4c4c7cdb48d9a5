"""The Q that a training row would have had, had it been left out of the fit.

A fit bends towards its own rows, so their Q is smaller than a new row's. Nothing here refits: leaving a row out is a
rank-one change of the scatter matrix, whose effect follows from the row's scores and the spectrum.
"""

import numpy as np

from lowdim.matrix import Array, Matrix
from lowdim.numerics.moments import ScatterRoot, reciprocal
from lowdim.numerics.parallel import map_threads, map_unordered, row_blocks
from lowdim.numerics.pca_solution import PcaSolution, squared_norms
from lowdim.resources import expect

BULK_NODES = 40
EXACT_ROWS = 48  # In a fit of so few, every row pulls hard on the axes.
EXACT_COMPONENTS = 20  # The first so many, and the last.
STRONG_PULL = 6  # A squared score, in its eigenvalues.
SPREAD_ROWS = 400
BAND_STARTS = np.array([0, 1, 2, 3, 5, 7, 10, 14, 20, 28, 40, 56, 80, 120, 180, 280, 450, 800, 1500])

# Half the unit circle, by the trapezoid rule. The nodes crowd towards 1, where the poles are near.
_STEPS = np.arange(-11, 10)
CIRCLE, ARCS = np.exp(2j * np.arctan(np.exp(_STEPS))), 1 / np.pi / np.cosh(_STEPS)


def q_by_components(scores: Array, q: Array) -> Array:
    """Give each row's Q under the first 1, 2, … components, as rows × components."""
    later = np.square(scores[:, :0:-1]).cumsum(axis=1)[:, ::-1]
    return np.column_stack([q[:, None] + later, q])


def held_out_q(solution: PcaSolution, scores: Array, q: Array) -> Array:
    """Give each training row's held-out Q under the first 1, 2, … components, as rows × components.

    The values are yet to be multiplied by `rotation_factors`. A formula serves for most rows. The few that hold the
    most of a component get the exact answer, since without them that component may not have been kept.
    """
    blocks = map_threads(lambda at: _by_regression(solution, scores[at], q[at]), row_blocks(scores.shape))
    held_out = np.vstack(blocks)
    n_components = scores.shape[1]
    last_kept = np.union1d(range(min(n_components, EXACT_COMPONENTS)), n_components - 1)
    pull = np.maximum.accumulate(np.square(scores) / solution.eigenvalues, axis=1)[:, last_kept]
    is_strong = (pull > STRONG_PULL) | (solution.scaling.n_samples <= EXACT_ROWS)
    at = np.argsort(-pull[:, -1])[: min(EXACT_ROWS, np.count_nonzero(is_strong[:, -1]))]
    if not len(at):
        return held_out
    cells = np.ix_(at, last_kept)
    exact = _by_downdate(solution, _evenly_beyond(solution, scores[at], q[at]), last_kept)
    held_out[cells] = np.where(is_strong[at], exact / rotation_factors(solution, last_kept), held_out[cells])
    return held_out


def rotation_factors(solution: PcaSolution, last_kept: Array) -> Array:
    """The factor by which `held_out_q` falls short, for each position of the last kept component.

    The formula misses that close eigenvalues let every row turn the axes towards itself.
    """
    scores, q = average_row(solution)
    exact = _by_downdate(solution, _evenly_beyond(solution, scores, q), last_kept)[0]
    by_formula = _by_regression(solution, scores, q)[0, last_kept]
    factors: Array = np.maximum(exact * reciprocal(by_formula), 1)
    return factors


def average_row(solution: PcaSolution) -> tuple[Array, Array]:
    """Give the scores (1 × components) and the Q of a training row that has an even share of every component."""
    share = 1 - 1 / solution.scaling.n_samples
    return np.sqrt(share * solution.eigenvalues)[None], np.array([share * solution.residual])


def _by_regression(solution: PcaSolution, scores: Array, q: Array) -> Array:
    """Regress the loadings on the other rows' scores, and project the row on them again.

    With the leverage h and the sums of squares s = (n − 1)·λ, that gives Q / ((1 − h)² + Q·Σ t²/s²).
    """
    n_samples = solution.scaling.n_samples
    sums_of_squares = (n_samples - 1) * solution.eigenvalues
    shares = np.square(scores) / sums_of_squares
    leverage = shares.cumsum(axis=1) + (1 / n_samples if solution.scaling.centred else 0)
    in_sample = q_by_components(scores, q)
    refitted = np.square(1 - leverage) + in_sample * (shares / sums_of_squares).cumsum(axis=1)
    held_out: Array = in_sample / refitted.clip(1e-30)
    return held_out


def _by_downdate(solution: PcaSolution, squares: Array, last_kept: Array) -> Array:
    """Take each row out of the scatter, and measure it against the axes that are left. A column for each last kept.

    `squares` has the rows' squared scores t² on the `whole_spectrum`, whose sums of squares are s. Without a row, its
    resolvent is f/(1 − c·f), where f(z) = Σ t²/(z − s) and c = −n/(n − 1) (Sherman and Morrison). Q is the integral
    of that round the eigenvalues left out. They interlace the old ones, so a circle through the first old one that is
    left out holds them all.
    """
    n_samples = solution.scaling.n_samples
    eigenvalues = whole_spectrum(solution)[0]
    stretch = n_samples / (n_samples - 1) if solution.scaling.centred else 1
    radii = eigenvalues[last_kept[last_kept + 1 < len(eigenvalues)] + 1]  # With every component kept, nothing is left.
    expect(cells=8 * len(CIRCLE) * len(radii) * (len(eigenvalues) + len(squares)))
    unit = eigenvalues[0]
    z = np.outer(radii / unit, CIRCLE).ravel()
    f = (squares / unit @ np.reciprocal(z - eigenvalues[:, None] / unit).view(float)).view(complex)
    integrand = (z * f / (1 + stretch / (n_samples - 1) * f)).real.reshape(len(squares), len(radii), len(CIRCLE))
    held_out = np.zeros((len(squares), len(last_kept)))
    held_out[:, : len(radii)] = stretch**2 * unit * (integrand @ ARCS).clip(0)
    return held_out


def _evenly_beyond(solution: PcaSolution, scores: Array, q: Array) -> Array:
    """Squared scores on the `whole_spectrum`, where each row's Q is shared out as the variance is."""
    left_out = whole_spectrum(solution)[1][scores.shape[1] :]
    return np.hstack([np.square(scores), np.outer(q, left_out / left_out.sum())])


def unseen_spread(solution: PcaSolution) -> float:
    """The variance of log Q that `held_out_q` misses, found among normal rows with the same spectrum.

    A model does not keep a row's scores beyond its components, and those just beyond decide how the row turns the
    last axes. That matters where the components are many for the rows.
    """
    n_components = len(solution.eigenvalues)
    squares = normal_squares(solution, SPREAD_ROWS)
    exact = _by_downdate(solution, squares, np.array([n_components - 1]))
    by_formula = _by_regression(solution, *scores_and_q(squares, n_components))[:, -1]
    return max(0.0, float(np.log(exact.clip(1e-305)).var() - np.log(by_formula.clip(1e-305)).var()))


def whole_spectrum(solution: PcaSolution) -> tuple[Array, Array]:
    """Give falling eigenvalues, and the variance that each stands for.

    Those beyond the components are merged into bands, which are the wider the further they are from the last one.
    """
    eigenvalues, variances = _with_bulk(solution)
    n_components, unit = len(solution.eigenvalues), eigenvalues[0]
    starts = np.r_[:n_components, n_components + BAND_STARTS]
    starts = starts[starts < len(eigenvalues)]
    merged = np.add.reduceat(variances, starts)
    return np.add.reduceat(eigenvalues / unit * variances, starts) / merged * unit, merged


def _with_bulk(solution: PcaSolution) -> tuple[Array, Array]:
    """Eigenvalues that the solver did not compute are nodes of a Marchenko-Pastur law of the same sum and spread."""
    known, scaling = solution.spectrum, solution.scaling
    n_unknown, rest = scaling.max_rank - len(known), scaling.total_variance - known.sum()
    if not (n_unknown and solution.residual) or rest < 1e-9 * scaling.total_variance:
        return known, known
    cut = known[len(solution.eigenvalues) :] / solution.residual
    squares = 1 / residual_width(solution) - (np.square(cut).sum() if solution.residual_width else 0)
    mean, middle = rest / n_unknown, solution.residual / rest * solution.residual * squares
    angles = np.linspace(0, np.pi, BULK_NODES + 2)[1:-1]
    nodes = middle + 2 * np.sqrt(mean) * np.sqrt(max(middle - mean, 0)) * np.cos(angles)
    shares = np.square(np.sin(angles))
    return np.r_[known, nodes.clip(1e-9 * mean, known[-1])], np.r_[known, rest * shares / shares.sum()]


def residual_width(solution: PcaSolution) -> float:
    """Give (Σλ)² / Σλ² of the eigenvalues left out. If the solver did not find it, it is that of white noise."""
    n_components, n_features = len(solution.eigenvalues), int(np.count_nonzero(solution.scaling.spread))
    samples_left, features_left = max(1, solution.scaling.n_samples - n_components), max(1, n_features - n_components)
    return solution.residual_width or 1 / (1 / samples_left + 1 / features_left)


def normal_squares(solution: PcaSolution, n_rows: int) -> Array:
    """Made-up squared scores on the `whole_spectrum`, as normal training rows would have them.

    Such rows are uniform on a sphere, so each dimension's share of a row is a share of a sum of χ².
    """
    rng = np.random.default_rng(0)
    eigenvalues, variances = whole_spectrum(solution)
    degrees, n_dimensions = variances / eigenvalues, solution.scaling.degrees_of_freedom
    draws = rng.chisquare(np.append(degrees, max(n_dimensions - degrees.sum(), 1e-9)), (n_rows, len(degrees) + 1))
    leverages = draws[:, :-1] / draws.sum(axis=1, keepdims=True) * n_dimensions / solution.scaling.n_samples
    squares: Array = leverages * eigenvalues * (solution.scaling.n_samples - 1)
    return squares


def scores_and_q(squares: Array, n_components: int) -> tuple[Array, Array]:
    """What a model keeps of rows with these squared scores, but for the signs."""
    return np.sqrt(squares[:, :n_components]), squares[:, n_components:].sum(axis=1)


def mean_held_out_q(solution: PcaSolution, rows: ScatterRoot) -> Array:
    """Give the mean of `held_out_q` over some of the training rows, of which only the moments are known."""
    scores, q = solution.measure(np.vstack([rows.root + solution.scaling.center, rows.centre.mean]))
    in_sample = q_by_components(scores, q)
    mean = in_sample[:-1].sum(axis=0) / rows.centre.n_samples + in_sample[-1]
    average = average_row(solution)
    held_out: Array = mean * _by_regression(solution, *average)[0] * reciprocal(q_by_components(*average)[0])
    return held_out


def rescaling_factors(solution: PcaSolution, rows: Matrix) -> Array:
    """Give the factor by which each training row's Q grows when the scales, too, are estimated without it."""
    scaling, factors = solution.scaling, np.ones(rows.shape[0])
    n_samples = scaling.n_samples
    if not scaling.scaled:
        return factors
    if not solution.residual:  # Nothing is left of a row to judge by, and only fewer components will be asked about.
        solution = solution.derive(np.ones(len(solution.eigenvalues) // 2))
    own_weight = n_samples / (n_samples - 1) if scaling.centred else 1

    def fill(at: slice) -> None:
        standardised = scaling.apply(rows[at])
        squares = np.square(_held_out_residuals(solution, standardised))
        others = n_samples - 1 - own_weight * np.square(standardised)
        # A feature that varies in this row alone would have been constant, and left in its own units.
        growth = np.where(others > 1e-9 * n_samples, (n_samples - 2) / others.clip(1e-30), np.square(scaling.scale))
        factors[at] = np.einsum("ij,ij->i", squares, growth) / squares.sum(axis=1).clip(1e-300)

    map_unordered(fill, solution.blocks_of(rows))
    return factors


def _held_out_residuals(solution: PcaSolution, standardised: Array) -> Array:
    """Give the residuals whose squares `held_out_q` sums, each up to a factor."""
    n_samples = solution.scaling.n_samples
    scores = standardised @ solution.vectors
    q = (squared_norms(standardised) - squared_norms(scores)).clip(0)
    pulls = scores / ((n_samples - 1) * solution.eigenvalues)
    leverage = np.einsum("ij,ij->i", scores, pulls) + (1 / n_samples if solution.scaling.centred else 0)
    residuals: Array = standardised - (scores - pulls * (q / (1 - leverage).clip(1e-12))[:, None]) @ solution.vectors.T
    return residuals
