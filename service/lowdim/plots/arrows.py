"""A biplot's arrows."""

from dataclasses import dataclass

import numpy as np

from lowdim.analysis import tables
from lowdim.labels import pick
from lowdim.matrix import Array
from lowdim.methods.model import Model
from lowdim.plots.frame import Frame
from lowdim.plots.query import PlotQuery
from lowdim.plots.style import Spec, layer, quantity, records, shown, tip
from lowdim.table import Table

HEAD = {"type": "point", "shape": "M0,-0.3L0.6,1.6L-0.6,1.6Z", "filled": True, "size": 90, "opacity": 1, "clip": True}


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

    @classmethod
    def none(cls) -> "Arrows":
        """Give no arrows, for a plain scatter plot."""
        return cls([], np.zeros(2), np.empty((0, 2)))

    @classmethod
    def of_features(cls, model: Model, points: Table, options: PlotQuery) -> "Arrows":
        """Give the strongest features on the two components of `points`."""
        kind = model.ordination.loading_name.lower()
        every = tables.of_components(options.relabelled(model.by_feature(model.ordination.arrows())), points.columns)
        top = every.rows(tables.top_rows(every.values, options.top or 5))
        top = top.rows(np.flatnonzero(np.any(top.values, axis=1)))
        factor = float(0.8 * abs(points.values).max() / abs(top.values).max())
        return cls(
            list(top.index), np.zeros(2), top.values, factor, [f"{shown(name)} {kind}" for name in points.columns]
        )

    @classmethod
    def of_components(cls, model: Model, points: Table, options: PlotQuery) -> "Arrows":
        """Give the leading components among two features, each two standard deviations long."""
        axes, count = model.ordination.subspace("its rows as features").solution, options.top or 2
        at = pick(points.columns, model.pipeline.features, "feature")
        vectors = 2 * model.ordination.arrows()[at] * axes.scaling.scale[at, None]
        return cls(model.ordination.components[:count], axes.scaling.center[at], vectors.T[:count])

    @property
    def tips(self) -> Array:
        """Give where the arrows end, in the points' units."""
        tips: Array = self.origin + self.factor * self.vectors
        return tips

    def records(self, frame: Frame) -> list[Spec]:
        """Give the dataset `arrows`."""
        headings = 90 - np.degrees(np.angle(frame.pixels(self.tips) - frame.pixels(self.origin[None])))
        (x, y), (u, v) = self.tips.T, self.vectors.T
        return records(x=x, y=y, u=u, v=v, angle=headings, label=[shown(name, 200) for name in self.names])

    def layers(self, frame: Frame) -> list[Spec]:
        """Give the layers that draw the dataset `arrows`."""
        tooltip = [tip("label", "Arrow", number=False), *map(tip, "uv", self.titles or ())]
        ends = {"x2": {"datum": float(self.origin[0])}, "y2": {"datum": float(self.origin[1])}}
        shaft = {"type": "rule", "clip": True, "opacity": 0.8}
        if not self.names:
            return []
        return [
            layer("arrows", shaft, **self._own_axes(frame), **ends, tooltip=tooltip),
            layer("arrows", HEAD, angle=quantity("angle") | {"scale": None}, tooltip=tooltip),
        ]

    def _own_axes(self, frame: Frame) -> Spec:
        """Give the arrows' axes. They zoom with the points' scales, and only their labels differ."""
        step = _round_step(max(np.ptp(frame.x), np.ptp(frame.y)) / self.factor / 6)
        ticks = {"values": (np.arange(-20, 21) * step * self.factor).tolist(), "grid": False, "titleFontSize": 11}
        ticks["labelExpr"] = f"format(datum.value / {self.factor!r}, '.3~g')"
        sides = zip("xy", self.titles or (), ("top", "right"), strict=False)
        return {
            name: quantity(name) | {"axis": {"title": title, "orient": side, **ticks}} for name, title, side in sides
        }


def _round_step(rough: float) -> float:
    """Give the nearest of 1, 2 or 5 times a power of ten."""
    power = 10 ** np.floor(np.log10(rough))
    return float(min((power * step for step in (1, 2, 5, 10)), key=lambda step: abs(np.log(step / rough))))
