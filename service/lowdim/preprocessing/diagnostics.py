"""Warnings for a table that was read right, but probably not as it was meant."""

from collections.abc import Iterator

import numpy as np

from lowdim.errors import Caution, listed, quoted
from lowdim.labels import Labels, take
from lowdim.matrix import Array, Matrix, column_sums, is_sparse, marked, row_sums, stored
from lowdim.numerics.pcoa import NOTABLY_NEGATIVE, PcoaSolution
from lowdim.numerics.scaling import Scaling
from lowdim.numerics.spikes import NOTABLE
from lowdim.table import Table

MISSING_CODES = (-99, -99.9, -99.99, -999, -999.9, -999.25, -9999, -99999)
"""Numbers that surveys and instruments write for no value."""


def about_dropped(count: int) -> list[Caution]:
    """Warn that so many rows were left out for their missing cells."""
    detail = f"{count:,} {'row has' if count == 1 else 'rows have'} missing cells, and took no part."
    return [Caution(code="dropped_rows", detail=detail)] if count else []


def about_shrinkage(of_first: float) -> list[Caution]:
    """Warn that new rows will land nearer the origin than the training rows of their kind."""
    detail = (
        f"With so many features for so few samples, new rows land at about {of_first:.0%} of the training rows' "
        "distance from the origin along the first component. To compare the two, "
        "send correct_shrinkage=true to transform."
    )
    return [Caution(code="new_rows_shrink", detail=detail)] if of_first < NOTABLE else []


def about_spread(scaling: Scaling, names: Labels, *, units_matter: bool = True) -> Iterator[Caution]:
    """Warn of constant features, and of one whose units let it outweigh all others."""
    if len(constant := np.flatnonzero(scaling.spread == 0)):
        detail = f"These features never vary: {listed(take(names, constant))}."
        yield Caution(code="constant_features", detail=detail)
    largest = int(scaling.variances.argmax())
    share = scaling.variances[largest] / (scaling.total_variance or 1)
    if units_matter and not scaling.scaled and len(names) > 1 and share > 0.9:
        yield Caution(
            code="dominant_feature",
            detail=f"{quoted(names[largest])} holds {share:.1%} of the variance. "
            "If it is an identifier, list it in metadata_columns. If the units differ, set scale=true.",
        )


def about_table(table: Table) -> Iterator[Caution]:
    """Warn of codes for no value, and of distances taken for features."""
    if is_sparse(values := table.values):
        return
    yield from _about_missing_codes(values[: max(20, 2**20 // values.shape[1])], table.columns)
    if looks_like_distances(values):
        yield Caution(
            code="looks_like_distances",
            detail="The table is symmetric with a zero diagonal, but was analysed as features. "
            "If it holds distances, send it to /v1/pcoa with no metric.",
        )


def _about_missing_codes(head: Array, names: Labels) -> Iterator[Caution]:
    """Warn of a number such as −99 that lies far below all the others of its feature."""
    lowest = np.fmin.reduce(head, axis=0)
    if not len(at := np.flatnonzero(np.isin(lowest, np.array(MISSING_CODES, head.dtype)))):
        return
    next_lowest = np.fmin.reduce(np.where(head[:, at] == lowest[at], np.nan, head[:, at]), axis=0)
    if len(at := at[next_lowest > lowest[at] / 5]):
        codes = ",".join(f"{code:g}" for code in np.unique(lowest[at]))
        yield Caution(
            code="missing_code",
            detail=f"These features have {codes} far below their other values: {listed(take(names, at))}. "
            f"If that stands for no value, set na_values={codes}.",
        )


def looks_like_distances(values: Array) -> bool:
    """Tell whether a table is symmetric with a zero diagonal. An empty triangle counts as its mirror."""
    if not 2 < len(values) == values.shape[1]:
        return False
    corner = np.where(np.isnan(values[:200, :200]), values[:200, :200].T, values[:200, :200])
    return not np.nan_to_num(corner.diagonal()).any() and np.allclose(corner, corner.T, atol=0, equal_nan=True)


def about_totals(values: Matrix, consequence: str) -> Iterator[Caution]:
    """Warn of raw counts whose rows' totals differ widely, and say what follows for the metric."""
    totals = row_sums(values)
    if totals.max() > 1.5 * totals.min() and are_whole(values):
        detail = f"Sample totals run from {totals.min():,.0f} to {totals.max():,.0f}, and {consequence}."
        yield Caution(code="uneven_totals", detail=detail)


def are_uneven_counts(values: Matrix) -> bool:
    """Tell whether some rows are counts of many things with unequal totals, and no ratings."""
    if values.shape[0] < 6 or values.shape[1] < 10:
        return False
    totals = row_sums(values)
    return bool(stored(values).min(initial=0) >= 0 and totals.max() > 1.3 * totals.min() and not _are_ratings(values))


def _are_ratings(values: Matrix) -> bool:
    """Ratings fill a short scale, or have a ceiling that many features reach. Counts have none."""
    cells = stored(values)
    top = cells.max()
    if top <= 10 and 2 * np.count_nonzero(cells) > np.prod(values.shape):
        return True
    return bool(4 * np.count_nonzero(column_sums(marked(values, lambda cells: cells == top))) > values.shape[1])


def about_first_axis(totals: Array, coordinates: Array) -> Iterator[Caution]:
    """Warn that samples' places on the first axis mostly follow their totals, or the logarithms of those."""
    with np.errstate(all="ignore"):
        correlation = np.abs(np.corrcoef(coordinates, [totals, np.log1p(totals)])[0, 1:]).max()
    if correlation > 0.8:
        yield Caution(
            code="follows_totals",
            detail=f"The first axis mostly repeats the samples' totals (r = {correlation:.2f}). To compare "
            "composition, set preprocess=vst for RNA-seq, preprocess=relative or hellinger for species, or for single "
            f"cells preprocess=relative,log1p with a typical total, such as total={np.median(totals):.0f}.",
        )


def are_whole(values: Matrix) -> bool:
    """Tell whether the first rows hold only whole numbers, and gaps."""
    return not (stored(values[:20]) % 1 > 0).any()


def about_negatives(solution: PcoaSolution) -> Iterator[Caution]:
    """Warn of distances that are far from Euclidean."""
    if (share := solution.lowest / solution.spectrum[0]) < NOTABLY_NEGATIVE:
        yield Caution(
            code="negative_eigenvalues",
            detail=f"The distances are not Euclidean: an eigenvalue reaches {share:.1%} of the first, so ratios can "
            "sum past 1. To remove negative eigenvalues, set correction=lingoes or cailliez.",
        )
