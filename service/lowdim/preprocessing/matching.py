"""Lining up the columns of new rows with a model's."""

import re
from dataclasses import replace

import numpy as np

from lowdim.errors import FeatureMismatch, Fix, listed, nearest, quoted
from lowdim.labels import Labels, Numbered, are_names, lookup
from lowdim.matrix import Matrix, is_sparse, n_bytes, stacked, stored
from lowdim.numerics.parallel import until_deadline
from lowdim.resources import expect, reserve
from lowdim.table import Table

_LIST_PLACE = re.compile(r"(.*)\[([0-9]{1,9})\]")
_MOST_PAIRS = 10_000  # More pairs of names than this are not compared.


def match(
    table: Table,
    names: Labels,
    what: str = "features",
    *,
    aside: Labels = (),
    zero_absent: bool = False,
    fills: bool = False,
) -> tuple[Table, Table | None]:
    """Give the table's columns in the order of `names`, and its other number columns if it has any.

    They are matched by name where both sides have names, and otherwise by position. `aside` names columns that the
    training table had beside its features. With `zero_absent`, a column that the table lacks is all zeros.
    Otherwise it is refused, unless it is a feature that JSON objects omit, which is missing cells.
    """
    if are_names(table.columns) and not are_names(names):
        if set(names) <= set(table.columns) and (not table.read_as.ordered or len(names) == len(table.columns)):
            return replace(table.select(lookup(names, table.columns)), columns=names), None
        if not table.read_as.ordered:
            raise _unordered(table, len(names), what)
    if not (are_names(names) and are_names(table.columns)):
        return _by_position(table, names, what, aside), None
    if table.columns == names:
        return table, None
    at = lookup(names, table.columns)
    lacking = [name for name, position in zip(names, at, strict=True) if position < 0]
    others = sorted(set(range(len(table.columns))) - set(at))
    if lacking:
        _require_whole_lists(table, lacking)
        may_omit = what == "features" and not table.read_as.ordered
        if len(lacking) == len(names) or not (zero_absent or may_omit):
            raise _lacking(table, names, lacking, what)
        if not zero_absent:
            _refuse_misspelt(table, lacking, [table.columns[place] for place in others], aside, fills=fills)
    if (last := _LIST_PLACE.fullmatch(names[-1])) and f"{last[1]}[{int(last[2]) + 1}]" in table.columns:
        raise FeatureMismatch(f"The lists in {quoted(last[1])} are longer than the model's {int(last[2]) + 1:,}.")
    values = _with_absent(table.values, at, 0 if zero_absent else np.nan) if lacking else table.values[:, at]
    return Table(values, table.index, names, table.metadata, table.read_as), table.select(others) if others else None


def _with_absent(values: Matrix, at: list[int], absent: float) -> Matrix:
    """Give these columns, with a column of `absent` for each position of −1."""
    n_rows = values.shape[0]
    reserve(3 * n_bytes(values) if is_sparse(values) else values.nbytes + 8 * n_rows * len(at))
    return stacked([values, np.full((n_rows, 1), absent, values.dtype)], axis=1)[:, at]


def _require_whole_lists(table: Table, lacking: list[str]) -> None:
    """Refuse a column of lists that is there, but does not fill the model's places."""
    present = {*table.columns, *table.metadata}
    for place in filter(None, map(_LIST_PLACE.fullmatch, lacking)):
        if place[1] in present or (not table.read_as.ordered and f"{place[1]}[0]" in present):
            raise FeatureMismatch(
                f"The table lacks the model's feature {quoted(place[0])}. Send lists of numbers in {quoted(place[1])}, "
                "each as long as those of the fit.",
                column=place[0],
            )


def _refuse_misspelt(table: Table, lacking: list[str], others: list[str], aside: Labels, *, fills: bool) -> None:
    """Refuse omitted features beside unknown keys with numbers, unless gaps are filled and no two are alike."""
    known = set(aside)
    unknown = [name for name in others if name not in known]
    alike = unknown
    if fills and (n_pairs := len(unknown) * len(lacking)) <= _MOST_PAIRS:
        expect(objects=500 * n_pairs)
        spellings = [name[:100].casefold() for name in lacking]
        alike = [name for name in until_deadline(unknown) if nearest(name[:100].casefold(), spellings)]
    if alike:
        cure, fixes = "list them in metadata_columns", list[Fix]([{"metadata_columns": [*table.metadata, *alike]}])
        if _may_omit_zeros(table):
            cure += ", or set absent_features=zero if all of these are counts"
            fixes.append({"absent_features": "zero"})
        raise FeatureMismatch(
            f"The rows lack the model's features {listed(lacking, 8)}, and have the unknown keys {listed(alike, 8)}. "
            f"Correct their spelling. If they are other things, {cure}.",
            column=lacking[0],
            fixes=fixes,
        )


def _may_omit_zeros(table: Table) -> bool:
    """Whether the rows are abundances, and no measurements: counts, or with zeros among them, or shares of a whole."""
    head = table.values[:20]
    cells = np.nan_to_num(stored(head), nan=1)
    are_shares = np.isclose(np.nansum(cells) / head.shape[0], [1, 100], rtol=0.05).any()
    return bool((cells >= 0).all() and (is_sparse(head) or not (cells % 1).any() or not cells.all() or are_shares))


def _by_position(table: Table, names: Labels, what: str, aside: Labels) -> Table:
    if isinstance(names, Numbered) and not isinstance(names.numbers, range) and not are_names(table.columns):
        # The fit chose among an unnamed table's columns, and this may be the whole of such a table.
        at = lookup(names, table.columns)
        if -1 not in at and (
            len(table.columns) == len(at) or max(at) >= len(at) or set(table.columns) <= {*names, *aside}
        ):
            return table.select(at)
    if len(table.columns) == len(names):
        return Table(table.values, table.index, names, table.metadata)
    raise FeatureMismatch(
        f"The model has {len(names):,} {what}, and these rows have {len(table.columns):,} numbers. Without names on "
        f"both sides, columns are matched by position: send {listed(names)}, in that order."
    )


def _unordered(table: Table, count: int, what: str) -> FeatureMismatch:
    keys = list(table.columns)
    return FeatureMismatch(
        f"The model's {count:,} {what} have no names, and the keys of an object have no order. Send lists, or name "
        f"the keys in features, in the order of the fit. These rows have {listed(keys)}.",
        fixes=[{"features": keys}] if len(keys) == count else [],
    )


def _lacking(table: Table, names: Labels, lacking: list[str], what: str) -> FeatureMismatch:
    cure, fixes = "Add them, as null if they are unknown", []
    if names[0] in set(table.index):
        cure = "They are its row labels, so set samples_in=columns"
        fixes.append({"samples_in": "columns"})
    elif len(lacking) == len(names):
        cure = "Name them as in the fit, or send bare lists in its order"
    elif what == "features" and _may_omit_zeros(table):
        cure += ", or set absent_features=zero if they are counts of zero"
        fixes.append({"absent_features": "zero"})
    return FeatureMismatch(
        f"The table lacks the model's {what} {listed(lacking, 8)}; it has {listed(table.columns, 8)}. {cure}.",
        column=lacking[0],
        fixes=fixes,
    )
