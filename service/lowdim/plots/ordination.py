"""Scatter plots and biplots."""

from dataclasses import replace

import numpy as np

from lowdim.errors import InvalidOption, NotAvailable
from lowdim.methods.model import Model
from lowdim.plots.arrows import Arrows
from lowdim.plots.frame import Frame
from lowdim.plots.labelling import Labeller, label_layers, margins_for, row_labels
from lowdim.plots.placing import Placed
from lowdim.plots.points import Points, Space, row_tips
from lowdim.plots.query import PlotQuery
from lowdim.plots.style import Figure
from lowdim.table import Table


def scatter(model: Model, options: PlotQuery, new: Table | None = None) -> Figure:
    """Draw the training rows on two components. With only one, the other axis is their order."""
    space = Space.of(model, options)
    table = _plane(space, options, needs_two=bool(options.ellipses or options.arrows))
    return _figure(space, table, new, [], options, equal=len(table.columns) == 2 and not space.in_features)


def biplot(model: Model, options: PlotQuery, new: Table | None = None) -> Figure:
    """Draw the training rows with arrows for the features, or among two features with arrows for the components."""
    space = Space.of(model, options)
    table = _plane(space, options, needs_two=True)
    if not space.in_features:
        return _figure(space, table, new, [Arrows.of_features(model, table, options)], options, equal=True)
    if options.feature_labels:
        raise InvalidOption("With space=features the arrows are components. Leave out feature_labels.")
    arrows = Arrows.of_components(model, table, options)
    return _figure(space, table, new, [arrows], options, equal=not model.summary.options["scale"])


def _plane(space: Space, options: PlotQuery, *, needs_two: bool) -> Table:
    table = options.columns_of(space.table, options.space.removesuffix("s"))
    if needs_two and len(table.columns) < 2:
        raise NotAvailable("Arrows and ellipses need two components, and this model has one. Plot its loadings.")
    if options.arrows and space.in_features:
        raise InvalidOption("arrows are fitted to components. Leave out arrows, or space=features.")
    return table


def _figure(
    space: Space, table: Table, new: Table | None, arrows: list[Arrows], options: PlotQuery, *, equal: bool
) -> Figure:
    titles, placed = space.titles(table.columns), Placed.of(new, table.columns, options)
    if len(titles) == 1:
        titles, placed = [*titles, "Row"], replace(placed, table=_against_order(placed.table, len(table)))
        table = _against_order(table, 0)
    if options.arrows:
        arrows = [Arrows.of_metadata(table, options), *arrows]
    points = Points.of(table, options)
    at, thinning = points.thinned(table.values, options.sample)
    ellipses, about_ellipses = points.ellipses(table.values)
    names, new_names = row_labels(table, at, options), placed.names(options)

    marks = np.vstack([table.values[at], placed.table.values, *(each.shafts for each in arrows)])
    extent = np.vstack([marks, *([[row["x"], row["y"]]] for row in ellipses)])
    texts = [*(name for each in arrows for name in each.names), *new_names.values(), *names.values()]
    frame = Frame.around(extent, options, equal=equal, margins=margins_for(texts))
    labeller = Labeller.among(frame, marks)
    labeller.add_rows(placed.table.values, new_names, "new")
    for each in arrows:
        labeller.add(each.tips, each.names, each.role, each.origin)
    labeller.add_rows(table.values, names)

    datasets = {"rows": points.records(table, at, "xy"), "ellipses": ellipses, "new": placed.records("xy")}
    datasets |= {"labels": labeller.records} | {each.dataset: each.records(frame) for each in arrows}
    tooltip = row_tips("xy", titles)
    layers = [points.layer(len(at), frame.axes(*titles), tooltip)]
    layers += [points.ellipse_layer("ellipses")] if ellipses else []
    layers += [layer for each in arrows for layer in each.layers(frame)]
    layers += [*label_layers(), placed.layer(tooltip)]
    notes = [*thinning, *placed.notes, *(note for each in arrows for note in each.notes), *about_ellipses]
    return Figure(frame.chart(layers), datasets, [*notes, *labeller.notes, *space.notes])


def _against_order(table: Table, first: int) -> Table:
    """Give one column a second: the rows' order, counted from `first`."""
    return replace(table, values=np.column_stack([table.values, first + np.arange(len(table))]))
