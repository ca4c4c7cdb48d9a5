"""Summaries of rows that merge. The one accumulator behind tall fits, streams, updates and Dask."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import scipy.linalg

from lowdim.matrix import Array, Matrix, Sparse, dense, is_sparse
from lowdim.numerics import sparse
from lowdim.numerics.eigen import direct_flops
from lowdim.numerics.parallel import row_blocks, summed
from lowdim.resources import expect, reserve

RowMap = Callable[[Array], Array]

MOST_SCATTERED = 5000  # Past this many features, the scatter matrix would dwarf the rows.
RESOLUTION = 1e-6
"""Products square the condition number: below this share of the first, an eigenvalue may lose its 8th digit."""


@dataclass(frozen=True)
class Centre:
    """A mean in two parts, so that an origin of 1e9 costs the offset no digits."""

    n_samples: int
    origin: Array
    offset: Array

    @property
    def mean(self) -> Array:
        """Give the mean of each feature."""
        mean: Array = self.origin + self.offset
        return mean

    def merge(self, other: "Centre") -> tuple["Centre", Array]:
        """Give the centre of both sets of rows, and the vector whose outer product is the scatter between them."""
        n_samples = self.n_samples + other.n_samples
        step = (other.origin - self.origin) + (other.offset - self.offset)
        merged = Centre(n_samples, self.origin, self.offset + step * (other.n_samples / n_samples))
        return merged, step * np.sqrt(self.n_samples * other.n_samples / n_samples)


@dataclass(frozen=True)
class Moments:
    """The mean and scatter of some rows. Adding two gives the moments of both sets of rows together."""

    centre: Centre
    scatter: Array
    """Σ (x − mean)(x − mean)ᵀ, n_features × n_features, or only its diagonal."""

    @classmethod
    def of(cls, rows: Matrix, through: RowMap = dense, *, diagonal: bool = False) -> "Moments":
        """Give the moments of `through(rows)`, with only the diagonal of the scatter if `diagonal` is set.

        Each block is shifted to near the mean while it is in cache, so that a large mean cancels no digits.
        """
        n_samples = rows.shape[0]
        if is_sparse(rows) and through is dense and n_samples * rows.shape[1] > sparse.SMALL / 16:
            return cls._of_sparse(rows, diagonal=diagonal)
        sample = through(rows[:: max(1, n_samples // 16)]).astype(np.float64)
        origin = sample[0] + (sample - sample[0]).mean(axis=0)  # Exact for a constant column.
        n_features = len(origin)
        blocks = row_blocks(rows.shape, at_least=8 if diagonal else min(2 * n_features, 2048))
        if not diagonal:
            expect(flops=n_samples * n_features**2, cells=n_features**2)  # The product rowsᵀ·rows.

        def accumulate(share: Iterable[slice]) -> Array:
            """Give the products, and under them the sums."""
            totals = np.zeros((2 if diagonal else n_features + 1, n_features))
            buffer = np.empty_like(dense(rows[blocks[0]]), dtype=np.float64)
            for block in share:
                shifted = np.subtract(through(rows[block]), origin, out=buffer[: block.stop - block.start])
                totals[:-1] += np.einsum("ij,ij->j", shifted, shifted) if diagonal else shifted.T @ shifted
                totals[-1] += np.ones(len(shifted)) @ shifted
            return totals

        totals = summed(accumulate, blocks, 0 if diagonal else n_features**2)
        sums, products = totals[-1], totals[0] if diagonal else totals[:-1]
        offset = sums / n_samples
        products -= sums * offset if diagonal else np.outer(sums, offset)
        return cls(Centre(n_samples, origin, offset), products)

    @classmethod
    def _of_sparse(cls, rows: Sparse, *, diagonal: bool) -> "Moments":
        n_samples, (origin, offset, squares) = rows.shape[0], sparse.column_moments(rows)
        centre = Centre(n_samples, origin, offset)
        if diagonal:
            return cls(centre, squares)
        about_origin, _ = sparse.shifted(rows, origin, np.flatnonzero(origin))
        return cls(centre, sparse.cross_product(about_origin) - np.outer(n_samples * offset, offset))

    def __add__(self, other: "Moments") -> "Moments":
        centre, between = self.centre.merge(other.centre)
        gained = np.square(between) if self.scatter.ndim == 1 else np.outer(between, between)
        return Moments(centre, self.scatter + other.scatter + gained)

    @property
    def squares(self) -> Array:
        """Give each feature's sum of squares about its mean."""
        return np.maximum(self.scatter if self.scatter.ndim == 1 else np.diag(self.scatter), 0)


@dataclass(frozen=True)
class ScatterRoot:
    """Moments as a root, rootᵀ·root = scatter, which keeps the small eigenvalues that the scatter loses."""

    centre: Centre
    root: Array
    """Any number of rows × n_features."""

    @classmethod
    def of(cls, rows: Array) -> "ScatterRoot":
        """Give the root of these rows' scatter. For a wide table, that is the centred rows themselves."""
        if len(rows) > rows.shape[1]:
            return cls.refine(Moments.of(rows), lambda through: Moments.of(rows, through))
        centre = Moments.of(rows, diagonal=True).centre
        return cls(centre, (rows - centre.origin) - centre.offset)

    @classmethod
    def refine(cls, moments: Moments, reread: Callable[[RowMap], Moments]) -> "ScatterRoot":
        """Give the root of a scatter matrix, as accurately as QR of the rows would.

        Nearly dependent features take a second pass, along the axes that the first one found. `reread` makes that pass:
        it gives the moments of the same rows after a map.
        """
        if (root := _cholesky(moments)) is not None:
            return cls(moments.centre, root)
        norms, values, vectors = _balanced_eigen(moments)
        n_varying = np.count_nonzero(norms)
        if n_varying == 0 or values[-n_varying] > RESOLUTION * values[-1]:
            return cls(moments.centre, np.sqrt(values)[:, None] * vectors.T * norms)
        rotation = Rotation(moments.centre.mean, vectors * reciprocal(norms)[:, None])
        inner_norms, inner_values, inner_vectors = _balanced_eigen(reread(rotation))
        inner_root = np.sqrt(inner_values)[:, None] * inner_vectors.T * inner_norms
        return cls(moments.centre, inner_root @ vectors.T * norms)

    def __add__(self, other: "ScatterRoot") -> "ScatterRoot":
        centre, between = self.centre.merge(other.centre)
        reserve(8 * (self.root.nbytes + other.root.nbytes), "Analyse fewer features")
        if _is_triangle(self.root):
            return ScatterRoot(centre, _joined(self.root, np.vstack([other.root, between])))
        stacked = np.vstack([self.root, other.root, between])
        return ScatterRoot(centre, triangular(stacked) if len(stacked) > len(between) else stacked)

    def without_rows(self) -> "ScatterRoot":
        """Give the same moments in a form that depends on them alone.

        The root of very wide data is made of the centred rows themselves, and its origin may be one of them.
        """
        root, centre = self.root, self.centre
        if len(root) < root.shape[1] or root.shape[1] > MOST_SCATTERED:
            reserve(3 * root.nbytes, "Analyse fewer features")
            expect(flops=3 * len(root) * root.size + direct_flops(len(root)))
            root = np.linalg.eigh(root @ root.T).eigenvectors.T @ root
        return ScatterRoot(Centre(centre.n_samples, centre.mean, (centre.origin - centre.mean) + centre.offset), root)

    def moments(self, *, diagonal: bool = False) -> Moments:
        """Give the moments that this is the root of, with only the diagonal of the scatter if `diagonal` is set."""
        root = self.root
        if diagonal:
            return Moments(self.centre, np.einsum("ij,ij->j", root, root))
        expect(flops=root.size * root.shape[1])
        return Moments(self.centre, root.T @ root)


@dataclass(frozen=True)
class Rotation:
    """The map (rows − mean)·basis. It is a class so that it can be sent to another process."""

    mean: Array
    basis: Array

    def __call__(self, rows: Array) -> Array:
        """Give the centred rows in the new basis."""
        rotated: Array = (dense(rows) - self.mean) @ self.basis
        return rotated


def _cholesky(moments: Moments) -> Array | None:
    """Give the scatter's triangular root, or None unless each eigenvalue of the correlations is surely resolved."""
    size, norms = len(moments.scatter), np.sqrt(moments.squares)
    expect(flops=size**3, cells=8 * size**2)
    balanced = moments.scatter * reciprocal(norms)
    balanced *= reciprocal(norms)[:, None]
    np.fill_diagonal(balanced, 1 - RESOLUTION * np.linalg.norm(balanced))  # The norm bounds the first eigenvalue.
    if scipy.linalg.lapack.dpotrf(balanced.T, lower=1)[1]:
        return None
    np.fill_diagonal(balanced, 1)
    root: Array = scipy.linalg.lapack.dpotrf(balanced.T, lower=1, overwrite_a=1)[0].T * norms
    return root


def _is_triangle(root: Array) -> bool:
    return bool(root.shape[0] == root.shape[1] and scipy.linalg.bandwidth(root)[0] == 0)


def _joined(triangle: Array, rows: Array) -> Array:
    """Do as `triangular` does for a triangle with rows under it, at the cost of those rows alone."""
    expect(flops=2 * rows.size * len(triangle), cells=4 * triangle.size)
    joined: Array = scipy.linalg.lapack.dtpqrt(0, min(len(triangle), 16), triangle, rows)[0]
    return joined


def _balanced_eigen(moments: Moments) -> tuple[Array, Array, Array]:
    """Give the features' norms, and the eigenpairs of their correlations, on which units cost no accuracy."""
    expect(flops=direct_flops(len(moments.scatter)))
    norms = np.sqrt(moments.squares)
    weights = reciprocal(norms)
    values, vectors = scipy.linalg.eigh(moments.scatter * weights * weights[:, None], driver="evd")
    return norms, np.maximum(values, 0), vectors


def triangular(rows: Array) -> Array:
    """Give R of the QR decomposition: at most n_features rows, with Rᵀ·R = rowsᵀ·rows."""
    expect(flops=2 * rows.size * min(rows.shape))
    return np.asarray(np.linalg.qr(rows, mode="r"))


def reciprocal(values: Array) -> Array:
    """Give 1/x for each value, and 0 for 0."""
    inverse: Array = np.divide(1, values, out=np.zeros(values.shape), where=values != 0)
    return inverse
