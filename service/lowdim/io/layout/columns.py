"""From cells to a table, once the role of each column is known."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lowdim.errors import InvalidTable, cell, quoted
from lowdim.io.cells import Cells
from lowdim.io.layout.profile import ColumnProfile
from lowdim.io.options import Expected, Reading
from lowdim.table import (
    Array,
    Labels,
    Table,
    are_names,
    as_labels,
    numbered,
    take,
)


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

    @property
    def id_column(self) -> str | None:
        """Give the name of the label column, if there is one and it has a name."""
        return None if self.label is None or not are_names(self.names) else self.names[self.label]

    def without_empty_features(self, profile: ColumnProfile) -> "ColumnRoles":
        """Give the roles with empty features set aside, since a column of notes may be empty in a first batch."""
        blank = np.flatnonzero(np.isnan(profile.cells.numbers[0, self.features]))
        empty = [int(at) for at in self.features[blank] if profile.is_empty(at)]
        if len(empty) == len(self.features):
            return self
        features = self.features[~np.isin(self.features, empty)]
        return replace(self, features=features, metadata=self.metadata + empty, text_only=self.text_only + empty)

    @cached_property
    def feature_names(self) -> Labels:
        """Give the names of the features, in their order."""
        if len(self.features) == len(self.names) and (np.diff(self.features) == 1).all() and not are_names(self.names):
            return self.names
        names = take(self.names, self.features)
        return as_labels(names) if are_names(names) else names

    def table(self, profile: ColumnProfile, start: int = 0) -> Table:
        """Give these rows as a table, and refuse text among the features. `start` counts the earlier rows."""
        index = self._index(profile, start)
        self._require_clean(profile, index, start)
        metadata = {self.names[column]: profile.metadata(column) for column in self.metadata}
        return Table(_columns(profile.cells.numbers, self.features), index, self.feature_names, metadata)

    def _require_clean(self, profile: ColumnProfile, index: Labels, start: int) -> None:
        with_text = self.features[profile.n_texts[self.features] > 0]
        if len(with_text):
            raise _not_a_number(profile, index, self.names, int(with_text[0]))
        if start == 0:  # These very rows settled which columns are text.
            return
        for column in self.text_only:
            if profile.n_texts[column] and profile.n_numbers[column]:
                raise _not_a_number(profile, index, self.names, column)
            if not np.isnan(profile.cells.numbers[:, column]).all():
                name = self.names[column]
                cure = "List it in metadata_columns, or name the columns to analyse in features."
                raise InvalidTable(f"Column {quoted(name)} has numbers, but none at its top. {cure}", column=name)

    def _index(self, profile: ColumnProfile, start: int) -> Labels:
        if self.label is None:
            return as_labels(profile.cells.index, start) if profile.cells.index else numbered(profile.n_rows, start)
        labels = profile.written(self.label)
        if None in labels:
            row = start + labels.index(None)
            cure = "Give it one, or remove the row if it holds units or notes."
            raise InvalidTable(f"Row {row + 1:,} under the header has no label. {cure}", str(row), self.id_column)
        return as_labels(labels, start)  # type: ignore[arg-type]


def plain_table(cells: Cells, options: Reading, expected: Expected | None = None) -> Table | None:
    """Give the table at once if it is only numbers that can only be features, else None.

    This spares the commonest requests a `ColumnProfile` and the rules.
    """
    if cells.text_cells or options.id_column or options.features or options.metadata_columns or options.na_values:
        return None
    if cells.opaque or len(cells.vectors) == 1:
        return None
    if cells.names is not None and (expected is None or cells.names != expected.names):
        return None
    n_rows, n_columns = cells.numbers.shape
    return Table(
        cells.numbers, as_labels(cells.index) if cells.index else numbered(n_rows), cells.names or numbered(n_columns)
    )


def _columns(numbers: Array, at: Array) -> Array:
    """Give these columns: as a view if they are side by side, as they mostly are."""
    if len(at) and (np.diff(at) == 1).all():
        return numbers[:, at[0] : at[-1] + 1]
    return numbers[:, at] if numbers.flags.f_contiguous else numbers.take(at, axis=1)


def _not_a_number(profile: ColumnProfile, index: Labels, names: Labels, column: int) -> InvalidTable:
    at = index[profile.first_text_row(column)], names[column]
    if profile.is_formatted(column):
        fault = "is not a plain number. Remove units, signs and thousands marks, or set decimal"
    elif profile.n_numbers[column] and profile.odd_row(column) != profile.first_text_row(column):
        fault = (
            f"is text, but the column also has numbers, as in row {quoted(index[profile.odd_row(column)])}. Correct it"
        )
    else:
        fault = "is not a finite number. Correct it, list it in na_values, or begin a row of units with #"
    cure = "If the column is not a feature, list it in metadata_columns" + (" or id_column." if column == 0 else ".")
    return InvalidTable(f"The cell at {cell(*at)} {fault}. {cure}", *at)
