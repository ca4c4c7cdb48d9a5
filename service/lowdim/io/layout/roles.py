"""The rules that say which columns are features and which are metadata."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lowdim.errors import InvalidOption, InvalidTable, listed, quoted
from lowdim.io.cells import Cells, Purpose
from lowdim.io.layout.columns import ColumnRoles
from lowdim.io.layout.labels import label_column
from lowdim.io.layout.names import NAMED_COLUMNS, begins_like_mothur, names_keys, names_labels
from lowdim.io.layout.profile import ColumnProfile
from lowdim.io.layout.rules import PASS, Pass, Rules
from lowdim.io.options import Expected, Reading
from lowdim.resources import expect
from lowdim.table import (
    Array,
    Labels,
    Numbered,
    Table,
    are_names,
    lookup,
    numbered,
    pick,
    require_unique,
    split_choices,
    take,
)


@dataclass(slots=True)
class _Metadata:
    """A rule's answer that these columns are metadata. Later rules decide on the others."""

    columns: list[int]
    text_only: bool = False
    """Whether they are set aside for being text, so that a number in a later batch is a fault."""


@dataclass(slots=True)
class _Features:
    """A rule's answer that these columns are the features, in this order. All that are still undecided are metadata."""

    columns: Sequence[int] | Array
    ordered: bool = True
    """False if their order means nothing, as with the keys of JSON objects."""


@dataclass
class _Case:
    profile: ColumnProfile
    options: Reading
    purpose: Purpose
    expected: Expected | None
    wanted: set[str]
    """The names of the columns that the model will take."""
    names: Labels
    undecided: Array
    """Marks the columns that have no role yet."""

    @cached_property
    def chosen(self) -> list[int]:
        """Give the columns that `features` names. The name of a column of lists stands for `name[0]`, `name[1]`, …."""
        chosen = split_choices(self.options.features, self.names)
        lists = {name.removesuffix("[0]") for name in self.names if name.endswith("[0]")} & set(chosen)
        if lists:
            places = [name for name in self.names if name.rpartition("[")[0] in lists]
            chosen = [name for name in chosen if name not in lists] + places
        return pick(chosen, self.names, "column")

    def list_name(self, places: range) -> str:
        """Give the name of the column of lists that was spread into these places."""
        return self.names[places[0]].removesuffix("[0]")

    def is_key(self, column: int) -> bool:
        """Tell whether a column is whole numbers under a name such as `site_id`."""
        name = self.names[column]
        return (names_keys(name) or names_labels(name)) and self.profile.is_whole(column)

    def set_aside(self, columns: Iterable[int], *, text_only: bool = False) -> _Metadata | Pass:
        """Answer that these columns are metadata, but for those that have a role or that the model wants."""
        found = [at for at in columns if self.undecided[at] and self.names[at] not in self.wanted]
        return _Metadata(found, text_only) if found else PASS


ROLES = Rules[_Case, _Metadata | _Features]()
"""The rules set columns aside as metadata, until one of them names the features."""


def find_roles(
    profile: ColumnProfile, options: Reading, purpose: Purpose, expected: Expected | None = None
) -> ColumnRoles:
    """Give each column its role.

    `expected` names a model's features. Those are then never labels, and other columns need not be clean.
    """
    expect(objects=5 * profile.n_columns)  # The rules pass over the names a few times.
    wanted = _wanted(profile.cells, expected)
    label = label_column(profile, options, purpose, expected, wanted)
    undecided = np.ones(profile.n_columns, dtype=bool)
    undecided[[at for at in (label, *profile.unused) if at is not None]] = False
    case = _Case(profile, options, purpose, expected, wanted, _names(profile.cells, label, profile.unused), undecided)
    _require_one_role(case, label)
    metadata, text_only = list[int](), list[int]()
    for answer in ROLES.answers(case):
        columns = np.asarray(answer.columns, dtype=np.intp)
        undecided[columns] = False
        if isinstance(answer, _Features):
            metadata += np.flatnonzero(undecided).tolist()
            return ColumnRoles(case.names, label, columns, sorted(metadata), text_only, answer.ordered)
        metadata += answer.columns
        if answer.text_only:
            text_only += answer.columns
    raise AssertionError("The last rule must always name the features.")


@ROLES.rule("x,dose\n1,2\n3,5", options={"metadata_columns": ["dose"]}, features=["x"], metadata=["dose"])
def _given_metadata(case: _Case) -> _Metadata | Pass:
    """The caller set `metadata_columns`."""
    choices = case.options.metadata_columns
    return _Metadata(pick(choices, case.names, "column")) if choices else PASS


@ROLES.rule("x,y,z\n1,2,3\n3,5,4", options={"features": ["z", "x"]}, features=["z", "x"], metadata=["y"])
def _given_features(case: _Case) -> _Features | Pass:
    """The caller set `features`."""
    return _Features(case.chosen) if case.options.features else PASS


@ROLES.rule("id,age\na,31\nb,45", purpose="metadata", features=[], metadata=["age"])
def _table_of_metadata(case: _Case) -> _Features | Pass:
    """The table was sent as metadata, so it has no features."""
    return _Features([]) if case.purpose == "metadata" else PASS


@ROLES.rule(
    Table(np.eye(2), ["a", "b"], ["x", "site_id"], {"age": np.array([31, 45])}),
    features=["x", "site_id"],
    metadata=["age"],
)
def _already_known(case: _Case) -> _Features | Pass:
    """The cells come from a `Table`, which says what its features are. A model may take some of its metadata too."""
    cells = case.profile.cells
    if cells.n_features is None:
        return PASS
    left = np.flatnonzero(case.undecided).tolist()
    features = [at for at in left if at < cells.n_features or case.names[at] in case.wanted]
    if not features:
        raise _no_numbers(case)
    return _Features(features, cells.ordered)


@ROLES.rule("label,Group,numOtus,x\n0.03,a,1,4\n0.03,b,1,5", features=["x"], metadata=["label", "numOtus"])
def _mothur_columns(case: _Case) -> _Metadata | Pass:
    """The table is a shared file of mothur's, whose `label` and `numOtus` are not counts."""
    return case.set_aside([0, 2]) if begins_like_mothur(case.names, case.options) else PASS


@ROLES.rule({"v": [[1, 2], [3, 5]], "box": [[0, 9], [4, 7]]}, refusal="'v', 'box' each hold lists")
def _several_lists(case: _Case) -> Pass:
    """Two or more columns hold lists, and nothing says which of them are the features."""
    vectors = case.profile.cells.vectors
    if case.wanted or len(vectors) < 2:
        return PASS
    lists = [case.list_name(places) for places in vectors]
    raise InvalidTable(
        f"The columns {listed(lists)} each hold lists of numbers. Name those to analyse in features.",
        column=lists[0],
        fixes=[*({"features": [name]} for name in lists), {"features": lists}],
    )


@ROLES.rule({"x": [1], "y": [2], "box": [[0, 9]]}, model=Expected(numbered(2)), refusal="either the lists in 'box'")
def _list_or_columns(case: _Case) -> Pass:
    """A model's features have no names, and both the one column of lists and the other numbers have its width."""
    profile, vectors = case.profile, case.profile.cells.vectors
    if case.expected is None or are_names(case.expected.names) or len(vectors) != 1:
        return PASS
    others = [at for at in np.flatnonzero(case.undecided).tolist() if at not in vectors[0]]
    numbers = [at for at in others if not (profile.n_texts[at] or profile.is_declared_text(at) or case.is_key(at))]
    if not len(numbers) == len(vectors[0]) == len(case.expected.names):
        return PASS
    name, columns = case.list_name(vectors[0]), [case.names[at] for at in numbers]
    raise InvalidTable(
        f"The model's {len(columns):,} features have no names, and could be either the lists in {quoted(name)} or "
        f"the columns {listed(columns)}. Name them in features.",
        column=name,
        fixes=[{"features": columns}, {"features": [name]}],
    )


@ROLES.rule({"page": [4, 9], "v": [[1, 2], [3, 5]]}, features=["v[0]", "v[1]"], metadata=["page"])
def _one_list(case: _Case) -> _Features | Pass:
    """Exactly one column holds lists. It is an embedding, which the other numbers only describe."""
    vectors = case.profile.cells.vectors
    if case.wanted or len(vectors) != 1:
        return PASS
    places = [at for at in vectors[0] if case.undecided[at]]
    return _Features(places) if places else PASS


@ROLES.rule({"x": [1, 3], "place": [{"east": 1.5}, {"east": 2.5}]}, refusal="'place' hold structures or bytes")
def _unread_numbers(case: _Case) -> Pass:
    """A column of structures or bytes may hold measurements, which must not be left out in silence."""
    opaque = [case.names[at] for at in sorted(case.profile.cells.opaque) if case.undecided[at]]
    if case.wanted or not opaque:
        return PASS
    raise InvalidTable(
        f"The columns {listed(opaque)} hold structures or bytes, which are not read as numbers. Spread them into "
        "columns or lists of numbers, or list them in metadata_columns.",
        column=opaque[0],
        fixes=[{"metadata_columns": [*case.options.metadata_columns, *opaque]}],
    )


@ROLES.rule('[{"x": 1, "zip": "10115"}, {"x": 3, "zip": "80331"}]', features=["x"], metadata=["zip"])
def _declared_codes(case: _Case) -> _Metadata | Pass:
    """A typed format holds a column as categories, or as strings that all spell whole numbers."""
    profile, cells = case.profile, case.profile.cells
    declared = filter(profile.is_declared_text, cells.strings | cells.categories)
    return case.set_aside(at for at in declared if not (profile.n_texts[at] and at in cells.strings))


@ROLES.rule("x,zip,y\n1,01234,2\n3,10115,5", features=["x", "y"], metadata=["zip"])
def _leading_zeros(case: _Case) -> _Metadata | Pass:
    """A column has leading zeros, and the table is not one of distances."""
    return PASS if case.purpose == "distances" else case.set_aside(case.profile.coded)


@ROLES.rule("x,site_id\n1,7\n3,7", features=["x"], metadata=["site_id"])
def _keys(case: _Case) -> _Metadata | Pass:
    """A column is whole numbers under a name such as `site_id`, and the table is not one of distances."""
    if case.purpose == "distances":
        return PASS
    return case.set_aside(filter(case.is_key, range(min(len(case.names), NAMED_COLUMNS))))


@ROLES.rule("x,note\n1,7\n3,lost", model=Expected(["x"]), features=["x"], metadata=["note"])
def _text_beside_a_model(case: _Case) -> _Metadata | Pass:
    """A model takes its features by name, and another column has any text at all."""
    return case.set_aside(np.flatnonzero(case.profile.n_texts).tolist()) if case.wanted else PASS


@ROLES.rule("x,soil\n1,clay\n3,sand", features=["x"], metadata=["soil"])
def _text(case: _Case) -> _Metadata | Pass:
    """A column is only text. One that also has numbers stays a feature, so that its odd cell is refused by name."""
    profile = case.profile
    with_text = np.flatnonzero(case.undecided & (profile.n_texts > 0)).tolist()
    only_text = (at for at in with_text if not profile.n_numbers[at] and not profile.is_formatted(at))
    return case.set_aside(only_text, text_only=True)


@ROLES.rule("id,soil\na,clay\nb,sand", refusal="no column of numbers")
def _nothing_left(case: _Case) -> Pass:
    """Every column has been set aside."""
    if case.undecided.any():
        return PASS
    raise _no_numbers(case)


@ROLES.rule('[{"1": 2, "0": 1}, {"1": 5, "0": 3}]', features=["0", "1"])
def _keys_are_positions(case: _Case) -> _Features | Pass:
    """The remaining keys of JSON objects are "0", "1", … in any order."""
    if case.profile.cells.ordered:
        return PASS
    columns = np.flatnonzero(case.undecided)
    keys = take(case.names, columns)
    return _Features(columns[np.argsort(list(map(int, keys)))]) if set(keys) == set(numbered(len(keys))) else PASS


@ROLES.rule("id,x,y\na,1,2\nb,3,5", features=["x", "y"], metadata=[])
def _all_the_rest(case: _Case) -> _Features:
    """Every column that is left is a feature."""
    return _Features(np.flatnonzero(case.undecided), case.profile.cells.ordered)


def _no_numbers(case: _Case) -> InvalidTable:
    return InvalidTable(
        f"The table has no column of numbers; its columns are {listed(case.names)}. "
        "Check the delimiter and decimal options, and that the file was sent with --data-binary."
    )


def _require_one_role(case: _Case, label: int | None) -> None:
    """Refuse a column that the caller names as a feature, and that is also the labels or named as metadata."""
    if not case.options.features:
        return
    if clash := set(case.chosen) & {label, *pick(case.options.metadata_columns, case.names, "column")}:
        name = case.names[clash.pop()]
        raise InvalidOption(f"Column {quoted(name)} cannot be a feature, and also labels or metadata. Name it once.")


def _wanted(cells: Cells, expected: Expected | None) -> set[str]:
    """Give the names of the columns that a model will take by name."""
    if not (expected and cells.names and are_names(expected.names)):
        return set()
    return {cells.names[at] for at in lookup(expected.names, cells.names) if at >= 0}


def _names(cells: Cells, label: int | None, unused: Collection[int]) -> Labels:
    """Give a name to each column. Without a header, they count from the first that does not hold the labels."""
    n_columns = cells.numbers.shape[1]
    shift = 1 if label == 0 else 0
    if cells.names is None:
        return Numbered(range(-shift, n_columns - shift))
    names = [name or ("" if at == label else f"Unnamed: {at}") for at, name in enumerate(cells.names)]
    require_unique([name for at, name in enumerate(names) if at not in unused and at != label], "column")
    return names
