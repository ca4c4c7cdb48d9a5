"""Periods, dates and the rows of a MultiIndex as pandas shows them. pandas itself may not be installed."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lowdim.errors import InvalidTable, quoted
from lowdim.io.readers.arrow_types import as_text, is_number, plain
from lowdim.matrix import Array

_TEXT = pa.dictionary(pa.int32(), pa.string())  # As categories, so that a year is never taken for a measurement.
_OLD_UNITS = {"A": "Y", "H": "h", "T": "min", "S": "s", "L": "ms", "U": "us", "N": "ns"}
_WEEK_ENDS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")


def index_names(schema: pa.Schema) -> list[str]:
    """Give the names of the columns that hold the levels of pandas's index."""
    with suppress(ValueError, AttributeError, TypeError):
        names = schema.names
        return [name for name in schema.pandas_metadata.get("index_columns", ()) if name in names]
    return []


def times_to_show(schema: pa.Schema) -> set[int]:
    """Give the columns of periods, which are stored as mere counts, and the index levels that are timestamps."""
    if not schema.metadata:
        return set()
    levels = index_names(schema)
    return {
        at
        for at, field in enumerate(schema)
        if _frequency(field) is not None or (field.name in levels and pa.types.is_timestamp(field.type))
    }


def with_times_shown(batch: pa.RecordBatch, times: set[int]) -> pa.RecordBatch:
    """Give the batch with these columns as text."""
    names, columns = batch.schema.names, batch.columns
    for at in times:
        frequency, column = _frequency(batch.schema.field(at)), plain(columns[at])
        text = _timestamps(column) if frequency is None else _periods(column, frequency, names[at])
        columns[at] = text.dictionary_encode()
    return pa.record_batch(columns, names, metadata=batch.schema.metadata)


def shown_schema(schema: pa.Schema, times: set[int]) -> pa.Schema:
    """Give the schema of the batches that `with_times_shown` makes."""
    return pa.schema([pa.field(f.name, _TEXT) if at in times else f for at, f in enumerate(schema)], schema.metadata)


def tuples(levels: Sequence[pa.Array]) -> list[str]:
    """Give the label of each row of a MultiIndex, such as `('north', 2020)`."""
    return [f"({', '.join(row)})" for row in zip(*map(_members, levels), strict=True)]


def _members(level: pa.Array) -> list[str]:
    level = plain(level.dictionary_decode() if isinstance(level.type, pa.DictionaryType) else level)
    values = level if is_number(level.type) or level.type == pa.bool_() else as_text(level)
    return ["nan" if value is None else repr(value) for value in values.to_pylist()]


def _frequency(field: pa.Field) -> str | None:
    """Give the frequency of a column of periods. Their type is known to Arrow only once pandas has registered it."""
    if getattr(field.type, "extension_name", None) == "pandas.period":
        return str(field.type.freq)
    if (about := field.metadata) and about.get(b"ARROW:extension:name") == b"pandas.period":
        with suppress(ValueError, KeyError, TypeError):
            return str(json.loads(about[b"ARROW:extension:metadata"])["freq"])
    return None


def _timestamps(column: pa.Array) -> pa.Array:
    text = pc.replace_substring_regex(column.cast(pa.string()), r"\.0+($|[Z+-])", r"\1")
    are_days = pc.all(pc.ends_with(text, " 00:00:00")).as_py()
    return pc.replace_substring(text, " 00:00:00", "") if are_days else text


def _periods(column: pa.Array, frequency: str, name: str) -> pa.Array:
    unit, _, end = re.sub(r"^\d+", "", frequency).partition("-")
    counts = column.cast(pa.int64()).fill_null(0).to_numpy()
    try:
        text = _written(counts, _OLD_UNITS.get(unit, unit), end)
    except (TypeError, ValueError, OverflowError):
        detail = f"Column {quoted(name)} has periods of the unknown frequency {quoted(frequency)}. Save them as text."
        raise InvalidTable(detail, column=name) from None
    return pa.array(text, pa.string(), mask=column.is_null().to_numpy(zero_copy_only=False))


def _written(counts: Array, unit: str, end: str) -> list[str]:
    """Give periods as text. pandas counts them from 1970, as NumPy does those that it knows."""
    match unit:
        case "Q":
            return [f"{1970 + count // 4}Q{count % 4 + 1}" for count in counts.tolist()]
        case "W":
            last = 7 * counts + _WEEK_ENDS.index(end or "SUN") - 4
            return list(map("{}/{}".format, _written(last - 6, "D", ""), _written(last, "D", "")))
        case "B":
            return _written((counts + 3) // 5 * 7 + (counts + 3) % 5 - 3, "D", "")
        case "h":
            return _written(60 * counts, "min", "")
    moments = counts.astype(f"datetime64[{'m' if unit == 'min' else unit}]")
    return [text.replace("T", " ") for text in np.datetime_as_string(moments).tolist()]
