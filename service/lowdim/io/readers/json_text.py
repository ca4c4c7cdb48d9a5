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
from lowdim.resources import claim
from lowdim.spool import Blob
from lowdim.table import Array

if find_spec("simdjson"):  # An accelerator only: some Pythons have no wheel of it.
    import simdjson

    _parser: Any = simdjson.Parser()
else:
    _parser = None

SMALL, CHUNK = 2**13, 2**18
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
        return _NESTED.match(self.blob.data, self.start) is not None

    def chunks(self) -> Iterator[bytes]:
        """Lists of whole rows; a flat list comes as rows too. If each is valid and not empty, so is the whole."""
        data, start = self.blob.data, self.start + 1
        comma, wrapper = (_AFTER_ROW, b"[%b]") if self.nested else (_AFTER_NUMBER, b"[[%b]]")
        while cut := comma.search(data, start + CHUNK, self.end):
            yield wrapper % memoryview(data)[start : cut.end() - 1]
            if (start ^ cut.end()) >> 24:
                self.blob.release()
            start = cut.end()
        yield wrapper % memoryview(data)[start : self.end - 1]

    def flat(self) -> Array:
        claim(memory=8 * (self.end - self.start))
        parts = [
            flat_numbers(self.rows(chunk)) if (some := accelerated(chunk)) is None else some for chunk in self.chunks()
        ]
        return np.concatenate([part.ravel() for part in parts])

    def rows(self, chunk: bytes) -> list[Any]:
        claim(memory=16 * len(chunk), seconds=self.blob.size * 1e-8)
        rows: list[Any] = loads(chunk, located=False)
        if not rows or (rows == [[]] and not self.nested):
            raise MalformedBody("The body is not valid JSON: a comma follows the last item of data.")
        return rows


def parse(blob: Blob, holder: Callable[[Any], Any]) -> Any:
    """The JSON value. In the object that `holder` finds in it, a long `data` stays `Unparsed`; so does a bare list."""
    data, token = blob.data, secrets.token_hex(8) if blob.size > SMALL else ""
    for found in [] if not token else [bare] if (bare := _BARE.match(data)) else islice(_DATA.finditer(data), 2):
        start = found.end()
        end = data.rfind(b"]", start, blob.find(b"}", start, blob.find(b'"', start, blob.size))) + 1
        if not end or re.match(rb"\s*,\s*\[", data[end : end + 64]):  # A row with text in it follows.
            continue
        rest = blob.size - (end - start)
        claim(memory=16 * rest, seconds=blob.size * 2e-9 + rest * 1e-8)
        try:  # The token proves that the list was cut out whole, and from the right place.
            value = orjson.loads(b'%b"%b"%b' % (data[:start], token.encode(), data[end:]))
        except orjson.JSONDecodeError:
            continue
        if value == token:
            return Unparsed(blob, start, end)
        if isinstance(place := holder(value), dict) and place.get("data") == token:
            place["data"] = Unparsed(blob, start, end)
            return value
    claim(memory=16 * blob.size, seconds=blob.size * 2e-8)
    return loads(memoryview(data))


def bare_rows(body: bytes) -> Array | None:
    """The numbers of {"data": [[…]]} or [[…]] with nothing else in it, which is most of what `transform` gets."""
    if not (found := _ONLY_DATA.match(body)) or not body.endswith(b"]}" if found[1] else b"]"):
        return None
    claim(seconds=len(body) * 2e-9)
    return accelerated(body[found.end() : -1] if found[1] else body)


def loads(text: bytes | memoryview, *, located: bool = True) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        place = f"at line {error.lineno}, column {error.colno}" if located else "inside data"
        cure = "Check its brackets, commas and quotes. A CSV file needs Content-Type: text/csv, or none."
        if re.match(r"-?(NaN|Inf|None)", error.doc[max(0, error.pos) : error.pos + 5], re.IGNORECASE):
            cure = "JSON has no NaN or Infinity: write null for a missing value."
        raise MalformedBody(f"The body is not valid JSON {place}: {error.msg}. {cure}") from None


def accelerated(chunk: bytes) -> Array | None:
    """None unless the chunk is equal rows of numbers. `as_buffer` flattens anything, so the shape is proved here."""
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
    """Of a list of numbers, or of rows of them."""
    if isinstance(data, Unparsed):
        return data.flat()
    if isinstance(data, list) and set(map(type, data)) == {list}:
        data = list(chain.from_iterable(data))
    if not isinstance(data, list) or not set(map(type, data)) <= NUMBERS:
        raise InvalidTable("data must hold only numbers, or null for a missing one.")
    return np.array(data, dtype=np.float64)
