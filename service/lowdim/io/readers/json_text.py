"""JSON text to Python values, except for a long list of numbers, which goes straight to an array."""

import re
import secrets
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from itertools import chain, islice
from typing import Any

import numpy as np
import orjson

from lowdim.errors import InvalidTable, MalformedBody
from lowdim.resources import check_deadline, expect, reserve
from lowdim.spool import Blob
from lowdim.table import Array

if find_spec("simdjson"):  # An accelerator only: some Pythons have no wheel of it.
    import simdjson

    _parser: Any = simdjson.Parser()
else:
    _parser = None

SMALL, CHUNK = 2**13, 2**18
VALUE_BYTES = 8  # A value takes about this much text.
NUMBERS = {int, float, type(None)}

_LIST = rb"\s*(?=\[\s*[\[0-9-])"
_DATA, _BARE = re.compile(rb'"data"\s*:' + _LIST), re.compile(_LIST)
_ONLY_DATA = re.compile(rb'(\{"data": ?)?(?=\[\[)')
_NESTED = re.compile(rb"\[\s*\[")
_AFTER_ROW, _AFTER_NUMBER = re.compile(rb"\]\s*,"), re.compile(rb",")


@dataclass(frozen=True)
class Unparsed:
    """A list with no text in it, left as bytes so that no Python object is made for a number."""

    blob: Blob
    start: int
    end: int

    @cached_property
    def nested(self) -> bool:
        """Tell whether the list holds rows, rather than numbers."""
        return _NESTED.match(self.blob.data, self.start) is not None

    def chunks(self) -> Iterator[bytes]:
        """Give the list in pieces, each a JSON list of whole rows. A piece of a flat list is one row.

        If each piece is valid and not empty, the whole list is valid.
        """
        data, start = self.blob.data, self.start + 1
        comma, wrapper = (_AFTER_ROW, b"[%b]") if self.nested else (_AFTER_NUMBER, b"[[%b]]")
        while cut := comma.search(data, start + CHUNK, self.end):
            check_deadline()
            yield wrapper % memoryview(data)[start : cut.end() - 1]
            if start // 2**24 != cut.end() // 2**24:
                self.blob.release()
            start = cut.end()
        yield wrapper % memoryview(data)[start : self.end - 1]

    def flat(self) -> Array:
        """Give all the numbers as one vector, with NaN for null."""
        reserve(8 * (self.end - self.start))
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


def parse(blob: Blob, holder: Callable[[Any], Any]) -> Any:
    """Give the value of a JSON body, leaving a long list of numbers `Unparsed`.

    That list is either the whole body, or the `data` of the object that `holder` finds in the value.
    """
    data = blob.data
    for start in _list_starts(blob) if blob.size > SMALL else ():
        token = secrets.token_hex(8)
        end = data.rfind(b"]", start, blob.find(b"}", start, blob.find(b'"', start, blob.size))) + 1
        if not end or re.match(rb"\s*,\s*\[", data[end : end + 64]):  # A row with text in it follows.
            continue
        rest = blob.size - (end - start)
        reserve(16 * rest)
        expect(cells=blob.size, objects=rest / VALUE_BYTES)
        try:  # The token proves that the list was cut out whole, and from the right place.
            value = orjson.loads(b'%b"%b"%b' % (data[:start], token.encode(), data[end:]))
        except orjson.JSONDecodeError:
            continue
        if value == token:
            return Unparsed(blob, start, end)
        if isinstance(place := holder(value), dict) and place.get("data") == token:
            place["data"] = Unparsed(blob, start, end)
            return value
    reserve(16 * blob.size)
    expect(cells=blob.size, objects=blob.size / VALUE_BYTES)
    return loads(memoryview(data))


def _list_starts(blob: Blob) -> Iterator[int]:
    """Give the places where a list of numbers may begin: the start of the body, or after a key `data`."""
    bare = _BARE.match(blob.data)
    matches = [bare] if bare else islice(_DATA.finditer(blob.data), 2)
    return (match.end() for match in matches)


def bare_rows(body: bytes) -> Array | None:
    """Give the matrix of a body that is only {"data": [[…]]} or [[…]], else None.

    Most bodies that `transform` gets are of this kind.
    """
    if not (found := _ONLY_DATA.match(body)) or not body.endswith(b"]}" if found[1] else b"]"):
        return None
    expect(cells=len(body))
    return accelerated(body[found.end() : -1] if found[1] else body)


def loads(text: bytes | memoryview, *, located: bool = True) -> Any:
    """Parse JSON text, or refuse it. `located` says that the text is the whole body, so its line numbers are true."""
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        place = f"at line {error.lineno}, column {error.colno}" if located else "inside data"
        cure = "Check its brackets, commas and quotes. A CSV file needs Content-Type: text/csv, or none."
        if re.match(r"-?(NaN|Inf|None)", error.doc[max(0, error.pos) : error.pos + 5], re.IGNORECASE):
            cure = "JSON has no NaN or Infinity: write null for a missing value."
        raise MalformedBody(f"The body is not valid JSON {place}: {error.msg}. {cure}") from None


def accelerated(chunk: bytes) -> Array | None:
    """Give the n_rows × n_columns numbers of a chunk by simdjson, or None unless it is equal rows of numbers.

    `as_buffer` flattens any nesting, so the shape is checked here.
    """
    if _parser is None or len(chunk) > 64 * CHUNK:
        return None
    try:
        rows = _parser.parse(chunk)
        widths, numbers = set(map(len, rows)), np.frombuffer(rows.as_buffer(of_type="d"))
    except (ValueError, TypeError, RuntimeError):
        return None
    lists = chunk.count(b"[") if len(chunk) < SMALL else np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("["))
    return numbers.reshape(len(rows), -1) if lists == len(rows) + 1 and len(widths) == 1 and len(numbers) else None


def flat_numbers(data: Any) -> Array:
    """Give a list of numbers, or of rows of numbers, as one vector."""
    if isinstance(data, Unparsed):
        return data.flat()
    if isinstance(data, list) and set(map(type, data)) == {list}:
        data = list(chain.from_iterable(data))
    if not isinstance(data, list) or not set(map(type, data)) <= NUMBERS:
        raise InvalidTable("data must hold only numbers, or null for a missing one.")
    return np.array(data, dtype=np.float64)
