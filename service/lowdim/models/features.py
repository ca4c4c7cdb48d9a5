"""Making features ready for analysis, at the fit and in the same way for new rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from lowdim.errors import DegenerateData, Fix, InvalidTable, MissingValues, cell, quoted
from lowdim.io.options import Expected, Reading
from lowdim.models import cautions, mistakes
from lowdim.models.options import Preparing
from lowdim.models.summary import Caution, Input, first
from lowdim.numerics.impute import Imputer, iterate
from lowdim.numerics.parallel import CACHE_CELLS, each, row_blocks
from lowdim.numerics.preprocess import ACROSS_THE_ROW, Preprocess, out_of_range, preprocess
from lowdim.options import Chosen, Missing
from lowdim.resources import claim
from lowdim.table import Array, Labels, Table, require_samples, require_unique

LARGEST = 1e145  # Sums of squares stay within float64.
FIT_CURE = "Set missing=drop to leave such rows out, or missing=mean or missing=iterative to fill the cells."


@dataclass(frozen=True)
class Layout:
    """What the training table held beside its features, to read later tables alike."""

    id_column: str | None = None
    other_columns: list[str] = field(default_factory=list)
    na_values: list[str] = field(default_factory=list)

    def applied_to(self, options: Chosen) -> Chosen:
        """What meant missing at the fit still does."""
        if not self.na_values or options.says("na_values"):
            return options
        return options.model_copy(update={"na_values": tuple(self.na_values)})


@dataclass(frozen=True)
class Origin:
    """Where a training table came from: what the caller is told, and what the model remembers."""

    input: Input
    layout: Layout


def origin_of(table: Table, options: Reading, *, distances: bool = False) -> Origin:
    found = {name: value for name, value in vars(table.read_as).items() if name != "ordered"}
    features = [] if distances else first(table.columns)
    described = Input(**found, features=features, metadata_columns=first(list(table.metadata)))
    return Origin(described, Layout(table.read_as.id_column, list(table.metadata), list(options.na_values)))


@dataclass(frozen=True)
class Features:
    names: Labels
    layout: Layout
    missing: Missing
    missing_counts: Array
    preprocess: Preprocess
    pseudocount: float
    raw_means: Array | None
    """Of the cells as they were sent. None where the model's own means are the same."""
    imputer: Imputer | None = None
    floors: Array | None = None
    """The least value seen in each feature, which keeps iterative fills within what `preprocess` accepts."""

    @cached_property
    def expected(self) -> Expected:
        return Expected(self.names, self.layout.id_column)

    def filled(self, table: Table, missing: Array, imputer: Imputer) -> Table:
        values = imputer.fill(table.values, missing)
        if self.floors is not None:
            values = np.where(missing, np.maximum(values, self.floors), values)
        return replace(table, values=values)

    def unknown_cells(self, missing: Array) -> Array:
        """Mark the cells that are not known after preprocessing: one gap can leave a row's total unknown."""
        return missing | missing.any(axis=1, keepdims=True) if self.preprocess in ACROSS_THE_ROW else missing

    def preprocessed(self, table: Table) -> Table:
        if self.preprocess == "none" or not len(table):
            return table
        claim(memory=3 * 8 * table.values.size, seconds=table.values.size * 1e-8)
        outside, need = out_of_range(table.values, self.preprocess, self.pseudocount)
        if outside.any():
            at = table.locate(outside)
            raise InvalidTable(f"preprocess={self.preprocess} cannot take {cell(*at)}. It needs {need}.", *at)
        if self.preprocess in ("relative", "hellinger") and not (used := np.any(table.values, axis=1)).all():
            row = table.index[int(used.argmin())]
            raise DegenerateData(f"Row {quoted(row)} is all zeros, so it has no proportions. Leave it out.", row)
        return replace(table, values=preprocess(table.values, self.preprocess, self.pseudocount))


@dataclass(frozen=True)
class Prepared:
    table: Table
    features: Features
    cautions: list[Caution]
    missing: Array | None
    """Marks the cells that were filled."""


def prepare(table: Table, options: Preparing, layout: Layout, *, center: bool = True) -> Prepared:
    require_unique(table.index, "row")
    mistakes.refuse_summary_rows(table, options.exclude)
    if options.samples_in is None:
        mistakes.refuse_covariances(table)
    noticed = list(cautions.about_table(table)) if len(table) else []
    complete, missing, counts = screen(table, options.missing, fixes=[{"missing": "drop"}, {"missing": "mean"}])
    noticed += cautions.dropped(len(table) - len(complete))
    require_samples(len(complete), dropped=len(table) - len(complete))
    features = Features(table.columns, layout, options.missing, counts, options.preprocess, options.pseudocount, None)
    if missing is None and options.missing == "iterative":  # New rows may still have holes to fill.
        missing = np.zeros(complete.values.shape, dtype=bool)
    if missing is not None:
        claim(memory=5 * 8 * complete.values.size)
        features, converged = _with_imputer(features, complete, missing, options, center)
        complete = features.filled(
            complete, missing, features.imputer or Imputer.by_mean(np.asarray(features.raw_means))
        )
        if not converged:
            detail = "The filled cells were still changing when the rounds ran out. Try a smaller n_components."
            noticed.append(Caution(code="not_converged", detail=detail))
    elif options.preprocess != "none":
        features = replace(features, raw_means=complete.values.mean(axis=0, dtype=np.float64))
    return Prepared(
        features.preprocessed(complete), features, noticed, missing if missing is not None and missing.any() else None
    )


def screen(
    table: Table, policy: Missing, cure: str = FIT_CURE, fixes: Sequence[Fix] = ()
) -> tuple[Table, Array | None, Array]:
    """The rows that take part, their missing cells (None if there are none), and each feature's count of those."""
    missing = find_missing(table)
    if missing is None:
        return table, None, np.zeros(table.values.shape[1], np.int64)
    counts = missing.sum(axis=0)
    if counts.max() == len(table) > 1 and cure == FIT_CURE:
        at = table.index[0], table.columns[int(counts.argmax())]
        raise MissingValues(
            f"Column {quoted(at[1])} has no values at all. List it in metadata_columns, or remove it.", *at
        )
    if policy == "error" and cure != FIT_CURE and len(table.columns) > 1 and (empty := missing.all(axis=1)).any():
        at = table.index[int(empty.argmax())], table.columns[0]
        raise MissingValues(f"Row {quoted(at[0])} has no values at all. Remove such rows. {cure}", *at, fixes)
    if policy == "error":
        at = table.locate(missing)
        total = "A cell is missing:" if counts.sum() == 1 else f"{counts.sum():,} cells are missing, such as"
        raise MissingValues(f"{total} {cell(*at)}. {cure}", *at, fixes)
    if policy == "drop":
        claim(memory=2 * table.values.nbytes)
        return table.rows(np.flatnonzero(~missing.any(axis=1))), None, counts
    return table, missing, counts


def find_missing(table: Table) -> Array | None:
    """Marks the missing cells, and refuses numbers that are too large to square."""
    values = table.values

    blocks = [values] if values.size <= CACHE_CELLS else [values[at] for at in row_blocks(values.shape)]
    if all(each(_is_ordinary, blocks)):
        return None
    if (extreme := np.abs(values) >= np.float64(LARGEST)).any():
        at = table.locate(extreme)
        raise InvalidTable(f"The number at {cell(*at)} is infinite, or beyond 1e145. Send finite numbers.", *at)
    missing: Array = np.isnan(values)
    return missing if missing.any() else None


def _is_ordinary(block: Array) -> bool:
    """One fast pass. NaN fails the comparison too."""
    squares = np.vdot(block, block) if block.flags.c_contiguous else np.einsum("ij,ij->", block, block)
    return float(squares) < LARGEST**2


def _means(table: Table) -> Array:
    # About a value of the column's own, so that a constant column is filled with exactly that constant.
    origin = np.nanmin(table.values, axis=0).astype(np.float64)
    means: Array = origin + np.nanmean(table.values - origin, axis=0)
    return means


def _with_imputer(
    features: Features, table: Table, missing: Array, options: Preparing, center: bool
) -> tuple[Features, bool]:
    features = replace(features, raw_means=(means := _means(table)))
    if options.missing == "mean" or not isinstance(options.n_components, int):
        return features, True
    imputer, converged = iterate(table.values, missing, means, options.n_components, center=center, scale=options.scale)
    floors = None if options.preprocess == "none" else np.nanmin(table.values, axis=0).astype(np.float64)
    return replace(features, imputer=imputer, floors=floors), converged
