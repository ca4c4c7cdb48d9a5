"""Parquet and Arrow IPC."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lowdim.budget import allowance, claim, claim_worker
from lowdim.errors import InvalidTable, MalformedBody, quoted, shorten
from lowdim.formats.cells import grid_of_cells
from lowdim.formats.grid import Grid, Purpose, Sheet, Words, batch_rows
from lowdim.formats.names import verbatim_columns
from lowdim.models.options import Reading
from lowdim.spool import Blob

Batches = Callable[[], Iterator[pa.RecordBatch]]

FILE_MAGIC = b"ARROW1"


def read_parquet(blob: Blob, options: Reading, purpose: Purpose) -> Sheet:
    claim_worker()
    return parquet_sheet(_native(blob), options, purpose)


def parquet_sheet(
    file: pa.NativeFile, options: Reading, purpose: Purpose, groups: Sequence[int] | None = None
) -> Sheet:
    """Of some row groups, or of all."""
    import pyarrow.parquet as pq

    with readable("Parquet"):
        parquet = pq.ParquetFile(file, buffer_size=2**18, pre_buffer=False)
        schema = parquet.schema_arrow
        groups = range(parquet.num_row_groups) if groups is None else groups
        sizes = [parquet.metadata.row_group(group).num_rows for group in groups]
        before = sum(parquet.metadata.row_group(group).num_rows for group in range(groups[0] if groups else 0))

    def batches() -> Iterator[pa.RecordBatch]:
        rows, threads = (
            batch_rows(len(parquet.schema) + 500 * sum(map(_is_vector, schema.types))),
            _worth_threads(file.size()),
        )
        for group in groups:  # One at a time, or the reader runs ahead and holds them all.
            yield from parquet.iter_batches(rows, [group], use_threads=threads)

    return _sheet("Parquet", schema, batches, options, purpose, sum(sizes), before)


def read_arrow(blob: Blob, options: Reading, purpose: Purpose) -> Sheet:
    claim_worker()

    def open_reader(**settings: Any) -> Any:
        opener = pa.ipc.open_file if blob.data[:6] == FILE_MAGIC else pa.ipc.open_stream
        return opener(
            pa.py_buffer(blob.data), options=pa.ipc.IpcReadOptions(use_threads=_worth_threads(blob.size), **settings)
        )

    def batches(**settings: Any) -> Iterator[pa.RecordBatch]:
        reader = open_reader(**settings)
        random_access = isinstance(reader, pa.ipc.RecordBatchFileReader)
        for batch in map(reader.get_batch, range(reader.num_record_batches)) if random_access else reader:
            batch.validate(full=True)  # The buffers are used as they were sent.
            yield batch
            blob.release()

    with readable("Arrow"):
        schema = open_reader().schema
        sizes = [len(batch) for batch in batches(included_fields=[0])]
    claim(memory=8 * max(sizes, default=0) * len(schema), cure="Write it in smaller record batches")
    return _sheet("Arrow", schema, batches, options, purpose, sum(sizes))


def _sheet(
    format: str, schema: pa.Schema, batches: Batches, options: Reading, purpose: Purpose, count: int, before: int = 0
) -> Sheet:
    """A column of equally long lists of numbers, as embeddings are stored, is so many columns."""
    claim_worker(count * len(schema) * 2e-8)
    vectors = {field.name for field in schema if _is_vector(field.type)} - set(options.metadata_columns)
    with readable(format):
        if vectors and count and not options.features:
            lists, first = batches, next(batch for batch in batches() if len(batch))
            widths = {name: len(first[name][0].values or ()) for name in vectors if schema.names.count(name) == 1}
            schema = _spread_out(first.slice(0, 1), widths).schema.with_metadata(schema.metadata or {})

            def batches() -> Iterator[pa.RecordBatch]:
                return (_spread_out(batch, widths) for batch in lists() if len(batch))

        return _Columns(schema, options, purpose).sheet(format, count, batches, before)


def _spread_out(batch: pa.RecordBatch, widths: dict[str, int]) -> pa.RecordBatch:
    names, columns = [], []
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        if name not in widths:
            names.append(name)
            columns.append(column)
        elif not widths[name] or pc.unique(pc.list_value_length(column)).to_pylist() != [widths[name]]:
            cure = "Make them equally long, or list the column in metadata_columns."
            raise InvalidTable(f"Column {quoted(name)} holds lists of several lengths. {cure}", column=name)
        else:
            values = column.flatten().cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
            names += [f"{name}_{at}" for at in range(widths[name])]
            columns += list(np.ascontiguousarray(values.reshape(-1, widths[name]).T))
    return pa.record_batch(columns, names)


@contextmanager
def readable(format: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        if isinstance(error, MemoryError):
            raise
        reason = shorten(str(error).partition("\n")[0], 160)
        raise MalformedBody(
            f"The {format} file cannot be read ({reason}). Send it whole, with --data-binary."
        ) from None


def _worth_threads(size: int) -> bool:
    return size > 2**20 and allowance.get().threads > 1


def _native(blob: Blob) -> pa.NativeFile:
    return pa.BufferReader(blob.content) if isinstance(blob.content, bytes) else pa.OSFile(str(blob.content))


def _is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_null(kind))


def _is_vector(kind: pa.DataType) -> bool:
    lists = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)
    return isinstance(kind, lists) and _is_number(kind.value_type)


@dataclass(frozen=True)
class _Columns:
    schema: pa.Schema
    options: Reading
    purpose: Purpose

    @cached_property
    def names(self) -> list[str]:
        if not self.schema.names:
            raise InvalidTable("The table has no columns. Send columns of numbers.")
        return list(self.schema.names)

    @cached_property
    def _stored_index(self) -> Any:
        """What pandas says of its index: the name of a column, or a range."""
        try:
            return self.schema.pandas_metadata["index_columns"] or [None]
        except (ValueError, TypeError, KeyError):
            return [None]

    @cached_property
    def _index_columns(self) -> list[int]:
        return [self.names.index(name) for name in self._stored_index if isinstance(name, str) and name in self.names]

    @cached_property
    def _codes(self) -> set[int]:
        """Numbers that pandas held as an index or as categories."""
        described = (self.schema.metadata or {}).get(b"pandas", b"")
        with suppress(ValueError, TypeError, KeyError):
            if b'"categorical"' in described:
                names = {
                    column["name"]
                    for column in self.schema.pandas_metadata["columns"]
                    if column["pandas_type"] == "categorical"
                }
                return {*self._index_columns, *(at for at, name in enumerate(self.names) if name in names)}
        return set(self._index_columns)

    @cached_property
    def _wordy(self) -> list[int]:
        verbatim = {*verbatim_columns(self.names, self.options, self.purpose, len(self.names)), *self._codes}
        return [at for at, kind in enumerate(self.schema.types) if at in verbatim or not _is_number(kind)]

    @cached_property
    def _template(self) -> Grid:
        types, single = self.schema.types, len(self._index_columns) == 1
        odd = [at for at in self._wordy if not _is_number(types[at]) and not pa.types.is_decimal(types[at])]
        strings = {at for at in odd if types[at] in (pa.string(), pa.large_string(), pa.string_view())}
        return Grid(
            np.empty((0, len(self.names))),
            names=self.names,
            index_column=self._index_columns[0] if single else None,
            strings=frozenset(strings),
            categories=frozenset({*odd, *self._codes} - strings),
        )

    def sheet(self, format: str, count: int, batches: Batches, before: int = 0) -> Sheet:
        def blocks() -> Iterator[Grid]:
            start = before
            with readable(format):
                for batch in batches():
                    for at in range(0, len(batch), batch_rows(len(self.names))):
                        yield self._with_range(self._grid(piece := batch.slice(at, batch_rows(len(self.names)))), start)
                        start += len(piece)
            if start == before:
                yield self._template

        return Sheet(format.lower(), (count, len(self.names)), blocks)

    def _with_range(self, grid: Grid, start: int) -> Grid:
        """A slice of a data frame keeps its row numbers, as a range."""
        match self._stored_index:
            case [{"kind": "range", "start": int(first), "step": int(step)}] if (first, step) != (0, 1):
                return replace(grid, index=[str(first + step * at) for at in range(start, start + len(grid.numbers))])
        return grid

    def _grid(self, batch: pa.RecordBatch) -> Grid:
        if not self._wordy and set(self.schema.types) <= {pa.float64(), pa.float32()}:
            return replace(self._template, numbers=batch.to_tensor(null_to_nan=True, row_major=False).to_numpy())
        numbers, words, wordy = np.empty((len(batch), len(self.names)), order="F"), [], set(self._wordy)
        for at, column in enumerate(batch.columns):
            if at not in wordy:
                numbers[:, at] = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
                continue
            decimal = self.options.decimal if at in self._template.strings else None
            read = grid_of_cells(_as_text(column), 1, decimal or ".", [0])
            numbers[:, at] = read.numbers[:, 0]
            words += [replace(read.words, columns=read.words.columns + at)] if read.words else []
        return replace(self._template, numbers=numbers, words=Words.join(words))


def _as_text(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type) and pa.types.is_string(column.type.value_type):
        claim(memory=3 * (pc.sum(pc.binary_length(column.dictionary).take(column.indices)).as_py() or 0))
    try:
        return column.cast(pa.string())
    except pa.ArrowException:  # Neither numbers nor text: a list, a structure or bytes.
        return pa.nulls(len(column), pa.string())
