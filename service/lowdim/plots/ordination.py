"""Scatter plots and biplots."""

from dataclasses import replace

import numpy as np

from lowdim.errors import NotAvailable
from lowdim.labels import are_names, take
from lowdim.methods.model import Model
from lowdim.plots.arrows import Arrows
from lowdim.plots.frame import Frame, label_layers
from lowdim.plots.points import Colouring, row_tips, space_of
from lowdim.plots.query import PlotQuery
from lowdim.plots.style import Spec, finished, layer
from lowdim.table import Table

MOST_LABELLED_ROWS = 30
NEW_ROW = {"type": "point", "shape": "diamond", "size": 90, "strokeWidth": 1.8, "opacity": 1, "clip": True}


def scatter(model: Model, options: PlotQuery) -> Spec:
    """Draw the training rows on two components. With only one, the other axis is their order."""
    points, titles = _plane(model, options, needs_two=bool(options.ellipses))
    if len(titles) == 1:
        points = replace(points, values=np.column_stack([points.values, np.arange(len(points))]))
        return _chart(points, [*titles, "Row"], Arrows.none(), options, equal=False)
    return _chart(points, titles, Arrows.none(), options, equal=options.space == "components")


def biplot(model: Model, options: PlotQuery) -> Spec:
    """Draw the training rows with arrows for the features, or among two features with arrows for the components."""
    points, titles = _plane(model, options, needs_two=True)
    if options.space == "components":
        return _chart(points, titles, Arrows.of_features(model, points, options), options, equal=True)
    arrows = Arrows.of_components(model, points, options)
    return _chart(points, titles, arrows, options, equal=not model.summary.options["scale"])


def _plane(model: Model, options: PlotQuery, *, needs_two: bool) -> tuple[Table, list[str]]:
    space, titles = space_of(model, options)
    points = options.columns_of(space, options.space.removesuffix("s"))
    if needs_two and len(points.columns) < 2:
        raise NotAvailable("Arrows and ellipses need two components, and this model has one. Plot its loadings.")
    return points, [titles[name] for name in points.columns]


def _chart(points: Table, titles: list[str], arrows: Arrows, options: PlotQuery, *, equal: bool) -> Spec:
    colouring = Colouring.of(points, options)
    at, notes = colouring.thinned(points.values, options.sample)
    outlines = colouring.outlines(points.values, options)
    named = at if len(at) <= MOST_LABELLED_ROWS and are_names(points.index) else at[:0]
    anchors, texts = np.vstack([arrows.tips, points.values[named]]), [*arrows.names, *take(points.index, named)]
    extent = np.vstack([points.values[at], anchors, *([[row["x"], row["y"]]] for row in outlines)])
    frame = Frame.around(extent, equal=equal, margin=0.14 if texts else 0.05)
    datasets = {
        "rows": colouring.records(points, at, "xy"),
        "ellipses": outlines,
        "arrows": arrows.records(frame),
        "labels": frame.labels(anchors, texts, arrows.origin if arrows.names else None),
        "new": [],  # For a page to fill with rows of its own: x, y and label.
    }
    tooltip = row_tips("xy", titles)
    layers = [colouring.point_layer(len(at), frame.axes(*titles), tooltip)]
    if outlines:
        layers.append(colouring.outline_layer("ellipses"))
    layers += [*arrows.layers(frame), *label_layers(), layer("new", NEW_ROW, tooltip=tooltip)]
    return finished(frame.chart(layers), datasets, notes)
