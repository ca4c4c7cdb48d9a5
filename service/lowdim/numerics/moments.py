"""Summaries of rows that merge. The one accumulator behind tall fits, streams, updates and Dask."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import scipy.linalg

from lowdim.numerics.parallel import in_shares, row_blocks
from lowdim.resources import allowance, claim
from lowdim.table import Array

RowMap = Callable[[Array], Array]

MOST_SCATTERED = 5000  # Past this many features, the scatter matrix would dwarf the rows.
RESOLUTION = 1e-6
"""Products square the condition number: below this share of the first, an eigenvalue may lose its 8th digit."""


@dataclass(frozen=True)
class Centre:
    """A mean in two parts, so that an origin of 1e9 costs the offset no digits."""

    count: int
    origin: Array
    offset: Array

    @property
    def mean(self) -> Array:
        mean: Array = self.origin + self.offset
        return mean

    def merge(self, other: "Centre") -> tuple["Centre", Array]:
        """The common centre, and the row whose outer product is the scatter between the two."""
        count = self.count + other.count
        step = (other.origin - self.origin) + (other.offset - self.offset)
        merged = Centre(count, self.origin, self.offset + step * (other.count / count))
        return merged, step * np.sqrt(self.count * other.count / count)


@dataclass(frozen=True)
class Moments:
    centre: Centre
    scatter: Array
    """Σ (x − mean)(x − mean)ᵀ, or only its diagonal."""

    @classmethod
    def of(cls, rows: Array, through: RowMap = np.asarray, *, diagonal: bool = False) -> "Moments":
        """The moments of `through(rows)`. Each block is shifted in cache before it is multiplied."""
        count = len(rows)
        sample = through(rows[:: max(1, count // 16)]).astype(np.float64)
        origin = sample[0] + (sample - sample[0]).mean(axis=0)  # Exact for a constant column.
        width = len(origin)

        def accumulate(blocks: Sequence[slice]) -> tuple[Array, Array]:
            sums, products = np.zeros(width), np.zeros(width if diagonal else (width, width))
            buffer = np.empty_like(rows[blocks[0]], dtype=np.float64)
            for block in blocks:
                shifted = np.subtract(through(rows[block]), origin, out=buffer[: block.stop - block.start])
                sums += np.ones(len(shifted)) @ shifted
                products += np.einsum("ij,ij->j", shifted, shifted) if diagonal else shifted.T @ shifted
            return sums, products

        blocks = row_blocks(rows.shape, at_least=8 if diagonal else min(2 * width, 2048))
        few_enough = diagonal or allowance.get().threads * width**2 <= 2**23  # Each thread has a matrix of its own.
        parts = in_shares(accumulate, blocks) if few_enough else [accumulate(blocks)]
        sums, products = (reduce(np.add, part) for part in zip(*parts, strict=True))
        offset = sums / count
        products -= sums * offset if diagonal else np.outer(sums, offset)
        return cls(Centre(count, origin, offset), products)

    def __add__(self, other: "Moments") -> "Moments":
        centre, between = self.centre.merge(other.centre)
        return Moments(centre, self.scatter + other.scatter + np.outer(between, between))

    @property
    def squares(self) -> Array:
        return np.maximum(self.scatter if self.scatter.ndim == 1 else np.diag(self.scatter), 0)


@dataclass(frozen=True)
class ScatterRoot:
    """Moments as a root, rootᵀ·root = scatter, which keeps the small eigenvalues that the scatter loses."""

    centre: Centre
    root: Array

    @classmethod
    def of(cls, rows: Array) -> "ScatterRoot":
        if len(rows) > rows.shape[1]:
            return cls.refine(Moments.of(rows), lambda through: Moments.of(rows, through))
        centre = Moments.of(rows, diagonal=True).centre
        return cls(centre, (rows - centre.origin) - centre.offset)

    @classmethod
    def refine(cls, moments: Moments, reread: Callable[[RowMap], Moments]) -> "ScatterRoot":
        """As accurate as QR. Nearly dependent columns take a second pass, along the axes that the first one found."""
        sizes, values, vectors = _balanced_eigen(moments)
        varying = np.count_nonzero(sizes)
        if varying == 0 or values[-varying] > RESOLUTION * values[-1]:
            return cls(moments.centre, np.sqrt(values)[:, None] * vectors.T * sizes)
        rotation = Rotation(moments.centre.mean, vectors * reciprocal(sizes)[:, None])
        inner_sizes, inner_values, inner_vectors = _balanced_eigen(reread(rotation))
        inner_root = np.sqrt(inner_values)[:, None] * inner_vectors.T * inner_sizes
        return cls(moments.centre, inner_root @ vectors.T * sizes)

    def __add__(self, other: "ScatterRoot") -> "ScatterRoot":
        centre, between = self.centre.merge(other.centre)
        claim(memory=8 * (self.root.nbytes + other.root.nbytes), cure="Analyse fewer features")
        stacked = np.vstack([self.root, other.root, between])
        return ScatterRoot(centre, triangular(stacked) if len(stacked) > len(between) else stacked)

    def without_rows(self) -> "ScatterRoot":
        """Give the same moments in a form that depends on them alone.

        The root of very wide data is made of the centred rows themselves, and its origin may be one of them.
        """
        root, centre = self.root, self.centre
        if len(root) < root.shape[1] or root.shape[1] > MOST_SCATTERED:
            claim(memory=3 * root.nbytes, seconds=len(root) * root.size * 1e-9, cure="Analyse fewer features")
            root = np.linalg.eigh(root @ root.T).eigenvectors.T @ root
        return ScatterRoot(Centre(centre.count, centre.mean, (centre.origin - centre.mean) + centre.offset), root)

    def moments(self, *, diagonal: bool = False) -> Moments:
        root = self.root
        return Moments(self.centre, np.einsum("ij,ij->j", root, root) if diagonal else root.T @ root)


@dataclass(frozen=True)
class Rotation:
    mean: Array
    basis: Array

    def __call__(self, rows: Array) -> Array:
        rotated: Array = (rows - self.mean) @ self.basis
        return rotated


def _balanced_eigen(moments: Moments) -> tuple[Array, Array, Array]:
    """Column norms, and the eigenpairs of the correlations: units then cost no accuracy."""
    sizes = np.sqrt(moments.squares)
    weights = reciprocal(sizes)
    values, vectors = scipy.linalg.eigh(moments.scatter * weights * weights[:, None], driver="evd")
    return sizes, np.maximum(values, 0), vectors


def triangular(rows: Array) -> Array:
    """R of QR: a square with the same product with itself."""
    return np.asarray(np.linalg.qr(rows, mode="r"))


def reciprocal(values: Array) -> Array:
    """1/x, and 0 for 0."""
    inverse: Array = np.divide(1, values, out=np.zeros(values.shape), where=values != 0)
    return inverse
