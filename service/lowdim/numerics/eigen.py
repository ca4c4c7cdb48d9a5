"""The largest eigenpairs of a symmetric operator, for PCA and PCoA alike."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import scipy.linalg

from lowdim.table import Array

Operator = Callable[[Array], Array]
"""Multiplies each row of a block by the symmetric matrix."""

DIRECT_SIZE = 400  # Up to here LAPACK finds every eigenvalue as fast as Krylov finds ten.
RESIDUAL = 1e-10  # Relative to each eigenvalue. Its error goes as the square of this.
ROUNDING = 2e-14  # Relative to the operator's norm: what multiplying by it can resolve.


@dataclass(frozen=True)
class Eigen:
    """Descending eigenvalues, and the eigenvectors of the leading ones as columns."""

    values: Array
    vectors: Array
    lowest: float
    """The smallest eigenvalue, or from Krylov an upper bound of it."""


def leading(
    operator: Operator, matrix: Callable[[], Array], size: int, count: int, *, watch: float | None = None
) -> Eigen:
    """The `count` largest signed eigenpairs: by Krylov where that is cheaper and converges, else by LAPACK."""
    return krylov(operator, size, count, watch=watch) or direct(matrix(), count)


def leading_of(matrix: Array, count: int) -> Eigen:
    return leading(lambda block: block @ matrix, lambda: matrix, len(matrix), count)


def direct(matrix: Array, count: int) -> Eigen:
    """Every eigenvalue, and at least `count` eigenvectors."""
    if len(matrix) >= 100 and 5 * count <= len(matrix):
        with suppress(ValueError):  # LinAlgError too: bisection cannot always part wide ties by their rank.
            return _with_few_vectors(matrix, count)
    values, vectors = scipy.linalg.eigh(matrix.T, driver="evd", check_finite=False)
    return Eigen(values[::-1], vectors[:, ::-1], float(values[0]))


def _with_few_vectors(matrix: Array, count: int) -> Eigen:
    """One reduction to tridiagonal form gives every eigenvalue. A few eigenvectors then cost next to nothing."""
    size, lapack = len(matrix), scipy.linalg.lapack
    unit = float(np.abs(matrix.diagonal()).max())
    reflectors, diagonal, beside, taus, _ = lapack.dsytrd(matrix.T / unit, lower=1, lwork=64 * size, overwrite_a=1)
    values = scipy.linalg.eigvalsh_tridiagonal(diagonal, beside, lapack_driver="sterf") * unit
    _, vectors = scipy.linalg.eigh_tridiagonal(diagonal, beside, select="i", select_range=(size - count, size - 1))
    if vectors.shape[1] != count or np.abs(vectors.T @ vectors - np.eye(count)).max() > 1e-11:
        raise ValueError("tied eigenvectors came out dependent")
    vectors[1:] = lapack.dormqr("L", "N", reflectors[1:, :-1], taus, vectors[1:], 64 * (count + 65))[0]
    return Eigen(values[::-1], vectors[:, ::-1], float(values[0]))


def block_width(count: int) -> int:
    """At least `count`, so that a tie across all the wanted eigenvalues is still found whole."""
    return max(8, 4 * ((count + 5) // 4))


def suits_krylov(size: int, count: int) -> bool:
    return size > max(DIRECT_SIZE, 40 * block_width(count))


def krylov(
    operator: Operator, size: int, count: int, *, most_steps: int = 80, watch: float | None = None
) -> Eigen | None:
    """Block Lanczos with full reorthogonalisation, or None if it does not converge while it is the cheaper way.

    With `watch`, it also runs until it is clear whether an eigenvalue lies below `watch` times the largest.
    """
    if not suits_krylov(size, count):
        return None
    width = block_width(count)
    capacity = width * min(most_steps, size // 3 // width)
    basis, images = np.empty((2, capacity, size))
    projected = np.zeros((capacity, capacity))
    block = np.random.default_rng(0).uniform(-1, 1, (width, size))
    unit, next_check = 0.0, 2 * width
    for end in range(width, capacity + 1, width):
        new = slice(end - width, end)
        basis[new] = _orthonormalise(block, basis[: new.start])
        block = operator(basis[new])
        unit = unit or float(np.abs(block).max()) or 1.0  # Keeps squares in range, whatever the data's units.
        block = np.divide(block, unit, out=images[new])
        projected[new, :end] = block @ basis[:end].T
        if end >= next_check or end == capacity:
            found, excess = _ritz(basis[:end], images[:end], projected[:end, :end], count, watch)
            if excess <= 1:
                return Eigen(found.values * unit, found.vectors, found.lowest * unit)
            # A check costs about a step, and a step seldom gains two digits.
            next_check = end + max(width * int(np.log10(excess) / 1.5), 30 * end**3 // size**2 // width)
    return None


def _orthonormalise(block: Array, basis: Array) -> Array:
    """Twice: in an exhausted space the first round leaves only rounding, which is not yet orthogonal."""
    for _ in range(2):
        block = _orthonormal_rows(block - (block @ basis.T) @ basis)
    return block


def _orthonormal_rows(block: Array) -> Array:
    """Through the small Gram matrix while that is well conditioned, since Householder's QR is slow on thin blocks."""
    values, vectors = np.linalg.eigh(block @ block.T)
    rows: Array = (vectors / np.sqrt(values)).T @ block if values[0] > 1e-10 * values[-1] else np.linalg.qr(block.T).Q.T
    return rows


def _ritz(basis: Array, images: Array, projected: Array, count: int, watch: float | None) -> tuple[Eigen, float]:
    """The best eigenpairs in the basis, and their worst residual as a multiple of what is allowed."""
    values, weights = np.linalg.eigh(projected)
    chosen = np.r_[len(values) - 1 - np.arange(count), 0]
    values, weights = values[chosen], weights[:, chosen].T
    vectors = weights @ basis
    residuals = np.linalg.norm(weights @ images - values[:, None] * vectors, axis=1)
    tolerance = RESIDUAL * np.abs(values) + ROUNDING * np.abs(values).max()
    undecided = watch is not None and values[-1] - residuals[-1] < watch * values[0] <= values[-1]
    excess = max(float((residuals / (tolerance + 1e-300))[:-1].max()), 2 * float(undecided))
    return Eigen(values[:-1], vectors[:-1].T, float(values[-1])), excess


def signs(vectors: Array) -> Array:
    """±1 a column, to make its entry of largest magnitude positive. Within rounding, the first wins."""
    sizes = np.abs(vectors)
    first = (sizes >= sizes.max(axis=0) * (1 - 1e-9)).argmax(axis=0)
    return np.where(vectors[first, np.arange(vectors.shape[1])] < 0, -1.0, 1.0)
