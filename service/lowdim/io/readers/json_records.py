"""Many JSON records of one layout, read with no Python object for each number.

The first record is a template: values, and the gaps between them, which hold the keys. If every later gap has the very
same bytes, and each value is valid, then all the records have the first one's keys. Arrow parses the numbers.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lowdim.errors import MalformedBody
from lowdim.io.numbers import cast, is_digit
from lowdim.io.readers.json_cells import Irregular, Values
from lowdim.io.readers.json_text import STRING, VALUE_BYTES, Span, loads
from lowdim.matrix import Array
from lowdim.numerics.parallel import map_ahead, until_deadline
from lowdim.resources import check_deadline, expect, reserve
from lowdim.spool import Blob

CHUNK, LONGEST_RECORD, FEWEST_RECORDS = 2**20, 2**22, 8
_BEGINNING = re.compile(rb"\[[ \t\r\n]*\{")
_TOKEN = re.compile(
    rb'(?P<key>%b\s*:)|(?P<value>%b|[^\s,:\[\]{}"]+)|(?P<open>[\[{])|(?P<close>[\]}])|(?P<stray>")' % (STRING, STRING)
)
_NULLS = {b"null", b"NaN"}
_LOWER_CASE = 0x20  # The bit by which it differs from upper case.


@dataclass(frozen=True)
class Records(Span):
    """A list of objects, or else the whole of a file of JSON Lines."""

    is_lines: bool = False

    @classmethod
    def at(cls, blob: Blob, start: int) -> "Records | None":
        """Give the list that may begin here. It ends at the first bracket that follows a brace."""
        end = start if _BEGINNING.match(blob.data, start) else blob.size
        while (end := blob.find(b"]", end + 1, blob.size)) < blob.size:
            check_deadline()
            if blob.data[max(start, end - 64) : end].rstrip().endswith(b"}"):
                return cls(blob, start, end + 1)
        return None

    @cached_property
    def template(self) -> "Template":
        """Give the first record's layout, or raise `Irregular`."""
        start = self.start if self.is_lines else self.blob.data.find(b"{", self.start)
        return Template.at(self.blob, start, self.end, b"\n" if self.is_lines else b",")

    @property
    def first_row(self) -> Any:
        """Give the first record, parsed."""
        return self.template.record

    @property
    def n_columns(self) -> int:
        """Count a record's values, with each item of its lists."""
        return len(self.template.gaps)

    def split(self, as_sent: Collection[int]) -> Values:
        """Give the values, with a column for each of the template's. Raise `Irregular` unless all records follow it."""
        template, as_objects = self.template, {*as_sent, *self.template.text_columns}
        reserve(16 * self.size / template.size * self.n_columns + 2 * self.size * len(as_objects) / self.n_columns)
        expect(cells=2 * self.size)
        parts = list(map_ahead(partial(template.read, as_objects), self._chunks()))
        if (found := {at for part in parts for at in part.objects}) > as_objects:
            return self.split(found)
        objects = {at: [value for part in parts for value in part.objects[at]] for at in as_objects}
        return Values(np.concatenate([part.numbers for part in parts]), objects)

    def _chunks(self) -> Iterator[bytes]:
        """Give runs of whole records. Each begins with a value, and ends with the gap between two records."""
        data, template = self.blob.data, self.template
        start, between = template.first_value, template.gaps[-1]
        while (cut := data.find(between, start + CHUNK, self.end)) > 0:
            yield data[start : cut + len(between)]
            self.blob.passed(start, cut + len(between))
            start = cut + len(between)
        last = data[start : self.end if self.is_lines else self.end - 1].rstrip(b" \t\r\n")
        if not last.endswith(template.ending):
            raise Irregular
        yield last.removesuffix(template.ending) + between


@dataclass(frozen=True)
class Template:
    """The layout of a record."""

    record: Any
    """The first one, parsed."""
    size: int
    first_value: int
    """Its place in the body."""
    gaps: list[bytes]
    """What follows each value. The last gap reaches to the first value of the next record."""
    ending: bytes
    """What follows the last value of the last record."""
    separator: bytes
    """What stands between records."""
    text_columns: list[int]

    @classmethod
    def at(cls, blob: Blob, start: int, end: int, separator: bytes) -> "Template":
        """Take the record that begins at `start`."""
        data, longest = blob.data, min(LONGEST_RECORD, (end - start) // FEWEST_RECORDS)
        spans, close = _values_of_record(blob, start, start + longest)
        between = re.compile(rb"[ \t\r\n]*,[ \t\r\n]*" if separator == b"," else rb"[ \t\r]*\n").match(data, close)
        if not (spans and between):
            raise Irregular
        gaps = [data[before[1] : after[0]] for before, after in pairwise(spans)]
        gaps.append(data[spans[-1][1] : between.end()] + data[start : spans[0][0]])
        if not all(b"," in gap for gap in gaps[:-1]):
            raise Irregular
        text_columns = [at for at, (first, _) in enumerate(spans) if data[first : first + 1] in b'"tf']
        ending = data[spans[-1][1] : close]
        return cls(_parsed(data[start:close]), close - start, spans[0][0], gaps, ending, separator, text_columns)

    def read(self, as_objects: Collection[int], chunk: bytes) -> Values:
        """Give the values of a run of records."""
        data, offsets = np.frombuffer(chunk, np.uint8), self._offsets(chunk)
        pieces = pa.Array.from_buffers(pa.binary(), len(offsets) - 1, [None, pa.py_buffer(offsets), pa.py_buffer(data)])
        first_bytes = data.take(offsets[:-1:2]).reshape(-1, len(self.gaps))
        places = np.arange(0, len(pieces), 2, dtype=np.int32).reshape(first_bytes.shape)
        if _joined(pieces.take(places.ravel() + 1)) != b"".join(self.gaps) * len(places):
            raise Irregular
        is_negative = first_bytes == ord("-")
        is_number = is_digit(first_bytes) | is_negative
        is_null = (first_bytes == ord("n")) | (first_bytes == ord("N"))
        columns = sorted({*as_objects, *np.flatnonzero(~(is_number | is_null).all(axis=0)).tolist()})
        is_number[:, columns] = is_null[:, columns] = False
        if not set(pc.unique(pieces.take(places[is_null])).to_pylist()) <= _NULLS:
            raise Irregular
        if (is_number.ravel() & _are_loose(data, offsets, is_negative.ravel())).any():
            raise Irregular
        numbers = _numbers(pieces, is_number)
        return Values(numbers, {at: _objects(pieces.take(places[:, at])) for at in until_deadline(columns)})

    def _offsets(self, chunk: bytes) -> Array:
        """Give the bounds of the values and the gaps in turn, from the separator that each gap holds."""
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


def _values_of_record(blob: Blob, start: int, end: int) -> tuple[list[tuple[int, int]], int]:
    """Give the spans of a record's numbers, strings and constants, and where it ends."""
    spans, depth = [], 0
    for token in until_deadline(_TOKEN.finditer(blob.data, start, end)):
        if token.lastgroup == "stray":
            break
        depth += {"open": 1, "close": -1}.get(token.lastgroup or "", 0)
        if token.lastgroup == "value":
            spans.append(token.span())
        if depth <= 0:
            return spans, token.end()
    raise Irregular


def _outside_strings(chunk: bytes, marks: Array) -> Array:
    """Give the marks that an even number of quotes precede."""
    unescaped = chunk.replace(b"\\\\", b"__").replace(b'\\"', b"__") if b"\\" in chunk else chunk
    quotes = np.flatnonzero(np.frombuffer(unescaped, np.uint8) == ord('"'))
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
    points = np.flatnonzero((data[:-1] == ord(".")) & (data[1:] | _LOWER_CASE == ord("e")))
    pieces = offsets.searchsorted(points.astype(offsets.dtype), "right") - 1
    loose[pieces[pieces % 2 == 0] // 2] = True
    return loose


def _numbers(pieces: pa.Array, is_number: Array) -> Array:
    """Give the values that are marked as numbers, with NaN for the others."""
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
