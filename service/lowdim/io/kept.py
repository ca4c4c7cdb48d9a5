"""The columns that `keep_columns` names, as they were sent.

Such a column is an array of objects if it is JSON's values, and a list of its cells as written if it is from text or a
sheet and no feature. Any other is an Arrow array.
"""

import math
import re
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
import orjson
import pyarrow as pa

from lowdim.errors import InvalidTable, quoted
from lowdim.io.numbers import MISSING
from lowdim.io.readers.arrow_types import as_text, is_number, is_string
from lowdim.io.readers.json_text import as_text as as_json_text
from lowdim.matrix import Array
from lowdim.resources import expect

Kept = Any

_WHOLE = re.compile(r"-?(0|[1-9][0-9]{0,40})")
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,15})(\.[0-9]+)?([eE][+-]?[0-9]+)?")
_FLAGS = {"true": True, "false": False}


def objects(values: Sequence[Any]) -> Array:
    """Give values as an array of one dimension, even if they are lists."""
    return np.fromiter(values, object, len(values))


def typed(column: Kept) -> Kept:
    """Give a whole column of written cells as numbers or flags, if all are. Any other column stays as it is."""
    if not isinstance(column, list):
        return column
    expect(objects=10 * len(column))
    cells = [None if cell is None or cell.lower() in MISSING else cell for cell in column]
    present = set(filter(None, cells))
    for read in (_number, lambda cell: _FLAGS.get(cell.lower())):
        if present and all(read(cell) is not None for cell in present):
            return objects([cell and read(cell) for cell in cells])
    return column


def _number(cell: str) -> int | float | None:
    """Give None for text, and for a code such as 007."""
    if _WHOLE.fullmatch(cell):
        return int(cell)
    return float(cell) if _NUMBER.fullmatch(cell) and math.isfinite(float(cell)) else None


def as_python(column: pa.Array) -> list[Any]:
    """Give Arrow's values as JSON's. Times, decimals and bytes become text."""
    kind = column.type
    if kind == pa.float32():
        return list(orjson.loads(orjson.dumps(column.to_numpy(False), option=orjson.OPT_SERIALIZE_NUMPY)))
    if is_number(kind) or is_string(kind) or kind == pa.bool_():
        return list(column.to_pylist())
    texts: list[Any] = as_text(column).to_pylist()
    return [text and orjson.loads(text) for text in texts] if pa.types.is_nested(kind) else texts


def as_arrow(column: Kept) -> pa.Array:
    """Give a column with one Arrow type. JSON's objects, and values of mixed kinds, become text."""
    if isinstance(column, pa.Array):
        return column
    if isinstance(column, list) or column.dtype != object:
        return pa.array(column, pa.string() if isinstance(column, list) else None, from_pandas=True)
    values = column.tolist()
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {list}:
        kinds = set(map(type, chain.from_iterable(filter(None, values)))) - {type(None)}
    if kinds and (kinds <= {int, float} or kinds in ({str}, {bool})):
        for kind in (None, pa.uint64()) if kinds == {int} else (None,):
            try:
                return pa.array(values, kind)
            except (pa.ArrowException, OverflowError):
                continue
    return pa.array([None if value is None else as_json_text(value) for value in values], pa.string())


def cast(name: str, column: Kept, kind: pa.DataType) -> pa.Array:
    """Give a column in the type that it had in earlier rows, if no value changes by that."""
    array = as_arrow(column)
    if array.type == kind:
        return array
    if array.null_count == len(array):
        return pa.nulls(len(array), kind)
    try:
        if is_string(kind):
            return as_text(array).cast(kind)
        if not is_string(array.type) and (changed := array.cast(kind)).cast(array.type).equals(array):
            return changed
    except pa.ArrowException:
        pass
    raise InvalidTable(
        f"Column {quoted(name)} is {array.type} here, and {kind} in the source's first rows. Give it one type, or "
        "leave it out of keep_columns.",
        column=name,
    )
