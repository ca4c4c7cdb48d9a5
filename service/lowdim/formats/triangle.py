"""Distances as a lower triangle, with or without its diagonal, and as PHYLIP and mothur write them."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise

import numpy as np

from lowdim.budget import claim
from lowdim.errors import InvalidDistances, MalformedBody, quoted
from lowdim.formats.cells import numbers_of
from lowdim.formats.dialect import split_rows
from lowdim.formats.grid import Grid, Sheet
from lowdim.formats.header import Row, is_number, trimmed
from lowdim.table import Array

Entry = tuple[str | None, Array]
"""A sample's label, and its distances."""


def begins(head: Sequence[Row]) -> bool:
    """Whether these first rows are a count of samples, or grow by one number each."""
    rows = list(_content(head))
    if len(rows) > 1 and _is_count(rows[0]):
        return True
    counts = [sum(map(is_number, row)) for row in rows[:8]]
    counts = counts[1:] if len(rows) > 2 and _is_header(rows[0]) else counts
    return len(counts) > 1 and counts[0] <= 2 and all(after == before + 1 for before, after in pairwise(counts))


def read(lines: Iterable[str], delimiter: str, decimal: str) -> Sheet:
    try:
        rows = _content(row for _, row in split_rows(lines, delimiter))
        first, second = next(rows), next(rows)
        # "1" above "2 0.5" is the first label; above "1" or a name, it would be a count.
        counted = _is_count(first) and not (len(second) == 2 and all(map(is_number, second)))
        names = [name for name in first if name] if _is_header(first) and not counted else None
        rows = chain([second] if counted or names else [first, second], rows)
        entries = list(_entries(rows, decimal, int(first[0]) if counted else None))
    except csv.Error:
        raise MalformedBody("The distances cannot be read: a quote is never closed, or a label is too long.") from None
    labels = [label for label, _ in entries if label is not None]
    matrix = square_of([distances for _, distances in entries], labels or None)
    if names and len(labels) < len(matrix):  # R leaves out the first sample's row, which would be empty.
        labels = [names[0], *labels] if labels else names
    if labels and len(labels) != len(matrix):
        raise InvalidDistances(f"The triangle has {len(matrix)} samples and {len(labels)} labels. Label every row.")
    if counted and len(matrix) != int(first[0]):
        raise InvalidDistances(f"The first line promises {first[0]} samples, and {len(matrix)} follow. Correct it.")
    grid = Grid(matrix, index=labels or None)
    return Sheet.of("phylip" if counted else "triangle", grid, delimiter=delimiter, decimal=decimal)


def square_of(rows: Sequence[Array], labels: Sequence[str] | None = None) -> Array:
    """From full rows, or from rows that grow by one. The empty triangle is NaN."""
    lengths = [len(row) for row in rows]
    square = lengths[0] == len(rows) > 1
    if lengths[0] == 1 and not square and any(row[-1] != 0 for row in rows if len(row)):
        rows, lengths, labels = [np.empty(0), *rows], [0, *lengths], labels and ["", *labels]
    expected = [len(rows)] * len(rows) if square else [min(lengths[0], 1) + at for at in range(len(rows))]
    for at, (length, wanted) in enumerate(zip(lengths, expected, strict=True)):
        if length != wanted:
            label = labels[at] if labels and at < len(labels) else str(at)
            raise InvalidDistances(
                f"Row {quoted(label)} has {length:,} distances where {wanted:,} belong. "
                "Send a square, or a lower triangle whose rows grow by one.",
                row=label,
            )
    claim(memory=12 * len(rows) ** 2, seconds=len(rows) ** 2 * 1e-8)
    matrix = np.full((len(rows), len(rows)), np.nan)
    for at, row in enumerate(rows):
        matrix[at, : len(row)] = row
    return matrix


def _content(rows: Iterable[Row]) -> Iterator[Row]:
    return (trimmed(row) for row in rows if any(row) and not row[0].startswith("#"))


def _is_count(row: Row) -> bool:
    return len(row) == 1 and row[0].isascii() and row[0].isdigit() and int(row[0][:9]) > 1 and len(row[0]) < 9


def _is_header(row: Row) -> bool:
    return (len(row) > 2 and not any(map(is_number, row[:3]))) or (len(row) > 1 and not row[0])


def _entries(rows: Iterator[Row], decimal: str, count: int | None) -> Iterator[Entry]:
    head = [next(rows)]
    head += [row] if (row := next(rows, None)) else []
    if count is None and not _labelled(head):
        yield from ((None, numbers_of(row, decimal)) for row in chain(head, rows))
        return
    label, parts, wanted, seen, square = None, list[Array](), 0, 0, False
    for row in chain(head, rows):
        have = sum(map(len, parts))
        if count and label is not None and have < wanted and is_number(row[0]) and not row[0].isdigit():
            parts.append(numbers_of(row, decimal))  # PHYLIP wraps long rows.
            continue
        if label is not None:
            yield label, np.concatenate(parts)
        words = _label_length(row, expected=wanted + (not square) if seen and count else None)
        label, parts = " ".join(row[:words]), [numbers_of(row[words:], decimal)]
        square = square or (not seen and len(parts[0]) > 1)
        wanted = (count or 0) if square else wanted + 1 if seen else len(parts[0])
        seen += 1
        claim(memory=8 * seen * len(row), seconds=seen * 1e-4)
    yield label, np.concatenate(parts)


def _labelled(head: list[Row]) -> bool:
    """Without a count above them, numbers are labels if the first row has no room for them as distances."""
    return not all(is_number(row[0]) for row in head) or len(head[0]) > 1


def _label_length(row: Row, expected: int | None) -> int:
    """A label may be several words, as in "Squir Monk" or "Site 2"."""
    words = 1 + next((at for at, cell in enumerate(row[1:]) if is_number(cell) or not cell), len(row) - 1)
    surplus = expected is not None and len(row) - words == expected + 1
    alone = expected is None and len(row) > words and not is_number(row[0]) and row[words].strip("0").isdigit()
    return words + (
        (surplus or (alone and row[words] != "0")) and row[words].isdigit() and (surplus or len(row) == words + 1)
    )
