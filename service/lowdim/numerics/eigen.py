"""The largest eigenpairs of a symmetric operator, for PCA and PCoA alike."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import scipy.linalg

from lowdim.matrix import Array
from lowdim.resources import check_deadline, expect, leave_event_loop

Operator = Callable[[Array], Array]
"""Multiplies each row of a block by the symmetric matrix."""

DIRECT_SIZE = 400  # Up to here LAPACK finds every eigenvalue as fast as Krylov finds ten.
RESIDUAL = 1e-10  # Relative to each eigenvalue. Its error goes as the square of this.
ROUNDING = 2e-14  # Relative to the operator's norm: what multiplying by it can resolve.


@dataclass(frozen=True)
class Eigen:
    """Eigenvalues in falling order, and the eigenvectors of the leading ones as columns."""

    values: Array
    vectors: Array
    lowest: float
    """The smallest eigenvalue, or from Krylov an upper bound of it."""


def leading(
    operator: Operator, matrix: Callable[[], Array], size: int, n_pairs: int, *, watch_below: float | None = None
) -> Eigen:
    """Give the `n_pairs` largest signed eigenpairs: by Krylov where it is cheaper and converges, else by LAPACK.

    `matrix` forms the operator's size × size matrix, and is called only for LAPACK.
    """
    return krylov(operator, size, n_pairs, watch_below=watch_below) or direct(matrix(), n_pairs)


def leading_of(matrix: Array, n_pairs: int) -> Eigen:
    """Give the `n_pairs` largest signed eigenpairs of a symmetric matrix that is already formed."""
    return leading(lambda block: block @ matrix, lambda: matrix, len(matrix), n_pairs)


def direct(matrix: Array, n_pairs: int) -> Eigen:
    """Give every eigenvalue of a symmetric matrix, and at least `n_pairs` eigenvectors, by LAPACK."""
    expect(flops=direct_flops(len(matrix)))
    if len(matrix) >= 100 and 5 * n_pairs <= len(matrix):
        with suppress(ValueError):  # LinAlgError too: bisection cannot always part wide ties by their rank.
            return _with_few_vectors(matrix, n_pairs)
    values, vectors = scipy.linalg.eigh(matrix.T, driver="evd", check_finite=False)
    return Eigen(values[::-1], vectors[:, ::-1], float(values[0]))


def direct_flops(size: int) -> int:
    """Give the operations that LAPACK needs for every eigenpair of a size × size matrix (Golub and Van Loan, 8.3)."""
    return 9 * size**3


def _with_few_vectors(matrix: Array, n_pairs: int) -> Eigen:
    """Reduce to tridiagonal form once, which gives every eigenvalue. A few eigenvectors then cost very little."""
    size, lapack = len(matrix), scipy.linalg.lapack
    unit = float(np.abs(matrix.diagonal()).max())
    reflectors, diagonal, beside, taus, _ = lapack.dsytrd(matrix.T / unit, lower=1, lwork=64 * size, overwrite_a=1)
    values = scipy.linalg.eigvalsh_tridiagonal(diagonal, beside, lapack_driver="sterf") * unit
    _, vectors = scipy.linalg.eigh_tridiagonal(diagonal, beside, select="i", select_range=(size - n_pairs, size - 1))
    if vectors.shape[1] != n_pairs or np.abs(vectors.T @ vectors - np.eye(n_pairs)).max() > 1e-11:
        raise ValueError("tied eigenvectors came out dependent")
    vectors[1:] = lapack.dormqr("L", "N", reflectors[1:, :-1], taus, vectors[1:], 64 * (n_pairs + 65))[0]
    return Eigen(values[::-1], vectors[:, ::-1], float(values[0]))


def block_width(n_pairs: int) -> int:
    """Give the number of vectors in a Krylov block: at least `n_pairs`, so that a tie among them is found whole."""
    return max(8, 4 * ((n_pairs + 5) // 4))


def suits_krylov(size: int, n_pairs: int) -> bool:
    """Tell whether Krylov is likely to beat LAPACK to `n_pairs` eigenpairs of a size × size matrix."""
    return size > max(DIRECT_SIZE, 40 * block_width(n_pairs))


def krylov(
    operator: Operator, size: int, n_pairs: int, *, most_steps: int = 80, watch_below: float | None = None
) -> Eigen | None:
    """Give the `n_pairs` largest signed eigenpairs by block Lanczos with full reorthogonalisation.

    The answer is None if it does not converge while it is cheaper than LAPACK. With `watch_below`, it also runs until
    it is clear whether an eigenvalue lies below that multiple of the largest.
    """
    if not suits_krylov(size, n_pairs):
        return None
    leave_event_loop()  # An operator of this size is never solved in a moment.
    width = block_width(n_pairs)
    capacity = width * min(most_steps, size // 3 // width)
    basis, images = np.empty((2, capacity, size))
    projected = np.zeros((capacity, capacity))
    block = np.random.default_rng(0).uniform(-1, 1, (width, size))
    unit, next_check = 0.0, 2 * width
    for end in range(width, capacity + 1, width):
        check_deadline()
        new = slice(end - width, end)
        basis[new] = _orthonormalise(block, basis[: new.start])
        block = operator(basis[new])
        unit = unit or float(np.abs(block).max()) or 1.0  # Keeps squares in range, whatever the data's units.
        block = np.divide(block, unit, out=images[new])
        projected[new, :end] = block @ basis[:end].T
        if end >= next_check or end == capacity:
            found, excess = _ritz(basis[:end], images[:end], projected[:end, :end], n_pairs, watch_below)
            if excess <= 1:
                return Eigen(found.values * unit, found.vectors, found.lowest * unit)
            # A check costs about a step, and a step seldom gains two digits.
            next_check = end + max(width * int(np.log10(excess) / 1.5), 30 * end**3 // size**2 // width)
    return None


def _orthonormalise(block: Array, basis: Array) -> Array:
    """Give orthonormal rows that span what `block` adds to `basis`.

    It takes two rounds: in an exhausted space the first leaves only rounding, which is not yet orthogonal.
    """
    for _ in range(2):
        block = _orthonormal_rows(block - (block @ basis.T) @ basis)
    return block


def _orthonormal_rows(block: Array) -> Array:
    """Orthonormalise through the small Gram matrix where that is safe, since QR is slow on thin blocks."""
    values, vectors = np.linalg.eigh(block @ block.T)
    is_well_conditioned = values[0] > 1e-10 * values[-1]
    rows: Array = (vectors / np.sqrt(values)).T @ block if is_well_conditioned else np.linalg.qr(block.T).Q.T
    return rows


def _ritz(
    basis: Array, images: Array, projected: Array, n_pairs: int, watch_below: float | None
) -> tuple[Eigen, float]:
    """Give the best eigenpairs in the basis, and their worst residual as a multiple of what is allowed."""
    values, weights = np.linalg.eigh(projected)
    chosen = np.r_[len(values) - 1 - np.arange(n_pairs), 0]  # The largest, and then the lowest.
    values, weights = values[chosen], weights[:, chosen].T
    vectors = weights @ basis
    residuals = np.linalg.norm(weights @ images - values[:, None] * vectors, axis=1)
    tolerance = RESIDUAL * np.abs(values) + ROUNDING * np.abs(values).max()
    undecided = watch_below is not None and values[-1] - residuals[-1] < watch_below * values[0] <= values[-1]
    excess = float((residuals / (tolerance + 1e-300))[:-1].max())
    if undecided:
        excess = max(excess, 2.0)
    return Eigen(values[:-1], vectors[:-1].T, float(values[-1])), excess


def signs(vectors: Array) -> Array:
    """Give each column the sign (±1) that makes its entry of largest magnitude positive. In a tie, the first wins."""
    sizes = np.abs(vectors)
    first = (sizes >= sizes.max(axis=0) * (1 - 1e-9)).argmax(axis=0)
    return np.where(vectors[first, np.arange(vectors.shape[1])] < 0, -1.0, 1.0)
