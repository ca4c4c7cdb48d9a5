"""The T²–Q chart, with its limits and its farthest rows named."""

import numpy as np

from lowdim.analysis.outliers import OutliersQuery, training_outliers
from lowdim.errors import NotAvailable
from lowdim.labels import take
from lowdim.matrix import Array
from lowdim.methods.model import Model
from lowdim.plots.frame import Frame, label_layers
from lowdim.plots.points import Colouring, row_tips
from lowdim.plots.query import PlotQuery
from lowdim.plots.style import ALARM, BLUE, Spec, finished, quantity

MOST_LABELS = 8


def outliers(model: Model, options: PlotQuery) -> Spec:
    """Draw each training row's Q against its T²."""
    level = options.level or 0.99
    table = training_outliers(model, OutliersQuery(level=level, n_components=options.n_components)).table
    judged = np.flatnonzero(~np.isnan(table.values[:, 0]))
    if not len(judged):
        raise NotAvailable("Every row has too few cells to be judged. Fit it with missing=drop.")
    table, limits = table.rows(judged), np.fmax.reduce(table.values[judged, 2:])
    points = table.select([0, 1])
    titles, notes = ["Hotelling's T²", "Q, the squared residual"], [f"Dashed lines are the {100 * level:g}% limits."]
    if not points.values[:, 1].any():
        points.values[:, 1], titles[1] = np.arange(len(points)), "Row"
        notes.append("Every component is kept, so there is no residual.")
    colouring = Colouring.of(model.coordinates.rows(judged), options)
    reach = np.nan_to_num(points.values / table.values[:, 2:]).max(axis=1)
    at, thinning = colouring.thinned(points.values, options.sample)
    frame = Frame.around(np.vstack([points.values[at], limits, [0, 0]]), equal=False)
    farthest = np.argsort(-reach)[: min(MOST_LABELS, np.count_nonzero(reach > 1))]
    datasets = {
        "rows": colouring.records(points, at, "xy", outlier=reach[at] > 1),
        "labels": frame.labels(points.values[farthest], take(table.index, farthest)),
    }
    rows = colouring.point_layer(len(at), frame.axes(*titles), row_tips("xy", titles))
    if options.group is None:
        rows["encoding"]["color"] = {"condition": {"test": "datum.outlier", "value": ALARM}, "value": BLUE}
    return finished(frame.chart([rows, *_limit_layers(limits), *label_layers()]), datasets, notes + thinning)


def _limit_layers(limits: Array) -> list[Spec]:
    rule = {"type": "rule", "strokeDash": [5, 4], "clip": True}
    return [
        {"data": {"values": [{name: limit}]}, "mark": rule, "encoding": {name: quantity(name)}}
        for name, limit in zip("xy", limits.tolist(), strict=True)
        if np.isfinite(limit)
    ]
