"""Each component's share of the variance, and the running total."""

import numpy as np

from lowdim.methods.model import Model
from lowdim.plots.query import PlotQuery
from lowdim.plots.style import ALARM, BLUE, MUTED, Spec, finished, layer, quantity, records, shown, tip

FEWEST_BARS, MOST_BARS = 15, 100
SERIES = {"Kept": BLUE, "Not kept": MUTED, "Cumulative": ALARM, "Noise": "#333333"}
TOOLTIP = [
    tip("x", "Component", number=False),
    tip("eigenvalue", "Eigenvalue"),
    tip("y", "Share") | {"format": ".1%"},
    tip("total", "Cumulative") | {"format": ".1%"},
]


def scree(model: Model, options: PlotQuery) -> Spec:
    """Draw a bar for each component, and a line for their running total."""
    table, kept = model.ordination.explained_variance(whole=True), len(model.eigenvalues)
    count = min(options.top or max(kept, FEWEST_BARS), int((table.values[:, 0] > 0).sum()), MOST_BARS)
    eigenvalues, shares, totals = table.values[:count, :3].T
    names = [shown(name) for name in table.index[:count]]
    series = ["Kept" if at < kept else "Not kept" for at in range(count)]
    rows = records(x=names, y=shares, total=totals, eigenvalue=eigenvalues, series=series)
    lines = ["Cumulative"]
    if "noise" in table.columns:
        noise = table.values[:count, list(table.columns).index("noise")] / model.ordination.total_variance
        rows, lines = [row | {"noise": share} for row, share in zip(rows, noise, strict=True)], [*lines, "Noise"]
    layers = _layers(names, float(totals[-1]), [*dict.fromkeys(series), *lines])
    notes = [f"The first {count} of {kept:,} components."] if count < kept else []
    return finished(
        {"width": int(np.clip(60 * count, 240, 560)), "height": 320, "layer": layers}, {"bars": rows}, notes
    )


def _layers(names: list[str], highest: float, series: list[str]) -> list[Spec]:
    slanted = len(names) > 12 or max(map(len, names)) > 6
    x: Spec = {"field": "x", "type": "ordinal", "sort": None, "title": None}
    x["axis"] = {"labelAngle": -45 if slanted else 0, "labelLimit": 120}
    y = quantity("y", "Share of the variance", np.array([0, 1.08 * highest]), format="~%")
    colour = {"field": "series", "scale": {"domain": series, "range": [SERIES[name] for name in series]}}
    legend = {"legend": {"orient": "top", "title": None}}
    line = {"type": "line", "point": {"size": 30}}
    # The first bar's number steps aside for the line that starts there.
    number = {"type": "text", "dx": {"expr": "datum.y === datum.total ? -8 : 0"}, "dy": -10, "fontSize": 10}
    layers = [
        layer("bars", {"type": "bar"}, x=x, y=y, color=colour | legend, tooltip=TOOLTIP),
        layer("bars", line, x=x, y=y | {"field": "total"}, color={"datum": "Cumulative"}, tooltip=TOOLTIP),
        layer("bars", number, x=x, y=y, text=quantity("y") | {"format": ".1%"}),
    ]
    noise = layer("bars", line | {"strokeDash": [4, 3]}, x=x, y=y | {"field": "noise"}, color={"datum": "Noise"})
    return (layers if len(names) <= FEWEST_BARS else layers[:2]) + ([noise] if "Noise" in series else [])
