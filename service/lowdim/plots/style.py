"""The look that all plots share."""

import re
from collections.abc import Sequence
from typing import Any

from lowdim.errors import shorten
from lowdim.matrix import Array
from lowdim.methods.ordination import Ordination

Spec = dict[str, Any]

VEGA_LITE = "6.4"
# Okabe and Ito's colour-blind-safe colours, with a wine red and a grey for their yellow and black.
COLOURS = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#882255", "#666666"]
SHAPES = ["circle", "square", "triangle-up", "diamond", "cross"]
BLUE, ALARM, MUTED = COLOURS[0], COLOURS[5], "#AAAAAA"
INK = "#333333"
LABEL_SIZE = 11

_CONFIG = {
    "font": "Helvetica, Arial, sans-serif",
    "background": "white",
    "padding": 12,
    "aria": False,
    "view": {"stroke": "#999999"},
    "axis": {"gridColor": "#EEEEEE", "domain": False, "tickColor": "#999999", "labelFontSize": 11, "labelColor": INK}
    | {"titleFontSize": 13, "titleFontWeight": "normal", "titleColor": INK, "titlePadding": 8, "labelOverlap": True},
    "legend": {"labelFontSize": 11, "titleFontSize": 12, "labelLimit": 170, "titleLimit": 170, "symbolLimit": 0},
    "title": {"anchor": "start", "fontSize": 11, "fontWeight": "normal", "color": "#666666"},
    "text": {"color": INK, "fontSize": LABEL_SIZE},
    "style": {"halo": {"stroke": "white", "strokeWidth": 3.5, "strokeJoin": "round", "strokeOpacity": 0.85}},
    "rule": {"color": INK},
    "point": {"color": INK},
}


def finished(spec: Spec, datasets: dict[str, list[Spec]], notes: Sequence[str] = ()) -> Spec:
    """Give a whole spec, with its data, the shared look, and notes above it."""
    title = {"title": {"text": list(notes)}} if notes else {}
    schema = "https://vega.github.io/schema/vega-lite/v6.json"
    return {"$schema": schema, **title, **spec, "config": _CONFIG, "datasets": datasets}


def shown(label: str, length: int = 60) -> str:
    """Give a label on one line, and without the characters that XML forbids."""
    return shorten(re.sub(r"[\x00-\x1f\x7f\u2028\u2029\ufffe\uffff]", " ", label), length)


def tip(field: str, title: str, *, number: bool = True) -> Spec:
    """Give a tooltip's line. Its title ends up in an expression, and the titles `image` and `title` have meanings."""
    title = shown(title).replace("\\", "\u29f5").replace('"', "\u201d")
    if title in ("image", "title"):
        title += " "
    return {"field": field, "title": title} | (
        {"type": "quantitative", "format": ".4~g"} if number else {"type": "nominal"}
    )


def axis_titles(ordination: Ordination) -> dict[str, str]:
    """Give each component's title, with its share of the variance."""
    ratios = ordination.eigenvalues / ordination.total_variance
    return {name: f"{shown(name)} ({ratio:.1%})" for name, ratio in zip(ordination.components, ratios, strict=True)}


def quantity(field: str, title: str | None = None, domain: Array | None = None, **axis: Any) -> Spec:
    """Give the channel of a number. With a `domain`, it has a fixed scale and an axis."""
    channel: Spec = {"field": field, "type": "quantitative"}
    if domain is None:
        return channel
    extreme = not 1e-3 < abs(domain).max() < 1e6
    axis = {"title": title, "tickCount": 7, **({"format": ".3~g"} if extreme else {}), **axis}
    return channel | {"scale": {"domain": domain.tolist(), "nice": False, "zero": False}, "axis": axis}


def records(**columns: Any) -> list[Spec]:
    """Turn columns into a Vega-Lite dataset."""
    lists = [column.tolist() if hasattr(column, "tolist") else column for column in columns.values()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]


def layer(dataset: str, mark: Spec, **encoding: Any) -> Spec:
    """Give a mark at the fields x and y, unless `encoding` says otherwise."""
    return {"data": {"name": dataset}, "mark": mark, "encoding": {"x": quantity("x"), "y": quantity("y")} | encoding}
