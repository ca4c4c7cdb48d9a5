"""JSON text to Python values. A long list is only cut into runs of whole items, which are parsed one at a time."""

import json
import re
import secrets
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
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

# In bytes: a body that is parsed at once, a run, and a column that costs more to find than to parse.
SMALL, CHUNK, SHORTEST_COLUMN = 2**14, 2**20, 200
VALUE_BYTES = 8  # A value takes about this much text.
NUMBERS = {int, float, type(None)}
STRING, SPACE = rb'"(?:[^"\\]++|\\.)*+"', b" \t\r\n"

_NULL_AS_NUMBER = b"9e99"  # simdjson puts no null into an array. This has the same length.
_LONGEST_FIRST_LINE = 2**24
_DEPTH_STEPS = np.array([(byte in b"[{") - (byte in b"]}") for byte in range(256)])
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))
_BLANK = re.compile(rb"[ \t\r\n]*+")
_ANOTHER_VALUE = re.compile(rb"\s*+[^,\]}]")
_DATA, _BARE = re.compile(rb'"data"\s*:\s*'), re.compile(rb"\s*(?=\[)")
_ONLY_ROWS = re.compile(rb'(\{"data": ?)?(?=\[\[)')
_NEXT_COMMA = re.compile(rb'[^"\[\]{},]*+,(?=\s*+[^,\]}])')
_KEY = rb"[ \t\r\n]*(%b)[ \t\r\n]*:[ \t\r\n]*(?=\[)" % STRING
_FIRST_KEY, _NEXT_KEY, _CLOSE = map(re.compile, (rb"\{" + _KEY, rb"[ \t\r\n]*," + _KEY, rb"[ \t\r\n]*\}"))
_STRING_OR_NAN = re.compile(rb'("(?:[^"\\]++|\\.)*+"?)|NaN')
_DIGITS_AND_STARTS = bytes.maketrans(b"123456789[:,-\t\r\n", b"0" * 9 + b" " * 7)
_LONG_INTEGER = b" " + b"0" * 19


@dataclass(slots=True)
class Items:
    """A list, or a file of JSON Lines, that is still text. It is valid if each of its runs is."""

    blob: Blob
    cuts: list[int]
    """Run i lies between cuts i and i + 1. They are the list's brackets and some of its commas, or else line feeds."""
    is_lines: bool = False

    @property
    def size(self) -> int:
        """Its length in bytes."""
        return self.cuts[-1] - self.cuts[0]

    @property
    def n_runs(self) -> int:
        """How many runs it was cut into."""
        return len(self.cuts) - 1

    @property
    def start(self) -> int:
        """Where its first item begins."""
        return _after_space(self.blob.data, self.cuts[0] + 1)

    def text(self, run: int) -> bytes:
        """A run as a JSON list, or else as its lines."""
        start, end, data = self.cuts[run] + 1, self.cuts[run + 1], self.blob.data
        if self.is_lines:
            text = data[start:end]
        elif len(self.cuts) == 2:
            return data[start - 1 : end + 1]
        else:  # The last run keeps the list's own bracket, which may be wrong or missing.
            close = b"]" if end < self.cuts[-1] else data[end : end + 1]
            text = b"".join((b"[", memoryview(data)[start:end], close))
        self.blob.passed(start, end)
        return text

    def values(self, run: int) -> list[Any]:
        """A run's items as Python values. Blank lines are skipped."""
        text, start = self.text(run), self.cuts[run]
        reserve(16 * len(text))
        expect(objects=len(text) / VALUE_BYTES)
        if not self.is_lines:
            return list(loads(text, self.blob, start))
        lines, values = text.split(b"\n"), []
        if not _has_long_integer(text):
            with suppress(orjson.JSONDecodeError):
                return list(map(orjson.loads, filter(bytes.strip, lines)))
        for line in lines:
            check_deadline()
            if written := line.rstrip():
                values.append(loads(written, self.blob, start + 1))
            start += len(line) + 1
        return values

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(map(self.values, range(self.n_runs)))

    def whole(self) -> list[Any]:
        """All its items as Python values."""
        reserve(16 * self.size)
        return list(self)

    def vector(self) -> Array | None:
        """The numbers of a flat list, if that is all it holds and the accelerator is there."""
        parts = []
        for run in range(self.n_runs):
            check_deadline()
            if (part := accelerated(b"[%b]" % self.text(run))) is None:
                return None
            parts.append(part[0])
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def line_of(self, item: int) -> int:
        """The line, from 1, of an item of JSON Lines."""
        with self.blob.open() as file:
            return next(islice((line for line, text in enumerate(file, 1) if text.strip()), item, None))


def lines_of(blob: Blob) -> Items | None:
    """The items of JSON Lines: its first line closes a list or an object and no comma follows, as in no one value."""
    data = blob.data
    if data.find(b"\n", 0, _LONGEST_FIRST_LINE) < 0:
        return None
    start = _after_space(data, 0)
    end = data.find(b"\n", start, start + _LONGEST_FIRST_LINE)
    if end < 0 or not data[max(start, end - 64) : end].rstrip().endswith((b"}", b"]")):
        return None
    if not _ANOTHER_VALUE.match(data, end):
        return None
    expect(cells=2 * blob.size)
    cuts = [start - 1]
    while cuts[-1] < blob.size:
        check_deadline()
        cuts.append(blob.find(b"\n", cuts[-1] + 1 + CHUNK, blob.size))
        blob.passed(*cuts[-2:])
    return Items(blob, cuts, is_lines=True)


def parse(blob: Blob, holder: Callable[[Any], Any] = lambda value: value) -> Any:
    """The value of a JSON body, with `Items` for a long table, or for each of its columns.

    That table is either the whole body, or the `data` of the object that `holder` finds in the value.
    """
    data, size = blob.data, blob.size
    if size <= 4 * CHUNK and (found := _ONLY_ROWS.match(data)) and data.find(b'"', start := found.end()) < 0:
        if not start:  # With no string in it, there is nothing beside the table to look for.
            return Items(blob, [0, size - 1])
        if data[-2:] == b"]}":
            return {"data": Items(blob, [start, size - 2])}
    if size > SMALL:
        expect(cells=size)
        bare = _BARE.match(data)
        for start in (found.end() for found in ([bare] if bare else islice(_DATA.finditer(data), 3))):
            table, end = _table_at(blob, start)
            if table is None:
                continue
            token = secrets.token_hex(8)  # It shows where in the value the table was cut out.
            value = _around(table, blob, start, end, token)
            if value == token:
                return table
            if isinstance(place := holder(value), dict) and place.get("data") == token:
                place["data"] = table
                return value
        reserve(16 * size)
        expect(objects=size / VALUE_BYTES)
    return loads(data[:])


def _table_at(blob: Blob, start: int) -> tuple[Items | dict[str, Items] | None, int]:
    """The list, or the object of long lists, that may begin here, and where it ends."""
    if blob.data[start : start + 1] == b"[":
        return (items := _list_at(blob, start)), items.cuts[-1] + 1
    columns, end = dict[str, Items](), start
    while key := (_NEXT_KEY if columns else _FIRST_KEY).match(blob.data, end):
        name, column = loads(key[1], blob, key.start(1)), _list_at(blob, key.end())
        if name in columns or (not columns and column.size < SHORTEST_COLUMN):
            return None, start
        columns[name], end = column, column.cuts[-1] + 1
    return (columns, close.end()) if columns and (close := _CLOSE.match(blob.data, end)) else (None, start)


def _list_at(blob: Blob, start: int) -> Items:
    """Follow the depth of the brackets from the one at `start` to its match, and cut the list between items."""
    data, cuts = blob.data, [start]
    at, depth, in_string = start + 1, 1, False
    end = data.find(b"]", at, at + CHUNK)
    if end > 0 and all(data.find(mark, at, end) < 0 for mark in (b'"', b"[", b"{")):
        return Items(blob, [start, end])
    first, width = _after_space(data, at), min(widest := CHUNK // 4 + 1, 2**12)
    while text := unescaped(data[at : at + width]):
        check_deadline()
        text = text + b"_" if text.endswith(b"\\") else text
        marks, steps, in_string_after = _brackets(text, in_string)
        depths = depth + steps.cumsum()
        if len(ends := marks[depths == 0]):
            return Items(blob, [*cuts, at + int(ends[0])])
        between = [at] if depth == 1 and not in_string else (at + 1 + marks[depths == 1][:1]).tolist()
        is_due = between and between[0] > max(first, cuts[-1] + CHUNK - width // 2)
        if is_due and (comma := _NEXT_COMMA.match(data, between[0], between[0] + CHUNK + 64)):
            cut = comma.end() - 1
            cuts += [] if data[max(0, cut - 64) : cut].rstrip().endswith(b",") else [cut]
        depth, in_string = depth + int(steps.sum()), in_string_after
        blob.passed(at, at + len(text))
        at, width = at + len(text), min(widest, 4 * width)
    return Items(blob, [*cuts, blob.size])


def _brackets(text: bytes, in_string: bool) -> tuple[Array, Array, bool]:
    """The places of the brackets and braces outside strings, their steps in depth, and whether a string stays open."""
    characters, marks = np.frombuffer(text, np.uint8), np.empty(0, np.intp)
    if any(mark in text for mark in b"[]{}"):
        masked = characters & 0xD9  # These bits are alike in all four, and in few other characters.
        marks = np.flatnonzero(np.equal(masked, 0x59, out=masked.view(bool)))
    steps = _DEPTH_STEPS[characters[marks]]
    if b'"' not in text:
        return marks[(outside := (steps != 0) & (not in_string))], steps[outside], in_string
    toggles = np.bitwise_xor.reduceat((characters == ord('"')).view(np.uint8), np.r_[0, marks])
    is_open = np.bitwise_xor.accumulate(toggles) != in_string
    return marks[(outside := (steps != 0) & ~is_open[:-1])], steps[outside], bool(is_open[-1])


def _around(table: Items | dict[str, Items], blob: Blob, start: int, end: int, token: str) -> Any:
    """The body's value with the token in place of the table."""
    size = blob.size - (end - start)
    reserve(16 * size)
    expect(objects=size / VALUE_BYTES)
    text = b'%b"%b"%b' % (blob.data[:start], token.encode(), blob.data[end:])
    try:
        return _decode(text)
    except orjson.JSONDecodeError:
        at, fault = _fault(text)
    if at > start:
        require_valid(table)
        at = min(blob.size, at + end - start - len(token) - 2)
    raise _malformed(blob, at, fault)


def require_valid(data: Any) -> None:
    """Refuse the first fault of syntax in the `Items` of a table."""
    for items in data.values() if isinstance(data, dict) else [data]:
        for run in range(items.n_runs if isinstance(items, Items) else 0):
            items.values(run)


def unescaped(text: bytes) -> bytes:
    """The text at the same length, with no quote but those around strings."""
    return text.replace(b"\\\\", b"__").replace(b'\\"', b"__") if b"\\" in text else text


def _after_space(data: Any, start: int) -> int:
    return found.end() if (found := _BLANK.match(data, start)) else start


def loads(text: bytes, body: Blob | None = None, start: int = 0) -> Any:
    """Parse JSON text, or refuse it. It is a whole body, or else begins at `start` in one."""
    try:
        return _decode(text)
    except orjson.JSONDecodeError:
        at, fault = _fault(text)
    raise _malformed(body or Blob(text), start + at, fault)


def _decode(text: bytes) -> Any:
    """Parse as orjson does, except that Python's NaN is null, and that integers of any length stay exact."""
    try:
        value = orjson.loads(text)
    except orjson.JSONDecodeError:
        if b"NaN" not in text:
            raise
        value = orjson.loads(text := _without_nan(text, b"null"))
    if _has_long_integer(text):
        expect(objects=len(text) / 2)
        with suppress(RecursionError):
            return json.loads(text)
    return value


def _has_long_integer(text: bytes) -> bool:
    """Whether an integer may be past 64 bits, where orjson rounds it."""
    return _LONG_INTEGER in text.translate(_DIGITS_AND_STARTS)


def _without_nan(text: bytes, value: bytes) -> bytes:
    expect(objects=len(text) / 2)
    return _STRING_OR_NAN.sub(lambda found: found[1] or value, text)


def _fault(text: bytes) -> tuple[int, str]:
    """The byte at which invalid JSON goes wrong, and how."""
    try:
        text.decode()
        orjson.loads(_without_nan(text, b"[ ]") if b"NaN" in text else text)
    except UnicodeDecodeError as error:
        return error.start, "the text is not UTF-8"
    except orjson.JSONDecodeError as error:
        return len(error.doc[: max(0, error.pos)].encode()), error.msg
    return 0, "unexpected character"


def _malformed(body: Blob, at: int, fault: str) -> MalformedBody:
    line = column = 1
    for start in range(0, at, CHUNK):
        check_deadline()
        text = body.data[start : min(at, start + CHUNK)]
        body.passed(start, start + CHUNK)
        line += text.count(b"\n")
        column = 1 if b"\n" in text else column
        column += len(text.rpartition(b"\n")[2].translate(None, _CONTINUATION_BYTES))
    if re.match(rb"-?(NaN|Inf|None)", body.data[at : at + 5], re.IGNORECASE):
        cure = "Send finite numbers, with null for a missing one."
    elif "after document" in fault:
        cure = "Put several rows in one list, or each on one line of its own."
    else:
        cure = "Check its brackets, commas and quotes. A CSV file needs Content-Type: text/csv, or none."
    return MalformedBody(f"The body is not valid JSON at line {line}, column {column}: {fault}. {cure}", line=line)


def as_text(value: Any) -> str:
    """A JSON value as text: a string as it is, and anything else as JSON."""
    if isinstance(value, str):
        return value
    with suppress(orjson.JSONEncodeError):
        return orjson.dumps(value).decode()
    try:  # It holds an integer past 64 bits, or is nested deeply.
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    except RecursionError:
        raise InvalidTable("A label or a cell is nested too deeply. Send one value a cell.") from None


def accelerated(run: bytes) -> Array | None:
    """The n_rows × n_columns numbers of a run by simdjson, or None unless it is equal rows of numbers.

    `as_buffer` flattens any nesting, so the shape is checked here.
    """
    if _parser is None or len(run) > 2**24:
        return None
    if b"n" in run or b"N" in run:
        return _with_nulls(run)
    try:
        rows = _parser.parse(run)
        widths, numbers = set(map(len, rows)), np.frombuffer(rows.as_buffer(of_type="d"))
    except (ValueError, TypeError, RuntimeError):
        return None
    lists = run.count(b"[") if len(run) < SMALL else np.count_nonzero(np.frombuffer(run, np.uint8) == ord("["))
    return numbers.reshape(len(rows), -1) if lists == len(rows) + 1 and len(widths) == 1 and len(numbers) else None


def _with_nulls(run: bytes) -> Array | None:
    """Do as `accelerated` does, with a number written over each null. It fails if the run has that number too."""
    text = np.frombuffer(run.replace(b"NaN", b"null") if b"N" in run else run, np.uint8).copy()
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
    """A list of numbers, or of rows of numbers, as one vector."""
    if isinstance(data, Items):
        reserve(8 * data.size)
        is_nested, parts = data.blob.data[data.start : data.start + 1] == b"[", []
        for run in range(data.n_runs):
            check_deadline()
            numbers = accelerated(data.text(run) if is_nested else b"[%b]" % data.text(run))
            parts.append(flat_numbers(data.values(run)) if numbers is None else numbers.ravel())
        return np.concatenate(parts)
    if isinstance(data, list) and set(map(type, data)) == {list}:
        data = list(chain.from_iterable(data))
    if not isinstance(data, list) or not set(map(type, data)) <= NUMBERS:
        raise InvalidTable("data must hold only numbers, or null for a missing one.")
    return np.array(data, dtype=np.float64)
