"""The largest eigenpairs of a symmetric operator, for PCA and PCoA alike."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import scipy.linalg

from lowdim.matrix import Array
from lowdim.numerics.lanczos import Lanczos, Operator
from lowdim.resources import expect, leave_event_loop

DIRECT_SIZE = 400  # Up to here LAPACK finds every eigenvalue as fast as Krylov finds ten.
TIE = 1e-7


@dataclass(frozen=True)
class Eigen:
    """Eigenvalues in falling order, and the eigenvectors of the leading ones as columns."""

    values: Array
    vectors: Array
    lowest: float
    """The smallest eigenvalue, or from Krylov an upper bound of it."""

    def norm_beyond(self, n_pairs: int, matrix: Array) -> float:
        """Give √Σλ² of the eigenvalues after the first `n_pairs`. The matrix that was solved is overwritten."""
        unit, vectors = float(self.values[0]), self.vectors[:, :n_pairs]
        values = self.values[:n_pairs] / unit
        matrix /= unit
        squares = np.einsum("ij,ij->", matrix, matrix) - values @ values
        if squares < 1e-8:  # The difference has cancelled, so the pairs are taken out of the matrix itself.
            matrix -= vectors * values @ vectors.T
            squares = np.einsum("ij,ij->", matrix, matrix)
        return unit * float(np.sqrt(squares))


def leading(
    operator: Operator,
    matrix: Callable[[], Array],
    size: int,
    n_pairs: int,
    *,
    watch_below: float | None = None,
    width: int | None = None,
) -> Eigen:
    """Give the `n_pairs` largest signed eigenpairs: by Krylov where it is cheaper and converges, else by LAPACK.

    `matrix` forms the operator's size × size matrix, and is called only for LAPACK. The rest is as for `krylov`.
    """
    most_steps = 80 if width is None else 120 + 2 * n_pairs
    found = krylov(operator, size, n_pairs, most_steps=most_steps, watch_below=watch_below, width=width)
    return found or direct(matrix(), n_pairs)


def leading_of(matrix: Array, n_pairs: int) -> Eigen:
    """Give the `n_pairs` largest signed eigenpairs of a symmetric matrix that is already formed."""
    return leading(lambda block: block @ matrix, lambda: matrix, len(matrix), n_pairs)


def direct(matrix: Array, n_pairs: int) -> Eigen:
    """Give every eigenvalue of a symmetric matrix, and at least `n_pairs` eigenvectors, by LAPACK."""
    expect(flops=direct_flops(len(matrix)))
    if len(matrix) >= 100 and 5 * n_pairs <= len(matrix):
        with suppress(ValueError):  # LinAlgError too. Inverse iteration cannot always part wide ties.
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
    values = scipy.linalg.eigvalsh_tridiagonal(diagonal, beside, lapack_driver="sterf")
    one_block = np.ones(size, np.int32), np.full(size, size, np.int32)
    vectors, failures = lapack.dstein(diagonal, beside, values[-n_pairs:], *one_block)
    values *= unit
    if failures or not np.abs(vectors.T @ vectors - np.eye(n_pairs)).max() <= 1e-11:
        raise ValueError("tied eigenvectors came out dependent")
    vectors[1:] = lapack.dormqr("L", "N", reflectors[1:, :-1], taus, vectors[1:], 64 * (n_pairs + 65))[0]
    return Eigen(values[::-1], vectors[:, ::-1], float(values[0]))


def block_width(n_pairs: int) -> int:
    """Give the number of vectors in a Krylov block: at least `n_pairs`, so that a tie among them is found whole."""
    return max(8, 4 * ((n_pairs + 5) // 4))


def suits_krylov(size: int, n_pairs: int, width: int | None = None) -> bool:
    """Tell whether Krylov is likely to beat LAPACK to `n_pairs` eigenpairs of a size × size matrix."""
    return size > max(DIRECT_SIZE, 40 * (width or block_width(n_pairs)), 10 * n_pairs)


def krylov(
    operator: Operator,
    size: int,
    n_pairs: int,
    *,
    most_steps: int = 80,
    watch_below: float | None = None,
    width: int | None = None,
) -> Eigen | None:
    """Give the `n_pairs` largest signed eigenpairs by block Lanczos, or None if `most_steps` do not find them.

    With `watch_below`, it also runs until it is clear whether an eigenvalue lies below that multiple of the largest.
    `width` is for an operator that costs as much for each vector in a wide block as in a narrow one.
    """
    if not suits_krylov(size, n_pairs, width):
        return None
    leave_event_loop()  # An operator of this size is never solved in a moment.
    if width is None:
        width = block_width(n_pairs)
        most_steps = min(most_steps, size // 3 // width)
        lanczos = Lanczos(operator, size, width, capacity=width * most_steps)
    else:
        lanczos = Lanczos(operator, size, width, capacity=min(narrow_capacity(n_pairs), size // 2))
    found = lanczos.converge(n_pairs, most_steps, watch_below)
    if found and _may_lack_copies(found[0], width):
        return krylov(
            operator, size, n_pairs, most_steps=most_steps, watch_below=watch_below, width=block_width(n_pairs)
        )
    return found and Eigen(*found)


def _may_lack_copies(values: Array, width: int) -> bool:
    """A block finds no more copies of an eigenvalue than it is wide. A tie that ends the list lacks none that count."""
    tied = values[: max(0, len(values) - width)]
    is_full_tie = tied - values[width - 1 : width - 1 + len(tied)] < TIE * tied
    return bool((is_full_tie & (tied - values[-1] > 1e-10 * tied)).any())


def narrow_capacity(n_pairs: int) -> int:
    """Give the most vectors that Krylov with a narrow block holds before it restarts."""
    return 5 * n_pairs + 120


def signs(vectors: Array) -> Array:
    """Give each column the sign (±1) that makes its entry of largest magnitude positive. In a tie, the first wins."""
    sizes = np.abs(vectors)
    first = (sizes >= sizes.max(axis=0) * (1 - 1e-9)).argmax(axis=0)
    return np.where(vectors[first, np.arange(vectors.shape[1])] < 0, -1.0, 1.0)
