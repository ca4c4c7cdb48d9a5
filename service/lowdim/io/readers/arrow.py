"""Parquet, Arrow IPC, and Arrow tables in memory."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from lowdim.errors import InvalidTable, MalformedBody, shorten
from lowdim.io.cells import CellReader, Cells, Purpose, batch_rows
from lowdim.io.options import Reading
from lowdim.io.readers.arrow_columns import Columns, spread_out
from lowdim.io.readers.arrow_types import is_vector, plain_type, vector_length
from lowdim.resources import allowance, check_deadline, leave_event_loop, reserve
from lowdim.spool import Blob

Batches = Callable[[], Iterator[pa.RecordBatch]]

FILE_MAGIC = b"ARROW1"


def read_parquet(blob: Blob, options: Reading, purpose: Purpose) -> CellReader:
    """Open a Parquet body."""
    leave_event_loop()
    return parquet_sheet(_native(blob), options, purpose)


def parquet_sheet(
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

    def open_reader(**settings: Any) -> Any:
        opener = pa.ipc.open_file if blob.data[:6] == FILE_MAGIC else pa.ipc.open_stream
        reading = pa.ipc.IpcReadOptions(use_threads=_worth_threads(blob.size), **settings)
        return opener(pa.py_buffer(blob.data), options=reading)

    def batches(**settings: Any) -> Iterator[pa.RecordBatch]:
        reader = open_reader(**settings)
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
    if not schema.names:
        raise InvalidTable("The table has no columns. Send columns of numbers.")
    is_plain = all(kind == plain_type(kind) for kind in schema.types)
    with readable(format):
        schema, widths = _with_vectors(schema, batches, options) if n_rows else (schema, {})
    columns, step = Columns(schema, options, purpose, widths), batch_rows(len(schema))

    def blocks() -> Iterator[Cells]:
        start = before
        with readable(format):
            for batch in batches():
                for piece in (batch.slice(at, step) for at in range(0, len(batch), step)):
                    check_deadline()
                    yield columns.cells(spread_out(piece, widths) if widths or not is_plain else piece, start)
                    start += len(piece)
        if start == before:
            yield columns.empty

    return CellReader(format.lower(), (n_rows, len(schema)), blocks)


def _with_vectors(schema: pa.Schema, batches: Batches, options: Reading) -> tuple[pa.Schema, dict[str, int]]:
    """The schema once its columns of lists are spread out, and their widths, which only a row can tell."""
    vectors = {field.name: at for at, field in enumerate(schema) if is_vector(field.type)}
    named = {part.partition("[")[0] for choice in options.features for part in choice.split(",")} or set(vectors)
    vectors = {name: at for name, at in vectors.items() if name in named and name not in options.metadata_columns}
    if not vectors or len(set(schema.names)) < len(schema):
        return pa.schema([field.with_type(plain_type(field.type)) for field in schema], schema.metadata), {}
    first = next(batch for batch in batches() if len(batch))
    widths = {name: vector_length(first[at]) for name, at in vectors.items()}
    return spread_out(first, widths).schema.with_metadata(schema.metadata or {}), widths


@contextmanager
def readable(format: str) -> Iterator[None]:
    """Turn Arrow's errors into the refusal of a damaged file of this format."""
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        # These are no fault of the file. Arrow marks a failure of S3 only in its message.
        if isinstance(error, MemoryError) or "AWS Error" in str(error):
            raise
        reason = shorten(str(error).partition("\n")[0], 160)
        raise MalformedBody(
            f"The {format} file cannot be read ({reason}). Send it whole, with --data-binary."
        ) from None


def _worth_threads(size: int) -> bool:
    return size > 2**20 and allowance.get().threads > 1


def _native(blob: Blob) -> pa.NativeFile:
    return pa.BufferReader(blob.content) if isinstance(blob.content, bytes) else pa.OSFile(str(blob.content))
