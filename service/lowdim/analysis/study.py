"""The design of a study: what a test's `group`, `terms` and `strata` mean among the samples' metadata."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from lowdim.analysis.formula import Product, Variable, parse_terms, variables_of
from lowdim.analysis.groups import categories, groups_of
from lowdim.errors import Caution, DegenerateData, InvalidOption, MissingValues, cell, listed, quoted, shorten
from lowdim.io.numbers import numbers_of
from lowdim.labels import take
from lowdim.matrix import Array
from lowdim.methods.distances import Measuring
from lowdim.numerics.design import Design, Term
from lowdim.table import Table


@dataclass(frozen=True)
class Study:
    """A design, with the names that the reply gives its parts."""

    design: Design
    names: dict[Term, str]
    groups: list[str] | None
    """The categories, if the design is one factor."""
    strata: Array | None
    warnings: list[Caution]
    columns: list[str]
    """Those of the metadata that it uses."""

    def still_open(self, warnings: list[Caution], options: Measuring) -> list[Caution]:
        """The warnings about a table, but for one that its design's own columns were set aside."""
        meant = {*self.columns, *options.metadata_columns}
        return [one for one in warnings if one.code != "set_aside" or not meant >= {*one.fixes[-1]["metadata_columns"]}]


def one_way(table: Table, group: str, strata: str | None, options: Measuring) -> Study:
    """Read the design of one column of categories."""
    names, codes = groups_of(table, group)
    blocks = _strata(table, strata)
    _require_complete(table, {**blocks, group: codes}, options.exclude)
    if not 1 < len(names) < len(table):
        raise DegenerateData(
            f"Column {quoted(group)} puts {len(table):,} samples in {len(names):,} groups. "
            "Choose a column of categories, with at least two groups and several samples in some.",
            column=group,
        )
    design = Design.one_way(codes)
    return Study(design, {design.terms[0]: group}, names, blocks.get(strata or ""), [], [group, *blocks])


def with_terms(table: Table, texts: Sequence[str], strata: str | None, options: Measuring) -> Study:
    """Read the design of a list of terms."""
    products = _products(table, texts, options)
    values = {variable: _values(table, variable) for variable in variables_of(products)}
    blocks = _strata(table, strata)
    _require_complete(table, blocks | {variable.column: own for variable, own in values.items()}, options.exclude)
    for variable, own in values.items():
        _require_informative(variable, own)
    places = {variable: at for at, variable in enumerate(values)}
    names = {frozenset(places[variable] for variable in term): ":".join(map(str, term)) for term in products}
    (first, own), *others = values.items()
    groups = None if others or _is_continuous(own) else categories(table.metadata[first.column])[0]
    warnings = [warning for pair in values.items() for warning in _about_reading(table, *pair)]
    design, columns = Design(list(values.values()), list(names)), [*blocks, *(variable.column for variable in values)]
    return Study(design, names, groups, blocks.get(strata or ""), warnings, columns)


def read_as_terms(table: Table, group: str) -> list[Product]:
    """Give the terms that a `group` would be in `terms`, or none."""
    with suppress(InvalidOption):
        return parse_terms([group], list(table.metadata))
    return []


def _products(table: Table, texts: Sequence[str], options: Measuring) -> list[Product]:
    """Parse the terms. A number column beside the features is one of them, until the caller says otherwise."""
    try:
        return parse_terms(texts, list(table.metadata))
    except InvalidOption as error:
        if options.metric == "precomputed" or table.read_as.samples_in != "rows":
            raise
        try:
            named = variables_of(parse_terms(texts, [*table.metadata, *table.columns]))
        except InvalidOption:
            raise error from None
    features = list(dict.fromkeys(variable.column for variable in named if variable.column not in table.metadata))
    raise InvalidOption(
        f"terms takes metadata, and these were read as features: {listed(features)}. Name them in metadata_columns.",
        column=features[0],
        fixes=[{"metadata_columns": [*options.metadata_columns, *features]}],
    )


def _values(table: Table, variable: Variable) -> Array:
    """Give a variable as floats if it is continuous, or else as the numbers of its categories."""
    column = table.metadata[variable.column]
    return categories(column)[1] if variable.is_factor or isinstance(column, list) else column.astype(np.float64)


def _is_continuous(values: Array) -> bool:
    return values.dtype.kind == "f"


def _strata(table: Table, strata: str | None) -> dict[str, Array]:
    """Give each sample's stratum under the name that the caller used, or nothing."""
    if strata is None:
        return {}
    named = variables_of(read_as_terms(table, strata))
    return {strata: categories(table.column(named[0].column if len(named) == 1 else strata, "strata"))[1]}


def _require_complete(table: Table, columns: Mapping[str, Array], exclude: Sequence[str]) -> None:
    gaps = {name: ~np.isfinite(values) if _is_continuous(values) else values < 0 for name, values in columns.items()}
    if not len(lacking := np.flatnonzero(np.any(list(gaps.values()), axis=0))):
        return
    at = table.index[int(lacking[0])], next(name for name, gap in gaps.items() if gap[lacking[0]])
    raise MissingValues(
        f"There is no value at {cell(*at)}. {len(lacking):,} of {len(table):,} samples have such a gap. "
        "Fill them, or leave those samples out with exclude.",
        *at,
        fixes=[{"exclude": [*exclude, *take(table.index, lacking)]}] if len(table) - len(lacking) > 2 else [],
    )


def _require_informative(variable: Variable, values: Array) -> None:
    name = variable.column
    if np.allclose(values, values[0], rtol=1e-15, atol=0):
        fault = "has the same value for every sample, so it explains nothing"
    elif not _is_continuous(values) and values.max() + 1 == len(values):
        fault = "has a different category for every sample, like an identifier, so it would explain everything"
    else:
        return
    raise DegenerateData(f"Column {quoted(name)} {fault}. Leave it out of terms.", column=name)


def _about_reading(table: Table, variable: Variable, values: Array) -> Iterator[Caution]:
    """Warn of codes that are taken as numbers, and of numbers that stray text has made categories."""
    name = variable.column
    if _is_continuous(values):
        if cure := _cure_for_codes(table, name, values):
            yield Caution(
                code="codes_as_numbers", detail=f"{quoted(name)} is taken as continuous, with one slope. {cure}"
            )
    elif not variable.is_factor:
        levels = categories(table.metadata[name])[0]
        words = take(levels, np.flatnonzero(~np.isfinite(numbers_of(levels, table.read_as.decimal or "."))))
        if 0 < 4 * len(words) < len(levels):
            detail = (
                f"{quoted(name)} is taken as {len(levels):,} categories, since besides numbers it holds "
                f"{listed(words, 4)}. If it is a measurement, correct those cells."
            )
            yield Caution(code="numbers_as_categories", detail=detail)


def _cure_for_codes(table: Table, name: str, numbers: Array) -> str | None:
    """Codes are whole numbers that count the samples, or that `group` would take. With two, both readings agree."""
    count = len(np.unique(numbers))
    if count < 3 or (numbers % 1).any():
        return None
    if count == len(numbers):
        return "If it only numbers the samples, leave it out." if np.ptp(numbers) < count else None
    try:
        groups_of(table, name)
    except InvalidOption:
        return None
    return f"If its {count:,} numbers are codes of groups, write factor({shorten(name)})."
