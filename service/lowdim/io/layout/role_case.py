"""What the rules for roles are given, and the answers that they can give."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lowdim.errors import InvalidTable, listed
from lowdim.io.cells import Cells, Purpose
from lowdim.io.layout.names import names_identifiers, places_named
from lowdim.io.layout.profile import ColumnProfile
from lowdim.io.layout.rules import PASS, Pass
from lowdim.io.options import Reading
from lowdim.io.plan import ReadPlan
from lowdim.labels import Labels, Numbered, are_names, lookup, pick, split_choices
from lowdim.matrix import Array


@dataclass(slots=True)
class Metadata:
    """A rule's answer that these columns are metadata. Later rules decide on the others."""

    columns: list[int]
    text_only: bool = False
    """Whether they are set aside for being text, so that a number in a later batch is a fault."""


@dataclass(slots=True)
class Features:
    """A rule's answer that these columns are the features, in this order. All that are still undecided are metadata."""

    columns: Sequence[int] | Array
    ordered: bool = True
    """False if their order means nothing, as with the keys of JSON objects."""


@dataclass
class RoleCase:
    """A table whose columns are being given their roles."""

    profile: ColumnProfile
    options: Reading
    purpose: Purpose
    plan: ReadPlan | None
    wanted: set[str]
    """The names of the columns that the model will take."""
    names: Labels
    undecided: Array
    """Marks the columns that have no role yet."""

    @cached_property
    def chosen(self) -> list[int]:
        """Give the columns that `features` names. The name of a column of lists stands for `name[0]`, `name[1]`, ….

        A wildcard passes over words, and over columns that have another role.
        """
        chosen = split_choices(self.options.features, self.names)
        lists = {name.removesuffix("[0]") for name in self.names if name.endswith("[0]")} & set(chosen)
        if lists:
            places = [name for name in self.names if name.rpartition("[")[0] in lists]
            chosen = [name for name in chosen if name not in lists] + places
        outright = set(lookup(chosen, self.names))
        free = self.undecided & (self.profile.n_texts == 0)
        found = pick(chosen, self.names, "column")
        return [
            at for at in found if at in outright or free[at] or (self.undecided[at] and not self.profile.is_words(at))
        ]

    @property
    def is_at_a_fit(self) -> bool:
        """Tell whether the features are being chosen, and not looked for by a model."""
        return self.purpose == "features" and self.plan is None

    def named(self, test: Callable[[str], bool]) -> Iterator[int]:
        """Give the columns of whole numbers whose names pass a test."""
        return filter(self.profile.is_whole, places_named(test, self.profile.cells.names or ()))

    def leaves_features(self, answer: "Metadata | Pass") -> "Metadata | Pass":
        """Give an answer unless it would leave fewer than two number columns to analyse."""
        n_left = np.count_nonzero(self.undecided & (self.profile.n_texts == 0))
        return answer if answer is not PASS and n_left - len(answer.columns) >= 2 else PASS

    def no_numbers(self) -> InvalidTable:
        """Give the error for a table with nothing to analyse."""
        return InvalidTable(
            f"The table has no column of numbers; its columns are {listed(self.names)}. "
            "Check the delimiter and decimal options, and that the file was sent with --data-binary."
        )

    def list_name(self, places: range) -> str:
        """Give the name of the column of lists that was spread into these places."""
        return self.names[places[0]].removesuffix("[0]")

    def is_key(self, column: int) -> bool:
        """Tell whether a column is whole numbers under a name such as `site_id`."""
        name = self.names[column]
        return names_identifiers(name) and self.profile.is_whole(column)

    def set_aside(self, columns: Iterable[int], *, text_only: bool = False) -> Metadata | Pass:
        """Answer that these columns are metadata, but for those that have a role or that the model wants."""
        found = [at for at in columns if self.undecided[at] and self.names[at] not in self.wanted]
        return Metadata(found, text_only) if found else PASS


def wanted_by(cells: Cells, plan: ReadPlan | None) -> set[str]:
    """Give the names of the columns that a model will take by name."""
    if not (plan and cells.names and are_names(plan.features)):
        return set()
    return {cells.names[at] for at in lookup(plan.features, cells.names) if at >= 0}


def names_of(cells: Cells, label: int | None) -> Labels:
    """Give a name to each column. Without a header, they count from the first that does not hold the labels."""
    n_columns = cells.numbers.shape[1]
    shift = 1 if label == 0 else 0
    if cells.names is None:
        return Numbered(range(-shift, n_columns - shift))
    return [name or ("" if at == label else f"Unnamed: {at}") for at, name in enumerate(cells.names)]
