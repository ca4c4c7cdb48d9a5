"""Arrow's many column types, reduced to three: numbers, lists of numbers, and text."""

from typing import Any
from uuid import UUID

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from lowdim.errors import InvalidTable, quoted
from lowdim.matrix import Array
from lowdim.resources import reserve

_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType, pa.LargeListViewType)
_STRINGS = (pa.string(), pa.large_string(), pa.string_view())
_BYTES = (pa.binary(), pa.large_binary(), pa.binary_view())
_KEY_BYTES = 16  # Bytes of this length are taken for a UUID or a hash.
_SPARK_VECTOR = ["type", "size", "indices", "values"]


def plain_type(kind: pa.DataType) -> pa.DataType:
    """Give the type behind an extension type, a run-end encoding, or a dictionary of floats or decimals.

    UUIDs and flags keep their types, and so do other dictionaries, which are categories.
    """
    if isinstance(kind, pa.BaseExtensionType) and not isinstance(kind, pa.UuidType | pa.Bool8Type):
        return plain_type(kind.storage_type)
    if isinstance(kind, pa.RunEndEncodedType):
        return plain_type(kind.value_type)
    if isinstance(kind, pa.DictionaryType):
        values = kind.value_type
        return values if pa.types.is_floating(values) or pa.types.is_decimal(values) else kind
    return kind


def plain(column: pa.Array) -> pa.Array:
    """Give the column as its `plain_type`."""
    if column.type == plain_type(column.type):
        return column
    if isinstance(column.type, pa.DictionaryType):
        return column.dictionary_decode()
    return plain(pc.run_end_decode(column) if isinstance(column.type, pa.RunEndEncodedType) else column.storage)


def decoded(column: pa.Array) -> pa.Array:
    """Give the column's values in a type that any rows can be taken from, and that is the same in every batch."""
    if isinstance((column := plain(column)).type, pa.DictionaryType):
        return as_text(column) if is_string(column.type.value_type) else decoded(column.dictionary_decode())
    views = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    return column.cast(views[column.type]) if column.type in _STRINGS + _BYTES and column.type in views else column


def is_number(kind: pa.DataType) -> bool:
    """Tell whether a type is floats or integers, or has only nulls."""
    return bool(pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_null(kind))


def is_string(kind: pa.DataType) -> bool:
    """Tell whether a type is one of Arrow's kinds of string."""
    return kind in _STRINGS


def is_vector(kind: pa.DataType) -> bool:
    """Tell whether each cell is a list of numbers, an array of a fixed shape, or one of Spark ML's vectors."""
    if isinstance(kind := plain_type(kind), pa.StructType):
        return bool(kind.names == _SPARK_VECTOR and all(is_vector(kind.field(at).type) for at in (2, 3)))
    if not isinstance(kind, _LISTS) or isinstance(kind, pa.MapType):
        return False
    item = kind.value_type
    return is_number(item) or pa.types.is_decimal(item) or (isinstance(item, pa.FixedSizeListType) and is_vector(item))


def is_opaque(kind: pa.DataType) -> bool:
    """Tell whether a type may hold features that are not read: fixed bytes, nested numbers, or lists of booleans."""
    kind = plain_type(kind)
    if not pa.types.is_nested(kind):
        return bool(pa.types.is_fixed_size_binary(kind) and kind.byte_width != _KEY_BYTES)
    members = [plain_type(kind.field(at).type) for at in range(kind.num_fields)]
    if isinstance(kind, _LISTS) and members == [pa.bool_()]:
        return True
    numbers = (pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal)
    return any(is_opaque(member) or any(test(member) for test in numbers) for member in members)


def may_be_packed(column: pa.Array) -> bool:
    """Tell whether a column is bytes that are neither UTF-8 nor 16-byte keys, and so may be packed floats."""
    values = column.dictionary if isinstance(column.type, pa.DictionaryType) else column
    if values.type not in _BYTES:
        return False
    values = values.cast(pa.large_binary())
    if set(pc.unique(pc.binary_length(values)).to_pylist()) <= {_KEY_BYTES, None}:
        return False
    try:
        values.cast(pa.large_string())
    except pa.ArrowInvalid:
        return True
    return False


def as_floats(column: pa.Array) -> Array:
    """Give a column of numbers as a float64 vector, with NaN for null."""
    return np.asarray(column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))


def vector_length(vectors: pa.Array) -> int:
    """Give the count of numbers in the longest cell."""
    if isinstance((vectors := plain(vectors)).type, pa.StructType):
        return int(pc.max(_spark_lengths(vectors)).as_py() or 0)
    length, item = pc.max(pc.list_value_length(vectors)).as_py() or 0, vectors.type.value_type
    while isinstance(item, pa.FixedSizeListType):
        length, item = length * item.list_size, item.value_type
    return int(length)


def all_have_length(vectors: pa.Array, length: int) -> bool:
    """Tell whether every cell that is not null has `length` numbers, and that is more than none."""
    vectors = plain(vectors)
    if vectors.null_count:
        vectors = vectors.drop_null()
    lengths = _spark_lengths(vectors) if isinstance(vectors.type, pa.StructType) else pc.list_value_length(vectors)
    return length > 0 and len(pc.unique(lengths)) <= 1 and (not len(vectors) or vector_length(vectors) == length)


def as_matrix(vectors: pa.Array, name: str, length: int) -> Array:
    """Give lists that all have this length as a `length` × n_rows matrix. A null cell is that many NaNs."""
    reserve(16 * length * len(vectors), cure="Write it in smaller row groups or batches")
    matrix, present = np.full((length, len(vectors)), np.nan), vectors.is_valid().to_numpy(zero_copy_only=False)
    vectors = plain(vectors).filter(present)
    if isinstance(vectors.type, pa.StructType):
        matrix[:, present] = _spark_rows(vectors, name, length).T
        return matrix
    while isinstance(vectors.type, _LISTS):
        if vectors.null_count:
            raise InvalidTable(f"Column {quoted(name)} has an array with a null row. Fill it with nulls.", column=name)
        vectors = vectors.flatten()
    matrix[:, present] = as_floats(vectors).reshape(-1, length).T
    return matrix


def _spark_lengths(vectors: pa.Array) -> pa.Array:
    """Give the length of each vector. A sparse one has the type 0 and a size; a dense one has only its values."""
    kinds, sizes, _, values = vectors.flatten()
    return pc.if_else(pc.equal(kinds, 0), sizes, pc.list_value_length(values))


def _spark_rows(vectors: pa.Array, name: str, length: int) -> Array:
    kinds, _, indices, values = vectors.flatten()
    rows, is_sparse = np.zeros((len(vectors), length)), as_floats(kinds) == 0
    rows[~is_sparse] = as_floats(values.filter(~is_sparse).flatten()).reshape(-1, length)
    indices, values = indices.filter(is_sparse), values.filter(is_sparse)
    places = as_floats(indices.flatten())
    if (
        not pc.list_value_length(indices).equals(pc.list_value_length(values))
        or not ((places >= 0) & (places < length)).all()
    ):
        raise InvalidTable(f"Column {quoted(name)} has a sparse vector whose indices do not fit it.", column=name)
    owners = np.flatnonzero(is_sparse)[pc.list_parent_indices(indices).to_numpy()]
    rows[owners, places.astype(np.intp)] = as_floats(values.flatten())
    return rows


def as_text(column: pa.Array) -> pa.Array:
    """Give any column as text. A structure becomes JSON, and bytes that are not UTF-8 become hexadecimal."""
    if isinstance(column.type, pa.DictionaryType):
        categories = as_text(plain(column.dictionary))
        reserve(3 * (pc.sum(pc.binary_length(categories).take(column.indices)).as_py() or 0))
        return categories.take(column.indices)
    if pa.types.is_floating(column.type):  # Arrow would write a long ID as 1.2345678901e+10.
        numbers = as_floats(column)
        is_whole = (np.abs(numbers) < 1e16) & (numbers == np.floor(numbers))
        digits = pa.array(np.where(is_whole, numbers, 0).astype(np.int64)).cast(pa.string())
        return pc.if_else(is_whole, digits, column.cast(pa.string()))
    if not isinstance(column.type, pa.BaseExtensionType):
        try:
            return column.cast(pa.string())
        except pa.ArrowException:
            reserve(40 * column.nbytes)
    return pa.array([None if value is None else _written(value) for value in column.to_pylist()], pa.string())


def _written(value: Any) -> str:
    if isinstance(value, bytes | UUID):
        return value.hex() if isinstance(value, bytes) else str(value)
    return orjson.dumps(value, default=lambda odd: odd.hex() if isinstance(odd, bytes) else str(odd)).decode()
