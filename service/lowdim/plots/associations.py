"""A heat map of metadata against components."""

import numpy as np

from lowdim.analysis.associations import STATISTICS, AssociationsQuery, associations_of
from lowdim.errors import InvalidOption, NotAvailable
from lowdim.labels import pick
from lowdim.methods.model import Model
from lowdim.plots.colours import INK
from lowdim.plots.names import distinct
from lowdim.plots.query import PlotQuery
from lowdim.plots.style import Figure, Spec, about_shares, axis_titles, layer, quantity, records, tip

USUAL_COMPONENTS, MOST_COMPONENTS, USUAL_ROWS, MOST_ROWS = 10, 30, 30, 100
CELL_WIDTH, CELL_HEIGHT = 54, 24


def associations(model: Model, options: PlotQuery) -> Figure:
    """Draw each metadata column's correlation with each component, or for categories its correlation ratio."""
    known = model.ordination.components
    components = [known[at] for at in pick(options.components, known, "component")] or known[:USUAL_COMPONENTS]
    if len(components := list(dict.fromkeys(components))) > MOST_COMPONENTS:
        raise InvalidOption(f"A plot has room for {MOST_COMPONENTS} components. Name fewer in components.")
    query = AssociationsQuery(components=tuple(components), metadata_columns=options.metadata_columns, permutations=0)
    every = associations_of(model, query).table
    every = every.select(range(len(STATISTICS), len(every.columns)))
    strengths = np.fmax.reduce(abs(every.values), axis=1)
    if not (n_known := np.count_nonzero(~np.isnan(strengths))):
        raise NotAvailable("No metadata column varies among enough rows. Send more columns to derive, as metadata.")
    most = options.top or (MOST_ROWS if options.metadata_columns else USUAL_ROWS)
    table = every.rows(np.sort(np.argsort(-strengths, kind="stable")[: min(n_known, most)]))

    is_category = [kind == "category" for kind in table.metadata["kind"]]
    rows = [f"{name} (η)" if flag else name for name, flag in zip(distinct(table.index, 36), is_category, strict=True)]
    columns = axis_titles(model.ordination, components)
    cells = records(x=columns * len(rows), y=[row for row in rows for _ in columns], value=table.values.ravel())
    notes = ["Cells are Pearson's r."] if not all(is_category) else []
    if any(is_category):
        notes.append("Categories (η) have the correlation ratio, from 0 to 1.")
    if len(table) < n_known:
        notes.append(f"The {len(table)} strongest of {n_known:,} columns.")
    if n_known < len(every):
        notes.append(f"Columns that do not vary among enough rows are left out: {len(every) - n_known:,}.")
    size = options.width or CELL_WIDTH * len(columns), options.height or CELL_HEIGHT * len(rows)
    chart = {
        "width": size[0],
        "height": size[1],
        "layer": _layers(size[0] / len(columns), size[1] / len(rows), options),
    }
    return Figure(chart, {"cells": cells}, notes + about_shares(model.ordination))


def _layers(cell_width: float, cell_height: float, options: PlotQuery) -> list[Spec]:
    axis = {"type": "nominal", "sort": None, "title": None}
    # A title such as "PC1 (40%)" takes two lines, where it fits under its column.
    upright = {"labelAngle": 0, "labelExpr": "split(replace(datum.value, / [(](?=[^(]*$)/, '\\t('), '\\t')"}
    look = {"ticks": False, "labelLimit": 0, "labelPadding": 6, "labelOverlap": False}
    x = axis | {"field": "x", "axis": look | (upright if cell_width >= 44 else {"labelAngle": -45})}
    y = axis | {"field": "y", "axis": look}
    value, scale = quantity("value"), options.palette.signed_scale(1)
    tooltip = [tip("y", "Column", number=False), tip("x", "Component", number=False), tip("value", "Association")]
    colour = value | {"title": None, "scale": scale, "legend": {"gradientLength": 120, "format": ".1f"}}
    layers = [layer("cells", {"type": "rect", "stroke": "white"}, x=x, y=y, color=colour, tooltip=tooltip)]
    if cell_width >= 32 and cell_height >= 12:
        ink = {"condition": {"test": "luminance(scale('color', datum.value)) < 0.25", "value": "white"}, "value": INK}
        layers.append(layer("cells", {"type": "text"}, x=x, y=y, text=value | {"format": ".2f"}, color=ink))
    return layers
