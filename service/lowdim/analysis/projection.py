"""New rows through a model, and back."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from lowdim.analysis.keeping import with_kept
from lowdim.analysis.tables import Choosing, of_components
from lowdim.errors import InvalidTable, quoted
from lowdim.io.dataset import Dataset
from lowdim.io.options import Keeping, Reading
from lowdim.io.plan import ReadPlan
from lowdim.io.writers import Encoding
from lowdim.labels import are_names, list_name, lookup, numbered, pick
from lowdim.matrix import Array, dense
from lowdim.methods.model import Model, require_finite
from lowdim.options import Name, option
from lowdim.preprocessing.matching import match
from lowdim.preprocessing.missing import require_complete
from lowdim.preprocessing.options import NewRows
from lowdim.resources import expect, reserve
from lowdim.table import Table


class TransformOptions(Choosing, Encoding, Keeping, NewRows):
    """The options of `transform`."""

    correct_shrinkage: bool = option(
        False, "Divide by each component's `shrinkage`, to compare with the training rows."
    )
    normalize: bool = option(False, "Give each row of the result unit length. A row of zeros stays as it is.")
    dtype: Literal["float64", "float32"] = option("float64", "The type of the result's numbers.")
    vector: Name | None = option(
        None, "Give one column of lists under this name, not one for each component.", min_length=1
    )
    source: Name | None = option(None, "In place of `data`: files under a named root.")
    sink: Name | None = option(None, "With `source`: a new folder under a named root, for Parquet files.")

    @model_validator(mode="after")
    def _check_sink(self) -> Self:
        if self.sink and self.format not in (None, "parquet"):
            raise ValueError("a sink is written as Parquet, so leave out format")
        if self.vector == "id":
            raise ValueError("id is the column of row labels, so give vector another name")
        return self


class InverseOptions(Encoding, Reading):
    """The options of `inverse_transform`."""


def transform(model: Model, dataset: Dataset, options: TransformOptions) -> Iterator[Table]:
    """Give the coordinates of new rows, a batch at a time."""
    results = (transform_batch(model, options, batch) for batch in model.read(dataset, options))
    return with_kept(results) if options.keep_columns else results


def transform_batch(model: Model, options: TransformOptions, batch: Table) -> Table:
    """Give the coordinates of rows that have been read, with their `kept` columns still to be appended."""
    coordinates = model.project(batch, options, correct_shrinkage=options.correct_shrinkage)
    result = of_components(coordinates, options.components)
    result.kept = batch.kept
    if options.normalize:
        result.values = _unit_rows(result.values)
    if options.dtype == "float32":
        result.values = _as_float32(result)
    if options.vector:
        result = replace(result.select([]), metadata={options.vector: np.ascontiguousarray(result.values)})
    return result


def _unit_rows(rows: Array) -> Array:
    largest = np.abs(rows).max(axis=1, keepdims=True)
    scaled = rows / np.where(largest, largest, 1)  # So that no square overflows, or vanishes.
    unit: Array = scaled / np.linalg.norm(scaled, axis=1, keepdims=True).clip(1)
    return unit


def _as_float32(table: Table) -> Array:
    with np.errstate(over="ignore"):
        values = table.values.astype(np.float32)
    if (overflows := np.isinf(values).any(axis=1)).any():
        row = table.index[int(overflows.argmax())]
        detail = f"The coordinates of row {quoted(row)} are too large for float32. Check its units, or leave out dtype."
        raise InvalidTable(detail, row)
    return values


def inverse_transform(model: Model, dataset: Dataset, options: InverseOptions) -> Iterator[Table]:
    """Give the rows that coordinates stand for, a batch at a time. Components that are not named count as zero."""
    subspace, components = model.ordination.subspace("rows back from coordinates"), model.ordination.components
    for table in dataset.new_rows(options, ReadPlan(components)):
        if list_name(table.columns) is not None and table.columns[0] not in components:
            table = replace(table, columns=numbered(len(table.columns)))
        at = lookup(table.columns, components) if are_names(table.columns) else [-1]
        table, _ = match(table, components if -1 in at else [components[place] for place in at], "components")
        require_complete(table, "Send a number for each component.")
        coordinates = np.zeros((len(table), len(components)))
        coordinates[:, pick(table.columns, components, "component")] = dense(table.values)
        n_cells = len(table) * len(model.pipeline.features)
        reserve(24 * n_cells, "Send fewer rows")
        expect(cells=3 * n_cells, flops=2 * n_cells * len(components))
        with np.errstate(over="ignore"):
            rows = model.pipeline.inverse(subspace.solution.restore(subspace.scores(coordinates)))
        yield require_finite(Table(rows, table.index, model.pipeline.features))
