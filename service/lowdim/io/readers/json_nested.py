"""Lists and objects in the cells of a JSON table. Lists of numbers are spread into columns, and the rest is text."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from lowdim.errors import InvalidTable, listed
from lowdim.io.cells import Purpose
from lowdim.io.layout.names import may_be_features
from lowdim.io.options import Reading
from lowdim.io.readers.json_cells import Irregular, Split, Values
from lowdim.io.readers.json_text import NUMBERS, as_text
from lowdim.labels import Labels
from lowdim.resources import check_deadline, expect, reserve


@dataclass(frozen=True)
class Flat:
    """A table with one value in each cell. `vectors` and `opaque` are as in `Cells`."""

    split: Split
    names: Labels
    vectors: tuple[range, ...] = ()
    opaque: frozenset[int] = frozenset()

    def continued_by(self, split: Split) -> "Flat":
        """Give the same columns for all of a table's rows. Those are `Irregular` unless their lists are all numbers."""

        def checked(as_sent: Collection[int]) -> Values:
            values = split(as_sent)
            for at, column in values.objects.items():
                if any(at in places for places in self.vectors) and not set(map(type, column)) <= NUMBERS:
                    raise Irregular
            return values

        return replace(self, split=checked)


def flattened(rows: list[list[Any]], names: Labels, options: Reading, purpose: Purpose) -> Flat:
    """Give rows, which each have a cell for each name, with no list or object left in them.

    Columns that became text go last, since a first column of text would pass for labels.
    """
    columns = list(zip(*rows, strict=True))
    widths = {} if purpose == "metadata" else _widths(columns, names, options, purpose)
    reserve(56 * len(rows) * (len(names) + sum(widths.values())))
    expect(objects=len(rows) * (len(names) + sum(widths.values())))
    flat_names, nested = list[str](), list[int]()
    scalars, vectors = dict[int, list[Any]](), dict[range, list[Any]]()
    for at, (name, column) in enumerate(zip(names, columns, strict=True)):
        check_deadline()
        if width := widths.get(at):
            vectors[range(len(flat_names), len(flat_names) + width)] = [cell or [None] * width for cell in column]
            flat_names += [f"{name}[{place}]" for place in range(width)]
        elif {list, dict} & set(map(type, column)):
            nested.append(at)
        else:
            scalars[len(flat_names)] = list(column)
            flat_names.append(name)
    opaque = frozenset(place for place, at in enumerate(nested, len(flat_names)) if _holds_numbers(columns[at]))
    for at in nested:
        scalars[len(flat_names)] = [as_text(cell) if isinstance(cell, list | dict) else cell for cell in columns[at]]
        flat_names.append(names[at])
    return Flat(partial(_values, (len(rows), len(flat_names)), scalars, vectors), flat_names, tuple(vectors), opaque)


def _values(
    shape: tuple[int, int], scalars: dict[int, list[Any]], vectors: dict[range, list[Any]], as_sent: Collection[int]
) -> Values:
    numbers, objects = np.zeros(shape), dict(scalars)
    for places, lists in vectors.items():
        numbers[:, places.start : places.stop] = np.array(lists, np.float64)
        objects |= {at: [cell[at - places.start] for cell in lists] for at in as_sent if at in places}
    return Values(numbers, objects)


def _widths(columns: list[tuple[Any, ...]], names: Labels, options: Reading, purpose: Purpose) -> dict[int, int]:
    """Give the position and the length of each column of lists that may be features.

    Uneven lists among new rows stay text, since the model may have no use for them.
    """
    wanted = may_be_features(names, options)
    lengths = {at: _lengths(columns[at]) for at, name in enumerate(names) if name in wanted}
    uneven = [names[at] for at, found in lengths.items() if len(found) > 1]
    if uneven and (options.features or purpose != "new rows"):
        raise _uneven_lists(uneven, options)
    return {at: found.pop() for at, found in lengths.items() if len(found) == 1}


def _lengths(column: tuple[Any, ...]) -> set[int]:
    """Give the lengths of a column's lists, or none unless it holds only lists of numbers."""
    check_deadline()
    cells = [cell for cell in column if cell is not None]
    if set(map(type, cells)) != {list} or not set(map(type, chain.from_iterable(cells))) <= NUMBERS:
        return set()
    return set(map(len, cells)) if any(cells) else set()


def _holds_numbers(column: tuple[Any, ...]) -> bool:
    """Tell whether a column's lists and objects have a number at any depth, or a list of flags."""
    values: list[Any] = [cell for cell in column if isinstance(cell, list | dict)]
    while values:
        check_deadline()
        lists = list(chain.from_iterable(value for value in values if isinstance(value, list)))
        members = chain.from_iterable(value.values() for value in values if isinstance(value, dict))
        if {int, float} & set(map(type, values)) or bool in set(map(type, lists)):
            return True
        values = [*lists, *members]
    return False


def _uneven_lists(names: list[str], options: Reading) -> InvalidTable:
    fault = f"The lists in {listed(names)} are of several lengths. Make those of each column equally long"
    if options.features:  # The caller has asked for these very columns.
        return InvalidTable(f"{fault}.", column=names[0])
    fix = {"metadata_columns": [*options.metadata_columns, *names]}
    return InvalidTable(f"{fault}, or list the columns in metadata_columns.", column=names[0], fixes=[fix])
