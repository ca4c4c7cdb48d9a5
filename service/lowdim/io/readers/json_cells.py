"""The cells of a JSON table. However it was laid out, it comes here as numbers and a few columns of objects."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from lowdim.io.cells import Cells, TextCells
from lowdim.io.numbers import parse_cells
from lowdim.io.readers.json_text import NUMBERS, as_text
from lowdim.matrix import Array
from lowdim.resources import check_deadline, expect

EXACT_UP_TO = 2**53


class Irregular(Exception):
    """The text is not laid out as it began, and has to be parsed whole."""


@dataclass(frozen=True)
class Values:
    """A table's JSON values."""

    numbers: Array
    """n_rows × n_columns, with NaN for null. The columns of `objects` are yet to be filled."""
    objects: dict[int, list[Any]]
    """By position: the columns that were asked for as they were sent, and all that hold more than numbers."""


Split = Callable[[Collection[int]], Values]
"""Gives a table's values, with at least these columns as objects."""


def of_flat_list(cells: list[Any], n_columns: int, as_sent: Collection[int]) -> Values:
    """Give the values of rows that have been joined end to end."""
    numbers, objects = cells.copy(), {}

    def set_aside(columns: Collection[int]) -> None:
        for at in columns:
            objects[at], numbers[at::n_columns] = cells[at::n_columns], [0] * (len(cells) // n_columns)

    set_aside({*as_sent, *(at for at in range(n_columns) if type(cells[at]) not in NUMBERS)})
    if not set(map(type, numbers)) <= NUMBERS:
        set_aside([at for at in range(n_columns) if not set(map(type, numbers[at::n_columns])) <= NUMBERS])
    return Values(np.array(numbers, np.float64).reshape(-1, n_columns), objects)


def with_long_integers(split: Split, as_sent: Collection[int]) -> tuple[Values, list[int]]:
    """Give the values, and the columns with integers that a float would round. They may be IDs."""
    values = split(as_sent)
    if large := _large_columns(values.numbers) - values.objects.keys():
        values = split({*values.objects, *large})
    return values, [at for at, column in values.objects.items() if _has_long_integer(column)]


def _large_columns(numbers: Array) -> set[int]:
    if max(np.fmax.reduce(numbers, axis=None), -np.fmin.reduce(numbers, axis=None)) < EXACT_UP_TO:
        return set()
    return set(np.flatnonzero((abs(numbers) >= EXACT_UP_TO).any(axis=0)).tolist())


def _has_long_integer(column: list[Any]) -> bool:
    return int in set(map(type, column)) and any(type(cell) is int and abs(cell) >= EXACT_UP_TO for cell in column)


def cells_of(values: Values, verbatim: Collection[int], decimal: str) -> Cells:
    """Give the cells. The `verbatim` columns, and those with more than numbers, are parsed as text."""
    numbers, texts, strings = values.numbers, {}, set()
    for at, column in sorted(values.objects.items()):
        check_deadline()
        kinds = set(map(type, column)) - {type(None)}
        if kinds & {list, dict}:
            raise Irregular
        if kinds == {str}:
            texts[at] = column
            strings.add(at)
        elif at in verbatim or not kinds <= NUMBERS:
            expect(objects=5 * len(column))
            texts[at] = [_as_text(value, decimal) for value in column]
        else:
            numbers[:, at] = np.array(column, np.float64)
    if not texts:
        return Cells(numbers)
    columns = np.array(list(texts))
    kept = [place for place, at in enumerate(texts) if at == 0 or at in verbatim or at in strings]
    by_row = pa.array(list(chain.from_iterable(zip(*texts.values(), strict=True))), pa.string())
    read = parse_cells(by_row, len(texts), decimal, kept)
    numbers[:, columns], found = read.numbers, read.text_cells
    return Cells(
        numbers, found and TextCells(found.rows, columns[found.columns], found.text), strings=frozenset(strings)
    )


def _as_text(value: Any, decimal: str) -> str | None:
    return value if value is None or isinstance(value, str) else as_text(value).replace(".", decimal)
