"""Every pair of a few components, or features, as a triangle of scatter plots."""

import numpy as np

from lowdim.errors import InvalidOption, NotAvailable
from lowdim.labels import pick
from lowdim.methods.model import Model
from lowdim.plots.frame import Frame, padded
from lowdim.plots.labelling import Labeller, label_layers
from lowdim.plots.placing import Placed
from lowdim.plots.points import Points, Space, row_tips
from lowdim.plots.query import PlotQuery
from lowdim.plots.style import Figure, Spec, quantity
from lowdim.table import Table

USUAL_COLUMNS, MOST_COLUMNS, SIDE, SPACING = 4, 8, 180, 10
MOST_NAMED = 5


def pairs(model: Model, options: PlotQuery, new: Table | None = None) -> Figure:
    """Draw the training rows on each pair of a few components or features."""
    space = Space.of(model, options)
    table = _chosen(space.table, options)
    points, placed, count = Points.of(table, options), Placed.of(new, table.columns, options), len(table.columns)
    width = _side(options.width or options.height, count - 1)
    height = _side(options.height or options.width, count - 1)
    titles = space.titles(table.columns, max(12, min(width, height) // 7))
    crowded = len(table) > options.sample and not options.says("sample")  # Small panels fill up sooner.
    at, notes = points.thinned(table.values, options.sample // (count - 1) if crowded else options.sample)
    fields = [f"c{number}" for number in range(count)]
    datasets = {"rows": points.records(table, at, fields), "new": placed.records(fields)}
    tooltip, planes = row_tips(fields, titles), [(across, up) for up in range(count) for across in range(up)]
    extents = [[column, new_column] for column, new_column in zip(table.values.T, placed.table.values.T, strict=True)]
    for across, up in planes:
        ellipses, about_ellipses = points.ellipses(table.values[:, [across, up]])
        datasets[f"ellipses{across}{up}"] = ellipses
        notes += about_ellipses
        for number, field in ((across, "x"), (up, "y")):
            extents[number].append([row[field] for row in ellipses])
    domains = [padded(np.concatenate(extent)) for extent in extents]

    def axis(number: int, *, outer: bool) -> Spec:
        look = {"tickCount": 4, "titleFontSize": 12, "labels": outer, "ticks": outer}
        return quantity(fields[number], titles[number] if outer else None, domains[number], **look)

    def panel(across: int, up: int) -> Spec:
        axes = {"x": axis(across, outer=up == count - 1), "y": axis(up, outer=across == 0)}
        layers = [points.layer(len(at), axes, tooltip, scale=0.4)]
        if datasets[ellipses := f"ellipses{across}{up}"]:
            layers.append(points.ellipse_layer(ellipses))
        if new is not None:
            place = {"x": quantity(fields[across]), "y": quantity(fields[up])}
            layers.append(placed.layer(tooltip, scale=0.6, **place))
            frame = Frame(domains[across], domains[up], width, height)
            labeller = Labeller.among(frame, placed.table.values[:, [across, up]])
            labeller.add_rows(placed.table.values[:, [across, up]], names, "new")
            datasets[labels := f"labels{across}{up}"] = labeller.records
            layers += label_layers(labels)
        return {"width": width, "height": height, "layer": layers}

    names = placed.names(options) if len(placed.table) <= MOST_NAMED else {}
    grid = [{"hconcat": [panel(across, up) for across in range(up)], "spacing": SPACING} for up in range(1, count)]
    notes = [*dict.fromkeys(notes), *placed.notes, *space.notes]
    return Figure({"vconcat": grid, "spacing": SPACING}, datasets, notes)


def _side(whole: int | None, n_panels: int) -> int:
    return SIDE if whole is None else (whole + SPACING) // n_panels - SPACING


def _chosen(table: Table, options: PlotQuery) -> Table:
    if len(table.columns) < 2:
        raise NotAvailable("Pairs need two components, and this model has one. Plot its scatter.")
    named = pick(options.components, table.columns, options.space.removesuffix("s"))
    table = table.select(named or range(min(USUAL_COLUMNS, len(table.columns))))
    if not 2 <= len(table.columns) <= MOST_COLUMNS:
        raise InvalidOption(f"Name from 2 to {MOST_COLUMNS} columns in components.")
    return table
