"""Appending the columns of `keep_columns` to results, each with one type in all batches."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from lowdim.analysis.tables import free_names
from lowdim.errors import InvalidTable, listed
from lowdim.io import kept
from lowdim.resources import reserve
from lowdim.table import Table, concatenate, joined_kept


def with_kept(results: Iterator[Table]) -> Iterator[Table]:
    """Append each result's `kept` columns. If they came without types, only all rows together can tell those."""
    first = next(results)
    if all(isinstance(column, pa.Array) for column in (first.kept or {}).values()):
        yield from (_appended(result, result.kept or {}) for result in chain([first], results))
        return
    batches, n_bytes = [], 0
    for batch in chain([first], results):
        batches.append(batch)
        n_bytes += 2 * batch.values.nbytes + 100 * len(batch) * len(batch.kept or {})
        n_bytes += 2 * sum(np.asarray(column).nbytes for column in batch.metadata.values())
        reserve(n_bytes, "Send fewer rows, or send Parquet")
    columns = joined_kept([batch.kept or {} for batch in batches])
    yield _appended(concatenate(batches), {name: kept.typed(column) for name, column in columns.items()})


def types_of(batch: Table) -> dict[str, pa.DataType]:
    """Give the types of a batch's kept columns. One that has no type yet is taken for text."""
    types = {name: kept.as_arrow(column).type for name, column in (batch.kept or {}).items()}
    return {name: pa.string() if kind == pa.null() else kind for name, kind in types.items()}


def with_kept_as(types: Mapping[str, pa.DataType], result: Table) -> Table:
    """Append a result's `kept` columns in these types, which all files of a sink share."""
    columns = result.kept or {}
    if odd := sorted(columns.keys() ^ types.keys()):
        raise InvalidTable(f"Only some files have the columns {listed(odd)}. Leave them out of keep_columns.")
    return _appended(result, {name: kept.cast(name, columns[name], kind) for name, kind in types.items()})


def _appended(result: Table, columns: Mapping[str, Any]) -> Table:
    names = free_names(columns, [*result.columns, *result.metadata])
    return replace(result, metadata=result.metadata | dict(zip(names, columns.values(), strict=True)), kept=None)
