"""Random places for the entries of a sparse matrix."""

import numpy as np

from lowdim.matrix import Array
from lowdim.numerics.kernels import kernel


@kernel
def scatter(indptr: Array, length: int, draws: Array, out: Array) -> None:
    """Give each row's entries distinct places below `length`, by the first steps of a Fisher-Yates shuffle."""
    places = np.arange(length)
    for row in range(len(indptr) - 1):
        for step in range(indptr[row + 1] - indptr[row]):
            other = step + int(draws[indptr[row] + step] * (length - step))
            places[step], places[other] = places[other], places[step]
            out[indptr[row] + step] = places[step]


def load() -> None:
    """Compile the kernel, or load it from the cache."""
    scatter(np.zeros(1, np.int32), 0, np.zeros(0), np.zeros(0, np.int32))
