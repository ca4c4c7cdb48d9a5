"""Parquet, Arrow IPC, and Arrow tables in memory."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from json import JSONDecodeError
from typing import Any

import pyarrow as pa

from lowdim.errors import InvalidTable, MalformedBody, UnsupportedFormat, listed, shorten
from lowdim.io.cells import LESS_TEXT, TEXT_COPIES, CellReader, Cells, Purpose, batch_rows, column_of, may_be_features
from lowdim.io.options import Reading
from lowdim.io.readers import pandas_labels
from lowdim.io.readers.arrow_columns import Columns, spread_out
from lowdim.io.readers.arrow_sizes import require_parquet_within_limit, unpacked_size, within_limit
from lowdim.io.readers.arrow_types import all_have_length, decoded, is_vector, plain_type, vector_length
from lowdim.labels import present, split_choices
from lowdim.resources import allowance, check_deadline, leave_event_loop, reserve
from lowdim.spool import Blob

Batches = Callable[[], Iterator[pa.RecordBatch]]

FILE_MAGIC = b"ARROW1"


def read_parquet(blob: Blob, options: Reading, purpose: Purpose) -> CellReader:
    """Open a Parquet body."""
    leave_event_loop()
    if allowance.get().max_body_bytes < math.inf:
        with readable("Parquet"):
            require_parquet_within_limit(_native(blob))
    return open_parquet(_native(blob), options, purpose)


def open_parquet(
    file: pa.NativeFile, options: Reading, purpose: Purpose, groups: Sequence[int] | None = None
) -> CellReader:
    """Open a Parquet file for reading in batches. `groups` limits it to those row groups."""
    import pyarrow.parquet as pq

    with readable("Parquet"):
        parquet = pq.ParquetFile(file, buffer_size=2**18, pre_buffer=False)
        schema = parquet.schema_arrow
        groups = range(parquet.num_row_groups) if groups is None else groups
        sizes = [parquet.metadata.row_group(group).num_rows for group in groups]
        before = sum(parquet.metadata.row_group(group).num_rows for group in range(groups[0] if groups else 0))

    def batches() -> Iterator[pa.RecordBatch]:
        n_columns = len(schema) + 500 * sum(map(is_vector, schema.types))  # A guess, for lists.
        for group in groups:  # One at a time, or the reader runs ahead and holds them all.
            yield from parquet.iter_batches(batch_rows(n_columns), [group], use_threads=_worth_threads(file.size()))

    return _reader("Parquet", schema, batches, options, purpose, sum(sizes), before)


def read_arrow(blob: Blob, options: Reading, purpose: Purpose) -> CellReader:
    """Open an Arrow IPC file or stream."""
    leave_event_loop()
    limit = allowance.get().max_body_bytes

    def open_reader(**settings: Any) -> Any:
        opener = pa.ipc.open_file if blob.data[:6] == FILE_MAGIC else pa.ipc.open_stream
        reading = pa.ipc.IpcReadOptions(use_threads=_worth_threads(blob.size), **settings)
        return opener(pa.py_buffer(blob.data), options=reading)

    def batches(**settings: Any) -> Iterator[pa.RecordBatch]:
        reader = open_reader(**settings)
        return within_limit(validated(reader), reader.schema, limit)

    def validated(reader: Any) -> Iterator[pa.RecordBatch]:
        random_access = isinstance(reader, pa.ipc.RecordBatchFileReader)
        for batch in map(reader.get_batch, range(reader.num_record_batches)) if random_access else reader:
            check_deadline()
            batch.validate(full=True)  # The buffers are used as they were sent.
            yield batch
            blob.release()

    with readable("Arrow"):
        schema = open_reader().schema
        sizes = [len(batch) for batch in batches(included_fields=[0])]
    reserve(8 * max(sizes, default=0) * len(schema), cure="Write it in smaller record batches")
    return _reader("Arrow", schema, batches, options, purpose, sum(sizes))


def read_table(table: pa.Table, options: Reading, purpose: Purpose) -> CellReader:
    """Open an Arrow table that is in memory."""
    return _reader("Arrow", table.schema, lambda: iter(table.to_batches()), options, purpose, len(table))


def _reader(
    format: str, schema: pa.Schema, batches: Batches, options: Reading, purpose: Purpose, n_rows: int, before: int = 0
) -> CellReader:
    leave_event_loop()
    with readable(format):
        if not schema.names:
            raise InvalidTable("The table has no columns. Send columns of numbers.")
        schema, batches = _with_times_shown(schema, batches)
        kept = {schema.field(at).name: at for at in present(options.kept, schema.names)}
        is_plain = all(kind == plain_type(kind) for kind in schema.types)
        texts = [at for at, kind in enumerate(schema.types) if not (pa.types.is_primitive(kind) or is_vector(kind))]
        schema, widths = _with_vectors(schema, batches, options, purpose) if n_rows else (schema, {})
        levels = _naming_levels(schema, batches)
    columns, step = Columns(schema, options, purpose, widths, levels), batch_rows(len(schema))

    def blocks() -> Iterator[Cells]:
        start = before
        with readable(format):
            for batch in batches():
                if _uneven(batch, widths):
                    raise _uneven_lists(batches, widths, options, purpose)
                for piece in (batch.slice(at, step) for at in range(0, len(batch), step)):
                    reserve(TEXT_COPIES * unpacked_size(piece, texts), LESS_TEXT)
                    cells = columns.cells(spread_out(piece, widths) if widths or not is_plain else piece, start)
                    yield (
                        replace(cells, sent={name: decoded(piece[at]) for name, at in kept.items()}) if kept else cells
                    )
                    start += len(piece)
        if start == before:
            yield columns.empty

    return CellReader(format.lower(), (n_rows, len(schema)), blocks)


def _with_times_shown(schema: pa.Schema, batches: Batches) -> tuple[pa.Schema, Batches]:
    if not (times := pandas_labels.times_to_show(schema)):
        return schema, batches
    shown = pandas_labels.shown_schema(schema, times)
    return shown, lambda: (pandas_labels.with_times_shown(batch, times) for batch in batches())


def _naming_levels(schema: pa.Schema, batches: Batches) -> list[str]:
    """Give the levels of a MultiIndex, if they name the rows. Where its first rows repeat, they only group them."""
    levels = pandas_labels.index_names(schema)
    if len(levels) < 2 or len(set(schema.names)) < len(schema):
        return []
    first = next((batch for batch in batches() if len(batch)), None)
    labels = [] if first is None else pandas_labels.tuples([first[name][: 2**16] for name in levels])
    return levels if len(set(labels)) == len(labels) else []


def _with_vectors(
    schema: pa.Schema, batches: Batches, options: Reading, purpose: Purpose
) -> tuple[pa.Schema, dict[str, int]]:
    """Give the schema with its columns of lists spread out, and their lengths, which only a row can tell."""
    lists = _lists_to_spread(schema, options)
    if not lists:
        return pa.schema([field.with_type(plain_type(field.type)) for field in schema], schema.metadata), {}
    first = next(batch for batch in batches() if len(batch))
    widths = {name: vector_length(first[name]) for name in lists}
    if _uneven(first, widths):
        raise _uneven_lists(batches, widths, options, purpose)
    return spread_out(first, widths).schema.with_metadata(schema.metadata or {}), widths


def _lists_to_spread(schema: pa.Schema, options: Reading) -> list[str]:
    """Give the names of the columns of lists that may be features. Any others are read as text."""
    lists = [field.name for field in schema if is_vector(field.type)]
    if not lists or len(set(schema.names)) < len(schema):  # Repeated names are refused later.
        return []
    wanted = may_be_features(schema.names, options)
    return [name for name in lists if name in wanted]


def _uneven(batch: pa.RecordBatch, widths: dict[str, int]) -> set[str]:
    """Give the columns whose lists in this batch are empty, or not of the length in `widths`."""
    return {name for name, length in widths.items() if not all_have_length(batch[name], length)}


def _uneven_lists(batches: Batches, widths: dict[str, int], options: Reading, purpose: Purpose) -> InvalidTable:
    """Give the refusal of all the columns of uneven lists. It reads the whole file, so that one fix covers them."""
    found: set[str] = set()
    for batch in batches():
        check_deadline()
        found |= _uneven(batch, widths)
    names = [name for name in widths if name in found]
    fix = {"metadata_columns": [*options.metadata_columns, *names]}
    if options.features:  # A column cannot be named as both.
        chosen = split_choices(options.features, widths)
        fix["features"] = [name for name in chosen if column_of(name, widths) not in found]
    return InvalidTable(
        f"The lists in {listed(names)} are empty, or of several lengths. Make those of each column equally long, or "
        "list the columns in metadata_columns.",
        column=names[0],
        fixes=[] if purpose == "metadata" else [fix],  # Options do not apply to a table of metadata.
    )


@contextmanager
def readable(format: str) -> Iterator[None]:
    """Turn Arrow's errors into the refusal of a damaged file of this format."""
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeDecodeError, JSONDecodeError) as error:
        # These are no fault of the file. Arrow marks a failure of S3 only in its message.
        if isinstance(error, MemoryError) or "AWS Error" in str(error):
            raise
        reason = shorten(str(error).partition("\n")[0], 160)
        if isinstance(error, pa.ArrowNotImplementedError):
            cure = "Write it with plain types, such as Float64 or String for Polars's Int128."
            raise UnsupportedFormat(f"The {format} file uses what Arrow does not read ({reason}). {cure}") from None
        raise MalformedBody(
            f"The {format} file cannot be read ({reason}). Send it whole, with --data-binary."
        ) from None


def _worth_threads(size: int) -> bool:
    return size > 2**20 and allowance.get().threads > 1


def _native(blob: Blob) -> pa.NativeFile:
    return pa.BufferReader(blob.content) if isinstance(blob.content, bytes) else pa.OSFile(str(blob.content))
