"""Columns of one name, as when two probes measure one gene."""

from collections import Counter
from dataclasses import replace

import numpy as np

from lowdim.errors import DuplicateLabels, listed
from lowdim.io.layout.profile import ColumnProfile
from lowdim.io.options import Reading
from lowdim.labels import Labels
from lowdim.matrix import Array
from lowdim.resources import expect, reserve


def without_repeats(profile: ColumnProfile, options: Reading) -> ColumnProfile:
    """Give the cells with a name of its own for each column, as `repeated_features` says."""
    cells = profile.cells
    names = cells.names or ()
    if not repeated_names(names, options.repeated_features, is_transposed=cells.is_transposed):
        return profile
    reserve(3 * cells.numbers.nbytes)
    cells = replace(cells, names=numbered_apart(names))
    if options.repeated_features == "sum":
        # Columns with text are only numbered, so that it is refused or kept as ever.
        into = summed_into(["" if profile.n_texts[at] else name for at, name in enumerate(names)])
        sums = np.zeros(cells.numbers.shape[::-1])
        np.add.at(sums, into, cells.numbers.T)
        cells = replace(cells, numbers=sums.T).columns(np.unique(into))
    return ColumnProfile(cells, options.na_values)


def repeated_names(names: Labels, how: str, *, is_transposed: bool) -> list[str]:
    """Give the names that repeat, or refuse them if `how` is "error"."""
    expect(objects=len(names))
    repeated = [] if len(set(names)) == len(names) else [name for name, n in Counter(names).items() if name and n > 1]
    if repeated and how == "error":
        raise _refusal(repeated, is_transposed=is_transposed)
    return repeated


def summed_into(names: Labels) -> Array:
    """Give for each column the first that has its name. One with no name stands alone."""
    firsts: dict[str, int] = {}
    return np.array([firsts.setdefault(name, at) if name else at for at, name in enumerate(names)])


def numbered_apart(names: Labels) -> list[str]:
    """Give a, a.1, a.2, … as R's `make.unique` does."""
    taken, counts, unique = set(names), Counter[str](), []
    for name in names:
        new = name
        while name and counts[name] and (new := f"{name}.{counts[name]}") in taken:
            counts[name] += 1
        counts[name] += 1
        taken.add(new)
        unique.append(new)
    return unique


def _refusal(repeated: list[str], *, is_transposed: bool) -> DuplicateLabels:
    side = "row" if is_transposed else "column"
    return DuplicateLabels(
        f"More than one {side} is labelled {listed(repeated)}. Set repeated_features=number to keep each under a "
        "numbered name, or sum to add them up.",
        row=repeated[0] if is_transposed else None,
        column=None if is_transposed else repeated[0],
        fixes=[{"repeated_features": "number"}, {"repeated_features": "sum"}],
    )
