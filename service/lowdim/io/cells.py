"""A table's cells before their roles are known. Every reader ends here."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from lowdim.resources import claim
from lowdim.table import Array, Labels, Selection, take

Purpose = Literal["features", "new rows", "distances", "metadata"]
"""`new rows` are features whose results go back in the same order, so a row with no values is still a row."""


def batch_rows(width: int) -> int:
    """A few megabytes, which the allocator reuses; but enough rows to outweigh what a batch costs for each column."""
    width = max(1, width)
    return max(2**19 // width, min(1024, 2**22 // width), 1)


@dataclass(frozen=True)
class TextCells:
    """Cells as written: all that are neither empty nor a finite number, and whole columns that may be labels."""

    rows: Array
    columns: Array
    text: pa.Array

    @classmethod
    def join(cls, parts: Sequence["TextCells"]) -> "TextCells | None":
        if not (parts := [part for part in parts if len(part.rows)]):
            return None
        text = pa.concat_arrays([part.text.cast(pa.large_string()) for part in parts])
        return cls(np.concatenate([p.rows for p in parts]), np.concatenate([p.columns for p in parts]), text)

    def take(self, at: Array) -> "TextCells":
        return TextCells(self.rows[at], self.columns[at], self.text.take(at))


@dataclass(frozen=True)
class Cells:
    numbers: Array
    """NaN where a cell is not a number."""
    words: TextCells | None = None
    names: Labels | None = None
    index: Labels | None = None
    """Row labels that the format itself carries."""
    index_column: int | None = None
    """The column that the format says holds them."""
    strings: frozenset[int] = frozenset()
    """Columns that a typed format holds as text, whatever they spell."""
    categories: frozenset[int] = frozenset()
    flat: bool = False
    """A plain list of numbers, held as one row."""
    ordered: bool = True
    """False where the columns are the keys of JSON objects."""
    vectors: tuple[range, ...] = ()
    """The columns that each column of lists was spread into."""
    opaque: frozenset[int] = frozenset()
    """Columns of structures or bytes that may hold measurements, and are given only as text."""

    def rows(self, at: Selection) -> "Cells":
        words, index = self.words, None if self.index is None else take(self.index, at)
        if words is not None:
            places = np.full(len(self.numbers), -1)
            places[at] = np.arange(len(places[at]))
            words = replace(words, rows=places[words.rows]).take(np.flatnonzero(places[words.rows] >= 0))
        return replace(self, numbers=self.numbers[at], words=words, index=index)

    def without_empty_rows(self) -> "Cells":
        used = ~np.isnan(self.numbers[:, -1])
        if not used.all():
            used[~used] = ~np.isnan(self.numbers[~used]).all(axis=1)
            if self.words is not None:
                used[self.words.rows] = True
        return self if used.all() else self.rows(np.flatnonzero(used))


@dataclass(frozen=True)
class CellReader:
    """An opened table, whose rows are read when they are asked for."""

    format: str
    shape: tuple[int, int]
    """The count of rows may be an estimate."""
    blocks: Callable[[], Iterator[Cells]]
    """At least one, in whatever sizes suit the reader."""
    found: dict[str, Any] = field(default_factory=dict)
    """The reading options that were found or applied."""
    at_once: Callable[[], Cells] | None = None

    @classmethod
    def of(cls, format: str, grid: Cells, **found: Any) -> "CellReader":
        return cls(format, (len(grid.numbers), grid.numbers.shape[1]), lambda: iter([grid]), found, lambda: grid)

    def whole(self) -> Cells:
        if self.at_once:
            return self.at_once()
        blocks = self.blocks()
        claim(memory=8 * self.shape[0] * self.shape[1])
        return _stack(next(blocks), blocks, self.shape[0], math.inf)

    def batches(self) -> Iterator[Cells]:
        rows, blocks = batch_rows(self.shape[1]), self.blocks()
        for block in blocks:
            yield block if len(block.numbers) >= rows / 2 else _stack(block, blocks, min(2 * rows, self.shape[0]), rows)


def _stack(first: Cells, rest: Iterator[Cells], expected: int, enough: float) -> Cells:
    """Copy blocks into one grid as they come, so that the matrix is never held twice."""
    if (second := next(rest, None)) is None:
        return first
    width = first.numbers.shape[1]
    numbers = np.empty_like(first.numbers, dtype=np.float64, shape=(expected, width))
    count, held, words, index = 0, 0, [], list[str]()
    for block in chain([first, second], rest):
        end = count + len(block.numbers)
        if block.words is not None:
            words.append(replace(block.words, rows=block.words.rows + count))
            held += 2 * block.words.text.nbytes + 120 * len(block.words.rows)
        claim(memory=8 * width * (end if end <= len(numbers) else 2 * end) + held)
        if end > len(numbers):
            numbers, smaller = np.empty_like(numbers, shape=(end * 3 // 2, width)), numbers
            numbers[:count] = smaller[:count]
            del smaller
        numbers[count:end], count = block.numbers, end
        index += block.index or ()
        if count >= enough:
            break
    return replace(first, numbers=numbers[:count], words=TextCells.join(words), index=index or None)
