"""Distances between rows, as SciPy defines them, a tile at a time from BLAS or a compiled kernel.

To add a metric, add an entry to `METRICS`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import TYPE_CHECKING, Literal

import numpy as np
from scipy.spatial.distance import cdist

from lowdim.matrix import Array
from lowdim.numerics.compiled import load_kernels
from lowdim.numerics.parallel import map_threads, map_unordered, row_blocks, slices, until_deadline
from lowdim.numerics.pca_solution import squared_norms
from lowdim.resources import expect, reserve

Tile = Callable[[slice, slice], Array]
"""Gives the distances from a slice of the rows to a slice of the others."""

SMALL = 3_000_000  # In pairs × features. SciPy then takes a few milliseconds, and Numba need not be loaded.
TILE = 256


@dataclass(frozen=True)
class MetricDefinition:
    """How a metric is computed, and what the rest of lowdim must know about it."""

    tiles: Callable[[Array, Array], Tile]
    """Prepares the rows and the others, and gives the function that computes a tile."""
    needs_abundances: bool = False
    """Whether negative values are refused."""
    units_matter: bool = False
    """Whether a feature in large units outweighs the others."""
    zeros_are_neutral: bool = True
    """Whether a feature that is zero in both rows adds nothing. It still counts in the divisor of a mean."""
    is_mean: bool = False
    """Whether the distance is divided by the number of features."""
    undefined_for: Literal["", "all zeros", "constant"] = ""
    """The kind of row that has no distance to any other."""


def _elementwise(name: str, rows: Array, others: Array) -> Tile:
    """Give tiles of a sum, or maximum, of one term for each feature. Hamming's comes as a count.

    `name` is both SciPy's name of the metric and that of its kernel.
    """
    if len(rows) * others.size <= SMALL or len(rows) < 4:
        expect(cells=len(rows) * others.size)
        whole = cdist(rows, others, name)
        if name == "hamming":
            whole *= rows.shape[1]
        return lambda down, across: whole[down, across]
    kernels = load_kernels("distances")
    padding = (0, -rows.shape[1] % kernels.DEPTH)
    padded = np.pad(rows, ((0, 0), padding)) if padding[1] or not rows.flags.writeable else rows
    panel = cache(lambda start: np.ascontiguousarray(np.pad(others[start : start + TILE].T, (padding, (0, 0)))))

    def tile(down: slice, across: slice) -> Array:
        block = np.zeros((down.stop - down.start, across.stop - across.start))
        getattr(kernels, name)(padded[down], panel(across.start), block)
        return block

    return tile


def _squared_euclidean(rows: Array, others: Array) -> Tile:
    """Give tiles of |x|² + |y|² − 2x·y about a common centre. Close pairs would cancel, and are measured directly."""
    if rows.shape[1] <= 32 or len(rows) * others.size <= SMALL:
        return _elementwise("sqeuclidean", rows, others)
    centre = others[:: max(1, len(others) // 64)].mean(axis=0)
    left = rows - centre
    right = left if others is rows else others - centre
    left_norms, right_norms = squared_norms(left), squared_norms(right)

    def tile(down: slice, across: slice) -> Array:
        norms = left_norms[down, None] + right_norms[across]
        block: Array = left[down] @ right[across].T
        block *= -2
        block += norms
        close = block < 1e-4 * norms
        if others is rows and down == across:
            np.fill_diagonal(close, False)
        for i in until_deadline(np.flatnonzero(close.any(axis=1))):
            block[i, close[i]] = squared_norms(others[across][close[i]] - rows[down][i])
        return block

    return tile


def _euclidean(rows: Array, others: Array) -> Tile:
    squared = _squared_euclidean(rows, others)
    return lambda down, across: np.sqrt(squared(down, across))


def _angular(rows: Array, others: Array, *, centre: bool) -> Tile:
    """Give tiles of 1 − cos θ, as half the squared distance between unit vectors, which keeps small angles exact."""
    left = _unit_rows(rows, centre)
    squared = _squared_euclidean(left, left if others is rows else _unit_rows(others, centre))
    return lambda down, across: squared(down, across) / 2


def _unit_rows(rows: Array, centre: bool) -> Array:
    unit = np.empty_like(rows)

    def fill(at: slice) -> None:
        block = rows[at] - rows[at].mean(axis=1, keepdims=True) if centre else rows[at]
        np.divide(block, np.sqrt(np.square(block).sum(axis=1, keepdims=True)), out=unit[at])

    map_unordered(fill, row_blocks(rows.shape))
    return unit


def _braycurtis(rows: Array, others: Array) -> Tile:
    """Give tiles of Σ|x − y| / Σ|x + y|. For counts, the second sum is just the two rows' totals."""
    gaps = _elementwise("cityblock", rows, others)
    if min(rows.min(), others.min()) < 0:
        sums = _elementwise("cityblock", rows, -others)
        return lambda down, across: gaps(down, across) / sums(down, across)
    left, right = rows.sum(axis=1), others.sum(axis=1)
    return lambda down, across: gaps(down, across) / (left[down, None] + right[across])


def _jaccard(rows: Array, others: Array) -> Tile:
    """Give tiles of the share of features present in only one of two rows, among those present in either."""
    exact = np.float32 if rows.shape[1] < 2**23 else np.float64
    left = (rows != 0).astype(exact)
    right = left if others is rows else (others != 0).astype(exact)
    left_counts, right_counts = left.sum(axis=1), right.sum(axis=1)

    def tile(down: slice, across: slice) -> Array:
        shared = left[down] @ right[across].T
        either = left_counts[down, None] + right_counts[across] - shared
        block: Array = np.divide(either - shared, np.maximum(either, 1), dtype=np.float64)
        return block

    return tile


def _hamming(rows: Array, others: Array) -> Tile:
    counts = _elementwise("hamming", rows, others)
    return lambda down, across: counts(down, across) / rows.shape[1]


METRICS: dict[str, MetricDefinition] = {
    "euclidean": MetricDefinition(_euclidean, units_matter=True),
    "braycurtis": MetricDefinition(_braycurtis, needs_abundances=True),
    "jaccard": MetricDefinition(_jaccard, needs_abundances=True),
    "cityblock": MetricDefinition(partial(_elementwise, "cityblock"), units_matter=True),
    "cosine": MetricDefinition(partial(_angular, centre=False), undefined_for="all zeros"),
    "correlation": MetricDefinition(partial(_angular, centre=True), zeros_are_neutral=False, undefined_for="constant"),
    "canberra": MetricDefinition(partial(_elementwise, "canberra")),
    "chebyshev": MetricDefinition(partial(_elementwise, "chebyshev"), units_matter=True),
    "hamming": MetricDefinition(_hamming, is_mean=True),
}

if TYPE_CHECKING:
    Metric = str
else:
    Metric = Literal[tuple(METRICS)]


def distances(rows: Array, others: Array | None, metric: Metric) -> Array:
    """Give the distances from each row to each of `others` (n_samples × n_others), or among the rows if it is None.

    A distance is NaN or infinite where the metric is undefined.
    """
    is_symmetric = others is None
    n_samples, n_features = rows.shape
    n_others = n_samples if others is None else len(others)
    n_inputs = rows.size if others is None else rows.size + others.size
    n_pairs = n_samples * n_others
    reserve(8 * (n_pairs + 3 * n_inputs), f"Send fewer samples, since memory grows as {n_samples:,} × {n_others:,}")
    expect(flops=2 * n_pairs * n_features, cells=n_inputs + n_pairs)  # No metric costs less than rows·othersᵀ.
    rows = np.ascontiguousarray(rows, dtype=np.float64)
    others = rows if others is None else np.ascontiguousarray(others, dtype=np.float64)
    tile = METRICS[metric].tiles(rows, others)
    out = np.empty((n_samples, n_others))

    def fill(pair: tuple[slice, slice]) -> None:
        down, across = pair
        with np.errstate(all="ignore"):
            block = tile(down, across)
        if is_symmetric and down == across:
            block = np.triu(block, 1)
            block += block.T
        out[down, across] = block
        if is_symmetric:
            out[across, down] = block.T

    pairs = [(down, across) for across in slices(n_others, TILE) for down in slices(n_samples, TILE)]
    if is_symmetric:
        pairs = [(down, across) for down, across in pairs if down.start <= across.start]
    map_threads(fill, pairs)
    return out


def undefined_rows(rows: Array, metric: Metric) -> Array:
    """Tell for each row whether the metric is undefined for it, as an angle is for a row with no direction."""
    match METRICS[metric].undefined_for:
        case "constant":
            return np.asarray(rows.min(axis=1) == rows.max(axis=1))
        case "all zeros":
            return ~np.asarray(rows.any(axis=1))
        case "":
            return np.zeros(len(rows), dtype=bool)
