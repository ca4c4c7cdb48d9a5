"""A table about the features, joined to them by name."""

from dataclasses import replace

import numpy as np

from lowdim.errors import InvalidTable, listed
from lowdim.io.metadata import UNNAMED, lined_up, lone_column
from lowdim.labels import are_names, take
from lowdim.matrix import Array
from lowdim.resources import expect
from lowdim.table import Column, Table


def described(table: Table, about: Table) -> Table:
    """Give a table with more feature metadata. A feature that has no row there gets nulls."""
    expect(objects=4 * (len(table.columns) + len(about)) * (1 + len(about.metadata)))
    features = Table(np.empty((len(table.columns), 0)), table.columns, (), table.feature_metadata)
    if not (added := lone_column(features, about)):
        columns, labels, _, at = lined_up(features, about, "feature_metadata row", sampled=len(features))
        if not are_names(features.index) and len(about) == len(features) and (at < 0).all():
            return replace(table, feature_metadata=table.feature_metadata | _in_order(about))
        if (at < 0).all() and (known := _by_identifiers(features, about)):
            columns, at = known
        if (at < 0).all() or (not are_names(labels) and len(about) != len(features)):
            raise InvalidTable(
                f"The feature_metadata names none of the features {listed(table.columns, 6)}; its rows are "
                f"{listed(labels, 6)}. Give it a column of their names, or one row for each in their order."
            )
        added = {name: _with_nulls(column, at) for name, column in columns.items()}
    return replace(table, feature_metadata=table.feature_metadata | added)


def _by_identifiers(features: Table, about: Table) -> tuple[dict[str, Column], Array] | None:
    """Line the rows up by the genes' IDs, where a file of single cells labels them by their symbols."""
    ids = features.metadata.get("gene_ids")
    if not isinstance(ids, list):
        return None
    relabelled = replace(features, index=[name or "" for name in ids])
    columns, _, _, at = lined_up(relabelled, about, "feature_metadata row", sampled=len(features))
    return columns, at


def _in_order(about: Table) -> dict[str, Column]:
    """Give a row for each of features that have no names. Its labels are then one more thing that describes them."""
    names: dict[str, Column] = {about.read_as.id_column or UNNAMED: list(about.index)} if are_names(about.index) else {}
    return names | about.metadata


def _with_nulls(column: Column, at: Array) -> Column:
    """Give a column at these positions, where −1 is a null."""
    padded: Column = take([*column, None] if isinstance(column, list) else np.append(column, np.nan), at)
    return padded
