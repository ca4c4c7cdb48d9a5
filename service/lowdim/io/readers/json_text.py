"""JSON text to Python values, except for a long list of numbers, which goes straight to an array."""

import json
import re
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from itertools import chain, islice
from typing import Any

import numpy as np
import orjson

from lowdim.errors import InvalidTable, MalformedBody
from lowdim.matrix import Array
from lowdim.resources import check_deadline, expect, reserve
from lowdim.spool import Blob

if find_spec("simdjson"):  # An accelerator only: some Pythons have no wheel of it.
    import simdjson

    _parser: Any = simdjson.Parser()
else:
    _parser = None

SMALL, CHUNK = 2**13, 2**18
VALUE_BYTES = 8  # A value takes about this much text.
NUMBERS = {int, float, type(None)}

STRING = rb'"(?:[^"\\]++|\\.)*+"'
_NULL_AS_NUMBER = b"9e99"  # simdjson puts no null into an array. This has the same length.

_DATA, _BARE = re.compile(rb'"data"\s*:\s*'), re.compile(rb"\s*(?=\[)")
_NUMBER_LIST = re.compile(rb"\[\s*[\[0-9Nn-]")
_ONLY_DATA = re.compile(rb'(\{"data": ?)?(?=\[\[)')
_NESTED = re.compile(rb"\[\s*\[")
_AFTER_ROW, _AFTER_NUMBER = re.compile(rb"\]\s*,"), re.compile(rb",")
_LIST_IN_ROW = re.compile(rb"\[\s*\[[^\[\]]*+\[")
_STRING_OR_NAN = re.compile(rb'("(?:[^"\\]++|\\.)*+"?)|NaN')
_DIGITS_AND_STARTS = bytes.maketrans(b"123456789[:,-\t\r\n", b"0" * 9 + b" " * 7)
_LONG_INTEGER = b" " + b"0" * 19


@dataclass(frozen=True)
class Span:
    """A value that is left as bytes, so that no Python object need be made for each number in it."""

    blob: Blob
    start: int
    end: int

    @property
    def size(self) -> int:
        """Count its bytes."""
        return self.end - self.start

    def whole(self) -> Any:
        """Parse all of it into Python values."""
        reserve(16 * self.size)
        expect(objects=self.size / VALUE_BYTES)
        try:
            return _decode(self.blob.data[self.start : self.end])
        except orjson.JSONDecodeError:  # The whole body is parsed, for the line of the fault.
            loads(self.blob.data[:])
            return loads(self.blob.data[self.start : self.end], located=False)


@dataclass(frozen=True)
class Unparsed(Span):
    """A list with no text in it."""

    @classmethod
    def at(cls, blob: Blob, start: int) -> "Unparsed | None":
        """Give the list that may begin here."""
        if not _NUMBER_LIST.match(data := blob.data, start):
            return None
        end = data.rfind(b"]", start, blob.find(b"}", start, blob.find(b'"', start, blob.size))) + 1
        has_text_later = re.match(rb"\s*,\s*\[", data[end : end + 64])
        return cls(blob, start, end) if end and not has_text_later else None

    @cached_property
    def nested(self) -> bool:
        """Tell whether the list holds rows, rather than numbers."""
        return _NESTED.match(self.blob.data, self.start) is not None

    @property
    def has_list_cells(self) -> bool:
        """Tell whether the first row holds a list. `chunks` might then cut through a row."""
        return _LIST_IN_ROW.match(self.blob.data, self.start) is not None

    def chunks(self) -> Iterator[bytes]:
        """Give the list in pieces, each a JSON list of whole rows. A piece of a flat list is one row.

        If each piece is valid and not empty, the whole list is valid.
        """
        data, start = self.blob.data, self.start + 1
        comma, wrapper = (_AFTER_ROW, b"[%b]") if self.nested else (_AFTER_NUMBER, b"[[%b]]")
        while cut := comma.search(data, start + CHUNK, self.end):
            check_deadline()
            yield wrapper % memoryview(data)[start : cut.end() - 1]
            self.blob.passed(start, cut.end())
            start = cut.end()
        yield wrapper % memoryview(data)[start : self.end - 1]

    def flat(self) -> Array:
        """Give all the numbers as one vector, with NaN for null."""
        reserve(8 * self.size)
        parts = [
            flat_numbers(self.rows(chunk)) if (some := accelerated(chunk)) is None else some for chunk in self.chunks()
        ]
        return np.concatenate([part.ravel() for part in parts])

    def rows(self, chunk: bytes) -> list[Any]:
        """Parse one of the `chunks` into Python lists."""
        reserve(16 * len(chunk))
        expect(objects=len(chunk) / VALUE_BYTES)
        rows: list[Any] = loads(chunk, located=False)
        if not rows or (rows == [[]] and not self.nested):
            raise MalformedBody("The body is not valid JSON: a comma follows the last item of data.")
        return rows


def parse(
    blob: Blob,
    holder: Callable[[Any], Any],
    finders: Sequence[Callable[[Blob, int], Span | None]] = (Unparsed.at,),
) -> Any:
    """Give the value of a JSON body, with a `Span` in place of a long table that one of the `finders` has found.

    That table is either the whole body, or the `data` of the object that `holder` finds in the value.
    """
    data = blob.data
    starts = _table_starts(blob) if blob.size > SMALL else iter(())
    for span in filter(None, (find(blob, start) for start in starts for find in finders)):
        token, rest = secrets.token_hex(8), blob.size - span.size
        reserve(16 * rest)
        expect(cells=blob.size, objects=rest / VALUE_BYTES)
        try:  # The token proves that the table was cut out whole, and from the right place.
            value = _decode(b'%b"%b"%b' % (data[: span.start], token.encode(), data[span.end :]))
        except orjson.JSONDecodeError:
            continue
        if value == token:
            return span
        if isinstance(place := holder(value), dict) and place.get("data") == token:
            place["data"] = span
            return value
    reserve(16 * blob.size)
    expect(cells=blob.size, objects=blob.size / VALUE_BYTES)
    return loads(data[:])


def _table_starts(blob: Blob) -> Iterator[int]:
    """Give the places where a table may begin: the start of a body that is a list, or after a key `data`."""
    bare = _BARE.match(blob.data)
    return (found.end() for found in ([bare] if bare else islice(_DATA.finditer(blob.data), 3)))


def bare_rows(body: bytes) -> Array | None:
    """Give the matrix of a body that is only {"data": [[…]]} or [[…]], else None.

    Most bodies that `transform` gets are of this kind.
    """
    if not (found := _ONLY_DATA.match(body)) or not body.endswith(b"]}" if found[1] else b"]"):
        return None
    expect(cells=len(body))
    return accelerated(body[found.end() : -1] if found[1] else body)


def loads(text: bytes, *, located: bool = True, line: int | None = None) -> Any:
    """Parse JSON text, or refuse it. It is the whole body, or this `line` of it, or else not `located`."""
    try:
        return _decode(text)
    except orjson.JSONDecodeError as error:
        line = (line or error.lineno) if located else None
        place = f"at line {line}, column {error.colno}" if located else "inside data"
        raise MalformedBody(f"The body is not valid JSON {place}: {error.msg}. {_cure(error)}", line=line) from None


def _cure(error: orjson.JSONDecodeError) -> str:
    if re.match(r"-?(NaN|Inf|None)", error.doc[max(0, error.pos) : error.pos + 5], re.IGNORECASE):
        return "Send finite numbers, with null for a missing one."
    if "after document" in error.msg:
        return "Put several rows in one list, or each on one line of its own."
    return "Check its brackets, commas and quotes. A CSV file needs Content-Type: text/csv, or none."


def _decode(text: bytes) -> Any:
    """Parse as orjson does, except that Python's NaN is null, and that integers of any length stay exact."""
    try:
        value = orjson.loads(text)
    except orjson.JSONDecodeError:
        if b"NaN" not in text:
            raise
        expect(objects=len(text) / 2)
        value = orjson.loads(text := _STRING_OR_NAN.sub(lambda found: found[1] or b"null", text))
    if _LONG_INTEGER in text.translate(_DIGITS_AND_STARTS):  # orjson rounds those past 64 bits.
        expect(objects=len(text) / 2)
        with suppress(RecursionError):
            return json.loads(text)
    return value


def as_text(value: Any) -> str:
    """Give a JSON value as a label: a string as it is, and anything else as JSON."""
    if isinstance(value, str):
        return value
    with suppress(orjson.JSONEncodeError):
        return orjson.dumps(value).decode()
    try:  # It holds an integer past 64 bits, or is nested deeply.
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    except RecursionError:
        raise InvalidTable("A label or a cell is nested too deeply. Send one value a cell.") from None


def accelerated(chunk: bytes) -> Array | None:
    """Give the n_rows × n_columns numbers of a chunk by simdjson, or None unless it is equal rows of numbers.

    `as_buffer` flattens any nesting, so the shape is checked here.
    """
    if _parser is None or len(chunk) > 64 * CHUNK:
        return None
    if b"n" in chunk or b"N" in chunk:
        return _with_nulls(chunk)
    try:
        rows = _parser.parse(chunk)
        widths, numbers = set(map(len, rows)), np.frombuffer(rows.as_buffer(of_type="d"))
    except (ValueError, TypeError, RuntimeError):
        return None
    lists = chunk.count(b"[") if len(chunk) < SMALL else np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("["))
    return numbers.reshape(len(rows), -1) if lists == len(rows) + 1 and len(widths) == 1 and len(numbers) else None


def _with_nulls(chunk: bytes) -> Array | None:
    """Do as `accelerated` does, with a number written over each null. It fails if the chunk has that number too."""
    text = np.frombuffer(chunk.replace(b"NaN", b"null") if b"N" in chunk else chunk, np.uint8).copy()
    places = np.flatnonzero(text == ord("n"))[:, None] + np.arange(4)
    if not len(places) or text.take(places, mode="clip").tobytes() != b"null" * len(places):
        return None
    if text[places[:, 0] - 1].tobytes().strip(b"[, \t\r\n"):  # Or -null would become a number.
        return None
    text[places] = list(_NULL_AS_NUMBER)
    if (numbers := accelerated(text.tobytes())) is None:
        return None
    is_null = numbers == float(_NULL_AS_NUMBER)
    return np.where(is_null, np.nan, numbers) if np.count_nonzero(is_null) == len(places) else None


def flat_numbers(data: Any) -> Array:
    """Give a list of numbers, or of rows of numbers, as one vector."""
    if isinstance(data, Unparsed):
        return data.flat()
    if isinstance(data, list) and set(map(type, data)) == {list}:
        data = list(chain.from_iterable(data))
    if not isinstance(data, list) or not set(map(type, data)) <= NUMBERS:
        raise InvalidTable("data must hold only numbers, or null for a missing one.")
    return np.array(data, dtype=np.float64)
