"""The two halves of a square of distances, where they differ or have gaps."""

from collections.abc import Sequence

import numpy as np

from lowdim.errors import InvalidDistances, listed, quoted
from lowdim.io.distance_options import Triangle
from lowdim.matrix import Array
from lowdim.resources import check_deadline, expect, reserve
from lowdim.table import Table


def mirror(values: Array, triangle: Triangle) -> None:
    """Make a square symmetric in place: from one half, or from the mean of the directions that have a number."""
    for at in range(1, len(values)):
        check_deadline()
        lower, upper = values[at, :at], values[:at, at]
        if triangle == "mean":
            lower[:] = upper[:] = np.fmin(lower, upper) / 2 + np.fmax(lower, upper) / 2
        else:
            lower[:] = upper[:] = lower if triangle == "lower" else upper


def only_filled(values: Array) -> Triangle | None:
    """Name the half that has the numbers, if the other is all zeros."""
    lower, upper = _has_numbers_below(values), _has_numbers_below(values.T)
    return None if lower == upper else "lower" if lower else "upper"


def _has_numbers_below(values: Array) -> bool:
    for at in range(1, len(values)):
        check_deadline()
        if values[at, :at].any():
            return True
    return False


def refuse_zero_filled(values: Array) -> None:
    """Refuse a square of which one half is zeros, since a zero is also a distance."""
    if half := only_filled(values):
        raise InvalidDistances(
            f"Only the {half} triangle has distances, and each distance back is zero. "
            f"If the zeros only fill the square, set triangle={half}.",
            fixes=[{"triangle": half}],
        )


def refuse_gaps(table: Table, excluded: Sequence[str]) -> None:
    """Refuse a square with missing distances, and name samples without which it has none."""
    reserve(1.3 * table.values.nbytes)
    expect(cells=3 * table.values.size)
    if not (gaps := np.isnan(table.values)).any():
        return
    row, column = table.locate(gaps)
    gaps |= gaps.T
    leaving = [table.index[at] for at in _covering(gaps)]
    n_others, can_exclude = np.count_nonzero(gaps) // 2 - 1, len(table) - len(leaving) > 2
    others = f", with {n_others:,} more" if n_others else ""
    cure = f", or set exclude to {listed(leaving, 5)}" if can_exclude else ""
    raise InvalidDistances(
        f"The distance from {quoted(row)} to {quoted(column)} is missing{others}. Send every pair{cure}.",
        row,
        column,
        [{"exclude": [*excluded, *leaving]}] if can_exclude else [],
    )


def _covering(gaps: Array) -> list[int]:
    """Give samples that have a part in every gap, by taking each time the one with the most."""
    counts, taken = gaps.sum(axis=1), []
    while counts.max() > 0:
        check_deadline()
        taken.append(at := int(counts.argmax()))
        counts -= gaps[at]
        counts[at] = 0
    return sorted(taken)
