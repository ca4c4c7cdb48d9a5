"""The one set of rules that says which columns are labels, features and metadata."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lowdim.errors import InvalidOption, InvalidTable, cell, listed, quoted
from lowdim.formats.census import Census
from lowdim.formats.grid import Grid, Purpose
from lowdim.formats.names import NAMED_COLUMNS, may_name_labels, names_keys, names_labels
from lowdim.models.features import Expected
from lowdim.models.options import Reading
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
    take,
)


@dataclass(frozen=True)
class Roles:
    """Found from a table's first rows, and applied to all of them."""

    names: Labels
    label: int | None
    features: Array
    metadata: list[int]
    text_only: list[int]
    """Metadata that was set aside for being text, and that may therefore hold no number."""

    @property
    def id_column(self) -> str | None:
        return None if self.label is None or not are_names(self.names) else self.names[self.label]

    def without_empty_features(self, census: Census) -> "Roles":
        """For a first batch: a column of notes may be empty all through it."""
        blank = np.flatnonzero(np.isnan(census.grid.numbers[0, self.features]))
        empty = [int(at) for at in self.features[blank] if census.is_empty(at)]
        if len(empty) == len(self.features):
            return self
        features = self.features[~np.isin(self.features, empty)]
        return replace(self, features=features, metadata=self.metadata + empty, text_only=self.text_only + empty)

    @cached_property
    def feature_names(self) -> Labels:
        if len(self.features) == len(self.names) and (np.diff(self.features) == 1).all() and not are_names(self.names):
            return self.names
        names = take(self.names, self.features)
        return as_labels(names) if are_names(names) else names

    def table(self, census: Census, start: int = 0) -> Table:
        """`start` counts the rows before these."""
        index = self._index(census, start)
        for column in self.features[census.texts[self.features] > 0][:1].tolist():
            raise _not_a_number(census, index, self.names, column)
        for column in self.text_only:
            if census.texts[column] and census.numbers[column]:
                raise _not_a_number(census, index, self.names, column)
            if start and not census.texts[column] and not np.isnan(census.grid.numbers[:, column]).all():
                name = self.names[column]
                cure = "List it in metadata_columns, or name the columns to analyse in features."
                raise InvalidTable(
                    f"Column {quoted(name)} has numbers, but none in its first rows. {cure}", column=name
                )
        metadata = {self.names[column]: census.metadata(column) for column in self.metadata}
        return Table(_columns(census.grid.numbers, self.features), index, self.feature_names, metadata)

    def _index(self, census: Census, start: int) -> Labels:
        if self.label is None:
            return as_labels(census.grid.index, start) if census.grid.index else numbered(census.count, start)
        labels = census.written(self.label)
        if None in labels:
            row = start + labels.index(None)
            cure = "Give it one, or remove the row if it holds units or notes."
            raise InvalidTable(f"Row {row + 1:,} under the header has no label. {cure}", str(row), self.id_column)
        return as_labels(labels, start)  # type: ignore[arg-type]


def plain_table(grid: Grid, options: Reading, expected: Expected | None = None) -> Table | None:
    """The table, where there is nothing to decide: only numbers, and no column that could be anything else."""
    if grid.words or options.id_column or options.features or options.metadata_columns or options.na_values:
        return None
    if grid.names is not None and (expected is None or grid.names != expected.names):
        return None
    count, width = grid.numbers.shape
    return Table(grid.numbers, as_labels(grid.index) if grid.index else numbered(count), grid.names or numbered(width))


def find_roles(census: Census, options: Reading, purpose: Purpose, expected: Expected | None = None) -> Roles:
    """`expected` names a model's features. Those are then never labels, and other columns need not be clean."""
    grid = census.grid
    given = grid.names or numbered(census.width)
    unused, options = unused_columns(census), _for_mothur(given, options)
    wanted = (
        {given[at] for at in lookup(expected.names, given) if at >= 0}
        if expected and grid.names and are_names(expected.names)
        else set()
    )
    if expected and expected.id_column and options.id_column is None and expected.id_column in (grid.names or ()):
        options = options.model_copy(update={"id_column": expected.id_column})
    by_name = bool(wanted)
    label = label_column(census, given, options, purpose, unused, wanted)
    names = _names(grid, label, unused)
    chosen = pick(options.features, names, "column")
    aside = pick(options.metadata_columns, names, "column")
    if clash := set(chosen) & {label, *aside}:
        name = names[clash.pop()]
        raise InvalidOption(f"Column {quoted(name)} cannot be a feature, and also labels or metadata. Name it once.")
    others = np.ones(census.width, dtype=bool)
    others[[*unused, *chosen, *aside, *([] if label is None else [label])]] = False
    text = [at for at in _not_numbers(census, names, purpose) if others[at] and names[at] not in wanted]
    if chosen or purpose == "metadata":
        features, metadata, text = np.array(chosen, dtype=np.intp), [*aside, *np.flatnonzero(others).tolist()], []
    else:
        unclean = [at for at in text if census.texts[at] and (census.numbers[at] or census.is_dressed(at))]
        if not by_name:  # They stay among the features, where their first odd cell is refused by name.
            text = [at for at in text if at not in unclean or not _should_be_numbers(census, names, at)]
        others[text] = False
        features, metadata = np.flatnonzero(others), [*aside, *text]
        text = [
            at
            for at in text
            if census.texts[at] and at not in unclean and _should_be_numbers(census, names, at) and not by_name
        ]
    if not len(features) and purpose != "metadata":
        raise InvalidTable(
            f"The table has no column of numbers; its columns are {listed(names)}. "
            "Check the delimiter and decimal options, and that the file was sent with --data-binary."
        )
    return Roles(names, label, features, sorted(metadata), text)


def _for_mothur(names: Labels, options: Reading) -> Reading:
    """Its tables of counts begin with three columns that are no counts."""
    if list(names[:3]) != ["label", "Group", "numOtus"] or options.id_column or options.features:
        return options
    aside = (*options.metadata_columns, "label", "numOtus")
    return options.model_copy(update={"id_column": "Group", "metadata_columns": aside})


def unused_columns(census: Census) -> set[int]:
    return {at for at, name in enumerate(census.grid.names or ()) if not name and census.is_empty(at)}


def label_column(
    census: Census, names: Labels, options: Reading, purpose: Purpose, unused: Collection[int], wanted: Collection[str]
) -> int | None:
    grid = census.grid
    if options.id_column is not None:
        return pick([options.id_column], names, "column")[0]
    if grid.index_column is not None:
        return grid.index_column
    if grid.index and are_names(as_labels(grid.index)):
        return None
    taken = {*wanted, *options.features, *options.metadata_columns}
    taken |= {part for name in (*options.features, *options.metadata_columns) for part in name.split(",")}
    first = next((at for at in range(census.width) if at not in unused), 0)
    named = [at for at, name in enumerate(names[:NAMED_COLUMNS]) if name not in taken and names_labels(name)]
    # Further in, "ID" may be an inner diameter, or Idaho.
    named = [
        at for at in named if at == first or (purpose != "distances" and (census.texts[at] or census.is_whole(at)))
    ]
    if grid.names and not names[first]:
        cells = [text or "" for text in census.written(first)]
        only_counts = not (are_names(as_labels(cells)) and are_names(as_labels(cells, start=1)))
        return named[0] if named and only_counts else first
    if named:
        return named[0]
    return first if names[first] not in taken and _holds_labels(census, first, names[first], purpose) else None


def _holds_labels(census: Census, column: int, name: str, purpose: Purpose) -> bool:
    if census.texts[column] and (census.is_dressed(column) or census.is_censored(column)):
        return False
    square_beside = purpose == "distances" and census.width == census.count + 1
    counts = (names_keys(name) or may_name_labels(name)) and census.is_whole(column)
    mostly_text = census.texts[column] > census.numbers[column]
    if not (mostly_text or counts or square_beside or column in census.coded or _is_code(census, column)):
        return False
    labels = census.written(column)
    return None not in labels and len(set(labels)) == len(labels)


def _is_code(census: Census, column: int) -> bool:
    """Declared as text. In a table of nothing but quoted numbers, the quotes mean nothing."""
    return census.is_declared_text(column) and len(census.grid.strings) < census.width


def _not_numbers(census: Census, names: Labels, purpose: Purpose) -> list[int]:
    """Columns with text in them, or that hold codes."""
    found = {*np.flatnonzero(census.texts).tolist()}
    found |= {at for at in census.grid.strings | census.grid.categories if _is_code(census, at)}
    if purpose != "distances":
        found |= {at for at, name in enumerate(names[:NAMED_COLUMNS]) if _is_key(census, name, at)}
        found |= set(census.coded)
    return sorted(found)


def _is_key(census: Census, name: str, column: int) -> bool:
    return (names_keys(name) or names_labels(name)) and census.is_whole(column)


def _should_be_numbers(census: Census, names: Labels, column: int) -> bool:
    return not (column in census.grid.categories or _is_key(census, names[column], column) or column in census.coded)


def _names(grid: Grid, label: int | None, unused: Collection[int]) -> Labels:
    """Columns with no names count from the first that is not the labels'."""
    width = grid.numbers.shape[1]
    shift = 1 if label == 0 else 0
    if grid.names is None:
        return Numbered(range(-shift, width - shift))
    names = [name or ("" if at == label else f"Unnamed: {at}") for at, name in enumerate(grid.names)]
    require_unique([name for at, name in enumerate(names) if at not in unused and at != label], "column")
    return names


def _columns(numbers: Array, at: Array) -> Array:
    """A view where the columns are side by side, as they mostly are."""
    if len(at) and (np.diff(at) == 1).all():
        return numbers[:, at[0] : at[-1] + 1]
    return numbers[:, at] if numbers.flags.f_contiguous else numbers.take(at, axis=1)


def _not_a_number(census: Census, index: Labels, names: Labels, column: int) -> InvalidTable:
    at = index[census.first_text_row(column)], names[column]
    if census.is_dressed(column):
        fault = "is not a plain number. Remove units, signs and thousands marks, or set decimal"
    elif census.numbers[column] and census.odd_row(column) != census.first_text_row(column):
        fault = (
            f"is text, but the column also has numbers, as in row {quoted(index[census.odd_row(column)])}. Correct it"
        )
    else:
        fault = "is not a finite number. Correct it, list it in na_values, or begin a row of units with #"
    role = "holds the labels, name it in id_column; if it" if column == 0 else ""
    cure = f"If the column {role} is not a feature, list it in metadata_columns.".replace("  ", " ")
    return InvalidTable(f"The cell at {cell(*at)} {fault}. {cure}", *at)
