"""A few rows for a model, read at once where their names alone settle the role of each column.

The rules in `io/layout` take milliseconds to look at a table, which is ten times all the rest of a small request. This
reader gives the table that they would give, or None if there is any doubt.
"""

import codecs
import csv
import re
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from itertools import chain
from operator import itemgetter
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
import orjson

from lowdim.io.layout.labels import label_by_name
from lowdim.io.layout.rules import PASS, Pass
from lowdim.io.numbers import NUMBER, numbers_of
from lowdim.io.readers.dialect import lines_of, split_rows
from lowdim.io.readers.json_text import NUMBERS, bare_rows
from lowdim.labels import Labels, are_names, as_labels, list_name, lookup, numbered, positions
from lowdim.matrix import Array
from lowdim.methods.model import Model
from lowdim.options import Options
from lowdim.server.tasks.bare_row import may_be_option
from lowdim.table import ReadAs, Table

Sent = TypeVar("Sent", bound=Hashable)
Found = TypeVar("Found")

LARGEST_BODY, MOST_OTHERS = 2**18, 50
_UNDECLARED = ("", "application/x-www-form-urlencoded")  # The second is what curl sends unless it is told otherwise.
_JSON = ("application/json", *_UNDECLARED)
_TEXT = ("text/csv", "text/tab-separated-values", "text/plain", *_UNDECLARED)
_PLAIN_LABEL = re.compile(rf"[0-9]{{1,200}}|(?!{NUMBER}$)\w(.{{0,200}}\w)?")
"""It has nothing to trim, and is no fraction, which under the name `id` might be a measurement."""
_TELLING_CELL = re.compile(r"[#\x00-\x08\x0e-\x1f]|[0-9],|,[0-9]")
"""It may make its line a comment, the file no text, or the comma the decimal mark of all the table."""
_KEYED = ReadAs("json", ordered=False)


class _Header(NamedTuple):
    """Where a row that is a list has the features and its label."""

    width: int
    features: Callable[[Sequence[Any]], tuple[Any, ...]]
    others: list[int]
    label: int | None


class KnownRows:
    """Reads rows for one model, and remembers where the last header had the features."""

    def __init__(self, model: Model) -> None:
        self._pipeline, self._names = model.pipeline, model.pipeline.inputs
        self._ignores_unknown = not (model.pipeline.unknown_columns or model.ordination.unknown_columns)
        self._last: tuple[int | None, Any] = None, None

    @staticmethod
    def of(model: Model) -> "KnownRows":
        """Give the reader that a model keeps."""
        known: KnownRows = model.memo.get("reader") or model.memo.setdefault("reader", KnownRows(model))
        return known

    def read(self, body: bytes, content_type: str, kind: type[Options]) -> Table | None:
        """Give the table of a body with no options in it. `kind` has the options that the route takes."""
        if self._pipeline.plan.options.na_values:
            return None
        media_type = content_type.lower().replace(" ", "").removesuffix(";charset=utf-8")
        is_json = body.startswith((b"{", b"["))
        if media_type not in (_JSON if is_json else _TEXT):
            return None
        if is_json and (rows := bare_rows(body)) is not None:
            return Table(rows, numbered(len(rows)), numbered(rows.shape[1]))
        if len(body) > LARGEST_BODY or len(self._names) < 2:
            return None
        try:
            return self._of_json(orjson.loads(body), kind) if is_json else self._of_text(body)
        except (ValueError, LookupError, TypeError, csv.Error):  # It is of another shape than it began.
            return None

    def _of_json(self, value: Any, kind: type[Options]) -> Table | None:
        if isinstance(value, list):
            return self._of_records(value)
        if "data" not in value:
            return self._of_records([value], kind)
        if len(value) == 1 and isinstance(data := value["data"], list):
            return self._of_records(data)
        if len(value) == 1:
            return self._of_records([data]) if self._is_named(data) else None
        return self._of_split(value) if value.keys() <= {"data", "columns", "index"} else None

    def _of_records(self, records: list[dict[str, Any]], bare_for: type[Options] | None = None) -> Table | None:
        """Read objects. One that is the whole body may have keys that are meant as the options in `bare_for`."""
        first = records[0]
        if set(map(type, records)) != {dict} or any(record.keys() != first.keys() for record in records[1:]):
            return None
        if self._is_named(first):
            taken, rows = self._features, list(map(self._by_name, records))
        elif vector := self._vector_key(first):
            taken, rows = {vector}, [record[vector] for record in records]
        else:
            return None
        others = first.keys() - taken
        label = self._label(others, next(iter(first)))
        if label is PASS or any(isinstance(record[key], list) for record in records for key in others):
            return None
        if bare_for and any(may_be_option(key, bare_for) or key == "sparse" for key in others):
            return None
        return self._table(rows, None if label is None else [record[label] for record in records], _KEYED)

    def _of_split(self, document: dict[str, Any]) -> Table | None:
        """Read pandas's `split`, if it has only the features."""
        rows, names, index = document["data"], document["columns"], document.get("index")
        if not isinstance(names, list) or set(map(type, names)) != {str}:
            return None
        header = self._remembered(self._find_header, tuple(names))
        if header is None or header.others or set(map(type, rows)) != {list}:
            return None
        if set(map(len, rows)) != {header.width} or not (index is None or isinstance(index, list)):
            return None
        return self._table(list(map(header.features, rows)), index, ReadAs("json"))

    def _of_text(self, body: bytes) -> Table | None:
        first, _, rest = body.partition(b"\n")
        if not rest:
            return self._of_line(first)
        delimiter, header = self._remembered(self._find_text_header, first)
        if header is None:
            return None
        rows = [row for _, row in split_rows(lines_of(rest), delimiter)]
        if set(map(len, rows)) != {header.width} or len(rows) != len(rest.splitlines()):
            return None
        if any(_TELLING_CELL.search(row[at]) for row in rows for at in header.others):
            return None
        numbers = [orjson.loads(f"[{','.join(header.features(row))}]") for row in rows]
        labels = None if header.label is None else [row[header.label] for row in rows]
        read_as = ReadAs("csv", line_of=lambda row, _: 2 + lookup([row], labels or numbered(len(rows)))[0])
        return self._table(numbers, labels, read_as)

    def _of_line(self, line: bytes) -> Table | None:
        """Read one line of numbers, unless it may be a header: with a word in it, or the name of a feature."""
        if b"null" in line or not self._is_in_order:
            return None
        row = orjson.loads(b"[%b]" % line)
        if self._pipeline.plan.named_by_numbers and not self._names_as_numbers.isdisjoint(row):
            return None
        return self._table([row], None, ReadAs("csv"))

    def _remembered(self, find: Callable[[Sent], Found], sent: Sent) -> Found:
        """Only the header's hash is kept, so that what a model holds does not depend on what its callers send."""
        key, found = self._last
        if key != hash(sent):
            found = find(sent)
            self._last = hash(sent), found
        return cast(Found, found)

    def _find_text_header(self, line: bytes) -> tuple[str, _Header | None]:
        delimiter = "\t" if b"\t" in line else ","
        ((_, names),) = split_rows([line.decode()], delimiter)
        return delimiter, None if line.startswith((b"#", codecs.BOM_UTF8)) else self._find_header(tuple(names))

    def _find_header(self, names: tuple[str, ...]) -> _Header | None:
        places = positions(names)
        if len(places) < len(names) or not (self._features and self._features <= places.keys()):
            return None
        others = places.keys() - self._features
        if (label := self._label(others, names[0])) is PASS:
            return None
        features, rest = itemgetter(*(places[name] for name in self._names)), [places[name] for name in others]
        return _Header(len(names), features, rest, None if label is None else places[label])

    def _label(self, others: set[str], first: str) -> str | Pass | None:
        """Name the label among the columns that are no features, provided that the rest can be left unread."""
        if len(others) > MOST_OTHERS or (label := label_by_name(others, first, self._pipeline.plan)) is PASS:
            return PASS
        return label if self._ignores_unknown or others <= {label, *self._pipeline.plan.metadata_columns} else PASS

    def _table(self, rows: Sequence[Sequence[Any]], labels: list[Any] | None, read_as: ReadAs) -> Table | None:
        index = numbered(len(rows)) if labels is None else _plain_labels(labels)
        if index is None or len(index) != len(rows) or (values := _numbers(rows, len(self._names))) is None:
            return None
        return Table(values, index, self._names, read_as=read_as)

    def _is_named(self, record: dict[str, Any]) -> bool:
        return bool(self._features) and self._names[0] in record

    def _vector_key(self, record: dict[str, Any]) -> str | None:
        """Give the key of a list that holds all the features: the fit's, or any if the features have no names."""
        if self._features:
            return self._list_name
        key = next((key for key, value in record.items() if isinstance(value, list)), None)
        may_be_feature = key is None or key.isdecimal()  # Features without names answer to "0", "1", …
        return key if self._is_in_order and not may_be_feature and len(record) <= len(self._names) else None

    @cached_property
    def _features(self) -> set[str]:
        """Give the features' names, or none if they are only numbered."""
        return set(self._names) if are_names(self._names) else set()

    @cached_property
    def _is_in_order(self) -> bool:
        """Tell whether a row without names is the features as they stand. A fit may have picked among such columns."""
        return bool(self._features) or list(self._names) == list(numbered(len(self._names)))

    @cached_property
    def _names_as_numbers(self) -> set[float]:
        return set(numbers_of(self._names, ".").tolist())

    @cached_property
    def _by_name(self) -> Any:
        return itemgetter(*self._names)

    @cached_property
    def _list_name(self) -> str | None:
        return list_name(self._names)


def _numbers(rows: Sequence[Sequence[Any]], width: int) -> Array | None:
    is_even = set(map(len, rows)) == {width}
    return np.array(rows, np.float64) if is_even and set(map(type, chain.from_iterable(rows))) <= NUMBERS else None


def _plain_labels(cells: list[Any]) -> Labels | None:
    labels = [str(cell) if type(cell) is int else cell for cell in cells]
    return as_labels(labels) if all(map(_PLAIN_LABEL.fullmatch, labels)) else None
