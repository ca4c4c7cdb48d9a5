"""Data frames as Arrow tables. Neither pandas nor Polars is imported."""

import sys
import warnings
from typing import Any

import pyarrow as pa

from lowdim.errors import InvalidTable, UnsupportedFormat, shorten
from lowdim.labels import require_unique


def is_pandas(value: object) -> bool:
    """Tell whether a value is a pandas DataFrame. It can be one only if the caller has loaded pandas."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, pandas.DataFrame)


def is_stream(value: object) -> bool:
    """Tell whether a value offers Arrow's stream interface."""
    return hasattr(value, "__arrow_c_stream__")


def of_pandas(frame: Any) -> pa.Table:
    """Give the table that `to_parquet` would write, with the index described in its schema."""
    require_unique(list(map(str, frame.columns)), "column")
    try:
        with warnings.catch_warnings(action="ignore"):  # Arrow warns that names become text, which is what we want.
            return pa.Table.from_pandas(frame)
    except (pa.ArrowException, TypeError, ValueError, OverflowError) as error:
        if isinstance(error, MemoryError):
            raise
        reason = shorten("; ".join(map(str, reversed(error.args))), 200)  # Arrow names the column last.
        raise InvalidTable(f"The DataFrame cannot be read ({reason}). Give each column one plain type.") from None


def of_stream(value: object) -> pa.Table:
    """Give all the batches of a stream as a table, since a stream can be read only once."""
    try:
        stream = pa.RecordBatchReader.from_stream(value)
    except pa.ArrowInvalid:
        raise UnsupportedFormat(
            f"This {type(value).__name__} is one column, and not a table. Pass a data frame, or a NumPy array."
        ) from None
    return stream.read_all()
