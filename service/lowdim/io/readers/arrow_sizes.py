"""What Parquet and Arrow unpack to. Both can hold a value once and use it a million times."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lowdim.io.readers.unwrapping import require_within_limit
from lowdim.matrix import Array
from lowdim.resources import check_deadline

_PARQUET_BYTES = {"BOOLEAN": 1, "INT32": 4, "INT64": 8, "INT96": 12, "FLOAT": 4, "DOUBLE": 8}
_TEXT = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())


def within_limit(batches: Iterable[pa.RecordBatch], schema: pa.Schema, limit: float) -> Iterator[pa.RecordBatch]:
    """Give the batches, until together they pass the limit on a body."""
    is_fixed = list(map(pa.types.is_primitive, schema.types))
    row_bytes = sum(_width(kind) for kind, fixed in zip(schema.types, is_fixed, strict=True) if fixed)
    others, size = [at for at, fixed in enumerate(is_fixed) if not fixed], 0.0
    for batch in batches:
        size += row_bytes * len(batch) + unpacked_size(batch, others)
        require_within_limit(size, limit)
        yield batch


def unpacked_size(batch: pa.RecordBatch, columns: Iterable[int]) -> float:
    """Give the bytes of these columns, with each value counted as often as it is used."""
    return sum(_size(batch[at]) for at in columns)


def require_parquet_within_limit(file: pa.NativeFile) -> None:
    """Refuse a Parquet file that unpacks past the limit on a body, without unpacking its numbers or repeated text."""
    import pyarrow.parquet as pq

    about, size = pq.read_metadata(file), 0.0
    for at in range(about.num_columns):
        check_deadline()
        column = about.schema.column(at)
        chunks = (about.row_group(group).column(at) for group in range(about.num_row_groups))
        count = sum(chunk.num_values for chunk in chunks) if column.max_repetition_level else about.num_rows
        require_within_limit(size := size + count * _PARQUET_BYTES.get(column.physical_type, max(1, column.length)))
    for part in _text_sizes(file, about):
        check_deadline()
        require_within_limit(size := size + part)


def _text_sizes(file: pa.NativeFile, about: Any) -> Iterator[float]:
    import pyarrow.parquet as pq

    texts = [at for at in range(about.num_columns) if about.schema.column(at).physical_type == "BYTE_ARRAY"]
    if not texts:
        return
    coded, plain = (pq.ParquetFile(file, metadata=about, read_dictionary=chosen).reader for chosen in (texts, None))
    for group in range(about.num_row_groups):
        for at in texts:
            chunk = about.row_group(group).column(at)
            require_within_limit(chunk.total_uncompressed_size)
            if "DELTA_BYTE_ARRAY" in chunk.encodings:  # Each value may repeat the last, so few are read at once.
                batches = plain.iter_batches(256, [group], [at], use_threads=False)
            elif chunk.has_dictionary_page:
                batches = coded.iter_batches(2**20, [group], [at], use_threads=False)
            else:
                yield chunk.total_uncompressed_size
                continue
            yield from (_size(batch[0]) for batch in batches)


def _size(column: pa.Array) -> float:
    sizes = _item_sizes(column)
    return float(sizes.sum() if isinstance(sizes, np.ndarray) else sizes * len(column))


def _item_sizes(column: pa.Array) -> Array | float:
    """Give the bytes of each item, or their mean."""
    kind = column.type
    if not len(column):
        return 0
    if isinstance(kind, pa.BaseExtensionType):
        return _item_sizes(column.storage)
    if kind in _TEXT:
        return _counts(pc.binary_length(column))
    if kind in (pa.string_view(), pa.binary_view()):  # A view is 16 bytes, and begins with its length.
        return np.frombuffer(column.buffers()[1], np.uint32, 4 * len(column), 16 * column.offset)[::4]
    if isinstance(kind, pa.DictionaryType):
        sizes = _item_sizes(column.dictionary)
        return _counts(pa.array(sizes).take(column.indices)) if isinstance(sizes, np.ndarray) else sizes
    if isinstance(kind, pa.RunEndEncodedType):
        runs = np.diff(np.clip(_counts(column.run_ends) - column.offset, 0, len(column)), prepend=0)
        return float((runs.astype(float) * _item_sizes(column.values)).sum() / len(column))
    if pa.types.is_struct(kind) or pa.types.is_union(kind):
        return sum(_size(column.field(at)) for at in range(kind.num_fields)) / len(column)
    if pa.types.is_map(kind):
        return _size(column.values) / len(column)
    if pa.types.is_nested(kind):
        return _counts(pc.list_value_length(column)) * (_size(column.values) / max(1, len(column.values)))
    return _width(kind)


def _width(kind: pa.DataType) -> int:
    return 1 if pa.types.is_null(kind) else max(1, int(kind.bit_width) // 8)


def _counts(column: pa.Array) -> Array:
    return np.asarray(column.fill_null(0))
