"""The exact PCA of float32 rows, for little more than the cost of their products in float32.

Those products give axes that err by about 1e-7. One pass in float64 measures their residuals, and a step of Newton's
method on the rough matrix squares that error (Dongarra, Moler and Wilkinson, 1983).
"""

from collections.abc import Iterable

import numpy as np

from lowdim.matrix import Array, Matrix, is_sparse
from lowdim.numerics import eigen
from lowdim.numerics.parallel import row_blocks, summed
from lowdim.numerics.scaling import Scaling

LARGEST_STEP = 1e-5  # What a step leaves is about its square.
LARGEST_FACTOR = 1e30  # Neither a deviation nor a weight may come near the end of float32's range.
LEAST_REST = 1e-5  # Of the total variance. The products' own errors have a norm of about a hundredth of this.
MOST_ROUNDS, MOST_ITERATIONS = 2, 300


def suits(rows: Matrix, n_components: int) -> bool:
    """Tell whether the products are so much of the work that halving them pays for the further pass."""
    n_samples, n_features = rows.shape
    is_single = not is_sparse(rows) and rows.dtype == np.float32
    return is_single and max(700, 12 * n_components) <= n_features <= min(n_samples / 2, 4096)


def leading(rows: Array, scaling: Scaling, n_pairs: int) -> tuple[Array, Array, float] | None:
    """Give the covariance's largest eigenvalues, their vectors, and the norm of its other eigenvalues.

    None means that float32 cannot hold the rows, tell the last pair from the next, or resolve the others.
    """
    unit = float(scaling.variances.max())  # It keeps the products within float32.
    weights = scaling.weights / np.sqrt(unit * (scaling.n_samples - 1))
    if max(weights.max(), scaling.spread.max()) > LARGEST_FACTOR:
        return None
    rough = _rough_product(rows, scaling.center, weights)
    found = eigen.leading(lambda block: block @ rough, lambda: rough, len(rough), n_pairs, width=16)
    vectors = found.vectors[:, :n_pairs]
    for _ in range(MOST_ROUNDS):
        image = weights[:, None] * _exact_product(rows, scaling.center, weights[:, None] * vectors)
        values, turn = np.linalg.eigh(vectors.T @ image)
        values, vectors, image = values[::-1], vectors @ turn[:, ::-1], image @ turn[:, ::-1]
        residuals = image - vectors * values
        if (steps := _newton_steps(rough, values, vectors, residuals)) is None:
            return None
        values, vectors = values + _dots(residuals, steps), np.linalg.qr(vectors + steps).Q
        if np.linalg.norm(steps, axis=0).max() < LARGEST_STEP:
            rough -= vectors * values @ vectors.T
            rest = float(np.linalg.norm(rough)) * unit
            return (values * unit, vectors, rest) if rest > LEAST_REST * scaling.total_variance else None
    return None


def _rough_product(rows: Array, center: Array, weights: Array) -> Array:
    """Give ZᵀZ for Z = (rows − center)·weights. Each block's product is in float32, and their sum in float64."""
    origin, factors = center.astype(np.float32), weights.astype(np.float32)

    def partial_sum(blocks: Iterable[slice]) -> Array:
        total = np.zeros((len(origin), len(origin)))
        for at in blocks:
            block = rows[at] - origin
            block *= factors
            total += block.T @ block
        return total

    product = summed(partial_sum, row_blocks(rows.shape, at_least=2048), len(origin) ** 2)
    offset = (center - origin) * weights
    product -= np.outer(len(rows) * offset, offset)
    return product


def _exact_product(rows: Array, center: Array, vectors: Array) -> Array:
    """Give XᵀX·vectors for X = rows − center."""

    def partial_sum(blocks: Iterable[slice]) -> Array:
        total = np.zeros(vectors.shape[::-1])
        for at in blocks:
            block = rows[at] - center
            total += (block @ vectors).T @ block
        return total

    return summed(partial_sum, row_blocks(rows.shape, at_least=256), vectors.size).T


def _newton_steps(rough: Array, values: Array, vectors: Array, residuals: Array) -> Array | None:
    """Solve (λ − rough)·step = residual for each pair, away from all the vectors, by conjugate gradients."""
    steps, left, directions = np.zeros_like(residuals), residuals.copy(), residuals.copy()
    squares = _dots(left, left)
    enough = 1e-10 * squares + np.square(1e-15 * values)
    for _ in range(MOST_ITERATIONS):
        if not len(at := np.flatnonzero(squares > enough)):
            return steps
        image = directions[:, at] * values[at] - rough @ directions[:, at]
        image -= vectors @ (vectors.T @ image)
        if ((curvatures := _dots(directions[:, at], image)) <= 0).any():
            return None
        steps[:, at] += directions[:, at] * (squares[at] / curvatures)
        left[:, at] -= image * (squares[at] / curvatures)
        before, squares = squares, _dots(left, left)
        directions[:, at] = left[:, at] + directions[:, at] * (squares[at] / before[at])
    return None


def _dots(left: Array, right: Array) -> Array:
    dots: Array = np.einsum("ij,ij->j", left, right)
    return dots
