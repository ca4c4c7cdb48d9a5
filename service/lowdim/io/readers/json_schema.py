"""The columns that a JSON table's keys become, by the types of their values."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np

from lowdim.errors import InvalidTable, listed
from lowdim.io.cells import Purpose, may_be_features, verbatim_columns
from lowdim.io.options import Reading
from lowdim.io.readers.json_batches import EXACT_UP_TO, Batch, Keys
from lowdim.io.readers.json_text import NUMBERS, as_text
from lowdim.labels import Labels, present, require_unique
from lowdim.matrix import Array
from lowdim.resources import check_deadline, expect, reserve

Traits = frozenset[Any]
"""What a column holds beside null: `float` for numbers, `str`, `bool`, `dict`, the length of each list of numbers,
`list` for any other list, and the two marks below."""
_LONG_INTEGERS, _NESTED_NUMBERS = "long integers", "nested numbers"
_ONLY_NUMBERS, _ONLY_STRINGS = frozenset({float}), frozenset({str})
SINGLE_VALUES = frozenset({float, str, bool, _LONG_INTEGERS})
Texts = dict[int, tuple[list[int] | None, list[str | None]]]
"""By column: the rows that have a value, or None for all, and their text."""


@dataclass(slots=True)
class KeySchema:
    """The column of `Cells` for each key. Lists of numbers are spread into several, and other nested cells are text."""

    keys: Keys
    n_columns: int
    names: list[str] | None = None
    places: dict[Any, int] | None = None
    """Each key's first column. It is None if each key is one column, in their order."""
    widths: dict[Any, int] = field(default_factory=dict)
    """The length of each key's lists, if they are spread."""
    nested: Collection[Any] = ()
    """The keys whose lists and objects are text."""
    as_text: frozenset[int] = frozenset()
    """The columns that are read by way of their text."""
    verbatim: frozenset[int] = frozenset()
    """Those of them that keep the text of numbers too."""
    labels: frozenset[int] = frozenset()
    """Those that may be labels or metadata, where a formatted number stays text."""
    zeros: frozenset[int] = frozenset()
    """The columns in which an omitted key stands for 0."""
    kept: dict[Any, str] = field(default_factory=dict)
    index_column: int | None = None
    strings: frozenset[int] = frozenset()
    categories: frozenset[int] = frozenset()
    ordered: bool = True
    vectors: tuple[range, ...] = ()
    opaque: frozenset[int] = frozenset()

    @classmethod
    def of(
        cls,
        found: Keys,
        traits: dict[Any, Traits],
        columns_given: Labels | None,
        label_key: str,
        declared: frozenset[str],
        options: Reading,
        purpose: Purpose,
    ) -> "KeySchema":
        """Lay out the keys that were `found`. Those without `traits` hold only numbers."""
        is_keyed = not isinstance(found, range)
        if not (is_keyed or columns_given):
            strings = frozenset(key for key, some in traits.items() if some == _ONLY_STRINGS)
            texts = frozenset(key for key, some in traits.items() if some & {str, bool})
            verbatim = texts if purpose == "new rows" else strings | {0}
            return cls(found, len(found), as_text=texts, verbatim=verbatim, strings=strings)
        keys = tuple(columns_given) if is_keyed and columns_given else found
        if keys is not found:
            require_unique(keys, "column")
        expect(objects=20 * len(keys))
        name_of = dict(zip(keys, columns_given or keys, strict=True))
        traits = {key: traits[key] for key in keys if key in traits}
        widths = {} if purpose == "metadata" else _widths(traits, name_of, options, purpose)
        reserve(200 * sum(widths.values()))
        expect(objects=5 * sum(widths.values()))

        nested = {key: some for key, some in traits.items() if key not in widths and not some <= SINGLE_VALUES}
        names, places = list[str](), dict[Any, int]()
        for key in sorted(keys, key=nested.__contains__):  # A first column of text would pass for labels.
            places[key] = len(names)
            names += [f"{name_of[key]}[{at}]" for at in range(widths[key])] if key in widths else [name_of[key]]

        def columns(test: Callable[[Traits], object]) -> frozenset[int]:
            return frozenset(places[key] for key, some in traits.items() if key not in widths and test(some))

        categories = frozenset(at for at, name in enumerate(names) if name in declared)
        label = names.index(label_key) if label_key in names else None
        verbatim = categories.union(
            verbatim_columns(names, options, purpose, len(names)), [] if label is None else [label]
        )
        strings = columns(lambda some: some and not some & {float, bool})
        has_more = columns(lambda some: not some <= _ONLY_NUMBERS)
        long = columns(lambda some: _LONG_INTEGERS in some)
        numeric = [key for key in found if traits.get(key, _ONLY_NUMBERS) <= {float, _LONG_INTEGERS}]
        return cls(
            keys,
            len(names),
            names,
            places if widths or nested or is_keyed else None,
            widths,
            nested.keys(),
            as_text=verbatim | has_more,
            verbatim=verbatim | (has_more if purpose == "new rows" else strings | long | {0}),
            labels=verbatim,
            zeros=frozenset(places[key] for key in numeric if key in places and options.absent_is_zero),
            kept={keys[at]: name_of[keys[at]] for at in present(options.kept, list(name_of.values()))},
            index_column=label,
            strings=strings,
            categories=categories,
            ordered=not is_keyed or columns_given is not None,
            vectors=tuple(range(places[key], places[key] + width) for key, width in widths.items()),
            opaque=columns(lambda some: _NESTED_NUMBERS in some),
        )

    def _column(self, key: Any) -> int | None:
        return key if self.places is None else self.places.get(key)

    def numbers(self, batch: Batch) -> Array:
        """A batch's n_rows × n_columns numbers, except for objects that are read as text."""
        numbers = batch.numbers
        if numbers is None or self.widths or self.nested or batch.keys != self.keys:
            reserve(16 * batch.n_rows * self.n_columns)
            expect(cells=batch.n_rows * self.n_columns)
            numbers = np.empty((batch.n_rows, self.n_columns))
            numbers.fill(np.nan)
            if self.zeros:
                numbers[:, list(self.zeros)] = 0
            if batch.numbers is not None:
                columns = {at: column for at, key in enumerate(batch.keys) if (column := self._column(key)) is not None}
                numbers[:, list(columns.values())] = batch.numbers[:, list(columns)]
        for at, values in batch.objects.items():
            if (column := self._column(key := batch.keys[at])) is None or column in self.strings:
                continue
            rows = batch.rows[at] if batch.rows else slice(None)
            if width := self.widths.get(key):
                check_deadline()
                if isinstance(values, list):
                    lists = [cell or [None] * width for cell in values]
                    items = lists[0] if len(lists) == 1 else chain.from_iterable(lists)
                    values = np.fromiter(items, np.float64, len(lists) * width).reshape(-1, width)
                numbers[rows, column : column + width] = values
            elif column not in self.as_text:
                numbers[rows, column] = values
        return numbers

    def texts(self, batch: Batch, numbers: Array, decimal: str, *, is_lenient: bool) -> Texts:
        """A batch's text in the columns that are read that way. Any numbers there are taken out."""
        texts: Texts = {}
        expect(objects=5 * (batch.n_values if batch.rows else batch.n_rows * len(self.as_text)))
        for at, values in batch.objects.items():
            column = self._column(key := batch.keys[at])
            if column in self.as_text and key not in self.widths:
                if key in self.nested or column not in self.strings:
                    values = [_cell_text(value, decimal, is_lenient) for value in values]
                rows = batch.rows[at] if batch.rows else None
                if rows and column in self.zeros:
                    by_row = dict(zip(rows, values, strict=True))
                    rows, values = None, [by_row.get(row, "0") for row in range(batch.n_rows)]
                texts[column] = rows, values
        for column in self.as_text.difference(texts):
            rows = np.flatnonzero(~np.isnan(numbers[:, column])).tolist() if batch.rows else None
            values = numbers[slice(None) if rows is None else rows, column].tolist()
            numbers[:, column] = np.nan
            texts[column] = (
                rows,
                [as_label(value).replace(".", decimal) if value == value else None for value in values],
            )
        return texts

    def sent(self, batch: Batch) -> dict[str, Array]:
        """The kept columns as they came, with None where a record omits the key."""
        reserve(8 * batch.n_rows * len(self.kept))
        expect(objects=20 * len(self.kept))
        sent = {name: np.full(batch.n_rows, None, object) for name in self.kept.values()}
        for at, values in batch.objects.items():
            if (name := self.kept.get(batch.keys[at])) is not None:
                sent[name][batch.rows[at] if batch.rows else slice(None)] = np.fromiter(values, object, len(values))
        return sent


def traits_of(column: list[Any] | Array) -> Traits:
    """What one of a batch's columns of objects holds."""
    if not isinstance(column, list):
        return frozenset([column.shape[1]] if np.isnan(column).all() else [column.shape[1], _NESTED_NUMBERS])
    if (kinds := set(map(type, column))) == _ONLY_STRINGS:
        return _ONLY_STRINGS
    traits: set[Any] = kinds - {int, list, type(None)}
    if int in kinds:
        has_long = any(type(cell) is int and abs(cell) >= EXACT_UP_TO for cell in column)
        traits |= {float, _LONG_INTEGERS} if has_long else {float}
    if list in kinds:
        lists = [cell for cell in column if type(cell) is list]
        expect(objects=sum(map(len, lists)))
        items = set(map(type, lists[0] if len(lists) == 1 else chain.from_iterable(lists)))
        traits.update(map(len, lists) if items <= NUMBERS else [list])
        if int in items or float in items:
            traits.add(_NESTED_NUMBERS)
    if (list in traits or dict in traits) and _holds_numbers(column):
        traits.add(_NESTED_NUMBERS)
    return frozenset(traits)


def _holds_numbers(column: list[Any]) -> bool:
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


def _widths(traits: dict[Any, Traits], name_of: dict[Any, str], options: Reading, purpose: Purpose) -> dict[Any, int]:
    """The length of the lists under each key that has only lists of numbers, and that may be features.

    Uneven lists among new rows stay text, since the model may have no use for them.
    """
    wanted = may_be_features(list(name_of.values()), options)
    lengths = {key: some - {_NESTED_NUMBERS} for key, some in traits.items() if name_of[key] in wanted}
    lengths = {key: some for key, some in lengths.items() if set(map(type, some)) == {int} and any(some)}
    if uneven := [name_of[key] for key, some in lengths.items() if len(some) > 1]:
        fault = f"The lists in {listed(uneven)} are of several lengths. Make those of each column equally long"
        if options.features:  # The caller has asked for these very columns.
            raise InvalidTable(f"{fault}.", column=uneven[0])
        if purpose != "new rows":
            fix = {"metadata_columns": [*options.metadata_columns, *uneven]}
            raise InvalidTable(f"{fault}, or list the columns in metadata_columns.", column=uneven[0], fixes=[fix])
    return {key: max(some) for key, some in lengths.items() if len(some) == 1}


def _cell_text(value: Any, decimal: str, is_lenient: bool) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if not isinstance(value, list | dict):
        return as_label(value).replace(".", decimal)
    try:
        return as_text(value)
    except InvalidTable:  # It is nested too deeply to be written, which must not fail a field that no model reads.
        if not is_lenient:
            raise
        return "…"


def as_label(value: Any) -> str:
    """A whole float is spelt as an integer, as in the other typed formats."""
    return str(int(value)) if type(value) is float and value.is_integer() and abs(value) < 1e16 else as_text(value)
