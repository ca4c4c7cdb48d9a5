"""Ellipses around groups of points in a plane."""

from typing import Literal

import numpy as np
from scipy.special import fdtri

from lowdim.table import Array

EllipseKind = Literal["t", "normal", "mean"]

FIELDS = ["n", "center_x", "center_y", "radius_major", "radius_minor", "angle"]
T_DEGREES = 5


def ellipse(points: Array, kind: EllipseKind, level: float) -> list[float]:
    """The `FIELDS` of ggplot2's `stat_ellipse`, or for `mean` of Hotelling's region for the group's mean."""
    count = len(points)
    if count < 4:
        return [count, *[np.nan] * 5]
    center, covariance = points.mean(axis=0), np.cov(points.T)
    if kind == "t":
        sizes = np.where(covariance.diagonal() > 0, np.sqrt(covariance.diagonal()), 1)
        shift, scatter = _robust((points - center) / sizes)
        center, covariance = center + shift * sizes, scatter * np.outer(sizes, sizes)
    if kind == "mean":
        squared_radius = 2 * (count - 1) / (count * (count - 2)) * fdtri(2, count - 2, level)
    else:
        squared_radius = 2 * fdtri(2, count - 1, level)
    minor, major = np.sqrt(np.linalg.eigvalsh(covariance).clip(0)) * np.sqrt(squared_radius)
    angle = np.arctan2(2 * covariance[0, 1], covariance[0, 0] - covariance[1, 1]) / 2
    return [count, *center, major, minor, angle]


def outline(shape: Array, segments: int = 72) -> Array:
    """Points around an ellipse that is given by its `FIELDS`."""
    _, x, y, major, minor, angle = shape
    turn = np.linspace(0, 2 * np.pi, segments + 1)
    points = (major * np.cos(turn) + 1j * minor * np.sin(turn)) * np.exp(1j * angle)
    return np.column_stack([x + points.real, y + points.imag])


def _robust(points: Array) -> tuple[Array, Array]:
    """Location and scatter of a multivariate t, with the rounds and tolerance of MASS's `cov.trob`."""
    weights, center = np.full(len(points), 1 + 2 / T_DEGREES), points.mean(axis=0)
    for _ in range(25):
        centred, before = points - center, weights
        precision = np.linalg.pinv((centred.T * weights) @ centred / weights.sum(), hermitian=True)
        weights = (T_DEGREES + 2) / (T_DEGREES + np.einsum("ij,ij->i", centred @ precision, centred))
        center = weights @ points / weights.sum()
        if np.abs(weights - before).max() < 0.01:
            break
    return center, (centred.T * weights) @ centred / len(points)
