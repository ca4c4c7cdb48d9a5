"""The rectangle that points are drawn in, and labels placed in it so that they do not collide."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lowdim.matrix import Array
from lowdim.plots.style import LABEL_SIZE, Spec, layer, quantity, shown

WIDTH, LEAST_SIDE = 520, 320
_TURNS = np.exp(1j * np.radians([0, 30, -30, 60, -60, 90, -90, 135, -135, 180]))


def padded(values: Array, margin: float = 0.06) -> Array:
    """Give the range of some values, with a margin on both sides."""
    low, high = np.nanmin(values), np.nanmax(values)
    room = margin * (high - low) or abs(high) / 10 or 1
    return np.array([low - room, high + room])


@dataclass(frozen=True)
class Frame:
    """The ranges of both axes, and the size in pixels."""

    x: Array
    y: Array
    width: int = WIDTH
    height: int = 380

    @classmethod
    def around(cls, points: Array, *, equal: bool, margin: float = 0.06) -> "Frame":
        """Fit a frame to points. With `equal`, a unit is as long across as up, so that distances can be read off."""
        x, y = padded(points[:, 0], margin), padded(points[:, 1], margin)
        if not equal:
            return cls(x, y)
        unit = max(np.ptp(x), np.ptp(y)) / WIDTH
        width, height = (max(LEAST_SIDE, round(np.ptp(side) / unit)) for side in (x, y))
        half = np.array([-0.5, 0.5]) * unit
        return cls(x.mean() + half * width, y.mean() + half * height, width, height)

    def axes(self, x_title: str, y_title: str) -> Spec:
        """Give the x and y channels."""
        return {"x": quantity("x", x_title, self.x), "y": quantity("y", y_title, self.y, tickCount=self.height // 70)}

    def chart(self, layers: list[Spec]) -> Spec:
        """Stack layers. They share the scales of the first, which can be zoomed, and each draws only its own axes."""
        zoom = {"params": [{"name": "zoom", "select": "interval", "bind": "scales"}]}
        for channel in (each["encoding"].get(name, {}) for each in layers for name in "xy"):
            channel.setdefault("axis", None)
        axes = {"resolve": {"axis": {"x": "independent", "y": "independent"}}}
        return {"width": self.width, "height": self.height, "layer": [layers[0] | zoom, *layers[1:]], **axes}

    def pixels(self, points: Array) -> Array:
        """Give points as complex numbers, in pixels from the lower left corner."""
        across = (points[:, 0] - self.x[0]) / np.ptp(self.x) * self.width
        pixels: Array = across + 1j * (points[:, 1] - self.y[0]) / np.ptp(self.y) * self.height
        return pixels

    def _data(self, pixel: complex) -> tuple[float, float]:
        return self.x[0] + pixel.real / self.width * np.ptp(self.x), self.y[0] + pixel.imag / self.height * np.ptp(
            self.y
        )

    def labels(self, points: Array, texts: Sequence[str], away_from: Array | None = None) -> list[Spec]:
        """Put each label in the nearest free place, on a leader if that is far. One with no place is left out."""
        anchors = self.pixels(points)
        outward = np.ones(len(points), complex) if away_from is None else anchors - self.pixels(away_from[None])
        centres, halves, placed = list(anchors), [3 + 3j] * len(anchors), []
        for point, anchor, direction, text in zip(points, anchors, np.exp(1j * np.angle(outward)), texts, strict=True):
            half = complex(_width(text := shown(text, 24)) / 2 + 1, LABEL_SIZE / 2 + 1)
            gaps, turns = np.repeat([5, 14, 26, 42, 60], len(_TURNS)), np.tile(_TURNS * direction, 5)
            edges = anchor + gaps * turns
            spots = edges + (2 * turns.real).clip(-1, 1) * half.real + 1j * (2 * turns.imag).clip(-1, 1) * half.imag
            apart, reach = spots[:, None] - np.array(centres), half + np.array(halves)
            free = ((abs(apart.real) >= reach.real) | (abs(apart.imag) >= reach.imag)).all(axis=1)
            free &= abs(spots.real - self.width / 2) <= self.width / 2 - half.real
            free &= abs(spots.imag - self.height / 2) <= self.height / 2 - half.imag
            if free.any():
                best = int(free.argmax())
                centres.append(spots[best])
                halves.append(half)
                (x, y), (x1, y1) = self._data(spots[best]), self._data(edges[best])
                leader = {"x0": point[0], "y0": point[1], "x1": x1, "y1": y1} if gaps[best] > 5 else {}
                placed.append({"x": x, "y": y, "text": text} | leader)
        return placed


def label_layers() -> list[Spec]:
    """Give the layers that draw the dataset `labels`."""
    leader = {"type": "rule", "strokeWidth": 0.5, "opacity": 0.5, "clip": True, "invalid": "filter"}
    return [
        layer("labels", leader, x=quantity("x0"), y=quantity("y0"), x2={"field": "x1"}, y2={"field": "y1"}),
        layer("labels", {"type": "text", "style": "halo", "clip": True}, text={"field": "text"}),
        layer("labels", {"type": "text", "clip": True}, text={"field": "text"}),
    ]


def _width(text: str) -> float:
    """Estimate a text's width in pixels, a little generously."""

    def em(character: str) -> float:
        if unicodedata.east_asian_width(character) in "WF" or character in "mwMW@%…":
            return 1
        return 0.3 if character in "ijltf.,:;'!|I /" else 0.72 if character.isupper() else 0.56

    return LABEL_SIZE * sum(map(em, text))
