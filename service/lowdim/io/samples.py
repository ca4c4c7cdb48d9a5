"""Which rows take part, and the metadata that goes with them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lowdim.errors import InvalidOption, InvalidTable, listed, quoted
from lowdim.resources import check_deadline, expect
from lowdim.table import Array, Column, Labels, Table, are_names, as_text, lookup, require_unique, take


@dataclass(frozen=True)
class SampleChoice:
    """A table of metadata to join, and the samples to leave out: labels, or `COLUMN:VALUE`."""

    metadata: Table | None = None
    exclude: Sequence[str] = ()

    def mark(self, table: Table) -> tuple[Table, Array, set[str]]:
        """Give the table with its metadata, a mask of the rows to leave out, and the exclusions that matched."""
        leaving, matched = _excluded(table, self.exclude)
        if self.metadata is None:
            return table, leaving, matched
        expect(objects=4 * (len(table) + len(self.metadata)) * (1 + len(self.metadata.metadata)))
        joined = replace(table, metadata=table.metadata | _join(table, self.metadata, leaving))
        return joined, *_excluded(joined, self.exclude)

    def require_matched(self, matched: Collection[str], columns: Labels) -> None:
        """Refuse an exclusion that matched no row of the whole table, whose metadata has these columns."""
        for choice in (choice for choice in self.exclude if choice not in matched):
            for part in filter(None, map(str.strip, choice.split(","))):
                if part not in matched:
                    raise InvalidOption(
                        f"exclude: no sample matches {quoted(part)}. Give row labels, or COLUMN:VALUE for one of the "
                        f"metadata columns: {listed(columns)}."
                    )


def _excluded(table: Table, exclude: Sequence[str]) -> tuple[Array, set[str]]:
    leaving, matched = np.zeros(len(table), dtype=bool), set[str]()
    if not exclude:
        return leaving, matched
    keys: list[Sequence[str | None]] = [list(table.index)]
    for name, column in table.metadata.items():
        check_deadline()
        if any(f"{name}:" in choice for choice in exclude):
            keys.append([f"{name}:{value or ''}" for value in as_text(column)])
    known = set().union(*keys)
    parts = (
        part for choice in exclude for part in ([choice] if choice in known else map(str.strip, choice.split(",")))
    )
    matched = {part for part in parts if part in known}
    for key in keys:
        leaving |= np.fromiter((item in matched for item in key), bool, len(table))
    return leaving, matched


def _join(table: Table, metadata: Table, leaving: Array) -> dict[str, Column]:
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
