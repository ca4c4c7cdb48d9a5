"""Tables that are read right, but whose rows are not all samples. Each is refused, on every path to a fit."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from lowdim.errors import InvalidTable, listed
from lowdim.labels import are_names, lookup, same_for_r
from lowdim.matrix import Array, dense, is_sparse
from lowdim.resources import check_deadline, expect
from lowdim.table import Table

_TOTAL = ("total", "totaal", "sum", "somme", "gesamt", "overall")
_MEAN = ("mean", "average", "avg", "mittelwert", "moyenne")
_SUMMARY = re.compile(f"(?<![a-z])(sub|col|grand)?({'|'.join(_TOTAL + _MEAN)})(s|e|a|me)?(?![a-z])")
_STATISTIC = re.compile(r"(?i)median|s\.?d\.?|std\.? ?(dev\.?)?|sem?|var(iance)?|cv|min(imum)?|max(imum)?|count|n|\d+%")


@dataclass(frozen=True)
class _Totals:
    """Each column's sum, count, least and greatest value over some rows, with missing cells left out."""

    sums: Array
    counts: Array
    low: Array
    high: Array

    @classmethod
    def of(cls, rows: Array) -> "_Totals":
        sums, counts = rows.sum(axis=0, dtype=np.float64), np.full(rows.shape[1], len(rows))
        if np.isnan(sums).any():
            sums, counts = np.nansum(rows, axis=0, dtype=np.float64), (~np.isnan(rows)).sum(axis=0)
        some = rows[:: max(1, len(rows) // 100)]
        return cls(sums, counts, np.fmin.reduce(some, initial=np.inf), np.fmax.reduce(some, initial=-np.inf))

    def __add__(self, other: "_Totals") -> "_Totals":
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        return _Totals(self.sums + other.sums, self.counts + other.counts, low, high)

    def without(self, row: Array) -> "_Totals":
        return replace(self, sums=self.sums - np.nan_to_num(row), counts=self.counts - ~np.isnan(row))

    def are_given_by(self, row: Array, *, named: bool) -> bool:
        """Tell whether a row holds these sums or means. Without a telling name, it must hold every sum."""
        telling = (self.sums != 0) & (self.counts >= (2 if named else 3)) & ~np.isnan(row)
        if not named:
            return bool(telling.sum() > 1 and np.isclose(row, self.sums, rtol=1e-4, atol=0)[telling].all())
        means = self.sums / np.maximum(self.counts, 1)
        is_sum = np.isclose(row, self.sums, rtol=0.01, atol=0)
        is_mean = abs(row - means) <= np.minimum(0.01 * abs(means), 0.03 * (self.high - self.low))
        return any(2 * agrees[telling].sum() > telling.sum() for agrees in (is_sum, is_mean))


@dataclass(frozen=True)
class _Suspect:
    key: str
    """How `exclude` names the row."""
    row: Array
    named: bool


@dataclass
class SummaryRows:
    """Finds rows that total or average others, as a table's batches go by. As a sample, one would be all of PC1."""

    found: list[str] = field(default_factory=list)
    _closed: _Totals | None = None
    """Of the samples above the last summary row."""
    _open: _Totals | None = None
    """Of the samples since."""
    _ends: list[_Suspect] = field(default_factory=list)
    """First and last rows, which may sum up rows that have yet to be seen."""

    def scan(self, table: Table, leaving: Array) -> None:
        """Take in the next batch. Rows that are `leaving` count in the sums, but are never reported."""
        if is_sparse(table.values):  # Programs write these, and add no totals.
            return
        if not len(table) or not (are_names(table.index) or any(map(_is_text, table.metadata.values()))):
            return
        expect(cells=2 * table.values.size, objects=len(table) * (1 + len(table.metadata)) / 2)
        is_first, start, suspects = self._all() is None, 0, dict(_named_like_summaries(table))
        for at, key in suspects.items():
            check_deadline()
            if at < start:
                continue
            self._add(table.values[start:at])
            start = at
            if any(some and some.are_given_by(table.values[at], named=True) for some in (self._open, self._all())):
                start = self._close(table, leaving, at, key)
        self._add(table.values[start:])
        ends = ([0] if is_first else []) + ([len(table) - 1] if start < len(table) else [])
        self._ends = self._ends[:1] + [
            _Suspect(suspects.get(at, table.index[at]), table.values[at].astype(np.float64), at in suspects)
            for at in ends
            if not leaving[at] and (at in suspects or are_names(table.index))
        ]

    def __add__(self, other: "SummaryRows") -> "SummaryRows":
        """Join the findings of two files. A row at an end of either may sum up both."""
        found = self._confirmed() + other._confirmed()
        return SummaryRows(found, _joined(self._all(), other._all()), None, self._ends + other._ends)

    def refuse(self, excluded: Sequence[str]) -> None:
        """Raise if any were found. `excluded` is the request's own list, which the fix extends."""
        if keys := list(dict.fromkeys(self._confirmed())):
            raise InvalidTable(
                f"These rows sum up others, and are no samples: {listed(keys)}. Remove them, or name them in exclude.",
                row=keys[0],
                fixes=[{"exclude": [*excluded, *keys]}],
            )

    def _confirmed(self) -> list[str]:
        if (whole := self._all()) is None:
            return self.found
        ends = (end for end in self._ends if whole.without(end.row).are_given_by(end.row, named=end.named))
        return self.found + [end.key for end in ends]

    def _all(self) -> _Totals | None:
        return _joined(self._closed, self._open)

    def _add(self, rows: Array) -> None:
        if len(rows):
            self._open = _joined(self._open, _Totals.of(rows))

    def _close(self, table: Table, leaving: Array, at: int, key: str) -> int:
        """Record a summary row, and other statistics from it to the table's end. Gives the position after them."""
        self._closed, self._open, end = self._all(), None, at + 1
        rest = table.index[end : end + 10]
        if end + len(rest) == len(table) and all(
            _STATISTIC.fullmatch(text) or _SUMMARY.search(text.lower()) for text in rest
        ):
            end = len(table)
        keys = [key, *table.index[at + 1 : end]]
        self.found += [key for key, is_leaving in zip(keys, leaving[at:end], strict=True) if not is_leaving]
        return end


def _joined(first: _Totals | None, second: _Totals | None) -> _Totals | None:
    return first + second if first and second else first or second


def _is_text(column: object) -> bool:
    return isinstance(column, list)


def _named_like_summaries(table: Table) -> Iterator[tuple[int, str]]:
    """Give the positions of rows with a word such as Total, in order, each with the way that `exclude` names it."""
    columns = {f"{name}:": column for name, column in table.metadata.items() if isinstance(column, list)}
    found: dict[int, str] = {}
    for prefix, texts in [*columns.items(), *([("", table.index)] if are_names(table.index) else [])]:
        joined = "\n".join(filter(None, texts)).lower()
        if any(word in joined for word in _TOTAL + _MEAN):
            expect(objects=10 * len(texts))
            rows = [at for at, text in enumerate(texts) if text and _SUMMARY.search(text[:40].lower())]
            if 2 * len(rows) <= len(texts) + 1:  # Otherwise the word is part of the samples' own names.
                found |= {at: table.index[at] if are_names(table.index) else f"{prefix}{texts[at]}" for at in rows}
    return iter(sorted(found.items()))


def refuse_covariances(table: Table) -> None:
    """Refuse a correlation or covariance matrix, whose rows are the same features as its columns."""
    n_features = len(table.columns)
    is_square = 1 < n_features <= len(table) <= n_features + len(table.metadata)
    if not (is_square and are_names(table.index) and are_names(table.columns)):
        return
    in_order = all(map(same_for_r, table.index, table.columns))
    rows = list(range(n_features)) if in_order else lookup(table.columns, table.index)
    if -1 not in rows and _is_covariance(dense(table.values[rows[:200]][:, :200]).astype(np.float64)):
        raise InvalidTable(
            "The table is symmetric, and its rows are named as its columns are, so it looks like a correlation or "
            "covariance matrix. Send the samples that it was computed from, with scale=true for correlations."
        )


def _is_covariance(square: Array) -> bool:
    square = np.nan_to_num(np.where(np.isnan(square), square.T, square))
    variances = square.diagonal()
    if variances.min() < 0 or not variances.any():
        return False
    bounds = np.outer(np.sqrt(variances), np.sqrt(variances))
    return bool((abs(square - square.T) <= 1e-3 * bounds).all() and (abs(square) <= 1.01 * bounds).all())
