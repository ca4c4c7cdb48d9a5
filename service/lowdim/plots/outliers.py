"""The T²–Q chart, with its limits and its farthest rows named."""

import numpy as np

from lowdim.models.model import AnyModel, coordinates_of
from lowdim.models.monitoring import training_outliers
from lowdim.models.queries import Monitoring, PlotQuery
from lowdim.plots.frame import Frame, label_layers
from lowdim.plots.points import Colouring, point_mark
from lowdim.plots.style import ALARM, BLUE, Spec, finished, layer, quantity, records, shown, tip
from lowdim.table import take

MOST_LABELS = 8


def outliers(model: AnyModel, options: PlotQuery) -> Spec:
    level = options.level or 0.99
    table = training_outliers(model, Monitoring(level=level))
    points, limits, flagged = table.values[:, :2].copy(), table.values[0, 2:], np.asarray(table.metadata["outlier"])
    titles, notes = ["Hotelling's T²", "Q, the squared residual"], [f"Dashed lines are the {100 * level:g}% limits."]
    if not points[:, 1].any():
        points[:, 1], titles[1] = np.arange(len(points)), "Row"
        notes.append("Every component is kept, so there is no residual.")
    colouring = Colouring.of(coordinates_of(model), options)
    at, thinning = colouring.thinned(points, options.sample)
    frame = Frame.around(np.vstack([points[at], limits, [0, 0]]), equal=False)
    farthest = np.argsort(-np.nan_to_num(points / limits).max(axis=1))[:MOST_LABELS]
    farthest = farthest[flagged[farthest]]
    labels = [shown(label, 200) for label in take(table.index, at)]
    datasets = {
        "rows": records(x=points[at, 0], y=points[at, 1], label=labels, outlier=flagged[at], **colouring.cells(at)),
        "labels": frame.labels(points[farthest], take(table.index, farthest)),
    }
    alarm = {"color": {"condition": {"test": "datum.outlier", "value": ALARM}, "value": BLUE}}
    tooltip = [
        tip("label", "Row", number=False),
        tip("x", "T²"),
        tip("y", titles[1][0] if titles[1] != "Row" else "Position"),
    ]
    colours = colouring.encoding() if options.group else alarm
    layers = [layer("rows", point_mark(len(at)), **frame.axes(*titles), **colours, tooltip=tooltip + colouring.tips())]
    for name, limit in zip("xy", limits.tolist(), strict=True):
        if np.isfinite(limit):
            rule = {"type": "rule", "strokeDash": [5, 4], "clip": True}
            layers.append({"data": {"values": [{name: limit}]}, "mark": rule, "encoding": {name: quantity(name)}})
    return finished(frame.chart(layers + label_layers()), datasets, notes + thinning)
