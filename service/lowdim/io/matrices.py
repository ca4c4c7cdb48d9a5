"""From an `Annotated` matrix to a table. Its format has settled the roles, so only the caller's options are left."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import scipy.sparse

from lowdim.errors import InvalidOption, InvalidTable, quoted
from lowdim.io.annotated import Annotated, Side
from lowdim.io.options import Reading
from lowdim.io.plan import ReadPlan
from lowdim.io.reshaping import numbered_apart, repeated_names, summed_into
from lowdim.io.schema import without_na_values
from lowdim.labels import Labels, are_names, as_labels, pick, pick_one, take
from lowdim.matrix import Array, Either, dense, is_sparse, n_bytes, stored, with_stored
from lowdim.resources import expect, reserve
from lowdim.table import Column, ReadAs, Table, as_text

GENES = "Gene Expression"


def matrix_table(
    whole: Annotated, format: str, options: Reading, plan: ReadPlan | None, lists: Mapping[str, Side]
) -> Table:
    """Give samples × features. `lists` holds what came beside a bare matrix, for its "samples" and its "features"."""
    is_turned = _has_samples_in_columns(whole, options, plan, lists)
    whole = whole.turned() if is_turned else whole
    samples, features = _side(whole.rows, lists, "samples"), _side(whole.columns, lists, "features")
    expect(cells=4 * whole.matrix.size, objects=4 * sum(whole.matrix.shape))
    read_as = ReadAs(format, samples_in="columns" if is_turned else "rows")
    table = Table(_by_rows(whole.matrix), samples.labels, features.labels, samples.metadata, read_as, features.metadata)
    if features.are_10x_features and not options.features:
        table = _of_one_type(table, plan)
    table = _without_na_values(_relabelled(table, options, plan), options.na_values)
    numbers_repeats = features.are_10x_features and not options.says("repeated_features")
    table = _without_repeats(table, "number" if numbers_repeats else options.repeated_features)
    return _chosen_features(table, options)


def _has_samples_in_columns(
    whole: Annotated, options: Reading, plan: ReadPlan | None, lists: Mapping[str, Side]
) -> bool:
    """Ask the caller, then the format, then the lengths of what came with the matrix."""
    if said := options.samples_in or whole.samples_in:
        return said == "columns"
    n_rows, n_columns = whole.matrix.shape
    lengths = {name: len(side.labels) for name, side in lists.items()}
    n_samples, n_features = lengths.get("samples"), len(plan.features) if plan else lengths.get("features")
    as_written = n_samples == n_rows or n_features == n_columns
    if as_written != (n_samples == n_columns or n_features == n_rows):
        return not as_written
    if plan and plan.options.samples_in:
        return plan.options.samples_in == "columns"
    if whole.may_be_turned:
        raise InvalidTable(
            f"These {n_rows:,} × {n_columns:,} counts are written column by column, as genes × cells are. Set "
            "samples_in=columns if the samples are the columns, or else samples_in=rows.",
            fixes=[{"samples_in": "columns"}, {"samples_in": "rows"}],
        )
    return False


def _side(own: Side, lists: Mapping[str, Side], what: str) -> Side:
    """Give the list that came for this side, if it has labels, and else the matrix's own."""
    side = lists.get(what)
    if side is None or not are_names(side.labels):
        return own
    if len(side.labels) != len(own.labels):
        raise InvalidTable(
            f"The matrix has {len(own.labels):,} {what} and no labels, and the table that describes them has "
            f"{len(side.labels):,} rows. Give one row to each, in the matrix's order, or check samples_in."
        )
    return side


def _by_rows(matrix: Either) -> Either:
    if not isinstance(matrix, scipy.sparse.csc_array):
        return matrix
    reserve(2 * (matrix.data.nbytes + matrix.indices.nbytes))
    return matrix.tocsr()


def _selected(table: Table, at: list[int] | Array) -> Table:
    """Keep these features. The others' names are noted, so that a model passes over them in later tables too."""
    reserve(2.1 * n_bytes(table.values))
    others = take(table.columns, np.setdiff1d(np.arange(len(table.columns)), at))
    dropped = [*table.read_as.dropped_features, *(name for name in others if name not in table.metadata)]
    return replace(table.select(at), read_as=replace(table.read_as, dropped_features=dropped))


def _of_one_type(table: Table, plan: ReadPlan | None) -> Table:
    """Leave out the antibodies, guides and peaks beside the genes, as scanpy does, unless a model takes some."""
    types = as_text(table.feature_metadata.get("feature_type", []))
    if len(set(types)) < 2:
        return table
    kept = GENES if GENES in types else max(dict.fromkeys(types), key=types.count)
    is_kept = np.array([kind == kept for kind in types])
    others = {name for name, stays in zip(numbered_apart(table.columns), is_kept, strict=True) if not stays}
    if plan and (len(plan.features) == len(types) or not others.isdisjoint(plan.features)):
        return table
    return _selected(replace(table, read_as=replace(table.read_as, feature_type=kept)), np.flatnonzero(is_kept))


def _relabelled(table: Table, options: Reading, plan: ReadPlan | None) -> Table:
    """Take the labels from the metadata column that the caller names, or that labelled a model's training rows."""
    names, as_at_the_fit = list(table.metadata), plan.id_column if plan else None
    choice = options.id_column or (as_at_the_fit if as_at_the_fit in names else None)
    if choice is None:
        return table
    metadata, name = dict(table.metadata), names[pick_one(choice, names, "metadata column", "id_column")]
    labels = [label or "" for label in as_text(metadata.pop(name))]
    if "" in labels:
        row = table.index[labels.index("")]
        raise InvalidTable(f"Sample {quoted(row)} has no label in {quoted(name)}. Give it one.", row, name)
    return replace(table, index=as_labels(labels), metadata=metadata, read_as=replace(table.read_as, id_column=name))


def _without_na_values(table: Table, na_values: Labels) -> Table:
    if not na_values:
        return table
    if is_sparse(table.values) and np.isnan(without_na_values(np.zeros(1), na_values)[0]):
        raise InvalidOption("A sparse table does not store its zeros, so 0 cannot be in na_values. Send it dense.")
    words = {value.strip().lower() for value in na_values}

    def cleaned(column: Column) -> Column:
        if isinstance(column, list):
            return [None if text is None or text.lower() in words else text for text in column]
        return without_na_values(column, na_values) if column.dtype.kind == "f" else column

    values = with_stored(table.values, without_na_values(stored(table.values), na_values))
    return replace(table, values=values, metadata={name: cleaned(column) for name, column in table.metadata.items()})


def _without_repeats(table: Table, how: str) -> Table:
    names, is_transposed = table.columns, table.read_as.samples_in == "columns"
    if not (are_names(names) and repeated_names(names, how, is_transposed=is_transposed)):
        return table
    if how == "number":
        return replace(table, columns=numbered_apart(names))
    firsts, into = np.unique(summed_into(names), return_inverse=True)
    reserve(4 * n_bytes(table.values))
    places = np.arange(len(names) + 1, dtype=np.int32)
    adder = scipy.sparse.csr_array((np.ones(len(names)), into.astype(np.int32), places))
    return replace(table.select(firsts), values=table.values @ adder)


def _chosen_features(table: Table, options: Reading) -> Table:
    """Features that are left out are dropped, since as metadata they would be dense. `metadata_columns` keeps them."""
    if not (options.features or options.exclude_features or options.metadata_columns):
        return table
    names, count = [*table.columns, *table.metadata], len(table.columns)
    aside = [at for at in pick(options.metadata_columns, names, "column") if at < count]
    leaving = {*aside, *pick(options.exclude_features, names, "column")}
    chosen = pick(options.features, table.columns, "feature") or range(count)
    if clash := [names[at] for at in leaving.intersection(chosen) if at < count and names[at] in options.features]:
        raise InvalidOption(f"Column {quoted(clash[0])} cannot be a feature, and also left out. Name it once.")
    if not (kept := [at for at in chosen if at not in leaving]):
        raise InvalidOption("No feature is left. Check features, exclude_features and metadata_columns.")
    moved = dense(table.values[:, aside], "metadata_columns", "Use exclude_features").astype(np.float64)
    table = replace(table, metadata=table.metadata | {names[at]: moved[:, place] for place, at in enumerate(aside)})
    return table if kept == list(range(count)) else _selected(table, kept)
