"""One pass over a distance matrix: measure its faults, average it with its transpose, and square it."""

from dataclasses import dataclass

import numpy as np

from lowdim.matrix import Array
from lowdim.numerics.parallel import map_unordered, slices


@dataclass(frozen=True, order=True)
class Fault:
    """The size and place of a flaw in a distance matrix. A size of 0 means that there is none."""

    size: float = 0.0
    row: int = 0
    column: int = 0


@dataclass(frozen=True)
class Survey:
    """The largest distance in a matrix, and its worst flaws."""

    largest: float
    asymmetry: Fault
    """The largest difference between a cell and its mirror. It is infinite where a cell is not finite."""
    negative: Fault
    """The most negative cell, by its magnitude."""


def square_in_place(matrix: Array) -> Survey:
    """Overwrite a square matrix with its symmetrised squares and a zero diagonal. Give a survey of what it held."""
    blocks = slices(len(matrix), 192)

    def visit(pair: tuple[slice, slice]) -> Survey:
        down, across = pair
        upper, lower = matrix[down, across], matrix[across, down]
        tile, mirror = upper.copy(), lower.T.copy()
        asymmetry = Fault()
        with np.errstate(all="ignore"):
            if not np.array_equal(tile, mirror):
                asymmetry = _worst(np.nan_to_num(np.abs(tile - mirror), nan=np.inf, posinf=np.inf), pair)
                tile = (tile + mirror) / 2
                upper[:], lower[:] = tile, tile.T
            survey = Survey(tile.max(), asymmetry, _worst(-tile, pair) if tile.min() < 0 else Fault())
            np.square(tile, out=upper)
            if down != across:
                np.square(lower, out=lower)
        return survey

    surveys = map_unordered(visit, [(down, across) for at, down in enumerate(blocks) for across in blocks[at:]])
    np.fill_diagonal(matrix, 0)
    return Survey(
        max(survey.largest for survey in surveys),
        max(survey.asymmetry for survey in surveys),
        max(survey.negative for survey in surveys),
    )


def _worst(sizes: Array, pair: tuple[slice, slice]) -> Fault:
    """Give the largest of a tile's `sizes`, with its place in the whole matrix."""
    row, column = np.unravel_index(sizes.argmax(), sizes.shape)
    return Fault(float(sizes[row, column]), pair[0].start + int(row), pair[1].start + int(column))
