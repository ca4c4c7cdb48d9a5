"""Data frames as Arrow tables. Neither pandas nor Polars is imported."""

import sys
import warnings
from collections import Counter
from itertools import count
from typing import Any

import numpy as np
import pyarrow as pa

from lowdim.errors import InvalidTable, UnsupportedFormat, shorten
from lowdim.labels import require_unique
from lowdim.resources import reserve

WIDE = 200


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
            return _converted(_dense(frame))
    except (pa.ArrowException, TypeError, ValueError, OverflowError) as error:
        if isinstance(error, MemoryError):
            raise
        reason = shorten("; ".join(map(str, reversed(error.args))), 200)  # Arrow names the column last.
        raise InvalidTable(f"The DataFrame cannot be read ({reason}). Give each column one plain type.") from None


def is_sparse(kind: Any) -> bool:
    """Whether a pandas column of this type is sparse."""
    return isinstance(kind, sys.modules["pandas"].SparseDtype)


def _dense(frame: Any) -> Any:
    """The frame with its sparse columns filled in, since Arrow has none."""
    if not any(map(is_sparse, frame.dtypes)):
        return frame
    reserve(16 * frame.size, "Make every column sparse, with a fill value of 0, and pass any others as metadata")
    columns = {name: np.asarray(column) if is_sparse(column.dtype) else column for name, column in frame.items()}
    return sys.modules["pandas"].DataFrame(columns, frame.index, copy=False)


def _converted(frame: Any) -> pa.Table:
    """Convert the commonest type of number as one array, since Arrow spends long on each column of a wide frame."""
    names, kinds = list(frame.columns), list(frame.dtypes)
    counts = Counter(kind for kind in kinds if isinstance(kind, np.dtype) and kind.kind in "iuf")
    if len(names) < WIDE or not counts or set(map(type, names)) not in ({str}, {int}):
        return pa.Table.from_pandas(frame)
    commonest = max(counts, key=counts.__getitem__)
    is_bulk = np.array([kind == commonest for kind in kinds])
    rest = pa.Table.from_pandas(frame.iloc[:, ~is_bulk])
    names = [*map(str, names), *rest.column_names[np.count_nonzero(~is_bulk) :]]  # The index comes last.
    if len(set(names)) < len(names):
        return pa.Table.from_pandas(frame)
    cells = pa.array(frame.iloc[:, is_bulk].to_numpy().ravel("F"), from_pandas=True)
    bulk, others = (cells.slice(at * len(frame), len(frame)) for at in count()), iter(rest.columns)
    columns = [*(next(bulk if taken else others) for taken in is_bulk), *others]
    return pa.table(columns, names=names, metadata=rest.schema.metadata)


def of_stream(value: object) -> pa.Table:
    """All the batches of a stream as a table, since a stream can be read only once."""
    if (polars := sys.modules.get("polars")) and isinstance(value, polars.DataFrame):
        value = _of_polars(value, polars)
    try:
        stream = pa.RecordBatchReader.from_stream(value)
    except pa.ArrowInvalid as error:
        raise UnsupportedFormat(
            f"This {type(value).__name__} is one column, or has a type that Arrow lacks ({shorten(str(error), 100)}). "
            "Pass a data frame of plain types, or a NumPy array."
        ) from None
    return stream.read_all()


def _of_polars(frame: Any, polars: Any) -> Any:
    """The frame with its integers of 128 bits, which Arrow lacks, as decimals. Those keep every digit of a label."""

    def known(kind: Any) -> Any:
        if isinstance(kind, polars.List):
            return polars.List(known(kind.inner))
        if isinstance(kind, polars.Array):
            return polars.Array(known(kind.inner), kind.size)
        return polars.Decimal(38, 0) if str(kind) in ("Int128", "UInt128") else kind

    try:
        return frame.cast({name: known(kind) for name, kind in frame.schema.items() if known(kind) != kind})
    except polars.exceptions.PolarsError:
        raise InvalidTable("The DataFrame has integers of over 38 digits. Cast them to Float64 or String.") from None
