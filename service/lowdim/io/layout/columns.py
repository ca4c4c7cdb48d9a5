"""From cells to a table, once the role of each column is known."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lowdim.errors import InvalidTable, quoted
from lowdim.io.cells import Cells
from lowdim.io.layout.profile import ColumnProfile
from lowdim.io.layout.stray_text import text_among_numbers
from lowdim.io.options import Reading
from lowdim.io.plan import ReadPlan
from lowdim.labels import Labels, are_names, as_labels, numbered, take
from lowdim.matrix import Array
from lowdim.table import Column, Table


@dataclass(frozen=True)
class ColumnRoles:
    """The positions of a table's label column, features and metadata.

    They are found from its first rows, and applied to all of them.
    """

    names: Labels
    label: int | None
    features: Array
    metadata: list[int]
    text_only: list[int]
    """Metadata that was set aside for being text, and that may therefore hold no number."""
    ordered: bool = True
    are_wanted: bool = False
    """Whether the features are those that a model takes."""

    @property
    def id_column(self) -> str | None:
        """Give the name of the label column, if there is one and it has a name."""
        return None if self.label is None or not are_names(self.names) else self.names[self.label]

    @cached_property
    def feature_names(self) -> Labels:
        """Give the names of the features, in their order."""
        if len(self.features) == len(self.names) and (np.diff(self.features) == 1).all() and not are_names(self.names):
            return self.names
        names = take(self.names, self.features)
        return as_labels(names) if are_names(names) else names

    def table(self, profile: ColumnProfile, options: Reading, start: int = 0) -> Table:
        """Give these rows as a table, and refuse text among the features. `start` counts the earlier rows."""
        index = self._index(profile, start)
        mixed = [at for at in self.text_only if profile.n_texts[at] and profile.n_numbers[at]] if start else []
        if faulty := self.features[profile.n_texts[self.features] > 0].tolist() + mixed:
            optional = 0 if options.features or self.are_wanted else len(self.features) + len(mixed) - 1
            raise text_among_numbers(profile, options, index, self.names, faulty, optional)
        for column in self.text_only if start else ():  # The first rows settled which columns are text.
            if not np.isnan(profile.cells.numbers[:, column]).all():
                raise _late_numbers(self.names[column], options)
        metadata = {self.names[column]: profile.metadata(column) for column in self.metadata}
        values, described = _columns(profile.cells.numbers, self.features), self._feature_metadata(profile.cells)
        return Table(values, index, self.feature_names, metadata, feature_metadata=described)

    def _feature_metadata(self, cells: Cells) -> dict[str, Column]:
        last = self.features.max(initial=-1)
        return {name: take(about, self.features) for name, about in cells.feature_metadata.items() if last < len(about)}

    def _index(self, profile: ColumnProfile, start: int) -> Labels:
        if self.label is None:
            return as_labels(profile.cells.index, start) if profile.cells.index else numbered(profile.n_rows, start)
        labels = profile.written(self.label)
        if None in labels:
            row, line = start + labels.index(None), profile.line(labels.index(None), self.label)
            place = f"Line {line:,}" if line else f"Row {row + 1:,}"
            cure = "Give it one, or remove the row if it holds units or notes."
            raise InvalidTable(f"{place} has no label. {cure}", str(row), self.id_column, line=line)
        return as_labels(labels, start)  # type: ignore[arg-type]


def plain_table(cells: Cells, options: Reading, plan: ReadPlan | None = None) -> Table | None:
    """Give the table at once if it is only numbers that can only be features, else None.

    This spares the commonest requests a `ColumnProfile` and the rules.
    """
    if cells.text_cells or options.id_column or options.features or options.metadata_columns or options.na_values:
        return None
    if options.exclude_features or "columns" in (options.samples_in, cells.samples_in):
        return None
    if cells.opaque or len(cells.vectors) == 1 or (cells.is_saved and plan is None):
        return None
    if cells.names is not None and (plan is None or cells.names != plan.features):
        return None
    n_rows, n_columns = cells.numbers.shape
    index, names = as_labels(cells.index) if cells.index else numbered(n_rows), cells.names or numbered(n_columns)
    return Table(cells.numbers, index, names, feature_metadata=dict(cells.feature_metadata))


def _columns(numbers: Array, at: Array) -> Array:
    """Give these columns: as a view if they are side by side, as they mostly are."""
    if len(at) and (np.diff(at) == 1).all():
        return numbers[:, at[0] : at[-1] + 1]
    return numbers[:, at] if numbers.flags.f_contiguous else numbers.take(at, axis=1)


def _late_numbers(name: str, options: Reading) -> InvalidTable:
    return InvalidTable(
        f"Column {quoted(name)} has numbers, but none at its top. List it in metadata_columns, or name the columns "
        "to analyse in features.",
        column=name,
        fixes=[{"metadata_columns": [*options.metadata_columns, name]}],
    )
