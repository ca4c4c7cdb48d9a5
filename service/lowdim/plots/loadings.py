"""Loadings as bars, as curves, or as an image when the features are pixels."""

from dataclasses import replace

import numpy as np

from lowdim.analysis import tables
from lowdim.errors import InvalidOption
from lowdim.methods.model import Model
from lowdim.plots.colours import ALARM, BLUE
from lowdim.plots.curves import are_wavelengths, curves
from lowdim.plots.names import distinct
from lowdim.plots.query import PlotQuery
from lowdim.plots.style import NARROW, Figure, Spec, about_shares, axis_titles, quantity, records, tip
from lowdim.resources import expect
from lowdim.table import Table

MOST_PANELS, MOST_MARKS, USUAL_BARS = 12, 2**17, 15
BARS_WIDTH, IMAGE_SIDE, SPACING = 240, 224, 28

Room = tuple[int | None, int | None]
"""A panel's width and height, where the caller has set them."""


def loadings(model: Model, options: PlotQuery) -> Figure:
    """Draw the loadings of a few components."""
    table = options.relabelled(model.loadings)
    table = tables.of_components(table, options.components) if options.components else options.columns_of(table)
    if len(table.columns) > MOST_PANELS:
        raise InvalidOption(f"A plot has room for {MOST_PANELS} components. Name fewer in components.")
    titles = axis_titles(model.ordination, table.columns)
    draw = curves if _is_line(table, options) else _panels
    figure = draw(table, titles, model.ordination.loading_name, options)
    return replace(figure, notes=[*figure.notes, *about_shares(model.ordination)])


def _is_line(table: Table, options: PlotQuery) -> bool:
    if options.style and options.shape:
        raise InvalidOption("shape draws an image. Leave out shape, or style.")
    has_room = table.values.size <= MOST_MARKS
    if options.style is None:
        is_line = has_room and not (options.top or options.shape) and are_wavelengths(table.index)
    elif is_line := options.style == "line":
        if options.top:
            raise InvalidOption("style=line draws every feature. Leave out top, or style.")
        if not has_room:
            raise InvalidOption(f"A plot has room for {MOST_MARKS:,} loadings. Name fewer components, or draw bars.")
    expect(objects=10 * table.values.size if is_line else 0)
    return is_line


def _panels(table: Table, titles: list[str], kind: str, options: PlotQuery) -> Figure:
    """Draw a panel for each component."""
    across = 1 if options.width and options.width < NARROW else min(len(titles), 3 if options.shape else 2)
    down = -(-len(titles) // across)
    room = options.width and options.width // across, options.height and options.height // down
    panels, datasets = [], {}
    for at, text in enumerate(titles):
        panel, datasets[f"panel{at}"] = (_image if options.shape else _bars)(table, at, kind, room, options)
        panel["encoding"]["tooltip"] = [tip("label", "Feature", number=False), tip("value", kind)]
        title = {"text": text, "anchor": "middle", "fontSize": 13}
        panels.append(panel | {"data": {"name": f"panel{at}"}, "title": title})
    count = options.top or (len(table) if options.shape else USUAL_BARS)
    notes = [f"The {count} largest of {len(table):,} features for each component."] if count < len(table) else []
    return Figure({"concat": panels, "columns": across, "spacing": SPACING}, datasets, notes)


def _bars(table: Table, at: int, kind: str, room: Room, options: PlotQuery) -> tuple[Spec, list[Spec]]:
    limit = 1.05 * float(abs(table.values).max())
    chosen = table.rows(tables.top_rows(table.values[:, [at]], options.top or USUAL_BARS))
    positive, negative = options.palette.for_groups(["positive", "negative"], [BLUE, ALARM])
    x = quantity("value") | {"title": kind, "scale": {"domain": [-limit, limit]}}
    encoding = {
        "x": x | {"axis": {"tickCount": 5}},
        "y": {"field": "text", "type": "nominal", "sort": None, "title": None, "axis": {"labelLimit": 0}},
        "color": {"condition": {"test": "datum.value < 0", "value": negative}, "value": positive},
    }
    panel = {"width": room[0] or BARS_WIDTH, "height": room[1] or {"step": 20}, "mark": "bar", "encoding": encoding}
    return panel, records(label=list(chosen.index), text=distinct(chosen.index, 34), value=chosen.values[:, at])


def _image(table: Table, at: int, kind: str, room: Room, options: PlotQuery) -> tuple[Spec, list[Spec]]:
    shape, top = options.shape or "", options.top
    height, width = map(int, shape.split("x"))
    if height * width != len(table):
        raise InvalidOption(f"shape {shape} has {height * width:,} pixels, and the model has {len(table):,} features.")
    if table.values.size > MOST_MARKS and not top:
        raise InvalidOption(f"A plot has room for {MOST_MARKS:,} pixels. Name fewer components, or set top.")
    kept = tables.top_rows(table.values[:, [at]], top) if top else np.arange(len(table))
    chosen, limit, (down, across) = table.rows(kept), float(abs(table.values).max()), np.divmod(kept, width)
    steps = [side // count for side, count in zip(room, (width, height), strict=True) if side]
    step = max(1, min(steps, default=IMAGE_SIDE // max(height, width)))  # Whole pixels leave no seams.
    encoding: Spec = {
        name: {"field": name, "type": "ordinal", "scale": {"domain": list(range(size))}, "axis": None}
        for name, size in (("x", width), ("y", height))
    }
    encoding["color"] = quantity("value") | {"title": kind, "scale": options.palette.signed_scale(limit)}
    panel = {"width": step * width, "height": step * height, "mark": "rect", "encoding": encoding}
    return panel, records(x=across, y=down, value=chosen.values[:, at], label=list(chosen.index))
