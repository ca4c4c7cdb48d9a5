"""JSON tables: pandas's `split` and `table`, objects in a list or on lines, columns by name, or a bare list.

JSON has no header, and any row may bring a new key or a new type. So all rows are surveyed, a `Batch` at a time, for
the table's `_Schema`, which then turns each batch into `Cells`. A short table is one batch.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lowdim.errors import InvalidTable, TooLarge, cell, listed, quoted
from lowdim.io.annotated import Annotated
from lowdim.io.cells import CellReader, Cells, Purpose, TextCells, may_be_features, verbatim_columns
from lowdim.io.numbers import SNIFFED_CELLS, Notation, decimal_of, numbers_of
from lowdim.io.options import Reading
from lowdim.io.readers import json_text
from lowdim.io.readers.json_batches import EXACT_UP_TO, Batch, Irregular, Keys, Template, large_columns
from lowdim.io.readers.json_text import NUMBERS, Items, as_text
from lowdim.io.readers.sparse import biom
from lowdim.io.readers.sparse.json_entries import Entries
from lowdim.io.readers.triangle import square_of
from lowdim.labels import Labels, present, require_unique
from lowdim.matrix import Array
from lowdim.numerics.parallel import map_ahead, until_deadline
from lowdim.resources import allowance, check_deadline, expect, reserve
from lowdim.spool import Blob

LINES_MEDIA_TYPES = ("ndjson", "jsonl", "jsonlines", "json-lines")
"""How the media types of JSON Lines end."""
MOST_HELD = 2**28  # So many bytes of surveyed batches are held for reading. The others are parsed again.
SHAPES = 'Send {"data": [[1, 2], [3, 4]]}, with "columns" and "index" if it has labels, or a list of objects.'
_FROM_PANDAS = "From pandas, use to_json(orient='split')."
NO_DATA = f"The JSON object has no data. {SHAPES} {_FROM_PANDAS}"

_START = re.compile(rb'\s*(\{|\[\s*([\[\]{"0-9-]|null|NaN\s*[,\]]|true|false|$))')
_MEDIA_TYPES = ("json", *LINES_MEDIA_TYPES)

Traits = frozenset[Any]
"""What a column holds beside null: `float` for numbers, `str`, `bool`, `dict`, the length of each list of numbers,
`list` for any other list, and the two marks below."""
_LONG_INTEGERS, _NESTED_NUMBERS = "long integers", "nested numbers"
_ONLY_NUMBERS, _ONLY_STRINGS = frozenset({float}), frozenset({str})
_SINGLE_VALUES = frozenset({float, str, bool, _LONG_INTEGERS})


@dataclass(slots=True)
class Document:
    """A parsed JSON body: the keys of its table, and the rest."""

    data: Any = None
    columns: Any = None
    index: Any = None
    rest: dict[str, Any] = field(default_factory=dict)
    """The keys beside the table. In an object with no `data`, that is all of them."""
    label_key: str = "_row"
    """The column of row labels, if there is one of this name. R's jsonlite writes `_row`."""
    categories: frozenset[str] = frozenset()

    @classmethod
    def of(cls, value: Any) -> "Document":
        """Make the document of a JSON value. An object is taken apart in place, and anything else is the data."""
        if not isinstance(value, dict):
            return cls(value)
        if biom.recognises(value):
            return cls(biom.Biom(value))
        if isinstance(value.get("sparse"), dict):
            if value.get("data") is not None:
                raise InvalidTable("Send data or sparse, not both.")
            value["data"] = Entries(value.pop("sparse"))
        if (data := value.pop("data", None)) is None:
            return cls(rest=value)
        document = cls(data, value.pop("columns", None), value.pop("index", None), value)
        return (
            _with_table_schema(document, value.pop("schema"))
            if "schema" in value and not document.columns
            else document
        )


def holds_table(value: Any) -> bool:
    """Tell whether a value is an object with a table in it, and is not itself columns by name, or one row."""
    return isinstance(value, dict) and ("data" in value or isinstance(value.get("sparse"), dict))


def _with_table_schema(document: Document, schema: Any) -> Document:
    """Apply the Table Schema of pandas's `table` orient: the order of the columns, the index, and the categories."""
    fields = schema.get("fields") if isinstance(schema, dict) else None
    if not (isinstance(fields, list) and all(isinstance(one, dict) and "name" in one for one in fields)):
        raise InvalidTable("schema must list its fields by name, as pandas's to_json(orient='table') does.")
    key = schema.get("primaryKey") or []
    keys, names = list(map(str, key if isinstance(key, list) else [key])), [str(one["name"]) for one in fields]
    if keys == ["index"] and _counts_rows(document.data, "index"):
        keys, names = [], [name for name in names if name != "index"]
    coded = [one for one in fields if isinstance(one.get("constraints"), dict) and "enum" in one["constraints"]]
    document = replace(document, columns=names, categories=frozenset([*keys, *(str(one["name"]) for one in coded)]))
    return replace(document, label_key=keys[0]) if len(keys) == 1 else document


def _counts_rows(data: Any, key: str) -> bool:
    """Tell whether a key holds only pandas's default range."""
    return isinstance(data, list | Items) and all(
        isinstance(row, dict) and row.get(key) == at for at, row in enumerate(data)
    )


def recognises(head: bytes, media_type: str) -> bool:
    """Tell whether a file is declared to be JSON, or begins as JSON does and is not declared to be CSV or TSV."""
    return media_type.endswith(_MEDIA_TYPES) or (
        bool(_START.match(head)) and not media_type.endswith(("csv", "values"))
    )


def parse(blob: Blob) -> Document:
    """Parse a JSON body. A long table stays text until it is read."""
    return Document.of(json_text.lines_of(blob) or json_text.parse(blob))


def read(document: Document, options: Reading, purpose: Purpose) -> CellReader:
    """Open the table of a JSON document."""
    data = [document.rest] if document.data is None and document.rest else document.data  # A file of one line.
    if isinstance(data, biom.Biom):
        return biom.read(data)
    names, index = _labels(document.columns, "columns", as_text), _labels(document.index, "index", _as_label)
    if isinstance(data, Entries):
        _require_labels((matrix := data.matrix()).shape, names, index)
        return CellReader.of_annotated("json", Annotated.of(matrix, index, names))
    table = _Table(data, names, index, document, options, purpose)
    try:
        return table.open()
    except Irregular:
        fault: Exception = table.first_fault()
    except InvalidTable as error:
        fault = error
    json_text.require_valid(data)  # A fault of syntax comes first, however far on it is.
    raise fault


@dataclass(slots=True)
class _Table:
    """A document's table, as one caller wants it read."""

    data: Any
    names: Labels | None
    index: Labels | None
    document: Document
    options: Reading
    purpose: Purpose
    template: Template | None = None
    is_flat: bool = False
    marks: dict[int, str | None] = field(default_factory=dict)
    """The decimal mark of each column that is read as text."""
    notations: dict[str | None, Notation] = field(default_factory=dict)
    found: dict[str, Any] = field(default_factory=dict)

    def open(self) -> CellReader:
        """Survey the rows, and return their reader."""
        data = self.data
        if isinstance(data, dict) and data:
            return self._of_batch(self._of_object(data))
        opening = _opening(data)
        if opening == b"]":
            json_text.require_valid(data)
            return self._of_batch(Batch(0, (), None, {}))
        if opening not in (b"[", b"{"):
            return self._of_flat_list()
        if self.purpose == "distances" and _is_triangle(list(islice(data, 2))):
            square = square_of([json_text.flat_numbers(row) for row in until_deadline(data)])
            _require_labels(square.shape, self.names, self.index)
            return CellReader.of("json", Cells(square, names=self.names, index=self.index))
        if isinstance(data, list):
            return self._of_batch(self._of_rows(data))
        if data.size > json_text.SMALL and (data.is_lines or b'"' in data.text(0)):
            with suppress(Irregular):
                self.template = Template.of(data, self._exact)
        return self._of_batch(self._of_run(0)) if data.n_runs == 1 else self._of_runs()

    # From each shape to batches

    def _of_object(self, data: dict[str, Any]) -> Batch:
        """Take columns by name, or else one row."""
        kinds = set(map(type, data.values()))
        if kinds == {dict}:
            raise InvalidTable(f"Objects within an object may be either rows or columns. {SHAPES} {_FROM_PANDAS}")
        if not kinds <= {list, Items}:
            return self._of_rows([data])
        if absent := [name for name in self.names or () if name not in data]:
            raise InvalidTable(f"columns names {quoted(absent[0])}, which data does not have.", column=absent[0])
        return Batch.of_columns(data, self._exact)

    def _of_flat_list(self) -> CellReader:
        """Take single values as one row. As condensed distances, their labels are those of the square."""
        data, names, index = self.data, self.names, self.index
        is_condensed = self.purpose == "distances"
        self.is_flat, self.names, self.index = (True, None, None) if is_condensed else (True, names, index)
        if isinstance(data, Items) and not self.names and (vector := data.vector()) is not None:
            batch = Batch(1, range(len(vector)), vector[None], {})
        elif list in set(map(type, cells := data.whole() if isinstance(data, Items) else data)):
            raise Irregular
        else:
            batch = self._of_rows([cells])
        reader = self._of_batch(batch)
        return CellReader.of("json", replace(reader.whole(), names=names, index=index)) if is_condensed else reader

    def _of_rows(self, rows: list[Any]) -> Batch:
        return Batch.of_rows(rows, self._exact, omitted_is_null=not self.options.absent_is_zero)

    def _of_run(self, run: int) -> Batch | None:
        """Take a run of `Items`, with no object for each number if that can be done. Blank lines are no batch."""
        if self.template:
            with suppress(Irregular):
                return self.template.read(self.data.text(run))
        elif not (self.data.is_lines or self.options.kept):
            expect(cells=len(text := self.data.text(run)))
            numbers = None if b'"' in text else json_text.accelerated(text)
            if numbers is not None and not (self.names and large_columns(numbers)):
                return Batch(len(numbers), range(numbers.shape[1]), numbers, {})
        return self._of_rows(rows) if (rows := self.data.values(run)) else None

    def _exact(self, keys: Keys) -> Collection[int]:
        """The columns that `keep_columns` names."""
        if not self.options.kept:
            return ()
        return present(self.options.kept, (self.names or ())[: len(keys)] if isinstance(keys, range) else keys)

    # From batches to a reader

    def _of_batch(self, batch: Batch | None) -> CellReader:
        if batch is None or not batch.n_rows:
            if self.purpose != "new rows":
                raise InvalidTable(f"The body has no rows. {SHAPES}")
            names = self.names or list(batch.keys if batch else ())
            _require_labels((0, 0), None, self.index)
            return CellReader.of(
                "json", Cells(np.empty((0, len(names))), names=names or None, ordered=bool(self.names))
            )
        traits = tuple([(batch.keys[at], _traits(column)) for at, column in batch.objects.items()])
        schema = self._schema(batch.keys, traits, batch.n_rows, _n_values(batch))
        cells = self._cells(schema, batch, 0, 0, parses=self.purpose != "new rows")
        return CellReader("json", cells.numbers.shape, lambda: iter([cells]), self.found, lambda: cells, self._line_of)

    def _of_runs(self) -> CellReader:
        runs, apply = range(self.data.n_runs), map_ahead if self.template else map  # simdjson has one parser.
        room, held = min(MOST_HELD, allowance.get().memory / 4), dict[int, Batch]()
        keys, traits, numeric = dict[Any, None](), dict[Any, Traits](), set[Any]()
        shapes, n_rows, n_values = set[range | None](), 0, 0
        for run, batch in enumerate(apply(self._of_run, runs)):
            if batch is None:
                continue
            shapes.add(batch.keys if isinstance(batch.keys, range) else None)
            if len(shapes) > 1:
                raise Irregular
            keys.update(dict.fromkeys(batch.keys))
            reserve(500 * len(keys))
            for at, column in batch.objects.items():
                traits[batch.keys[at]] = _traits(column) | traits.get(batch.keys[at], frozenset())
            unseen = [at for at, key in enumerate(batch.keys) if key not in numeric and at not in batch.objects]
            if batch.numbers is not None and unseen:
                has_numbers = np.flatnonzero(~np.isnan(batch.numbers[:, unseen]).all(axis=0))
                numeric.update(batch.keys[unseen[at]] for at in has_numbers.tolist())
            n_rows, n_values = n_rows + batch.n_rows, n_values + _n_values(batch)
            if (room := room - _n_bytes(batch, self.data.size // len(runs))) > 0:
                held[run] = batch
        found = tuple((key, some | {float} if key in numeric else some) for key, some in traits.items())
        schema = self._schema(shapes.pop() or tuple(keys), found, n_rows, n_values)

        def blocks() -> Iterator[Cells]:
            start = 0
            for run, batch in enumerate(apply(lambda run: held.pop(run, None) or self._of_run(run), runs)):
                if batch is not None:
                    yield self._cells(schema, batch, run, start)
                    start += batch.n_rows

        return CellReader("json", (n_rows, schema.n_columns), blocks, self.found, line_of=self._line_of)

    def _schema(self, keys: Keys, traits: tuple[tuple[Any, Traits], ...], n_rows: int, n_values: int) -> "_Schema":
        """The schema of the surveyed rows. A model's callers send the same one again and again, so it is kept."""
        names, options, document, is_keyed = self.names, self.options, self.document, not isinstance(keys, range)
        if not (is_keyed or names) and traits and any(not some <= _SINGLE_VALUES for _, some in traits):
            raise Irregular
        if not (n_columns := len(names or keys) if is_keyed else len(keys)):
            raise Irregular
        if names is not None or self.index is not None:
            _require_labels((n_rows, n_columns), None if is_keyed else names, self.index)
        if n_rows * n_columns > 1000 * n_values:
            self._require_dense(n_rows, n_columns)
        asked = options.id_column, options.features, options.metadata_columns, options.kept, options.absent_features
        signature = keys, names and tuple(names), traits, asked, self.purpose, document.label_key, document.categories
        if (schema := _schemas.get(signature)) is None:
            schema = _Schema.of(keys, dict(traits), self)
            if len(_schemas) >= 64:
                _schemas.clear()
            if len(keys) + schema.n_columns < 2**12 and len(repr((signature, schema.names))) < 2**17:
                _schemas[signature] = schema
        return schema

    def _require_dense(self, n_rows: int, n_columns: int) -> None:
        """Refuse records that share hardly any keys, since their table grows with the square of their text."""
        may_be_meant = self.options.absent_is_zero or self.purpose == "new rows"
        if n_rows * n_columns > (2**28 if may_be_meant else 2**20):
            raise TooLarge(
                f"The {n_rows:,} objects have {n_columns:,} different keys, and each has hardly any of them. As a "
                f"table they would take {8e-6 * n_rows * n_columns:,.0f} MB of memory, nearly all for missing cells. "
                'Give all objects the same keys, or send the table as {"sparse": …}.'
            )

    def _cells(self, schema: "_Schema", batch: Batch, run: int, start: int, *, parses: bool = True) -> Cells:
        """The cells of a batch that begins at row `start`. Unless it `parses`, its text is left `unparsed`."""
        if self.template and any(batch.keys[at] in schema.nested for at in batch.objects):
            batch = self._of_rows(self.data.values(run))  # A matrix no longer tells how its lists were written.
        n_rows, decimal = batch.n_rows, self.options.decimal or "."
        numbers = schema.numbers(batch)
        texts = schema.texts(batch, numbers, decimal, is_lenient=self.purpose == "new rows") if schema.as_text else {}
        text_cells, unparsed = None, {}
        if parses or batch.rows or decimal != ".":
            numbers, text_cells = self._parsed(schema, numbers, texts)
        else:
            unparsed = {column: text for column, (_, text) in texts.items()}
        return Cells(
            numbers,
            text_cells,
            schema.names and schema.names.copy(),
            self.index and self.index[start : start + n_rows],
            None if self.index else schema.index_column,
            schema.strings,
            schema.categories,
            self.is_flat,
            schema.ordered,
            schema.vectors,
            schema.opaque,
            unparsed=unparsed,
            sent=schema.sent(batch) if schema.kept else None,
        )

    def _parsed(self, schema: "_Schema", numbers: Array, texts: "_Texts") -> tuple[Array, TextCells | None]:
        """The numbers with those that the texts spell. A column of strings shows its decimal mark at its top."""
        options, by_mark, parts = self.options, defaultdict[str | None, _Texts](dict), []
        for column, (rows, text) in texts.items():
            if column not in self.marks:
                shown = text[:SNIFFED_CELLS] if column in schema.strings and column not in schema.labels else []
                self.marks[column] = options.decimal or decimal_of([list(filter(None, shown))])
            by_mark[self.marks[column]][column] = rows, text
        if "," in by_mark:
            self.found["decimal"] = ","
        for mark, alike in by_mark.items():
            notation = self.notations.setdefault(mark, Notation(mark, schema.labels, options.na_values))
            plain = Cells(numbers, _parse_into(numbers, alike, schema.verbatim, mark or "."))
            cells = notation.formatted(plain, sorted(schema.verbatim))
            numbers = cells.numbers
            parts += [cells.text_cells] if cells.text_cells else []
        return numbers, TextCells.join(parts)

    # Faults

    @property
    def _line_of(self) -> Callable[[int], int] | None:
        return self.data.line_of if isinstance(self.data, Items) and self.data.is_lines else None

    def first_fault(self) -> InvalidTable:
        """The refusal of `Irregular` rows. They are gone through one by one, so it is the same for any batches."""
        if isinstance(self.data, dict):
            return InvalidTable("The columns of data differ in length. Give each a value, or null, for every row.")
        first = next(iter(self.data))
        line_of: Callable[[int], int | None] = self._line_of or (lambda row: None)
        mixed = InvalidTable(f"The rows of data are of mixed kinds. {SHAPES}")
        if self.is_flat and list in set(map(type, self.data)):
            return mixed
        rows: Iterable[Any] = [first := list(self.data)] if self.is_flat else self.data
        for at, row in enumerate(until_deadline(rows)):
            if type(row) is not type(first):
                if not (line := line_of(at)):
                    return mixed
                cure = "Send only objects, or only lists, one on each line."
                return InvalidTable(f"Line {line:,} is {quoted(as_text(row)[:200])}. {cure}", line=line)
            if isinstance(row, dict):
                continue
            label = _label(self.index, at)
            if len(row) != len(first) or not row:
                place = f"Line {line:,}" if (line := line_of(at)) else f"Row {quoted(label)}"
                fault = f"has {len(row):,} cells, and the first has {len(first):,}" if first else "is empty"
                cure = "Give each row a number, or null, for every column."
                return InvalidTable(f"{place} {fault}. {cure}", label, line=line)
            if not self.names and {list, dict} & set(map(type, row)):
                column = str(next(place for place, value in enumerate(row) if isinstance(value, list | dict)))
                detail = f"There is a list or an object at {cell(label, column)}. Send one value a cell."
                return InvalidTable(detail, label, column, line=line_of(at))
        return InvalidTable(f"The objects have no keys. {SHAPES}")


_schemas: dict[Any, "_Schema"] = {}
_Texts = dict[int, tuple[list[int] | None, list[str | None]]]
"""By column: the rows that have a value, or None for all, and their text."""


@dataclass(slots=True)
class _Schema:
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
    def of(cls, found: Keys, traits: dict[Any, Traits], table: _Table) -> "_Schema":
        """Lay out the keys that were `found`. Those without `traits` hold only numbers."""
        options, purpose, document = table.options, table.purpose, table.document
        is_keyed = not isinstance(found, range)
        if not (is_keyed or table.names):
            strings = frozenset(key for key, some in traits.items() if some == _ONLY_STRINGS)
            texts = frozenset(key for key, some in traits.items() if some & {str, bool})
            verbatim = texts if purpose == "new rows" else strings | {0}
            return cls(found, len(found), as_text=texts, verbatim=verbatim, strings=strings)
        keys = tuple(table.names) if is_keyed and table.names else found
        if keys is not found:
            require_unique(keys, "column")
        expect(objects=20 * len(keys))
        name_of = dict(zip(keys, table.names or keys, strict=True))
        traits = {key: traits[key] for key in keys if key in traits}
        widths = {} if purpose == "metadata" else _widths(traits, name_of, options, purpose)
        reserve(200 * sum(widths.values()))
        expect(objects=5 * sum(widths.values()))

        nested = {key: some for key, some in traits.items() if key not in widths and not some <= _SINGLE_VALUES}
        names, places = list[str](), dict[Any, int]()
        for key in sorted(keys, key=nested.__contains__):  # A first column of text would pass for labels.
            places[key] = len(names)
            names += [f"{name_of[key]}[{at}]" for at in range(widths[key])] if key in widths else [name_of[key]]

        def columns(test: Callable[[Traits], object]) -> frozenset[int]:
            return frozenset(places[key] for key, some in traits.items() if key not in widths and test(some))

        categories = frozenset(at for at, name in enumerate(names) if name in document.categories)
        label = names.index(document.label_key) if document.label_key in names else None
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
            ordered=not is_keyed or table.names is not None,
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

    def texts(self, batch: Batch, numbers: Array, decimal: str, *, is_lenient: bool) -> _Texts:
        """A batch's text in the columns that are read that way. Any numbers there are taken out."""
        texts: _Texts = {}
        expect(objects=5 * (_n_values(batch) if batch.rows else batch.n_rows * len(self.as_text)))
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
                [_as_label(value).replace(".", decimal) if value == value else None for value in values],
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


def _traits(column: list[Any] | Array) -> Traits:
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


def _parse_into(numbers: Array, texts: _Texts, verbatim: frozenset[int], decimal: str) -> TextCells | None:
    """Write the numbers that the texts spell, and return the cells that are kept as written."""
    everywhere = np.arange(len(numbers))
    in_order = sorted(texts.items())
    rows = np.concatenate([everywhere if rows is None else np.array(rows, np.intp) for _, (rows, _) in in_order])
    lengths = [len(text) for _, (_, text) in in_order]
    columns = np.repeat(sorted(texts), lengths)
    strings = pa.array(list(chain.from_iterable(text for _, (_, text) in in_order)), pa.string())
    strings = pc.utf8_trim_whitespace(strings.fill_null("") if strings.null_count else strings)
    numbers[rows, columns] = spelt = numbers_of(strings, decimal)
    is_verbatim = np.repeat([column in verbatim for column, _ in in_order], lengths)
    kept = np.flatnonzero((np.isnan(spelt) | is_verbatim) & (pc.binary_length(strings).to_numpy() > 0))
    return TextCells(rows, columns, strings).take(kept[rows[kept].argsort(kind="stable")]) if len(kept) else None


def _cell_text(value: Any, decimal: str, is_lenient: bool) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if not isinstance(value, list | dict):
        return _as_label(value).replace(".", decimal)
    try:
        return as_text(value)
    except InvalidTable:  # It is nested too deeply to be written, which must not fail a field that no model reads.
        if not is_lenient:
            raise
        return "…"


def _as_label(value: Any) -> str:
    """A whole float is spelt as an integer, as in the other typed formats."""
    return str(int(value)) if type(value) is float and value.is_integer() and abs(value) < 1e16 else as_text(value)


def _n_values(batch: Batch) -> int:
    return sum(map(len, batch.rows.values())) if batch.rows else batch.n_rows * len(batch.keys)


def _n_bytes(batch: Batch, text_size: int) -> int:
    """Roughly the memory of a batch that came from so much text."""
    n_bytes = 0 if batch.numbers is None else batch.numbers.nbytes
    lists = [column for column in batch.objects.values() if isinstance(column, list)]
    n_bytes += sum(column.nbytes for column in batch.objects.values() if not isinstance(column, list))
    is_nested = any({list, dict} & set(map(type, column)) for column in lists)
    return n_bytes + sum(100 * len(column) for column in lists) + text_size * (16 if is_nested else bool(lists))


def _opening(data: Any) -> bytes:
    """The byte with which the first item of a list is written, if it is a list or an object, or "]" if it has none."""
    if isinstance(data, Items):
        return data.blob.data[(start := data.start) : start + 1]
    if not isinstance(data, (list, dict)):
        raise InvalidTable(f"The body has no rows. {SHAPES}")
    return b"]" if not data else b"{" if type(data[0]) is dict else b"[" if type(data[0]) is list else b""


def _is_triangle(rows: list[Any]) -> bool:
    return len(rows) == 2 and set(map(type, rows)) == {list} and len(rows[0]) + 1 == len(rows[1]) <= 2


def _label(labels: Labels | None, at: int) -> str:
    return labels[at] if labels and at < len(labels) else str(at)


def _labels(labels: Any, key: str, spell: Callable[[Any], str]) -> Labels | None:
    if labels is None or (isinstance(labels, list) and set(map(type, labels)) == {str}):
        return labels
    if not isinstance(labels, list):
        raise InvalidTable(f"{key} must be a list of labels. {SHAPES}")
    return list(map(spell, labels))


def _require_labels(shape: tuple[int, ...], names: Labels | None, index: Labels | None) -> None:
    for key, labels, n_rows, what in (("index", index, shape[0], "rows"), ("columns", names, shape[1], "columns")):
        if labels is not None and len(labels) != n_rows:
            raise InvalidTable(f"{key} has {len(labels):,} labels for {n_rows:,} {what}. Give one label to each.")
