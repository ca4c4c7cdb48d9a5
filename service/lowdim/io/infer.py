"""From a table's `Schema` and the caller's options, to the role of each column. No value takes part.

`samples_in` tells which way round the table lies, and `infer_turn` how to turn one with its samples in columns. `infer`
then tells which column labels the rows, and which are features. Each time, options answer first, then the format, then
a model's plan, and last the names and types.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np

from lowdim.errors import FeatureMismatch, InvalidOption, InvalidTable, listed, quoted
from lowdim.io.cells import Purpose
from lowdim.io.options import Reading
from lowdim.io.plan import ReadPlan
from lowdim.io.schema import NUMBERS, WORDS, Kind, Schema, are_even
from lowdim.io.vocabulary import NAMED_COLUMNS, PLACES, TERMS, means, mostly_mean, tool_of
from lowdim.labels import (
    Labels,
    Numbered,
    are_names,
    as_labels,
    expand,
    lookup,
    matching,
    numbered,
    pick,
    pick_one,
    positions,
    present,
    split_choices,
    take,
)
from lowdim.resources import expect

SAMPLED = 200  # So many labels tell what all are like.

_MEASURE_FIRST = re.compile(rf"(?i)((?:.*[ _.])?(?:{TERMS['measure']})[ _.:]+).+")
_MEASURE_LAST = re.compile(rf"(?i).+?([ _.](?:{TERMS['measure']}))")


class Reason(Enum):
    """Why a column is metadata."""

    KNOWN = "an option, the format, its type or the tool that wrote it says so"
    WORDS = "it has had no number so far, and a later batch may bring none"
    IDENTIFIER = "named as an identifier"
    CLASS = "named as a class"
    DATE = "named as a date"
    LIST = "a list that is no vector of measurements"
    BOOLEAN = "booleans"


@dataclass(slots=True)
class Roles:
    """How to read a table that has its samples in rows. Columns are given by position."""

    names: Labels
    label: int | None
    features: Sequence[int]
    metadata: dict[int, Reason]
    ordered: bool = True
    """False if the order of the features means nothing, as with the keys of JSON objects."""

    @property
    def feature_names(self) -> Labels:
        """The names of the features, in their order."""
        at = self.features
        is_run = isinstance(at, range) and (are_names(self.names) or len(at) == len(self.names))
        names = take(self.names, slice(at[0], at[-1] + 1) if is_run and at else np.array(at, dtype=np.intp))
        return as_labels(names) if are_names(names) else names

    def as_options(self, schema: Schema) -> dict[str, Any]:
        """The options that give these roles under `strict`. A format's own index needs none."""
        label = None if self.label in (None, schema.index_column) else schema.names[self.label or 0] or None
        return {"samples_in": "rows", "id_column": label, "metadata_columns": [self.names[at] for at in self.metadata]}

    @property
    def id_column(self) -> str | None:
        """The name of the label column, if there is one and the columns have names."""
        return None if self.label is None or not are_names(self.names) else self.names[self.label]


@dataclass(slots=True)
class Turn:
    """How to turn a table that has its samples in columns. The result has a schema, and roles, of its own."""

    label: int | None
    """The column of the features' names."""
    samples: list[int]
    annotations: list[int]
    """Of the other columns, those that describe the features."""


def infer(schema: Schema, options: Reading, purpose: Purpose, plan: ReadPlan | None = None) -> Roles:
    """Give each column its role, in a table with its samples in rows. `plan` is that of the model that they are for."""
    if schema.is_bare and not (options.chooses_columns or purpose == "metadata"):
        return Roles(schema.names, None, range(schema.n_columns), {})
    wanted = _wanted(schema, plan)
    return _roles(schema, options, purpose, plan, wanted, _label(schema, options, purpose, plan, wanted))


def _wanted(schema: Schema, plan: ReadPlan | None) -> Sequence[int]:
    """The columns that a model takes by name, in its own order."""
    if not (plan and schema.has_header and plan.feature_set):
        return ()
    names, features = schema.names, plan.features
    start = names.index(features[0]) if features[0] in names else 0
    if names[start : start + len(features)] == features:
        return range(start, start + len(features))
    return [at for at in lookup(features, names) if at >= 0]


# Which way round


def samples_in(schema: Schema, options: Reading, purpose: Purpose, plan: ReadPlan | None) -> str | None:
    """Where the samples are, or None if nothing tells, and they are taken to be the rows."""
    if purpose == "metadata":
        return "rows"
    if said := options.samples_in or schema.samples_in:
        return said
    if purpose == "distances" or schema.lists or schema.n_features is not None:
        return "rows"
    if plan and (found := _samples_for(plan, schema)):
        return found
    if options.strict or schema.is_bare:
        return "rows"
    if are_names(known := schema.known_samples()) and (found := _side_with(known, schema)):
        return found
    return "columns" if _has_features_in_rows(schema) else None


def _samples_for(plan: ReadPlan, schema: Schema) -> str | None:
    """They lie across the model's features. Where those are not named, the fit's word holds if the shape allows."""
    if plan.feature_set and schema.has_header and all(plan.features[end] in schema.names for end in (0, -1)):
        return "rows"
    if plan.feature_set and not schema.is_bare and (side := _side_with(plan.features, schema)):
        return "rows" if side == "columns" else "columns"
    if plan.options.samples_in == "columns" and (schema.is_flat or schema.n_rows != len(plan.features)):
        return None
    return plan.options.samples_in


def _side_with(labels: Labels, schema: Schema) -> str | None:
    """The side that has more of these labels, unless few are on either."""
    sought = set(labels)
    if not sought:
        return None
    across = len(sought.intersection(schema.names if schema.has_header else ()))
    if across == len(sought):
        return "columns"
    named = feature_column(schema)
    down = max(
        len(sought.intersection(rows)) for rows in (row_labels(schema), () if named is None else schema.labels(named))
    )
    if 2 * max(across, down) <= min(len(sought), schema.n_columns if across > down else schema.n_rows):
        return None
    return "columns" if across > down else "rows"


def _has_features_in_rows(schema: Schema) -> bool:
    """The first column is named as `gene_id` or `Wavelength` is, or the labels on both sides show it."""
    at = feature_column(schema)
    if at is not None and means(schema.names[at], "features", "axis"):
        follows_row_numbers = at == 1 and not schema.names[0] and schema.kinds[0] in NUMBERS
        has_other_labels = schema.index_column is not None or bool(schema.index and not schema.index[0].isdigit())
        if at == schema.index_column or ((at == 0 or follows_row_numbers) and not has_other_labels):
            return True
    rows = row_labels(schema)
    if len({label for label in (*rows[:5], *rows[-5:]) if means(label, "unassigned reads")}) > 1:
        return True
    return mostly_mean(number_columns(schema), "sample") and mostly_mean(rows[:SAMPLED], "gene")


def feature_column(schema: Schema) -> int | None:
    """The first column that is named as features are, and holds a different one in most rows."""
    names = schema.names[:NAMED_COLUMNS] if schema.has_header else ()
    further = (at for at in range(3, len(names)) if schema.kinds[at] in WORDS and means(names[at], "features"))
    for at in [*([] if schema.index_column is None else [schema.index_column]), *range(min(3, len(names))), *further]:
        name, kind = schema.names[at], schema.kinds[at]
        if means(name, "axis"):
            if len(steps := schema.steps(at)) and ((steps > 0).all() or (steps < 0).all()):
                return at
        elif means(name, "features") or (means(name, "features or samples") and (kind in WORDS or means(name, "key"))):
            some = schema.labels(at)[: 10 * SAMPLED]
            if kind != Kind.FRACTION and 3 * len(set(some)) > 2 * len(some):
                return at
    return None


def row_labels(schema: Schema) -> Sequence[str | None]:
    """The labels that the format carries, or else a first column of text."""
    at = schema.index_column or 0
    return schema.index or (schema.labels(at) if schema.kinds[at] not in NUMBERS else ())


def number_columns(schema: Schema) -> list[str]:
    """The names of some columns of numbers, past the corner."""
    some = range(1, min(SAMPLED, schema.n_columns)) if schema.has_header else ()
    return [schema.names[at] for at in some if schema.kinds[at] in NUMBERS]


def places_features(names: Labels) -> bool:
    """Whether the first columns place a gene or a peak, as `chr` and `start`, or `mz` and `rt` do."""
    return any(all(any(means(name, term) for name in names[:10]) for term in pair) for pair in PLACES)


# The labels


def _label(
    schema: Schema, options: Reading, purpose: Purpose, plan: ReadPlan | None, wanted: Collection[int] = ()
) -> int | None:
    """The column of row labels, if there is one."""
    names = schema.names
    if options.id_column is not None:
        return pick_one(options.id_column, names, "column", "id_column")
    if plan and plan.id_column and plan.id_column in names:
        return names.index(plan.id_column)
    if schema.index_column is not None:
        return schema.index_column
    if schema.n_features is not None or (schema.index and are_names(as_labels(schema.index))):
        return None
    if len(wanted) == schema.n_columns:
        return None
    taken = {*present([*options.features, *options.metadata_columns], names)} if options.chooses_columns else ()
    first = 0 if names[0] else next(iter(schema.in_use()), 0)
    has_corner = not names[first]
    if options.strict:
        return first if has_corner else None
    free = [at for at in _others(wanted, min(NAMED_COLUMNS, schema.n_columns) * schema.has_header) if at not in taken]
    if (tool := tool_of(names)) and (at := names.index(tool.label)) in free:
        return at

    def holds_labels(at: int) -> bool:
        """Further right, `ID` may be a diameter, or among distances Idaho. Beside a model's features it is neither."""
        return at == first or bool(wanted) or (purpose != "distances" and schema.kinds[at] != Kind.FRACTION)

    named = next((at for at in free if means(names[at], "label") and holds_labels(at)), None)
    if has_corner:  # pandas and R write row numbers under it, which only stand in for want of labels.
        is_better = named is not None and schema.kinds[first] == Kind.WHOLE and schema.tells_rows_apart(named)
        return named if is_better else first
    if named is not None:
        return named
    if purpose == "new rows":
        keys = (at for at in free if means(names[at], "key") and (wanted or schema.kinds[at] != Kind.FRACTION))
        if (named := next(keys, None)) is not None or not schema.ordered:
            return named
    if first in taken or first in wanted:
        return None
    kind = schema.kinds[first]
    is_beside_a_square = purpose == "distances" and len(schema.in_use()) == schema.n_rows + 1
    if kind in WORDS or (kind == Kind.WHOLE and _numbers_the_rows(names[first])) or is_beside_a_square:
        return first if purpose == "new rows" or schema.tells_rows_apart(first) else None
    return None


def _numbers_the_rows(name: str) -> bool:
    return means(name, "key", "label if first", "features")


def _others(columns: Collection[int], count: int) -> list[int]:
    """The first so many columns, but for these."""
    if isinstance(columns, range):
        return [*range(min(columns.start, count)), *range(columns.stop, count)]
    return sorted(set(range(count)).difference(columns))


# Features and metadata


def _roles(
    schema: Schema, options: Reading, purpose: Purpose, plan: ReadPlan | None, wanted: Sequence[int], label: int | None
) -> Roles:
    is_complete = plan and plan.ignores_others and len(wanted) == len(plan.features) and _is_whole_list(schema, wanted)
    if is_complete and not (options.chooses_columns or options.chooses_samples or options.strict):
        return Roles(schema.names, label, wanted, {})  # The other columns stay unread.
    expect(objects=10 * schema.n_columns)
    names = _names(schema, label)
    said = pick([*options.metadata_columns, *options.exclude_features], names, "column")
    taken = {label, *said}
    free = [at for at in schema.in_use() if at not in taken]
    reasons, ordered = dict[int, Reason](), schema.ordered
    if options.features:
        features, ordered = _chosen(schema, options, names, free), True
    elif purpose == "metadata":
        features = []
    elif plan and wanted:
        features = [at for at in wanted if at not in taken] + _beside_a_model(
            schema, options, plan, names, free, wanted
        )
    elif schema.n_features is not None:
        features = [at for at in free if at < schema.n_features]
    elif options.strict:
        features = free[schema.annotation_rows :]
    elif vector := _vector(schema, plan, names, free):
        features, ordered = vector, True
    else:
        nested = (names[at] for at in free if schema.kinds[at] == Kind.NESTED)
        _require_flat(options, [name for name in nested if not means(name, "tags")])
        reasons = _set_aside(schema, purpose, names, free, is_for_a_model=plan is not None)
        features = [at for at in free if at not in reasons]
        if plan and options.kept and len(features) != len(plan.features):
            features = _without_kept(options, names, features)
    if not (ordered or wanted) and {names[at] for at in features} == set(numbered(len(features))):
        features, ordered = sorted(features, key=lambda at: int(names[at])), True  # The keys are "0", "1", …
    if not features and purpose != "metadata":
        raise InvalidTable(
            f"The table has no column of numbers; its columns are {listed(names)}. "
            "Check the delimiter and decimal options, and that the file was sent with --data-binary."
        )
    others = sorted({*said, *free} - {label, *features})
    if purpose == "new rows" and options.samples and label is not None:  # Labels that repeat may be named as groups.
        others.append(label)
    is_run = bool(features) and features == list(range(features[0], features[-1] + 1))
    metadata = {at: reasons.get(at, Reason.KNOWN) for at in others}
    return Roles(names, label, range(features[0], features[-1] + 1) if is_run else features, metadata, ordered)


def _set_aside(
    schema: Schema, purpose: Purpose, names: Labels, free: list[int], *, is_for_a_model: bool
) -> dict[int, Reason]:
    """The columns that are metadata by their type or their name. Every other one is a feature."""
    kinds = schema.kinds
    if purpose == "distances":
        return {at: Reason.KNOWN for at in free if kinds[at] in (Kind.TEXT, Kind.BOOLEAN)}
    by_type = {
        Kind.TEXT: Reason.WORDS,
        Kind.CODE: Reason.KNOWN,
        Kind.NESTED: Reason.KNOWN,
        Kind.BOOLEAN: Reason.BOOLEAN,
    }
    if schema.has_header and not is_for_a_model:
        by_type[Kind.EMPTY] = Reason.WORDS
    aside = {at: by_type[Kind(kinds[at])] for at in free if kinds[at] in by_type}
    aside |= {at: Reason.LIST for places in schema.lists for at in places}
    aside |= dict.fromkeys(_not_measured(schema, names), Reason.KNOWN)

    numbers = [at for at in free if at not in aside]
    has_fractions = any(kinds[at] == Kind.FRACTION for at in numbers)
    named: dict[int, Reason] = {}
    for place, at in enumerate(numbers[:NAMED_COLUMNS] if schema.has_header else ()):
        name, is_whole, is_first = names[at], kinds[at] == Kind.WHOLE, place == len(named)
        if is_whole and (means(name, "label", "key") or (at == free[0] == 0 and _numbers_the_rows(name))):
            named[at] = Reason.IDENTIFIER
        elif is_whole and (means(name, "class") or (has_fractions and means(name, "class among measurements"))):
            named[at] = Reason.CLASS
        elif kinds[at] in NUMBERS and (means(name, "date") or (is_first and means(name, "date if first"))):
            named[at] = Reason.DATE
    if len(numbers) - len(named) < 2:  # A class or a date is then what there is to analyse.
        named = {at: reason for at, reason in named.items() if reason == Reason.IDENTIFIER}
    if len(numbers) == len(named):
        aside = {at: reason for at, reason in aside.items() if reason != Reason.BOOLEAN}
    return aside | named


def _not_measured(schema: Schema, names: Labels) -> list[int]:
    """The columns that a tool or a format adds; and the counts of reads that are no gene's, or of all genes."""
    found = list(range(schema.annotation_rows))
    if not schema.has_header:
        return found
    if tool := tool_of(names):
        found += [at for at, name in enumerate(names) if re.fullmatch(tool.own_columns, name)]
    places, terms = range(len(names)), ("unassigned reads", "total")[: 1 + schema.is_turned]
    return found + [at for at in (*places[:5], *places[-5:]) if means(names[at], *terms)]


def _vector(schema: Schema, plan: ReadPlan | None, names: Labels, free: list[int]) -> list[int]:
    """The places of the one column of lists that is an embedding, which other numbers only describe.

    Beside fractions, a list of whole numbers is one only if its name says so.
    """
    if not schema.lists:
        return []
    kinds, listed_places, is_free = schema.kinds, {at for places in schema.lists for at in places}, set(free)
    scalars = [at for at in free if at not in listed_places and kinds[at] in NUMBERS]
    vectors = {}
    for places in schema.lists:
        name = names[places[0]].removesuffix("[0]")
        is_like_one = any(kinds[at] == Kind.FRACTION for at in places) or means(name, "vector")
        is_outweighed = any(kinds[at] == Kind.FRACTION for at in scalars)
        if is_like_one or not (scalars and is_outweighed):
            vectors[name] = [at for at in places if at in is_free]
    if len(vectors) > 1:
        raise InvalidTable(
            f"The columns {listed(list(vectors))} each hold lists of numbers. Name those to analyse in features.",
            column=next(iter(vectors)),
            fixes=[*({"features": [name]} for name in vectors), {"features": list(vectors)}],
        )
    name, vector = next(iter(vectors.items()), ("", []))
    others = [names[at] for at in scalars if not (kinds[at] == Kind.WHOLE and means(names[at], "label", "key"))]
    if plan and not plan.feature_set and len(vector) == len(others) == len(plan.features):
        raise InvalidTable(
            f"The model's {len(others):,} features have no names, and could be either the lists in {quoted(name)} or "
            f"the columns {listed(others)}. Name them in features.",
            column=name,
            fixes=[{"features": others}, {"features": [name]}],
        )
    return vector


def _chosen(schema: Schema, options: Reading, names: Labels, free: list[int]) -> list[int]:
    """The columns that `features` names. The name of a column of lists stands for `name[0]`, `name[1]`, ….

    A wildcard passes over words and over columns that have another role, and `*` alone over booleans too.
    """
    choices = split_choices(options.features, names)
    if lists := {name.removesuffix("[0]") for name in names if name.endswith("[0]")} & set(choices):
        places = [name for name in names if name.rpartition("[")[0] in lists]
        choices = [name for name in choices if name not in lists] + places
    outright, is_free = set(lookup(choices, names)), set(free)
    by_part = set(present([choice for choice in choices if choice != "*"], names))

    def fits_a_wildcard(at: int) -> bool:
        kind = schema.kinds[at]
        is_words = kind in (Kind.TEXT, Kind.NESTED) or (kind == Kind.CODE and schema.has_words(at))
        return at in is_free and not is_words and (kind != Kind.BOOLEAN or at in by_part)

    chosen = [at for at in pick(choices, names, "column") if at in outright or fits_a_wildcard(at)]
    if clash := [names[at] for at in chosen if at not in is_free]:
        raise InvalidOption(
            f"Column {quoted(clash[0])} cannot be a feature, and also labels or metadata. Name it once."
        )
    if not chosen:
        raise InvalidOption("No number column fits features. Check its wildcards against the names of the columns.")
    return chosen


def _beside_a_model(
    schema: Schema, options: Reading, plan: ReadPlan, names: Labels, free: list[int], wanted: Sequence[int]
) -> list[int]:
    """The other columns that would have been features at a fit. The model decides what becomes of them."""
    known, is_wanted = set(plan.metadata_columns), set(wanted)
    others = _without_kept(options, names, [at for at in free if at not in is_wanted and names[at] not in known])
    if options.strict and others:
        extra = [names[at] for at in others]
        raise FeatureMismatch(
            f"The columns {listed(extra)} were not in the fit, and strict=true takes no others. Leave them out, or "
            "list them in metadata_columns.",
            column=extra[0],
            fixes=[{"metadata_columns": [*options.metadata_columns, *extra]}],
        )
    numbers = [at for at in others if schema.kinds[at] in NUMBERS and at < (schema.n_features or schema.n_columns)]
    aside = _set_aside(schema, "new rows", names, sorted({*numbers, *wanted}), is_for_a_model=True)
    return [at for at in numbers if aside.get(at, Reason.LIST) == Reason.LIST]


def _without_kept(options: Reading, names: Labels, columns: list[int]) -> list[int]:
    """Leave out those that `keep_columns` names, and the places of its lists."""
    if not options.kept:
        return columns
    whole = [name.rpartition("[")[0] if name.endswith("]") else name for name in names]
    kept = {*expand(options.kept, whole), *(names[at] for at in present(options.kept, names))}
    return [at for at in columns if names[at] not in kept and whole[at] not in kept]


def _require_flat(options: Reading, nested: list[str]) -> None:
    """Structures or bytes may hold measurements, which must not be left out in silence."""
    if nested:
        raise InvalidTable(
            f"The columns {listed(nested)} hold structures or bytes, which are not read as numbers. Spread them into "
            "columns or lists of numbers, or list them in metadata_columns.",
            column=nested[0],
            fixes=[{"metadata_columns": [*options.metadata_columns, *nested]}],
        )


def _is_whole_list(schema: Schema, wanted: Sequence[int]) -> bool:
    """Whether no list goes on past the model's last feature."""
    return not any(wanted[-1] in places[:-1] for places in schema.lists)


def _names(schema: Schema, label: int | None) -> Labels:
    """A name for each column. Without a header, they count from the first that does not hold the labels."""
    if not schema.has_header:
        return Numbered(range(-1, schema.n_columns - 1)) if label == 0 else schema.names
    return [name or ("" if at == label else f"Unnamed: {at}") for at, name in enumerate(schema.names)]


# Samples in columns


def infer_turn(schema: Schema, options: Reading, plan: ReadPlan | None) -> Turn:
    """Tell the columns that are samples from the one that names the features, and from those that describe them."""
    names, kinds, label = schema.names, schema.kinds, _feature_names(schema, options)
    expect(objects=10 * schema.n_columns)
    known, said = positions(names), {*expand(options.metadata_columns, names)}
    free = [at for at in schema.in_use() if at != label and names[at] not in said]
    choices = split_choices(options.samples, known)
    if plan and not choices:
        choices = [choice for choice in plan.options.samples if _family(choice) and matching(choice, known)]
    if is_chosen := bool(choices) and all(matching(choice, known) for choice in choices):
        chosen = set(expand(choices, names))
        samples = [at for at in free if names[at] in chosen and (names[at] in choices or kinds[at] != Kind.TEXT)]
    elif options.strict:
        samples = [at for at in free if at not in schema.annotation_columns]
    else:
        samples = _measured(schema, plan, label, free, must_be_alike=not choices)

    def describes(at: int) -> bool:
        """A sample that `samples` did not choose does not."""
        is_declared = at in schema.annotation_columns or names[at] in said or kinds[at] in WORDS
        return not (is_chosen and options.samples) or is_declared or means(names[at], "annotation", "key")

    others = (at for at in _others(samples, schema.n_columns) if at != label and names[at] and kinds[at] != Kind.EMPTY)
    return Turn(label, samples, list(filter(describes, others)))


def _feature_names(schema: Schema, options: Reading) -> int | None:
    """The column of the features' names. They may repeat, and may be gene numbers or wavelengths."""
    if options.id_column is not None or options.strict:
        return _label(schema, options, "features", None)
    named, has_words = feature_column(schema), schema.kinds[0] in (Kind.TEXT, Kind.CODE)
    if named is not None and not (schema.index or (named and has_words)):
        return named
    if (label := _label(schema, options, "features", None)) is not None or schema.index:
        return label
    return 0 if has_words or (schema.n_rows > 7 and are_even(schema.steps(0))) else None


def _measured(
    schema: Schema, plan: ReadPlan | None, label: int | None, free: list[int], *, must_be_alike: bool
) -> list[int]:
    """The columns that hold a sample's measurements, going by their types and names."""
    names, kinds = schema.names, schema.kinds
    as_at_the_fit = set(plan.annotation_columns if plan else ())

    def is_no_sample(at: int) -> bool:
        name, kind = names[at], kinds[at]
        is_declared = at in schema.annotation_columns or at >= (schema.n_features or schema.n_columns)
        is_words = kind in (Kind.TEXT, Kind.BOOLEAN, Kind.NESTED) or (kind == Kind.CODE and schema.has_words(at))
        is_key = (at < 4 and kind not in (Kind.FRACTION, Kind.FAULTY) and means(name, "key")) or (
            not name and at < (label or 0)
        )
        return is_declared or is_words or is_key or (kind == Kind.EMPTY and schema.has_header)

    columns = [at for at in free if not is_no_sample(at)]
    features = schema.index or () if label is None else schema.labels(label)
    are_genes = feature_column(schema) is not None or mostly_mean(features[:SAMPLED], "gene") or places_features(names)
    annotations = {at for at in columns if are_genes and means(names[at], "annotation")}
    samples = [at for at in columns if at not in annotations and names[at] not in as_at_the_fit]
    if not samples:
        raise InvalidTable(f"The table has no column of numbers to take for a sample; it has {listed(names)}.")
    if must_be_alike:
        _require_one_measure([names[at] for at in samples])
        among = (at for at in sorted(annotations) if samples[0] < at < samples[-1] and names[at] not in as_at_the_fit)
        if unclear := [names[at] for at in among]:
            raise InvalidTable(
                f"The columns {listed(unclear)} may be samples, or may describe the features. Name all samples in "
                "samples.",
                column=unclear[0],
                fixes=[{"samples": [names[at] for at in sorted(some)]} for some in (samples, {*samples, *annotations})],
            )
    return samples


def _family(name: str) -> str | None:
    """The wildcard for all columns of one measure, such as `*_num` or `LFQ *`, if a name has one."""
    if found := _MEASURE_LAST.fullmatch(name):
        return f"*{found[1]}"
    return f"{found[1]}*" if (found := _MEASURE_FIRST.fullmatch(name)) else None


def _require_one_measure(names: list[str]) -> None:
    """Refuse columns that come in families such as `a_num`, `a_frac`, or of which one family stands among others."""
    families: dict[str, list[str]] = defaultdict(list)
    for name in names:
        if family := _family(name):
            families[family].append(name)
    size = max(map(len, families.values()), default=0)
    if size < 2 or size == len(names):
        return
    largest = [key for key in families if 2 * len(families[key]) > size]
    largest.sort(key=lambda key: not means(key, "normalised measure"))
    known = positions(names)
    choices = [[key] if matching(key, known) == families[key] else families[key] for key in largest]
    raise InvalidTable(
        f"Not every column seems to be a sample: some are of the kinds {listed(largest)}. Name those of one kind in "
        "samples, or set samples=* if each column is a sample.",
        fixes=[*({"samples": choice} for choice in choices), {"samples": ["*"]}],
    )
