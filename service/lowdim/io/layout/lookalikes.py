"""Number columns that would pass for features, and are none."""

import re
from collections import Counter

import numpy as np

from lowdim.errors import Fix, InvalidTable, quoted
from lowdim.io.layout.profile import ColumnProfile
from lowdim.io.options import Reading
from lowdim.labels import Labels, positions, take
from lowdim.matrix import Array
from lowdim.resources import expect

FEWEST_ROWS = 8  # In fewer, measurements fall into such patterns by chance.
_AXIS = "evenly spaced"
_RANK = re.compile(r"[a-z]__")


def refuse_lookalikes(profile: ColumnProfile, options: Reading, names: Labels, features: Array) -> None:
    """Ask about any of these columns that look like a counter, years or identifiers."""
    suspects = features if len(features) <= 50 else features[[0, 1, 2, -1]]  # Among many, chance makes such patterns.
    looks = {at: look for at in suspects.tolist() if (look := _resemblance(profile, at, features[features != at]))}
    if not looks or len(features) - len(looks) < 2:
        return
    found = [names[at] for at in looks]
    named = ", ".join(f"{quoted(names[at])} ({look})" for at, look in list(looks.items())[:8])
    detail = f"These columns do not look like measurements: {named}. List them in metadata_columns, or name all that "
    detail += "are to be analysed in features."
    fixes: list[Fix] = [{"metadata_columns": [*options.metadata_columns, *found]}]
    if looks.get(0) == _AXIS and options.samples_in is None and options.repeated_features == "error":
        detail += " If the other columns are the samples, set samples_in=columns."
        fixes.append({"samples_in": "columns"})
    raise InvalidTable(detail, column=found[0], fixes=[*fixes, {"features": list(take(names, features))}])


def _resemblance(profile: ColumnProfile, column: int, others: Array) -> str | None:
    """Say what a column of numbers looks like, if that is no measurement. `others` are the other features."""
    numbers = profile.cells.numbers[:2000, column]
    if len(numbers) < FEWEST_ROWS or np.isnan(numbers).any():
        return None
    is_first, is_whole, steps = column < others.min(), (numbers == np.round(numbers)).all(), np.diff(numbers)
    if is_whole and (steps > 0).all() and (3 * (steps == 1).sum() >= len(steps) or are_times(numbers)):
        return "a counter or a time"
    if is_whole and are_years(numbers) and not are_years(profile.cells.numbers[:2000, others[0]]):
        return "years"
    if is_whole and (steps >= 0).all() and are_codes(numbers) and 4 * len(set(numbers)) <= len(numbers):
        return "the codes of groups" if has_fractions(profile.cells.numbers[:200, others]) else None
    if is_first and profile.is_evenly_spaced(column) and not profile.is_evenly_spaced(others[0]):
        return _AXIS
    if is_first and is_whole and profile.cells.names is None and len(set(numbers)) > 0.85 * len(numbers):
        largest = np.nanmax(np.median(abs(np.nan_to_num(profile.cells.numbers[:200, others])), axis=0))
        return "identifiers" if np.median(numbers) > max(1e4, 100 * largest) else None
    return None


def tells_when(profile: ColumnProfile, column: int) -> bool:
    """Tell whether a column with a name such as `time` says when, and not how long."""
    numbers = profile.cells.numbers[:, column]
    return are_years(numbers) or are_times(numbers) or (len(numbers) > 3 and profile.is_evenly_spaced(column))


def are_few(numbers: Array) -> bool:
    """Tell whether numbers repeat enough to be the names of groups."""
    return len(np.unique(numbers[:2000])) <= max(3, len(numbers[:2000]) / 2)


def are_codes(numbers: Array) -> bool:
    """Tell whether whole numbers are a few that count up from 0 or 1, with hardly a gap."""
    codes = np.unique(numbers[~np.isnan(numbers)])
    return 1 < len(codes) <= len(numbers) / 2 and codes[0] in (0, 1) and codes[-1] - codes[0] <= len(codes)


def has_fractions(numbers: Array) -> bool:
    """Tell whether a table holds measurements, and is not all counts or ratings."""
    return bool((numbers[:200, :200] % 1 > 0).any())


def are_years(numbers: Array) -> bool:
    """Tell whether numbers are all whole, and of our time."""
    known = numbers[~np.isnan(numbers)]
    return bool(((known >= 1900) & (known <= 2100) & (known == np.round(known))).all())


def are_times(numbers: Array) -> bool:
    """Tell whether numbers could all be dates written as 20261231, or times since 1970 in seconds or less."""
    return bool((((numbers > 19_000_000) & (numbers < 21_010_000)) | (numbers > 9e8)).all())


def refuse_nested_ranks(names: Labels, numbers: Array, options: Reading) -> None:
    """Ask which rank is meant, if features such as `a` and `a|b` would count the same reads twice."""
    if fixes := _ranks_to_choose(names, numbers, options):
        raise InvalidTable(
            "Some features are higher ranks that sum up others. Choose one rank with features and exclude_features, "
            "in which * is a wildcard.",
            fixes=fixes,
        )


def _ranks_to_choose(names: Labels, numbers: Array, options: Reading) -> list[Fix]:
    some = "".join(names[:100])
    separator = max("|;", key=some.count)
    if separator not in some:
        return []
    expect(objects=10 * len(names))
    known, parents = positions(names), [name.rpartition(separator)[0] for name in names]
    pairs = np.array(
        [(known[parent], at) for at, parent in enumerate(parents) if parent and parent in known], dtype=np.intp
    )
    if len(pairs) < 2:
        return []
    totals = np.nansum(numbers, axis=0)
    if (totals[pairs[:, 1]] > 1.01 * totals[pairs[:, 0]]).mean() > 0.1:
        return []
    ranks = {name.count(separator): name.rpartition(separator)[2][:3] for name in names}
    sizes = Counter(name.count(separator) for name in names)
    ranks_of_several = (depth for depth in ranks if sizes[depth] > 1)
    depths = sorted(
        ranks_of_several, key=lambda depth: (ranks[depth] != "s__", -depth if _RANK.match(ranks[depth]) else depth)
    )
    return [_at_depth(depth, separator, options, is_last=depth == max(ranks)) for depth in depths]


def _at_depth(depth: int, separator: str, options: Reading, *, is_last: bool) -> Fix:
    pattern = f"*{separator}" * depth + "*"
    return {"features": [pattern]} | (
        {} if is_last else {"exclude_features": [*options.exclude_features, f"*{separator}{pattern}"]}
    )
