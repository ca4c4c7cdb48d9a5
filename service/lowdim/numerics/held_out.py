"""The Q that a training row would have had, had it been left out of the fit.

A fit bends towards its own rows, so their Q is smaller than a new row's. Nothing here refits: leaving a row out is a
rank-one change of the scatter matrix, whose effect follows from the row's scores and the spectrum.
"""

import numpy as np

from lowdim.numerics.moments import ScatterRoot, reciprocal
from lowdim.numerics.parallel import each, row_blocks
from lowdim.numerics.pca_solution import PcaSolution, squared_norms
from lowdim.table import Array

BULK_NODES = 40
EXACT_ROWS, EXACT_COMPONENTS = 8, 20
FEW_SAMPLES = 48  # In a fit of so few, every row pulls hard on the axes.
STRONG_PULL = 6  # A squared score, in its eigenvalues.
BAND_EDGES = np.array([1, 2, 3, 5, 8, 13, 22, 40, 70, 150, 400, 1200])  # As steps from the components asked about.


def q_by_components(scores: Array, q: Array) -> Array:
    """Give each row's Q under the first 1, 2, … components, as rows × components."""
    later = np.square(scores[:, :0:-1]).cumsum(axis=1)[:, ::-1]
    return np.column_stack([q[:, None] + later, q])


def held_out_q(axes: PcaSolution, scores: Array, q: Array) -> Array:
    """Give each training row's held-out Q under the first 1, 2, … components, as rows × components.

    The values are yet to be multiplied by `rotation_factors`. A formula serves for most rows. The few that hold the
    most of a component get the exact answer, since without them that component may not have been kept.
    """
    held_out = _by_regression(axes, scores, q)
    leading = range(min(scores.shape[1], EXACT_COMPONENTS))
    pull = np.maximum.accumulate((np.square(scores) / axes.eigenvalues)[:, : len(leading)], axis=1)
    is_strong = (pull > STRONG_PULL) | (axes.scaling.count <= FEW_SAMPLES)
    most = FEW_SAMPLES if axes.scaling.count <= FEW_SAMPLES else EXACT_ROWS
    if len(at := np.argsort(-pull[:, -1])[: min(most, np.count_nonzero(is_strong[:, -1]))]):
        exact = _by_downdate(axes, scores[at], q[at], leading) / rotation_factors(axes, leading)
        held_out[at, : len(leading)] = np.where(is_strong[at], exact, held_out[at, : len(leading)])
    return held_out


def rotation_factors(axes: PcaSolution, last_kept: range) -> Array:
    """Tell how far the formula falls short, because close eigenvalues let every row turn the axes towards itself."""
    scores, q = average_row(axes)
    exact, by_formula = _by_downdate(axes, scores, q, last_kept)[0], _by_regression(axes, scores, q)[0, last_kept]
    factors: Array = np.maximum(exact * reciprocal(by_formula), 1)
    return factors


def average_row(axes: PcaSolution) -> tuple[Array, Array]:
    """Give the scores (1 × components) and the Q of a training row that has an even share of every component."""
    share = 1 - 1 / axes.scaling.count
    return np.sqrt(share * axes.eigenvalues)[None], np.array([share * axes.residual])


def _by_regression(axes: PcaSolution, scores: Array, q: Array) -> Array:
    """Regress the loadings on the other rows' scores, and project the row on them again.

    With the leverage h and the sums of squares s = (n − 1)·λ, that gives Q / ((1 − h)² + Q·Σ t²/s²).
    """
    n_samples = axes.scaling.count
    sums_of_squares = (n_samples - 1) * axes.eigenvalues
    shares = np.square(scores) / sums_of_squares
    leverage = shares.cumsum(axis=1) + (1 / n_samples if axes.scaling.centred else 0)
    in_sample = q_by_components(scores, q)
    refitted = np.square(1 - leverage) + in_sample * (shares / sums_of_squares).cumsum(axis=1)
    held_out: Array = in_sample / refitted.clip(1e-30)
    return held_out


def _by_downdate(axes: PcaSolution, scores: Array, q: Array, last_kept: range) -> Array:
    """Take each row out of the covariance and solve again. Gives a column for each last kept component.

    The matrix stays small, since eigenvalues far from those components are merged into bands.
    """
    n_samples, n_kept = axes.scaling.count, scores.shape[1]
    eigenvalues, variances = whole_spectrum(axes)
    left_out = variances[n_kept:] / variances[n_kept:].sum()
    squares = np.hstack([np.square(scores), np.outer(q, left_out)])
    bands = np.r_[0, last_kept.start - BAND_EDGES, last_kept, last_kept.stop - 1 + BAND_EDGES]
    bands = np.unique(bands[(bands >= 0) & (bands < len(eigenvalues))])
    unit = eigenvalues[0]
    levels = np.add.reduceat(eigenvalues / unit * variances, bands) / np.add.reduceat(variances, bands)
    stretch = n_samples / (n_samples - 1) if axes.scaling.centred else 1
    rows = np.sqrt(np.add.reduceat(squares, bands, axis=1) / unit)
    downdated = np.diag(levels) - stretch / (n_samples - 1) * rows[:, :, None] * rows[:, None, :]
    rising = np.square(np.einsum("ij,ijk->ik", rows, np.linalg.eigh(downdated).eigenvectors))
    beyond = np.column_stack([rising.cumsum(axis=1)[:, -2::-1], np.zeros(len(rows))])
    held_out: Array = stretch**2 * unit * beyond[:, np.searchsorted(bands, last_kept)]
    return held_out


def whole_spectrum(axes: PcaSolution) -> tuple[Array, Array]:
    """Give falling eigenvalues, and the variance that each stands for.

    Those that the solver did not compute are a few nodes of a Marchenko-Pastur law with the same sum and spread.
    """
    known, scaling = axes.spectrum, axes.scaling
    n_unknown, rest = scaling.most_components - len(known), scaling.total - known.sum()
    if not (n_unknown and axes.residual) or rest < 1e-9 * scaling.total:
        return known, known
    cut = known[len(axes.eigenvalues) :] / axes.residual
    squares = 1 / residual_width(axes) - (np.square(cut).sum() if axes.residual_width else 0)
    mean, middle = rest / n_unknown, axes.residual / rest * axes.residual * squares
    angles = np.linspace(0, np.pi, BULK_NODES + 2)[1:-1]
    nodes = middle + 2 * np.sqrt(mean) * np.sqrt(max(middle - mean, 0)) * np.cos(angles)
    shares = np.square(np.sin(angles))
    return np.r_[known, nodes.clip(1e-9 * mean, known[-1])], np.r_[known, rest * shares / shares.sum()]


def residual_width(axes: PcaSolution) -> float:
    """Give (Σλ)² / Σλ² of the eigenvalues left out. If the solver did not find it, it is that of white noise."""
    n_kept, n_features = len(axes.eigenvalues), int(np.count_nonzero(axes.scaling.spread))
    return axes.residual_width or 1 / (1 / max(1, axes.scaling.count - n_kept) + 1 / max(1, n_features - n_kept))


def normal_rows(axes: PcaSolution, count: int) -> tuple[Array, Array]:
    """Make up the scores and Q of training rows with this spectrum, had they been normal.

    Such rows are uniform on a sphere, so each dimension's share of a row is a share of a sum of χ².
    """
    rng, (eigenvalues, variances) = np.random.default_rng(0), whole_spectrum(axes)
    n_kept, n_dimensions = len(axes.eigenvalues), axes.scaling.count - axes.scaling.centred
    degrees = variances / eigenvalues
    draws = rng.chisquare(np.append(degrees, max(n_dimensions - degrees.sum(), 1e-9)), (count, len(degrees) + 1))
    leverages = draws[:, :-1] / draws.sum(axis=1, keepdims=True) * n_dimensions / axes.scaling.count
    squares = leverages * eigenvalues * (axes.scaling.count - 1)
    return np.sqrt(squares[:, :n_kept]), squares[:, n_kept:].sum(axis=1)


def mean_held_out_q(axes: PcaSolution, rows: ScatterRoot) -> Array:
    """Give the mean of `held_out_q` over some of the training rows, of which only the moments are known."""
    scores, q = axes.measure(np.vstack([rows.root + axes.scaling.center, rows.centre.mean]))
    in_sample = q_by_components(scores, q)
    mean = in_sample[:-1].sum(axis=0) / rows.centre.count + in_sample[-1]
    average = average_row(axes)
    held_out: Array = mean * _by_regression(axes, *average)[0] * reciprocal(q_by_components(*average)[0])
    return held_out


def rescaling_factors(axes: PcaSolution, rows: Array) -> Array:
    """Tell how much each training row's Q grows when the features' scales, too, are estimated without it."""
    scaling, factors = axes.scaling, np.ones(len(rows))
    n_samples = scaling.count
    if not scaling.scaled:
        return factors
    if not axes.residual:  # Nothing is left of a row to judge by, and only fewer components will be asked about.
        axes = axes.derive(np.ones(len(axes.eigenvalues) // 2))
    own_weight = n_samples / (n_samples - 1) if scaling.centred else 1

    def fill(at: slice) -> None:
        standardised = scaling.apply(rows[at])
        squares = np.square(_held_out_residuals(axes, standardised))
        others = n_samples - 1 - own_weight * np.square(standardised)
        # A feature that varies in this row alone would have been constant, and left in its own units.
        growth = np.where(others > 1e-9 * n_samples, (n_samples - 2) / others.clip(1e-30), np.square(scaling.scale))
        factors[at] = np.einsum("ij,ij->i", squares, growth) / squares.sum(axis=1).clip(1e-300)

    each(fill, row_blocks(rows.shape, at_least=max(32, 2 * len(axes.eigenvalues))))
    return factors


def _held_out_residuals(axes: PcaSolution, standardised: Array) -> Array:
    """Give the residuals whose squares `held_out_q` sums, each up to a factor."""
    n_samples = axes.scaling.count
    scores = standardised @ axes.vectors
    q = (squared_norms(standardised) - squared_norms(scores)).clip(0)
    pulls = scores / ((n_samples - 1) * axes.eigenvalues)
    leverage = np.einsum("ij,ij->i", scores, pulls) + (1 / n_samples if axes.scaling.centred else 0)
    residuals: Array = standardised - (scores - pulls * (q / (1 - leverage).clip(1e-12))[:, None]) @ axes.vectors.T
    return residuals
