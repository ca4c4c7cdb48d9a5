"""The rules that say which columns are features and which are metadata."""

import numpy as np

from lowdim.errors import InvalidOption, InvalidTable, listed, quoted
from lowdim.io.layout import lookalikes, qualtrics
from lowdim.io.layout.names import (
    leading_columns,
    may_name_classes,
    names_classes,
    names_identifiers,
    names_times,
    names_total,
    names_unassigned,
    places_named,
)
from lowdim.io.layout.role_case import Features, Metadata, RoleCase
from lowdim.io.layout.rules import PASS, Pass, Rules
from lowdim.io.plan import ReadPlan
from lowdim.labels import are_names, numbered, pick, present, take
from lowdim.table import Table

ROLES = Rules[RoleCase, Metadata | Features]()
"""The rules set columns aside as metadata, until one of them names the features."""


@ROLES.rule("x,dose\n1,2\n3,5", options={"metadata_columns": ["dose"]}, features=["x"], metadata=["dose"])
def _given_metadata(case: RoleCase) -> Metadata | Pass:
    """The caller set `metadata_columns` or `exclude_features`."""
    options = case.options
    found = pick([*options.metadata_columns, *options.exclude_features], case.names, "column")
    return Metadata([at for at in found if case.undecided[at]]) if found else PASS


@ROLES.rule("x,y,z\n1,2,3\n3,5,4", options={"features": ["z", "x"]}, features=["z", "x"], metadata=["y"])
def _given_features(case: RoleCase) -> Features | Pass:
    """The caller set `features`."""
    if not case.options.features:
        return PASS
    if clash := [case.names[at] for at in case.chosen if not case.undecided[at]]:
        raise InvalidOption(
            f"Column {quoted(clash[0])} cannot be a feature, and also labels or metadata. Name it once."
        )
    if not case.chosen:
        raise InvalidOption("No number column fits features. Check its wildcards against the names of the columns.")
    return Features(case.chosen)


@ROLES.rule("id,age\na,31\nb,45", purpose="metadata", features=[], metadata=["age"])
def _table_of_metadata(case: RoleCase) -> Features | Pass:
    """The table was sent as metadata, so it has no features."""
    return Features([]) if case.purpose == "metadata" else PASS


@ROLES.rule(
    Table(np.eye(2), ["a", "b"], ["x", "site_id"], {"age": np.array([31, 45])}),
    features=["x", "site_id"],
    metadata=["age"],
)
def _already_known(case: RoleCase) -> Features | Pass:
    """The cells come from a `Table`, which says what its features are. A model may take some of its metadata too."""
    cells = case.profile.cells
    if cells.n_features is None:
        return PASS
    left = np.flatnonzero(case.undecided).tolist()
    features = [at for at in left if at < cells.n_features or case.names[at] in case.wanted]
    if not features:
        raise case.no_numbers()
    return Features(features, cells.ordered)


@ROLES.rule("label,Group,numOtus,x\n0.03,a,1,4\n0.03,b,1,5", features=["x"], metadata=["label", "numOtus"])
def _leading_columns(case: RoleCase) -> Metadata | Pass:
    """The table begins with the columns of mothur or PLINK, or with rows that its format says describe the samples."""
    leading = leading_columns(case.names, case.options)
    return case.set_aside(range(leading[0] if leading else case.profile.cells.annotation_rows))


@ROLES.rule("StartDate,ResponseId,Progress,Q1\n2026-01-05,R_1,100,4", features=["Q1"])
def _from_qualtrics(case: RoleCase) -> Metadata | Pass:
    """Qualtrics adds its own columns to a survey's answers, such as the time that they took."""
    if not qualtrics.is_export(names := case.profile.cells.names or ()):
        return PASS
    return case.set_aside(at for at, name in enumerate(names) if qualtrics.is_own(name))


@ROLES.rule("gene,a,b\nx,1,2\nN_unmapped,3,5", features=["x"], metadata=["N_unmapped"])
def _unassigned_reads(case: RoleCase) -> Metadata | Pass:
    """A row at either end of a gene table counts the reads that HTSeq or STAR gave to no gene, or totals all."""
    tests = (names_unassigned, names_total) if case.profile.cells.is_transposed else (names_unassigned,)
    places = range(len(case.names))
    ends = {*places[:5], *places[-5:]} if case.profile.cells.names else ()
    return case.set_aside(at for at in sorted(ends) if any(test(case.names[at]) for test in tests))


@ROLES.rule({"v": [[1, 2], [3, 5]], "box": [[0, 9], [4, 7]]}, refusal="'v', 'box' each hold lists")
def _several_lists(case: RoleCase) -> Pass:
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


@ROLES.rule({"x": [1], "y": [2], "box": [[0, 9]]}, model=ReadPlan(numbered(2)), refusal="either the lists in 'box'")
def _list_or_columns(case: RoleCase) -> Pass:
    """A model's features have no names, and both the one column of lists and the other numbers have its width."""
    profile, vectors = case.profile, case.profile.cells.vectors
    if case.plan is None or are_names(case.plan.features) or len(vectors) != 1:
        return PASS
    others = [at for at in np.flatnonzero(case.undecided).tolist() if at not in vectors[0]]
    numbers = [at for at in others if not (profile.n_texts[at] or profile.is_declared_text(at) or case.is_key(at))]
    if not len(numbers) == len(vectors[0]) == len(case.plan.features):
        return PASS
    name, columns = case.list_name(vectors[0]), [case.names[at] for at in numbers]
    raise InvalidTable(
        f"The model's {len(columns):,} features have no names, and could be either the lists in {quoted(name)} or "
        f"the columns {listed(columns)}. Name them in features.",
        column=name,
        fixes=[{"features": columns}, {"features": [name]}],
    )


@ROLES.rule({"page": [4, 9], "v": [[1, 2], [3, 5]]}, features=["v[0]", "v[1]"], metadata=["page"])
def _one_list(case: RoleCase) -> Features | Pass:
    """Exactly one column holds lists. It is an embedding, which the other numbers only describe."""
    vectors = case.profile.cells.vectors
    if case.wanted or len(vectors) != 1:
        return PASS
    places = [at for at in vectors[0] if case.undecided[at]]
    return Features(places) if places else PASS


@ROLES.rule({"x": [1, 3], "place": [{"east": 1.5}, {"east": 2.5}]}, refusal="'place' hold structures or bytes")
def _unread_numbers(case: RoleCase) -> Pass:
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
def _declared_codes(case: RoleCase) -> Metadata | Pass:
    """A typed format holds a column as categories, or as strings that all spell whole numbers."""
    profile, cells = case.profile, case.profile.cells
    declared = filter(profile.is_declared_text, cells.strings | cells.categories)
    return case.set_aside(at for at in declared if not (profile.n_texts[at] and at in cells.strings))


@ROLES.rule("x,zip,y\n1,01234,2\n3,10115,5", features=["x", "y"], metadata=["zip"])
def _leading_zeros(case: RoleCase) -> Metadata | Pass:
    """A column has leading zeros, and the table is not one of distances."""
    return PASS if case.purpose == "distances" else case.set_aside(case.profile.coded)


@ROLES.rule("x,site_id\n1,7\n3,7", features=["x"], metadata=["site_id"])
def _keys(case: RoleCase) -> Metadata | Pass:
    """A column is whole numbers under a name such as `site_id`, and the table is not one of distances."""
    if case.purpose == "distances":
        return PASS
    return case.set_aside(
        filter(case.profile.is_whole, places_named(names_identifiers, case.names if case.profile.cells.names else ()))
    )


@ROLES.rule("x,note\n1,7\n3,lost", model=ReadPlan(["x"]), features=["x"], metadata=["note"])
def _text_beside_a_model(case: RoleCase) -> Metadata | Pass:
    """A model takes its features by name, and another column has any text at all."""
    return case.set_aside(np.flatnonzero(case.profile.n_texts).tolist()) if case.wanted else PASS


@ROLES.rule("x,soil\n1,clay\n3,sand", features=["x"], metadata=["soil"])
def _text(case: RoleCase) -> Metadata | Pass:
    """A column is only text. One that also has numbers stays a feature, so that its odd cell is refused by name."""
    profile = case.profile
    with_text = np.flatnonzero(case.undecided & (profile.n_texts > 0)).tolist()
    return case.set_aside(filter(profile.is_words, with_text), text_only=True)


@ROLES.rule("x,note,y\n1,,2\n3,NA,5", features=["x", "y"], metadata=["note"])
def _no_values(case: RoleCase) -> Metadata | Pass:
    """A column has a name, and no value at all. A model may still take it, as missing cells."""
    profile = case.profile
    if not (case.is_at_a_fit or case.wanted) or profile.cells.names is None or case.purpose == "distances":
        return PASS
    return case.set_aside(profile.without_values(), text_only=case.is_at_a_fit)


@ROLES.rule("Type,x,y\n1,1.5,2\n1,3,5", features=["x", "y"], metadata=["Type"])
def _class_codes(case: RoleCase) -> Metadata | Pass:
    """A column is a few whole numbers under a name such as `Type`, or codes from 0 or 1 under one such as `species`."""
    numbers = case.profile.cells.numbers
    if case.purpose == "distances":
        return PASS
    found = [at for at in case.named(names_classes) if lookalikes.are_few(numbers[:, at])]
    if case.profile.cells.is_saved and lookalikes.has_fractions(numbers):
        found += [at for at in case.named(may_name_classes) if lookalikes.are_codes(numbers[:, at])]
    return case.leaves_features(case.set_aside(sorted(set(found))))


@ROLES.rule("x,y,year\n1,2,2007\n3,5,2008", features=["x", "y"], metadata=["year"])
def _dates(case: RoleCase) -> Metadata | Pass:
    """A column of a saved file is years, timestamps or even steps, under a name such as `year` or `Time (s)`."""
    if case.purpose == "distances" or not case.profile.cells.is_saved:
        return PASS
    named = places_named(names_times, case.profile.cells.names or ())
    return case.leaves_features(case.set_aside(at for at in named if lookalikes.tells_when(case.profile, at)))


@ROLES.rule(",k__A,k__A|s__b,k__A|s__c\na,3,1,2\nb,5,4,1", refusal="sum up others")
def _nested_ranks(case: RoleCase) -> Pass:
    """Some features are the higher ranks of others, as in MetaPhlAn's tables, and would count those twice."""
    if case.is_at_a_fit and case.profile.cells.names:
        lookalikes.refuse_nested_ranks(case.names, case.profile.cells.numbers, case.options)
    return PASS


@ROLES.rule("n,x,y\n" + "\n".join(f"{n},{n % 3},{n % 5}" for n in range(9)), refusal="'n' (a counter or a time)")
def _may_be_no_measurement(case: RoleCase) -> Pass:
    """A column of a saved file looks like a counter, years or identifiers, but its name does not say so."""
    cells, left = case.profile.cells, np.flatnonzero(case.undecided)
    is_clean = not case.profile.n_texts[left].any()  # Otherwise the text is refused first.
    if case.is_at_a_fit and cells.is_saved and not cells.is_transposed and len(left) > 2 and is_clean:
        lookalikes.refuse_lookalikes(case.profile, case.options, case.names, left)
    return PASS


@ROLES.rule(
    "x,page\n1,7\n3,8", options={"keep_columns": ["page"]}, model=ReadPlan(["x"]), features=["x"], metadata=["page"]
)
def _kept(case: RoleCase) -> Metadata | Pass:
    """The caller set `keep_columns`, and the model needs the column neither by its name nor by its position."""
    if not (case.plan and case.options.kept):
        return PASS
    if not case.wanted and np.count_nonzero(case.undecided) == len(case.plan.features):
        return PASS
    sent = case.profile.cells.sent or {}
    lists = [at for places in case.profile.cells.vectors if case.list_name(places) in sent for at in places]
    taken = set(case.plan.features)
    return case.set_aside(at for at in {*present(case.options.kept, case.names), *lists} if case.names[at] not in taken)


@ROLES.rule("id,soil\na,clay\nb,sand", refusal="no column of numbers")
def _nothing_left(case: RoleCase) -> Pass:
    """Every column has been set aside."""
    if case.undecided.any():
        return PASS
    raise case.no_numbers()


@ROLES.rule('[{"1": 2, "0": 1}, {"1": 5, "0": 3}]', features=["0", "1"])
def _keys_are_positions(case: RoleCase) -> Features | Pass:
    """The remaining keys of JSON objects are "0", "1", … in any order."""
    if case.profile.cells.ordered:
        return PASS
    columns = np.flatnonzero(case.undecided)
    keys = take(case.names, columns)
    return Features(columns[np.argsort(list(map(int, keys)))]) if set(keys) == set(numbered(len(keys))) else PASS


@ROLES.rule("id,x,y\na,1,2\nb,3,5", features=["x", "y"], metadata=[])
def _all_the_rest(case: RoleCase) -> Features:
    """Every column that is left is a feature."""
    return Features(np.flatnonzero(case.undecided), case.profile.cells.ordered)
