"""Arrow's typed columns as a grid, with what pandas says of them."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lowdim.budget import claim
from lowdim.errors import InvalidTable, quoted
from lowdim.formats.cells import grid_of_cells
from lowdim.formats.grid import Grid, Purpose, Words
from lowdim.formats.names import verbatim_columns
from lowdim.models.options import Reading
from lowdim.table import Array


def is_vector(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType) and _is_number(kind.value_type)


def spread_out(batch: pa.RecordBatch, widths: dict[str, int]) -> pa.RecordBatch:
    """With each of these columns of lists, as embeddings are stored, made so many columns."""
    names, columns = [], []
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        if name not in widths:
            names.append(name)
            columns.append(column)
        else:
            names += [f"{name}[{at}]" for at in range(widths[name])]
            columns += list(_as_matrix(column, name, widths[name]))
    return pa.record_batch(columns, names, metadata=batch.schema.metadata)


def _as_matrix(lists: pa.Array, name: str, width: int) -> Array:
    """A row for each place in the lists. A null list is so many missing cells."""
    if not width or not set(pc.unique(pc.list_value_length(lists)).to_pylist()) <= {width, None}:
        cure = "Make them equally long, or list the column in metadata_columns."
        raise InvalidTable(f"Column {quoted(name)} holds lists of several lengths. {cure}", column=name)
    matrix = np.full((width, len(lists)), np.nan)
    matrix[:, lists.is_valid().to_numpy(zero_copy_only=False)] = _as_floats(lists.flatten()).reshape(-1, width).T
    return matrix


@dataclass(frozen=True)
class Columns:
    schema: pa.Schema
    options: Reading
    purpose: Purpose

    @cached_property
    def empty(self) -> Grid:
        """A grid with no rows."""
        types = self.schema.types
        odd = {at for at in self._wordy if not _is_number(types[at]) and not pa.types.is_decimal(types[at])}
        strings = {at for at in odd if types[at] in (pa.string(), pa.large_string(), pa.string_view())}
        return Grid(
            np.empty((0, len(types))),
            names=self.schema.names,
            index_column=self._index_columns[0] if len(self._index_columns) == 1 else None,
            strings=frozenset(strings),
            categories=frozenset((odd | self._codes) - strings),
        )

    def grid(self, batch: pa.RecordBatch, start: int) -> Grid:
        """`start` counts the file's rows before these."""
        grid = replace(self.empty, index=self._row_numbers(range(start, start + len(batch))))
        if self._only_floats:
            return replace(grid, numbers=batch.to_tensor(null_to_nan=True, row_major=False).to_numpy())
        numbers, words = np.empty((len(batch), len(self.schema)), order="F"), []
        for at, column in enumerate(batch.columns):
            if at in self._wordy:
                decimal = self.options.decimal if at in grid.strings else None
                read = grid_of_cells(_as_text(column), 1, decimal or ".", [0])
                numbers[:, at] = read.numbers[:, 0]
                words += [replace(read.words, columns=read.words.columns + at)] if read.words else []
            else:
                numbers[:, at] = _as_floats(column)
        return replace(grid, numbers=numbers, words=Words.join(words))

    def _row_numbers(self, rows: range) -> list[str] | None:
        """A slice of a data frame keeps its row numbers, as a range."""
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
        names = self.schema.names
        return [names.index(name) for name in self._from_pandas.get("index_columns", ()) if name in names]

    @cached_property
    def _codes(self) -> set[int]:
        """Numbers that pandas held as an index or as categories."""
        described = (column for column in self._from_pandas.get("columns", ()) if isinstance(column, dict))
        categories = [column.get("name") for column in described if column.get("pandas_type") == "categorical"]
        return {*self._index_columns, *(at for at, name in enumerate(self.schema.names) if name in categories)}

    @cached_property
    def _wordy(self) -> set[int]:
        verbatim = verbatim_columns(self.schema.names, self.options, self.purpose, len(self.schema))
        return {*verbatim, *self._codes, *(at for at, kind in enumerate(self.schema.types) if not _is_number(kind))}

    @cached_property
    def _only_floats(self) -> bool:
        return not self._wordy and set(self.schema.types) <= {pa.float64(), pa.float32()}


def _is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_null(kind))


def _as_floats(column: pa.Array) -> Array:
    return np.asarray(column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))


def _as_text(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type) and pa.types.is_string(column.type.value_type):
        claim(memory=3 * (pc.sum(pc.binary_length(column.dictionary).take(column.indices)).as_py() or 0))
    try:
        return column.cast(pa.string())
    except pa.ArrowException:  # Neither numbers nor text: a list, a structure or bytes.
        return pa.nulls(len(column), pa.string())
