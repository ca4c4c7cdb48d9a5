"""A JSON object of long columns, each of which goes straight to an array if it is only numbers."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from lowdim.errors import MalformedBody
from lowdim.io.readers.json_cells import Irregular, Values
from lowdim.io.readers.json_text import STRING, Span, Unparsed, accelerated
from lowdim.matrix import Array
from lowdim.resources import check_deadline, expect, reserve
from lowdim.spool import Blob

SHORTEST = 200  # In bytes. Shorter columns cost more to find than to parse.
_KEY = rb"[ \t\r\n]*(%b)[ \t\r\n]*:[ \t\r\n]*(?=\[)" % STRING
_FIRST_KEY, _NEXT_KEY = re.compile(rb"\{" + _KEY), re.compile(rb"[ \t\r\n]*," + _KEY)
_FLAT_LIST, _CLOSE = re.compile(rb'\[(?:[^\[\]{"]++|%b)*+\]' % STRING), re.compile(rb"[ \t\r\n]*\}")


@dataclass(frozen=True)
class Columns(Span):
    """An object whose members are all flat lists."""

    lists: dict[str, Unparsed]

    @classmethod
    def at(cls, blob: Blob, start: int) -> "Columns | None":
        """Give the object that may begin here."""
        lists, end = _members(blob, start)
        return cls(blob, start, close.end(), lists) if lists and (close := _CLOSE.match(blob.data, end)) else None

    @property
    def first_row(self) -> dict[str, None]:
        """Give the names with no values, which is enough to tell that no cell holds a list."""
        return dict.fromkeys(self.lists)

    @property
    def n_columns(self) -> int:
        """Count the lists."""
        return len(self.lists)

    def split(self, as_sent: Collection[int]) -> Values:
        """Give the values. Raise `Irregular` unless the columns are equally long."""
        numbers, objects = np.empty((0, 0)), dict[int, list[Any]]()
        for at, column in enumerate(self.lists.values()):
            found = None if at in as_sent else _only_numbers(column)
            if found is None:
                objects[at] = column.whole()
            n_rows = len(objects[at] if found is None else found)
            if not at:
                reserve(8 * n_rows * len(self.lists))
                numbers = np.empty((n_rows, len(self.lists)), order="F")
            if not n_rows or n_rows != len(numbers):
                raise Irregular
            numbers[:, at] = np.nan if found is None else found
        return Values(numbers, objects)


def _members(blob: Blob, start: int) -> tuple[dict[str, Unparsed], int]:
    """Give an object's leading members as far as they are long lists with names of their own, and where they end."""
    lists, end = dict[str, Unparsed](), start
    while key := (_NEXT_KEY if lists else _FIRST_KEY).match(blob.data, end):
        check_deadline()
        after = _end_of_list(blob, key.end())
        try:
            name = Span(blob, *key.span(1)).whole()
        except MalformedBody:
            break
        if after is None or name in lists or (not lists and after - key.end() < SHORTEST):
            break
        lists[name], end = Unparsed(blob, key.end(), after), after
    return lists, end


def _end_of_list(blob: Blob, start: int) -> int | None:
    end = blob.find(b"]", start, blob.size)
    if all(blob.find(mark, start + 1, end) == end for mark in (b'"', b"[", b"{")):
        return end + 1
    expect(cells=5 * (end - start))
    return found.end() if (found := _FLAT_LIST.match(blob.data, start)) else None


def _only_numbers(column: Unparsed) -> Array | None:
    parts = []
    for chunk in column.chunks():
        if (part := accelerated(chunk)) is None:
            return None
        parts.append(part[0])
    return np.concatenate(parts)
