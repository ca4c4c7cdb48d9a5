"""Tables that must change their shape first: samples in columns, long tables, and features of one name."""

from collections import Counter
from dataclasses import replace

import numpy as np
import scipy.sparse

from lowdim.errors import DuplicateLabels, InvalidTable, listed, quoted
from lowdim.io.annotated import Annotated, Side
from lowdim.io.cells import Cells, TextCells
from lowdim.io.infer import Turn
from lowdim.io.numbers import parsed
from lowdim.io.options import Reading
from lowdim.io.schema import Columns
from lowdim.io.stray_text import text_among_numbers
from lowdim.labels import Labels, as_labels, numbered, pick_one, take
from lowdim.matrix import Array, Either
from lowdim.resources import check_deadline, expect, reserve
from lowdim.table import Column

SPARSE_FROM = 2**20  # A long table of counts that fills under a quarter of so many cells stays sparse.


def turned(columns: Columns, turn: Turn) -> Cells:
    """The cells with their samples in rows. Rows of text stay, and will be metadata."""
    cells, names, kept = parsed(columns.cells, columns.decimal), columns.names, np.array(turn.samples, dtype=np.intp)
    samples = cells.columns(kept) if len(kept) < columns.n_columns else cells
    texts, line_of = samples.text_cells, samples.line_of
    return Cells(
        samples.numbers.T,
        texts and TextCells(texts.columns, texts.rows, texts.text),
        names=cells.index if turn.label is None else [text or "" for text in columns.written(turn.label)],
        index=take(names, kept) if cells.names else numbered(len(kept)),
        annotation_rows=cells.annotation_rows,
        is_transposed=True,
        line_of=line_of and (lambda row, column: line_of(column, row)),
        feature_metadata={names[at]: columns.metadata(at) for at in turn.annotations},
    )


def pivoted(columns: Columns, pivot: Labels, options: Reading) -> tuple[Annotated, list[str]]:
    """A long table as samples × features, each in the order of its first row; and the columns that had to be left out.

    Another column describes the samples if it is the same in all rows of each, or else likewise the features.
    """
    names = columns.names
    *keys, value = (pick_one(name, names, "column", "pivot") for name in pivot)
    (samples, down, sample_rows), (features, across, feature_rows) = (_levels(columns, at) for at in keys)
    values, wordy = columns.values([value])
    if wordy:
        raise text_among_numbers(columns, options, numbered(columns.n_rows), names, wordy, optional=0)
    shape, cells = (len(samples), len(features)), down * len(features) + across
    if options.repeated_features != "sum" and len(firsts := np.unique(cells, return_index=True)[1]) < len(cells):
        row = int(np.setdiff1d(np.arange(len(cells)), firsts)[0])
        sample, feature = samples[down[row]], features[across[row]]
        detail = (
            f"Sample {quoted(sample)} has more than one row for {quoted(feature)}. Send one, or give replicates labels "
            "of their own, or set repeated_features=sum to add counts up."
        )
        are_counts = not (values % 1 > 0).any()
        raise DuplicateLabels(
            detail, sample, feature, [{"repeated_features": "sum"}] * are_counts, columns.line(row, value)
        )
    matrix = _spread(values[:, 0].astype(np.float64), down, across, shape, zero_absent=options.absent_is_zero)

    sides, left_out = (Side(as_labels(samples)), Side(features)), []
    for at in (
        at for at in range(columns.n_columns) if at not in (*keys, value, columns.cells.index_column) and names[at]
    ):
        check_deadline()
        column = columns.metadata(at)
        for side, codes, first_rows in zip(sides, (down, across), (sample_rows, feature_rows), strict=True):
            if _are_same(take(column, first_rows[codes]), column):
                side.metadata[names[at]] = take(column, first_rows)
                break
        else:
            left_out.append(names[at])
    return Annotated(matrix, *sides), left_out


def _levels(columns: Columns, column: int) -> tuple[list[str], Array, Array]:
    """A column's distinct labels, each row's place among them, and the first row of each."""
    labels, places = required_labels(columns, column), dict[str, int]()
    expect(objects=2 * len(labels))
    codes = np.array([places.setdefault(label, len(places)) for label in labels])
    return list(places), codes, np.unique(codes, return_index=True)[1]


def required_labels(columns: Columns, column: int, start: int = 0) -> list[str]:
    """A column in which each row must have a label. `start` counts the earlier rows."""
    labels = columns.written(column)
    if None in labels:
        row, line = start + labels.index(None), columns.line(labels.index(None), column)
        place = f"Line {line:,}" if line else f"Row {row + 1:,}"
        cure = "Give it one, or remove the row if it holds units or notes."
        name = columns.cells.names[column] if columns.cells.names else None
        raise InvalidTable(f"{place} has no label. {cure}", str(row), name, line=line)
    return labels  # type: ignore[return-value]


def _spread(values: Array, down: Array, across: Array, shape: tuple[int, int], *, zero_absent: bool) -> Either:
    entries, size = scipy.sparse.coo_array((values, (down, across)), shape=shape), shape[0] * shape[1]
    if zero_absent and size > max(SPARSE_FROM, 4 * len(values)):
        return entries.tocsr()
    reserve(9 * size, "Set absent_features=zero if the pairs that the table lacks are counts of zero")
    expect(cells=3 * size)
    matrix: Array = entries.toarray()
    if not zero_absent:
        is_absent = np.ones(shape, bool)
        is_absent[down, across] = False
        matrix[is_absent] = np.nan
    return matrix


def _are_same(first: Column, second: Column) -> bool:
    return first == second if isinstance(first, list) else np.array_equal(first, np.asarray(second), equal_nan=True)


def without_repeats(columns: Columns, how: str) -> Columns:
    """The cells with a name of its own for each column, as `repeated_features` says."""
    cells = columns.cells
    if not (cells.ordered and cells.names and repeated_names(cells.names, how, is_transposed=cells.is_transposed)):
        return columns
    reserve(3 * cells.numbers.nbytes)
    names, cells = cells.names, replace(parsed(cells, columns.decimal), names=numbered_apart(cells.names))
    if how == "sum":
        # Columns with text are only numbered, so that it is refused or kept as ever.
        into = summed_into(["" if columns.n_texts[at] else name for at, name in enumerate(names)])
        sums = np.zeros(cells.numbers.shape[::-1])
        np.add.at(sums, into, columns.numbers.T)
        cells = replace(cells, numbers=sums.T).columns(np.unique(into))
    return Columns(cells, columns.na_values, columns.decimal)


def repeated_names(names: Labels, how: str, *, is_transposed: bool) -> list[str]:
    """Give the names that repeat, or refuse them if `how` is "error"."""
    expect(objects=len(names))
    repeated = [] if len(set(names)) == len(names) else [name for name, n in Counter(names).items() if name and n > 1]
    if repeated and how == "error":
        raise _refusal(repeated, is_transposed=is_transposed)
    return repeated


def summed_into(names: Labels) -> Array:
    """Give for each column the first that has its name. One with no name stands alone."""
    firsts: dict[str, int] = {}
    return np.array([firsts.setdefault(name, at) if name else at for at, name in enumerate(names)])


def numbered_apart(names: Labels) -> list[str]:
    """Give a, a.1, a.2, … as R's `make.unique` does."""
    taken, counts, unique = set(names), Counter[str](), []
    for name in names:
        new = name
        while name and counts[name] and (new := f"{name}.{counts[name]}") in taken:
            counts[name] += 1
        counts[name] += 1
        taken.add(new)
        unique.append(new)
    return unique


def _refusal(repeated: list[str], *, is_transposed: bool) -> DuplicateLabels:
    side = "row" if is_transposed else "column"
    return DuplicateLabels(
        f"More than one {side} is labelled {listed(repeated)}. Set repeated_features=number to keep each under a "
        "numbered name, or sum to add them up.",
        row=repeated[0] if is_transposed else None,
        column=None if is_transposed else repeated[0],
        fixes=[{"repeated_features": "number"}, {"repeated_features": "sum"}],
    )
