"""Classical scaling: the eigenpairs of B = −½·J·D²·J, where J centres. B is formed only for LAPACK."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from lowdim.errors import DegenerateData
from lowdim.numerics import eigen
from lowdim.numerics.products import times_rows
from lowdim.numerics.selection import ComponentSelection
from lowdim.resources import claim, report
from lowdim.table import Array

Correction = Literal["none", "lingoes", "cailliez"]

AXIS = 1e-8  # Eigenvalues above this share of the first are axes; nearer to zero they are rounding.
ROUNDING = 1e-6  # Of the largest distance: what single precision leaves.
NOTABLY_NEGATIVE = -0.01


@dataclass(frozen=True)
class PcoaSolution:
    """A solved PCoA, with what Gower's formula needs to place new samples."""

    coordinates: Array
    spectrum: Array
    """Every computed eigenvalue, the kept ones first."""
    lowest: float
    mean_squares: Array
    """Each sample's mean squared distance."""
    correction: Correction
    constant: float

    @property
    def eigenvalues(self) -> Array:
        return self.spectrum[: self.coordinates.shape[1]]

    @property
    def trace(self) -> float:
        return float(self.mean_squares.sum()) / 2

    def project(self, distances: Array) -> Array:
        """Gower (1968): x = −½·Λ⁻¹·Xᵀ·(d² − the training samples' mean d²)."""
        squared = corrected(np.square(distances, dtype=np.float64), self.correction, self.constant)
        rows, itself = np.arange(len(distances)), distances.argmin(axis=1)
        squared[rows, itself] *= distances[rows, itself] > ROUNDING * distances.max(axis=1)
        squared -= self.mean_squares
        squared -= squared.mean(axis=1, keepdims=True)
        placed: Array = squared @ (self.coordinates / (-2 * self.eigenvalues))
        return placed

    def derive(self, signs: Array) -> "PcoaSolution":
        return replace(self, coordinates=self.coordinates[:, : len(signs)] * signs)


def fit(
    squared: Array, wanted: ComponentSelection, correction: Correction = "none", *, spectrum: bool = False
) -> PcoaSolution:
    """From squared distances, which a correction overwrites."""
    size = len(squared)
    claim(memory=1.15 * squared.nbytes, seconds=size**3 * (3e-10 if correction == "none" else 3e-9))
    if not squared[0].any() and not squared.any():
        raise DegenerateData("Every distance is zero, so there is nothing to place. Send samples that differ.")
    constant = _correct(squared, correction)
    report(0.6)
    count = wanted.to_solve(size)
    found = eigen.direct(_formed(squared, copies=4), count) if spectrum else _leading(squared, count)
    values = found.values
    axes = values[values > AXIS * values[0]]
    count = wanted.keep(axes, float(axes.sum()))
    coordinates = found.vectors[:, :count] * np.sqrt(values[:count])
    values = np.where(np.abs(values) > AXIS * values[0], values, 0) if spectrum else values[:count]
    return PcoaSolution(
        np.ascontiguousarray(coordinates * eigen.signs(coordinates)),
        values,
        float(values[-1]) if spectrum else found.lowest,
        squared @ np.full(size, 1 / size),
        correction,
        constant,
    )


def corrected(squared: Array, correction: Correction, constant: float) -> Array:
    """In place: d² + 2c for Lingoes, (d + c)² for Cailliez."""
    if constant and correction == "lingoes":
        squared += 2 * constant
    elif constant:
        np.sqrt(squared, out=squared)
        squared += constant
        np.square(squared, out=squared)
    return squared


def _correct(squared: Array, correction: Correction) -> float:
    """Make the distances Euclidean with the least constant, and return it.

    Along B's lowest eigenvector v, vᵀ·B·v is a polynomial in the constant, and its root is a lower bound of the
    answer. For Lingoes that is the answer. For Cailliez, repeating it converges quadratically.
    """
    if correction == "none":
        return 0.0
    first, constant = float(_leading(squared, 1, watch=None).values[0]), 0.0
    for _ in range(50):
        lowest, direction = _lowest(squared, first)
        if lowest > -(1e-13 if constant else AXIS) * first:
            break
        step = -lowest
        if correction == "cailliez":
            linear = -sum(v * (np.sqrt(row) @ direction) for v, row in zip(direction, squared, strict=True))
            step = float(np.sqrt(linear**2 - 2 * lowest) - linear)  # The root of c²/2 + linear·c + lowest.
        np.fill_diagonal(corrected(squared, correction, step), 0)
        constant += step
        if correction == "lingoes" or step < 1e-7 * constant:
            break
    return constant


def _lowest(squared: Array, shift: float) -> tuple[float, Array]:
    """B's lowest eigenpair among centred vectors, as the largest of shift·J − B."""
    size = len(squared)
    found = eigen.leading(
        lambda block: shift * _centred(block) - _times(squared, block),
        lambda: shift * _centred(np.eye(size)) - _formed(squared, copies=5),
        size,
        1,
    )
    return shift - float(found.values[0]), found.vectors[:, 0]


def _leading(squared: Array, count: int, watch: float | None = NOTABLY_NEGATIVE) -> eigen.Eigen:
    return eigen.leading(
        lambda block: _times(squared, block), lambda: _formed(squared, copies=4), len(squared), count, watch=watch
    )


def _centred(block: Array) -> Array:
    centred: Array = block - block.mean(axis=1, keepdims=True)
    return centred


def _times(squared: Array, block: Array) -> Array:
    return _centred(times_rows(_centred(block), squared)) / -2


def _formed(squared: Array, copies: int) -> Array:
    claim(memory=(1 + copies) * squared.nbytes, cure="Ask for fewer components and spectrum=false")
    matrix = _centred(squared)
    matrix -= matrix.mean(axis=0)
    matrix /= -2
    return matrix
