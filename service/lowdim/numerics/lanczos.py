"""Block Lanczos with full reorthogonalisation, and thick restarts (Wu and Simon, 2000) when its basis is full."""

from collections.abc import Callable

import numpy as np

from lowdim.matrix import Array
from lowdim.resources import check_deadline

Operator = Callable[[Array], Array]
"""Multiplies each row of a block by a symmetric matrix."""

RESIDUAL = 1e-10  # Relative to each eigenvalue. Its error goes as the square of this.
ROUNDING = 2e-14  # Relative to the operator's norm: what multiplying by it can resolve.


class Lanczos:
    """An orthonormal basis in rows, the operator as seen in it, and what its last block's image leaves outside it."""

    def __init__(self, operator: Operator, size: int, width: int, capacity: int) -> None:
        self._operator, self._width = operator, width
        self._basis, self._projected = np.empty((capacity, size)), np.zeros((capacity, capacity))
        self._outside = np.random.default_rng(0).uniform(-1, 1, (width, size))
        self._end = 0
        self._coupled = 0  # In exact arithmetic, the next image is orthogonal to the vectors before this one.
        self._image_size = np.inf
        self._lowest = np.inf  # The least Ritz value so far, which a restart would forget.
        self._unit = 0.0  # Keeps squares in range, whatever the data's units.

    def converge(self, n_pairs: int, most_steps: int, watch_below: float | None) -> tuple[Array, Array, float] | None:
        """Give the largest eigenvalues, their vectors as columns, and an upper bound of the lowest; or None."""
        next_check = n_pairs // self._width + 2
        for number in range(1, most_steps + 1):
            check_deadline()
            self._extend()
            is_full = self._end + self._width > len(self._basis)
            if number < next_check and not is_full:
                continue
            values, weights = np.linalg.eigh(self._projected[: self._end, : self._end])
            values, weights = values[::-1], weights[:, ::-1].T
            self._lowest = min(self._lowest, float(values[-1]))
            if (excess := self._excess(values, weights, n_pairs, watch_below)) <= 1:
                vectors = weights[:n_pairs] @ self._basis[: self._end]
                return values[:n_pairs] * self._unit, vectors.T, self._lowest * self._unit
            if is_full and number < most_steps:
                self._restart(values, weights, (2 * n_pairs + self._end) // 3)
            # A check costs about a step, and a step seldom gains two digits.
            steps_a_check = 30 * self._end**3 // (self._basis.shape[1] * self._width) ** 2
            next_check = number + max(int(np.log10(excess) / 1.5), min(steps_a_check, 8))
        return None

    def _extend(self) -> None:
        """Add a block to the basis, and multiply it by the operator."""
        new = slice(self._end, self._end + self._width)
        self._basis[new] = _orthonormalise(self._outside, self._basis[: new.start], self._image_size)
        image = self._operator(self._basis[new])
        self._unit = self._unit or float(np.abs(image).max()) or 1.0
        image = image / self._unit
        self._projected[new] = 0
        for against in (slice(self._coupled, new.stop), slice(0, new.stop)):  # The second round removes rounding.
            self._image_size = float(np.linalg.norm(image))
            shares = image @ self._basis[against].T
            image -= shares @ self._basis[against]
            self._projected[new, against] += shares
        self._outside, self._end, self._coupled = image, new.stop, new.start

    def _excess(self, values: Array, weights: Array, n_pairs: int, watch_below: float | None) -> float:
        """Give the worst residual of the leading Ritz pairs, as a multiple of what is allowed."""
        chosen = np.r_[:n_pairs, -1]
        root = np.asarray(np.linalg.qr(self._outside.T, mode="r"))
        residuals = np.linalg.norm(weights[chosen, -self._width :] @ root.T, axis=1)
        tolerance = RESIDUAL * np.abs(values[:n_pairs]) + ROUNDING * np.abs(values).max()
        excess = float((residuals[:-1] / (tolerance + 1e-300)).max())
        undecided = watch_below is not None and values[-1] - residuals[-1] < watch_below * values[0] <= self._lowest
        return max(excess, 2.0) if undecided else excess

    def _restart(self, values: Array, weights: Array, n_kept: int) -> None:
        """Shrink the basis to its best Ritz vectors."""
        self._basis[:n_kept] = weights[:n_kept] @ self._basis[: self._end]
        self._projected[:n_kept, :n_kept] = np.diag(values[:n_kept])
        self._end, self._coupled = n_kept, 0


def _orthonormalise(block: Array, basis: Array, size: float) -> Array:
    """Give orthonormal rows that span a block which is orthogonal to `basis`, to within rounding of `size`.

    Where the block is far smaller than that, as in an exhausted space, its directions are projected twice more.
    """
    block, least = _orthonormal_rows(block)
    if least > 1e-2 * size:
        return _orthonormal_rows(block)[0]
    for _ in range(2):
        block, _ = _orthonormal_rows(block - (block @ basis.T) @ basis)
    return block


def _orthonormal_rows(block: Array) -> tuple[Array, float]:
    """Give orthonormal rows and the least singular value. QR is slow on thin blocks, so it is the last resort."""
    values, vectors = np.linalg.eigh(block @ block.T)
    if values[0] > 1e-10 * values[-1]:
        return (vectors / np.sqrt(values)).T @ block, float(np.sqrt(values[0]))
    return np.linalg.qr(block.T).Q.T, 0.0
