"""JSON tables: pandas's `split` and `table`, objects in a list or on lines, columns by name, or a bare list.

JSON has no header, and any row may bring a new key or a new type. So all rows are surveyed, a `Batch` at a time, for
the table's `KeySchema`, which then turns each batch into `Cells`. A short table is one batch.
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

from lowdim.errors import InvalidTable, TooLarge, cell, quoted
from lowdim.io.annotated import Annotated
from lowdim.io.cells import CellReader, Cells, Purpose, TextCells
from lowdim.io.numbers import SNIFFED_CELLS, Notation, decimal_of, numbers_of
from lowdim.io.options import Reading
from lowdim.io.readers import json_text
from lowdim.io.readers.json_batches import Batch, Irregular, Keys, Template, large_columns
from lowdim.io.readers.json_schema import SINGLE_VALUES, KeySchema, Texts, Traits, as_label, traits_of
from lowdim.io.readers.json_text import Items, as_text
from lowdim.io.readers.sparse import biom
from lowdim.io.readers.sparse.json_entries import Entries
from lowdim.io.readers.triangle import square_of
from lowdim.labels import Labels, present
from lowdim.matrix import Array
from lowdim.numerics.parallel import map_ahead, until_deadline
from lowdim.resources import allowance, expect, reserve
from lowdim.spool import Blob

LINES_MEDIA_TYPES = ("ndjson", "jsonl", "jsonlines", "json-lines")
"""How the media types of JSON Lines end."""
MOST_HELD = 2**28  # So many bytes of surveyed batches are held for reading. The others are parsed again.
SHAPES = 'Send {"data": [[1, 2], [3, 4]]}, with "columns" and "index" if it has labels, or a list of objects.'
_FROM_PANDAS = "From pandas, use to_json(orient='split')."
NO_DATA = f"The JSON object has no data. {SHAPES} {_FROM_PANDAS}"

_START = re.compile(rb'\s*(\{|\[\s*([\[\]{"0-9-]|null|NaN\s*[,\]]|true|false|$))')
_MEDIA_TYPES = ("json", *LINES_MEDIA_TYPES)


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
    names, index = _labels(document.columns, "columns", as_text), _labels(document.index, "index", as_label)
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
        traits = tuple([(batch.keys[at], traits_of(column)) for at, column in batch.objects.items()])
        schema = self._schema(batch.keys, traits, batch.n_rows, batch.n_values)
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
                traits[batch.keys[at]] = traits_of(column) | traits.get(batch.keys[at], frozenset())
            unseen = [at for at, key in enumerate(batch.keys) if key not in numeric and at not in batch.objects]
            if batch.numbers is not None and unseen:
                has_numbers = np.flatnonzero(~np.isnan(batch.numbers[:, unseen]).all(axis=0))
                numeric.update(batch.keys[unseen[at]] for at in has_numbers.tolist())
            n_rows, n_values = n_rows + batch.n_rows, n_values + batch.n_values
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

    def _schema(self, keys: Keys, traits: tuple[tuple[Any, Traits], ...], n_rows: int, n_values: int) -> KeySchema:
        """The schema of the surveyed rows. A model's callers send the same one again and again, so it is kept."""
        names, options, document, is_keyed = self.names, self.options, self.document, not isinstance(keys, range)
        if not (is_keyed or names) and traits and any(not some <= SINGLE_VALUES for _, some in traits):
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
            schema = KeySchema.of(
                keys, dict(traits), names, document.label_key, document.categories, options, self.purpose
            )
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

    def _cells(self, schema: KeySchema, batch: Batch, run: int, start: int, *, parses: bool = True) -> Cells:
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

    def _parsed(self, schema: KeySchema, numbers: Array, texts: Texts) -> tuple[Array, TextCells | None]:
        """The numbers with those that the texts spell. A column of strings shows its decimal mark at its top."""
        options, by_mark, parts = self.options, defaultdict[str | None, Texts](dict), []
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


_schemas: dict[Any, KeySchema] = {}


def _parse_into(numbers: Array, texts: Texts, verbatim: frozenset[int], decimal: str) -> TextCells | None:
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
