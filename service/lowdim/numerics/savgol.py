"""The Savitzky-Golay filter of order 2. `scipy.signal` has it too, but takes a second to import."""

from functools import lru_cache

import numpy as np
from scipy.ndimage import correlate1d

from lowdim.matrix import Array
from lowdim.resources import expect


def filtered(rows: Array, window: int, derivative: int) -> Array:
    """Give at each feature the parabola through its window, or a derivative of it. An end shares one window."""
    expect(cells=rows.size * window / 4)
    half, (fit, values) = window // 2, _parabola(window, derivative)
    smooth: Array = correlate1d(rows, values[half] @ fit, axis=1)
    smooth[:, :half] = rows[:, :window] @ fit.T @ values[:half].T
    smooth[:, -half:] = rows[:, -window:] @ fit.T @ values[-half:].T
    return smooth


@lru_cache(16)
def _parabola(window: int, derivative: int) -> tuple[Array, Array]:
    """Give the maps from a window's values to a parabola's coefficients, and from those to its derivative there."""
    half = window // 2
    places = np.arange(-half, half + 1) / half
    derived = np.polynomial.polynomial.polyder(np.eye(3), derivative, scl=1 / half)
    return np.linalg.pinv(np.vander(places, 3, increasing=True)), np.polynomial.polynomial.polyval(places, derived).T
