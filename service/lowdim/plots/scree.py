"""Each component's eigenvalue and share of the variance, the running total, and what chance would give."""

import numpy as np

from lowdim.matrix import Array
from lowdim.methods.model import Model
from lowdim.methods.ordination import Ordination, broken_stick
from lowdim.plots.colours import ALARM, MUTED
from lowdim.plots.names import distinct
from lowdim.plots.query import PlotQuery
from lowdim.plots.style import NARROW, Figure, Spec, about_shares, layer, quantity, records, round_ticks, tip
from lowdim.table import Table

FEWEST_BARS, MOST_BARS = 15, 100
KEPT, OTHERS, TOTAL = "In this model", "Later components", "Cumulative"
USUAL_COLOURS = {KEPT: "#56B4E9", OTHERS: MUTED, TOTAL: ALARM}
REFERENCE_COLOUR = "#AA3377"
TOOLTIP = [
    tip("x", "Component", number=False),
    tip("eigenvalue", "Eigenvalue"),
    tip("y", "Share") | {"format": ".1%"},
    tip("total", "Cumulative") | {"format": ".1%"},
]


def scree(model: Model, options: PlotQuery) -> Figure:
    """Draw a bar for each component, and lines for their running total and for a reference."""
    ordination, kept = model.ordination, len(model.eigenvalues)
    table, whole = ordination.explained_variance(whole=True), ordination.positive_total
    n_positive = int((table.values[:, 0] > 0).sum())
    count = min(options.top or max(kept, FEWEST_BARS), n_positive, MOST_BARS)
    eigenvalues, names = table.values[:count, 0], distinct(table.index[:count], 20)
    columns = {"x": names, "y": eigenvalues / whole, "total": eigenvalues.cumsum() / whole, "eigenvalue": eigenvalues}
    series = [KEPT if at < kept else OTHERS for at in range(count)]
    colours = {name: USUAL_COLOURS[name] for name in [*series, TOTAL]}
    notes = [f"The first {count} of {max(kept, n_positive):,} components."] if count < kept else []
    if reference := _reference(ordination, table):
        colours[reference[0]], columns["reference"] = REFERENCE_COLOUR, reference[1][:count]
    elif not ordination.has_orthogonal_axes:
        notes.append("Rotated components have no reference. See the model that was rotated.")
    rows = records(**columns, series=series)

    width = options.width or int(np.clip(60 * count, 360, 560))
    scale = {"domain": list(colours), "range": options.palette.for_groups(list(colours), list(colours.values()))}
    legend = {"orient": "bottom", "title": None, "direction": "horizontal", "columns": 2 if width < NARROW else 4}
    highest = 1.08 * np.nanmax([row.get(field, 0) for row in rows for field in ("total", "reference")])
    has_negative = (ordination.spectrum < 0).any()
    share = "Share of the positive eigenvalues" if has_negative else "Share of the variance"
    x, y = _across(names, eigenvalues / whole, width), quantity("y", share, np.array([0, highest]), format="~%")
    bars = layer("bars", {"type": "bar"}, x=x, y=y, color={"field": "series", "scale": scale, "legend": legend})
    layers = [bars, _eigenvalue_axis(x, highest, whole), _line("total", TOTAL, x, {})]
    if reference:
        layers.append(_line("reference", reference[0], x, {"strokeDash": [4, 3]}))
    for each in layers:
        each["encoding"]["y"].setdefault("axis", None)
        each["encoding"]["tooltip"] = TOOLTIP
    chart = {
        "width": width,
        "height": options.height or 320,
        "layer": layers,
        "resolve": {"axis": {"y": "independent"}},
    }
    return Figure(chart, {"bars": rows}, notes + ([] if has_negative else about_shares(ordination)))


def _reference(ordination: Ordination, table: Table) -> tuple[str, Array] | None:
    """Give the name and the shares of what a component should exceed, if the model has what it takes."""
    columns = dict(zip(table.columns, table.values.T, strict=True))
    if "noise" in columns:
        return "Noise (parallel analysis)", columns["noise"] / ordination.total_variance
    if "broken_stick" in columns:
        return "Broken stick", columns["broken_stick"]
    positive = ordination.spectrum[ordination.spectrum > 0]
    if ordination.method == "pcoa" and np.isclose(positive.sum() / ordination.positive_total, 1):
        return "Broken stick", broken_stick(len(positive))
    return None


def _across(names: list[str], shares: Array, width: int) -> Spec:
    """Give the channel of the components. Where there is room, each has its share under its name."""
    axis: Spec = {"labelAngle": -45, "labelLimit": 0}
    if 7 * max(5, *map(len, names)) <= width / len(names):
        share = f"{[f'{share:.1%}' for share in shares]}[indexof(domain('x'), datum.value)]"
        axis |= {"labelAngle": 0, "labelExpr": f"[datum.value, {share}]"}
    return {"field": "x", "type": "ordinal", "sort": None, "title": None, "axis": axis}


def _line(field: str, name: str, x: Spec, look: Spec) -> Spec:
    mark = {"type": "line", "strokeWidth": 1.5, "point": {"size": 22}, **look}
    return layer("bars", mark, x=x, y=quantity(field), color={"datum": name})


def _eigenvalue_axis(x: Spec, highest: float, whole: float) -> Spec:
    """Give an unseen layer that carries the axis on the right. It reads the same scale as eigenvalues."""
    axis = {"title": "Eigenvalue", "orient": "right", **round_ticks(highest, 1 / whole)}
    return layer("bars", {"type": "point", "opacity": 0}, x=x, y=quantity("y") | {"axis": axis})
