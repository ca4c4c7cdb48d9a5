"""Exact PCA by the cheapest route: moments for tall data, the Gram matrix for wide, Krylov for large.

Those routes work on products of the data. Where a kept eigenvalue is too small for a product to resolve, the answer
comes from an SVD instead.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.linalg

from lowdim.errors import DegenerateData
from lowdim.numerics import eigen
from lowdim.numerics.moments import RESOLUTION, Moments, ScatterRoot, triangular
from lowdim.numerics.parallel import each, row_blocks
from lowdim.numerics.pca_solution import PcaSolution
from lowdim.numerics.products import gram_product
from lowdim.numerics.scaling import EPSILON, Scaling
from lowdim.numerics.selection import ComponentSelection
from lowdim.resources import claim, report
from lowdim.table import Array

SMALL = 200_000  # In n·p·min(n, p): an SVD then takes well under a millisecond.


def fit(rows: Array, wanted: ComponentSelection, *, center: bool = True, scale: bool = False) -> PcaSolution:
    count, width = rows.shape
    size = min(count, width)
    on_data = size > 120 * eigen.block_width(wanted.to_solve(size))
    tall = count >= width and not on_data
    solving = 10 * size * eigen.block_width(wanted.to_solve(size)) if on_data else size**2
    claim(
        memory=rows.nbytes + 8 * ((0 if tall else rows.size) + 5 * solving + (count + width) * wanted.to_solve(size)),
        seconds=rows.size * (size * 3e-11 + 5e-9) + size**3 * 3e-10,
    )
    moments = Moments.of(rows, diagonal=not tall or rows.size * size <= SMALL)
    report(0.5)
    if moments.scatter.ndim == 2:
        return of_moments(
            moments,
            lambda: ScatterRoot.refine(moments, lambda through: Moments.of(rows, through)),
            wanted,
            center=center,
            scale=scale,
        )
    scaling = _scaling(moments, center, scale)
    if rows.size * size > SMALL and (axes := _by_products(rows, scaling, wanted, on_data)):
        return axes
    claim(memory=rows.nbytes + 8 * (3 * rows.size + 6 * size**2), seconds=rows.size * size * 5e-10)
    return _by_svd(_standardised(rows, scaling), scaling, wanted)


def of_moments(
    moments: Moments, factor: Callable[[], ScatterRoot], wanted: ComponentSelection, *, center: bool, scale: bool
) -> PcaSolution:
    """From the scatter matrix; `factor` is called only if that cannot resolve what is wanted."""
    scaling = _scaling(moments, center, scale)
    products = moments.scatter if center else moments.scatter + np.outer(scaling.count * scaling.mean, scaling.mean)
    weights = scaling.weights / np.sqrt(scaling.count - 1)
    covariance = products * weights
    covariance *= weights[:, None]
    found = eigen.leading_of(covariance, wanted.to_solve(scaling.most_components))
    if count := _resolved(found.values, scaling, wanted):
        return _axes(scaling, found.values, found.vectors[:, :count], covariance)
    return _of_root(factor().root, scaling, wanted)


def of_factor(factor: ScatterRoot, wanted: ComponentSelection, *, center: bool, scale: bool) -> PcaSolution:
    if len(factor.root) >= factor.root.shape[1]:
        return of_moments(factor.moments(), lambda: factor, wanted, center=center, scale=scale)
    return _of_root(factor.root, _scaling(factor.moments(diagonal=True), center, scale), wanted)


def _scaling(moments: Moments, center: bool, scale: bool) -> Scaling:
    scaling = Scaling.of(moments, center=center, scale=scale)
    if scaling.total < 1e-305:
        raise DegenerateData("Every row is the same, so there is no variance to analyse. Send rows that differ.")
    return scaling


def _of_root(root: Array, scaling: Scaling, wanted: ComponentSelection) -> PcaSolution:
    if not scaling.centred:
        root = np.vstack([root, np.sqrt(scaling.count) * scaling.mean])
    return _by_svd(root * scaling.weights, scaling, wanted)


@dataclass(frozen=True)
class _ShortSide:
    """Z·Zᵀ or Zᵀ·Z over n − 1, whichever is smaller, for the standardised rows Z = J·data, where J centres."""

    data: Array
    offset: Array
    """The mean that is still in `data`. A small one is cheaper to correct for than to take out."""
    scaling: Scaling
    wide: bool

    @classmethod
    def of(cls, rows: Array, scaling: Scaling, wide: bool) -> "_ShortSide":
        center = scaling.center
        if rows.dtype == np.float64 and not scaling.scaled and center @ center <= 10 * scaling.total:
            return cls(rows, center, scaling, wide)
        return cls(_standardised(rows, scaling), np.zeros_like(center), scaling, wide)

    def times(self, block: Array) -> Array:
        if self.wide:
            image = self._centred(gram_product(self._centred(block), self.data.T))
        else:
            image = gram_product(block, self.data) - np.outer(block @ self.offset, self.scaling.count * self.offset)
        return image / (self.scaling.count - 1)

    def formed(self) -> Array:
        data = self.data
        if self.wide:
            return self._centred(self._centred(data @ data.T).T) / (len(data) - 1)
        products: Array = Moments.of(data).scatter if self.scaling.centred else data.T @ data
        return products / (len(data) - 1)

    def axes(self, vectors: Array) -> Array:
        """Its eigenvectors as directions among the features, of any length."""
        return (self._centred(vectors.T) @ self.data).T if self.wide else vectors

    def _centred(self, block: Array) -> Array:
        return block - block.mean(axis=1, keepdims=True) if self.scaling.centred else block


def _by_products(rows: Array, scaling: Scaling, wanted: ComponentSelection, on_data: bool) -> PcaSolution | None:
    (short, long), count = sorted(rows.shape), wanted.to_solve(scaling.most_components)
    side = _ShortSide.of(rows, scaling, wide=rows.shape[1] > (1.5 if on_data else 1) * len(rows))
    # Forming the product costs as much as this many steps, so no more are tried.
    steps = max(16, int(short / eigen.block_width(count) / 8 * (1 + 3 * short / long)))
    found = eigen.krylov(side.times, rows.shape[not side.wide], count, most_steps=steps) if on_data else None
    product = None
    if found is None:
        claim(memory=rows.nbytes + side.data.nbytes + 40 * short**2)
        found = eigen.leading_of(product := side.formed(), count)
    report(0.8)
    kept = _resolved(found.values, scaling, wanted, float(side.offset @ side.offset))
    vectors = side.axes(found.vectors[:, : kept or count])
    if kept:
        return _axes(scaling, found.values, vectors / np.linalg.norm(vectors, axis=0), product)
    return _if_low_rank(rows, vectors, scaling, wanted) if eigen.suits_krylov(short, count) else None


def _if_low_rank(rows: Array, vectors: Array, scaling: Scaling, wanted: ComponentSelection) -> PcaSolution | None:
    """Where `vectors` span the rows, a thin SVD is the whole answer."""
    claim(memory=3 * 8 * rows.size)
    data = _standardised(rows, scaling)
    left = np.linalg.qr(data @ np.linalg.qr(vectors).Q).Q
    thin = left.T @ data
    rest = sum(each(lambda at: np.square(data[at] - left[at] @ thin).sum(), row_blocks(data.shape, 64)))
    rounding = (max(data.shape) * EPSILON * np.linalg.norm(thin, 2)) ** 2
    rounding += scaling.count * np.square(EPSILON * scaling.center * scaling.weights).sum()
    return _by_svd(thin, scaling, wanted) if rest <= rounding else None


def _standardised(rows: Array, scaling: Scaling) -> Array:
    data = np.empty(rows.shape)

    def fill(at: slice) -> None:
        np.subtract(rows[at], scaling.center, out=data[at])
        data[at] *= scaling.weights

    each(fill, row_blocks(rows.shape))
    if scaling.centred:
        data -= data.mean(axis=0)  # What rounding left of a large mean.
    return data


def _resolved(values: Array, scaling: Scaling, wanted: ComponentSelection, uncentred: float = 0) -> int:
    """How many components to keep, or 0 if a product cannot resolve them, or cannot tell whether more follow."""
    values = values[: scaling.most_components]
    count, floor = wanted.needs(values, scaling.total), RESOLUTION * (values[0] + uncentred / 10)
    more_follow = scaling.total - values[:count].sum() > floor
    if values[count - 1] <= floor or not (more_follow or count == scaling.most_components):
        return 0
    return wanted.keep(values, scaling.total)


def _axes(scaling: Scaling, values: Array, vectors: Array, product: Array | None) -> PcaSolution:
    count = vectors.shape[1]
    residual = 0.0 if count == scaling.most_components else scaling.total - float(values[:count].sum())
    width: float | None = None if residual else 0.0
    if residual and product is not None:
        product /= residual
        width = 1 / float(np.einsum("ij,ij->", product, product) - np.square(values[:count] / residual).sum())
    spectrum = values[: scaling.most_components]
    return PcaSolution(scaling, _oriented(vectors, scaling), spectrum[spectrum > 1e-10 * values[0]], residual, width)


def _by_svd(data: Array, scaling: Scaling, wanted: ComponentSelection) -> PcaSolution:
    """From any matrix whose product with itself is the standardised data's."""
    if len(data) > 2 * data.shape[1]:
        data = triangular(data)
    vectors, singular, _ = scipy.linalg.svd(data.T, full_matrices=False, check_finite=False)
    spectrum = np.square(singular[: _rank(singular, vectors, scaling)]) / (scaling.count - 1)
    if not len(spectrum):
        raise DegenerateData("The rows differ only by rounding, so there is no variance to analyse.")
    count = wanted.keep(spectrum, scaling.total)
    residual = float(spectrum[count:].sum())
    width = 1 / float(np.square(spectrum[count:] / residual).sum()) if residual else 0.0
    return PcaSolution(scaling, _oriented(vectors[:, :count], scaling), spectrum, residual, width)


def _rank(singular: Array, vectors: Array, scaling: Scaling) -> int:
    """Singular values count above the solver's rounding, and above the data's own under a large offset."""
    count, width = scaling.count, len(scaling.mean)
    offsets = np.linalg.norm(vectors * (EPSILON * scaling.center * scaling.weights)[:, None], axis=0)
    noise = max(count, width) * EPSILON * singular[0] + (np.sqrt(count) + np.sqrt(width)) * offsets
    return min(int(np.logical_and.accumulate(singular > noise).sum()), scaling.most_components)


def _oriented(vectors: Array, scaling: Scaling) -> Array:
    vectors = vectors * (scaling.spread > 0)[:, None]
    return np.ascontiguousarray(vectors * eigen.signs(vectors) + 0.0)  # Adding 0 turns −0.0 into 0.0.
