"""Distances between rows, as SciPy defines them, a tile at a time from BLAS or a compiled kernel."""

from collections.abc import Callable
from functools import cache
from typing import Any, Literal

import numpy as np
from scipy.spatial.distance import cdist

from lowdim.numerics.parallel import each, row_blocks, slices, spread
from lowdim.numerics.pca_solution import squared_norms
from lowdim.resources import claim
from lowdim.table import Array

Metric = Literal[
    "euclidean", "braycurtis", "jaccard", "cityblock", "cosine", "correlation", "canberra", "chebyshev", "hamming"
]
Tile = Callable[[slice, slice], Array]

SMALL = 3_000_000  # In pairs × features. SciPy then takes a few milliseconds, and Numba need not be loaded.
TILE = 256


def distances(rows: Array, others: Array | None, metric: Metric) -> Array:
    """From each row to each of `others`, or to each row. NaN or infinity where the metric is undefined."""
    count, width = len(rows), len(rows if others is None else others)
    claim(
        memory=8 * (count * width + 3 * rows.size + (0 if others is None else 3 * others.size)),
        seconds=count * width * (rows.shape[1] + 4) * 3e-9,
        cure=f"Send fewer samples, since memory grows as {count:,} × {width:,}",
    )
    rows = np.ascontiguousarray(rows, dtype=np.float64)
    tile = _TILES[metric](rows, rows if others is None else np.ascontiguousarray(others, dtype=np.float64))
    out = np.empty((count, width))

    def fill(pair: tuple[slice, slice]) -> None:
        down, across = pair
        with np.errstate(all="ignore"):
            block = tile(down, across)
        if others is None and down == across:
            block = np.triu(block, 1)
            block += block.T
        out[down, across] = block
        if others is None:
            out[across, down] = block.T

    pairs = [(down, across) for across in slices(width, TILE) for down in slices(count, TILE)]
    spread(fill, [pair for pair in pairs if others is not None or pair[0].start <= pair[1].start])
    return out


def _elementwise(name: Any, rows: Array, others: Array) -> Tile:
    """A sum, or maximum, of a term a feature. Hamming's comes as a count."""
    if len(rows) * others.size <= SMALL or len(rows) < 4:
        whole = cdist(rows, others, name) * (rows.shape[1] if name == "hamming" else 1)
        return lambda down, across: whole[down, across]
    from lowdim.numerics import kernels

    padding = (0, -rows.shape[1] % kernels.DEPTH)
    padded = np.pad(rows, ((0, 0), padding)) if padding[1] or not rows.flags.writeable else rows
    panel = cache(lambda start: np.ascontiguousarray(np.pad(others[start : start + TILE].T, (padding, (0, 0)))))

    def tile(down: slice, across: slice) -> Array:
        block = np.zeros((down.stop - down.start, across.stop - across.start))
        getattr(kernels, name)(padded[down], panel(across.start), block)
        return block

    return tile


def _squared_euclidean(rows: Array, others: Array) -> Tile:
    """|x|² + |y|² − 2x·y about a common centre, and directly for the close pairs, where that cancels."""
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
        for i in np.flatnonzero(close.any(axis=1)):
            block[i, close[i]] = squared_norms(others[across][close[i]] - rows[down][i])
        return block

    return tile


def _euclidean(rows: Array, others: Array) -> Tile:
    squared = _squared_euclidean(rows, others)
    return lambda down, across: np.sqrt(squared(down, across))


def _angular(rows: Array, others: Array, *, centre: bool) -> Tile:
    """1 − cos θ is half the squared distance between unit vectors, which keeps small angles exact."""
    left = _unit_rows(rows, centre)
    squared = _squared_euclidean(left, left if others is rows else _unit_rows(others, centre))
    return lambda down, across: squared(down, across) / 2


def _unit_rows(rows: Array, centre: bool) -> Array:
    unit = np.empty_like(rows)

    def fill(at: slice) -> None:
        block = rows[at] - rows[at].mean(axis=1, keepdims=True) if centre else rows[at]
        np.divide(block, np.sqrt(np.square(block).sum(axis=1, keepdims=True)), out=unit[at])

    each(fill, row_blocks(rows.shape))
    return unit


def undefined_rows(rows: Array, metric: Metric) -> Array:
    """Marks the rows that have no direction, and so no angle to any other."""
    if metric == "correlation":
        return np.asarray(rows.min(axis=1) == rows.max(axis=1))
    return ~np.asarray(rows.any(axis=1)) if metric == "cosine" else np.zeros(len(rows), dtype=bool)


def _braycurtis(rows: Array, others: Array) -> Tile:
    """Σ|x − y| / Σ|x + y|. For counts, the second sum is just the two rows' totals."""
    gaps = _elementwise("cityblock", rows, others)
    if min(rows.min(), others.min()) < 0:
        sums = _elementwise("cityblock", rows, -others)
        return lambda down, across: gaps(down, across) / sums(down, across)
    left, right = rows.sum(axis=1), others.sum(axis=1)
    return lambda down, across: gaps(down, across) / (left[down, None] + right[across])


def _jaccard(rows: Array, others: Array) -> Tile:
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


_TILES: dict[Metric, Callable[[Array, Array], Tile]] = {
    "euclidean": _euclidean,
    "braycurtis": _braycurtis,
    "jaccard": _jaccard,
    "cityblock": lambda rows, others: _elementwise("cityblock", rows, others),
    "cosine": lambda rows, others: _angular(rows, others, centre=False),
    "correlation": lambda rows, others: _angular(rows, others, centre=True),
    "canberra": lambda rows, others: _elementwise("canberra", rows, others),
    "chebyshev": lambda rows, others: _elementwise("chebyshev", rows, others),
    "hamming": _hamming,
}
