"""The correlation circle."""

import numpy as np

from lowdim.errors import NotAvailable
from lowdim.methods.model import Model
from lowdim.plots.arrows import Arrows, strongest
from lowdim.plots.colours import MUTED
from lowdim.plots.frame import Frame
from lowdim.plots.labelling import Labeller, label_layers
from lowdim.plots.query import PlotQuery
from lowdim.plots.style import Figure, Spec, about_shares, axis_titles, layer, quantity, records, tip

ROOM = 0.11  # Around the circle, for labels, as a share of its diameter.


def circle(model: Model, options: PlotQuery) -> Figure:
    """Draw each feature at its correlations with two components. One near the circle is well shown by them."""
    table = options.columns_of(options.relabelled(model.by_feature(model.ordination.loadings("correlation"))))
    if len(table.columns) < 2:
        raise NotAvailable("A circle needs two components, and this model has one. Plot its loadings.")
    top, notes = strongest(table, options.top, usual=10, all_up_to=30)
    arrows = Arrows(list(top.index), np.zeros(2), top.values)
    frame = Frame.around(np.array([[-1, -1], [1, 1]]), options, equal=True, margins=(ROOM, ROOM))
    labeller = Labeller.among(frame, arrows.shafts)
    labeller.add(arrows.tips, arrows.names, arrows.role, arrows.origin)

    turn = np.linspace(0, 2 * np.pi, 181)
    titles = [f"Correlation with {title}" for title in axis_titles(model.ordination, table.columns)]
    datasets = {"circle": records(x=np.cos(turn), y=np.sin(turn), step=turn)}
    datasets |= {"arrows": arrows.records(frame), "labels": labeller.records}
    rim = {"type": "line", "color": MUTED, "strokeWidth": 1, "clip": True}
    look: Spec = {"color": {"value": options.palette.for_groups(["arrows"])[0]}}
    look["tooltip"] = [tip("label", "Feature", number=False), *map(tip, "uv", titles)]
    layers = [layer("circle", rim, **frame.axes(*titles), order=quantity("step"))]
    layers += [each | {"encoding": each["encoding"] | look} for each in arrows.layers(frame)]
    notes += [*labeller.notes, *about_shares(model.ordination)]
    return Figure(frame.chart([*layers, *label_layers()]), datasets, notes)
