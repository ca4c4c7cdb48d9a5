"""Ellipses around groups of points in a plane."""

from typing import Literal

import numpy as np
from scipy.special import fdtri

from lowdim.matrix import Array
from lowdim.resources import check_deadline

EllipseKind = Literal["t", "normal", "mean"]

FIELDS = ["n", "center_x", "center_y", "radius_major", "radius_minor", "angle"]
T_DEGREES = 5
SEGMENTS = 72


def ellipse(points: Array, kind: EllipseKind, level: float) -> list[float]:
    """Give the `FIELDS` of the ellipse around points (n_points × 2), with NaN for fewer than four.

    `t` and `normal` are ggplot2's `stat_ellipse`. `mean` is Hotelling's confidence region for the points' mean.
    """
    n_points = len(points)
    if n_points < 4:
        return [n_points, *[np.nan] * 5]
    center, covariance = points.mean(axis=0), np.cov(points.T)
    if kind == "t":
        sizes = np.where(covariance.diagonal() > 0, np.sqrt(covariance.diagonal()), 1)
        shift, scatter = _multivariate_t((points - center) / sizes)
        center, covariance = center + shift * sizes, scatter * np.outer(sizes, sizes)
    if kind == "mean":
        squared_radius = 2 * (n_points - 1) / (n_points * (n_points - 2)) * fdtri(2, n_points - 2, level)
    else:
        squared_radius = 2 * fdtri(2, n_points - 1, level)
    minor, major = np.sqrt(np.linalg.eigvalsh(covariance).clip(0)) * np.sqrt(squared_radius)
    angle = np.arctan2(2 * covariance[0, 1], covariance[0, 0] - covariance[1, 1]) / 2
    return [n_points, *center, major, minor, angle]


def outline(shape: Array) -> Array:
    """Give a closed path, (`SEGMENTS` + 1) × 2, around the ellipse whose `FIELDS` are `shape`."""
    _, x, y, major, minor, angle = shape
    turn = np.linspace(0, 2 * np.pi, SEGMENTS + 1)
    points = (major * np.cos(turn) + 1j * minor * np.sin(turn)) * np.exp(1j * angle)
    return np.column_stack([x + points.real, y + points.imag])


def _multivariate_t(points: Array) -> tuple[Array, Array]:
    """Give the location and scatter of a multivariate t, with the rounds and tolerance of MASS's `cov.trob`."""
    weights, center = np.full(len(points), 1 + 2 / T_DEGREES), points.mean(axis=0)
    for _ in range(25):
        check_deadline()
        centred, before = points - center, weights
        precision = np.linalg.pinv((centred.T * weights) @ centred / weights.sum(), hermitian=True)
        weights = (T_DEGREES + 2) / (T_DEGREES + np.einsum("ij,ij->i", centred @ precision, centred))
        center = weights @ points / weights.sum()
        if np.abs(weights - before).max() < 0.01:
            break
    return center, (centred.T * weights) @ centred / len(points)
