"""A second table about the samples, joined to them by label."""

import numpy as np

from lowdim.errors import InvalidTable, listed
from lowdim.table import Array, Column, Labels, Table, are_names, as_text, lookup, require_unique, take


def join(table: Table, metadata: Table, leaving: Array) -> dict[str, Column]:
    """Give the metadata's columns in the order of the table's rows. Only rows that are `leaving` may have none."""
    columns, (ours, key) = dict(metadata.metadata), _keys(table, metadata)
    labels = metadata.index if key is None else [text or "" for text in as_text(columns.pop(key))]
    if (
        key is None
        and not are_names(labels)
        and len(metadata) == len(table)
        and not any(map(_is_key, columns.values()))
    ):
        labels = ours  # One row for each sample, and nothing in them that could be its label.
    require_unique([label for label in labels if label], "metadata row")
    at = np.array(lookup(ours, labels), dtype=np.intp)
    if len(lacking := np.flatnonzero((at < 0) & ~leaving)):
        names = take(ours, lacking)
        raise InvalidTable(
            f"The metadata has no row for {listed(names, 6)}; its rows are {listed(labels, 6)}. "
            "Add those samples, or leave them out with exclude.",
            row=names[0],
        )
    return {name: take(column, at) for name, column in columns.items()}


def _keys(table: Table, metadata: Table) -> tuple[Labels, str | None]:
    """Give the samples' labels, and the metadata's column that holds them: None for its own row labels."""
    if not are_names(table.index):
        for name, column in table.metadata.items():
            if name in metadata.metadata and _is_key(column):
                return [text or "" for text in as_text(column)], name
    some = list(table.index[:100])
    candidates: dict[str | None, Labels] = {None: metadata.index} if are_names(metadata.index) else {}
    candidates |= {
        name: [text or "" for text in as_text(column)] for name, column in metadata.metadata.items() if _is_key(column)
    }
    found = {key: len(some) - lookup(some, labels).count(-1) for key, labels in candidates.items()}
    best = max(found, key=found.__getitem__, default=None)
    enough = 1 if are_names(table.index) else len(some)
    if found.get(best, 0) >= enough:
        return table.index, best
    return table.index, next(iter(candidates), None) if are_names(table.index) else None


def _is_key(column: Column) -> bool:
    """Tell whether a column is distinct text or distinct whole numbers."""
    whole = isinstance(column, list) or bool((column % 1 == 0).all())
    return whole and len(set(as_text(column))) == len(column)
