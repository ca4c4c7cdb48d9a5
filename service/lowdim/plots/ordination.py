"""Scatter plots and biplots."""

from dataclasses import dataclass

import numpy as np

from lowdim.errors import NotAvailable
from lowdim.models import tables
from lowdim.models.groups import plane
from lowdim.models.model import AnyModel, Pca, pca_of
from lowdim.models.queries import PlotQuery
from lowdim.plots.frame import Frame, label_layers
from lowdim.plots.points import Colouring, point_mark, space_of
from lowdim.plots.style import Spec, finished, layer, quantity, records, shown, tip
from lowdim.table import Array, Table, are_names, pick, take

MOST_LABELLED_ROWS = 30


@dataclass(frozen=True)
class Arrows:
    names: list[str]
    origin: Array
    vectors: Array
    titles: list[str] | None = None
    """Of the arrows' own axes, if they are not in the points' units."""


def scatter(model: AnyModel, options: PlotQuery) -> Spec:
    return _ordination(model, options, with_arrows=False)


def biplot(model: AnyModel, options: PlotQuery) -> Spec:
    return _ordination(model, options, with_arrows=True)


def _ordination(model: AnyModel, options: PlotQuery, *, with_arrows: bool) -> Spec:
    space, known_titles = space_of(model, options)
    table = plane(space, options.x, options.y, options.space.removesuffix("s"))
    points, titles = table.values, [known_titles[name] for name in table.columns]
    if flat := len(titles) == 1:
        if with_arrows or options.ellipses:
            raise NotAvailable("Arrows and ellipses need two components, and this model has one. Plot its loadings.")
        points, titles = np.column_stack([points, np.arange(len(points))]), [*titles, "Row"]
    colouring = Colouring.of(table, options)
    at, notes = colouring.thinned(points, options.sample)
    outlines = colouring.outlines(points, options)
    arrows = _arrows(model, table, options) if with_arrows else None
    factor = 1 if arrows is None or arrows.titles is None else 0.8 * abs(points).max() / abs(arrows.vectors).max()
    tips = np.empty((0, 2)) if arrows is None else arrows.origin + factor * arrows.vectors
    labelled = at if len(at) <= MOST_LABELLED_ROWS and are_names(table.index) else at[:0]
    extent = np.vstack([points[at], tips, *([[row["x"], row["y"]]] for row in outlines)])
    equal = not flat and (options.space == "components" or (with_arrows and not model.summary.options["scale"]))
    frame = Frame.around(extent, equal=equal, margin=0.14 if len(tips) or len(labelled) else 0.05)

    tooltip = [tip("label", "Row", number=False), tip("x", titles[0]), tip("y", titles[1])]
    layers = [
        layer(
            "rows",
            point_mark(len(at)),
            **frame.axes(*titles),
            **colouring.encoding(),
            tooltip=tooltip + colouring.tips(),
        )
    ]
    layers += [colouring.outline_layer("ellipses")] * bool(outlines)
    labels = [shown(label, 200) for label in take(table.index, at)]
    datasets = {
        "rows": records(x=points[at, 0], y=points[at, 1], label=labels, **colouring.cells(at)),
        "ellipses": outlines,
    }
    if arrows is not None:
        datasets["arrows"] = _arrow_records(arrows, tips, frame)
        layers += _arrow_layers(arrows, factor, frame)
    texts = [*(arrows.names if arrows else ()), *take(table.index, labelled)]
    datasets["labels"] = frame.labels(np.vstack([tips, points[labelled]]), texts, arrows.origin if arrows else None)
    datasets["new"] = []  # For a page to fill with rows of its own: x, y and label.
    new_mark = {"type": "point", "shape": "diamond", "size": 90, "strokeWidth": 1.8, "opacity": 1, "clip": True}
    layers += [*label_layers(), layer("new", new_mark, tooltip=tooltip)]
    return finished(frame.chart(layers), datasets, notes)


def _arrows(model: AnyModel, table: Table, options: PlotQuery) -> Arrows:
    fit = model.fit
    if options.space == "features":  # The roles turn around: the components are drawn among the features.
        axes, at = pca_of(model, "its rows as features").axes, pick(table.columns, fit.features.names, "feature")
        count = min(options.top or 2, len(fit.components))
        vectors = (2 * np.sqrt(axes.eigenvalues) * axes.vectors[at] * axes.scaling.scale[at, None]).T[:count]
        return Arrows(fit.components[:count], axes.scaling.center[at], vectors)
    kind = "loading" if isinstance(fit, Pca) else "correlation"
    every = tables.of_components(tables.loadings(fit, "scaled" if kind == "loading" else None), table.columns)
    top = every.rows(tables.top_rows(every.values, options.top or 5))
    top = top.rows(np.flatnonzero(np.any(top.values, axis=1)))
    return Arrows(list(top.index), np.zeros(2), top.values, [f"{shown(name)} {kind}" for name in table.columns])


def _arrow_records(arrows: Arrows, tips: Array, frame: Frame) -> list[Spec]:
    headings = 90 - np.degrees(np.angle(frame.pixels(tips) - frame.pixels(arrows.origin[None])))
    names = [shown(name, 200) for name in arrows.names]
    return records(
        x=tips[:, 0], y=tips[:, 1], u=arrows.vectors[:, 0], v=arrows.vectors[:, 1], angle=headings, label=names
    )


def _arrow_layers(arrows: Arrows, factor: float, frame: Frame) -> list[Spec]:
    tooltip, own_axes = [tip("label", "Arrow", number=False)], {}
    if arrows.titles:
        tooltip += [tip("u", arrows.titles[0]), tip("v", arrows.titles[1])]
        step = _round_step(max(np.ptp(frame.x), np.ptp(frame.y)) / factor / 6)
        ticks = {"values": (np.arange(-20, 21) * step * factor).tolist(), "grid": False}
        ticks["labelExpr"] = f"format(datum.value / {float(factor)!r}, '.3~g')"
        for name, title, side in zip("xy", arrows.titles, ("top", "right"), strict=True):
            own_axes[name] = quantity(name) | {"axis": {"title": title, "orient": side, "titleFontSize": 11, **ticks}}
    ends = {"x2": {"datum": float(arrows.origin[0])}, "y2": {"datum": float(arrows.origin[1])}}
    head = {
        "type": "point",
        "shape": "M0,-0.3L0.6,1.6L-0.6,1.6Z",
        "filled": True,
        "size": 90,
        "opacity": 1,
        "clip": True,
    }
    return [
        layer("arrows", {"type": "rule", "clip": True, "opacity": 0.8}, **own_axes, **ends, tooltip=tooltip),
        layer("arrows", head, angle={"field": "angle", "type": "quantitative", "scale": None}, tooltip=tooltip),
    ]


def _round_step(rough: float) -> float:
    """1, 2 or 5 times a power of ten."""
    power = 10 ** np.floor(np.log10(rough))
    return float(min((power * step for step in (1, 2, 5, 10)), key=lambda step: abs(np.log(step / rough))))
