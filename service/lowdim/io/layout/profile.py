"""What each column of a table holds: numbers, text, or both."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lowdim.io.cells import LESS_TEXT, TEXT_COPIES, Cells, TextCells
from lowdim.io.numbers import MISSING
from lowdim.labels import numbered
from lowdim.matrix import Array
from lowdim.resources import check_deadline, expect, reserve
from lowdim.table import Column, as_text

_AMOUNT = r"(\d{1,3}(,\d\d)*([,.'’ \xa0\u202f]\d{3})+([.,]\d+)?|\d+([.,]\d+)?|[.,]\d+)([eEdD][+-]?\d+)?"
_CURRENCY = r"([A-Z]{1,2}\$|USD|EUR|GBP|CHF|JPY)?"
_FORMATTED = re.compile(rf"{_CURRENCY}[(+\-−–<>≤≥~≈$€£¥₹' ]*{_AMOUNT}( ?± ?{_AMOUNT})?[%‰$€£¥)*+\- \xa0]*")
_WITH_UNIT = re.compile(rf"[+-]?{_AMOUNT} ?(?P<unit>°|[°µ]?[A-Za-z/]{{1,5}})")
_DIGIT = re.compile(r"\d")
_CENSORED = re.compile(r"(?i)[<>]|(n\.?d\.?|bdl|lo[dq])$")


class ColumnProfile:
    """Counts and tests of what each column holds, which the rules for labels and roles consult.

    `n_texts` counts each column's cells that are neither a number nor missing.
    """

    def __init__(self, cells: Cells, na_values: Sequence[str] = ()) -> None:
        self.cells = replace(cells, numbers=without_na_values(cells.numbers, na_values))
        self.n_rows, self.n_columns = cells.numbers.shape
        self.names = cells.names or numbered(self.n_columns)
        text_cells = cells.text_cells or TextCells(
            np.empty(0, np.intp), np.empty(0, np.intp), pa.array([], pa.string())
        )
        if len(text_cells.rows):
            reserve(TEXT_COPIES * text_cells.text.nbytes, LESS_TEXT)
        expect(objects=3 * len(text_cells.rows))  # Each is sorted, matched and at last made a string.
        self.text_cells = text_cells.take(np.argsort(text_cells.columns, kind="stable"))
        self._starts = np.searchsorted(self.text_cells.columns, np.arange(self.n_columns + 1))
        marks = pa.array([*MISSING, *(value.strip().lower() for value in na_values)], pa.string())
        is_mark = pc.is_in(pc.utf8_lower(self.text_cells.text), marks).to_numpy(zero_copy_only=False)
        if cells.categories:
            given = pc.is_in(pc.utf8_lower(self.text_cells.text), marks[len(MISSING) :]).to_numpy(False)
            is_mark = np.where(np.isin(self.text_cells.columns, list(cells.categories)), given, is_mark)
        places = self.text_cells.rows, self.text_cells.columns
        self.is_text = np.isnan(cells.numbers[places]) & ~is_mark
        self._is_missing = np.isnan(self.cells.numbers[places]) & ~self.is_text
        self.n_texts = np.bincount(self.text_cells.columns[self.is_text], minlength=self.n_columns)

    @cached_property
    def n_numbers(self) -> Array:
        """Count the numbers in each column that also has text. Other columns get 0."""
        counts, wordy = np.zeros(self.n_columns, dtype=np.intp), np.flatnonzero(self.n_texts)
        counts[wordy] = self.n_rows - np.isnan(self.cells.numbers[:, wordy]).sum(axis=0)
        return counts

    @cached_property
    def unused(self) -> set[int]:
        """Give the columns with neither a name nor a value, as a delimiter at the end of each line makes."""
        return {at for at, name in enumerate(self.cells.names or ()) if not name and self.is_empty(at)}

    def is_empty(self, column: int) -> bool:
        """Tell whether a column has no number and no text."""
        return self._starts[column] == self._starts[column + 1] and bool(np.isnan(self.cells.numbers[:, column]).all())

    def is_whole(self, column: int) -> bool:
        """Tell whether all the numbers of a column are whole."""
        numbers = self.cells.numbers[:, column]
        return bool((np.isnan(numbers) | (numbers == np.round(numbers))).all())

    def is_words(self, column: int) -> bool:
        """Tell whether a column has only text, and none that is a formatted number."""
        return bool(self.n_texts[column]) and not self.n_numbers[column] and not self.is_formatted(column)

    def has_no_values(self, column: int) -> bool:
        """Tell whether every cell of a column is missing."""
        return not self.n_texts[column] and bool(np.isnan(self.cells.numbers[:, column]).all())

    def without_values(self) -> list[int]:
        """Give the columns in which every cell is missing."""
        return list(filter(self.has_no_values, np.flatnonzero(np.isnan(self.cells.numbers[0])).tolist()))

    def is_evenly_spaced(self, column: int) -> bool:
        """Tell whether a column rises or falls by about the same step in each row."""
        steps = np.diff(self.cells.numbers[:, column])
        return bool(len(steps) and steps[0] and (abs(steps - steps[0]) <= 0.06 * abs(steps[0])).all())

    def texts(self, column: int) -> dict[int, str]:
        """Give a column's cells that are neither numbers nor missing, by row."""
        span = self._span(column)
        at = np.flatnonzero(self.is_text[span])
        expect(objects=3 * len(at))
        return dict(
            zip(self.text_cells.rows[span][at].tolist(), self.text_cells.text[span].take(at).to_pylist(), strict=True)
        )

    def written(self, column: int) -> list[str | None]:
        """Give a column's n_rows cells as labels, with None for an empty one. `NA` is a name like any other."""
        expect(objects=self.n_rows)
        span = self._span(column)
        if span.stop - span.start == self.n_rows:
            return self.text_cells.text[span].to_pylist()  # type: ignore[no-any-return]
        values = as_text(self.cells.numbers[:, column])
        for row, word in zip(self.text_cells.rows[span].tolist(), self.text_cells.text[span].to_pylist(), strict=True):
            values[row] = word
        return values

    def metadata(self, column: int) -> Column:
        """Give a column's n_rows cells as metadata: numbers if that is all it holds, else text."""
        if not (self.n_texts[column] or self.is_declared_text(column) or column in self.coded):
            return self.cells.numbers[:, column].astype(np.float64)
        values, span = self.written(column), self._span(column)
        for row in self.text_cells.rows[span][self._is_missing[span]].tolist():
            values[row] = None
        return values

    def is_declared_text(self, column: int) -> bool:
        """Tell whether a typed format holds a column as categories, or as whole numbers in strings.

        If every column is strings, the quotes mean nothing.
        """
        quoted = column in self.cells.strings and len(self.cells.strings) < self.n_columns
        return column in self.cells.categories or (quoted and self.is_whole(column))

    @cached_property
    def coded(self) -> set[int]:
        """Give the columns that have leading zeros, as in 007."""
        text = self.text_cells.text
        zeros = pc.and_(pc.starts_with(text, "0"), pc.ascii_is_decimal(pc.utf8_slice_codeunits(text, 1)))
        return set(self.text_cells.columns[zeros.to_numpy(zero_copy_only=False)].tolist())

    def is_censored(self, column: int) -> bool:
        """Tell whether a column has measurements beside cells such as <LOD."""
        return bool(self.n_numbers[column]) and any(_CENSORED.match(word) for word in self._some_text(column))

    def is_formatted(self, column: int) -> bool:
        """Tell whether a column's text is mostly formatted numbers: 12%, $5, 1,234.5 or 3.2 kg."""
        sample = self._some_text(column)
        if not _DIGIT.search("".join(sample)):
            return False
        if 2 * sum(bool(_FORMATTED.fullmatch(word)) for word in sample) > len(sample):
            return True
        units = {found and found["unit"] for found in map(_WITH_UNIT.fullmatch, sample)}
        # 6h and 24h are more often names of groups than measurements; 1.5h and 24 h are not.
        return len(units) == 1 and None not in units and any(re.search(r"[., °]|[kcm]m|kg", word) for word in sample)

    def _some_text(self, column: int) -> list[str]:
        check_deadline()  # Callers loop over columns.
        span = self._span(column)
        return [
            word[:60] for word in self.text_cells.text[span].take(np.flatnonzero(self.is_text[span])[:50]).to_pylist()
        ]

    def line(self, row: int, column: int) -> int | None:
        """Give the line of a cell, if it came from text or a sheet."""
        return self.cells.line_of(row, column) if self.cells.line_of else None

    def _span(self, column: int) -> slice:
        return slice(int(self._starts[column]), int(self._starts[column + 1]))


def without_na_values(numbers: Array, na_values: Sequence[str]) -> Array:
    """Give the numbers with NaN for those that mean missing, such as −999. The input is not changed."""
    marks = []
    for value in na_values:
        with suppress(ValueError):
            marks.append(float(value.replace(",", ".")))
    if not marks:
        return numbers
    reserve(3 * numbers.nbytes)
    return np.where(np.isin(numbers, np.array(marks, dtype=numbers.dtype)), np.nan, numbers)
