"""Which rows take part, and the metadata that goes with them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lowdim.errors import InvalidOption, listed, quoted
from lowdim.io.metadata import join
from lowdim.resources import check_deadline, expect
from lowdim.table import Array, Labels, Table, as_text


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
        joined = replace(table, metadata=table.metadata | join(table, self.metadata, leaving, self.exclude))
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
