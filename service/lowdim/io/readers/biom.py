"""BIOM 1.0: a JSON object with observations in rows and samples in columns, either sparse or dense."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lowdim.errors import InvalidTable
from lowdim.io.cells import CellReader, Cells
from lowdim.io.numbers import parse_rows
from lowdim.io.options import Reading
from lowdim.io.readers.json_text import Unparsed, as_text, flat_numbers
from lowdim.matrix import Array
from lowdim.resources import expect, reserve


@dataclass(frozen=True)
class Biom:
    """The members of a BIOM file."""

    members: dict[str, Any]


def recognises(value: dict[str, Any]) -> bool:
    """Tell whether a JSON object has the members that make a BIOM table. Writers differ in what `format` says."""
    return value.keys() >= {"matrix_type", "rows", "columns", "data"}


def read(biom: Biom, options: Reading) -> CellReader:
    """Open the table. What it says of its samples becomes leading rows."""
    observations, samples = _entries(biom, "rows"), _entries(biom, "columns")
    counts = _matrix(biom, len(observations), len(samples))
    names, index = ([as_text(entry["id"]) for entry in entries] for entries in (samples, observations))
    cells = Cells(counts, names=names, index=index, samples_in="columns", n_features=len(names))
    return CellReader.of("biom", cells if options.samples_in == "rows" else _annotated(cells, samples))


def _entries(biom: Biom, key: str) -> list[dict[str, Any]]:
    entries = biom.members[key]
    if not (entries and isinstance(entries, list) and all(isinstance(one, dict) and "id" in one for one in entries)):
        raise _damaged(f"{key} must list objects that each have an id")
    expect(objects=5 * len(entries))
    return entries


def _matrix(biom: Biom, n_rows: int, n_columns: int) -> Array:
    kind, data = biom.members["matrix_type"], biom.members["data"]
    if biom.members.get("shape", [n_rows, n_columns]) != [n_rows, n_columns]:
        raise _damaged(f"shape must be [{n_rows}, {n_columns}], as its rows and columns are")
    if kind not in ("sparse", "dense"):
        raise _damaged("matrix_type must be sparse or dense")
    reserve(24 * n_rows * n_columns, "A BIOM table is made dense: filter out rare observations")
    expect(cells=3 * n_rows * n_columns)
    if kind == "sparse":
        return _dense(_numbers(data, 3), n_rows, n_columns)
    if len(matrix := _numbers(data, n_columns)) != n_rows:
        raise _damaged(f"data has {len(matrix):,} rows for {n_rows:,} observations")
    return matrix


def _numbers(data: Any, width: int) -> Array:
    """Give lists that must each have `width` numbers as a matrix."""
    if isinstance(data, Unparsed):
        reserve(8 * (data.end - data.start))
        return np.concatenate([_numbers(data.rows(chunk), width) for chunk in data.chunks()])
    if not isinstance(data, list) or not all(isinstance(row, list) and len(row) == width for row in data):
        raise _damaged(f"data must hold lists of {width:,} numbers")
    return flat_numbers(data).reshape(-1, width)


def _dense(entries: Array, n_rows: int, n_columns: int) -> Array:
    """Give the matrix of (row, column, value) entries. Those of one cell add up, as they do in the biom package."""
    places = entries[:, :2]
    if not ((places >= 0) & (places < (n_rows, n_columns)) & (places % 1 == 0)).all():
        raise _damaged(f"data has an entry outside its {n_rows:,} rows and {n_columns:,} columns, which count from 0")
    matrix = np.zeros((n_rows, n_columns))
    np.add.at(matrix, tuple(places.astype(np.intp).T), entries[:, 2])
    return matrix


def _annotated(cells: Cells, samples: list[dict[str, Any]]) -> Cells:
    given = (sample.get("metadata") for sample in samples)
    described: list[dict[str, Any]] = [about if isinstance(about, dict) else {} for about in given]
    if not (keys := list(dict.fromkeys(key for about in described for key in about))):
        return cells
    reserve(200 * len(keys) * len(samples) + 2 * cells.numbers.nbytes)
    expect(objects=5 * len(keys) * len(samples))
    rows = [[None if about.get(key) is None else as_text(about[key]) for about in described] for key in keys]
    head = parse_rows(rows, len(samples), ".", range(len(samples)))
    numbers, index = np.vstack([head.numbers, cells.numbers]), [*keys, *(cells.index or ())]
    return replace(cells, numbers=numbers, text_cells=head.text_cells, index=index, annotation_rows=len(keys))


def _damaged(fault: str) -> InvalidTable:
    return InvalidTable(f"This BIOM file is not valid: {fault}. Check it with `biom validate-table`.")
