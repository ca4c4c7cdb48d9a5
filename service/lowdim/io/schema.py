"""The type of each column of cells, and the `Schema`: all of a table that may decide how it is read."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from enum import IntEnum
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lowdim.io.cells import LESS_TEXT, TEXT_COPIES, Cells, TextCells
from lowdim.io.numbers import MISSING, parsed
from lowdim.labels import LONGEST_LABEL, Labels, numbered
from lowdim.matrix import Array
from lowdim.resources import check_deadline, expect, reserve
from lowdim.table import Column, as_text

TYPED_ROWS = 500  # So many rows tell whole numbers from fractions, and a first batch has them.

_AMOUNT = r"(\d{1,3}(,\d\d)*([,.'’ \xa0\u202f]\d{3})+([.,]\d+)?|\d+([.,]\d+)?|[.,]\d+)([eEdD][+-]?\d+)?"
_CURRENCY = r"([A-Z]{1,2}\$|USD|EUR|GBP|CHF|JPY)?"
_FORMATTED = re.compile(rf"{_CURRENCY}[(+\-−–<>≤≥~≈$€£¥₹' ]*{_AMOUNT}( ?± ?{_AMOUNT})?[%‰$€£¥)*+\- \xa0]*")
_WITH_UNIT = re.compile(rf"[+-]?{_AMOUNT} ?(?P<unit>°|[°µ]?[A-Za-z/]{{1,5}})")
_DIGIT = re.compile(r"\d")
_CENSORED = re.compile(r"(?i)[<>]|(n\.?d\.?|bdl|lo[dq])$")


class Kind(IntEnum):
    """The type of a column."""

    FRACTION = 0
    WHOLE = 1
    BOOLEAN = 2
    TEXT = 3
    CODE = 4
    """Text that may spell numbers: it has leading zeros, or the format declares it as strings or categories."""
    NAMES = 5
    """More words than numbers, as in A1, 2, B3."""
    FAULTY = 6
    """Numbers, of which some or all cannot be read, as `1.2.3`, `<LOD` or `3.5 kg` cannot."""
    NESTED = 7
    """Structures or bytes, which may hold measurements."""
    EMPTY = 8


NUMBERS = (Kind.FRACTION, Kind.WHOLE)
WORDS = (Kind.TEXT, Kind.CODE, Kind.NAMES)


class Columns:
    """Cells, seen column by column. Their text is looked at only when a question needs it."""

    def __init__(self, cells: Cells, na_values: Sequence[str] = (), decimal: str | None = None) -> None:
        self.cells, self.na_values, self.decimal = cells, na_values, decimal
        self.n_rows, self.n_columns = cells.numbers.shape

    @property
    def names(self) -> Labels:
        """Their names, or their positions."""
        return self.cells.names or numbered(self.n_columns)

    @cached_property
    def _parsed(self) -> Cells:
        return parsed(self.cells, self.decimal)

    @cached_property
    def numbers(self) -> Array:
        """All the cells, with NaN where one is text or missing."""
        return without_na_values(self._parsed.numbers, self.na_values)

    @cached_property
    def text_cells(self) -> TextCells:
        """The cells that are kept as written, column after column."""
        found = self._parsed.text_cells or TextCells(
            np.empty(0, np.intp), np.empty(0, np.intp), pa.array([], pa.string())
        )
        if len(found.rows):
            reserve(TEXT_COPIES * found.text.nbytes, LESS_TEXT)
        expect(objects=3 * len(found.rows))  # Each is sorted, matched and at last made a string.
        return found.take(np.argsort(found.columns, kind="stable"))

    @cached_property
    def is_text(self) -> Array:
        """Marks the `text_cells` that are neither a number nor missing. A declared category may be called NA."""
        found = self.text_cells
        if not len(found.rows):
            return np.zeros(0, bool)
        is_mark = self._spell(MISSING) & ~np.isin(found.columns, list(self.cells.categories))
        if self.na_values:
            is_mark |= self._spell([value.strip().lower() for value in self.na_values])
        is_text: Array = np.isnan(self._parsed.numbers[found.rows, found.columns]) & ~is_mark
        return is_text

    @cached_property
    def n_texts(self) -> Array:
        """Counts each column's cells that are neither a number nor missing."""
        return np.bincount(self.text_cells.columns[self.is_text], minlength=self.n_columns)

    @cached_property
    def n_numbers(self) -> Array:
        """Counts the numbers in each column that also has text. Other columns get 0."""
        counts, wordy = np.zeros(self.n_columns, dtype=np.intp), np.flatnonzero(self.n_texts)
        counts[wordy] = self.n_rows - np.isnan(self.numbers[:, wordy]).sum(axis=0)
        return counts

    @cached_property
    def kinds(self) -> Array:
        """The `Kind` of each column."""
        cells, head = self.cells, self.numbers[:TYPED_ROWS]
        kinds = np.full(self.n_columns, Kind.FRACTION, np.int8)
        may_be_whole = np.flatnonzero(_are_whole(head[:1]))
        expect(cells=4 * len(head) * len(may_be_whole))
        kinds[may_be_whole[_are_whole(head[:, may_be_whole])]] = Kind.WHOLE
        is_whole, blank = kinds == Kind.WHOLE, np.flatnonzero(np.isnan(head[:1]).all(axis=0))
        kinds[blank[np.isnan(self.numbers[:, blank]).all(axis=0)]] = Kind.EMPTY
        if len(self.text_cells.rows):
            kinds[self.n_texts > 0] = Kind.FAULTY
            for at in np.flatnonzero(self.n_texts > self.n_numbers).tolist():
                if not (self.is_formatted(at) or self.is_censored(at)):
                    kinds[at] = Kind.NAMES if self.n_numbers[at] else Kind.TEXT
            kinds[self._with_leading_zeros()] = Kind.CODE
        if len(cells.strings) < self.n_columns:  # If every column is strings, the quotes mean nothing.
            kinds[[at for at in cells.strings if is_whole[at] and not self.is_formatted(at)]] = Kind.CODE
        kinds[list(cells.categories)] = Kind.CODE
        kinds[self._booleans] = Kind.BOOLEAN
        kinds[list(cells.opaque)] = Kind.NESTED
        return kinds

    def values(self, at: Sequence[int]) -> tuple[Array, list[int]]:
        """These columns as numbers, with booleans as 0 and 1; and those of them that have text."""
        cells = self.cells
        if cells.text_cells is None and not any(column in at for column in cells.unparsed):
            return without_na_values(_gathered(cells.numbers, at), self.na_values), []
        values, wordy = _gathered(self.numbers, at), np.flatnonzero(self.n_texts[at])
        flags = wordy[np.isin(np.take(at, wordy), self._booleans)]
        if len(flags):
            found, places = self.text_cells, np.full(self.n_columns, -1)
            places[np.take(at, flags)] = flags
            is_flag, values = self.is_text & (places[found.columns] >= 0), values.astype(np.float64)
            values[found.rows[is_flag], places[found.columns[is_flag]]] = self._spell(["true"])[is_flag]
        return values, np.take(at, wordy[~np.isin(wordy, flags)]).tolist()

    def texts(self, column: int) -> dict[int, str]:
        """A column's cells that are neither numbers nor missing, by row."""
        span, found = self._span(column), self.text_cells
        at = np.flatnonzero(self.is_text[span])
        expect(objects=3 * len(at))
        return dict(zip(found.rows[span][at].tolist(), found.text[span].take(at).to_pylist(), strict=True))

    def written(self, column: int) -> list[str | None]:
        """A column's cells as labels, with None for an empty one. `NA` is a name like any other."""
        expect(objects=self.n_rows)
        if column in self.cells.unparsed:
            return [(cell and cell.strip()) or None for cell in self.cells.unparsed[column]]
        if self.cells.text_cells is None:
            return as_text(self.cells.numbers[:, column])
        span, found = self._span(column), self.text_cells
        if span.stop - span.start == self.n_rows:
            return found.text[span].to_pylist()  # type: ignore[no-any-return]
        values = as_text(self.numbers[:, column])
        for row, word in zip(found.rows[span].tolist(), found.text[span].to_pylist(), strict=True):
            values[row] = word
        return values

    def metadata(self, column: int) -> Column:
        """A column's cells as metadata: numbers if that is all it holds, else text."""
        if self.kinds[column] in (*NUMBERS, Kind.EMPTY):
            return self.numbers[:, column].astype(np.float64)
        values, span = self.written(column), self._span(column)
        rows = self.text_cells.rows[span]
        for row in rows[np.isnan(self.numbers[rows, column]) & ~self.is_text[span]].tolist():
            values[row] = None
        return values

    def is_censored(self, column: int) -> bool:
        """Whether a column has measurements beside cells such as <LOD."""
        return bool(self.n_numbers[column]) and any(_CENSORED.match(word) for word in self._some_text(column))

    def is_formatted(self, column: int) -> bool:
        """Whether a column's text is mostly numbers with signs or units that were not read, such as 3.2 kg."""
        sample = self._some_text(column)
        if not _DIGIT.search("".join(sample)):
            return False
        if 2 * sum(bool(_FORMATTED.fullmatch(word)) for word in sample) > len(sample):
            return True
        units = {found and found["unit"] for found in map(_WITH_UNIT.fullmatch, sample)}
        # 6h and 24h are more often names of groups than measurements; 1.5h and 24 h are not.
        return len(units) == 1 and None not in units and any(re.search(r"[., °]|[kcm]m|kg", word) for word in sample)

    def line(self, row: int, column: int) -> int | None:
        """The line of a cell, if it came from text or a sheet."""
        return self.cells.line_of(row, column) if self.cells.line_of else None

    @cached_property
    def _booleans(self) -> Array:
        if not self.is_text.any():
            return np.empty(0, np.intp)
        flags = self.text_cells.columns[self.is_text & self._spell(["true", "false"])]
        n_flags = np.bincount(flags, minlength=self.n_columns)
        return np.flatnonzero((n_flags > 0) & (n_flags == self.n_texts) & (self.n_numbers == 0))

    def _with_leading_zeros(self) -> Array:
        text = self.text_cells.text
        zeros = pc.and_(pc.starts_with(text, "0"), pc.ascii_is_decimal(pc.utf8_slice_codeunits(text, 1)))
        columns: Array = self.text_cells.columns[zeros.to_numpy(zero_copy_only=False)]
        return columns

    @cached_property
    def _lowered(self) -> pa.Array:
        return pc.utf8_lower(self.text_cells.text)

    def _spell(self, words: Sequence[str]) -> Array:
        marked: Array = pc.is_in(self._lowered, pa.array(words, pa.string())).to_numpy(zero_copy_only=False)
        return marked

    def _some_text(self, column: int) -> list[str]:
        check_deadline()  # Callers loop over columns.
        span = self._span(column)
        some = self.text_cells.text[span].take(np.flatnonzero(self.is_text[span])[:50])
        return [word[:60] for word in some.to_pylist()]

    @cached_property
    def _starts(self) -> list[int]:
        starts: list[int] = np.searchsorted(self.text_cells.columns, np.arange(self.n_columns + 1)).tolist()
        return starts

    def _span(self, column: int) -> slice:
        return slice(self._starts[column], self._starts[column + 1])


class Schema:
    """A table's names and types, and what its format declares. Of its values it shows only would-be labels."""

    def __init__(self, columns: Columns, known_samples: Callable[[], Labels] = tuple) -> None:
        cells, self._columns = columns.cells, columns
        self.names, self.has_header, self.n_columns = columns.names, cells.names is not None, columns.n_columns
        self.is_bare = not (cells.names or cells.text_cells or cells.unparsed)
        """Whether it is numbers with no names."""
        self.index, self.index_column, self.ordered = cells.index, cells.index_column, cells.ordered
        self.lists, self.samples_in, self.n_features = cells.vectors, cells.samples_in, cells.n_features
        self.annotation_rows, self.annotation_columns = cells.annotation_rows, cells.annotation_columns
        self.is_turned, self.is_flat, self.n_rows = cells.is_transposed, cells.flat, columns.n_rows
        self.known_samples = known_samples
        """Gives the labels in the metadata that came with the table."""

    @cached_property
    def kinds(self) -> list[int]:
        """The `Kind` of each column."""
        kinds: list[int] = self._columns.kinds.tolist()
        return kinds

    def in_use(self) -> list[int]:
        """All columns but those with neither a name nor a value, as a delimiter at the end of each line makes."""
        if not (self.has_header and "" in self.names):
            return list(range(self.n_columns))
        return [at for at, name in enumerate(self.names) if name or self.kinds[at] != Kind.EMPTY]

    def labels(self, column: int) -> list[str | None]:
        """A column as the labels of the rows, which tell something only when they are taken together."""
        return self._columns.written(column)

    def has_words(self, column: int) -> bool:
        """Whether a column of codes has any that is no number."""
        return bool(self._columns.n_texts[column])

    def tells_rows_apart(self, column: int) -> bool:
        """Whether each row has a label of its own in a column."""
        labels = set(self.labels(column))
        return len(labels) == self.n_rows and all(label and len(label) <= LONGEST_LABEL for label in labels)

    def steps(self, column: int) -> Array:
        """The differences between the labels in a column of numbers, as along the axis of a spectrum."""
        return np.diff(self._columns.numbers[:, column])


def are_even(steps: Array) -> bool:
    """Whether steps are all about the same, as those between rounded wavelengths are, and not zero."""
    return bool(len(steps) and steps[0] and (abs(steps - steps[0]) <= 0.06 * abs(steps[0])).all())


def _are_whole(numbers: Array) -> Array:
    whole: Array = ((numbers == np.round(numbers)) | np.isnan(numbers)).all(axis=0)
    return whole


def _gathered(numbers: Array, at: Sequence[int]) -> Array:
    """These columns: as a view if they are a range, as they mostly are."""
    if isinstance(at, range):
        return numbers[:, at.start : at.stop]
    return numbers[:, at] if numbers.flags.f_contiguous else numbers.take(at, axis=1)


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
