"""A `Table` as cells again, so that a result can be passed back in and the reading options apply to it."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from lowdim.io.cells import CellReader, Cells, Purpose, TextCells
from lowdim.io.options import Reading
from lowdim.io.readers import arrays
from lowdim.labels import are_names, as_labels, numbered
from lowdim.resources import reserve
from lowdim.table import Table, as_text


def recognises(value: object) -> bool:
    """Tell whether a value is a `Table`."""
    return isinstance(value, Table)


def read(table: Table, options: Reading, purpose: Purpose) -> CellReader:
    """Open a table whose features stay features, whatever their names. Without metadata its floats are not copied."""
    first = next(iter(table.metadata.values()), None)
    if isinstance(first, np.ndarray) and first.ndim == 2:  # It is what `transform` gives under `vector`.
        table = Table(first, table.index, numbered(first.shape[1]))
    numbers = arrays.as_floats(arrays.of_array(table.values))
    has_names = bool(table.metadata) or are_names(as_labels(table.columns))
    cells = Cells(
        numbers,
        names=[*table.columns, *table.metadata] if has_names else None,
        index=table.index,
        ordered=table.read_as.ordered,
        n_features=len(table.columns),
        feature_metadata=table.feature_metadata,
    )
    return CellReader.of("table", _with_metadata(cells, table) if table.metadata else cells)


def _with_metadata(cells: Cells, table: Table) -> Cells:
    """Give the cells with the table's metadata after its features. Text is declared as categories, to stay text."""
    n_rows, n_features = cells.numbers.shape
    reserve(8 * n_rows * (n_features + len(table.metadata)))
    numbers = np.pad(
        cells.numbers.astype(np.float64, copy=False), ((0, 0), (0, len(table.metadata))), constant_values=np.nan
    )
    text_cells: dict[int, TextCells] = {}
    for at, column in enumerate(table.metadata.values(), n_features):
        if isinstance(column, np.ndarray) and column.dtype.kind in "iuf":
            numbers[:, at] = column
        else:
            text = pa.array(as_text(column), pa.string())
            rows = np.flatnonzero(text.is_valid())
            text_cells[at] = TextCells(rows, np.full(len(rows), at), text.drop_null())
    return replace(
        cells, numbers=numbers, text_cells=TextCells.join(list(text_cells.values())), categories=frozenset(text_cells)
    )
