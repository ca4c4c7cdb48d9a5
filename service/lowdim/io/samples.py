"""Which rows take part, and the metadata that goes with them."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from lowdim.errors import DuplicateLabels, Fix, InvalidOption, listed, quoted
from lowdim.io.metadata import join
from lowdim.io.options import Reading
from lowdim.io.vocabulary import means
from lowdim.labels import Labels, matching, require_unique, split_choices
from lowdim.matrix import Array
from lowdim.resources import check_deadline, expect, reserve
from lowdim.table import Table, as_text


@dataclass(frozen=True)
class SampleChoice:
    """A table of metadata to join, and the samples to leave out or to keep: labels, or `COLUMN:VALUE`."""

    metadata: Table | None = None
    exclude: Sequence[str] = ()
    samples: Sequence[str] = ()

    def mark(self, table: Table) -> tuple[Table, Array, set[str]]:
        """Give the table with its metadata, a mask of the rows to leave out, and the choices that matched."""
        if self.metadata is None:
            return table, *self._leaving(table)
        expect(objects=4 * (len(table) + len(self.metadata)) * (1 + len(self.metadata.metadata)))
        expect(objects=len(self.samples) * len(self.metadata.metadata))
        needs_metadata = any(f"{name}:" in choice for name in self.metadata.metadata for choice in self.samples)
        leaving, _ = (replace(self, samples=()) if needs_metadata else self)._leaving(table)
        joined = replace(table, metadata=table.metadata | join(table, self.metadata, leaving, self.exclude))
        return joined, *self._leaving(joined)

    def require_matched(self, matched: Collection[str], columns: Labels) -> None:
        """Refuse a choice that matched no row of the whole table, whose metadata has these columns."""
        for option, choices in (("exclude", self.exclude), ("samples", self.samples)):
            for part in split_choices(choices, matched):
                if part and part not in matched:
                    raise InvalidOption(
                        f"{option}: no sample matches {quoted(part)}. Give labels, or COLUMN:VALUE for one of the "
                        f"metadata columns: {listed(columns)}."
                    )

    def kept(self, batches: Iterable[Table]) -> Iterator[Table]:
        """Give the rows that take part, a batch at a time."""
        matched, columns = set[str](), list[str]()
        for batch in batches:
            table, leaving, found = self.mark(batch)
            matched, columns = matched | found, list(table.metadata)
            if not leaving.all():
                yield table.without(leaving)
        self.require_matched(matched, columns)

    def _leaving(self, table: Table) -> tuple[Array, set[str]]:
        excluded, matched = _chosen(table, self.exclude)
        if not self.samples:
            return excluded, matched
        kept, also_matched = _chosen(table, self.samples)
        return excluded | ~kept, matched | also_matched


def _chosen(table: Table, choices: Sequence[str]) -> tuple[Array, set[str]]:
    """Give a mask of the rows that any choice stands for, and the choices that stand for some."""
    mask, matched = np.zeros(len(table), dtype=bool), set[str]()
    if not choices:
        return mask, matched
    expect(cells=sum(map(len, choices)) * len(table.metadata))
    keys = {"": list(table.index)}
    for name, column in table.metadata.items():
        check_deadline()
        if any(f"{name}:" in choice for choice in choices):
            reserve(len(name) * len(table))
            expect(cells=len(name) * len(table), objects=3 * len(table))
            keys[f"{name}:"] = [f"{name}:{value or ''}" for value in as_text(column)]
    parts = split_choices(choices, chain.from_iterable(keys.values()))
    for prefix, key in keys.items():
        expect(objects=len(parts) + 3 * len(key))
        known = set(key)
        found = {part: matching(part, known) for part in parts if part.startswith(prefix)}
        matched |= {part for part, labels in found.items() if labels}
        labels = set().union(*found.values())
        mask |= np.fromiter((item in labels for item in key), bool, len(table))
    return mask, matched


def require_unique_samples(table: Table, options: Reading) -> None:
    """Refuse samples of one label. Where they are replicates, their column can be metadata instead."""
    try:
        require_unique(table.index, table.read_as.samples_in[:-1])
    except DuplicateLabels as error:
        if table.read_as.samples_in == "columns" or options.id_column:
            raise
        name, columns = table.read_as.id_column, table.metadata.items()
        distinct = [
            key for key, column in columns if isinstance(column, list) and len(set(column) - {None}) == len(column)
        ]
        fixes: list[Fix] = [{"id_column": key} for key in distinct[:3] if key not in options.metadata_columns]
        detail = error.detail + (" Or name another column of labels in id_column." if fixes else "")
        if name and means(name, "label"):
            detail += f" Or list {quoted(name)} in metadata_columns, and the rows are numbered."
            fixes.append({"metadata_columns": [*options.metadata_columns, name]})
        for doubt in (warning for warning in table.read_as.warnings if warning.code == "long_table"):
            detail, fixes = f"{error.detail} {doubt.detail}", [fix for fix in doubt.fixes if "pivot" in fix]
        raise DuplicateLabels(detail, error.row, fixes=fixes) from None
