"""Each component's share of the variance, and the running total."""

import numpy as np

from lowdim.models import tables
from lowdim.models.model import AnyModel
from lowdim.models.queries import PlotQuery
from lowdim.plots.style import ALARM, BLUE, MUTED, Spec, finished, layer, records, shown, tip

FEWEST_BARS, MOST_BARS = 15, 100


def scree(model: AnyModel, options: PlotQuery) -> Spec:
    table, kept = tables.explained_variance(model.fit, whole=True), len(model.fit.components)
    count = min(options.top or max(kept, FEWEST_BARS), int((table.values[:, 0] > 0).sum()), MOST_BARS)
    values, names = table.values[:count], [shown(name) for name in table.index[:count]]
    series = ["Kept" if at < kept else "Not kept" for at in range(count)]
    rows = records(x=names, y=values[:, 1], total=values[:, 2], eigenvalue=values[:, 0], series=series)
    colours = {name: colour for name, colour in (("Kept", BLUE), ("Not kept", MUTED)) if name in series} | {
        "Cumulative": ALARM
    }
    scale = {"domain": list(colours), "range": list(colours.values())}
    long_names = count > 12 or max(map(len, names)) > 6
    x = {
        "field": "x",
        "type": "ordinal",
        "sort": None,
        "title": None,
        "axis": {"labelAngle": -45 * long_names, "labelLimit": 120},
    }
    y = {
        "field": "y",
        "type": "quantitative",
        "title": "Share of the variance",
        "axis": {"format": "~%", "tickCount": 6},
    }
    tooltip = [tip("x", "Component", number=False), tip("eigenvalue", "Eigenvalue")]
    tooltip += [tip(field, title) | {"format": ".1%"} for field, title in (("y", "Share"), ("total", "Cumulative"))]
    legend = {"orient": "top", "title": None}
    layers = [
        layer(
            "bars",
            {"type": "bar"},
            x=x,
            y=y,
            color={"field": "series", "scale": scale, "legend": legend},
            tooltip=tooltip,
        ),
        layer(
            "bars",
            {"type": "line", "point": {"size": 30}},
            x=x,
            y=y | {"field": "total"},
            color={"datum": "Cumulative"},
            tooltip=tooltip,
        ),
    ]
    if count <= FEWEST_BARS:
        share = {"field": "y", "type": "quantitative", "format": ".1%"}
        layers.append(
            layer(
                "bars",
                {"type": "text", "dx": {"expr": "datum.y === datum.total ? -8 : 0"}, "dy": -10, "fontSize": 10},
                x=x,
                y=y,
                text=share,
            )
        )
    y["scale"] = {"domainMax": 1.08 * float(values[-1, 2]), "nice": False}
    notes = [f"The first {count} of {kept:,} components."] if count < kept else []
    return finished(
        {"width": int(np.clip(60 * count, 240, 560)), "height": 320, "layer": layers}, {"bars": rows}, notes
    )
