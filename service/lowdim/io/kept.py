"""The columns that `keep_columns` names, as they were sent.

Such a column is an array of objects if it is JSON's values, and a list of its cells as written if it is from text or a
sheet and no feature. Any other is an Arrow array.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import orjson
import pyarrow as pa

from lowdim.errors import InvalidOption, InvalidTable, quoted
from lowdim.io.cells import Cells
from lowdim.io.numbers import MISSING
from lowdim.io.options import Reading
from lowdim.io.plan import ReadPlan
from lowdim.io.readers.arrow_types import as_text, is_number, is_string
from lowdim.io.readers.json_text import as_text as as_json_text
from lowdim.io.schema import Columns
from lowdim.labels import lookup, pick, positions
from lowdim.matrix import Array, dense
from lowdim.resources import check_deadline, expect, reserve
from lowdim.table import Table

Kept = Any

_WHOLE = re.compile(r"-?(0|[1-9][0-9]{0,40})")
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,15})(\.[0-9]+)?([eE][+-]?[0-9]+)?")
_FLAGS = {"true": True, "false": False}


def kept_of_cells(table: Table, cells: Cells, options: Reading) -> dict[str, Any]:
    """Give the columns by name, from the cells that the table was made of."""
    if not cells.names:
        raise InvalidOption("keep_columns takes names, and this table's columns have none. Send it with a header.")
    places, named = positions(cells.names), set(options.kept)
    spread = {at for vector in cells.vectors for at in vector if cells.names[at] not in named}
    names = list(cells.sent or {}) + [name for name, at in places.items() if at not in spread]
    names = list(dict.fromkeys(filter(None, names)))
    columns, features = Columns(cells, decimal=table.read_as.decimal or "."), set(table.columns)

    def column(name: str) -> Any:
        check_deadline()
        if cells.sent and name in cells.sent:
            return cells.sent[name]
        at = places[name]
        if name in features:
            return pa.array(columns.numbers[:, at], from_pandas=True)
        if cells.is_transposed and (np.abs(columns.numbers[:, at]) >= 2**53).any():
            raise InvalidOption(f"keep_columns would round the numbers of row {quoted(name)}. Send one row a sample.")
        written = columns.written(at)
        if at in cells.strings or at in cells.categories:
            return np.array(written, dtype=object)
        has_commas = table.read_as.decimal == "," and not columns.n_texts[at]
        return [cell and cell.replace(",", ".") for cell in written] if has_commas else written

    chosen = pick(options.kept, names, "column")
    reserve(60 * len(table) * len(chosen), "Keep fewer columns")
    return {names[at]: column(names[at]) for at in chosen}


def with_kept_columns(table: Table, options: Reading, plan: ReadPlan | None) -> Table:
    """Do the same for a format that settles its own roles. A kept column is a feature only if the model takes it."""
    names, count = [*table.columns, *table.metadata], len(table.columns)
    chosen = pick(options.kept, names, "column")
    numbers = [at for at in chosen if at < count]
    values = dense(table.values[:, numbers], "keep_columns", "Keep fewer columns")
    columns = table.metadata | {names[at]: values[:, place] for place, at in enumerate(numbers)}
    kept = {names[at]: pa.array(columns[names[at]], from_pandas=True) for at in chosen}
    if numbers and plan and len(plan.features) != count:
        extra = set(numbers) - set(lookup(plan.features, table.columns))
        table = table.select([at for at in range(count) if at not in extra])
    return replace(table, kept=kept)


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
