"""Tables to bytes. Every tabular reply leaves through here, in batches, so a long one is never held whole."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import orjson
import pyarrow as pa

from lowdim.errors import NotAcceptable, quoted
from lowdim.io import kept
from lowdim.io.numbers import FORMULA, NUMBER
from lowdim.io.readers import npy
from lowdim.io.readers.json_text import as_text
from lowdim.matrix import Array
from lowdim.numerics.parallel import slices, until_deadline
from lowdim.options import Options, option
from lowdim.resources import expect, leave_event_loop, reserve
from lowdim.spool import Blob, Spool
from lowdim.table import Column, Table

BATCH_CELLS, BATCH_TEXT = 2**18, 2**23
_JSON_OPTIONS = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_UTC_Z
_FORMULA = re.compile(f"(?!{NUMBER}$){FORMULA}")
_NEEDS_QUOTES = re.compile(r'[,;\t"\r\n]|^#')


def dumps(value: Any) -> bytes:
    """Write JSON with every digit, and null for NaN."""
    return orjson.dumps(value, option=_JSON_OPTIONS)


def write_json(tables: Iterable[Table]) -> list[Blob]:
    """Write `{columns, index, data}`, as pandas's `split`."""
    index, data, comma = Spool(), Spool(), b""
    for table in _in_batches(tables, objects_a_cell=0.4):
        head = comma or b'{"columns":%b,"index":[' % dumps([*table.columns, *table.metadata])
        index.write(head + dumps(list(table.index))[1:-1])
        data.write((comma or b'],"data":[') + dumps(_python_rows(table) if table.metadata else _numbers(table))[1:-1])
        comma = b","
    data.write(b"]}")
    return [index.finish(), data.finish()]


def write_records(tables: Iterable[Table]) -> list[Blob]:
    """Write a JSON list with an object for each row."""
    out = Spool()
    for number, table in enumerate(_in_batches(tables, objects_a_cell=2, keyed=True)):
        out.write((b"," if number else b"[") + dumps(_records(table))[1:-1])
    out.write(b"]")
    return [out.finish()]


def write_lines(tables: Iterable[Table]) -> list[Blob]:
    """Write JSON Lines, with an object for each row."""
    out = Spool()
    for table in _in_batches(tables, objects_a_cell=2, keyed=True):
        out.write(b"".join(dumps(record) + b"\n" for record in _records(table)))
    return [out.finish()]


def write_text(tables: Iterable[Table], delimiter: bytes, *, guarded: bool = True) -> list[Blob]:
    """Write CSV or TSV. If it is `guarded`, no text cell is a formula to a spreadsheet."""
    out, cell = Spool(), _text_cell if guarded else partial(_text_cell, guarded=False)
    for number, table in enumerate(_in_batches(tables, objects_a_cell=1)):
        if not number:
            out.write(delimiter.join(map(cell, _with_id(table))) + b"\n")
        if len(table):
            numbers = dumps(_numbers(table))[2:-2].replace(b"null", b"").replace(b"],[", b"\n")
            columns: list[Iterable[bytes]] = [map(cell, table.index)]
            if len(table.columns):
                columns.append((numbers if delimiter == b"," else numbers.replace(b",", delimiter)).split(b"\n"))
            columns += [map(cell, _python(column)) for column in table.metadata.values()]
            out.write(b"\n".join(map(delimiter.join, zip(*columns, strict=True))) + b"\n")
    return [out.finish()]


def write_npy(tables: Iterable[Table]) -> list[Blob]:
    """Write the numbers alone."""
    out, count = Spool(), 0
    for table in _in_batches(tables, objects_a_cell=0.02):
        for name, column in table.metadata.items():
            if isinstance(column, list):
                raise NotAcceptable(
                    f"npy holds only numbers, and column {quoted(name)} is text. Ask for parquet or csv."
                )
            if not isinstance(column, np.ndarray) or column.ndim > 1 or column.dtype == object:
                raise NotAcceptable(
                    f"npy is one matrix, with no place for the column {quoted(name)}. Ask for parquet or jsonl, or "
                    "leave out vector and keep_columns."
                )
        others = [np.ma.filled(np.ma.asarray(column, np.float64), np.nan) for column in table.metadata.values()]
        values = np.c_[table.values, *others] if others else _numbers(table)
        out.write(np.ascontiguousarray(values).ravel())
        count += len(table)
    return [Blob(npy.header_of((count, values.shape[1]), values.dtype)), out.finish()]


def write_arrow(
    tables: Iterable[Table], out: Any = None, *, kind: str = "file", metadata: dict[str, str] | None = None
) -> list[Blob]:
    """Write Arrow's `file` or `stream`, or `parquet`: to `out`, if one is given."""
    leave_event_loop()
    import pyarrow.parquet as pq

    batches, spool = map(_record_batch, tables), Spool()
    first = next(batches)
    parquet = partial(pq.ParquetWriter, use_dictionary=False, compression="none")
    open_writer = {"file": pa.ipc.new_file, "stream": pa.ipc.new_stream, "parquet": parquet}[kind]
    try:
        with open_writer(out or spool, first.schema.with_metadata(metadata) if metadata else first.schema) as writer:
            for batch in chain([first], batches):
                writer.write_batch(batch)
    except pa.ArrowNotImplementedError:
        raise NotAcceptable("This format cannot hold the type of a column in keep_columns. Leave that out.") from None
    return [spool.finish()]


@dataclass(frozen=True)
class Encoder:
    """A way to write the batches of a table, and the media types that ask for it, its own first."""

    media_type: str
    write: Callable[[Iterable[Table]], list[Blob]]
    other_types: tuple[str, ...] = ()


ENCODERS: dict[str, Encoder] = {
    "json": Encoder("application/json", write_json),
    "records": Encoder("application/json; orient=records", write_records),
    "jsonl": Encoder("application/x-ndjson", write_lines, ("application/jsonl", "application/ndjson")),
    "csv": Encoder("text/csv", partial(write_text, delimiter=b","), ("application/csv",)),
    "tsv": Encoder("text/tab-separated-values", partial(write_text, delimiter=b"\t"), ("text/tsv",)),
    "copy": Encoder("text/csv; dialect=copy", partial(write_text, delimiter=b",", guarded=False)),
    "npy": Encoder("application/x-npy", write_npy),
    "arrow": Encoder("application/vnd.apache.arrow.file", write_arrow),
    "arrows": Encoder("application/vnd.apache.arrow.stream", partial(write_arrow, kind="stream")),
    "parquet": Encoder(
        "application/vnd.apache.parquet", partial(write_arrow, kind="parquet"), ("application/x-parquet",)
    ),
}
if TYPE_CHECKING:
    TableFormat = str
else:
    TableFormat = Literal[*ENCODERS]


class Encoding(Options):
    """How a table is written."""

    format: TableFormat | None = option(None, "The reply's encoding. By default `Accept` decides, else `json`.")


def _in_batches(tables: Iterable[Table], objects_a_cell: float, *, keyed: bool = False) -> Iterator[Table]:
    """Give batches that are small in cells and in text. A `keyed` format repeats the columns' names in each row."""
    for table in tables:
        width = len(table.columns) + 4 + (sum(map(_width, table.metadata.values())) if table.metadata else 0)
        text = _text_length(table, keyed=keyed) if len(table) > 1 else 0
        expect(objects=len(table) * width * objects_a_cell, cells=4 * text)
        if len(table) * width <= BATCH_CELLS and text <= BATCH_TEXT:
            yield table
        else:
            step = min(BATCH_CELLS // width, BATCH_TEXT * len(table) // (1 + text))
            yield from map(table.rows, until_deadline(slices(len(table), max(1, step))))


def _text_length(table: Table, *, keyed: bool = False) -> int:
    """Count the characters of the labels and the text, which may be one long string many times over.

    Arrow's columns count by their bytes. In a list, a number of four bytes is written as about twenty.
    """
    texts = [column for column in (table.index, *table.metadata.values()) if isinstance(column, list)]
    names = sum(map(len, chain(table.columns, table.metadata))) if keyed else 0
    arrays = (column for column in table.metadata.values() if isinstance(column, pa.Array))
    as_sent = sum(column.nbytes * (5 if pa.types.is_nested(column.type) else 1) for column in arrays)
    return len(table) * names + as_sent + sum(sum(map(len, filter(None, column))) for column in texts)


def _width(column: Column) -> int:
    """Give about how many numbers cost as much to write as one cell of a column."""
    return 4 + (column.shape[1] if _is_vectors(column) else 0)  # type: ignore[union-attr]


def _is_vectors(column: Column) -> bool:
    return isinstance(column, np.ndarray) and column.ndim == 2


def _numbers(table: Table) -> Array:
    return np.ascontiguousarray(table.values)


def _python(column: Column) -> list[Any]:
    """Give Python values, with whole numbers as such, so that a year reads 2007."""
    if isinstance(column, list):
        return column
    if isinstance(column, pa.Array):
        return kept.as_python(column)
    if _is_vectors(column):
        return list(column)
    if column.dtype == object:  # An integer past 64 bits has to be written beforehand.
        return [orjson.Fragment(as_text(value)) if type(value) in (int, list, dict) else value for value in column]
    if column.dtype.kind != "f":
        return list(column.tolist())
    return [
        None if value != value else int(value) if value % 1 == 0 and abs(value) < 2**53 else value
        for value in column.tolist()
    ]


def _python_rows(table: Table) -> list[list[Any]]:
    is_single = table.values.itemsize == 4  # As a double, a float32 would be written with twice its digits.
    rows: list[list[Any]] = orjson.loads(dumps(_numbers(table))) if is_single else table.values.tolist()
    for column in table.metadata.values():
        for row, value in zip(rows, _python(column), strict=True):
            row.append(value)
    return rows


def _records(table: Table) -> list[dict[str, Any]]:
    names, rows = _with_id(table), zip(table.index, _python_rows(table), strict=True)
    return [dict(zip(names, (label, *row), strict=True)) for label, row in rows]


def _with_id(table: Table) -> list[str]:
    """Give the names of all columns, with `_` after any that would repeat."""
    names = {"id": None}
    for name in (*table.columns, *table.metadata):
        while name in names:
            name += "_"
        names[name] = None
    return list(names)


def _text_cell(value: Any, guarded: bool = True) -> bytes:
    if not isinstance(value, str):
        written = dumps(value)
        return _text_cell(written.decode()) if written[:1] in b"[{" else written.replace(b"null", b"")
    if not value.isalnum():
        value = "'" + value if guarded and _FORMULA.match(value) else value
        value = '"{}"'.format(value.replace('"', '""')) if _NEEDS_QUOTES.search(value) else value
    return str.encode(value)


def _record_batch(table: Table) -> pa.RecordBatch:
    reserve(2 * table.values.nbytes + 100 * len(table) + 2 * _text_length(table))
    numbers = [pa.array(column, from_pandas=True) for column in np.ascontiguousarray(table.values.T)]
    others = list(map(_arrow_column, table.metadata.values()))
    return pa.record_batch([pa.array(list(table.index), pa.string()), *numbers, *others], _with_id(table))


def _arrow_column(column: Any) -> pa.Array:
    if _is_vectors(column):
        return pa.FixedSizeListArray.from_arrays(column.ravel(), column.shape[1])
    return kept.as_arrow(column)
