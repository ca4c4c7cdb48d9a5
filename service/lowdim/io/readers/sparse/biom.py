"""BIOM 1.0: a JSON object with observations in rows and samples in columns, either sparse or dense."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse

from lowdim.errors import InvalidTable
from lowdim.io.annotated import Annotated, Side
from lowdim.io.cells import CellReader
from lowdim.io.numbers import Notation, parse_rows
from lowdim.io.readers.json_text import Items, as_text, flat_numbers
from lowdim.io.readers.sparse import building
from lowdim.io.schema import Columns
from lowdim.matrix import Array, Sparse
from lowdim.resources import expect, reserve
from lowdim.table import Column


@dataclass(frozen=True)
class Biom:
    """The members of a BIOM file."""

    members: dict[str, Any]


def recognises(value: dict[str, Any]) -> bool:
    """Tell whether a JSON object has the members that make a BIOM table. Writers differ in what `format` says."""
    return value.keys() >= {"matrix_type", "rows", "columns", "data"}


def read(biom: Biom) -> CellReader:
    """Open the table."""
    observations, samples = _entries(biom, "rows"), _entries(biom, "columns")
    counts = _matrix(biom, len(observations), len(samples))
    sides = _side(observations, "observation"), _side(samples, "sample")
    return CellReader.of_annotated("biom", Annotated(counts, *sides, "columns"))


def _entries(biom: Biom, key: str) -> list[dict[str, Any]]:
    entries = biom.members[key]
    if not (entries and isinstance(entries, list) and all(isinstance(one, dict) and "id" in one for one in entries)):
        raise _damaged(f"{key} must list objects that each have an id")
    expect(objects=5 * len(entries))
    return entries


def _matrix(biom: Biom, n_rows: int, n_columns: int) -> Sparse:
    kind, data = _unboxed(biom.members["matrix_type"]), biom.members["data"]
    if biom.members.get("shape", [n_rows, n_columns]) != [n_rows, n_columns]:
        raise _damaged(f"shape must be [{n_rows}, {n_columns}], as its rows and columns are")
    if kind not in ("sparse", "dense"):
        raise _damaged("matrix_type must be sparse or dense")
    if kind == "sparse":
        try:
            return building.from_entries((n_rows, n_columns), *_numbers(data, 3).T)
        except InvalidTable as error:
            raise error.reworded(f"In this BIOM file: {error.detail}") from None
    if len(matrix := _numbers(data, n_columns)) != n_rows:
        raise _damaged(f"data has {len(matrix):,} rows for {n_rows:,} observations")
    reserve(5 * matrix.nbytes)
    return building.of_scipy(scipy.sparse.coo_array(matrix))


def _numbers(data: Any, width: int) -> Array:
    """Give lists that must each have `width` numbers as a matrix."""
    if isinstance(data, Items):
        reserve(8 * data.size)
        return np.concatenate([_numbers(data.values(run), width) for run in range(data.n_runs)])
    if not isinstance(data, list) or not all(isinstance(row, list) and len(row) == width for row in data):
        raise _damaged(f"data must hold lists of {width:,} numbers")
    return flat_numbers(data).reshape(-1, width)


def _side(entries: list[dict[str, Any]], axis: str) -> Side:
    labels = [as_text(_unboxed(one["id"])) for one in entries]
    return Side(labels, metadata_of([one.get("metadata") for one in entries], axis))


def _unboxed(value: Any) -> Any:
    """R's jsonlite writes a scalar as a list of one, and NULL as an empty object."""
    return value[0] if isinstance(value, list) and len(value) == 1 else None if value == {} else value


def metadata_of(given: list[Any], axis: str) -> dict[str, Column]:
    """The columns of the metadata of each "observation" or "sample"."""
    records = [_record(about, axis) for about in given]
    keys = dict.fromkeys(key for about in records for key in about)
    reserve(200 * len(keys) * len(records))
    return {key: column_of([about.get(key) for about in records]) for key in keys}


def _record(about: Any, axis: str) -> dict[str, Any]:
    """One entry's metadata by name. R's biomformat may write bare values, which for an observation are its ranks."""
    if isinstance(about := _unboxed(about), dict | None):
        return about or {}
    values = about if isinstance(about, list) else [about]
    expect(objects=len(values))
    if axis == "observation":
        return {"taxonomy": values} if values else {}
    return {f"metadata{at}": value for at, value in enumerate(values, 1)}


def column_of(values: list[Any]) -> Column:
    """Give values as metadata. BIOM mostly holds numbers as text, and a taxonomy as a list of ranks."""
    expect(objects=20 * len(values) + 2000)
    return Columns(parse_rows([[_written(value)] for value in values], 1, Notation(".", [0]), [0])).metadata(0)


def _written(value: Any) -> str:
    parts = map(_unboxed, value if isinstance(value, list) else [value])
    return "; ".join(as_text(part).strip() for part in parts if part not in (None, ""))


def _damaged(fault: str) -> InvalidTable:
    return InvalidTable(f"This BIOM file is not valid: {fault}. Check it with `biom validate-table`.")
