"""Distances as a lower triangle, with or without its diagonal, and as PHYLIP and mothur write them."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np

from lowdim.errors import InvalidDistances, MalformedBody, quoted
from lowdim.io.cells import CellReader, Cells
from lowdim.io.numbers import is_plain_number, numbers_of
from lowdim.io.readers.dialect import split_rows
from lowdim.io.readers.header import Row, trimmed
from lowdim.matrix import Array
from lowdim.resources import expect, reserve

LABEL_WORDS = 8
ON_DIAGONAL = (0, 1, 100)  # What a sample has with itself: no distance, or full similarity.
_GLUED = re.compile(r"^([^\W\d].{8}\S)(?=[0-9]\.[0-9]+(\s|$))")  # PHYLIP gives a name ten characters, and no space.


class BrokenTriangle(InvalidDistances):
    """A table begins as a triangle of distances, and does not go on as one."""


@dataclass(frozen=True)
class _Line:
    words: Row
    """The first few cells, as written."""
    numbers: Array
    """Every cell, with NaN where it is not a number."""


def begins(head: Sequence[Row]) -> bool:
    """Tell whether these first rows begin with a count of samples, or are ragged and grow by one number each."""
    rows = [row for row in head if _is_content(row)][:9]
    if len(rows) < 2:
        return False
    if _is_count(rows[0]) and (rows[0][0] or len(trimmed(rows[1])) == 1):  # Or else its first cell is only missing.
        return True
    rows = rows[1:] if len(rows) > 2 and _is_header(trimmed(rows[0]), trimmed(rows[1])) else rows
    counts = [sum(map(is_plain_number, row)) for row in rows]
    grows = counts[0] <= 2 and all(after == before + 1 for before, after in pairwise(counts))
    return grows and len(set(map(len, rows))) > 1


def read(text: Iterable[str], delimiter: str, decimal: str) -> CellReader:
    """Read lines of distances as n × n cells, with NaN in an empty triangle."""
    text = (_GLUED.sub(r"\1 ", line) for line in text) if delimiter == " " else text
    try:
        rows = (trimmed(row) for _, row in split_rows(text, delimiter) if _is_content(row))
        first, second = next(rows), next(rows, [""])
        # "3" above "7 6" is a distance or a label. Above anything else it is a count.
        counted = _is_count(first) and not (
            len(second) == 2 and all(map(is_plain_number, second)) and second[1].strip("0.,")
        )
        names = [name for name in first if name] if not counted and _is_header(first, second) else []
        lines = list(_lines(chain([second] if counted or names else [first, second], rows), decimal))
    except csv.Error:
        raise MalformedBody("The distances cannot be read: a quote is never closed, or a label is too long.") from None
    count = int(first[-1]) if counted else 0
    if counted and len(lines) > count:
        lines = _unwrapped(lines)
    if _are_labelled(lines, names, count):
        labels, distances = _split_labels(lines, names, spaced=delimiter == " ")
    else:
        labels, distances = names, [line.numbers for line in lines]
    matrix = square_of(distances, labels)
    if len({len(matrix), len(labels or matrix), count or len(matrix)}) > 1:
        raise BrokenTriangle(
            f"The distances are those of {len(matrix)} samples, but the first line or the labels say otherwise. "
            "Give each sample one row, with its label."
        )
    cells = Cells(matrix, index=labels or None)
    return CellReader.of("phylip" if counted else "triangle", cells, delimiter=delimiter, decimal=decimal)


def square_of(rows: Sequence[Array], labels: Sequence[str] = ()) -> Array:
    """Give the n × n matrix of full rows, or of rows that grow by one. An empty triangle is NaN."""
    square = len(rows[0]) == len(rows) > 1
    if len(rows[0]) == 1 and not square and len(labels) != len(rows) and not _end_in_zero(rows):
        rows = [np.empty(0), *rows]
    for at, row in enumerate(rows):
        if len(row) != (wanted := len(rows) if square else min(len(rows[0]), 1) + at):
            label = labels[at] if len(labels) == len(rows) else str(at)
            raise BrokenTriangle(
                f"Row {quoted(label)} has {len(row):,} distances where {wanted:,} belong. "
                "Send a square, or a lower triangle whose rows grow by one.",
                row=label,
            )
    reserve(12 * len(rows) ** 2)
    expect(cells=2 * len(rows) ** 2)
    matrix = np.full((len(rows), len(rows)), np.nan)
    for at, row in enumerate(rows):
        matrix[at, : len(row)] = row
    return matrix


def _is_content(row: Row) -> bool:
    return any(row) and not row[0].startswith("#")


def _is_count(row: Row) -> bool:
    """Tell whether a row is one whole number. `mash triangle` writes a tab before it."""
    row = trimmed(row)
    return 0 < len(row) <= 2 and not any(row[:-1]) and bool(re.fullmatch(r"[2-9]|[1-9][0-9]{1,6}", row[-1]))


def _is_header(first: Row, second: Row) -> bool:
    """Tell whether the first row names the next row's sample, or has more names than that row has bare numbers."""
    return len(first) > 1 and (
        second[0] in first[:2] or (len(first) > len(second) and all(map(is_plain_number, second)))
    )


def _lines(rows: Iterable[Row], decimal: str) -> Iterator[_Line]:
    n_cells = 0
    for row in rows:
        n_cells += len(row) + 100  # A line's own objects weigh about as much as 100 numbers.
        reserve(8 * n_cells)
        yield _Line(row[:LABEL_WORDS], numbers_of(row, decimal))


def _unwrapped(lines: list[_Line]) -> list[_Line]:
    """Join each line that has no name to the one before, since PHYLIP wraps long rows."""
    starts = [at for at, line in enumerate(lines) if not at or np.isnan(line.numbers[0])]
    spans = pairwise([*starts, len(lines)])
    joined = [
        _Line(lines[start].words, np.concatenate([line.numbers for line in lines[start:end]])) for start, end in spans
    ]
    return joined if len(joined) > 1 else lines


def _end_in_zero(rows: Iterable[Array]) -> bool:
    return all(len(row) and row[-1] == 0 for row in rows)


def _end_in_full_similarity(rows: Sequence[Array]) -> bool:
    """Tell whether labelled rows all end in 1, or all in 100, and hold nothing larger."""
    full = rows[0][-1]
    return full in ON_DIAGONAL and all(row[-1] == full and not (row[1:] > full).any() for row in rows)


def _are_labelled(lines: list[_Line], names: list[str], count: int) -> bool:
    """Tell whether rows begin with labels. Numbers are labels if the shape has no room for them, or they look so."""
    starts, width = [line.words[0] for line in lines], len(lines[0].numbers)
    if not all(map(is_plain_number, starts)):
        return True
    if width > 1:
        return bool(width != count or lines[0].numbers[0] != 0)
    if _end_in_zero(line.numbers for line in lines):
        return False
    if count or names:
        return len(lines) == (count or len(names))
    fractions = any((line.numbers[1:] % 1 > 0).any() for line in lines)
    return len(set(starts)) == len(starts) > 2 and all(map(str.isdigit, starts)) and (fractions or starts[0][0] == "0")


def _split_labels(lines: list[_Line], names: list[str], *, spaced: bool) -> tuple[list[str], list[Array]]:
    """Give the labels and the distances of the rows.

    Between spaces a label may be several words, as in "Site 2", so the distances are counted from the right.
    """
    count, after_header = len(lines), bool(names) and names[0] != lines[0].words[0] and len(lines) == len(names)
    last = [line.numbers for line in lines]
    lengths: Callable[[int], int]
    if len(last[0]) > count > 1 and last[0][-count] in ON_DIAGONAL:
        lengths, after_header = (lambda _: count), False
    elif len(last[0]) > 1 and (_end_in_zero(last) or (not after_header and _end_in_full_similarity(last))):
        lengths, after_header = (lambda at: at + 1), False
    else:
        lengths = (lambda at: at + 1) if after_header else (lambda at: at)
    labels, distances = [], []
    for at, line in enumerate(lines):
        words = len(line.numbers) - lengths(at)
        extra = line.numbers[1:words]
        if not (spaced and 1 < words <= len(line.words) and (np.isnan(extra) | (extra % 1 == 0)).all()):
            words = 1
        labels.append(" ".join(line.words[:words]))
        distances.append(line.numbers[words:])
    # R leaves out the first sample's row, which would be empty.
    return ([names[0], *labels], [np.empty(0), *distances]) if after_header else (labels, distances)
