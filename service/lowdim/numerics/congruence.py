"""How alike two subspaces are, and two configurations of the same points."""

import numpy as np

from lowdim.matrix import Array

NEGLIGIBLE = 1e-8


def basis(axes: Array) -> Array:
    """Give orthonormal columns that span some rows of orthonormal axes. What only rounding put there is left out."""
    vectors, lengths, _ = np.linalg.svd(axes, full_matrices=False)
    spanning: Array = vectors[:, lengths > NEGLIGIBLE]
    return spanning


def principal_angles(first: Array, second: Array) -> Array:
    """Give the angles between two orthonormal bases, rising. Sines keep small ones exact, and cosines large ones."""
    wide, narrow = (first, second) if first.shape[1] >= second.shape[1] else (second, first)
    overlap = wide.T @ narrow
    cosines, sines = np.linalg.svdvals(overlap), np.linalg.svdvals(narrow - wide @ overlap)[::-1]
    angles: Array = np.arctan2(sines, cosines)
    return angles


def procrustes(first: Array, second: Array) -> float | None:
    """Give the m² that is left after the best shift, scaling and rotation, or None if either is all one point."""
    shapes = []
    for points in (first, second):
        points = points / (np.abs(points).max() or 1)
        centred = points - points.mean(axis=0)
        if (size := np.linalg.norm(centred)) < 1e-12:
            return None
        shapes.append(centred / size)
    return max(0.0, 1 - float(np.linalg.svdvals(shapes[0].T @ shapes[1]).sum()) ** 2)
