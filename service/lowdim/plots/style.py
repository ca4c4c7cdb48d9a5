"""The look that all plots share."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lowdim.matrix import Array
from lowdim.methods.ordination import Ordination
from lowdim.plots.colours import INK
from lowdim.plots.names import distinct, shown
from lowdim.plots.query import PlotQuery

Spec = dict[str, Any]

VEGA_LITE = "6.4"
LABEL_SIZE = 11
NARROW = 400  # A plot that is asked to be narrower has its legend below it.

_CONFIG: Spec = {
    "font": "Helvetica, Arial, sans-serif",
    "background": "white",
    "padding": 12,
    "aria": False,
    "view": {"stroke": "#999999"},
    "axis": {"gridColor": "#EEEEEE", "domain": False, "tickColor": "#999999", "labelFontSize": 11, "labelColor": INK}
    | {"titleFontSize": 13, "titleFontWeight": "normal", "titleColor": INK, "titlePadding": 8, "labelOverlap": True},
    "legend": {"labelFontSize": 11, "titleFontSize": 12, "labelLimit": 0, "titleLimit": 0, "symbolLimit": 0},
    "title": {"anchor": "start", "fontSize": 11, "fontWeight": "normal", "color": "#666666"}
    | {"frame": "group", "offset": 8, "subtitleFontSize": 11, "subtitleColor": "#666666", "subtitlePadding": 6},
    "text": {"color": INK, "fontSize": LABEL_SIZE},
    "style": {"halo": {"stroke": "white", "strokeWidth": 3.5, "strokeJoin": "round", "strokeOpacity": 0.85}},
    "rule": {"color": INK},
    "point": {"color": INK},
}


@dataclass(frozen=True)
class Figure:
    """What a kind of plot makes: a chart, its datasets by name, and what a reader must be told."""

    chart: Spec
    datasets: dict[str, list[Spec]]
    notes: Sequence[str] = ()

    def spec(self, options: PlotQuery) -> Spec:
        """Give a whole spec, with the shared look, and the title and the notes above it."""
        config = _CONFIG
        if options.title:
            config = config | {"title": config["title"] | {"color": INK}}
        if options.width and options.width < NARROW:
            config = config | {"legend": config["legend"] | {"orient": "bottom", "direction": "vertical"}}
        schema = "https://vega.github.io/schema/vega-lite/v6.json"
        return {"$schema": schema, **self._heading(options), **self.chart, "config": config, "datasets": self.datasets}

    def _heading(self, options: PlotQuery) -> Spec:
        width = max(240, options.width or self.chart.get("width", 520))
        notes = [line for note in self.notes if options.notes for line in textwrap.wrap(note, width // 5)]
        if not options.title:
            return {"title": {"text": notes}} if notes else {}
        lines = [shown(line, 500) for line in textwrap.wrap(options.title, width // 8)]
        title = {"text": lines, "fontSize": 15, "fontWeight": "bold"}
        return {"title": title | ({"subtitle": notes} if notes else {})}


def tip(field: str, title: str, *, number: bool = True) -> Spec:
    """Give a tooltip's line. Its title ends up in an expression, and the titles `image` and `title` have meanings."""
    title = shown(title).replace("\\", "\u29f5").replace('"', "\u201d")
    if title in ("image", "title"):
        title += " "
    kind = {"type": "quantitative", "format": ".4~g"} if number else {"type": "nominal"}
    return {"field": field, "title": title} | kind


def axis_titles(ordination: Ordination, components: Sequence[str]) -> list[str]:
    """Give the titles of some components, each with its share of the variance."""
    parts = zip(ordination.components, distinct(ordination.components, 40), ordination.shares, strict=True)
    titles = {name: f"{text.strip()} ({share:.1%})" for name, text, share in parts}
    return [titles[name] for name in components]


def about_shares(ordination: Ordination) -> list[str]:
    """Say what the percentages are of, where negative eigenvalues make that a question."""
    if (ordination.spectrum < 0).any():
        return ["Percentages are of the sum of the positive eigenvalues."]
    if ordination.shares.sum() > 1.0005:
        return ["Percentages are of the sum of all eigenvalues. Some are negative, so they add up to over 100."]
    return []


def quantity(field: str, title: str | None = None, domain: Array | None = None, **axis: Any) -> Spec:
    """Give the channel of a number. With a `domain`, it has a fixed scale and an axis."""
    channel: Spec = {"field": field, "type": "quantitative"}
    if domain is None:
        return channel
    extreme = not 1e-3 < abs(domain).max() < 1e6
    axis = {"title": title, "tickCount": 7, **({"format": ".3~g"} if extreme else {}), **axis}
    return channel | {"scale": {"domain": domain.tolist(), "nice": False, "zero": False}, "axis": axis}


def round_ticks(span: float, factor: float) -> Spec:
    """Give a second axis on a scale of this span. Its ticks are at round numbers of another unit, `factor` long."""
    rough = span / factor / 6
    power = 10 ** np.floor(np.log10(rough))
    step = min((power * step for step in (1, 2, 5, 10)), key=lambda step: abs(np.log(step / rough)))
    labels = f"format(datum.value / {float(factor)!r}, '{',.3~r' if 1e-4 < step < 1e6 else '.3~g'}')"
    return {"values": (np.arange(-20, 21) * step * factor).tolist(), "labelExpr": labels, "grid": False}


def records(**columns: Any) -> list[Spec]:
    """Turn columns into a Vega-Lite dataset."""
    lists = [column.tolist() if hasattr(column, "tolist") else column for column in columns.values()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]


def layer(dataset: str, mark: Spec, **encoding: Any) -> Spec:
    """Give a mark at the fields x and y, unless `encoding` says otherwise."""
    return {"data": {"name": dataset}, "mark": mark, "encoding": {"x": quantity("x"), "y": quantity("y")} | encoding}
