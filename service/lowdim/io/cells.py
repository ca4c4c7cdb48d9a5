"""A table's cells before their roles are known. Every reader ends here."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from lowdim.errors import InvalidTable
from lowdim.io.annotated import Annotated, Side
from lowdim.io.options import Reading
from lowdim.io.vocabulary import NAMED_COLUMNS, means
from lowdim.labels import Labels, expand, lookup, numbered, split_choices, take
from lowdim.matrix import Array, Selection
from lowdim.resources import reserve
from lowdim.table import Column, joined_kept

TEXT_COPIES = 6  # Text is joined, sorted, lowered and made strings, all while the first copy is held.
LESS_TEXT = "Leave out the columns of long text"

Purpose = Literal["features", "new rows", "distances", "metadata"]
"""`new rows` are features whose results go back in the same order, so a row with no values is still a row."""


def batch_rows(n_columns: int) -> int:
    """Give the number of rows in a batch.

    A batch is a few megabytes, which the allocator reuses, but has enough rows to outweigh its cost for each column.
    """
    n_columns = max(1, n_columns)
    return max(2**19 // n_columns, min(1024, 2**22 // n_columns), 1)


@dataclass(frozen=True)
class TextCells:
    """The cells that are kept as written: `text[i]` lies at `rows[i]`, `columns[i]`.

    They are all that are neither empty nor a finite number, and whole columns that may be labels.
    """

    rows: Array
    columns: Array
    text: pa.Array

    @classmethod
    def join(cls, parts: Sequence["TextCells"]) -> "TextCells | None":
        """Give the cells of all the parts together, or None if there are none."""
        if not (parts := [part for part in parts if len(part.rows)]):
            return None
        text = pa.concat_arrays([part.text.cast(pa.large_string()) for part in parts])
        return cls(np.concatenate([p.rows for p in parts]), np.concatenate([p.columns for p in parts]), text)

    def take(self, at: Array) -> "TextCells":
        """Give the cells at these positions of `text`."""
        return TextCells(self.rows[at], self.columns[at], self.text.take(at))


@dataclass(slots=True)
class Cells:
    """A block of rows as numbers and text, with whatever the format says about its columns."""

    numbers: Array
    """n_rows × n_columns, with NaN where a cell is not a number."""
    text_cells: TextCells | None = None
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
    samples_in: Literal["rows", "columns"] | None = None
    """Where the format itself says which way round the table lies."""
    annotation_rows: int = 0
    """With the samples in columns: so many leading rows describe the samples, and are no features."""
    annotation_columns: frozenset[int] = frozenset()
    """With the samples in columns: these columns describe the features, and are no samples."""
    is_transposed: bool = False
    """Whether these rows were the file's columns."""
    line_of: Callable[[int, int], int] | None = None
    """Gives the line in the file of the cell at a row and a column."""
    n_features: int | None = None
    """Where the roles are known: this many leading columns are features, the rest metadata, and `index` the labels."""
    feature_metadata: Mapping[str, Column] = field(default_factory=dict)
    """What describes the columns, with an item for each of the leading ones that may be features."""
    unparsed: Mapping[int, list[str | None]] = field(default_factory=dict)
    """Columns of strings in which no number has been looked for, as `numbers.parsed` does. Only a reader of one block
    of new rows leaves any, since a model has no use for most."""
    sent: dict[str, Any] | None = None
    """Where the format has types: the columns that `keep_columns` names, as they came."""

    def rows(self, at: Selection) -> "Cells":
        """Give the rows at a slice or an array of positions."""
        text_cells = self.text_cells
        index = None if self.index is None else take(self.index, at)
        if text_cells is not None:
            places = np.full(len(self.numbers), -1)
            places[at] = np.arange(len(places[at]))
            text_cells = replace(text_cells, rows=places[text_cells.rows]).take(
                np.flatnonzero(places[text_cells.rows] >= 0)
            )
        n_rows, line_of = len(self.numbers), self.line_of
        moved = line_of and (lambda row, column: line_of(int(np.arange(n_rows)[at][row]), column))
        sent = self.sent and {name: take(column, at) for name, column in self.sent.items()}
        unparsed = {column: take(strings, at) for column, strings in self.unparsed.items()}
        taken = {"text_cells": text_cells, "index": index, "line_of": moved, "sent": sent, "unparsed": unparsed}
        return replace(self, numbers=self.numbers[at], **taken)  # type: ignore[arg-type]

    def columns(self, at: Array) -> "Cells":
        """Give the columns at these rising positions."""
        places = np.full(self.numbers.shape[1], -1)
        places[at] = np.arange(len(at))

        def moved(columns: Collection[int]) -> frozenset[int]:
            return frozenset(places[list(columns)].tolist()) - {-1}

        texts, line_of = self.text_cells, self.line_of
        return replace(
            self,
            numbers=self.numbers[:, at],
            text_cells=texts
            and replace(texts, columns=places[texts.columns]).take(np.flatnonzero(places[texts.columns] >= 0)),
            names=self.names and take(self.names, at),
            index_column=min(moved([] if self.index_column is None else [self.index_column]), default=None),
            strings=moved(self.strings),
            categories=moved(self.categories),
            opaque=moved(self.opaque),
            feature_metadata={name: take(about, at[at < len(about)]) for name, about in self.feature_metadata.items()},
            vectors=tuple(range(min(kept), max(kept) + 1) for kept in map(moved, self.vectors) if kept),
            line_of=line_of and (lambda row, column: line_of(row, int(at[column]))),
        )

    def without_empty_rows(self) -> "Cells":
        """Give the rows that hold a number or text. If all do, the result is this same object."""
        used = ~np.isnan(self.numbers[:, -1])
        if not used.all():
            used[~used] = ~np.isnan(self.numbers[~used]).all(axis=1)
            if self.text_cells is not None:
                used[self.text_cells.rows] = True
            for strings in self.unparsed.values():
                used |= np.array(strings, dtype=object).astype(bool)
        return self if used.all() else self.rows(np.flatnonzero(used))


@dataclass(slots=True)
class CellReader:
    """An opened table, whose rows are read when they are asked for."""

    format: str
    shape: tuple[int, int]
    """(n_rows, n_columns). n_rows may be an estimate."""
    blocks: Callable[[], Iterator[Cells]]
    """Gives at least one block of rows, in whatever sizes suit the format."""
    found: dict[str, Any] = field(default_factory=dict)
    """The reading options that were found or applied."""
    at_once: Callable[[], Cells] | None = None
    """Gives all rows, where that is cheaper than joining the blocks."""
    line_of: Callable[[int], int] | None = None
    """For text and sheets: gives the line, from 1, of a row that is counted from 0 over all blocks. It may be slow."""
    known_samples: Callable[[], Labels] = tuple
    """Gives the labels in the metadata that came with the table."""
    annotated: Callable[[], Annotated] | None = None
    """Gives all of a format that settles its own roles. Such a reader has no blocks."""
    is_sparse: bool = False
    """Whether the table will be sparse. It is then one batch, and `shape` may have its sides either way round."""
    lists: Mapping[str, Side] = field(default_factory=dict)
    """What came beside a matrix with no labels, about its "samples" and its "features"."""

    @classmethod
    def of_matrix(
        cls, format: str, shape: tuple[int, int], annotated: Callable[[], Annotated], *, is_sparse: bool = True
    ) -> "CellReader":
        """Make a reader of a matrix that is held apart from its labels."""
        return cls(format, shape, _no_blocks, annotated=annotated, is_sparse=is_sparse)

    @classmethod
    def of_annotated(cls, format: str, whole: Annotated) -> "CellReader":
        """Make a reader of such a matrix that is already in memory."""
        is_sparse = not isinstance(whole.matrix, np.ndarray)
        return cls.of_matrix(format, whole.matrix.shape, lambda: whole, is_sparse=is_sparse)

    @classmethod
    def of(cls, format: str, cells: Cells, **found: Any) -> "CellReader":
        """Make a reader of cells that are already in memory."""
        return cls(format, (len(cells.numbers), cells.numbers.shape[1]), lambda: iter([cells]), found, lambda: cells)

    def whole(self) -> Cells:
        """Read all rows as one block."""
        if self.at_once:
            return self.at_once()
        blocks = self.blocks()
        reserve(8 * self.shape[0] * self.shape[1])
        return _stack(next(blocks), blocks, self.shape[0], math.inf)

    def batches(self) -> Iterator[Cells]:
        """Read the rows in blocks of about `batch_rows`, joining smaller ones."""
        rows, blocks = batch_rows(self.shape[1]), self.blocks()
        for block in blocks:
            yield block if len(block.numbers) >= rows / 2 else _stack(block, blocks, min(2 * rows, self.shape[0]), rows)


def _no_blocks() -> Iterator[Cells]:
    raise InvalidTable("A matrix of this format cannot describe another table. Send CSV, Parquet or JSON rows.")


def _stack(first: Cells, rest: Iterator[Cells], expected: int, enough: float) -> Cells:
    """Copy blocks into one until it has `enough` rows. Each is copied as it comes, so none is held twice."""
    if (second := next(rest, None)) is None:
        return first
    n_columns = first.numbers.shape[1]
    numbers = np.empty_like(first.numbers, dtype=np.float64, shape=(expected, n_columns))
    n_rows, held, text_cells, index = 0, 0, [], list[str]()
    opaque, sent = first.opaque, []
    for block in chain([first, second], rest):
        opaque |= block.opaque
        sent.append(block.sent or {})
        end = n_rows + len(block.numbers)
        if block.text_cells is not None:
            text_cells.append(replace(block.text_cells, rows=block.text_cells.rows + n_rows))
            held += 2 * block.text_cells.text.nbytes + 120 * len(block.text_cells.rows)
        reserve(8 * n_columns * (end if end <= len(numbers) else 2 * end) + held)
        if end > len(numbers):
            numbers, smaller = np.empty_like(numbers, shape=(end * 3 // 2, n_columns)), numbers
            numbers[:n_rows] = smaller[:n_rows]
            del smaller
        numbers[n_rows:end], n_rows = block.numbers, end
        index += block.index or ()
        if n_rows >= enough:
            break
    first = replace(first, sent=joined_kept(sent)) if first.sent else first
    return replace(
        first, numbers=numbers[:n_rows], text_cells=TextCells.join(text_cells), index=index or None, opaque=opaque
    )


def column_of(feature: str, names: Collection[str]) -> str:
    """Name the column that a feature comes from: itself, or the column of lists `v` for `v[3]`."""
    return feature if feature in names else feature.rpartition("[")[0]


def may_be_features(names: Labels, options: Reading) -> set[str]:
    """Name the columns that the caller's options leave to be features. Only their lists are spread out."""
    known = set(names)
    chosen = {column_of(feature, known) for feature in split_choices(options.features, known)}
    unnamed = chosen or {name for name in known if options.strict or not means(name, "tags")} or known
    return unnamed - set(split_choices(options.metadata_columns, known))


def verbatim_columns(names: Labels | None, options: Reading, purpose: Purpose, n_columns: int) -> list[int]:
    """Give the columns that may be labels or metadata, and whose cells are therefore kept as written."""
    if purpose == "metadata":
        return list(range(n_columns))
    named = [at for at, name in enumerate((names or ())[:NAMED_COLUMNS]) if means(name, "label", "key")]
    if not (options.id_column or options.metadata_columns):
        return named
    names = names or numbered(n_columns)
    chosen = lookup([options.id_column or "", *expand(options.metadata_columns, names)], names)
    return sorted({*named, *chosen} - {-1})
