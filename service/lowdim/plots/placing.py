"""New rows on a plot of the training rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from lowdim.errors import InvalidOption, InvalidTable
from lowdim.io.dataset import Dataset
from lowdim.labels import are_names, pick
from lowdim.matrix import dense, first_columns
from lowdim.methods.model import Model, require_finite
from lowdim.numerics.spikes import NOTABLE
from lowdim.plots.labelling import FEW_ROWS
from lowdim.plots.points import Points
from lowdim.plots.query import PlacingOptions, PlotQuery
from lowdim.plots.style import Spec, layer, records
from lowdim.resources import expect, reserve
from lowdim.table import Table, concatenate

FARTHEST = 1e150  # Beyond it, the squares of coordinates overflow.


def positions(model: Model, dataset: Dataset, options: PlacingOptions) -> Table:
    """Give new rows in the space that is drawn."""
    project = partial(model.project, correct_shrinkage=bool(options.correct_shrinkage))
    place = project if options.space == "components" else partial(_as_features, model)
    return gathered(place(batch, options) for batch in model.read(dataset, options))


def with_shrinkage_settled(model: Model, options: PlacingOptions) -> PlacingOptions:
    """Correct by default where new rows would otherwise seem to lie between the groups of training rows."""
    if options.space == "features":
        if options.correct_shrinkage:
            raise InvalidOption("Rows shrink only along components. Leave out correct_shrinkage, or space=features.")
        return options
    if options.correct_shrinkage is None and model.is_wide and model.shrinkage.min() < NOTABLE:
        return options.model_copy(update={"correct_shrinkage": True})
    return options


def _as_features(model: Model, batch: Table, options: PlacingOptions) -> Table:
    model.ordination.subspace("its rows as features")
    pipeline, features = model.pipeline_for(options.missing), model.pipeline.features
    prepared = pipeline.transform(pipeline.matched(batch, model.ordination.unknown_columns, options))
    return require_finite(Table(dense(first_columns(prepared.values, len(features))), batch.index, features))


def gathered(batches: Iterable[Table]) -> Table:
    """Join the batches of new rows, since a plot needs them all at once."""
    tables, size = [], 0
    for batch in batches:
        expect(objects=5 * len(batch))
        reserve(size := size + 4 * batch.values.nbytes + 100 * len(batch), "Send fewer rows")
        if (too_far := (abs(batch.values) > FARTHEST).any(axis=1)).any():
            row = batch.index[int(too_far.argmax())]
            raise InvalidTable("A row lies too far out to be drawn. Check its units.", row)
        tables.append(batch)
    if not size:
        raise InvalidTable("The table has no rows to place. Send at least one.")
    return concatenate(tables)


@dataclass(frozen=True)
class Placed:
    """The new rows that are drawn. There may be none."""

    table: Table
    notes: list[str]

    @classmethod
    def of(cls, rows: Table | None, columns: Sequence[str], options: PlotQuery) -> "Placed":
        """Take these columns of the rows, and thin them as the training rows are."""
        if rows is None:
            return cls(Table(np.empty((0, len(columns))), [], columns), [])
        table = rows.select(pick(columns, rows.columns, "column"))
        at, notes = Points(options).thinned(table.values, options.sample, "new rows")
        if isinstance(options, PlacingOptions) and options.correct_shrinkage:
            notes = [*notes, "New rows are corrected for shrinkage: moved outwards, to the training rows' scale."]
        return cls(table.rows(at), notes)

    def names(self, options: PlotQuery) -> dict[int, str]:
        """Give the labels to draw, by position. Rows that are only numbered must not read like training rows."""
        if options.labels is False or (options.labels is None and len(self.table) > FEW_ROWS):
            return {}
        index = self.table.index
        return dict(enumerate(index if are_names(index) else (f"new {number}" for number in index)))

    def records(self, fields: Sequence[str], **more: Any) -> list[Spec]:
        """Give the dataset `new`."""
        return records(**dict(zip(fields, self.table.values.T, strict=True)), label=list(self.table.index), **more)

    def layer(self, tooltip: list[Spec], scale: float = 1, **encoding: Any) -> Spec:
        """Give the layer that draws them as open diamonds, with an entry in the legend."""
        size = scale * float(np.clip(900 / np.sqrt(len(self.table) or 1), 25, 120))
        mark = {"type": "point", "shape": "diamond", "size": size, "strokeWidth": 1.8, "opacity": 1, "clip": True}
        if len(self.table):
            legend = {"title": None, "symbolType": "diamond", "symbolSize": 100}
            encoding["strokeWidth"] = {"datum": "New rows", "scale": {"range": [1.8, 1.8]}, "legend": legend}
        return layer("new", mark, tooltip=tooltip, **encoding)
