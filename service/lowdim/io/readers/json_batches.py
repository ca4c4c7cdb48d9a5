"""A run of JSON rows as a `Batch`: a matrix of their numbers, and the columns that hold anything else.

Any rows can come through Python's objects. Those that are all laid out as the first one is need no object for a
number: the first is a `Template` of values and the gaps between them, which hold the keys. If every later gap has the
very same bytes, and each value is valid, then all the rows have the first one's keys, and Arrow parses the numbers.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lowdim.errors import MalformedBody
from lowdim.io.numbers import cast, is_digit
from lowdim.io.readers.json_text import NUMBERS, SPACE, STRING, VALUE_BYTES, Items, loads, unescaped
from lowdim.matrix import Array
from lowdim.numerics.parallel import until_deadline
from lowdim.resources import expect, reserve

EXACT_UP_TO = 2**53
LONGEST_RECORD, FEWEST_RECORDS = 2**22, 8  # With fewer, a template costs more than it saves.
MOST_TEXTS = 100  # A template reads each column of text by itself, which is slow for wide records.

Keys = Sequence[Any]
"""What tells the columns apart: the keys of objects, or a range of positions in lists."""
Exact = Callable[[Keys], Collection[int]]
"""Finds the columns that are wanted just as they were sent."""

_TOKEN = re.compile(
    rb'(?P<key>%b\s*:)|(?P<value>%b|[^\s,:\[\]{}"]+)|(?P<open>[\[{])|(?P<close>[\]}])|(?P<stray>")' % (STRING, STRING)
)
_NULLS = {b"null", b"NaN"}


class Irregular(Exception):
    """The rows are not all like the first."""


@dataclass(slots=True)
class Batch:
    """Some rows of a table. It knows nothing of the others, which may have other keys."""

    n_rows: int
    keys: Keys
    numbers: Array | None
    """n_rows × n_keys, with NaN for null and under `objects`. It may be None if all columns are `objects`."""
    objects: dict[int, Any]
    """By position, the columns that floats would not do for. Each is a list of values, or a matrix of its lists."""
    rows: Mapping[int, list[int]] | None = None
    """Where records omit keys: the rows to which each column's values belong."""

    @property
    def n_values(self) -> int:
        """How many values were sent, which omitted keys are not."""
        return sum(map(len, self.rows.values())) if self.rows else self.n_rows * len(self.keys)

    @classmethod
    def of_rows(cls, rows: list[Any], exact: Exact, *, omitted_is_null: bool = True) -> "Batch":
        """Take objects, or lists of one length."""
        first, n_rows = rows[0], len(rows)
        if n_rows == 1 and first and type(first) in (dict, list):
            keys = tuple(first) if type(first) is dict else range(len(first))
            return cls.of_cells(list(first.values() if type(first) is dict else first), 1, keys, exact)
        kinds = set(map(type, rows))
        if kinds == {list} and first and set(map(len, rows)) == {len(first)}:
            return cls.of_cells(list(chain.from_iterable(rows)), n_rows, range(len(first)), exact)
        if kinds != {dict}:
            raise Irregular
        keys, n_values = tuple(dict.fromkeys(chain.from_iterable(rows))), sum(map(len, rows))
        expect(objects=2 * n_values)
        if n_rows * len(keys) <= (4 if omitted_is_null else 1) * n_values:
            return cls.of_cells(list(chain.from_iterable(map(row.get, keys) for row in rows)), n_rows, keys, exact)
        values, owners = defaultdict[str, list[Any]](list), defaultdict[str, list[int]](list)
        for at, row in enumerate(rows):
            for key, value in row.items():
                values[key].append(value)
                owners[key].append(at)
        return cls(n_rows, keys, None, dict(enumerate(values.values())), dict(enumerate(owners.values())))

    @classmethod
    def of_cells(cls, cells: list[Any], n_rows: int, keys: Keys, exact: Exact) -> "Batch":
        """Take rows that have been joined end to end. The list is used up."""
        width, objects, nulls = len(keys), {}, [np.nan] * n_rows
        kinds, aside = set(map(type, cells[:width])), {*exact(keys)}
        if not kinds <= NUMBERS:
            aside.update([at for at, cell in enumerate(cells[:width]) if type(cell) not in NUMBERS])
        for at in aside:
            objects[at], cells[at::width] = cells[at::width], nulls
        if len(objects) == width:
            return cls(n_rows, keys, None, objects)
        if n_rows > 1 and not (kinds := set(map(type, cells))) <= NUMBERS:  # The first row did not show them all.
            for at in [at for at in range(width) if not set(map(type, cells[at::width])) <= NUMBERS]:
                objects[at], cells[at::width] = cells[at::width], nulls
        numbers = np.fromiter(cells, np.float64, len(cells)).reshape(n_rows, width)
        for at in large_columns(numbers) if int in kinds else ():
            objects[at], numbers[:, at] = cells[at::width], np.nan
        return cls(n_rows, keys, numbers, objects)

    @classmethod
    def of_columns(cls, columns: dict[str, Any], exact: Exact) -> "Batch":
        """Take equally long lists or `Items` by name."""
        keys, numbers, objects = tuple(columns), np.empty((0, 0)), dict[int, Any]()
        as_sent = set(exact(keys))
        for at, column in enumerate(until_deadline(columns.values())):
            vector = column.vector() if isinstance(column, Items) and at not in as_sent else None
            if vector is None:
                values = column.whole() if isinstance(column, Items) else column
                expect(objects=len(values))
                if at in as_sent or not set(map(type, values)) <= NUMBERS:
                    objects[at] = values
                vector = np.full(len(values), np.nan) if at in objects else np.array(values, np.float64)
            if not at:
                reserve(8 * len(vector) * len(keys))
                numbers = np.empty((len(vector), len(keys)), order="F")
            if len(vector) != len(numbers):
                raise Irregular
            numbers[:, at] = vector
        for at in large_columns(numbers):
            objects[at], numbers[:, at] = list(columns[keys[at]]), np.nan
        return cls(len(numbers), keys, numbers, objects)


def large_columns(numbers: Array) -> list[int]:
    """The columns in which a float may be a rounded integer, such as an ID."""
    is_large = abs(numbers) >= float(EXACT_UP_TO)
    return list(np.flatnonzero(is_large.any(axis=0)).tolist()) if np.count_nonzero(is_large) else []


@dataclass(frozen=True)
class Template:
    """The layout of a record whose cells are single values, or lists of numbers."""

    keys: Keys
    slots: list[int]
    """The place of each key's first value among all the record's values."""
    lists: dict[int, int]
    """The length of each key's list, if it has one."""
    as_sent: set[int]
    """The slots that are read as objects in any case."""
    opening: bytes
    gaps: list[bytes]
    """What follows each value. The last gap reaches to the first value of the next record."""
    ending: bytes
    """What follows the last value of a record, up to its end."""
    separator: bytes
    """What stands between records."""

    @classmethod
    def of(cls, items: Items, exact: Exact) -> "Template":
        """Take the first of many records, or raise `Irregular`."""
        data, start = items.blob.data, items.start
        spans, close = _values_of_record(data, start, start + min(LONGEST_RECORD, items.size // FEWEST_RECORDS))
        between = re.compile(rb"[ \t\r]*\n" if items.is_lines else rb"[ \t\r\n]*,[ \t\r\n]*").match(data, close)
        if not (spans and between and isinstance(record := _parsed(data[start:close]), list | dict)):
            raise Irregular
        keys, cells = (tuple(record), record.values()) if isinstance(record, dict) else (range(len(record)), record)
        slots, lists, n_values = [], {}, 0
        for at, cell in enumerate(cells):
            if isinstance(cell, list) and cell and set(map(type, cell)) <= NUMBERS:
                lists[at] = len(cell)
            elif isinstance(cell, list | dict):
                raise Irregular
            slots.append(n_values)
            n_values += lists.get(at, 1)
        as_sent, opening, ending = exact(keys), data[start : spans[0][0]], data[spans[-1][1] : close]
        gaps = [data[before[1] : after[0]] for before, after in pairwise(spans)]
        if n_values != len(spans) or lists.keys() & as_sent or not all(b"," in gap for gap in gaps):
            raise Irregular  # If the counts differ, a key is there twice.
        if len(as_sent) + sum(type(cell) in (str, bool) for cell in cells) > MOST_TEXTS:
            raise Irregular
        gaps.append(data[spans[-1][1] : between.end()] + opening)
        separator = b"\n" if items.is_lines else b","
        return cls(keys, slots, lists, {slots[at] for at in as_sent}, opening, gaps, ending, separator)

    def read(self, run: bytes) -> Batch:
        """The batch of a run's text. Raise `Irregular` unless all its records follow the template."""
        expect(cells=4 * len(run))
        values, objects = self._values(self._from_first_value(run))
        numbers, lists = values, {}
        if self.lists:
            lists = {at: values[:, self.slots[at] : self.slots[at] + length] for at, length in self.lists.items()}
            numbers = values[:, self.slots]
            numbers[:, list(lists)] = np.nan
        if not objects.keys() <= self._key_of_slot.keys():  # A list holds more than numbers.
            raise Irregular
        return Batch(len(values), self.keys, numbers, {self._key_of_slot[at]: objects[at] for at in objects} | lists)

    @cached_property
    def _key_of_slot(self) -> dict[int, int]:
        return {slot: at for at, slot in enumerate(self.slots) if at not in self.lists}

    def _from_first_value(self, run: bytes) -> bytes:
        """The run as values and gaps in turn, as if another record followed."""
        margin = self.separator == b","
        start, end = run.find(self.opening), run.rfind(self.ending)
        before, after = run[: max(0, start)].strip(SPACE), run[end + len(self.ending) :].strip(SPACE)
        if not 0 <= start < end or (before, after) != (b"[" * margin, b"]" * margin):
            raise Irregular
        return b"".join((memoryview(run)[start + len(self.opening) : end], self.gaps[-1]))

    def _values(self, chunk: bytes) -> tuple[Array, dict[int, list[Any]]]:
        """The numbers in each slot, and the slots that hold objects."""
        data, offsets = np.frombuffer(chunk, np.uint8), self._offsets(chunk)
        pieces = pa.Array.from_buffers(pa.binary(), len(offsets) - 1, [None, pa.py_buffer(offsets), pa.py_buffer(data)])
        first_bytes = data.take(offsets[:-1:2]).reshape(-1, len(self.gaps))
        places = np.arange(0, len(pieces), 2, dtype=np.int32).reshape(first_bytes.shape)
        if _joined(pieces.take(places.ravel() + 1)) != b"".join(self.gaps) * len(places):
            raise Irregular
        is_negative = first_bytes == ord("-")
        is_number = is_digit(first_bytes) | is_negative
        is_null = (first_bytes == ord("n")) | (first_bytes == ord("N"))
        columns = sorted({*self.as_sent, *np.flatnonzero(~(is_number | is_null).all(axis=0)).tolist()})
        is_number[:, columns] = is_null[:, columns] = False
        if not set(pc.unique(pieces.take(places[is_null])).to_pylist()) <= _NULLS:
            raise Irregular
        if (is_number.ravel() & _are_loose(data, offsets, is_negative.ravel())).any():
            raise Irregular
        numbers = _numbers(pieces, is_number)
        large = [at for at in large_columns(numbers) if at in self._key_of_slot]
        numbers[:, large] = np.nan
        return numbers, {at: _objects(pieces.take(places[:, at])) for at in until_deadline([*columns, *large])}

    def _offsets(self, chunk: bytes) -> Array:
        """The bounds of the values and the gaps in turn, from the separator that each gap holds."""
        data = np.frombuffer(chunk, np.uint8)
        is_comma = data == ord(",")
        marks = np.flatnonzero(is_comma if self.separator == b"," else is_comma | (data == self.separator[0]))
        before, after = self._around_marks
        if not self._ends_each_record(data, marks):
            marks = _outside_strings(chunk, marks)
        if not self._ends_each_record(data, marks):
            raise Irregular
        offsets, by_record = np.zeros(2 * len(marks) + 1, np.int32), marks.astype(np.int32).reshape(-1, len(self.gaps))
        offsets[1::2], offsets[2::2] = (by_record - before).ravel(), (by_record + after).ravel()
        if offsets[-1] != len(chunk) or not (offsets[1:] > offsets[:-1]).all():  # Arrow would trust them.
            raise Irregular
        return offsets

    def _ends_each_record(self, data: Array, marks: Array) -> bool:
        """Tell whether the marks fall into records, as they do unless strings hold commas."""
        closes = marks[len(self.gaps) - 1 :: len(self.gaps)] - self._around_marks[0][-1] + len(self.ending) - 1
        return len(marks) == len(closes) * len(self.gaps) > 0 and bool((data[closes.clip(0)] == self.ending[-1]).all())

    @cached_property
    def _around_marks(self) -> tuple[Array, Array]:
        """Count the bytes of each gap before its separator, and from there on."""
        before = [*(gap.index(b",") for gap in self.gaps[:-1]), self.gaps[-1].index(self.separator)]
        after = [len(gap) - length for gap, length in zip(self.gaps, before, strict=True)]
        return np.array(before, np.int32), np.array(after, np.int32)


def _values_of_record(data: Any, start: int, end: int) -> tuple[list[tuple[int, int]], int]:
    """The spans of a record's numbers, strings and constants, and where it ends."""
    spans, depth = [], 0
    for token in until_deadline(_TOKEN.finditer(data, start, end)):
        if token.lastgroup == "stray":
            break
        depth += {"open": 1, "close": -1}.get(token.lastgroup or "", 0)
        if token.lastgroup == "value":
            spans.append(token.span())
        if depth <= 0:
            return spans, token.end()
    raise Irregular


def _outside_strings(chunk: bytes, marks: Array) -> Array:
    """The marks that an even number of quotes precede."""
    quotes = np.flatnonzero(np.frombuffer(unescaped(chunk), np.uint8) == ord('"'))
    n_quotes_before = np.bincount(np.searchsorted(marks, quotes), minlength=len(marks) + 1)[:-1].cumsum()
    outside: Array = marks[n_quotes_before & 1 == 0]
    return outside


def _joined(pieces: pa.Array) -> bytes:
    _, offsets, data = pieces.buffers()
    return bytes(data[: np.frombuffer(offsets, np.int32)[len(pieces)]])


def _are_loose(data: Array, offsets: Array, is_negative: Array) -> Array:
    """Mark the values that are written as 01, -.5, 1. or 1.e5, which Arrow takes for numbers and JSON does not."""
    starts = np.add(offsets[:-1:2], is_negative, dtype=np.intp)
    first, second, last = data.take(starts), data[1:].take(starts, mode="clip"), data.take(offsets[1::2] - 1)
    loose: Array = ((first == ord("0")) & is_digit(second)) | (first == ord(".")) | (last == ord("."))
    points = np.flatnonzero((data[:-1] == ord(".")) & (data[1:] > ord("9")))  # Of all such, only e makes a number.
    pieces = offsets.searchsorted(points.astype(offsets.dtype), "right") - 1
    loose[pieces[pieces % 2 == 0] // 2] = True
    return loose


def _numbers(pieces: pa.Array, is_number: Array) -> Array:
    """The values that are marked as numbers, with NaN for the others."""
    chosen = np.zeros(len(pieces), bool)
    chosen[::2] = is_number.ravel()
    try:
        numbers = cast(pieces, chosen, ".")[::2].reshape(is_number.shape).copy()
    except ValueError:
        raise Irregular from None
    if np.count_nonzero(np.isfinite(numbers)) < np.count_nonzero(is_number):
        raise Irregular
    return numbers


def _objects(pieces: pa.Array) -> list[Any]:
    expect(objects=pieces.nbytes / VALUE_BYTES)
    values: list[Any] = _parsed(b"[%b]" % b",".join(pieces.to_pylist()))
    if len(values) != len(pieces):
        raise Irregular
    return values


def _parsed(text: bytes) -> Any:
    try:
        return loads(text)
    except MalformedBody:
        raise Irregular from None
