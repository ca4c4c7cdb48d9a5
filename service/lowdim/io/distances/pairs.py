"""Distances as a list of pairs: two labels and then the distance, as `mash dist`, fastANI and `melt` write them."""

from dataclasses import dataclass
from itertools import chain

import numpy as np

from lowdim.errors import InvalidDistances, InvalidOption, quoted
from lowdim.io.cells import CellReader, Cells
from lowdim.io.distances.options import DistanceReading
from lowdim.io.schema import Columns
from lowdim.io.vocabulary import means
from lowdim.labels import Labels, as_labels, pick_one, positions
from lowdim.matrix import Array
from lowdim.resources import expect, reserve
from lowdim.table import ReadAs, Table, require_samples

_MOST_COLUMNS = 30
_HEAD_ROWS = 20_000


def begin_as_pairs(cells: Cells) -> bool:
    """Tell whether the first rows begin with two labels, from one set of samples, and go on with numbers."""
    if not (3 <= cells.numbers.shape[1] <= _MOST_COLUMNS and len(cells.numbers)):
        return False
    head = Columns(cells.rows(slice(_HEAD_ROWS)).without_empty_rows())
    if not _number_columns(head):
        return False
    start = _start(head)
    if head.n_texts[start + 1]:
        firsts, seconds = head.written(start), head.written(start + 1)
        return firsts != seconds and bool(set(firsts) & set(seconds) - {None})
    ends = head.cells.numbers[:, start : start + 2]
    labels_repeat = all(len(np.unique(side)) < len(ends) for side in ends.T)
    return bool((ends == np.round(ends)).all() and labels_repeat and len(np.unique(ends, axis=0)) == len(ends))


def are_pairs(cells: Cells, options: DistanceReading) -> bool:
    """Tell whether a whole table is a list of pairs.

    Whole numbers are labels only if they give most pairs, in a table that is too long to be a square.
    """
    n_rows, n_columns = cells.numbers.shape
    if options.distance_column is not None:
        return bool(n_rows and n_columns > 2)
    if not begin_as_pairs(cells):
        return False
    ends = cells.without_empty_rows().numbers[:, _start(Columns(cells.rows(slice(1)))) :][:, :2]
    if np.isnan(ends).any():
        return True
    expect(cells=30 * ends.size)
    count, n_between = len(np.unique(ends)), np.count_nonzero(ends[:, 0] != ends[:, 1])
    give_most = count > 2 and 3 * n_between > count * (count - 1)
    return n_rows > n_columns and bool(give_most)


def _start(profile: Columns) -> int:
    """Give the first column of labels, past the row numbers that pandas and R write under an empty corner."""
    names = profile.cells.names
    return int(bool(names and not names[0] and names[1] and profile.n_columns > 3 and not profile.n_texts[0]))


def _number_columns(profile: Columns) -> list[int]:
    """Give the columns after the labels that hold more numbers than text."""
    counts = np.count_nonzero(~np.isnan(profile.numbers), axis=0)
    return [at for at in range(_start(profile) + 2, profile.n_columns) if counts[at] > profile.n_texts[at]]


def numbered_second_column(cells: Cells) -> str | None:
    """Name the second column of labels if it has numbers, whose spelling (007, 1.10) a reader keeps only when asked."""
    head = Columns(cells.rows(slice(1)))
    at = _start(head) + 1
    return None if np.isnan(cells.numbers[:, at]).all() else head.names[at]


@dataclass(frozen=True)
class Pairs:
    """A list of pairs, whose rows each have two labels."""

    reader: CellReader
    profile: Columns

    def choices(self, options: DistanceReading) -> list[str]:
        """Name the columns that may hold the distances, the likeliest first."""
        names = self.profile.names
        if options.distance_column is None:
            found = [names[at] for at in _number_columns(self.profile)]
            return [name for name in found if means(name, "distance")] or found
        at = pick_one(options.distance_column, names, "column", "distance_column")
        if at < _start(self.profile) + 2:
            raise InvalidOption(f"distance_column: {quoted(names[at])} holds labels. Name a column after those two.")
        return [names[at]]

    def square(self, name: str) -> Table:
        """Give samples × samples from one column. A pair listed one way holds both ways, and one not listed is NaN."""
        firsts, seconds = (self._labels(_start(self.profile) + at) for at in (0, 1))
        expect(objects=6 * len(firsts))
        places = positions(labels := list(dict.fromkeys(chain.from_iterable(_in_order(firsts, seconds)))))
        _require_enough(len(labels), len(firsts))
        rows, columns = (np.fromiter(map(places.__getitem__, side), np.intp) for side in (firsts, seconds))
        numbers = self._numbers(list(self.profile.names).index(name), firsts, seconds)
        reserve(10 * len(labels) ** 2 + 200 * len(numbers))
        expect(cells=len(labels) ** 2 + 20 * len(numbers))
        given = np.flatnonzero(~np.isnan(numbers))
        values = np.full((len(labels), len(labels)), np.nan)
        values[columns[given], rows[given]] = numbers[given]
        values[rows[given], columns[given]] = numbers[given]
        if len(others := given[values[rows[given], columns[given]] != numbers[given]]):
            at = int(others[0])
            fault = f"is listed as both {numbers[at]:g} and {values[rows[at], columns[at]]:g}. List it once."
            raise self._fault(at, firsts, seconds, fault)
        return Table(values, as_labels(labels), as_labels(labels), read_as=ReadAs("pairs", **self.reader.found))

    def _labels(self, column: int) -> list[str]:
        labels = self.profile.written(column)
        if None in labels:
            row = labels.index(None)
            raise InvalidDistances(f"Pair {row + 1:,} lacks a label. Give each row two.", line=self._line(row))
        return labels  # type: ignore[return-value]

    def _numbers(self, column: int, firsts: Labels, seconds: Labels) -> Array:
        if self.profile.n_texts[column]:
            row, text = min(self.profile.texts(column).items())
            raise self._fault(row, firsts, seconds, f"is {quoted(text)}. Correct it, or list it in na_values.")
        return self.profile.numbers[:, column]

    def _fault(self, row: int, firsts: Labels, seconds: Labels, fault: str) -> InvalidDistances:
        detail = f"The distance from {quoted(firsts[row])} to {quoted(seconds[row])} {fault}"
        return InvalidDistances(detail, firsts[row], seconds[row], line=self._line(row))

    def _line(self, row: int) -> int | None:
        return self.reader.line_of(row) if self.reader.line_of else None


def _require_enough(n_samples: int, n_listed: int) -> None:
    """Refuse a list so sparse that it is a network's edges, before its square is allocated."""
    require_samples(n_samples)
    if (n_pairs := n_samples * (n_samples - 1) // 2) > 20 * n_listed:
        raise InvalidDistances(
            f"The table lists {n_listed:,} pairs, and its {n_samples:,} samples have {n_pairs:,}. Send every pair."
        )


def _in_order(firsts: Labels, seconds: Labels) -> tuple[Labels, Labels]:
    """Put first the column that begins with the first sample, which is the second in a list of the lower triangle."""
    is_lower = firsts[0] in seconds and seconds[0] not in firsts
    return (seconds, firsts) if is_lower else (firsts, seconds)
