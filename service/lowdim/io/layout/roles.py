"""The one set of rules that says which columns are labels, features and metadata."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lowdim.errors import InvalidOption, InvalidTable, cell, listed, quoted
from lowdim.io.cells import Cells, Purpose
from lowdim.io.layout.labels import label_column
from lowdim.io.layout.names import NAMED_COLUMNS, names_keys, names_labels
from lowdim.io.layout.profile import ColumnProfile
from lowdim.io.options import Expected, Reading
from lowdim.table import (
    Array,
    Labels,
    Numbered,
    Table,
    are_names,
    as_labels,
    lookup,
    numbered,
    pick,
    require_unique,
    split_choices,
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


def find_roles(
    profile: ColumnProfile, options: Reading, purpose: Purpose, expected: Expected | None = None
) -> ColumnRoles:
    """`expected` names a model's features. Those are then never labels, and other columns need not be clean."""
    options, wanted = _with_known_layout(profile.names, options, expected), _wanted(profile.cells, expected)
    label = label_column(profile, options, purpose, wanted)
    names = _names(profile.cells, label, profile.unused)
    chosen, aside = (
        pick(_with_lists(options.features, names), names, "column"),
        pick(options.metadata_columns, names, "column"),
    )
    if clash := set(chosen) & {label, *aside}:
        name = names[clash.pop()]
        raise InvalidOption(f"Column {quoted(name)} cannot be a feature, and also labels or metadata. Name it once.")
    if not (chosen or wanted or purpose == "metadata") and len(profile.cells.vectors) == 1:
        chosen = [at for at in profile.cells.vectors[0] if at not in aside]  # Other numbers only describe an embedding.
    rest = np.setdiff1d(
        np.arange(profile.n_columns), [*profile.unused, *chosen, *aside, -1 if label is None else label]
    )
    if chosen or purpose == "metadata":
        return ColumnRoles(names, label, np.array(chosen, dtype=np.intp), sorted([*aside, *rest.tolist()]), [])
    if not wanted and (opaque := [names[at] for at in sorted(profile.cells.opaque & set(rest.tolist()))]):
        raise InvalidTable(
            f"The columns {listed(opaque)} hold structures or bytes, which are not read as numbers. Spread them into "
            "columns or lists of numbers, or list them in metadata_columns.",
            column=opaque[0],
            fixes=[{"metadata_columns": [*options.metadata_columns, *opaque]}],
        )
    codes = {at for at in _codes(profile, names, purpose) if names[at] not in wanted}
    text = [at for at in rest[profile.n_texts[rest] > 0].tolist() if at not in codes and names[at] not in wanted]
    if not wanted:  # Text beside numbers stays among the features, where its first odd cell is refused by name.
        text = [at for at in text if not profile.n_numbers[at] and not profile.is_formatted(at)]
    metadata = sorted([*aside, *text, *rest[np.isin(rest, list(codes))].tolist()])
    if not len(features := np.setdiff1d(rest, metadata)):
        raise InvalidTable(
            f"The table has no column of numbers; its columns are {listed(names)}. "
            "Check the delimiter and decimal options, and that the file was sent with --data-binary."
        )
    ordered = profile.cells.ordered
    if not ordered and set(keys := take(names, features)) == set(numbered(len(features))):
        features, ordered = features[np.argsort(list(map(int, keys)))], True  # The keys "0", "1", … are positions.
    return ColumnRoles(names, label, features, metadata, [] if wanted else text, ordered)


def _with_known_layout(names: Labels, options: Reading, expected: Expected | None) -> Reading:
    """A model remembers its column of labels, and mothur's tables begin with three columns that are no counts."""
    if list(names[:3]) == ["label", "Group", "numOtus"] and not (options.id_column or options.features):
        aside = (*options.metadata_columns, "label", "numOtus")
        return options.model_copy(update={"id_column": "Group", "metadata_columns": aside})
    if expected and expected.id_column and options.id_column is None and expected.id_column in names:
        return options.model_copy(update={"id_column": expected.id_column})
    return options


def _with_lists(choices: Sequence[str], names: Labels) -> list[str]:
    """Give the chosen names, with that of a column of lists replaced by `name[0]`, `name[1]`, …."""
    chosen = split_choices(choices, names) if choices else []
    lists = {name.removesuffix("[0]") for name in (names if choices else ()) if name.endswith("[0]")} & set(chosen)
    places = [name for name in (names if lists else ()) if name.rpartition("[")[0] in lists]
    return [name for name in chosen if name not in lists] + places


def _wanted(cells: Cells, expected: Expected | None) -> set[str]:
    """Give the names of the columns that a model will take by name."""
    if not (expected and cells.names and are_names(expected.names)):
        return set()
    return {cells.names[at] for at in lookup(expected.names, cells.names) if at >= 0}


def _codes(profile: ColumnProfile, names: Labels, purpose: Purpose) -> set[int]:
    """Columns whose numbers measure nothing: by their type, their leading zeros, or a name such as `site_id`."""
    typed = profile.cells.strings | profile.cells.categories
    found = {
        at for at in typed if profile.is_declared_text(at) and not (profile.n_texts[at] and at in profile.cells.strings)
    }
    if purpose == "distances":
        return found
    keys = (at for at, name in enumerate(names[:NAMED_COLUMNS]) if names_keys(name) or names_labels(name))
    return found | profile.coded | set(filter(profile.is_whole, keys))


def _names(cells: Cells, label: int | None, unused: Collection[int]) -> Labels:
    """Give a name to each column. Without a header, they count from the first that does not hold the labels."""
    n_columns = cells.numbers.shape[1]
    shift = 1 if label == 0 else 0
    if cells.names is None:
        return Numbered(range(-shift, n_columns - shift))
    names = [name or ("" if at == label else f"Unnamed: {at}") for at, name in enumerate(cells.names)]
    require_unique([name for at, name in enumerate(names) if at not in unused and at != label], "column")
    return names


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
