"""JSON Lines: one object, or one list, on each line."""

import re
from typing import Any

from lowdim.errors import InvalidTable, quoted
from lowdim.io.readers.json_text import loads
from lowdim.resources import check_deadline, reserve
from lowdim.spool import Blob

MEDIA_TYPES = ("ndjson", "jsonl", "jsonlines", "json-lines")
"""How the media types of JSON Lines end."""

_LONGEST_FIRST_LINE = 2**24
_SPACE = re.compile(rb"\s*")
_ANOTHER_VALUE = re.compile(rb"\s*+[^,\]}]")


def recognises(blob: Blob) -> bool:
    """Tell whether the first line closes a list or an object and no comma follows, which one JSON value never does."""
    data = blob.data
    start = found.end() if (found := _SPACE.match(data)) else 0
    end = data.find(b"\n", start, start + _LONGEST_FIRST_LINE)
    closes = end > 0 and data[max(start, end - 64) : end].rstrip().endswith((b"}", b"]"))
    return closes and _ANOTHER_VALUE.match(data, end) is not None


def parse(blob: Blob) -> tuple[list[Any], list[int]]:
    """Give the rows, and the line of each. Blank lines are skipped."""
    reserve(16 * blob.size)
    rows, lines = list[Any](), list[int]()
    with blob.open() as file:
        for line, written in enumerate(file, 1):
            check_deadline()
            if text := written.rstrip():
                rows.append(row := loads(text, line=line))
                lines.append(line)
                if not isinstance(row, list | dict) or type(row) is not type(rows[0]):
                    shown, cure = quoted(text[:200].decode(errors="replace")), "Send only objects, or only lists"
                    raise InvalidTable(f"Line {line:,} is {shown}. {cure}, one on each line.", line=line)
    return rows, lines
