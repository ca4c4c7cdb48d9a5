"""Arrows: for features, for components among features, and for metadata."""

from dataclasses import dataclass, field

import numpy as np

from lowdim.analysis import tables
from lowdim.analysis.associations import require_metadata
from lowdim.errors import InvalidOption, quoted
from lowdim.labels import pick
from lowdim.matrix import Array
from lowdim.methods.model import Model
from lowdim.numerics import envfit
from lowdim.plots.frame import Frame
from lowdim.plots.names import distinct
from lowdim.plots.query import PlotQuery
from lowdim.plots.style import Spec, layer, quantity, records, round_ticks, tip
from lowdim.resources import expect
from lowdim.table import Table

MOST_FITTED = 30
HEAD = {"type": "point", "shape": "M0,-0.3L0.6,1.6L-0.6,1.6Z", "filled": True, "size": 90, "opacity": 1, "clip": True}


def strongest(loadings: Table, top: int | None, *, usual: int, all_up_to: int) -> tuple[Table, list[str]]:
    """Give the features with the `top` loadings on each axis, and a note if that leaves any out."""
    count = top or (usual if len(loadings) > all_up_to else len(loadings))
    chosen = loadings.rows(tables.top_rows(loadings.values, count))
    chosen = chosen.without(np.count_nonzero(chosen.values, axis=1) == 0)
    if len(chosen) == len(loadings):
        return chosen, []
    why = f"the {count} largest on each axis" if count < len(loadings) else "the others have no length"
    return chosen, [f"Arrows for {len(chosen)} of {len(loadings):,} features: {why}."]


@dataclass(frozen=True)
class Arrows:
    """Named vectors from one origin, as arrows × 2."""

    names: list[str]
    origin: Array
    vectors: Array
    factor: float = 1
    """From their units to the points'."""
    titles: list[str] | None = None
    """Of their own axes, where those units differ."""
    notes: list[str] = field(default_factory=list)
    role: str = "feature"

    @classmethod
    def of_features(cls, model: Model, points: Table, options: PlotQuery) -> "Arrows":
        """Give the strongest features on the two components of `points`."""
        every = tables.of_components(options.relabelled(model.by_feature(model.ordination.arrows())), points.columns)
        top, notes = strongest(every, options.top, usual=5, all_up_to=15)
        titles = [f"{model.ordination.arrow_name}, {name}" for name in distinct(points.columns, 30)]
        return cls(list(top.index), np.zeros(2), top.values, _factor(points, top.values), titles, notes)

    @classmethod
    def of_metadata(cls, points: Table, options: PlotQuery) -> "Arrows":
        """Give the columns that `arrows` names, as vegan's `envfit` draws them."""
        require_metadata(points.metadata)
        known = list(points.metadata)
        names = list(dict.fromkeys(known[at] for at in pick(options.arrows, known, "metadata column")))
        if len(names) > MOST_FITTED:
            raise InvalidOption(f"A plot has room for {MOST_FITTED} arrows. Name fewer in arrows.")
        vectors = np.array([_fitted(points, name) for name in names])
        fits = zip(distinct(names, 26), np.square(vectors).sum(axis=1), strict=True)
        shares = ", ".join(f"{name.strip()}\u00a0{share:.2f}" for name, share in fits)
        notes = [f"Dashed arrows point where a column rises fastest, with lengths in proportion to √R². R²: {shares}."]
        return cls(names, np.zeros(2), vectors, _factor(points, vectors), notes=notes, role="metadata")

    @classmethod
    def of_components(cls, model: Model, points: Table, options: PlotQuery) -> "Arrows":
        """Give the leading components among two features, each two standard deviations long."""
        axes, count = model.ordination.subspace("its rows as features").solution, options.top or 2
        at = pick(points.columns, model.pipeline.features, "feature")
        vectors = 2 * model.ordination.arrows()[at] * axes.scaling.scale[at, None]
        notes = ["Arrows are components, two standard deviations long."]
        return cls(model.ordination.components[:count], axes.scaling.center[at], vectors.T[:count], notes=notes)

    @property
    def tips(self) -> Array:
        """Give where the arrows end, in the points' units."""
        tips: Array = self.origin + self.factor * self.vectors
        return tips

    @property
    def shafts(self) -> Array:
        """Give points along the arrows, for labels to keep clear of."""
        return np.linspace(self.origin, self.tips, 24).reshape(-1, 2)

    @property
    def dataset(self) -> str:
        """Give the name of their dataset."""
        return "fitted" if self.role == "metadata" else "arrows"

    def records(self, frame: Frame) -> list[Spec]:
        """Give their dataset."""
        headings = 90 - np.degrees(np.angle(frame.pixels(self.tips) - frame.pixels(self.origin[None])))
        (x, y), (u, v) = self.tips.T, self.vectors.T
        return records(x=x, y=y, u=u, v=v, angle=headings, label=self.names)

    def layers(self, frame: Frame) -> list[Spec]:
        """Give the layers that draw their dataset."""
        tooltip = [tip("label", "Arrow", number=False), *map(tip, "uv", self.titles or ())]
        ends = {"x2": {"datum": float(self.origin[0])}, "y2": {"datum": float(self.origin[1])}}
        shaft = {"type": "rule", "clip": True, "opacity": 0.8}
        if self.role == "metadata":
            shaft |= {"strokeDash": [6, 3], "strokeWidth": 1.6}
        return [
            layer(self.dataset, shaft, **self._own_axes(frame), **ends, tooltip=tooltip),
            layer(self.dataset, HEAD, angle=quantity("angle") | {"scale": None}, tooltip=tooltip),
        ]

    def _own_axes(self, frame: Frame) -> Spec:
        """Give the arrows' axes. They zoom with the points' scales, and only their labels differ."""
        ticks = round_ticks(max(np.ptp(frame.x), np.ptp(frame.y)), self.factor) | {"titleFontSize": 11}
        sides = zip("xy", self.titles or (), ("top", "right"), strict=False)
        return {
            name: quantity(name) | {"axis": {"title": title, "orient": side, **ticks}} for name, title, side in sides
        }


def _fitted(points: Table, name: str) -> Array:
    column = points.metadata[name]
    if isinstance(column, list):
        raise InvalidOption(f"arrows takes numbers, and {quoted(name)} holds text. Show it by group.", column=name)
    expect(cells=40 * len(column))
    present = np.isfinite(column)
    if (arrow := envfit.arrow(points.values[present].T, column[present])) is None:
        raise InvalidOption(
            f"{quoted(name)} has no direction: it has too few numbers, or all are alike. Leave it out of arrows.",
            column=name,
        )
    return arrow


def _factor(points: Table, vectors: Array) -> float:
    """Give the stretch at which arrows reach most of the way through the points, on the axis that they first fill."""
    reach = abs(points.values).max(axis=0)
    reach = reach.clip(reach.max() / 2)
    return float(0.85 / ((abs(vectors) / reach).max(initial=0) or 1))
