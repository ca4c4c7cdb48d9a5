"""Tables that are read right, but whose rows are not all samples. Each is refused, on every path to a fit."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lowdim.errors import InvalidTable, listed, quoted
from lowdim.table import Array, Table, are_names, same_for_r

_SUMMARY = re.compile(
    r"(?i)\b(totale?|totals|totaal|sum|summe|somme|suma|gesamt|means?|averages?|avg|mittelwert|moyenne|media"
    r"|median|sd|std|stdev|sem|min|max|count)\b"
)
FIRST_ROWS, LAST_ROWS = 2, 8


@dataclass(frozen=True)
class SummaryRows:
    """Rows at a table's ends that are named like a total or a mean, and the sums of its other rows.

    As a sample, a row of totals would be the whole first component. Those of a table's batches add up.
    """

    labels: list[str]
    rows: Array
    sums: Array
    counts: Array

    @classmethod
    def none(cls, n_features: int) -> "SummaryRows":
        return cls([], np.empty((0, n_features)), np.zeros(n_features), np.zeros(n_features))

    @classmethod
    def of(cls, table: Table) -> "SummaryRows":
        at = _named_like_summaries(table)
        others = np.delete(table.values, at, axis=0) if at else table.values
        sums, counts = others.sum(axis=0, dtype=np.float64), np.full(others.shape[1], len(others))
        if np.isnan(sums).any():
            sums, counts = np.nansum(others, axis=0, dtype=np.float64), (~np.isnan(others)).sum(axis=0)
        return cls([table.index[row] for row in at], table.values[at], sums, counts)

    def __add__(self, other: "SummaryRows") -> "SummaryRows":
        rows = np.vstack([self.rows, other.rows])
        return SummaryRows(self.labels + other.labels, rows, self.sums + other.sums, self.counts + other.counts)

    def refuse(self, excluded: Sequence[str]) -> None:
        """Raise if one of them sums up the others. `excluded` is the request's own list, which the fix extends."""
        if not self.labels or self.counts.max() < 2:
            return
        for summary in (self.sums, self.sums / np.maximum(self.counts, 1)):
            telling = (summary != 0) & ~np.isnan(self.rows)
            agreeing = telling & np.isclose(self.rows, summary, rtol=0.01, atol=0)
            if (found := 2 * agreeing.sum(axis=1) > telling.sum(axis=1)).any():
                label = self.labels[int(found.argmax())]
                raise InvalidTable(
                    f"Row {quoted(label)} sums up the others. Remove {listed(self.labels)}, or use exclude.",
                    row=label,
                    fixes=[{"exclude": [*excluded, *dict.fromkeys(self.labels)]}],
                )


def refuse_summary_rows(table: Table, excluded: Sequence[str]) -> None:
    if _named_like_summaries(table):
        SummaryRows.of(table).refuse(excluded)


def may_name_rows(table: Table) -> bool:
    return are_names(table.index) or any(isinstance(column, list) for column in table.metadata.values())


def _named_like_summaries(table: Table) -> list[int]:
    ends = sorted({*range(len(table))[:FIRST_ROWS], *range(len(table))[-LAST_ROWS:]}) if may_name_rows(table) else []
    texts = [table.index, *(column for column in table.metadata.values() if isinstance(column, list))]
    return [row for row in ends if any(_SUMMARY.search((column[row] or "")[:40]) for column in texts)]


def refuse_covariances(table: Table) -> None:
    """Refuse a correlation or covariance matrix, whose rows are the same features as its columns."""
    values = table.values
    if not (1 < len(values) == values.shape[1] and are_names(table.index) and are_names(table.columns)):
        return
    if not all(map(same_for_r, table.index, table.columns)):
        return
    corner = values[:200, :200].astype(np.float64)
    corner = np.nan_to_num(np.where(np.isnan(corner), corner.T, corner))
    variances = corner.diagonal()
    if variances.min() < 0 or not variances.any():
        return
    bounds = np.outer(np.sqrt(variances), np.sqrt(variances))
    if (abs(corner - corner.T) <= 1e-3 * bounds).all() and (abs(corner) <= 1.01 * bounds).all():
        raise InvalidTable(
            "The table is symmetric, and its rows are named as its columns are, so it looks like a correlation or "
            "covariance matrix. Send the samples that it was computed from, with scale=true for correlations. "
            "If its rows are the samples, set samples_in=rows.",
            fixes=[{"samples_in": "rows"}],
        )
