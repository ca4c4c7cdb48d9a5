"""The labelled matrix that every format is read into and every reply is written from."""

import fnmatch
import glob
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from importlib import import_module
from typing import Any, Literal, Self, overload

import numpy as np
from numpy.typing import NDArray

from lowdim.errors import DegenerateData, DuplicateLabels, InvalidOption, listed, quoted, shorten, unknown
from lowdim.resources import expect

Array = NDArray[Any]
Labels = Sequence[str]
Column = list[str | None] | Array
Selection = slice | Array


class Numbered(Sequence[str]):
    """The labels "0", "1", … of rows or columns that have no names."""

    def __init__(self, numbers: range | Array) -> None:
        self.numbers = numbers

    def __len__(self) -> int:
        return len(self.numbers)

    def __repr__(self) -> str:
        return f"Numbered({self.numbers!r})"

    def __iter__(self) -> Iterator[str]:
        return map(str, self.numbers if isinstance(self.numbers, range) else self.numbers.tolist())

    @overload
    def __getitem__(self, at: int) -> str: ...
    @overload
    def __getitem__(self, at: Selection) -> "Numbered": ...
    def __getitem__(self, at: int | Selection) -> "str | Numbered":
        if isinstance(at, slice):
            return Numbered(self.numbers[at])
        return Numbered(self.array()[at]) if isinstance(at, np.ndarray) else str(self.numbers[at])

    def array(self) -> Array:
        """Give the numbers as an array."""
        numbers = self.numbers
        return np.arange(numbers.start, numbers.stop, numbers.step) if isinstance(numbers, range) else numbers


@lru_cache(64)
def numbered(count: int, start: int = 0) -> Numbered:
    """Give `count` labels that count from `start`."""
    return Numbered(range(start, start + count))


def as_labels(names: Labels, start: int = 0) -> Labels:
    """Give the names, or mere positions if they only count from `start`, as pandas's default labels do."""
    counting = numbered(len(names), start)
    return counting if all(map(str.__eq__, names, counting)) else names


def are_names(labels: Labels) -> bool:
    """Tell whether labels are names, and no mere positions."""
    return not isinstance(labels, Numbered)


def take(items: Any, at: Selection) -> Any:
    """Give labels, or a column, at a slice or an array of positions."""
    if isinstance(items, list) and not isinstance(at, slice):
        return [items[position] for position in at.tolist()]
    return items[at]


def positions(labels: Labels) -> dict[str, int]:
    """Give each label's position."""
    return dict(zip(labels, range(len(labels)), strict=True))


def split_choices(choices: Iterable[str], known: Iterable[str]) -> list[str]:
    """Give the labels that a caller listed. Each choice is a known label as it stands, or several between commas."""
    whole = set(known)
    parts = (part for choice in choices for part in ([choice] if choice in whole else choice.split(",")))
    return list(dict.fromkeys(part if part in whole else part.strip() for part in parts))


def matching(choice: str, known: Collection[str]) -> list[str]:
    """Give the labels that a choice stands for: itself if it is one, or else those that it fits. * is any text."""
    if choice in known or "*" not in choice:
        return [choice] * (choice in known)
    expect(objects=3 * len(known))
    pattern = fnmatch.translate("*".join(map(glob.escape, choice.split("*"))))
    return list(filter(re.compile(pattern).match, known))


def expand(choices: Iterable[str], labels: Labels) -> list[str]:
    """Give the labels that a caller listed, with wildcards filled in. One that fits nothing stays as it is."""
    known = dict.fromkeys(labels)
    found = (label for part in split_choices(choices, known) for label in matching(part, known) or [part])
    return list(dict.fromkeys(found))


def lookup(names: Labels, labels: Labels) -> list[int]:
    """Give the position of each name among the labels, or −1.

    A name that is not there may differ in letter case, or in how its accents are encoded, from one label that no
    other name means.
    """
    known = positions(labels)
    found = [known.get(name, -1) for name in names]
    if -1 in found:
        taken = set(found)
        spare = _by_spelling((label, at) for label, at in known.items() if at not in taken)
        for spelling, places in _by_spelling((names[place], place) for place, at in enumerate(found) if at < 0).items():
            if len(places) == len(spare.get(spelling, ())) == 1:
                found[places[0]] = spare[spelling][0]
    return found


def _by_spelling(pairs: Iterable[tuple[str, int]]) -> dict[str, list[int]]:
    groups: dict[str, list[int]] = {}
    for label, at in pairs:
        groups.setdefault(unicodedata.normalize("NFC", label.strip().casefold()), []).append(at)
    return groups


def same_for_r(label: str, column: str) -> bool:
    """Tell whether a column has this label, as written or as R's data frames change it: "1 a" to "X1.a"."""
    plain = "".join(character if character.isalnum() or character == "_" else "." for character in label)
    return column in (label, plain, f"X{plain}")


def pick_one(choice: str, labels: Labels, what: str, option: str) -> int:
    """Give the position of the one label that an option names."""
    first, *others = pick([choice], labels, what)
    if others:
        names = [labels[at] for at in (first, *others)]
        detail = f"{option} takes one {what}, and it names {listed(names)}. Choose one."
        raise InvalidOption(detail, fixes=[{option: name} for name in names])
    return first


def pick(choices: Iterable[str], labels: Labels, what: str) -> list[int]:
    """Give the positions of the labels that a caller named. `what` is their noun, for the error."""
    if not (choices := list(choices)):
        return []
    found = lookup(names := expand(choices, labels), labels)
    if -1 in found:
        raise unknown(what, names[found.index(-1)], labels)
    return found


def require_unique(labels: Labels, what: str) -> None:
    """Refuse labels that repeat. `what` is their noun, for the error."""
    if are_names(labels) and len(set(labels)) < len(labels):
        label, count = Counter(labels).most_common(1)[0]
        detail = f"{count} {what}s are labelled {quoted(label)}. Give each {what} a label of its own."
        raise DuplicateLabels(detail, column=label) if what == "column" else DuplicateLabels(detail, row=label)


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
    """With the samples in columns: the other columns, which were left out."""
    line_of: Callable[[str, str], int | None] | None = field(default=None, compare=False, repr=False)
    """Gives the line of a cell, from the labels of its row and column in the file."""

    def __getstate__(self) -> dict[str, Any]:
        """Leave the file behind."""
        return vars(self) | {"line_of": None}

    @property
    def is_saved(self) -> bool:
        """Tell whether the table came as text or a workbook, as people save them, and not typed by a program."""
        return self.header is not None


@dataclass(slots=True)
class Table:
    """A matrix with labels: `values` is rows × columns, with NaN where missing. `metadata` holds other columns."""

    values: Array
    index: Labels
    columns: Labels
    metadata: dict[str, Column] = field(default_factory=dict)
    read_as: ReadAs = ReadAs()

    def __len__(self) -> int:
        return len(self.values)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.values, dtype=dtype, copy=copy)

    def __repr__(self) -> str:
        head = self.rows(slice(5)).select(range(min(6, len(self.columns))))
        lines = [["", *head.columns, *head.metadata]]
        for at, label in enumerate(head.index):
            numbers = [f"{number:.6g}" for number in head.values[at]]
            lines.append([label, *numbers, *(str(column[at]) for column in head.metadata.values())])
        text = "\n".join("".join(f"{shorten(cell, 16):>17}" for cell in line) for line in lines)
        return f"{text}\n<lowdim.Table of {len(self):,} × {len(self.columns):,} numbers>"

    def to_pandas(self) -> Any:
        """Give a data frame of the numbers and then the metadata. It needs pandas."""
        pandas = import_module("pandas")
        numbers = pandas.DataFrame(self.values, list(self.index), list(self.columns))
        others = {
            name: column if isinstance(column, list) else column.tolist() for name, column in self.metadata.items()
        }
        return pandas.concat([numbers, pandas.DataFrame(others, numbers.index)], axis=1)

    def rows(self, at: Selection) -> Self:
        """Give the rows at a slice or an array of positions."""
        metadata = {name: take(column, at) for name, column in self.metadata.items()}
        return replace(self, values=self.values[at], index=take(self.index, at), metadata=metadata)

    def without(self, leaving: Array) -> Self:
        """Give the table without the rows that a mask marks."""
        return self.rows(np.flatnonzero(~leaving)) if leaving.any() else self

    def select(self, at: Sequence[int]) -> Self:
        """Give the number columns at these positions, with all the metadata."""
        chosen = np.asarray(at, dtype=np.intp)
        return replace(self, values=self.values[:, chosen], columns=take(self.columns, chosen))

    def numbered_after(self, before: int) -> Self:
        """Number rows that have no labels on from the `before` rows that came earlier."""
        if not before or not isinstance(self.index, Numbered):
            return self
        return replace(self, index=Numbered(self.index.array() + before))

    def locate(self, mask: Array) -> tuple[str, str]:
        """Give the labels of the first cell that `mask` marks: its row and its column, as the file has them."""
        row, column = np.unravel_index(mask.argmax(), mask.shape)
        sample, feature = self.index[int(row)], self.columns[int(column)]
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

    def joined(parts: list[Any]) -> Any:
        if all(isinstance(part, np.ndarray) for part in parts):
            join: Any = np.ma.concatenate if np.ma.isMaskedArray(parts[0]) else np.concatenate
            return join(parts)
        if all(isinstance(part, Numbered) for part in parts):
            return Numbered(np.concatenate([part.array() for part in parts]))
        return [item for part in parts for item in (as_text(part) if isinstance(part, np.ndarray) else part)]

    metadata = {name: joined([table.metadata[name] for table in tables]) for name in tables[0].metadata}
    values, index = joined([table.values for table in tables]), joined([table.index for table in tables])
    return Table(values, index, tables[0].columns, metadata, tables[0].read_as)


def sample_rows(count: int, size: int) -> Array:
    """Give the positions of `size` of `count` rows, in order, and the same each time."""
    if count <= size:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, size, replace=False))
