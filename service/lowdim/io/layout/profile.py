"""What each column of a grid holds: numbers, text, or both."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lowdim.io.cells import Cells, TextCells
from lowdim.io.numbers import MISSING
from lowdim.resources import claim
from lowdim.table import Array, Column, as_text, numbered

_AMOUNT = r"(\d{1,3}(,\d\d)*([,.'’ \xa0\u202f]\d{3})+([.,]\d+)?|\d+([.,]\d+)?|[.,]\d+)([eEdD][+-]?\d+)?"
_CURRENCY = r"([A-Z]{1,2}\$|USD|EUR|GBP|CHF|JPY)?"
_DRESSED = re.compile(rf"{_CURRENCY}[(+\-−–<>≤≥~≈$€£¥₹' ]*{_AMOUNT}( ?± ?{_AMOUNT})?[%‰$€£¥)*+\- \xa0]*")
_WITH_UNIT = re.compile(rf"[+-]?{_AMOUNT} ?(?P<unit>°|[°µ]?[A-Za-z/]{{1,5}})")
_CENSORED = re.compile(r"(?i)[<>]|(n\.?d\.?|bdl|lo[dq])$")


class ColumnProfile:
    def __init__(self, grid: Cells, na_values: Sequence[str] = ()) -> None:
        self.grid = replace(grid, numbers=without_na_values(grid.numbers, na_values))
        self.count, self.width = grid.numbers.shape
        self.names = grid.names or numbered(self.width)
        words = grid.words or TextCells(np.empty(0, np.intp), np.empty(0, np.intp), pa.array([], pa.string()))
        claim(seconds=len(words.rows) * 3e-7)
        self.words = words.take(np.argsort(words.columns, kind="stable"))
        self._starts = np.searchsorted(self.words.columns, np.arange(self.width + 1))
        marks = pa.array([*MISSING, *(value.strip().lower() for value in na_values)])
        self._is_missing = pc.is_in(pc.utf8_lower(self.words.text), marks).to_numpy(zero_copy_only=False)
        places = self.words.rows, self.words.columns
        self.is_text = np.isnan(grid.numbers[places]) & ~self._is_missing
        self._is_missing = np.isnan(self.grid.numbers[places]) & ~self.is_text
        self.texts = np.bincount(self.words.columns[self.is_text], minlength=self.width)

    @cached_property
    def numbers(self) -> Array:
        """How many numbers each column with text in it has."""
        counts, wordy = np.zeros(self.width, dtype=np.intp), np.flatnonzero(self.texts)
        counts[wordy] = self.count - np.isnan(self.grid.numbers[:, wordy]).sum(axis=0)
        return counts

    @cached_property
    def unused(self) -> set[int]:
        """Columns with neither a name nor a value, as a delimiter at the end of each line makes."""
        return {at for at, name in enumerate(self.grid.names or ()) if not name and self.is_empty(at)}

    def is_empty(self, column: int) -> bool:
        return self._starts[column] == self._starts[column + 1] and bool(np.isnan(self.grid.numbers[:, column]).all())

    def is_whole(self, column: int) -> bool:
        numbers = self.grid.numbers[:, column]
        return bool((np.isnan(numbers) | (numbers == np.round(numbers))).all())

    def written(self, column: int) -> list[str | None]:
        """As labels are: `NA` is a name like any other."""
        span = self._span(column)
        if span.stop - span.start == self.count:
            return self.words.text[span].to_pylist()  # type: ignore[no-any-return]
        cells = as_text(self.grid.numbers[:, column])
        for row, word in zip(self.words.rows[span].tolist(), self.words.text[span].to_pylist(), strict=True):
            cells[row] = word
        return cells

    def metadata(self, column: int) -> Column:
        """Numbers where that is all it holds, else text."""
        if not (self.texts[column] or self.is_declared_text(column) or column in self.coded):
            return self.grid.numbers[:, column].astype(np.float64)
        cells, span = self.written(column), self._span(column)
        for row in self.words.rows[span][self._is_missing[span]].tolist():
            cells[row] = None
        return cells

    def is_declared_text(self, column: int) -> bool:
        """By a typed format. In a table of nothing but quoted numbers, the quotes mean nothing."""
        quoted = column in self.grid.strings and len(self.grid.strings) < self.width
        return column in self.grid.categories or (quoted and self.is_whole(column))

    @cached_property
    def coded(self) -> set[int]:
        """The columns with leading zeros, as in 007."""
        zeros = pc.match_substring_regex(self.words.text, "^0[0-9]+$").to_numpy(zero_copy_only=False)
        return set(np.unique(self.words.columns[zeros]).tolist())

    def is_censored(self, column: int) -> bool:
        """Whether it has measurements, beside cells such as <LOD."""
        return bool(self.numbers[column]) and any(_CENSORED.match(word) for word in self._some_text(column))

    def is_dressed(self, column: int) -> bool:
        """Whether its text is mostly numbers in dress: 12%, $5, 1,234.5 or 3.2 kg."""
        sample = self._some_text(column)
        if 2 * sum(bool(_DRESSED.fullmatch(word)) for word in sample) > len(sample):
            return True
        units = {found and found["unit"] for found in map(_WITH_UNIT.fullmatch, sample)}
        # 6h and 24h are more often names of groups than measurements; 1.5h and 24 h are not.
        return len(units) == 1 and None not in units and any(re.search(r"[., °]|[kcm]m|kg", word) for word in sample)

    def _some_text(self, column: int) -> list[str]:
        span = self._span(column)
        return [word[:60] for word in self.words.text[span].take(np.flatnonzero(self.is_text[span])[:50]).to_pylist()]

    def odd_row(self, column: int) -> int:
        """The first cell that is unlike most of its column."""
        if 0 < self.numbers[column] < self.texts[column] and not self.is_dressed(column):
            return int(np.isnan(self.grid.numbers[:, column]).argmin())
        return self.first_text_row(column)

    def first_text_row(self, column: int) -> int:
        span = self._span(column)
        return int(self.words.rows[span][self.is_text[span]].min())

    def _span(self, column: int) -> slice:
        return slice(int(self._starts[column]), int(self._starts[column + 1]))


def without_na_values(numbers: Array, na_values: Sequence[str]) -> Array:
    """Blank the numbers that stand for missing, such as −999."""
    marks = []
    for value in na_values:
        with suppress(ValueError):
            marks.append(float(value.replace(",", ".")))
    if not marks:
        return numbers
    claim(memory=3 * numbers.nbytes)
    return np.where(np.isin(numbers, np.array(marks, dtype=numbers.dtype)), np.nan, numbers)
