"""Classical scaling: the eigenpairs of B = −½·J·D²·J, where J centres. B is formed only for LAPACK."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from lowdim.errors import DegenerateData
from lowdim.matrix import Array
from lowdim.numerics import eigen
from lowdim.numerics.parallel import map_unordered, row_blocks
from lowdim.numerics.products import symmetric_times, symmetric_width
from lowdim.numerics.selection import ComponentSelection
from lowdim.resources import check_deadline, expect, report, reserve

Correction = Literal["none", "lingoes", "cailliez"]

AXIS = 1e-8  # Eigenvalues above this share of the first are axes; nearer to zero they are rounding.
ROUNDING = 1e-6  # Of the largest distance: what single precision leaves.
NOTABLY_NEGATIVE = -0.01


@dataclass(frozen=True)
class PcoaSolution:
    """A solved PCoA, with what Gower's formula needs to place new samples."""

    coordinates: Array
    """n_samples × n_components."""
    spectrum: Array
    """Every computed eigenvalue, the kept ones first."""
    lowest: float
    """The smallest eigenvalue, or an upper bound of it if the spectrum was not computed."""
    mean_squares: Array
    """Each sample's mean squared distance."""
    correction: Correction
    constant: float
    """The constant of the correction, or 0."""

    @property
    def eigenvalues(self) -> Array:
        """Give the eigenvalue of each kept axis, which is the sum of its squared coordinates."""
        return self.spectrum[: self.coordinates.shape[1]]

    @property
    def trace(self) -> float:
        """Give the trace of B: the sum of all eigenvalues, negative ones included."""
        return float(self.mean_squares.sum()) / 2

    def project(self, distances: Array) -> Array:
        """Give new samples' coordinates from their distances to the training samples (n_new × n_samples).

        The formula is Gower's (1968): x = −½·Λ⁻¹·Xᵀ·(d² − the training samples' mean d²).
        """
        expect(flops=2 * len(distances) * self.coordinates.size, cells=distances.size)
        squared = corrected(np.square(distances, dtype=np.float64), self.correction, self.constant)
        # A training sample's distance to itself was not corrected, so a row's first zero stays zero.
        nearest = distances.argmin(axis=1)
        coinciding = np.flatnonzero(distances.min(axis=1) <= ROUNDING * distances.max(axis=1))
        squared[coinciding, nearest[coinciding]] = 0
        squared -= self.mean_squares
        squared -= squared.mean(axis=1, keepdims=True)
        placed: Array = squared @ (self.coordinates / (-2 * self.eigenvalues))
        return placed

    def derive(self, signs: Array) -> "PcoaSolution":
        """Give the solution with only the first `len(signs)` axes, each times its sign."""
        return replace(self, coordinates=self.coordinates[:, : len(signs)] * signs)


def fit(
    squared: Array, selection: ComponentSelection, correction: Correction = "none", *, spectrum: bool = False
) -> PcoaSolution:
    """Give the PCoA of squared distances (n_samples × n_samples), as R's `cmdscale` does.

    A correction overwrites `squared`. With `spectrum`, every eigenvalue is computed.
    """
    n_samples = len(squared)
    reserve(1.15 * squared.nbytes)
    if not squared[0].any() and not squared.any():
        raise DegenerateData("Every distance is zero, so there is nothing to place. Send samples that differ.")
    constant = _correct(squared, correction)
    report(0.6)
    n_components = selection.to_solve(n_samples)
    found = eigen.direct(_formed(squared, copies=4), n_components) if spectrum else _leading(squared, n_components)
    values = found.values
    positive = values[values > AXIS * values[0]]
    n_components = selection.keep(positive, float(positive.sum()))
    coordinates = found.vectors[:, :n_components] * np.sqrt(values[:n_components])
    values = np.where(np.abs(values) > AXIS * values[0], values, 0) if spectrum else values[:n_components]
    return PcoaSolution(
        np.ascontiguousarray(coordinates * eigen.signs(coordinates)),
        values,
        float(values[-1]) if spectrum else found.lowest,
        squared @ np.full(n_samples, 1 / n_samples),
        correction,
        constant,
    )


def corrected(squared: Array, correction: Correction, constant: float) -> Array:
    """Correct squared distances in place, and give them: d² + 2c for Lingoes, and (d + c)² for Cailliez."""
    if not constant:
        return squared
    if correction == "lingoes":
        squared += 2 * constant
    else:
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
    first, constant = float(_leading(squared, 1, watch_below=None).values[0]), 0.0
    for _ in range(50):
        check_deadline()
        lowest, direction = _lowest(squared, first)
        if lowest > -(1e-13 if constant else AXIS) * first:
            break
        step = -lowest
        if correction == "cailliez":
            linear = -_form_of_roots(squared, direction)
            step = float(np.sqrt(linear**2 - 2 * lowest) - linear)  # The root of c²/2 + linear·c + lowest.
        map_unordered(partial(_correct_rows, squared, correction, step), row_blocks(squared.shape))
        np.fill_diagonal(squared, 0)
        constant += step
        if correction == "lingoes" or step < 1e-7 * constant:
            break
    return constant


def _correct_rows(squared: Array, correction: Correction, constant: float, at: slice) -> None:
    corrected(squared[at], correction, constant)


def _form_of_roots(squared: Array, direction: Array) -> float:
    """Give vᵀ·D·v for the distances D."""
    parts = map_unordered(lambda at: direction[at] @ np.sqrt(squared[at]) @ direction, row_blocks(squared.shape))
    return float(sum(parts))


def _lowest(squared: Array, shift: float) -> tuple[float, Array]:
    """Give B's lowest eigenpair among centred vectors, found as the largest of shift·J − B."""
    n_samples = len(squared)
    found = eigen.leading(
        lambda block: shift * _centred(block) - _times(squared, block),
        lambda: shift * _centred(np.eye(n_samples)) - _formed(squared, copies=5),
        n_samples,
        1,
        width=symmetric_width(n_samples, 1),
    )
    return shift - float(found.values[0]), found.vectors[:, 0]


def _leading(squared: Array, n_components: int, watch_below: float | None = NOTABLY_NEGATIVE) -> eigen.Eigen:
    return eigen.leading(
        lambda block: _times(squared, block),
        lambda: _formed(squared, copies=4),
        len(squared),
        n_components,
        watch_below=watch_below,
        width=symmetric_width(len(squared), n_components),
    )


def _centred(block: Array) -> Array:
    centred: Array = block - block.mean(axis=1, keepdims=True)
    return centred


def _times(squared: Array, block: Array) -> Array:
    """Give each row of the block times B, without forming it."""
    return _centred(symmetric_times(_centred(block), squared)) / -2


def _formed(squared: Array, copies: int) -> Array:
    """Give B for LAPACK, with memory reserved for so many `copies` of it."""
    reserve((1 + copies) * squared.nbytes, "Ask for fewer components and spectrum=false")
    expect(flops=eigen.direct_flops(len(squared)))  # LAPACK comes next.
    matrix = _centred(squared)
    matrix -= matrix.mean(axis=0)
    matrix /= -2
    return matrix
