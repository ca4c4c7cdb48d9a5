"""How the training rows' metadata goes with their coordinates."""

import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from pydantic import model_validator

from lowdim.analysis.groups import categories, names_codes
from lowdim.analysis.tables import Page, Paging, free_names, make_room_for
from lowdim.errors import InvalidOption, NotAvailable, listed, quoted
from lowdim.io.vocabulary import means
from lowdim.labels import pick, split_choices, take
from lowdim.matrix import Array
from lowdim.methods.model import Model
from lowdim.numerics import envfit
from lowdim.numerics.parallel import slices, until_deadline
from lowdim.options import Names, option
from lowdim.resources import allowance, expect, report, reserve
from lowdim.table import Column, Table

STATISTICS = ["n", "r_squared", "p_value"]
BLOCK_CELLS = 2**23  # Of the fits that are permuted together.
_SEQUENCES = re.compile(r"(?i).*(order|day|week|month|depth|dose)s?")


class AssociationsQuery(Paging):
    """The options of `associations`."""

    components: Names = option((), "Components to fit and list. By default, the first two are fitted and all listed.")
    metadata_columns: Names = option(
        (), "By default, all but identifiers. `factor(name)` makes categories, and `number(name)` keeps numbers."
    )
    permutations: int = option(999, "How many random orders of the rows to try. 0 gives no p-values.", ge=0, le=10**6)
    seed: int = option(0, "Seeds the orders.", ge=0, le=2**53)

    @model_validator(mode="after")
    def _check_seed(self) -> Self:
        if self.says("seed") and not self.permutations:
            raise ValueError("permutations=0 draws nothing, so leave out seed")
        return self


@dataclass(frozen=True)
class Variable:
    """A metadata column, taken as numbers or as categories."""

    name: str
    column: Column
    is_category: bool

    def fit(self, axes: Array, n_fitted: int) -> tuple[int, envfit.Fit | None]:
        """Give the count of the rows that have a value, and the fit of those to axes × rows."""
        expect(cells=10 * axes.size, flops=6 * axes.shape[1] * n_fitted**2)
        values = categories(self.column)[1] if self.is_category else np.asarray(self.column)
        present = values >= 0 if self.is_category else np.isfinite(values)
        kind = envfit.FactorFit if self.is_category else envfit.VectorFit
        return int(present.sum()), kind.of(axes.compress(present, axis=1), n_fitted, values[present])


def associations_of(model: Model, query: AssociationsQuery) -> Page:
    """Give a row for each metadata column: its fit to some components together, and to each alone."""
    make_room_for(model.training_rows().scores)
    points = model.coordinates
    variables = _variables(points.metadata, query.metadata_columns)
    if query.components:
        points = points.select(list(dict.fromkeys(pick(query.components, points.columns, "component"))))
    n_fitted = len(points.columns) if query.components else min(2, len(points.columns))
    columns = [*STATISTICS, *free_names(points.columns, ["kind", *STATISTICS])]

    def table_of(chosen: list[Variable]) -> Table:
        kinds: Column = ["category" if variable.is_category else "number" for variable in chosen]
        values = _statistics(chosen, points.values, n_fitted, query)
        return Table(values, [variable.name for variable in chosen], columns, {"kind": kinds})

    return query.page_of(len(variables), lambda at: table_of(take(variables, at)))


def with_kind_first(model: Model, query: AssociationsQuery) -> Page:
    """Give the associations for a reply. A table's numbers are written before its metadata, so all become metadata."""
    page = associations_of(model, query)
    table = page.table
    columns = table.metadata | dict(zip(table.columns, table.values.T, strict=True))
    return replace(page, table=replace(table.select([]), metadata=columns))


def _statistics(variables: list[Variable], points: Array, n_fitted: int, query: AssociationsQuery) -> Array:
    """Give variables × (`STATISTICS`, then the axes), with NaN where there is no answer."""
    n_rows, n_axes = points.shape
    cells_a_fit = n_rows * (n_fitted + 2)
    block_size = max(1, BLOCK_CELLS // cells_a_fit)
    orders_bytes = 12 * max(n_rows, envfit.BATCH_CELLS) * allowance.get().threads
    reserve(
        6 * points.nbytes + 8 * cells_a_fit * min(block_size, len(variables)) + orders_bytes, "Name fewer components"
    )
    axes = np.ascontiguousarray(points.T) / np.abs(points).max()
    table = np.full((len(variables), len(STATISTICS) + n_axes), np.nan)
    for block in slices(len(variables), block_size):
        testable = {}
        for at in until_deadline(range(block.start, block.stop)):
            table[at, 0], fit = variables[at].fit(axes, n_fitted)
            if fit is not None:
                table[at, 1:] = fit.r_squared, np.nan, *fit.by_axis
                if query.permutations and not np.isnan(fit.r_squared):
                    testable[at] = fit
        if testable:
            for done, p_values in envfit.p_values(list(testable.values()), n_rows, query.permutations, query.seed):
                table[list(testable), 2] = p_values
                report((block.start + done * (block.stop - block.start)) / len(variables))
    return table


def require_metadata(metadata: dict[str, Column]) -> None:
    """Refuse a model that has no metadata to fit."""
    if not metadata:
        raise NotAvailable("This model has no metadata. Send a table about its samples to derive, as metadata.")


def _variables(metadata: dict[str, Column], choices: tuple[str, ...]) -> list[Variable]:
    require_metadata(metadata)
    if choices and (choices != ("all",) or "all" in metadata):
        known = [form.format(name) for name in metadata for form in ("{}", "factor({})", "number({})")]
        chosen = (variable for choice in split_choices(choices, known) for variable in _named(choice, metadata))
        return list({variable.name: variable for variable in chosen}.values())
    names = [name for name, column in until_deadline(metadata.items()) if not _is_identifier(name, column)]
    if not names:
        raise NotAvailable(
            f"This model's metadata only identifies its samples: {listed(list(metadata))}. "
            "Send more columns to derive, as metadata."
        )
    return [Variable(name, metadata[name], holds_categories(name, metadata[name])) for name in names]


def _named(choice: str, metadata: dict[str, Column]) -> list[Variable]:
    """Give the columns that a choice names, bare or within `factor(…)` or `number(…)`."""
    declared = None if choice in metadata else re.fullmatch(r"(factor|number)\((.+)\)", choice)
    known = list(metadata)
    names = [known[at] for at in pick([declared[2] if declared else choice], known, "metadata column")]
    if not declared:
        return [Variable(name, metadata[name], holds_categories(name, metadata[name])) for name in names]
    if declared[1] == "number" and (texts := [name for name in names if isinstance(metadata[name], list)]):
        raise InvalidOption(f"Column {quoted(texts[0])} holds text. Name it without number(…).", column=texts[0])
    return [Variable(f"{declared[1]}({name})", metadata[name], declared[1] == "factor") for name in names]


def holds_categories(name: str, column: Column) -> bool:
    """Numbers are codes only if they are whole, recur, and have a name such as `batch`."""
    if isinstance(column, list):
        return True
    if not (names_codes(name) or means(name, "class", "class among measurements", "label", "key")):
        return False
    numbers = column[np.isfinite(column)]
    return not (numbers % 1).any() and len(np.unique(numbers)) < len(numbers)


def _is_identifier(name: str, column: Column) -> bool:
    """Tell whether a column only tells rows apart: distinct text, distinct numbers named as an ID, or a row counter."""
    expect(objects=len(column))
    values = list(filter(None, column)) if isinstance(column, list) else column[np.isfinite(column)].tolist()
    if len(values) < 2 or len(set(values)) < len(values):
        return False
    if isinstance(column, list) or means(name, "label", "key"):
        return True
    counts_rows = column[0] in (0, 1) and bool((np.diff(column) == 1).all())
    return counts_rows and not (means(name, "date", "date if first") or _SEQUENCES.fullmatch(name))
