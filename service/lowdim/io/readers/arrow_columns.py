"""Arrow's typed columns as cells, with what pandas says of them."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lowdim.io.cells import Cells, Purpose, TextCells, verbatim_columns
from lowdim.io.numbers import SNIFFED_CELLS, Notation, parse_cells
from lowdim.io.options import Reading
from lowdim.io.readers.arrow_types import (
    as_floats,
    as_matrix,
    as_text,
    is_number,
    is_opaque,
    is_string,
    may_be_packed,
    plain,
)
from lowdim.io.readers.pandas_labels import index_names, tuples
from lowdim.resources import check_deadline


def spread_out(batch: pa.RecordBatch, widths: dict[str, int]) -> pa.RecordBatch:
    """Give the batch in plain types, with each column of lists in `widths` made that many columns of numbers."""
    names, columns = [], []
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        if name not in widths:
            names.append(name)
            columns.append(plain(column))
        else:
            names += [f"{name}[{at}]" for at in range(widths[name])]
            columns += list(as_matrix(column, name, widths[name]))
    return pa.record_batch(columns, names, metadata=batch.schema.metadata)


@dataclass(frozen=True)
class Columns:
    """Turns the record batches of one schema into cells."""

    schema: pa.Schema
    options: Reading
    purpose: Purpose
    widths: dict[str, int]
    """The length of each column of lists that was spread out."""
    levels: list[str]
    """The levels of a MultiIndex that together label the rows."""
    _notations: dict[int, Notation] = field(default_factory=dict, init=False)
    """Each column's first batch settles how its numbers are written."""

    @cached_property
    def empty(self) -> Cells:
        """Give cells with no rows, which carry all that the schema says about the columns."""
        types = self.schema.types
        odd = {at for at in self._text_columns if not is_number(types[at]) and not pa.types.is_decimal(types[at])}
        strings = {at for at in odd if is_string(types[at])}
        return Cells(
            np.empty((0, len(types))),
            names=self.schema.names,
            index_column=self._index_columns[0] if len(self._index_columns) == 1 else None,
            strings=frozenset(strings),
            categories=frozenset((odd | self._codes) - strings),
            vectors=tuple(map(self._places, self.widths)),
            opaque=frozenset(at for at in odd if is_opaque(types[at])),
        )

    def cells(self, batch: pa.RecordBatch, start: int) -> Cells:
        """Give the cells of a batch. `start` counts the file's rows before it."""
        labels = tuples([batch[name] for name in self.levels])
        cells = replace(self.empty, index=labels or self._row_numbers(range(start, start + len(batch))))
        if self._only_floats:
            return replace(cells, numbers=batch.to_tensor(null_to_nan=True, row_major=False).to_numpy())
        numbers, text_cells = np.empty((len(batch), len(self.schema)), order="F"), []
        for at, column in enumerate(batch.columns):
            check_deadline()
            if at in self._text_columns:
                text = as_text(column)
                read = parse_cells(text, 1, self._notation(at, text), [0])
                numbers[:, at] = read.numbers[:, 0]
                if read.text_cells:
                    text_cells.append(replace(read.text_cells, columns=read.text_cells.columns + at))
            else:
                numbers[:, at] = as_floats(column)
        packed = {at for at in cells.categories if may_be_packed(batch[at])}
        return replace(cells, numbers=numbers, text_cells=TextCells.join(text_cells), opaque=cells.opaque | packed)

    def _notation(self, at: int, text: pa.Array) -> Notation:
        if at not in self.empty.strings:
            return Notation(".", [0])
        if at not in self._notations:
            first = pc.utf8_slice_codeunits(text.drop_null()[:SNIFFED_CELLS], 0, 60).to_pylist()
            self._notations[at] = Notation.of_column(first, self.options, at in self._labels)
        return self._notations[at]

    def _places(self, name: str) -> range:
        start = self.schema.get_all_field_indices(f"{name}[0]")[0]
        return range(start, start + self.widths[name])

    def _row_numbers(self, rows: range) -> list[str] | None:
        """Give the labels of these rows if pandas stored a range for them, as it does for a slice of a frame."""
        match self._from_pandas.get("index_columns"):
            case [{"kind": "range", "start": int(first), "step": int(step)}] if (first, step) != (0, 1):
                return [str(first + step * at) for at in rows]
        return None

    @cached_property
    def _from_pandas(self) -> dict[str, list[Any]]:
        with suppress(ValueError, AttributeError):
            return {key: value for key, value in self.schema.pandas_metadata.items() if isinstance(value, list)}
        return {}

    @cached_property
    def _index_columns(self) -> list[int]:
        return list(map(self.schema.names.index, index_names(self.schema)))

    @cached_property
    def _codes(self) -> set[int]:
        """Give the columns that pandas held as an index or as categories."""
        described = (column for column in self._from_pandas.get("columns", ()) if isinstance(column, dict))
        categories = {str(column.get("name")) for column in described if column.get("pandas_type") == "categorical"}
        return {*self._index_columns, *(at for at, name in enumerate(self.schema.names) if name in categories)}

    @cached_property
    def _labels(self) -> set[int]:
        return {*verbatim_columns(self.schema.names, self.options, self.purpose, len(self.schema)), *self._codes}

    @cached_property
    def _text_columns(self) -> set[int]:
        return {*self._labels, *(at for at, kind in enumerate(self.schema.types) if not is_number(kind))}

    @cached_property
    def _only_floats(self) -> bool:
        return not self._text_columns and set(self.schema.types) <= {pa.float64(), pa.float32()}
