"""The names of rows and columns, and how a caller's choices pick among them."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, overload

import numpy as np
import pyarrow as pa

from lowdim.errors import DuplicateLabels, InvalidOption, TooLarge, listed, quoted, unknown
from lowdim.matrix import Array, Selection
from lowdim.resources import expect

Labels = Sequence[str]
Spelling = Callable[[str], str]
"""Gives the form in which labels that mean the same are equal."""

LONGEST_LABEL = 10_000
MOST_CHOICES = 1_000_000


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
    return items.take(at) if isinstance(items, pa.Array) and not isinstance(at, slice) else items[at]


def positions(labels: Labels) -> dict[str, int]:
    """Give each label's position."""
    return dict(zip(labels, range(len(labels)), strict=True))


def require_few(n_choices: int) -> None:
    """Refuse a list of options that is too long, and keep a long one off the event loop."""
    if n_choices > MOST_CHOICES:
        raise TooLarge(f"An option lists over {MOST_CHOICES:,} items, the limit. Use wildcards, or COLUMN:VALUE.")
    expect(objects=30 * n_choices)


def require_short(labels: Labels, allowed: Labels = ()) -> None:
    """Refuse a label that is too long, unless it is among those that are `allowed`."""
    if are_names(labels) and max(map(len, labels), default=0) > LONGEST_LABEL:
        known = set(allowed)
        if label := next((label for label in labels if len(label) > LONGEST_LABEL and label not in known), None):
            raise TooLarge(
                f"The label {quoted(label)} has {len(label):,} characters, and the limit is {LONGEST_LABEL:,}. "
                "Give rows and columns shorter names, and keep long text in a metadata column."
            )


def split_choices(choices: Iterable[str], known: Iterable[str]) -> list[str]:
    """Give the labels that a caller listed. Each choice is a known label as it stands, or several between commas."""
    if not (choices := list(choices)):
        return []
    whole = set(known)
    require_few(sum(1 if choice in whole else 1 + choice.count(",") for choice in choices))
    parts = (part for choice in choices for part in ([choice] if choice in whole else choice.split(",")))
    return list(dict.fromkeys(part if part in whole else part.strip() for part in parts))


def matching(choice: str, known: Collection[str]) -> list[str]:
    """Give the labels that a choice stands for: itself if it is one, or else those that it fits. * is any text."""
    if choice in known or "*" not in choice:
        return [choice] * (choice in known)
    expect(objects=(4 + choice.count("*")) * (1 + len(known)))
    expect(cells=sum(map(len, known)))
    first, *middle, last = choice.split("*")
    return [label for label in known if label.startswith(first) and _ends_as(label, len(first), middle, last)]


def _ends_as(label: str, at: int, middle: list[str], last: str) -> bool:
    """Tell whether the pieces follow each other from `at`. Compiling a pattern would cost far more than its length."""
    for piece in middle:
        if (at := label.find(piece, at)) < 0:
            return False
        at += len(piece)
    return label.endswith(last, at)


def expand(choices: Iterable[str], labels: Labels) -> list[str]:
    """Give the labels that a caller listed, with wildcards filled in. One that fits nothing stays as it is."""
    known = dict.fromkeys(labels)
    found = (label for part in split_choices(choices, known) for label in matching(part, known) or [part])
    return list(dict.fromkeys(found))


def list_name(columns: Labels) -> str | None:
    """Name the one column of lists whose places these columns are, if they are."""
    name = columns[0].removesuffix("[0]")
    return name if all(column == f"{name}[{at}]" for at, column in enumerate(columns)) else None


def lookup(names: Labels, labels: Labels) -> list[int]:
    """Give the position of each name among the labels, or −1.

    A name that is not there may differ in letter case, or in how its accents are encoded, from one label that no
    other name means.
    """
    known = positions(labels)
    found = [known.get(name, -1) for name in names]
    if -1 in found:
        taken = set(found)
        spare = by_spelling(((at, label) for label, at in known.items() if at not in taken), _folded)
        fill_by_spelling(found, names, spare, _folded)
    return found


def _folded(label: str) -> str:
    return unicodedata.normalize("NFC", label.strip().casefold())


def by_spelling(labels: Iterable[tuple[int, str]], spell: Spelling) -> dict[str, list[int]]:
    """Group the positions of labels that are spelt alike."""
    groups: dict[str, list[int]] = {}
    for at, label in labels:
        groups.setdefault(spell(label), []).append(at)
    return groups


def fill_by_spelling(found: list[int], names: Labels, groups: dict[str, list[int]], spell: Spelling) -> None:
    """Give each name that is `found` at −1 the position of the one label spelt like it that no other name means."""
    taken, lacking = set(found), ((place, names[place]) for place, at in enumerate(found) if at < 0)
    for spelling, places in by_spelling(lacking, spell).items():
        spare = [at for at in groups.get(spelling, ()) if at not in taken]
        if len(places) == len(spare) == 1:
            found[places[0]] = spare[0]


def same_for_r(label: str, column: str) -> bool:
    """Tell whether a column has this label, as written or as R's data frames change it: "1 a" to "X1.a"."""
    plain = "".join(character if character.isalnum() or character == "_" else "." for character in label)
    return column in (label, plain, f"X{plain}")


def present(choices: Iterable[str], labels: Labels) -> list[int]:
    """Give the positions of the labels that a caller named, and pass over any other choice."""
    if not (choices := list(choices)):
        return []
    return [at for at in lookup(expand(choices, labels), labels) if at >= 0]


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
