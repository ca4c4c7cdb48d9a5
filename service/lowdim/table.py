"""The labelled matrix that every format is read into and every reply is written from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any, Literal, Self

import numpy as np
import pyarrow as pa

from lowdim.errors import Caution, DegenerateData, shorten
from lowdim.labels import Labels, Numbered, pick_one, take
from lowdim.matrix import Array, Matrix, Selection, dense, first_marked, stacked

Column = list[str | None] | Array


def require_samples(count: int, dropped: int = 0) -> None:
    """Refuse a table with fewer than two samples."""
    if count < 2:
        after = f", after {dropped:,} with missing cells were dropped" if dropped else ""
        raise DegenerateData(f"At least 2 samples are needed, and the table has {count}{after}. Send one row a sample.")


def as_text(column: Column) -> list[str | None]:
    """Give a metadata column as the names of categories: 2007.0 reads "2007"."""
    if isinstance(column, list):
        return column
    return [None if value != value else str(value).removesuffix(".0") for value in column.tolist()]


@dataclass(frozen=True)
class ReadAs:
    """How a table was read. Each reading option is as it was given or found, and None where it does not apply."""

    format: str = "array"
    id_column: str | None = None
    samples_in: Literal["rows", "columns"] = "rows"
    header: bool | None = None
    delimiter: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    hidden_rows: int | None = None
    ordered: bool = True
    """False where the columns are the keys of JSON objects, whose order means nothing."""
    annotation_columns: Labels = ()
    """With the samples in columns: the other columns, which are no samples."""
    roles: Mapping[str, Any] = field(default_factory=dict)
    """At a fit: the options that would give each column the role that it got, with nothing left to infer."""
    dropped_features: Labels = ()
    """Those of a sparse format that were left out, and not kept as metadata."""
    feature_type: str | None = None
    """Where a 10x file has features of several types: the one that was read."""
    warnings: tuple[Caution, ...] = ()
    """The doubts about whether this is how it was meant."""
    line_of: Callable[[str, str], int | None] | None = field(default=None, compare=False, repr=False)
    """Gives the line of a cell, from the labels of its row and column in the file."""

    def __getstate__(self) -> dict[str, Any]:
        """Leave the file behind."""
        return vars(self) | {"line_of": None}


@dataclass(slots=True)
class Table:
    """A matrix with labels: `values` is rows × columns, dense or sparse, with NaN where missing."""

    values: Matrix
    index: Labels
    columns: Labels
    metadata: dict[str, Column] = field(default_factory=dict)
    """Other columns, with an item for each row."""
    read_as: ReadAs = ReadAs()
    feature_metadata: dict[str, Column] = field(default_factory=dict)
    """What describes the number columns, with an item for each."""
    kept: dict[str, Any] | None = None
    """The columns of `keep_columns`, until they are appended to a result's metadata. `io/kept.py` has their kinds."""

    def __len__(self) -> int:
        return int(self.values.shape[0])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(dense(self.values), dtype=dtype, copy=copy)

    def __repr__(self) -> str:
        head = self.rows(slice(5)).select(range(min(6, len(self.columns))))
        lines = [["", *head.columns, *head.metadata]]
        for at, (label, row) in enumerate(zip(head.index, dense(head.values), strict=True)):
            numbers = [f"{number:.6g}" for number in row]
            lines.append([label, *numbers, *(str(column[at]) for column in head.metadata.values())])
        text = "\n".join("".join(f"{shorten(cell, 16):>17}" for cell in line) for line in lines)
        return f"{text}\n<lowdim.Table of {len(self):,} × {len(self.columns):,} numbers>"

    def to_pandas(self) -> Any:
        """Give a data frame of the numbers and then the metadata. It needs pandas."""
        pandas = import_module("pandas")
        numbers = pandas.DataFrame(dense(self.values), list(self.index), list(self.columns))
        others = {
            name: column if isinstance(column, list) else column.tolist() for name, column in self.metadata.items()
        }
        return pandas.concat([numbers, pandas.DataFrame(others, numbers.index)], axis=1)

    def rows(self, at: Selection) -> Self:
        """Give the rows at a slice or an array of positions."""
        metadata = {name: take(column, at) for name, column in self.metadata.items()}
        kept = self.kept and {name: take(column, at) for name, column in self.kept.items()}
        return replace(self, values=self.values[at], index=take(self.index, at), metadata=metadata, kept=kept)

    def without(self, leaving: Array) -> Self:
        """Give the table without the rows that a mask marks."""
        return self.rows(np.flatnonzero(~leaving)) if leaving.any() else self

    def select(self, at: Sequence[int] | Array) -> Self:
        """Give the number columns at these positions, with all the metadata."""
        chosen = np.asarray(at, dtype=np.intp)
        described = {name: take(column, chosen) for name, column in self.feature_metadata.items()}
        return replace(
            self, values=self.values[:, chosen], columns=take(self.columns, chosen), feature_metadata=described
        )

    def numbered_after(self, before: int) -> Self:
        """Number rows that have no labels on from the `before` rows that came earlier."""
        if not before or not isinstance(self.index, Numbered):
            return self
        return replace(self, index=Numbered(self.index.array() + before))

    def locate(self, mask: Matrix) -> tuple[str, str]:
        """Give the labels of the first cell that `mask` marks: its row and its column, as the file has them."""
        row, column = first_marked(mask)
        sample, feature = self.index[row], self.columns[column]
        return (sample, feature) if self.read_as.samples_in == "rows" else (feature, sample)

    def line(self, at: tuple[str, str]) -> int | None:
        """Give the line of a cell that `locate` gave, if the table came as text or a sheet."""
        return self.read_as.line_of(*at) if self.read_as.line_of else None

    def column(self, name: str, option: str = "group") -> Column:
        """Give the metadata column that an option names."""
        names = list(self.metadata)
        return self.metadata[names[pick_one(name, names, "metadata column", option)]]


def concatenate(tables: Sequence[Table]) -> Table:
    """Join batches of one table."""
    values, index = stacked([table.values for table in tables]), _joined([table.index for table in tables])
    return replace(tables[0], values=values, index=index, metadata=joined_kept([table.metadata for table in tables]))


def joined_kept(batches: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Join batches of the columns that are kept beside the numbers: the metadata, or those of `keep_columns`."""
    return {name: _joined([batch[name] for batch in batches]) for name in batches[0]}


def _joined(parts: list[Any]) -> Any:
    """Join the parts of labels or of a column. Numbers become text if any other part is text."""
    if all(isinstance(part, np.ndarray) for part in parts):
        join: Any = np.ma.concatenate if any(map(np.ma.isMaskedArray, parts)) else np.concatenate
        return join(parts)
    if isinstance(parts[0], pa.Array):
        return pa.concat_arrays(parts)
    if all(isinstance(part, Numbered) for part in parts):
        return Numbered(np.concatenate([part.array() for part in parts]))
    return [item for part in parts for item in (as_text(part) if isinstance(part, np.ndarray) else part)]


def sample_rows(count: int, size: int) -> Array:
    """Give the positions of `size` of `count` rows, in order, and the same each time."""
    if count <= size:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, size, replace=False))
