"""Exact PCA by the cheapest solver: the covariance for tall data, the Gram matrix for wide, Krylov for large.

Those solvers work on products of the data. Where a kept eigenvalue is too small for a product to resolve, the answer
comes from an SVD instead.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np
import scipy.linalg

from lowdim.errors import DegenerateData
from lowdim.matrix import Array, Matrix, dense, is_sparse, n_bytes
from lowdim.numerics import eigen, single, sparse
from lowdim.numerics.moments import RESOLUTION, Moments, ScatterRoot, triangular
from lowdim.numerics.parallel import map_unordered, row_blocks
from lowdim.numerics.pca_solution import PcaSolution
from lowdim.numerics.scaling import EPSILON, Scaling
from lowdim.numerics.selection import ComponentSelection
from lowdim.numerics.short_side import ShortSide, standardised
from lowdim.resources import expect, leave_event_loop, report, reserve

Solver = Literal["svd", "covariance", "gram", "krylov"]

SMALL = 200_000  # In n·p·min(n, p): an SVD then takes well under a millisecond.
DENSE = 2**22  # A sparse table of up to so many cells may be made dense for an SVD.
ENTRY_FLOPS = 100  # BLAS does so many operations while a step of Krylov passes over one sparse entry.


def choose_solver(n_samples: int, n_features: int, n_components: int, n_entries: int | None = None) -> Solver:
    """Give the cheapest solver for a table of this shape. `n_entries` counts those of a sparse one.

    - `svd` decomposes a small table itself.
    - `krylov` multiplies a few vectors by a table whose sides are both long, and forms no square matrix.
    - `covariance` forms the n_features × n_features matrix of a tall table.
    - `gram` forms the n_samples × n_samples matrix of a wide table.

    The last two leave it to `eigen.leading_of` whether LAPACK or Krylov then solves their matrix.
    """
    short = min(n_samples, n_features)
    if (flops := n_samples * n_features * short) <= SMALL:
        return "svd"
    if n_entries is None:
        is_large = short > 120 * eigen.block_width(n_components)
    else:
        is_cheaper = ENTRY_FLOPS * (20 + n_components) * n_entries < flops + eigen.direct_flops(short)
        is_large = is_cheaper and eigen.suits_krylov(short, n_components, sparse.WIDTH)
    return "krylov" if is_large else "covariance" if n_samples >= n_features else "gram"


def fit(rows: Matrix, selection: ComponentSelection, *, center: bool = True, scale: bool = False) -> PcaSolution:
    """Give the PCA of the rows (n_samples × n_features), as R's `prcomp` does with the same `center` and `scale`."""
    n_samples, n_features = rows.shape
    n_components = selection.to_solve(min(n_samples, n_features))
    solver = choose_solver(n_samples, n_features, n_components, rows.size if is_sparse(rows) else None)
    _require_resources(solver, rows, n_components)
    in_single = solver == "covariance" and single.suits(rows, n_components)
    if in_single and (solution := _in_single(rows, selection, center=center, scale=scale)):
        return solution
    moments = Moments.of(rows, diagonal=solver != "covariance")
    report(0.5)
    if solver == "covariance":
        return of_moments(
            moments,
            lambda: ScatterRoot.refine(moments, lambda through: Moments.of(rows, through)),
            selection,
            center=center,
            scale=scale,
        )
    scaling = _scaling(moments, center, scale)
    if solver in ("gram", "krylov"):
        solution = _by_products(rows, scaling, selection, by_krylov=solver == "krylov")
        if solution is not None:
            return solution
    rows = dense(rows, "Finding components a million times weaker than the first", "Ask for fewer components")
    reserve(rows.nbytes + 8 * (3 * rows.size + 6 * min(rows.shape) ** 2))
    return _by_svd(standardised(rows, scaling), scaling, selection)


def _require_resources(solver: Solver, rows: Matrix, n_components: int) -> None:
    """State the solver's memory and its longest calls, so that large work moves on before it reads the rows."""
    short = min(rows.shape)
    copy_cells = 0 if solver == "covariance" else rows.size
    n_vectors = eigen.narrow_capacity(n_components) if is_sparse(rows) else 30 * eigen.block_width(n_components)
    solver_cells = short * (n_vectors if solver == "krylov" else 5 * short)
    result_cells = sum(rows.shape) * n_components
    cure = "Send a smaller table" if solver == "krylov" or not is_sparse(rows) else "Ask for fewer components"
    reserve(n_bytes(rows) + 8 * (copy_cells + solver_cells + result_cells), cure)
    if solver == "krylov":
        leave_event_loop()
    else:
        expect(flops=rows.size * short + eigen.direct_flops(short), cells=2 * rows.size)


def of_moments(
    moments: Moments, find_root: Callable[[], ScatterRoot], selection: ComponentSelection, *, center: bool, scale: bool
) -> PcaSolution:
    """Give the PCA of rows that are known by their moments, with the whole scatter matrix.

    `find_root` is called only if the scatter cannot resolve the smallest selected eigenvalue.
    """
    scaling = _scaling(moments, center, scale)
    products = moments.scatter if center else moments.scatter + np.outer(scaling.n_samples * scaling.mean, scaling.mean)
    weights = scaling.weights / np.sqrt(scaling.n_samples - 1)
    covariance = products * weights
    covariance *= weights[:, None]
    found = eigen.leading_of(covariance, selection.to_solve(scaling.max_rank))
    if n_components := _n_resolved(found.values, scaling, selection):
        rest = partial(found.norm_beyond, n_components, covariance)
        return _solution(scaling, found.values, found.vectors[:, :n_components], rest)
    return _by_root(find_root().root, scaling, selection)


def of_scatter_root(scatter: ScatterRoot, selection: ComponentSelection, *, center: bool, scale: bool) -> PcaSolution:
    """Give the PCA of rows that are known by the root of their scatter."""
    if len(scatter.root) >= scatter.root.shape[1]:
        return of_moments(scatter.moments(), lambda: scatter, selection, center=center, scale=scale)
    return _by_root(scatter.root, _scaling(scatter.moments(diagonal=True), center, scale), selection)


def _scaling(moments: Moments, center: bool, scale: bool) -> Scaling:
    scaling = Scaling.of(moments, center=center, scale=scale)
    if scaling.total_variance < 1e-305:
        raise DegenerateData("Every row is the same, so there is no variance to analyse. Send rows that differ.")
    return scaling


def _in_single(rows: Array, selection: ComponentSelection, *, center: bool, scale: bool) -> PcaSolution | None:
    """Give the PCA from products in float32, or None if they cannot resolve it."""
    scaling = _scaling(Moments.of(rows, diagonal=True), center, scale)
    if (found := single.leading(rows, scaling, selection.to_solve(scaling.max_rank))) is None:
        return None
    values, vectors, rest = found
    is_resolved = _n_resolved(values, scaling, selection) == len(values)
    return _solution(scaling, values, vectors, lambda: rest) if is_resolved else None


def _by_root(root: Array, scaling: Scaling, selection: ComponentSelection) -> PcaSolution:
    """Give the PCA by an SVD of the scatter's root."""
    if not scaling.centred:
        root = np.vstack([root, np.sqrt(scaling.n_samples) * scaling.mean])
    return _by_svd(root * scaling.weights, scaling, selection)


def _by_products(
    rows: Matrix, scaling: Scaling, selection: ComponentSelection, *, by_krylov: bool
) -> PcaSolution | None:
    """Give the PCA from the product of the table's short side, or None if only an SVD can resolve it."""
    n_samples, n_features = rows.shape
    n_components = selection.to_solve(scaling.max_rank)
    # Krylov works among the samples only if they are far fewer than the features.
    is_wide = n_features > 1.5 * n_samples if by_krylov else n_features > n_samples
    side = ShortSide.of(rows, scaling, is_wide)
    found, product = side.krylov(n_components) if by_krylov else None, None
    if found is None:
        product = side.formed()
        found = eigen.leading_of(product, n_components)
    report(0.8)
    n_kept = _n_resolved(found.values, scaling, selection, float(side.offset @ side.offset))
    vectors = side.axes(found.vectors[:, : n_kept or n_components])
    if n_kept:
        rest = None if product is None else partial(found.norm_beyond, n_kept, product)
        solution = _solution(scaling, found.values, vectors / np.linalg.norm(vectors, axis=0), rest)
        if solution.residual_width is None and is_sparse(rows):  # The residual of counts is far from white noise.
            total, squares = side.spectrum_beyond(found.vectors[:, :n_kept].T)
            return replace(solution, residual_width=total**2 / squares if 0 < squares < np.inf else None)
        return solution
    if is_sparse(rows):
        return _by_deflation(replace(side, is_wide=False), selection) if n_samples * n_features > DENSE else None
    is_thin = eigen.suits_krylov(min(rows.shape), n_components)
    return _if_low_rank(rows, vectors, scaling, selection) if is_thin else None


def _by_deflation(side: ShortSide, selection: ComponentSelection) -> PcaSolution | None:
    """Give the PCA of a large sparse table whose rank is low, or whose first components dwarf the others."""
    scaling = side.scaling
    if (found := side.deflated(selection.to_solve(scaling.max_rank))) is None:
        return None
    values, vectors, rest = found
    if (left := scaling.total_variance - values.sum()) > 1e-12 * values[0]:  # Below that, the estimate is better.
        rest = float(left)
    n_components = selection.keep(values, scaling.total_variance)
    solution = PcaSolution(scaling, _oriented(vectors, scaling), values, rest, None if rest else 0.0)
    return solution.derive(np.ones(n_components))


def _if_low_rank(rows: Array, vectors: Array, scaling: Scaling, selection: ComponentSelection) -> PcaSolution | None:
    """Give the PCA by a thin SVD if `vectors` span the rows, and None if they do not."""
    reserve(3 * 8 * rows.size)
    expect(flops=4 * rows.size * vectors.shape[1])
    data = standardised(rows, scaling)
    left = np.linalg.qr(data @ np.linalg.qr(vectors).Q).Q
    thin = left.T @ data
    rest = sum(map_unordered(lambda at: np.square(data[at] - left[at] @ thin).sum(), row_blocks(data.shape, 64)))
    rounding = (max(data.shape) * EPSILON * np.linalg.norm(thin, 2)) ** 2
    rounding += scaling.n_samples * np.square(EPSILON * scaling.center * scaling.weights).sum()
    return _by_svd(thin, scaling, selection) if rest <= rounding else None


def _n_resolved(values: Array, scaling: Scaling, selection: ComponentSelection, uncentred: float = 0) -> int:
    """Give the number of components to keep, or 0 if a product cannot resolve them or tell whether more follow."""
    values = values[: scaling.max_rank]
    n_components, floor = selection.needs(values, scaling.total_variance), RESOLUTION * (values[0] + uncentred / 10)
    more_follow = scaling.total_variance - values[:n_components].sum() > floor
    if values[n_components - 1] <= floor or not (more_follow or n_components == scaling.max_rank):
        return 0
    return selection.keep(values, scaling.total_variance)


def _solution(scaling: Scaling, values: Array, vectors: Array, rest: Callable[[], float] | None) -> PcaSolution:
    """Assemble a solution from eigenpairs. `rest` gives √Σλ² of those left out, if the solver can tell."""
    n_components = vectors.shape[1]
    residual = 0.0 if n_components == scaling.max_rank else scaling.total_variance - float(values[:n_components].sum())
    residual_width: float | None = None if residual else 0.0
    if residual and rest:
        residual_width = (residual / rest()) ** 2
    spectrum = values[: scaling.max_rank]
    return PcaSolution(
        scaling, _oriented(vectors, scaling), spectrum[spectrum > 1e-10 * values[0]], residual, residual_width
    )


def _by_svd(data: Array, scaling: Scaling, selection: ComponentSelection) -> PcaSolution:
    """Give the PCA by an SVD of any matrix whose product with itself is that of the standardised rows."""
    expect(flops=_svd_flops(data))
    if len(data) > 2 * data.shape[1]:
        data = triangular(data)
    vectors, singular, _ = scipy.linalg.svd(data.T, full_matrices=False, check_finite=False)
    spectrum = np.square(singular[: _rank(singular, vectors, scaling)]) / (scaling.n_samples - 1)
    if not len(spectrum):
        raise DegenerateData("The rows differ only by rounding, so there is no variance to analyse.")
    n_components = selection.keep(spectrum, scaling.total_variance)
    residual = float(spectrum[n_components:].sum())
    residual_width = 1 / float(np.square(spectrum[n_components:] / residual).sum()) if residual else 0.0
    return PcaSolution(scaling, _oriented(vectors[:, :n_components], scaling), spectrum, residual, residual_width)


def _svd_flops(data: Array) -> int:
    """Give the operations of a thin SVD with its vectors (Golub and Van Loan, 8.6)."""
    short = min(data.shape)
    return int(6 * data.size * short + 20 * short**3)


def _rank(singular: Array, vectors: Array, scaling: Scaling) -> int:
    """Count the singular values above the solver's rounding, and above the data's own under a large offset."""
    n_samples, n_features = scaling.n_samples, len(scaling.mean)
    offsets = np.linalg.norm(vectors * (EPSILON * scaling.center * scaling.weights)[:, None], axis=0)
    noise = max(n_samples, n_features) * EPSILON * singular[0] + (np.sqrt(n_samples) + np.sqrt(n_features)) * offsets
    return min(int(np.logical_and.accumulate(singular > noise).sum()), scaling.max_rank)


def _oriented(vectors: Array, scaling: Scaling) -> Array:
    """Give the vectors with zero loadings for constant features, and with their largest loadings positive."""
    vectors = np.where(scaling.spread[:, None] > 0, vectors, 0)
    return np.ascontiguousarray(vectors * eigen.signs(vectors) + 0.0)  # Adding 0 turns −0.0 into 0.0.
