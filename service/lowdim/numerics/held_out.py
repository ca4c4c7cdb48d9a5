"""The Q that a training row would have had, had it been left out of the fit.

A fit bends towards its own rows, so their Q is smaller than a new row's. Nothing here refits: leaving a row out is a
rank-one change of the scatter matrix, whose effect follows from the row's scores and the spectrum.
"""

import numpy as np

from lowdim.matrix import Array, Matrix
from lowdim.numerics.eigen import direct_flops
from lowdim.numerics.moments import ScatterRoot, reciprocal
from lowdim.numerics.parallel import map_threads, map_unordered, row_blocks
from lowdim.numerics.pca_solution import PcaSolution, squared_norms
from lowdim.resources import expect

BULK_NODES = 40
EXACT_ROWS, EXACT_COMPONENTS = 8, 20
FEW_SAMPLES = 48  # In a fit of so few, every row pulls hard on the axes.
STRONG_PULL = 6  # A squared score, in its eigenvalues.
BAND_EDGES = np.array([1, 2, 3, 5, 8, 13, 22, 40, 70, 150, 400, 1200])  # As steps from the components asked about.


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
    leading = range(min(scores.shape[1], EXACT_COMPONENTS))
    pull = np.maximum.accumulate((np.square(scores) / solution.eigenvalues)[:, : len(leading)], axis=1)
    has_few_samples = solution.scaling.n_samples <= FEW_SAMPLES
    is_strong = (pull > STRONG_PULL) | has_few_samples
    n_exact = min(FEW_SAMPLES if has_few_samples else EXACT_ROWS, np.count_nonzero(is_strong[:, -1]))
    if n_exact:
        at = np.argsort(-pull[:, -1])[:n_exact]
        exact = _by_downdate(solution, scores[at], q[at], leading) / rotation_factors(solution, leading)
        held_out[at, : len(leading)] = np.where(is_strong[at], exact, held_out[at, : len(leading)])
    return held_out


def rotation_factors(solution: PcaSolution, last_kept: range) -> Array:
    """Give the factor by which `held_out_q` falls short, for each position of the last kept component.

    The formula misses that close eigenvalues let every row turn the axes towards itself.
    """
    scores, q = average_row(solution)
    exact = _by_downdate(solution, scores, q, last_kept)[0]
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


def _by_downdate(solution: PcaSolution, scores: Array, q: Array, last_kept: range) -> Array:
    """Take each row out of the covariance and solve again. Gives a column for each last kept component.

    The matrix stays small, since eigenvalues far from those components are merged into bands.
    """
    n_samples, n_components = solution.scaling.n_samples, scores.shape[1]
    eigenvalues, variances = whole_spectrum(solution)
    left_out = variances[n_components:] / variances[n_components:].sum()
    squares = np.hstack([np.square(scores), np.outer(q, left_out)])
    bands = np.r_[0, last_kept.start - BAND_EDGES, last_kept, last_kept.stop - 1 + BAND_EDGES]
    bands = np.unique(bands[(bands >= 0) & (bands < len(eigenvalues))])
    unit = eigenvalues[0]
    levels = np.add.reduceat(eigenvalues / unit * variances, bands) / np.add.reduceat(variances, bands)
    stretch = n_samples / (n_samples - 1) if solution.scaling.centred else 1
    rows = np.sqrt(np.add.reduceat(squares, bands, axis=1) / unit)
    expect(flops=len(rows) * direct_flops(len(bands)))
    downdated = np.diag(levels) - stretch / (n_samples - 1) * rows[:, :, None] * rows[:, None, :]
    rising = np.square(np.einsum("ij,ijk->ik", rows, np.linalg.eigh(downdated).eigenvectors))
    beyond = np.column_stack([rising.cumsum(axis=1)[:, -2::-1], np.zeros(len(rows))])
    held_out: Array = stretch**2 * unit * beyond[:, np.searchsorted(bands, last_kept)]
    return held_out


def whole_spectrum(solution: PcaSolution) -> tuple[Array, Array]:
    """Give falling eigenvalues, and the variance that each stands for.

    Those that the solver did not compute are a few nodes of a Marchenko-Pastur law with the same sum and spread.
    """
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


def normal_rows(solution: PcaSolution, n_rows: int) -> tuple[Array, Array]:
    """Make up the scores and Q of training rows with this spectrum, had they been normal.

    Such rows are uniform on a sphere, so each dimension's share of a row is a share of a sum of χ².
    """
    rng = np.random.default_rng(0)
    eigenvalues, variances = whole_spectrum(solution)
    n_components, n_dimensions = len(solution.eigenvalues), solution.scaling.degrees_of_freedom
    degrees = variances / eigenvalues
    draws = rng.chisquare(np.append(degrees, max(n_dimensions - degrees.sum(), 1e-9)), (n_rows, len(degrees) + 1))
    leverages = draws[:, :-1] / draws.sum(axis=1, keepdims=True) * n_dimensions / solution.scaling.n_samples
    squares = leverages * eigenvalues * (solution.scaling.n_samples - 1)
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
