"""A second table about the samples, joined to them by label."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lowdim.errors import InvalidTable, listed, quoted
from lowdim.io.numbers import MISSING, numbers_of
from lowdim.io.vocabulary import ABOVE_LABELS, means
from lowdim.labels import Labels, are_names, lookup, require_unique, take
from lowdim.matrix import Array
from lowdim.resources import expect
from lowdim.table import Column, Table, as_text

UNNAMED = "label"
"""The name of a lone column with no header."""
_STAGE = r"[._-]?Aligned|[._-](?:sort(?:ed(?:ByCoord)?)?|out|markdup|dedup)"
_ALIGNMENTS = re.compile(rf"(?:.*/)?([^/]+?)(?:{_STAGE})*\.[bs]am")


def join(table: Table, metadata: Table, leaving: Array, exclude: Sequence[str] = ()) -> dict[str, Column]:
    """Give the metadata's columns in the order of the table's rows.

    Only rows that are `leaving` may have none. `exclude` is the request's own list, which a fix extends.
    """
    if lone := lone_column(table, metadata):
        return lone
    columns, labels, ours, at = lined_up(table, metadata, "metadata row")
    if len(lacking := np.flatnonzero((at < 0) & ~leaving)):
        names = take(ours, lacking)
        if not are_names(labels) and len(metadata) != len(table):
            raise InvalidTable(
                f"The metadata has {len(metadata):,} rows and no labels, and the table has {len(table):,} samples. "
                "Give it a header and one row a sample, or a column of their labels.",
                row=names[0],
            )
        can_go_on = are_names(labels) and np.count_nonzero((at >= 0) & ~leaving) > 1
        raise InvalidTable(
            f"The metadata has no row for {listed(names, 6)}; its rows are {listed(labels, 6)}. "
            "Add those samples, or leave them out with exclude.",
            row=names[0],
            fixes=[{"exclude": [*exclude, *take(table.index, lacking)]}] if can_go_on else [],
        )
    return {name: take(column, at) for name, column in columns.items()}


def amended(table: Table, sheet: Table, *, partial: bool, lost_rows: bool) -> dict[str, Column]:
    """Give a fitted table's metadata, with a sheet's columns added, or put in place of those of the same name.

    With `partial`, the sheet may lack samples. `lost_rows` tells that the fit may have left some of its rows out.
    """
    expect(objects=4 * (len(table) + len(sheet)) * (1 + len(sheet.metadata)))
    if lone := lone_column(table, sheet):
        return table.metadata | lone
    columns, labels, ours, at = lined_up(_with_sure_keys(table, sheet), sheet, "metadata row")
    if not columns:
        raise InvalidTable("The metadata has labels and nothing else. Give it a column about the samples.")
    lacking = take(ours, np.flatnonzero(at < 0))
    if not are_names(labels) and len(sheet) != len(table) and (lacking or not lost_rows):
        raise InvalidTable(
            f"The metadata has {len(sheet):,} rows and no labels, and the model has {len(table):,} samples. "
            "Give it a header and one row a sample, or a column of their labels."
        )
    if lacking and not (partial and len(lacking) < len(table)):
        can_go_on = are_names(ours) and len(lacking) < len(table)
        cure = "Add those samples, or set absent_samples=keep." if can_go_on else "Label its rows as the samples are."
        raise InvalidTable(
            f"The metadata has no row for {listed(lacking, 6)}; its rows are {listed(labels, 6)}. {cure}",
            row=lacking[0],
            fixes=[{"absent_samples": "keep"}] if can_go_on else [],
        )
    return table.metadata | {name: _laid_over(table.metadata.get(name), new, at) for name, new in columns.items()}


def _with_sure_keys(table: Table, sheet: Table) -> Table:
    """Give the table with only such metadata as can say which row is which, where its rows are merely numbered.

    Distinct numbers under a name such as `age` cannot, since they may be what the sheet corrects.
    """
    if are_names(table.index):
        return table
    keys = {name: column for name, column in table.metadata.items() if _is_key(column)}
    if sheet.read_as.id_column in keys:
        return replace(table, index=_as_labels(keys[sheet.read_as.id_column]))
    sure = {name: key for name, key in keys.items() if isinstance(key, list) or means(name, "key", *ABOVE_LABELS)}
    if not (are_names(sheet.index) or sheet.read_as.id_column or sure.keys() & sheet.metadata.keys()):
        for name in filter(sheet.metadata.__contains__, keys):
            old, new = _as_labels(keys[name]), _as_labels(sheet.metadata[name])
            if old != new and sorted(old) == sorted(new):
                raise InvalidTable(
                    f"The metadata has the values of {quoted(name)} in another order, so either it is corrected or the "
                    "rows have moved. Add a first column, id, with each sample's number as in the coordinates.",
                    column=name,
                )
    return replace(table, metadata=sure)


def _laid_over(old: Column | None, new: Column, at: Array) -> Column:
    """Give the new column's values at these positions, and at −1 the old value or a gap."""
    taken: Column = take(new, at)
    if (at >= 0).all():
        return taken
    old = np.full(len(at), np.nan) if old is None else old
    if isinstance(old, np.ndarray) and isinstance(taken, np.ndarray):
        return np.where(at < 0, old, taken)
    return [was if place < 0 else now for place, was, now in zip(at, as_text(old), as_text(taken), strict=True)]


def lined_up(
    table: Table, metadata: Table, what: str, sampled: int = 100
) -> tuple[dict[str, Column], Labels, Labels, Array]:
    """Give the metadata's other columns, its labels, the table's, and the metadata's row for each of those, or −1.

    The table's first `sampled` labels tell which column holds them. `what` names the metadata's rows, for an error.
    """
    columns, (ours, key) = dict(metadata.metadata), _keys(_named_as_in(metadata, table), metadata, sampled)
    labels = metadata.index if key is None else _as_labels(columns.pop(key))
    if (
        key is None
        and not are_names(labels)
        and len(metadata) == len(table)
        and not any(map(_is_key, columns.values()))
    ):
        labels = ours  # One row for each sample, and nothing in them that could be its label.
    require_unique([label for label in labels if label], what)
    return columns, labels, ours, np.array(lookup(ours, labels), dtype=np.intp)


def lone_column(table: Table, metadata: Table) -> dict[str, Column]:
    """Give metadata that is one column, names no sample, and has a value for each. Give nothing for any other."""
    columns, id_column = dict(metadata.metadata), metadata.read_as.id_column
    if id_column and not columns and id_column not in table.metadata:
        columns = {id_column: list(metadata.index)}
    elif are_names(metadata.index) or id_column is not None or len(columns) != 1:
        return {}
    ((name, column),) = columns.items()
    if isinstance(column, list) and are_names(table.index) and not set(column).isdisjoint(table.index):
        return {}
    if len(column) == len(table):
        return columns
    if len(column) + 1 != len(table) or not metadata.read_as.header:
        return {}
    whole = _with_first_value(name, column, metadata.read_as.decimal or ".")
    return {} if whole is None else {UNNAMED: whole}


def _with_first_value(header: str, column: Column, decimal: str) -> Column | None:
    """Give a column with its header as the first value, or None if that is unlike the others, and so a name."""
    is_missing = header.lower() in MISSING
    if not isinstance(column, list):
        number = numbers_of([header], decimal)
        return np.concatenate([number, column]) if is_missing or np.isfinite(number[0]) else None
    counts = Counter(filter(None, column))
    are_words = len(counts) > 0.8 * len(column)  # Among classes, a value that never recurs is a name.
    is_alike = is_missing or header in counts or (are_words and not means(header, *ABOVE_LABELS))
    return [None if is_missing else header, *column] if is_alike else None


def _named_as_in(metadata: Table, table: Table) -> Table:
    """featureCounts names each sample by the path of its BAM file, where a sample sheet has the plain name."""
    if not (len(table) and _ALIGNMENTS.fullmatch(table.index[0][-300:])):
        return table
    if any(not set(table.index).isdisjoint(column) for column in (metadata.index, *metadata.metadata.values())):
        return table
    names = [found[1] if (found := _ALIGNMENTS.fullmatch(label[-300:])) else label for label in table.index]
    return replace(table, index=names) if len(set(names)) == len(names) else table


def _keys(table: Table, metadata: Table, sampled: int) -> tuple[Labels, str | None]:
    """Give the samples' labels, and the metadata's column that holds them: None for its own row labels."""
    if not are_names(table.index):
        for name, column in table.metadata.items():
            if name in metadata.metadata and _is_key(column):
                return _as_labels(column), name
    some = list(table.index[:sampled])
    candidates: dict[str | None, Labels] = {None: metadata.index} if are_names(metadata.index) else {}
    candidates |= {name: _as_labels(column) for name, column in metadata.metadata.items() if _is_key(column)}
    likeliest = next(iter(candidates), None)
    candidates |= {  # These repeat, which is refused by name if they turn out to be the labels.
        name: _as_labels(column)
        for name, column in metadata.metadata.items()
        if name not in candidates and (isinstance(column, list) or means(name, "key", *ABOVE_LABELS))
    }
    found = {key: len(some) - lookup(some, labels).count(-1) for key, labels in candidates.items()}
    best = max(found, key=found.__getitem__, default=None)
    enough = 1 if are_names(table.index) else len(some)
    if found.get(best, 0) >= enough:
        return table.index, best
    return table.index, likeliest if are_names(table.index) else None


def _as_labels(column: Column) -> list[str]:
    return [text or "" for text in as_text(column)]


def _is_key(column: Column) -> bool:
    """Tell whether a column is distinct text or distinct whole numbers."""
    whole = isinstance(column, list) or bool((column % 1 == 0).all())
    return whole and len(set(as_text(column))) == len(column)
