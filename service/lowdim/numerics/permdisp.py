"""PERMDISP (Anderson, 2006): do groups differ in their samples' distances to the group's centre?"""

from typing import Literal

import numpy as np
import scipy.linalg

from lowdim.errors import DegenerateData
from lowdim.matrix import Array
from lowdim.numerics import eigen
from lowdim.numerics.design import group_means
from lowdim.numerics.parallel import until_deadline
from lowdim.numerics.pcoa import AXIS
from lowdim.numerics.permutations import BATCH, Orders, crossed
from lowdim.resources import expect, leave_event_loop, report, reserve

Center = Literal["median", "centroid"]

COINCIDENT, SETTLED = 1e-7, 1e-10  # Shares of a group's diameter. The first is what a root leaves of rounding.
MOST_STEPS = 2000


def squares_to_centers(squared: Array, groups: Array, center: Center) -> Array:
    """Give each sample's squared distance to its group's centre, as vegan's `betadisper` defines it.

    It is that on the real axes of a PCoA, less that on the imaginary ones, so it can be negative. Each set of axes has
    its own spatial median. A centre is a weighted mean of samples, so no real axis is ever needed.
    """
    leave_event_loop()
    reserve(squared.nbytes * (5 if center == "median" else 2))
    imaginary = _imaginary_axes(squared) if center == "median" else np.empty((len(squared), 0))
    report(0.8)
    squares = np.empty(len(squared))
    for members in until_deadline(np.split(np.argsort(groups, kind="stable"), np.bincount(groups).cumsum()[:-1])):
        among = squared[np.ix_(members, members)].astype(np.float64, copy=False)
        if center == "centroid":
            squares[members] = _squares_to(among, np.full(len(members), 1 / len(members)))
        elif imaginary.size:
            apart = _squares_among(imaginary[members])
            squares[members] = _squares_to_median(among + apart) - _squares_to_median(apart)
        else:
            squares[members] = _squares_to_median(among)
    return np.where(np.abs(squares) > COINCIDENT**2 * np.abs(squares).max(), squares, 0)


def _imaginary_axes(squared: Array) -> Array:
    """Give the coordinates on axes of negative eigenvalue. A Cholesky factor shows cheaply that there are none."""
    means = squared.mean(axis=0, dtype=np.float64)
    gower = (means[:, None] + (means - means.mean()) - squared) / 2
    expect(flops=eigen.direct_flops(len(gower)))
    shifted = gower.copy()
    np.fill_diagonal(shifted, gower.diagonal() + AXIS * gower.diagonal().max())
    if scipy.linalg.lapack.dpotrf(shifted.T, overwrite_a=True, clean=False)[1] == 0:
        return np.empty((len(gower), 0))
    del shifted
    values, vectors = scipy.linalg.eigh(gower.T, driver="evd", overwrite_a=True, check_finite=False)
    n_negative = np.count_nonzero(values < -AXIS * values[-1])
    axes: Array = vectors[:, :n_negative] * np.sqrt(-values[:n_negative])
    return axes


def _squares_among(points: Array) -> Array:
    points = points - points.mean(axis=0)
    products = points @ points.T
    squares: Array = (products.diagonal()[:, None] + products.diagonal() - 2 * products).clip(min=0)
    return squares


def _squares_to(among: Array, weights: Array) -> Array:
    """Give points' squared distances to a weighted mean of them, from the squared distances among them."""
    means: Array = among @ weights
    return means - float(weights @ means) / 2


def _squares_to_median(among: Array) -> Array:
    """Find the spatial median by Weiszfeld's steps, as Vardi and Zhang (2000) amend them for a step from a point."""
    weights, diameter = _between_medoids(among), np.sqrt(among.max())
    for _ in until_deadline(range(MOST_STEPS)):
        distances = np.sqrt(_squares_to(among, weights).clip(min=0))
        is_away = distances > COINCIDENT * diameter
        if not is_away.any():
            break
        pulls = np.divide(1, distances, out=np.zeros(len(among)), where=is_away)
        step = pulls / pulls.sum() - weights
        length = np.sqrt(max(0, -(step @ among @ step) / 2))
        held_back = np.count_nonzero(~is_away) / pulls.sum()
        if length - held_back <= SETTLED * diameter:
            break
        weights += step * (1 - held_back / length)
    return _squares_to(among, weights)


def _between_medoids(among: Array) -> Array:
    """Give the weights of a start: the most central point, or the middle of two that tie, as for a median on a line."""
    sums = np.sqrt(among).sum(axis=1)
    medoids = np.flatnonzero(sums <= sums.min() * (1 + COINCIDENT))
    ends = [medoids[0], medoids[among[medoids[0], medoids].argmax()]]
    return np.bincount(ends, minlength=len(among)) / 2


def unbiased(distances: Array, groups: Array) -> Array:
    """Distances to a centre, times √(n/(n − 1)): n samples pull their centre towards them (Stier et al., 2013)."""
    sizes = np.bincount(groups)[groups]
    adjusted: Array = distances * np.sqrt(sizes / (sizes - 1))
    return adjusted


def unbiased_in_strata(distances: Array, groups: Array, strata: Array, squared: Array) -> Array:
    """The same where samples of one stratum are alike, and so pull together.

    The pull 1/n becomes (1 − ρ)/n + ρ·Σ (nₛ/n)², where ρ is the correlation of residuals within strata.
    """
    reserve(5 * squared.nbytes)
    sizes, weights = np.bincount(groups), np.eye(groups.max() + 1)[groups] / np.bincount(groups)
    centred = squared - (squared @ weights)[:, groups]
    products = ((weights.T @ centred)[groups] - centred) / 2
    are_mates = (strata[:, None] == strata) & ~np.eye(len(groups), dtype=bool)
    correlation = np.clip(products[are_mates].mean() / (products.diagonal().mean() or 1), 0, 0.99)
    cells = crossed(groups, strata)
    concentration = np.bincount(groups, np.bincount(cells)[cells]) / sizes**2
    pull = (1 - correlation) / sizes + correlation * concentration
    adjusted: Array = distances / np.sqrt(1 - pull[groups])
    return adjusted


def f_ratio(distances: Array, groups: Array) -> float:
    """The F ratio of an ANOVA of the distances."""
    if np.abs(distances - group_means(distances, groups)[groups]).max() <= COINCIDENT * distances.max():
        raise DegenerateData(
            "In every group the samples are equally far from the centre, as two always are, so the F ratio is "
            "undefined. Send groups of three or more different samples."
        )
    return float(_f_ratios(distances, groups[None])[0])


def permuted_f_ratios(distances: Array, orders: Orders) -> Array:
    """The F ratio in each order of the groups' labels."""
    reserve(32 * BATCH * len(distances))
    ratios = np.empty(len(orders))
    for at, batch in orders.batches():
        ratios[at] = _f_ratios(distances, batch)
        report(0.8 + 0.19 * at.stop / len(orders))
    return ratios


def _f_ratios(distances: Array, groupings: Array) -> Array:
    sizes, centred = np.bincount(groupings[0]), distances - distances.mean()
    total = centred @ centred
    between = np.square([np.bincount(groups, centred) for groups in groupings]) @ (1 / sizes)
    within = np.maximum(total - between, 1e-16 * total)
    ratios: Array = between / (len(sizes) - 1) / (within / (len(centred) - len(sizes)))
    return ratios
