"""The T²–Q chart, with its limits and its farthest rows named."""

from dataclasses import replace

import numpy as np

from lowdim.analysis.outliers import NewOutliersOptions, OutliersQuery, judging_axes, new_outliers, training_outliers
from lowdim.errors import NotAvailable
from lowdim.io.dataset import Dataset
from lowdim.matrix import Array
from lowdim.methods.model import Model
from lowdim.numerics.limits import LEVEL
from lowdim.plots.colours import ALARM, BLUE
from lowdim.plots.frame import Frame
from lowdim.plots.labelling import Labeller, label_layers, row_labels
from lowdim.plots.placing import Placed, gathered
from lowdim.plots.points import Points, row_tips
from lowdim.plots.query import PlacingOptions, PlotQuery
from lowdim.plots.style import Figure, Spec, quantity
from lowdim.preprocessing.options import NewRows
from lowdim.table import Table

MOST_LABELS = 8
DASHED, DOTTED = [5.0, 4.0], [1.5, 2.5]


def judged(model: Model, dataset: Dataset, options: PlacingOptions) -> Table:
    """Give the verdicts on new rows."""
    given = {name: getattr(options, name) for name in options.model_fields_set & NewRows.model_fields.keys()}
    judging = NewOutliersOptions(**given, level=options.level or LEVEL, n_components=options.n_components)
    return gathered(new_outliers(model, dataset, judging))


def outliers(model: Model, options: PlotQuery, new: Table | None = None) -> Figure:
    """Draw each row's Q against its T²."""
    level = options.level or LEVEL
    verdicts = training_outliers(model, OutliersQuery(level=level, n_components=options.n_components)).table
    known = np.flatnonzero(~np.isnan(verdicts.values[:, 0]))
    if not len(known):
        raise NotAvailable("Every row has too few cells to be judged. Fit it with missing=drop.")
    notes = [f"Dashed lines are the {100 * level:g}% limits.", *_about_gaps(verdicts, new)]
    if (count := len(judging_axes(model, options.n_components).eigenvalues)) < model.summary.n_components:
        notes.append(f"Rows are judged by the first {count} of the {model.summary.n_components} components.")
    limits = [(np.fmax.reduce(verdicts.values[known, 2:]), DASHED)]
    if new is not None:
        notes[0] = f"The {100 * level:g}% limits are dashed for the training rows, and dotted for new rows."
        limits.append((np.fmax.reduce(new.values[:, 2:]), DOTTED))
        new = new.without(np.isnan(new.values[:, 0]))
    reach = np.nan_to_num(verdicts.values[known, :2] / verdicts.values[known, 2:]).max(axis=1)
    table = replace(verdicts, metadata=model.training_rows().metadata).rows(known).select([0, 1])
    placed, titles = Placed.of(new, table.columns, options), ["Hotelling's T²", "Q, the squared residual"]
    if not table.values[:, 1].any() and not any(np.isfinite(limit[1]) for limit, _ in limits):
        table.values[:, 1], titles[1] = np.arange(len(table)), "Row"
        placed.table.values[:, 1] = len(table) + np.arange(len(placed.table))
        notes.append("Every component is kept, so there is no residual.")

    points = Points.of(table, options)
    at, thinning = points.thinned(table.values, options.sample)
    marks = np.vstack([table.values[at], placed.table.values])
    frame = Frame.around(np.vstack([marks, *(limit for limit, _ in limits), [0, 0]]), options, equal=False)
    names = _farthest(table, reach) if options.labels is None else row_labels(table, at, options)
    labeller = Labeller.among(frame, marks)
    labeller.add_rows(placed.table.values, placed.names(options), "new")
    labeller.add_rows(table.values, names)

    datasets = {"rows": points.records(table, at, "xy", outlier=reach[at] > 1), "labels": labeller.records}
    datasets["new"] = placed.records("xy", outlier=placed.table.metadata.get("outlier", []))
    tooltip, alarm = row_tips("xy", titles), ALARM
    rows = points.layer(len(at), frame.axes(*titles), tooltip)
    if options.group is None:
        usual, alarm = options.palette.for_groups(["within", "beyond"], [BLUE, ALARM])
        rows["encoding"]["color"] = {"condition": {"test": "datum.outlier", "value": alarm}, "value": usual}
    fill = {"condition": {"test": "datum.outlier", "value": alarm}, "value": "transparent"}
    if any(row["outlier"] for row in datasets["new"]):
        notes.append("Filled diamonds are beyond a limit.")
    rules = [rule for limit, dash in limits for rule in _limit_layers(limit, dash)]
    chart = frame.chart([rows, *rules, *label_layers(), placed.layer(tooltip, fill=fill)])
    return Figure(chart, datasets, [*notes, *thinning, *placed.notes, *labeller.notes])


def _farthest(table: Table, reach: Array) -> dict[int, str]:
    farthest = np.argsort(-reach)[: min(MOST_LABELS, np.count_nonzero(reach > 1))]
    return {at: table.index[at] for at in farthest.tolist()}


def _about_gaps(*verdicts: Table | None) -> list[str]:
    tables = [table for table in verdicts if table is not None]
    notes = []
    if any((table.values[:, 3] < np.fmax.reduce(table.values[:, 3])).any() for table in tables):
        notes.append("Some rows, such as those with gaps, have a lower limit for Q than the line.")
    if count := sum(np.isnan(table.values[:, 0]).sum() for table in tables):
        notes.append(f"Rows with too few cells to be judged are left out: {count:,}.")
    return notes


def _limit_layers(limits: Array, dash: list[float]) -> list[Spec]:
    rule = {"type": "rule", "strokeDash": dash, "clip": True}
    return [
        {"data": {"values": [{name: limit}]}, "mark": rule, "encoding": {name: quantity(name)}}
        for name, limit in zip("xy", limits.tolist(), strict=True)
        if np.isfinite(limit)
    ]
