"""Loadings as bars, or as an image when the features are pixels."""

import numpy as np

from lowdim.analysis import tables
from lowdim.errors import InvalidOption
from lowdim.methods.model import Model
from lowdim.plots.query import PlotQuery
from lowdim.plots.style import ALARM, BLUE, Spec, axis_titles, finished, records, shown, tip
from lowdim.table import Table

MOST_PANELS, MOST_PIXELS, IMAGE_SIDE = 12, 2**17, 224


def loadings(model: Model, options: PlotQuery) -> Spec:
    """Draw a panel of loadings for each component."""
    table = options.relabelled(model.loadings)
    table = tables.of_components(table, options.components) if options.components else options.columns_of(table)
    if len(table.columns) > MOST_PANELS:
        raise InvalidOption(f"A plot has room for {MOST_PANELS} components. Name fewer in components.")
    titles, kind = axis_titles(model.ordination), model.ordination.loading_name
    panels, datasets = [], {}
    for at, name in enumerate(table.columns):
        if options.shape:
            panel, rows = _image(table, at, options.shape, options.top, kind)
        else:
            panel, rows = _bars(table, at, options.top or 15, kind)
        panel["encoding"]["tooltip"] = [tip("label", "Feature", number=False), tip("value", kind)]
        title = {"text": titles[name], "anchor": "middle", "frame": "group", "fontSize": 13, "limit": 240}
        panels.append(panel | {"data": {"name": f"panel{at}"}, "title": title})
        datasets[f"panel{at}"] = rows
    cut = (count := options.top or (0 if options.shape else 15)) and count < len(table)
    notes = [f"The {count} largest of {len(table):,} features for each component."] if cut else []
    return finished({"concat": panels, "columns": 3 if options.shape else 2, "spacing": 28}, datasets, notes)


def _bars(table: Table, at: int, top: int, kind: str) -> tuple[Spec, list[Spec]]:
    limit = 1.05 * float(abs(table.values).max())
    chosen = table.rows(tables.top_rows(table.values[:, [at]], top))
    labels = [shown(label, 200) for label in chosen.index]
    encoding = {
        "x": {
            "field": "value",
            "type": "quantitative",
            "title": kind,
            "scale": {"domain": [-limit, limit]},
            "axis": {"tickCount": 5},
        },
        "y": {"field": "label", "type": "nominal", "sort": None, "title": None, "axis": {"labelLimit": 150}},
        "color": {"condition": {"test": "datum.value < 0", "value": ALARM}, "value": BLUE},
    }
    panel = {"width": 240, "height": {"step": 20}, "mark": "bar", "encoding": encoding}
    return panel, records(label=labels, value=chosen.values[:, at])


def _image(table: Table, at: int, shape: str, top: int | None, kind: str) -> tuple[Spec, list[Spec]]:
    height, width = map(int, shape.split("x"))
    if height * width != len(table):
        raise InvalidOption(f"shape {shape} has {height * width:,} pixels, and the model has {len(table):,} features.")
    if table.values.size > MOST_PIXELS and not top:
        raise InvalidOption(f"A plot has room for {MOST_PIXELS:,} pixels. Name fewer components, or set top.")
    kept = tables.top_rows(table.values[:, [at]], top) if top else np.arange(len(table))
    chosen, limit, (down, across) = table.rows(kept), float(abs(table.values).max()), np.divmod(kept, width)
    step = max(1, IMAGE_SIDE // max(height, width))  # Whole pixels leave no seams.
    encoding: Spec = {
        name: {"field": name, "type": "ordinal", "scale": {"domain": list(range(size))}, "axis": None}
        for name, size in (("x", width), ("y", height))
    }
    scale = {"domain": [-limit, 0, limit], "range": [ALARM, "#FFFFFF", BLUE], "interpolate": "lab"}
    encoding["color"] = {"field": "value", "type": "quantitative", "title": kind, "scale": scale}
    panel = {"width": step * width, "height": step * height, "mark": "rect", "encoding": encoding}
    return panel, records(x=across, y=down, value=chosen.values[:, at], label=[shown(label) for label in chosen.index])
