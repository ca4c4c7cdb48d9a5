"""Distances between dense or sparse rows, as SciPy defines them, and UniFrac as scikit-bio does.

To add a metric, add an entry to `METRICS`, and its formula to `tiles`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Literal

import numpy as np

from lowdim.matrix import Array, Either, by_column, is_sparse, marked, row_sums, with_stored
from lowdim.numerics import tiles
from lowdim.numerics.parallel import map_threads, slices, until_deadline
from lowdim.numerics.pcoa import ROUNDING
from lowdim.numerics.rows import Rows, canonical
from lowdim.numerics.sparse_distances import TILE, Tile
from lowdim.resources import expect, reserve

MOSTLY_ZEROS = 0.15  # Below this share of entries, an array is worth making sparse.


@dataclass(frozen=True)
class MetricDefinition:
    """How a metric is computed, and what the rest of lowdim must know about it."""

    tiles: Callable[[Rows, Rows], Tile]
    """Prepares the rows and the others, and gives the function that computes a tile."""
    needs_abundances: bool = False
    """Whether negative values are refused."""
    counts_presence: bool = False
    """Whether it asks only which features a row has."""
    units_matter: bool = False
    """Whether a feature in large units outweighs the others."""
    zeros_are_neutral: bool = True
    """Whether a feature that is zero in both rows adds nothing. It still counts in the divisor of a mean."""
    is_mean: bool = False
    """Whether the distance is divided by the number of features."""
    undefined_for: Literal["", "all zeros", "constant"] = ""
    """The kind of row that has no distance to any other."""
    skips_zeros: bool = False
    """Whether an array that is mostly zeros is measured faster as a sparse matrix."""
    is_abrupt: bool = False
    """Whether a rounding error in a cell can count as much as any other difference."""
    on_branches: Literal["", "presence", "shares"] = ""
    """For UniFrac, what is spread over the branches of a tree. The rows to measure are then `Branches.spread`'s."""


_cityblock = partial(tiles.elementwise, "cityblock")

METRICS: dict[str, MetricDefinition] = {
    "euclidean": MetricDefinition(tiles.euclidean, units_matter=True),
    "braycurtis": MetricDefinition(tiles.braycurtis, needs_abundances=True, skips_zeros=True),
    "jaccard": MetricDefinition(tiles.jaccard, needs_abundances=True, counts_presence=True),
    "cityblock": MetricDefinition(_cityblock, units_matter=True, skips_zeros=True),
    "cosine": MetricDefinition(tiles.cosine, undefined_for="all zeros"),
    "correlation": MetricDefinition(tiles.correlation, zeros_are_neutral=False, undefined_for="constant"),
    "canberra": MetricDefinition(partial(tiles.elementwise, "canberra"), skips_zeros=True, is_abrupt=True),
    "chebyshev": MetricDefinition(partial(tiles.elementwise, "chebyshev"), units_matter=True),
    "hamming": MetricDefinition(tiles.hamming, is_mean=True, skips_zeros=True, is_abrupt=True),
    "unweighted_unifrac": MetricDefinition(
        tiles.soergel, needs_abundances=True, counts_presence=True, on_branches="presence"
    ),
    "weighted_unifrac": MetricDefinition(_cityblock, needs_abundances=True, on_branches="shares"),
}
PLAIN_METRICS = [name for name, definition in METRICS.items() if not definition.on_branches]
"""Those that need no tree."""

if TYPE_CHECKING:
    Metric = str
else:
    Metric = Literal[tuple(METRICS)]


def distances(rows: Either, others: Either | Rows | None, metric: Metric) -> Array:
    """Give the distances from each row to each of `others` (n_samples × n_others), or among the rows if it is None.

    The rows may have further features, in which `others` count as zeros. As `Rows`, they keep what is made of them for
    the next call. A distance is NaN or infinite where the metric is undefined.
    """
    is_symmetric = others is None
    left = Rows(rows)
    right = left if is_symmetric else others if isinstance(others, Rows) else Rows(others)
    n_samples, n_others = len(left), len(right)
    _make_room(left, right)
    if not n_samples * n_others:
        return np.empty((n_samples, n_others))
    tile = METRICS[metric].tiles(*_alike(left, right, METRICS[metric]))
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

    pairs = [(down, across) for down in slices(n_samples, TILE) for across in slices(n_others, TILE)]
    if is_symmetric:
        pairs = [(down, across) for down, across in pairs if down.start <= across.start]
    if n_samples * n_others <= TILE**2:  # Threads would cost more than such thin tiles.
        list(map(fill, until_deadline(pairs)))
    else:
        map_threads(fill, pairs)
    return out


def _make_room(rows: Rows, others: Rows) -> None:
    n_pairs = len(rows) * len(others)
    n_cells = rows.values.size + (0 if others is rows else others.values.size)
    cure = f"Send fewer samples, since memory grows as {len(rows):,} × {len(others):,}"
    if rows.is_sparse or others.is_sparse:
        # An entry is held by row and by feature, or among zeros. Each tile has a start for each feature.
        reserve(8 * n_pairs + 48 * n_cells + (32 + 4 * len(others) / TILE) * rows.n_features, cure)
        expect(cells=n_cells + n_pairs)
    else:
        reserve(8 * (n_pairs + 3 * n_cells), cure)
        expect(flops=2 * n_pairs * rows.n_features, cells=n_cells + n_pairs)  # No metric costs less than rows·othersᵀ.


def _alike(rows: Rows, others: Rows, definition: MetricDefinition) -> tuple[Rows, Rows]:
    """Give both sides sparse, or both dense and of one width, whichever is quicker."""
    if len(rows) * len(others) * rows.n_features <= tiles.SMALL:
        sparse = False
    elif rows.is_sparse or others.is_sparse:
        sparse = True
    else:
        may_gain = definition.skips_zeros and min(len(rows), len(others)) >= TILE
        sparse = may_gain and max(rows.density, others.density) < MOSTLY_ZEROS
    rows, others = rows.in_form(sparse=sparse), others.in_form(sparse=sparse)
    if not sparse and (n_further := rows.n_features - others.n_features):
        others = Rows(np.pad(others.values, ((0, 0), (0, n_further))))
    return rows, others


def twins(rows: Either, others: Rows, tolerances: Array) -> tuple[Array, Array]:
    """Find the rows that are one of `others` but for rounding. The result is their positions, and their twins'.

    Such a row is near its twin for its length, and no cell is off by more than its feature's tolerance.
    """
    apart = distances(rows, others, "euclidean")
    nearest = apart.argmin(axis=1)
    at = np.flatnonzero(apart.min(axis=1) <= ROUNDING * others.lengths[nearest])
    if len(at):
        candidates = canonical(others.values[nearest[at]])
        candidates.resize(len(at), rows.shape[1])
        gaps = canonical(rows[at]) - candidates
        at = at[row_sums(with_stored(gaps, np.abs(gaps.data) > by_column(gaps, tolerances))) == 0]
    return at, nearest[at]


def is_better_sparse(rows: Either, metric: Metric) -> bool:
    """Tell whether rows that others will be measured against are best kept as a sparse matrix."""
    if is_sparse(rows) or not METRICS[metric].skips_zeros or rows.size <= tiles.SMALL:
        return is_sparse(rows)
    return bool(np.count_nonzero(rows != 0) < MOSTLY_ZEROS * rows.size)


def undefined_rows(rows: Either, metric: Metric) -> Array:
    """Tell for each row whether the metric is undefined for it, as an angle is for a row with no direction."""
    match METRICS[metric].undefined_for:
        case "constant":
            ends = rows.copy() if is_sparse(rows) else rows  # SciPy would sort the entries in place.
            lowest, highest = (end.toarray() if is_sparse(rows) else end for end in (ends.min(1), ends.max(1)))
            return np.asarray(lowest == highest)
        case "all zeros":
            return np.asarray(row_sums(marked(rows, lambda cells: cells != 0)) == 0)
        case "":
            return np.zeros(rows.shape[0], dtype=bool)
