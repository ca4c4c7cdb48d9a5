"""The Savitzky-Golay filter of order 2. `scipy.signal` has it too, but takes a second to import."""

from functools import lru_cache

import numpy as np
from scipy.ndimage import convolve1d, correlate1d

from lowdim.matrix import Array
from lowdim.numerics.scaling import EPSILON
from lowdim.resources import expect


def filtered(rows: Array, window: int, derivative: int) -> Array:
    """Give at each feature the parabola through its window, or a derivative of it. An end shares one window."""
    expect(cells=rows.size * window / 4)
    half, (fit, values) = window // 2, _parabola(window, derivative)
    weights = values[half] @ fit
    smooth: Array = correlate1d(rows, weights, axis=1)
    smooth[:, :half] = _times(_times(rows[:, :window], fit), values[:half])
    smooth[:, -half:] = _times(_times(rows[:, -window:], fit), values[-half:])
    # A flat stretch must come out flat, since a later step or a metric may make much of its rounding errors.
    flat = 0 if derivative else rows
    rounding = 64 * EPSILON * np.abs(weights).sum() * np.abs(rows).max(axis=1, keepdims=True)
    np.copyto(smooth, flat, where=np.abs(smooth - flat) <= rounding)
    return smooth


def _times(rows: Array, weights: Array) -> Array:
    """Multiply by the transposed weights. BLAS would round a row differently in different company."""
    product: Array = np.einsum("ij,kj->ik", rows, np.ascontiguousarray(weights))
    return product


def adjoint(matrix: Array, window: int, derivative: int) -> Array:
    """Give the features × columns for which rows @ result equals filtered(rows) @ matrix."""
    expect(cells=matrix.size * window / 4)
    half, (fit, values) = window // 2, _parabola(window, derivative)
    inner = np.pad(matrix[half:-half], ((half, half), (0, 0)))
    result: Array = convolve1d(inner, values[half] @ fit, axis=0, mode="constant")
    result[:window] += fit.T @ (values[:half].T @ matrix[:half])
    result[-window:] += fit.T @ (values[-half:].T @ matrix[-half:])
    return result


@lru_cache(16)
def _parabola(window: int, derivative: int) -> tuple[Array, Array]:
    """Give the maps from a window's values to a parabola's coefficients, and from those to its derivative there."""
    half = window // 2
    places = np.arange(-half, half + 1) / half
    derived = np.polynomial.polynomial.polyder(np.eye(3), derivative, scl=1 / half)
    return np.linalg.pinv(np.vander(places, 3, increasing=True)), np.polynomial.polynomial.polyval(places, derived).T
