"""New rows through a model, and back."""

from collections.abc import Iterator
from typing import Self

import numpy as np
from pydantic import model_validator

from lowdim.analysis.tables import Choosing, of_components
from lowdim.io.dataset import Dataset
from lowdim.io.options import Expected, Reading
from lowdim.io.writers import Encoding
from lowdim.labels import are_names, lookup, pick
from lowdim.matrix import dense
from lowdim.methods.model import Model, require_finite
from lowdim.options import Name, option
from lowdim.preprocessing.matching import match
from lowdim.preprocessing.missing import require_complete
from lowdim.preprocessing.options import NewRows
from lowdim.resources import expect, reserve
from lowdim.table import Table


class TransformOptions(Choosing, Encoding, NewRows):
    """The options of `transform`."""

    source: Name | None = option(None, "In place of `data`: files under a named root.")
    sink: Name | None = option(None, "With `source`: a new folder under a named root, for Parquet files.")

    @model_validator(mode="after")
    def _check_sink(self) -> Self:
        if self.sink and self.format not in (None, "parquet"):
            raise ValueError("a sink is written as Parquet, so leave out format")
        return self


class InverseOptions(Encoding, Reading):
    """The options of `inverse_transform`."""


def transform(model: Model, dataset: Dataset, options: TransformOptions) -> Iterator[Table]:
    """Give the coordinates of new rows, a batch at a time."""
    return (transform_batch(model, options, batch) for batch in model.read(dataset, options))


def transform_batch(model: Model, options: TransformOptions, batch: Table) -> Table:
    """Give the coordinates of rows that have been read."""
    return of_components(model.project(batch, options), options.components)


def inverse_transform(model: Model, dataset: Dataset, options: InverseOptions) -> Iterator[Table]:
    """Give the rows that coordinates stand for, a batch at a time. Components that are not named count as zero."""
    subspace, components = model.ordination.subspace("rows back from coordinates"), model.ordination.components
    for table in dataset.new_rows(options, Expected(components)):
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
